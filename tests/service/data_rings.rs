//! A data ring's keys move only by a handoff, and no step that is not forced deletes a last copy.

use crate::command_line::{run, run_with};
use crate::heartbeats::{beat, states};
use crate::support::*;

on_both_stores!(
    no_plain_write_moves_a_key,
    a_node_that_registers_holds_nothing_until_a_handoff_takes_it,
    a_holder_that_expires_keeps_its_keys_and_is_never_forgotten,
    an_undeleted_ring_gives_no_holders_until_it_is_confirmed,
    a_restored_ring_gives_no_holders_until_it_is_confirmed,
);

/// Creates `r` as a data ring. Its nodes have a TTL that outlasts the test, so that [`expire`] works on them.
pub fn create(api: &Api, copies: u32, ids: &[&str]) {
    let nodes = Vec::from_iter(ids.iter().map(|id| json!({"id": id, "ttl_seconds": 600})));
    api.put("r", json!({"mode": "data", "copies": copies, "nodes": nodes})).is(201);
}

pub fn expire(api: &Api, id: &str) {
    api.delete(&format!("r/nodes/{id}")).ok();
    assert_eq!(api.get(&format!("r/nodes/{id}")).ok()["state"], "expired");
}

pub fn begin(api: &Api, mut change: Value) -> Reply {
    change["settle_seconds"] = json!(0);
    api.post("r/handoff", change)
}

pub fn settle(api: &Api) {
    eventually("it settles", || api.get("r/handoff").ok()["settled"] == true);
}

/// Takes a step, such as `advance` or `back?force=true`, once the phase has settled.
pub fn step(api: &Api, direction: &str, from: &str) -> Reply {
    settle(api);
    api.post(&format!("r/handoff/{direction}"), json!({"from": from}))
}

pub fn finish(api: &Api) {
    for phase in ["copying", "switched", "cleaning"] {
        step(api, "advance", phase).ok();
    }
}

/// The `read` or `write` list of each of some keys.
pub fn holders(api: &Api, list: &str) -> Value {
    column(&api.post("r/holders", json!({"keys": numbered("key", 200)})).ok()["holders"], list)
}

pub fn without(lists: &Value, id: &str) -> Value {
    items(lists).iter().map(|list| items(list).iter().filter(|&node| node != id).cloned().collect::<Value>()).collect()
}

fn no_plain_write_moves_a_key(store: &Store) {
    let (server, old_file) = (store.serve(), json!({"mode": "data", "nodes": ["a", "b"]}));
    server.put("r", old_file.clone()).is(201);
    begin(&server, json!({"add": ["c"]})).is(201);
    finish(&server);
    let (ring, placed) = (server.get("r").ok(), holders(&server, "write"));

    for (method, path, body) in [
        ("PUT", "r/nodes/d?force=true", json!({})),
        ("PATCH", "r/nodes?force=true", json!({"remove": ["a"]})),
        ("PATCH", "r/nodes/a?force=true", json!({"weight": 2})),
        ("PATCH", "r/nodes/a?force=true", json!({"zone": "east"})),
        ("PATCH", "r/nodes/a?force=true", json!({"state": "down"})),
        ("PUT", "r?force=true", json!({"copies": 2})),
        ("PUT", "r?force=true&remap=true", json!({"algorithm": "rendezvous"})),
        ("PUT", "r?force=true", json!({"mode": "cache", "nodes": ["a"]})),
        ("PUT", "r?force=true", old_file.clone()),
        ("POST", "r/rollback?force=true", json!({"version": 1})),
    ] {
        server.send(method, path, body.to_string()).problem(409, "handoff_required", "only by a handoff");
    }
    let file = json!({"rings": {"r": old_file}}).to_string();
    for line in ["node add r d --force", "node remove r c --force", "ring rollback r 1 --force", "apply - --force"] {
        let (code, said) = run_with(&server, line, file.as_bytes());
        assert!(code == 4 && said.contains("ringway handoff run"), "{line}: {said}");
    }
    assert_eq!(server.get("r").ok(), ring);

    let preview = server.post("r/preview", json!({"add": ["d"]})).ok();
    assert_eq!((&preview["handoff_required"], column(&preview["gaining"], "id")), (&json!(true), json!(["d"])));
    server.patch("r/nodes/a", json!({"meta": {"rack": "7"}})).ok();
    assert_eq!(holders(&server, "write"), placed);
}

