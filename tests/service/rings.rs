//! The rules for writing rings and nodes.

use crate::support::*;

on_both_stores!(
    a_ring_is_created_read_listed_and_deleted,
    conditions_decide_whether_a_write_happens,
    any_accepted_id_can_be_addressed
);

fn a_ring_is_created_read_listed_and_deleted(store: &Store) {
    let server = store.serve();
    let node = json!({"id": "a", "address": "10.0.0.1:6379", "weight": 0.1, "zone": "eu", "state": "down", "meta": {"rack": "r\0"}});
    let ring = server.put("cache", json!({"copies": 2, "nodes": [node, 7]})).is(201);
    let bare = json!({"id": "7", "address": "7", "weight": 1, "state": "up", "meta": {}});
    assert_eq!(
        ring,
        json!({"name": "cache", "version": 1, "algorithm": "ketama", "points": 160, "copies": 2, "nodes": [node, bare]})
    );
    assert_eq!(server.get("cache").ok(), ring);
    assert_eq!(server.put("cache", ring.clone()).is(200), ring);
    assert_eq!(server.get("cache/nodes").ok(), json!({"nodes": ring["nodes"], "version": 1}));

    let dubbo = "blue/com.acme.UserService:1.0.find";
    server.put(&encoded(dubbo), json!({"algorithm": "DUBBO"})).is(201);
    let summary =
        |name, algorithm, count| json!({"name": name, "algorithm": algorithm, "version": 1, "node_count": count});
    assert_eq!(
        server.get("/v1/rings").ok(),
        json!({"rings": [summary(dubbo, "dubbo", 0), summary("cache", "ketama", 2)]})
    );
    server.get("Cache").problem(404, "ring_not_found", "Cache");

    server.patch("cache/keys", json!({"add": ["k"]})).ok();
    server.delete("cache").is(204);
    server.delete("cache").problem(404, "ring_not_found", "cache");
    let again = server.put("cache", json!({})).is(201);
    assert_eq!((&again["version"], &again["copies"], &again["nodes"]), (&json!(2), &json!(1), &json!([])));
    assert_eq!(server.get("cache/keys").ok()["keys"], json!([]));
    assert_eq!(column(&server.get("cache/history").ok()["versions"], "version"), json!([2]));
    server.get("cache?version=1").problem(410, "version_gone", "1");
}

