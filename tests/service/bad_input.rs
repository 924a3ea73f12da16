//! Bad input names its cause and changes nothing.

use crate::support::*;

#[test]
fn invalid_input_is_a_422_that_names_the_cause() {
    let server = Server::start();
    let before = server.put("r", json!({"nodes": ["a"]})).ok();
    server.put("d", json!({"algorithm": "dubbo", "nodes": ["a"]})).ok();
    for (request, body, cause) in [
        ("PUT a%20b", "{}", "letters, digits"),
        ("PUT a%00", "{}", "letters, digits"),
        ("PUT %FF", "{}", "UTF-8"),
        ("PUT r", "[]", "object"),
        ("PUT r", r#"{"name": "other"}"#, "other"),
        ("PUT r", r#"{"replicas": 3}"#, "`points`"),
        ("PUT r", r#"{"hash.nodes": 3}"#, "`copies` is how many"),
        ("PUT r", r#"{"copies": 0}"#, "copies"),
        ("PUT r", r#"{"copies": 1, "copies": 2}"#, "duplicate"),
        ("PUT r", r#"{"points": 10}"#, "multiple of 4"),
        ("PUT r", r#"{"points": "160"}"#, "points"),
        ("PUT r", r#"{"slots": 16}"#, "slots"),
        ("PUT r", r#"{"hash": "md5"}"#, "hash"),
        ("PUT r", r#"{"hash_tag": "{"}"#, "two"),
        ("PUT r", r#"{"algorithm": "anchor"}"#, "ketama, dubbo"),
        ("PUT r", r#"{"algorithm": "twemproxy", "hash": "sha1"}"#, "fnv1a_64"),
        ("PUT r", r#"{"algorithm": "balanced", "slots": 1000}"#, "power of two"),
        ("PUT r", r#"{"algorithm": "nginx", "nodes": [{"id": "a", "weight": 1.5}]}"#, "whole"),
        ("PUT d", r#"{"points": 3}"#, "at least 4"),
        ("PUT d", r#"{"nodes": ["dubbo://h:1"]}"#, "host:port"),
        ("PUT r", r#"{"nodes": [""]}"#, "empty"),
        ("PUT r", r#"{"nodes": [".."]}"#, "\"..\""),
        ("PUT r", r#"{"nodes": ["a\u001b"]}"#, "control"),
        ("PUT r", r#"{"nodes": ["a\u00a0"]}"#, "space"),
        ("PUT r", r#"{"nodes": ["1", 1]}"#, "duplicate"),
        ("PUT r", r#"{"nodes": [1.5]}"#, "nodes[0]"),
        ("PUT r", r#"{"nodes": [{"weight": 1}]}"#, "`id`"),
        ("PUT r", r#"{"nodes": ["a", {"id": "b", "wieght": 1}]}"#, "nodes[1].wieght"),
        ("PUT r/nodes/a", r#"{"id": "b"}"#, "path"),
        ("PUT r/nodes/a", r#"{"address": "a\r\nb: c"}"#, "control"),
        ("PUT r/nodes/a", r#"{"weight": 1e300}"#, "weight"),
        ("PUT r/nodes/a", r#"{"ttl_seconds": 1}"#, "2 or more"),
        ("PUT r/nodes/a", r#"{"meta": {"k": 1}}"#, "meta.k"),
        ("PUT r/nodes/a", r#"{"meta": {"k": "1", "k": "2"}}"#, "duplicate"),
        ("PATCH r/nodes/a", r#"{"meta": {"k": null}}"#, "meta.k"),
        ("PUT r", r#"{"copies": -1}"#, "whole number"),
        ("PUT r/nodes/%00", "", "control"),
        ("PATCH r/nodes", r#"{"add": ["b"], "remove": ["b"]}"#, "both"),
        ("PATCH r/keys", r#"{"add": ["k"], "remove": ["k"]}"#, "both"),
        ("PATCH r/keys", r#"{"add": "k"}"#, "add"),
        ("DELETE r?dry_run=true", "", "dry_run"),
        ("GET r/lookup", "", "`key`"),
        ("GET r/lookup?key=a&key=b", "", "duplicate"),
        ("GET r/lookup?key=a&n=2", "", "`n`"),
        ("GET r/lookup?key=a&as=host", "", "id or address"),
        ("GET r/lookup-list?key=a&n=0", "", "at least 1"),
        ("GET r/lookup-list?key=a&n=-1", "", "`n`"),
        ("GET r/lookup-list?key=a&replicas=2", "", "`copies`"),
        ("GET r/route", "", "Ringway-Key"),
        ("GET r/keys?limit=10001", "", "10000"),
        ("GET r/keys?after=abc", "", "cursor"),
        ("GET r/moves", "", "`from`"),
        ("GET r/diff", "", "`from`"),
        ("POST r/lookup", "{}", "`keys`"),
        ("POST r/lookup", r#"["a"]"#, "object"),
        ("POST r/lookup", r#"{"keys": ["a", 1.0]}"#, "keys[1] has 1.0"),
        ("POST r/lookup", r#"{"keys": [null]}"#, "keys[0]"),
        ("POST r/lookup", r#"{"keys": [], "n": 2}"#, "`n`"),
        ("POST r/lookup?detail=true", r#"{"keys": []}"#, "detail"),
        ("POST r/lookup", r#"{"args": [["a"]]}"#, "dubbo"),
        ("POST d/lookup", r#"{"args": [[1.5]]}"#, "Java"),
        ("POST d/lookup", r#"{"args": [[9223372036854775808]]}"#, "Java"),
        ("POST d/lookup", r#"{"args": [["a"]], "keys": ["a"]}"#, "not both"),
        ("POST r/lookup-list", r#"{"keys": [], "n": "2"}"#, "n: invalid type"),
        ("POST r/assign", r#"{"keys": [], "max_load": 0.5}"#, "0.5"),
        ("POST r/preview", r#"{"add": [], "version": 1}"#, "one change"),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        server.send(method, path, body).problem(422, "invalid_input", cause);
    }
    assert_eq!(server.get("r").ok(), before);
    assert_eq!(items(&server.get("/v1/rings").ok()["rings"]).len(), 2);
}

#[test]
fn malformed_json_is_a_400_wherever_the_fault_lies() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a"]})).ok();
    for (method, path) in [("PUT", "r"), ("POST", "r/lookup"), ("POST", "r/preview"), ("PATCH", "r/keys")] {
        for body in [
            &b""[..],
            b"{",
            b"{'keys': []}",
            b"{} x",
            b"{\"typo\": 1,",
            b"{\"keys\": [\"caf\xe9\"]}",
            b"{\"keys\": [NaN]}",
        ] {
            server.send(method, path, body).problem(400, "malformed_json", "body");
        }
        assert!(matches!(server.send(method, path, format!("{{\"keys\": {}", "[".repeat(1 << 20))).status, 400 | 422));
    }
}

#[test]
fn unknown_routes_and_methods_are_problems_too() {
    let server = Server::start();
    server.get("r/lookups").problem(404, "not_found", "/docs");
    server.get("/docs/nothing").problem(404, "not_found", "/docs/nothing");
    server.get("a%00b/history").problem(404, "ring_not_found", "a\\0b");
    let reply = server.post("r", json!({}));
    reply.problem(405, "method_not_allowed", "POST");
    assert!(reply.header("allow").contains("PUT"));
}

#[test]
fn mangled_requests_never_cause_a_server_error() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(2));
    let node = r#"{"id":"a","weight":2,"zone":"z","ttl_seconds":90,"meta":{"k":"v"}}"#;
    let requests = [
        (
            "PUT",
            "r?remap=true",
            format!(r#"{{"algorithm":"balanced","slots":2,"copies":3,"hash_tag":"{{}}","nodes":[{node},"b"]}}"#),
        ),
        (
            "PUT",
            "r?remap=true",
            format!(r#"{{"algorithm":"flexihash","hash":"djbx33a","points":4,"nodes":[{node},"b"]}}"#),
        ),
        ("PUT", "r?remap=true", r#"{"algorithm":"dubbo","arguments":[1,0],"nodes":["a",1]}"#.into()),
        ("POST", "r/preview", format!(r#"{{"add":[{node}],"remove":["b"],"keys":["k",1]}}"#)),
        ("POST", "r/lookup-list", r#"{"args":[["a\n",1,null]],"n":2}"#.into()),
        ("POST", "r/assign", r#"{"keys":["é",1],"max_load":1.5}"#.into()),
        ("PATCH", "r/keys", r#"{"add":["k",1],"remove":["j"]}"#.into()),
        ("POST", "r/rollback", r#"{"version":1}"#.into()),
    ];
    let pieces = [
        "0",
        "-",
        "1e308",
        "e-320",
        "4294967295",
        "18446744073709551615",
        "\\ud800",
        "\\u0000",
        "\"",
        "[",
        "}",
        ",",
        "null",
        "é",
    ];
    for _ in 0..2500 {
        let (method, path, mut body) = random.choice(&requests).unwrap().clone();
        let at = body.floor_char_boundary(random.usize(..body.len()));
        body.replace_range(
            at..body.ceil_char_boundary((at + random.usize(..2)).min(body.len())),
            random.choice(pieces).unwrap(),
        );
        let reply = server.send(method, path, body.clone());
        assert!(reply.status < 500 && reply.body.is_object(), "{method} {path} {body}: {reply:?}");
    }
    assert!(server.get("r").ok()["version"].as_u64() > Some(20), "few requests got past the parser");
}
