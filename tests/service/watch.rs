use crate::support::*;

#[test]
fn a_watch_starts_with_the_ring_and_follows_it_through_deletion() {
    let server = Server::start();
    server.get("r/watch").problem(404, "ring_not_found", "no ring \"r\"");
    let created = server.put("r", json!({"nodes": [{"id": "a", "meta": {"note": "two\n\nlines"}}]}));
    let mut events = server.watch("r");
    let first = events.next().unwrap();
    assert_eq!(
        (first.kind.as_str(), format!("\"{}\"", first.id), &first.data),
        ("ring", created.header("etag"), &created.body)
    );

    let mut resumed = server.with("last-event-id", &first.id).watch("r");
    for id in ["1-0000000000000000", "99-0", "nonsense"] {
        assert_eq!(server.with("last-event-id", id).watch("r").next().unwrap().id, first.id);
    }
    let second = server.put("r", json!({"copies": 2})).ok();
    assert_eq!([events.next().unwrap().data, resumed.next().unwrap().data], [second.clone(), second]);

    server.delete("r").ok();
    server.put("r", json!({})).ok();
    assert_eq!(events.next().unwrap().kind, "deleted");
    assert_eq!(events.next().unwrap().data["version"], 3);
}

#[test]
fn a_reader_that_stalls_skips_to_the_newest_and_slows_nobody() {
    use std::io::{BufRead, BufReader, Write};
    let server = Server::start();
    let nodes: Value = (0..300).map(|i| json!({"id": i, "meta": {"k": "v".repeat(1000)}})).collect();
    server.put("r", json!({"nodes": nodes})).ok();
    let mut stalled = std::net::TcpStream::connect(server.address()).unwrap();
    stalled.write_all(b"GET /v1/rings/r/watch HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut keeping_up = server.watch("r");
    for version in 1..=60 {
        assert_eq!(keeping_up.next().unwrap().data["version"], version);
        server.put("r", json!({"copies": version + 1})).ok();
    }
    let ids = BufReader::new(stalled).lines().map(Result::unwrap).filter(|line| line.starts_with("id: "));
    assert!(ids.take(10).any(|line| line.starts_with("id: 61-")));
}
