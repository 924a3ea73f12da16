use crate::command_line::{run, run_with};
use crate::support::*;

on_both_stores!(
    a_change_of_algorithm_goes_through_each_phase_and_ends_as_previewed,
    a_handoff_outlasts_a_kill_pruning_and_a_restore,
    a_follower_that_is_cut_off_is_waited_for_until_it_refuses_holders,
);

fn settled(api: &Api) -> Value {
    within(Duration::from_secs(30), "it settles", || api.get("r/handoff").ok()["settled"] == true);
    api.get("r/handoff").ok()
}

fn step(api: &Api, direction: &str, from: &str) -> Reply {
    api.post(&format!("r/handoff/{direction}"), json!({"from": from}))
}

fn holders(api: &Api, keys: &[String]) -> Value {
    api.post("r/holders", json!({"keys": keys})).ok()["holders"].take()
}

/// Each key's nodes in `first`, and then its others in `second`.
fn both(first: &Value, second: &Value) -> Value {
    let join = |(first, second): (&Value, &Value)| -> Value {
        items(first).iter().chain(items(second).iter().filter(|id| !items(first).contains(id))).cloned().collect()
    };
    items(first).iter().zip(items(second)).map(join).collect()
}

fn a_change_of_algorithm_goes_through_each_phase_and_ends_as_previewed(store: &Store) {
    let (server, mut keys) = (store.serve(), numbered("key", 300));
    keys.sort();
    server.put("r", json!({"mode": "cache", "algorithm": "nginx", "copies": 2, "nodes": ["a", "b", "c"]})).ok();
    server.patch("r/keys", json!({"add": keys})).ok();
    let old = column(&holders(&server, &keys), "read");
    server.get("r/handoff").problem(404, "no_handoff", "no handoff");

    let ring = json!({"algorithm": "balanced", "nodes": ["a", "b", {"id": "d", "address": "10.0.0.4:1"}]});
    let new = server.post("r/preview", json!({"ring": ring, "keys": keys})).ok()["holders"].take();
    let begin = json!({"ring": ring, "settle_seconds": 1});
    server.post("r/handoff", begin.clone()).problem(409, "remap_required", "remap=true");
    server.post("r/handoff", json!({"add": ["a"]})).problem(422, "invalid_input", "changes nothing");
    assert_eq!(server.post("r/handoff?remap=true", begin.clone()).is(201)["settled"], false);
    server.post("r/handoff?remap=true", begin).problem(409, "handoff_under_way", "under way");
    server.put("r/nodes/e", json!({})).problem(409, "handoff_under_way", "under way");
    assert_eq!(server.put("r", server.get("r").ok()).ok()["handoff"]["other_nodes"][0]["address"], "10.0.0.4:1");

    for (phase, read, also) in [("copying", &old, &new), ("switched", &new, &old), ("cleaning", &new, &new)] {
        step(&server, "advance", phase).problem(409, "not_settled", phase);
        server.get("r/handoff/moves").problem(409, "not_settled", phase);
        assert_eq!(settled(&server)["phase"], phase);
        let all = holders(&server, &keys);
        assert_eq!([column(&all, "read"), column(&all, "write")], [read.clone(), both(read, also)]);
        assert_eq!(server.post("r/lookup-list", json!({"keys": keys})).ok()["lists"], *read);
        assert_eq!(server.get(&format!("r/holders?key={}", keys[7])).ok()["write"], all[7]["write"]);

        let (field, having, lacking) =
            if phase == "cleaning" { ("delete_from", &old, &new) } else { ("copy_to", &new, &old) };
        let work = keys.iter().enumerate().filter_map(|(number, key)| {
            let nodes =
                Vec::from_iter(items(&having[number]).iter().filter(|id| !items(&lacking[number]).contains(id)));
            (!nodes.is_empty()).then(|| json!({"key": key, "from": old[number], "to": new[number], field: nodes}))
        });
        assert_eq!(server.all_pages("r/handoff/moves?limit=50", "moves"), work.collect::<Value>());
        if phase == "cleaning" {
            step(&server, "back", phase).problem(409, "wrong_phase", "no way back");
        }
        step(&server, "advance", phase).is(200);
        assert!([404, 409].contains(&step(&server, "advance", phase).status));
    }
    assert_eq!(column(&holders(&server, &keys), "write"), new);
    assert_eq!(server.get("r/history").ok()["versions"][0]["summary"], "handoff: ended");
    // A version from the middle of it gives only the side that was read.
    assert_eq!(server.post("r/rollback", json!({"version": 2})).ok().get("handoff"), None);
    assert_eq!(column(&holders(&server, &keys), "write"), old);
}