fn conditions_decide_whether_a_write_happens(store: &Store) {
    let server = store.serve();
    let create_only = server.with("if-none-match", "*");
    server.with("if-match", "*").put("r", json!({})).problem(412, "precondition_failed", "does not exist");
    let first = create_only.put("r", json!({"nodes": ["a"]})).header("etag");
    create_only.put("r", json!({"nodes": ["a"]})).problem(412, "precondition_failed", "exists");
    create_only.put("r/nodes/a", json!({})).problem(412, "precondition_failed", "exists");
    server.with("if-none-match", &format!("\"x\", W/{first}")).get("r").is(304);
    server.with("if-match", &format!("W/{first}")).put("r/nodes/b", json!({})).is(412);

    let second = server.with("if-match", &format!("\"x\", {first}")).put("r/nodes/b", json!({})).header("etag");
    assert_eq!(server.with("if-none-match", &first).get("r").header("etag"), second);
    let stale = server.with("if-match", &first);
    for (method, path, body) in [
        ("PUT", "r", "{}"),
        ("DELETE", "r", ""),
        ("PATCH", "r/nodes", "{}"),
        ("PUT", "r/nodes/c", ""),
        ("PATCH", "r/nodes/a", "{}"),
        ("DELETE", "r/nodes/a", ""),
        ("POST", "r/rollback", r#"{"version": 1}"#),
        ("PATCH", "r/keys", r#"{"add": ["k"]}"#),
    ] {
        stale.send(method, path, body).problem(412, "precondition_failed", "version 2");
    }
    stale.delete("r/nodes/nobody").problem(404, "node_not_found", "nobody");
    server.with("if-match", &second).delete("r").is(204);
}

fn any_accepted_id_can_be_addressed(store: &Store) {
    let server = store.serve();
    server.put("r", json!({})).ok();
    for id in [
        "[::1]:80",
        "unix:/run/a.sock",
        "http://a/b?c#d",
        "缓存-1",
        "a b+c%2F",
        "\"\\'); --",
        "...",
        "heartbeat",
        &"x".repeat(255),
    ] {
        let path = format!("r/nodes/{}", encoded(id));
        assert_eq!(server.send("PUT", &path, "").is(201)["id"], id);
        assert_eq!(server.get("r/lookup?key=k").ok()["node"], id);
        assert_eq!(server.with("ringway-key", "k").get("r/route").header("ringway-node"), id);
        assert_eq!(server.patch(&path, json!({"ttl_seconds": 60})).ok()["id"], id);
        server.send("POST", &format!("{path}/heartbeat"), "").is(204);
        assert_eq!(server.delete(&path).ok()["id"], id);
        server.get(&path).is(404);
    }
}

#[test]
fn each_way_of_writing_a_node_keeps_the_fields_it_should() {
    let server = Server::start();
    let full = json!({"id": "a", "address": "h:1", "weight": 2, "zone": "z", "state": "down", "meta": {"k": "v"}, "ttl_seconds": 60, "forget_seconds": 90});
    let with = |changes: Value| {
        let mut node = full.clone();
        node.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        node.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        node
    };
    let replaced = with(json!({"address": "a", "weight": 1, "zone": null, "meta": {}}));
    let replaced_for_good = with(json!({"address": "a", "weight": 1, "zone": null, "meta": {}, "ttl_seconds": null}));
    for (method, path, body, expected) in [
        ("PUT", "r/nodes/a", "", &full),
        ("PATCH", "r/nodes", r#"{"add": ["a"]}"#, &full),
        ("PATCH", "r/nodes/a", r#"{"weight": null, "state": "expired"}"#, &full),
        ("PUT", "r", r#"{"copies": null}"#, &full),
        ("PUT", "r/nodes/a", "{}", &full),
        ("PATCH", "r/nodes", r#"{"add": [{"id": "a", "ttl_seconds": 60}]}"#, &full),
        ("PUT", "r/nodes/a", r#"{"meta": []}"#, &with(json!({"meta": {}}))),
        ("PUT", "r/nodes/a", r#"{"ttl_seconds": 0}"#, &replaced_for_good),
        ("PATCH", "r/nodes", r#"{"add": [{"id": "a", "ttl_seconds": 0}]}"#, &replaced_for_good),
        ("PUT", "r", r#"{"nodes": ["a"]}"#, &replaced),
        (
            "PATCH",
            "r/nodes/a",
            r#"{"address": "", "zone": "", "state": "UP"}"#,
            &with(json!({"address": "a", "zone": null, "state": "up"})),
        ),
        ("PATCH", "r/nodes/a", r#"{"ttl_seconds": 0}"#, &with(json!({"ttl_seconds": null}))),
    ] {
        let before = server.put("r?force=true", json!({"nodes": [full]})).ok()["version"].clone();
        let version = server.send(method, path, body).ok()["version"].clone();
        assert_eq!(&server.get("r").ok()["nodes"][0], expected, "{method} {path} {body}");
        assert_eq!(version == before, *expected == full, "{method} {path} {body}");
    }
    let read = server.get("r/nodes/a").ok();
    assert_eq!(server.put("r/nodes/a", read.clone()).is(200), read);
}

#[test]
fn a_batch_of_nodes_is_one_version_or_none() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a", "b"]})).ok();
    server.patch("r/nodes", json!({"add": ["c", {"id": "d", "weight": -1}], "remove": ["a"]})).problem(
        422,
        "invalid_input",
        "-1",
    );
    let changed = server.patch("r/nodes", json!({"add": ["b", "c", "d"], "remove": ["a", "x", "a"]})).ok();
    assert_eq!(changed, json!({"added": ["c", "d"], "removed": ["a"], "missing": ["x"], "version": 2}));
    assert_eq!(server.put("r", json!({"nodes": ["d", "c", "b"]})).ok()["version"], 2);
}

#[test]
fn a_placement_setting_changes_only_with_remap() {
    let server = Server::start();
    server.put("r", json!({"points": 40, "hash_tag": "{}", "nodes": ["a"]})).ok();
    for (change, setting) in [
        (json!({"points": 80}), "points"),
        (json!({"hash_tag": ""}), "hash_tag"),
        (json!({"algorithm": "nginx"}), "algorithm"),
    ] {
        server.put("r", change).problem(409, "remap_required", setting);
    }
    assert_eq!(server.put("r", json!({"algorithm": "ketama", "copies": 2})).ok()["points"], 40);
    let ring = server.put("r?remap=true", json!({"algorithm": "flexihash"})).ok();
    assert_eq!(
        [&ring["points"], &ring["hash"], &ring["hash_tag"], &ring["copies"]],
        [&json!(64), &json!("crc32"), &Value::Null, &json!(2)]
    );
    server.patch("r/nodes/a", json!({"weight": 2})).ok();
    server.put("r?remap=true", json!({"algorithm": "dubbo"})).problem(422, "invalid_input", "weight");
}

#[test]
fn a_ring_list_removes_the_nodes_it_listed_and_keeps_those_that_registered() {
    let server = Server::start();
    let ids = |ring: Reply| column(&ring.ok()["nodes"], "id");
    server.put("r", json!({"nodes": ["a", {"id": "listed", "ttl_seconds": 60}]})).ok();
    for id in ["listed", "registered"] {
        server.put(&format!("r/nodes/{id}"), json!({"ttl_seconds": 60})).ok();
    }
    server.put("r", server.get("r").ok()).ok();
    assert_eq!(ids(server.put("r", json!({"nodes": ["a"]}))), json!(["a", "registered"]));
}

#[test]
fn whole_numbers_may_have_a_point_and_a_compressed_body_is_refused_as_such() {
    let server = Server::start();
    let ring =
        server.send("PUT", "r", r#"{"copies": 2.0, "points": 40.0, "nodes": [{"id": "a", "ttl_seconds": 6e1}]}"#).ok();
    assert_eq!([&ring["copies"], &ring["points"], &ring["nodes"][0]["ttl_seconds"]], [2, 40, 60]);
    server.send("PUT", "r", r#"{"copies": 2.5}"#).problem(422, "invalid_input", "copies");
    server.with("content-encoding", "gzip").send("PUT", "r", &b"\x1f\x8b"[..]).problem(
        415,
        "unsupported_encoding",
        "gzip",
    );
    let refusal = server.put("t", json!({"algorithm": "twemproxy", "hash": "sha1"}));
    refusal.problem(422, "invalid_input", "fnv1a_64");
    assert!(!refusal.body.to_string().contains("djbx33a"));
}
