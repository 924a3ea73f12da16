//! Writes that are legal, but almost surely mistakes.

use crate::support::*;

#[test]
fn a_doubtful_ring_is_stored_only_with_force_and_then_stays_writable() {
    let server = Server::start();
    let with = |algorithm, nodes| json!({"algorithm": algorithm, "nodes": nodes});
    let zoned = |id, zone| json!({"id": id, "zone": zone});
    let weighted = |id, weight| json!({"id": id, "weight": weight});
    let cases = [
        (with("ketama", json!(["upstream app {"])), "a configuration file"),
        (with("ketama", json!(["#10.0.0.1:11211"])), "a comment"),
        (with("twemproxy", json!(["127.0.0.1:23011:1 shard-a"])), "a line from a list"),
        (with("nginx", json!(["127.0.0.1:23031 weight=2;"])), "a line from a list"),
        (with("libmemcached", json!(["mc1:11211,mc2:11211"])), "a list of servers"),
        (with("ketama", json!(["10.0.0.1:11211:1"])), "a weight after its port"),
        (with("ketama", json!(["10.0.0.1:11211;"])), "semicolon"),
        (with("dubbo", json!(["dubbo%3A%2F%2F10.0.0.1%3A20880"])), "percent-encoded"),
        (with("twemproxy", json!(["10.0.0.1:11211"])), "by its host alone"),
        (with("ketama", json!(["a\u{200b}"])), "U+200B"),
        (with("ketama", json!(["redis://:hunter2@cache:6379"])), "password"),
        (with("ketama", json!([zoned("a", "east"), zoned("b", "East")])), "only in case"),
        (with("ketama", json!([zoned("a", "z\u{fc}rich"), zoned("b", "zu\u{308}rich")])), "Unicode form"),
        (with("ketama", json!([zoned("a", "zone-1"), zoned("b", "zone-\u{ff11}")])), "Unicode form"),
        (with("twemproxy", json!([weighted("a", 1024.), weighted("b", 1024.), weighted("c", 5.)])), "no point"),
        (with("balanced", json!([weighted("a", 1.), weighted("b", 0.000001)])), "no slot"),
    ];
    for (number, (ring, cause)) in cases.into_iter().enumerate() {
        let name = format!("r{number}");
        let refusal = server.put(&name, ring.clone());
        refusal.problem(409, "confirmation_required", cause);
        server.get(&name).is(404);
        let preview = server.post(&format!("{name}/preview"), json!({"ring": ring})).ok();
        assert_eq!(preview["doubts"], refusal.body["doubts"]);
        assert!(!refusal.body.to_string().contains("hunter2"));

        server.put(&format!("{name}?force=true"), ring.clone()).is(201);
        server.put(&name, ring).is(200);
        let heavy = if cause == "no point" { json!({"weight": 1024}) } else { json!({}) };
        server.put(&format!("{name}/nodes/plain"), heavy).is(201);
        server.post(&format!("{name}/rollback"), json!({"version": 1})).ok();
    }
    assert!(!server.log().contains("hunter2"));
}

#[test]
fn every_way_to_add_a_node_is_doubted_and_ordinary_ids_are_not() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a", "[::1]:11211", "2001:db8::80:1", "10.0.0.1:11211", "缓存 1"]})).ok();
    for (method, path, body) in [
        ("PUT", "r", json!({"nodes": ["a", "b,c"]})),
        ("PATCH", "r/nodes", json!({"add": ["b,c"]})),
        ("PUT", "r/nodes/b,c", json!({})),
        ("PATCH", "r/nodes/a", json!({"zone": "ea\u{200b}st"})),
    ] {
        server.send(method, path, body.to_string()).problem(409, "confirmation_required", "force=true");
    }
    assert_eq!(server.get("r").ok()["version"], 1);
}

#[test]
fn only_a_single_node_may_leave_a_live_ring_with_no_answer() {
    let server = Server::start();
    server.put("r", json!({"nodes": []})).ok();
    server.put("r", json!({"nodes": ["a", "b"]})).ok();
    for (method, path, body) in [
        ("PUT", "r", json!({"nodes": []})),
        ("PUT", "r", json!({"nodes": [{"id": "a", "state": "down"}, {"id": "b", "weight": 0}]})),
        ("PATCH", "r/nodes", json!({"remove": ["a", "b"]})),
        ("POST", "r/rollback", json!({"version": 1})),
    ] {
        server.send(method, path, body.to_string()).problem(409, "confirmation_required", "no node to answer");
    }
    server.delete("r/nodes/a").ok();
    server.delete("r/nodes/b").ok();
    server.get("r/lookup?key=k").problem(409, "no_nodes", "\"r\"");
}

#[test]
fn a_refused_write_does_not_hold_up_or_ride_on_those_beside_it() {
    let server = Server::start();
    server.put("r", json!({"nodes": numbered("n", 2000)})).ok();
    scope(|threads| {
        for i in 0..20 {
            let server = &server;
            threads.spawn(move || server.put(&format!("r/nodes/plain-{i}"), json!({})).is(201));
            threads.spawn(move || server.put(&format!("r/nodes/forced,{i}?force=true"), json!({})).is(201));
            threads.spawn(move || server.put(&format!("r/nodes/refused,{i}"), json!({})).is(409));
        }
    });
    let nodes = server.get("r").ok()["nodes"].clone();
    assert!(items(&nodes).len() == 2040 && !nodes.to_string().contains("refused"));
}