#[test]
fn a_mode_is_chosen_once_and_is_not_lost_by_accident() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a", {"id": "b", "state": "down"}]})).ok();
    server.get("r/lookup?key=k").ok();
    server.get("r/holders?key=k").problem(409, "mode_required", "`data`");
    begin(&server, json!({"add": ["c"]})).problem(409, "mode_required", "`cache`");
    server.put("r", json!({"mode": "data"})).problem(409, "confirmation_required", "\"b\"");

    let modeless = server.patch("r/nodes/b", json!({"state": "up", "meta": {"rack": "7"}})).header("etag");
    server.with("if-match", &modeless).put("r", json!({"mode": "data"})).ok();
    assert_eq!(server.put("r", json!({"nodes": ["a", "b"]})).ok()["mode"], "data");
    assert_eq!(server.post("r/rollback", json!({"version": 2})).ok()["mode"], "data");
    server.put("r", json!({"mode": "cache"})).problem(409, "confirmation_required", "keep its mode");
    server.delete("r").problem(409, "confirmation_required", "holds data");
    server.put("few", json!({"mode": "data", "copies": 2, "nodes": ["a"]})).is(409);
}

fn a_node_that_registers_holds_nothing_until_a_handoff_takes_it(store: &Store) {
    let server = store.serve();
    create(&server, 1, &["a", "b"]);
    let placed = holders(&server, "write");
    server.put("r/nodes/c", json!({"address": "10.0.0.3:1", "ttl_seconds": 500})).is(201);
    server.put("r/nodes/gone", json!({"ttl_seconds": 500})).is(201);
    server.delete("r/nodes/gone").ok();
    server.stop();

    let server = store.serve();
    server.get("r/nodes/gone").is(404);
    beat(&server, "r", "c").is(204);
    assert_eq!((server.get("r/nodes/c").ok()["pending"].take(), holders(&server, "write")), (json!(true), placed));
    // What was read can be written back, and takes nobody in.
    let ring = server.get("r").ok();
    assert_eq!(server.put("r", ring.clone()).ok(), ring);

    begin(&server, json!({"add": ["c"]})).is(201);
    server.put("r/nodes/late", json!({"ttl_seconds": 500})).is(201);
    finish(&server);
    let taken = server.get("r/nodes/c").ok();
    assert_eq!((&taken["address"], &taken["ttl_seconds"]), (&json!("10.0.0.3:1"), &json!(500)));
    let placed = holders(&server, "write");
    assert!(items(&placed).contains(&json!(["c"])) && !items(&placed).contains(&json!(["late"])));
    assert_eq!(server.get("r/nodes/late").ok()["pending"], true);
}

fn a_holder_that_expires_keeps_its_keys_and_is_never_forgotten(store: &Store) {
    let server = store.serve();
    let brief = json!({"id": "t", "ttl_seconds": 2, "forget_seconds": 1});
    server.put("r", json!({"mode": "data", "copies": 2, "nodes": ["a", "b", brief]})).ok();
    let placed = holders(&server, "write");
    eventually("it expires", || states(&server, "r")[2] == "expired");
    // One that is pending is forgotten, so by then the holder has been expired for as long.
    server.put("r/nodes/p", json!({"ttl_seconds": 2, "forget_seconds": 1})).is(201);
    eventually("the pending one is forgotten", || server.get("r/nodes/p").status == 404);

    let read = without(&placed, "t");
    assert_ne!(read, placed);
    assert_eq!([holders(&server, "write"), holders(&server, "read")], [placed.clone(), read.clone()]);
    let owners = server.post("r/lookup", json!({"keys": numbered("key", 200)})).ok()["nodes"].take();
    assert_eq!(owners, items(&read).iter().map(|list| list[0].clone()).collect::<Value>());

    // As a restarted pod does, with its volume.
    server.put("r/nodes/t", json!({"address": "10.0.0.9:1", "ttl_seconds": 600})).is(200);
    assert_eq!(holders(&server, "read"), placed);
}