fn a_handoff_outlasts_a_kill_pruning_and_a_restore(store: &Store) {
    let flags = ["--history-versions=1", "--history-hours=0", "--lease-seconds=3"];
    let (server, keys) = (store.serve_with(&flags), numbered("key", 100));
    server.put("r", json!({"mode": "cache", "algorithm": "balanced", "slots": 256, "nodes": ["a", "b"]})).ok();
    server.patch("r/keys", json!({"add": keys})).ok();
    server.post("r/handoff", json!({"add": ["c"], "settle_seconds": 0})).is(201);
    settled(&server);
    let first_page = server.get("r/handoff/moves?limit=5").ok();
    for label in 0..3 {
        server.patch("r/nodes/c", json!({"meta": {"n": label.to_string()}})).ok();
    }
    server.get("r?version=2").is(410);
    let next_page = format!("r/handoff/moves?after={}", first_page["next"].as_str().unwrap());
    server.get(&next_page).ok();
    step(&server, "advance", "copying").ok();
    let expected = holders(&server, &keys);
    drop(server);

    let server = store.serve_with(&flags);
    assert_eq!((settled(&server)["phase"].clone(), holders(&server, &keys)), (json!("switched"), expected.clone()));
    server.get(&next_page).problem(409, "wrong_phase", "switched");

    let (file, restored) = (tempfile::NamedTempFile::new().unwrap(), Store::sqlite());
    crate::backup::run(store, "backup", file.path());
    crate::backup::run(&restored, "restore", file.path());
    let server = restored.serve();
    assert_eq!((server.get("r/handoff").ok()["settled"].clone(), holders(&server, &keys)), (json!(false), expected));
    settled(&server);
    assert_eq!(step(&server, "back", "switched").ok()["phase"], "copying");
}

