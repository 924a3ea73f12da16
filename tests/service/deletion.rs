//! A deleted ring is kept for as long as history is.

use crate::support::*;

on_both_stores!(a_rollback_brings_back_a_deleted_ring_whole, a_deleted_ring_goes_for_good_when_its_history_does);

fn a_rollback_brings_back_a_deleted_ring_whole(store: &Store) {
    let server = store.serve();
    server.put("r", json!({"algorithm": "balanced", "nodes": numbered("n", 9)})).ok();
    server.delete("r/nodes/n3").ok();
    server.patch("r/keys", json!({"add": ["k"]})).ok();
    let (table, keys) = (server.get("r/points").ok()["owners"].clone(), server.get("r/keys").ok()["keys"].clone());
    let is_as_it_was = |server: &Server| {
        assert!(server.get("r/points").ok()["owners"] == table);
        assert_eq!(server.get("r/keys").ok()["keys"], keys);
    };

    server.delete("r").is(204);
    server.stop();
    let server = store.serve();
    server.get("r/lookup?key=k").is(404);
    let listed = server.get("/v1/rings?deleted=true").ok();
    assert_eq!((&listed["rings"], column(&listed["deleted"], "version")), (&json!([]), json!([2])));
    assert_eq!(server.post("r/rollback", json!({"version": 2})).ok()["version"], 3);
    is_as_it_was(&server);
    server.get("r?version=1").ok();

    // Automation often creates the ring again before anyone notices.
    server.delete("r").is(204);
    server.put("r", json!({"nodes": ["other"]})).is(201);
    server.patch("r/keys", json!({"add": ["later"]})).ok();
    server.with("if-none-match", "*").post("r/rollback", json!({"version": 3})).is(412);
    server.post("r/rollback", json!({"version": 3})).problem(409, "confirmation_required", "deletes the ring");
    assert_eq!(server.post("r/rollback?force=true", json!({"version": 3})).ok()["version"], 5);
    is_as_it_was(&server);
    server.post("r/rollback?force=true", json!({"version": 4})).ok();
    assert_eq!(server.get("r/keys").ok()["keys"], json!([{"key": "later", "nodes": ["other"]}]));
}

fn a_deleted_ring_goes_for_good_when_its_history_does(store: &Store) {
    let server = store.serve_with(&["--history-hours=0"]);
    server.put("r", json!({"nodes": ["a"]})).ok();
    server.patch("r/keys", json!({"add": ["k"]})).ok();
    server.delete("r").is(204);
    eventually("its rows go", || {
        store.sql("SELECT (SELECT COUNT(*) FROM versions) + (SELECT COUNT(*) FROM tracked_keys)") == Some(0)
    });
    server.post("r/rollback", json!({"version": 1})).problem(404, "ring_not_found", "\"r\"");
    assert_eq!(server.put("r", json!({})).ok()["version"], 2);
}

#[test]
fn a_backup_holds_the_deleted_rings_too() {
    let (source, target, folder) = (Store::sqlite(), Store::sqlite(), tempfile::tempdir().unwrap());
    let server = source.serve();
    server.put("r", json!({"nodes": ["a"]})).ok();
    server.patch("r/keys", json!({"add": ["k"]})).ok();
    server.delete("r").is(204);
    server.stop();
    let run = |store: &Store, verb| {
        let output = store.command(&[verb]).arg(folder.path().join("backup")).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    run(&source, "backup");
    assert!(!run(&target, "restore").contains("discarded") && run(&source, "restore").contains("discarded: 1"));
    let restored = target.serve();
    restored.get("r").is(404);
    restored.post("r/rollback", json!({"version": 1})).ok();
    assert_eq!(restored.get("r/keys").ok()["keys"], json!([{"key": "k", "nodes": ["a"]}]));
}