#[test]
fn a_key_whose_only_holder_is_expired_is_still_read_from_it() {
    let server = Server::start();
    create(&server, 1, &["a", "b"]);
    let placed = holders(&server, "read");
    for id in ["a", "b"] {
        expire(&server, id);
        assert_eq!([holders(&server, "read"), holders(&server, "write")], [placed.clone(), placed.clone()]);
    }
    begin(&server, json!({"patch": {"id": "a", "state": "down"}})).problem(409, "no_nodes", "no holder");
}

#[test]
fn no_handoff_changes_an_address() {
    let server = Server::start();
    server.put("r", json!({"mode": "cache", "nodes": ["a", "b"]})).ok();
    let moved = json!({"id": "a", "address": "10.0.0.9:1"});
    for mode in ["cache", "data"] {
        server.put("r", json!({"mode": mode})).ok();
        for change in [json!({"patch": moved}), json!({"add": [moved, "c"]}), json!({"ring": {"nodes": [moved]}})] {
            server.post("r/handoff?force=true", change).problem(422, "invalid_input", "address of node \"a\"");
        }
    }
    server.patch("r/nodes/a", moved.clone()).problem(409, "confirmation_required", "does not follow");
    begin(&server, json!({"add": ["c"]})).is(201);
    let newcomer = json!({"address": "10.0.0.8:1"});
    server.patch("r/nodes/c", newcomer).problem(409, "confirmation_required", "does not follow");
    server.patch("r/nodes/a?force=true", moved).ok();
}

#[test]
fn no_step_leads_to_deleting_while_the_side_to_be_kept_has_a_holder_out() {
    let server = Server::start();
    create(&server, 1, &["old"]);
    server.patch("r/keys", json!({"add": ["k"]})).ok();
    begin(&server, json!({"add": [{"id": "new", "ttl_seconds": 600}], "remove": ["old"]})).is(201);

    expire(&server, "old");
    step(&server, "back", "copying").problem(409, "holder_out", "may lose them");
    let (code, said) = run_with(&server, "handoff abort r", b"");
    assert!(code == 4 && said.contains("\"old\"") && said.contains("--force"), "{said}");
    beat(&server, "r", "old").is(204);

    for phase in ["copying", "switched"] {
        expire(&server, "new");
        step(&server, "advance", phase).problem(409, "holder_out", "abort the handoff");
        server.put("r/nodes/new", json!({"ttl_seconds": 600})).is(200);
        step(&server, "advance", phase).ok();
    }
    settle(&server);
    let work = json!([{"key": "k", "from": ["old"], "to": ["new"], "delete_from": ["old"]}]);
    expire(&server, "old");
    assert_eq!(server.get("r/handoff/moves").ok()["moves"], work);

    expire(&server, "new");
    server.get("r/handoff/moves").problem(409, "holder_out", "end the cleaning without deleting");
    assert_eq!(run_with(&server, "handoff moves r", b"").0, 4);
    assert_eq!(run(&server, "handoff moves r --force"), "k\told\n");
    assert_eq!(step(&server, "advance", "cleaning").ok()["phase"], "ended");
}

#[test]
fn there_is_a_way_on_when_an_old_holder_dies_during_a_handoff() {
    let server = Server::start();
    create(&server, 2, &["a", "b", "c"]);
    let placed = holders(&server, "write");
    begin(&server, json!({"add": ["d"]})).is(201);
    expire(&server, "a");
    step(&server, "advance", "copying").problem(409, "holder_out", "abort");
    step(&server, "back", "copying").problem(409, "holder_out", "abort by force");
    step(&server, "back?force=true", "copying").ok();
    step(&server, "advance", "cleaning").ok();

    begin(&server, json!({"patch": {"id": "a", "state": "down"}})).is(201);
    finish(&server);
    assert_eq!(holders(&server, "write"), without(&placed, "a"));
}

