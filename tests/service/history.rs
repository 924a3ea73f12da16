use crate::support::*;

on_both_stores!(a_past_version_can_be_read_asked_and_restored, history_keeps_the_last_versions_of_each_kind);

fn a_past_version_can_be_read_asked_and_restored(store: &Store) {
    let (server, keys) = (store.serve(), json!({"keys": numbered("key-", 300)}));
    server.put("r", json!({"algorithm": "balanced", "nodes": ["a", "b"]})).ok();
    server.put("r/nodes/c", json!({})).ok();
    let (ring, owners) = (server.get("r").ok(), server.post("r/lookup", keys.clone()).ok());
    server.patch("r/nodes/a", json!({"state": "down"})).ok();
    server.put("r?remap=true", json!({"algorithm": "nginx", "nodes": ["b", "d"]})).ok();
    drop(server);

    let server = store.serve();
    assert_eq!(server.get("r?version=2").ok(), ring);
    assert_eq!(server.post("r/lookup?version=2", keys.clone()).ok(), owners);
    assert_eq!(server.get("r/lookup?key=key-0&version=2").ok(), json!({"node": owners["nodes"][0], "version": 2}));
    server.get("r/lookup?key=k&version=9").problem(404, "version_not_found", "at version 4");
    for _ in 0..2 {
        assert_eq!(server.post("r/rollback", json!({"version": 2})).ok()["version"], 5);
    }
    assert_eq!(server.post("r/lookup", keys).ok()["nodes"], owners["nodes"]);

    let history = server.all_pages("r/history?limit=2", "versions");
    assert_eq!(column(&history, "version"), json!([5, 4, 3, 2, 1]));
    let summaries = [
        "rolled back to version 2: changed algorithm from nginx to balanced, slots from (none) to 65536; added a, c; removed d",
        "changed algorithm from balanced to nginx, slots from 65536 to (none); added d; removed a, c",
        "marked down a",
        "added c",
        "created as balanced with 2 nodes",
    ];
    assert_eq!(column(&history, "summary"), json!(summaries));
    let at: jiff::Timestamp = history[0]["at"].as_str().unwrap().parse().unwrap();
    assert!(jiff::Timestamp::now().duration_since(at).as_secs().abs() < 60);
}

fn history_keeps_the_last_versions_of_each_kind(store: &Store) {
    let server = store.serve_with(&["--history-versions=3", "--history-hours=0"]);
    server.put("r", json!({"nodes": ["a"]})).ok();
    server.put("r/nodes/b", json!({})).ok();
    server.get("r/lookup?key=k&version=1").ok();
    for id in ["c", "d", "e"] {
        server.put(&format!("r/nodes/{id}"), json!({})).ok();
    }
    for _ in 0..5 {
        server.put("r/nodes/flapping", json!({"ttl_seconds": 60})).ok();
        server.delete("r/nodes/flapping").ok();
    }
    assert_eq!(column(&server.get("r/history").ok()["versions"], "version"), json!([15, 14, 13, 5, 4, 3]));
    let operators = server.all_pages("r/history?operators=true&limit=2", "versions");
    assert_eq!(column(&operators, "version"), json!([5, 4, 3]));
    assert_eq!(column(&server.get("r/history").ok()["versions"], "previous"), json!([14, 13, 5, 4, 3, null]));
    for path in ["r?version=1", "r/lookup?key=k&version=1", "r/diff?from=1", "r/moves?from=1", "r/points?version=1"] {
        server.get(path).problem(410, "version_gone", "version 1");
    }
    server.post("r/rollback", json!({"version": 2})).problem(410, "version_gone", "version 2");

    server.put("r/nodes/f", json!({})).ok();
    let newest = &server.get("r/history?operators=true").ok()["versions"][0];
    assert_eq!((&newest["version"], &newest["previous"]), (&json!(16), &json!(15)));
}

#[test]
fn recent_versions_are_kept_beyond_the_count_within_the_size() {
    let server = Server::with(&["--history-versions=2", "--history-mib=1"]);
    let nodes: Value = (0..100).map(|i| json!({"id": i, "meta": {"k": "v".repeat(1000)}})).collect();
    for copies in 1..=20 {
        server.put("r", json!({"copies": copies, "nodes": nodes})).ok();
    }
    // Each is a little over 100 KiB; the one that straddles the limit is kept.
    assert_eq!(items(&server.get("r/history").ok()["versions"]).len(), 11);
}
