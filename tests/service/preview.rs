use crate::support::*;

#[test]
fn a_preview_is_exactly_what_the_write_then_does_on_every_algorithm() {
    let (server, keys) = (Server::start(), numbered("key-", 200));
    for ring in ringway::ring::Algorithm::names() {
        let at = |route: &str| format!("{ring}{route}");
        let [a, b, c, d, e, x] = [1, 2, 3, 4, 5, 6].map(|number| id_under(ring, number));
        server.put(ring, json!({"algorithm": ring, "copies": 2, "nodes": [a, b, c, d]})).ok();
        server.patch(&at("/keys"), json!({"add": keys})).ok();
        let (edit, whole, back) = (
            json!({"add": [e], "remove": [a]}),
            json!({"nodes": [b, x, {"id": c, "state": "down"}]}),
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
    assert_eq!(
        server.get("r/balance").ok()["nodes"][2],
        json!({"id": "c", "share": preview["moved"], "holds": preview["moved"], "ideal": 0.5})
    );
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

#[test]
fn copies_that_move_are_counted_though_no_owner_changes() {
    let (server, keys) = (Server::start(), json!({"keys": numbered("k", 10_000)}));
    let zoned = |zones: [&str; 4]| -> Value {
        ["a", "b", "c", "d"].iter().zip(zones).map(|(id, zone)| json!({"id": id, "zone": zone})).collect()
    };
    let lists = || server.post("r/lookup-list", keys.clone()).ok()["lists"].clone();
    server.put("r", json!({"copies": 2, "nodes": zoned([""; 4])})).ok();
    let (before, ring) = (lists(), json!({"nodes": zoned(["east", "east", "west", "west"])}));
    let preview = server.post("r/preview", json!({"ring": ring})).ok();
    server.put("r", ring).ok();
    let moved = items(&before).iter().zip(items(&lists())).filter(|(before, after)| before != after).count();
    assert!(preview["moved"] == 0.0 && preview["zone_skew"].is_null());
    assert!((preview["holders_moved"].as_f64().unwrap() - moved as f64 / 10_000.0).abs() < 0.02, "{moved} {preview}");

    server.put("r", json!({"nodes": zoned(["east", "east", "east", "west"])})).ok();
    let balance = server.get("r/balance").ok();
    assert_eq!(balance["nodes"][3]["holds"], 1.0);
    assert!(balance["zone_skew"].as_str().unwrap().contains("west"), "{balance}");
}

#[test]
fn a_patch_is_previewed_and_recorded_with_each_field_old_and_new() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a", {"id": "b", "address": "old:80", "zone": "z"}]})).ok();
    let preview = server.post("r/preview", json!({"patch": {"id": "b", "weight": 2, "address": "new:80"}})).ok();
    let change = |field, from, to| json!({"node": "b", "field": field, "from": from, "to": to});
    assert_eq!(preview["changes"], json!([change("address", "old:80", "new:80"), change("weight", "1", "2")]));
    server.patch("r/nodes/b", json!({"weight": 2, "address": "new:80"})).ok();
    server.post("r/rollback", json!({"version": 1})).ok();
    let history = column(&server.get("r/history?limit=2").ok()["versions"], "summary");
    let undone = "rolled back to version 1: changed b: address from new:80 to old:80, weight from 2 to 1";
    assert_eq!(history, json!([undone, preview["summary"]]));
}