#[test]
fn a_change_to_a_node_of_either_side_is_described_by_its_fields() {
    let server = Server::start();
    server.put("r", json!({"mode": "cache", "nodes": ["both", "old"]})).ok();
    begin(&server, json!({"add": ["new"], "remove": ["old"]})).is(201);
    for (from, to, phase) in [("(none)", "7", "copying"), ("7", "8", "switched")] {
        for id in ["both", "old", "new"] {
            let expected = format!("changed {id}: meta.rack from {from} to {to}");
            let (patch, before) = (json!({"id": id, "meta": {"rack": to}}), server.get("r").ok()["version"].take());
            let preview = server.post("r/preview", json!({"patch": patch})).ok();
            server.patch(&format!("r/nodes/{id}"), patch).ok();
            for diff in [preview, server.get(&format!("r/diff?from={before}")).ok()] {
                assert_eq!((&diff["summary"], column(&diff["changes"], "node")), (&json!(expected), json!([id])));
            }
            assert_eq!(server.get("r/history").ok()["versions"][0]["summary"], expected);
        }
        step(&server, "advance", phase).ok();
    }
}

#[test]
fn moves_does_not_pass_for_empty_when_no_keys_are_tracked() {
    let server = Server::start();
    create(&server, 2, &["a", "b"]);
    begin(&server, json!({"patch": {"id": "a", "state": "down"}})).is(201);
    settle(&server);
    assert_eq!(server.get("r/handoff/moves").ok()["tracks_no_keys"], true);
    let (code, said) = run_with(&server, "handoff moves r", b"");
    assert!(code == 1 && said.contains("tracks no keys"), "{said}");
    server.patch("r/keys", json!({"add": ["k"]})).ok();
    assert_eq!(run(&server, "handoff moves r"), "");
}

/// Checks that neither the server nor a sidecar gives holders, and that both give `placed` once the ring is confirmed.
fn confirm(server: &Server, placed: &Value) {
    let disk = Store::sqlite();
    let sidecar = disk.follow(&server.url, &[]);
    // No other write passes for a confirmation.
    server.put("r", json!({"mode": "data"})).ok();
    server.patch("r/nodes/a", json!({"meta": {"rack": "7"}})).ok();
    for api in [server, &sidecar] {
        api.get("r/holders?key=k").problem(409, "ring_unconfirmed", "moved on");
        api.get("r/lookup?key=k").ok();
    }
    let (code, said) = run_with(server, "handoff run r --add z --copy true --clean true", b"");
    assert!(code == 4 && said.contains("ringway ring confirm"), "{said}");

    run(server, "ring confirm r");
    for api in [server, &sidecar] {
        eventually("it gives holders", || api.get("r/holders?key=k").status == 200);
        assert_eq!(holders(api, "write"), *placed);
    }
}

fn an_undeleted_ring_gives_no_holders_until_it_is_confirmed(store: &Store) {
    let server = store.serve();
    server.put("r", json!({"mode": "cache", "nodes": ["a", "b"]})).ok();
    server.put("r", json!({"mode": "data"})).ok();
    let placed = holders(&server, "write");
    server.delete("r?force=true").is(204);
    // It was a cache then, but it is data that comes back.
    assert_eq!(server.post("r/rollback", json!({"version": 1})).ok()["unconfirmed"], true);
    assert_eq!(server.post("r/rollback", json!({"version": 1})).ok()["unconfirmed"], true);
    confirm(&server, &placed);
}

fn a_restored_ring_gives_no_holders_until_it_is_confirmed(store: &Store) {
    let (source, file) = (Store::sqlite(), tempfile::NamedTempFile::new().unwrap());
    let server = source.serve();
    create(&server, 1, &["a", "b"]);
    server.put("cache", json!({"mode": "cache", "nodes": ["a"]})).ok();
    let placed = holders(&server, "write");
    crate::backup::run(&source, "backup", file.path());
    crate::backup::run(store, "restore", file.path());

    let server = store.serve();
    server.get("cache/holders?key=k").ok();
    // Nor can the check be passed by naming the version from before.
    assert_ne!(server.get("r/holders?key=k&version=1").status, 200);
    confirm(&server, &placed);
}
