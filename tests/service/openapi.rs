use crate::support::*;

const COMMITTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json");

#[test]
fn the_committed_document_is_the_served_one() {
    let served = Server::start().get("/openapi.json").ok();
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(COMMITTED, format!("{served:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_slice(&std::fs::read(COMMITTED).unwrap()).unwrap();
    assert!(
        committed == served,
        "openapi/openapi.json has drifted; run `UPDATE_OPENAPI=1 cargo test openapi` and review the change"
    );
    assert_eq!(served["openapi"], "3.1.0");
}