fn a_follower_that_is_cut_off_is_waited_for_until_it_refuses_holders(store: &Store) {
    let (server, disk) = (store.serve(), Store::sqlite());
    server.put("r", json!({"mode": "cache", "nodes": ["a"]})).ok();
    let link = Link::to(server.address(), Duration::ZERO);
    let sidecar = disk.follow(&link.address, &["--lease-seconds=4"]);
    assert_eq!(sidecar.get("r/holders?key=k").ok()["write"], json!(["a"]));
    link.cut();
    server.post("r/handoff", json!({"add": ["b"], "remove": ["a"], "settle_seconds": 0})).is(201);
    eventually("only the sidecar is waited for", || {
        server.metric(r#"ringway_handoff_waiting_followers{ring="r",phase="copying"}"#) == Some(1.0)
    });
    settled(&server);
    sidecar.get("r/holders?key=k").problem(503, "lease_lapsed", "report");
    sidecar.post("r/holders", json!({"keys": ["k"]})).is(503);
    assert_eq!(sidecar.get("r/lookup?key=k").ok()["node"], "a");

    drop(sidecar);
    let sidecar = disk.follow(&link.address, &[]);
    sidecar.get("r/holders?key=k").problem(503, "lease_lapsed", "report");
    link.mend();
    eventually("it is back", || sidecar.get("r/holders?key=k").body["write"] == json!(["a", "b"]));
}

#[test]
fn a_report_of_an_earlier_phase_earns_no_lease() {
    let server = Server::start();
    server.put("r", json!({"mode": "cache", "nodes": ["a"]})).ok();
    let report = |version: u64| {
        let report = json!({"kind": "library", "lease_seconds": 300, "number": 1, "rings": {"r": version}});
        server.put("/v1/followers/f", report).ok()["behind"].take()
    };
    assert_eq!(report(1), json!([]));
    server.post("r/handoff", json!({"add": ["b"], "settle_seconds": 0})).is(201);
    assert_eq!([report(1), report(9)], [json!(["r"]), json!(["r"])]);
    eventually("it alone is waited for", || server.get("r/handoff").ok()["waiting_for"] == json!(["f"]));
    assert_eq!(report(2), json!([]));
    settled(&server);
    // One that joins late, from a replica that lags, cannot unsettle the phase.
    assert_eq!((report(1), server.get("r/handoff").ok()["settled"].take()), (json!(["r"]), json!(true)));
}

#[test]
fn followers_get_time_to_report_however_long_after_a_restore_the_server_starts() {
    let (store, restored, file) = (Store::sqlite(), Store::sqlite(), tempfile::NamedTempFile::new().unwrap());
    let server = store.serve();
    server.put("r", json!({"mode": "cache", "nodes": ["a"]})).ok();
    server.post("r/handoff", json!({"add": ["b"], "settle_seconds": 0})).is(201);
    crate::backup::run(&store, "backup", file.path());
    crate::backup::run(&restored, "restore", file.path());
    sleep(Duration::from_secs(11));
    let server = restored.serve();
    sleep(Duration::from_secs(2));
    step(&server, "advance", "copying").problem(409, "not_settled", "copying");
}

#[test]
fn a_clock_that_is_set_back_starts_the_wait_again() {
    let store = Store::sqlite();
    let server = store.serve();
    server.put("r", json!({"mode": "cache", "nodes": ["a"]})).ok();
    server.post("r/handoff", json!({"add": ["b"], "settle_seconds": 4})).is(201);
    assert_eq!([&settled(&server)["change"], &server.get("r/handoff").ok()["since"]], [&json!("added b"), &json!(2)]);
    store.sql("UPDATE phases SET began_at = began_at + 3600000, cleared_at = cleared_at + 3600000");
    step(&server, "advance", "copying").problem(409, "not_settled", "copying");
    settled(&server);
}

#[test]
fn a_killed_server_on_sqlite_is_not_waited_for_by_the_next() {
    let store = Store::sqlite();
    let killed = store.serve();
    killed.put("r", json!({"mode": "cache", "nodes": ["a"]})).ok();
    killed.get("r/holders?key=k").ok();
    drop(killed);
    let (server, _second) = (store.serve(), store.serve());
    eventually("the two that run are listed", || items(&server.get("r/followers").ok()["followers"]).len() == 2);
    server.post("r/handoff", json!({"add": ["b"], "settle_seconds": 0})).is(201);
    settled(&server);
}

#[test]
fn nodes_of_either_side_beat_and_expire_but_none_joins_or_is_forgotten() {
    let server = Server::start();
    let beating = |id| json!({"id": id, "ttl_seconds": 2, "forget_seconds": 1});
    server.put("r", json!({"mode": "cache", "nodes": ["a", "b", "c", beating("old")]})).ok();
    server.post("r/handoff", json!({"add": [beating("new")], "settle_seconds": 0})).is(201);
    server.put("r/nodes/late", json!({"ttl_seconds": 2})).is(409);
    let state = |id| server.get(&format!("r/nodes/{id}")).ok()["state"].take();
    eventually("both expire", || [state("old"), state("new")] == ["expired"; 2]);
    sleep(Duration::from_secs(2));
    crate::heartbeats::beat(&server, "r", "new").is(204);
    assert_eq!([state("old"), state("new")], ["expired", "up"]);
    for phase in ["copying", "switched", "cleaning"] {
        settled(&server);
        server.post("r/handoff/advance?force=true", json!({"from": phase})).ok();
    }
    eventually("it is forgotten afterwards", || server.get("r/nodes/old").status == 404);
}

#[test]
fn an_outage_makes_a_cache_settle_again_and_does_not_stop_its_handoff() {
    let server = Server::start();
    let set = |id, state| server.patch(&format!("r/nodes/{id}"), json!({"state": state})).ok();
    server.put("r", json!({"mode": "cache", "nodes": ["a", "b", {"id": "dead", "state": "down"}]})).ok();
    server.post("r/handoff", json!({"add": ["c"], "remove": ["dead"], "settle_seconds": 0})).is(201);
    settled(&server);
    let since = || server.get("r/handoff").ok()["since"].take();
    assert_eq!(since(), 2);
    set("c", "down");
    assert_eq!(since(), 3);
    assert!(run(&server, "handoff advance r").contains("switched"));
    step(&server, "advance", "switched").ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_replica_advances_it_and_after_a_failover_it_goes_on_from_what_was_kept() {
    let store = Store::postgres();
    let (first, second) = (store.serve(), store.serve());
    first.put("r", json!({"mode": "cache", "nodes": ["a"]})).ok();
    first.post("r/handoff", json!({"add": ["b"], "remove": ["a"], "settle_seconds": 0})).is(201);
    settled(&first);
    store.database().keep_copy();
    eventually("the other advances it", || step(&second, "advance", "copying").status == 200);
    store.database().rewind();
    let reads = |api: &Api, id| api.get("r/holders?key=k").body["read"] == json!([id]);
    eventually("both are back in copying", || reads(&first, "a") && reads(&second, "a"));
    eventually("it goes on", || step(&first, "advance", "copying").status == 200);
    eventually("both have switched", || reads(&first, "b") && reads(&second, "b"));
}

#[test]
fn the_command_line_says_what_to_do_next_and_aborts_phase_by_phase() {
    let server = Server::start();
    server.put("r", json!({"mode": "cache", "nodes": ["a"]})).ok();
    server.patch("r/keys", json!({"add": ["k"]})).ok();
    assert!(run(&server, "handoff begin r --algorithm balanced --dry-run").contains("needs --remap"));
    server
        .put("/v1/followers/slow", json!({"kind": "library", "lease_seconds": 300, "number": 1, "rings": {"r": 1}}))
        .ok();
    let begun = run(&server, "handoff begin r --add b --remove a --settle-seconds 0");
    assert!(begun.contains("100.00% of the keys will change") && begun.contains("status r --wait"), "{begun}");
    let (code, said) = run_with(&server, "handoff advance r --timeout-seconds 1", b"");
    assert!(code == 4 && said.contains("waiting for slow"), "{said}");
    run(&server, "followers r --forget slow");

    assert!(run(&server, "handoff status r --wait").contains("Next: copy"));
    assert_eq!(run(&server, "handoff moves r"), "k\ta\tb\n");
    assert!(run(&server, "handoff advance r --from copying").contains("Next: check"));
    assert_eq!(run_with(&server, "handoff advance r --from copying", b"").0, 4);
    assert!(run(&server, "handoff abort r").contains("Next: delete the new side's copies"));
    assert_eq!(run(&server, "handoff moves r"), "k\tb\n");
    assert!(run(&server, "handoff advance r").contains("ended, with the old side kept"));
    assert_eq!(server.get("r/diff?from=1").ok()["changed"], false);
    assert_eq!(run_with(&server, "handoff status r", b"").0, 3);
}
