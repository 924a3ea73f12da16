use crate::support::*;

#[test]
fn a_preview_is_exactly_what_the_write_then_does_on_every_algorithm() {
    let (server, keys) = (Server::start(), numbered("key-", 200));
    for ring in ringway::ring::Algorithm::names() {
        let at = |route: &str| format!("{ring}{route}");
        server.put(ring, json!({"algorithm": ring, "copies": 2, "nodes": ["a", "b", "c", "d"]})).ok();
        server.patch(&at("/keys"), json!({"add": keys})).ok();
        let (edit, whole, back) = (
            json!({"add": ["e"], "remove": ["a"]}),
            json!({"nodes": ["b", "x", {"id": "c", "state": "down"}]}),
            json!({"version": 1}),
        );
        let changes = [
            ("PATCH", "/nodes", &edit, edit.clone()),
            ("PUT", "", &whole, json!({"ring": whole})),
            ("POST", "/rollback", &back, back.clone()),
        ];
        for (version, (method, route, write, mut request)) in (1..).zip(changes) {
            request["keys"] = keys.clone().into();
            let reply = server.post(&at("/preview"), request);
            let planned = server.with("if-match", &reply.header("etag"));
            let mut preview = reply.ok();
            assert_eq!(server.get(ring).ok()["version"], version);

            planned.send(method, &at(route), write.to_string()).ok();
            planned.send(method, &at(route), write.to_string()).is(412);
            let mut take = |field| preview.as_object_mut().unwrap().remove(field).unwrap();
            assert_eq!(take("holders"), server.post(&at("/lookup-list"), json!({"keys": keys})).ok()["lists"]);
            let mut moves = items(&take("moves")).to_vec();
            moves.sort_by_key(|moved| moved["key"].as_str().unwrap().to_owned());
            assert!(!moves.is_empty());
            assert_eq!(moves, items(&server.get(&at(&format!("/moves?from={version}"))).ok()["moves"]));
            assert_eq!(preview, server.get(&at(&format!("/diff?from={version}"))).ok());
        }
        assert_eq!(server.get(&at("/diff?from=1&to=4")).ok()["moved"], 0.0);
    }
}

#[test]
fn a_new_node_takes_exactly_the_share_that_moves() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a", "b"]})).ok();
    let preview = server.post("r/preview", json!({"add": [{"id": "c", "weight": 2}]})).ok();
    assert_eq!(column(&preview["transfers"], "to"), json!(["c", "c"]));
    server.put("r/nodes/c", json!({"weight": 2})).ok();
    assert_eq!(server.get("r/balance").ok()["nodes"][2], json!({"id": "c", "share": preview["moved"], "ideal": 0.5}));
}

#[test]
fn a_preview_refuses_what_the_write_would_and_flags_a_remap() {
    let server = Server::start();
    let new = server.post("r/preview", json!({"ring": {"nodes": ["a"]}})).ok();
    assert_eq!(new["transfers"], json!([{"from": null, "to": "a", "share": 1.0}]));
    server.post("r/preview", json!({"add": ["a"]})).problem(404, "ring_not_found", "no ring \"r\"");

    server.put("r", json!({"nodes": ["a", "b"]})).is(201);
    server.post("r/preview", json!({"add": [" c"]})).problem(422, "invalid_input", "space");
    let remap = server.post("r/preview", json!({"ring": {"algorithm": "nginx"}})).ok();
    assert_eq!([&remap["remap"], &remap["sampled"]], [true, true]);
    assert_eq!(server.post("r/preview", json!({"add": ["a"]})).ok()["changed"], false);
}
