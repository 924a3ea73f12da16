//! Who may answer `holders`, and whom a phase waits for.

use std::io::{BufRead, BufReader};

use ringway::client::{Client, LookupError};

use crate::command_line::command;
use crate::data_rings::{begin, create, settle, step};
use crate::support::*;

on_both_stores!(
    a_report_that_comes_late_changes_nothing,
    only_a_follower_itself_can_say_its_goodbye,
    a_token_gets_only_its_share_and_an_admin_can_purge_it,
    a_version_with_another_digest_earns_no_lease,
    a_jump_of_the_databases_clock_ends_no_lease_and_no_wait,
    a_restore_waits_for_the_longest_lease_from_before,
);

const SECRET: &str = "ringway-follower-secret";

fn cache_of(api: &Api, nodes: Value) {
    api.put("r", json!({"mode": "cache", "nodes": nodes})).is(201);
}

/// A complete report.
fn holding(number: u32, rings: Value) -> Value {
    json!({"kind": "library", "lease_seconds": 600, "format": 3, "number": number, "rings": rings})
}

fn report(api: &Api, id: &str, number: u32, version: u64) -> Value {
    api.put(&format!("/v1/followers/{id}"), holding(number, json!({"r": version}))).ok()
}

/// One field of each library in a list of followers.
fn libraries(api: &Api, path: &str, field: &str) -> Value {
    let list = api.get(path).ok();
    items(&list["followers"]).iter().filter(|one| one["kind"] == "library").map(|one| one[field].clone()).collect()
}

fn waits_only_for(api: &Api, id: &str) {
    eventually("it alone is waited for", || api.get("r/handoff").ok()["waiting_for"] == json!([id]));
    api.post("r/handoff/advance", json!({"from": "copying"})).problem(409, "not_settled", "copying");
}

fn a_report_that_comes_late_changes_nothing(store: &Store) {
    let server = store.serve();
    cache_of(&server, json!(["a"]));
    let follower = server.with(SECRET, "s");
    assert_eq!(report(&follower, "f", 2, 1)["accepted"], true);
    assert_eq!(follower.put("/v1/followers/f", holding(1, json!({}))).ok()["accepted"], false);
    assert_eq!(libraries(&server, "r/followers", "id"), json!(["f"]));

    // The goodbye of one overtakes its last report, and that of the other its first.
    for id in ["f", "brief"] {
        follower.delete(&format!("/v1/followers/{id}")).is(204);
        assert_eq!(report(&follower, id, 3, 1)["accepted"], false);
    }
    assert_eq!(libraries(&server, "r/followers", "id"), json!([]));
    assert_eq!(libraries(&server, "/v1/followers", "id"), json!([]));
    // The next process of that name has another secret.
    assert_eq!(report(&server.with(SECRET, "next"), "f", 1, 1)["accepted"], true);
}

fn only_a_follower_itself_can_say_its_goodbye(store: &Store) {
    let server = store.serve();
    cache_of(&server, json!(["a"]));
    let cut_off = server.with(SECRET, "s");
    report(&cut_off, "f", 1, 1);
    begin(&server, json!({"add": ["b"]})).is(201);
    for other in [Api::clone(&server), server.with(SECRET, "other")] {
        report(&other, "f", 9, 2);
        other.delete("/v1/followers/f").is(204);
    }
    waits_only_for(&server, "f");
    cut_off.delete("/v1/followers/f").is(204);
    settle(&server);
}

fn a_token_gets_only_its_share_and_an_admin_can_purge_it(store: &Store) {
    let mut serve = store.command(&["serve", "--max-followers=7"]);
    let server = Server::spawn(serve.env("RINGWAY_ADMIN_TOKEN", "secret-a").env("RINGWAY_READ_TOKEN", "secret-r"));
    let (admin, reader) = (server.with_token("secret-a"), server.with_token("secret-r").with(SECRET, "s"));
    eventually("ready", || server.get("/readyz").status == 200);
    cache_of(&admin, json!(["a"]));
    let join = |id: &str| reader.put(&format!("/v1/followers/{id}"), holding(1, json!({"r": 1, "none": 1})));
    assert_eq!(join("f0").ok()["behind"], json!(["none"]));
    // All at once, so that some are admitted and not yet stored while the server counts.
    let statuses = scope(|threads| {
        let joining = Vec::from_iter((1..40).map(|number| threads.spawn(move || join(&format!("f{number}")).status)));
        Vec::from_iter(joining.into_iter().map(|thread| thread.join().unwrap()))
    });
    assert_eq!(statuses.iter().filter(|&&status| status == 200).count(), 4);
    join("late").problem(429, "too_many_followers", "token");
    eventually("it is logged", || server.log().contains("refusing followers"));
    assert_eq!(report(&reader, "f0", 2, 1)["accepted"], true);
    assert_eq!(report(&admin, "other", 1, 1)["accepted"], true);

    assert_eq!([reader.get("/v1/followers").status, reader.delete("/v1/followers?id=other").status], [403, 403]);
    admin.delete("/v1/followers").problem(422, "invalid_input", "say which");
    assert_eq!(libraries(&admin, "/v1/followers", "rings"), json!([1, 1, 1, 1, 1, 1]));
    let run = |line| {
        let output = command(&server, line).env("RINGWAY_TOKEN", "secret-a").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(run("followers").lines().filter(|line| line.starts_with("read ")).count(), 5);
    assert_eq!(run("followers --forget f0"), "Followers forgotten: 1\n");
    assert_eq!(run("followers --purge read"), "Followers forgotten: 4\n");
    eventually("it is logged", || server.log().contains("followers purged"));
    assert_eq!(libraries(&admin, "r/followers", "id"), json!(["other"]));
    join("late").ok();
}

fn a_version_with_another_digest_earns_no_lease(store: &Store) {
    let server = store.serve();
    cache_of(&server, json!(["a"]));
    report(&server, "f", 1, 1);
    begin(&server, json!({"add": ["b"]})).is(201);
    let line = BufReader::new(server.open("POST", "/v1/feed", "{}").unwrap()).lines().next().unwrap().unwrap();
    let digest = serde_json::from_str::<Value>(&line).unwrap()["whole"]["id"]["digest"].as_i64().unwrap();
    let behind_with = |number, digest: i64| {
        let mut report = holding(number, json!({"r": 2}));
        report["digests"] = json!({"r": digest});
        server.put("/v1/followers/f", report).ok()["behind"].take()
    };
    assert_eq!(behind_with(2, digest ^ 1), json!(["r"]));
    waits_only_for(&server, "f");
    assert_eq!(behind_with(3, digest), json!([]));
    settle(&server);
}

fn a_jump_of_the_databases_clock_ends_no_lease_and_no_wait(store: &Store) {
    let server = store.serve();
    let jump_an_hour_ahead = || {
        store.sql("UPDATE followers SET seen = seen - 3600000; UPDATE phases SET began_at = began_at - 3600000");
        // Time for the server to look for lapsed leases several times.
        sleep(Duration::from_millis(1600));
    };
    cache_of(&server, json!(["a"]));
    report(&server, "f", 1, 1);
    server.post("r/handoff", json!({"add": ["b"], "settle_seconds": 600})).is(201);
    jump_an_hour_ahead();
    waits_only_for(&server, "f");

    report(&server, "f", 2, 2);
    eventually("nobody is waited for", || server.get("r/handoff").ok()["waiting_for"] == json!([]));
    jump_an_hour_ahead();
    assert_eq!(server.get("r/handoff").ok()["settled"], false);
}

fn a_restore_waits_for_the_longest_lease_from_before(store: &Store) {
    let (source, file) = (Store::sqlite(), tempfile::NamedTempFile::new().unwrap());
    let server = source.serve();
    cache_of(&server, json!(["a"]));
    report(&server, "f", 1, 1);
    crate::backup::run(&source, "backup", file.path());
    crate::backup::run(store, "restore", file.path());

    let server = store.serve();
    begin(&server, json!({"add": ["b"]})).is(201);
    waits_only_for(&server, "before-restore");
    let all = server.get("/v1/followers").ok();
    assert_eq!(items(&all["followers"]).iter().find(|one| one["kind"] == "restore").unwrap()["lease_seconds"], 600);
    server.delete("r/followers/before-restore").is(204);
    settle(&server);
}

#[test]
fn a_follower_that_still_thinks_a_node_is_down_is_waited_for() {
    let server = Server::start();
    cache_of(&server, json!(["a", {"id": "b", "state": "down"}]));
    begin(&server, json!({"add": ["c"]})).is(201);
    assert_eq!(report(&server, "f", 1, 2)["behind"], json!([]));
    settle(&server);

    server.patch("r/nodes/b", json!({"state": "up"})).ok();
    assert_eq!(report(&server, "f", 2, 2)["behind"], json!(["r"]));
    waits_only_for(&server, "f");
    assert_eq!(report(&server, "f", 3, 3)["behind"], json!([]));
    // The copying was done without that node.
    settle(&server);
    server.post("r/handoff/advance", json!({"from": "copying", "since": 2})).problem(409, "wrong_phase", "begun again");
}

#[test]
fn a_ring_that_becomes_data_waits_for_those_who_hold_it_as_a_cache() {
    let server = Server::start();
    cache_of(&server, json!(["a"]));
    report(&server, "f", 1, 1);
    let mut older = holding(1, json!({"r": 1}));
    older.as_object_mut().unwrap().remove("format");
    server.put("/v1/followers/older", older).ok();
    server.put("r", json!({"mode": "data"})).problem(409, "confirmation_required", "\"older\"");
    server.delete("/v1/followers/older").is(204);

    server.put("r", json!({"mode": "data"})).ok();
    assert_eq!(report(&server, "f", 2, 1)["behind"], json!(["r"]));
    let waiting = json!({"since": 2, "settled": false, "waiting_for": ["f"]});
    eventually("it alone is waited for", || server.get("r/followers").ok()["phase"] == waiting);
}

#[test]
fn a_proxy_export_makes_a_handoff_of_data_doubtful_but_is_not_waited_for() {
    let server = Server::start();
    create(&server, 1, &["a"]);
    let mut export = holding(1, json!({"r": 1}));
    export["kind"] = json!("export");
    server.put("/v1/followers/proxy", export).ok();
    begin(&server, json!({"add": ["b"]})).problem(409, "confirmation_required", "\"proxy\"");
    server.post("r/handoff?force=true", json!({"add": ["b"], "settle_seconds": 0})).is(201);
    settle(&server);
}

#[test]
fn a_version_of_an_earlier_phase_gives_no_holders() {
    let (server, runtime) = (Server::start(), tokio::runtime::Runtime::new().unwrap());
    create(&server, 1, &["a"]);
    let follower = runtime.block_on(async { Client::builder(&server.url).build()?.follower().start() }).unwrap();
    let ring = runtime.block_on(follower.ring("r")).unwrap();
    let kept = ring.snapshot().unwrap();
    eventually("it has a lease", || kept.holders(b"k").is_ok());

    begin(&server, json!({"add": ["b"], "remove": ["a"]})).is(201);
    settle(&server);
    assert!(matches!(kept.holders(b"k"), Err(LookupError::LeaseLapsed(_))));
    assert_eq!((kept.owner(b"k").unwrap(), ring.holders(b"k").unwrap().nodes.write.len()), (0, 2));

    server.patch("r/nodes/a", json!({"meta": {"rack": "7"}})).ok();
    assert_eq!(server.get("r/holders?key=k&version=2").ok()["write"], json!(["a", "b"]));
    server.get("r/holders?key=k&version=1").problem(409, "wrong_phase", "earlier phase");
    server.post("r/holders?version=1", json!({"keys": ["k"]})).problem(409, "wrong_phase", "earlier phase");
    step(&server, "advance", "copying").ok();
    server.get("r/holders?key=k&version=2").problem(409, "wrong_phase", "earlier phase");

    runtime.block_on(follower.close());
    assert!(matches!(ring.holders(b"k"), Err(LookupError::LeaseLapsed(_))));
    assert_eq!(libraries(&server, "/v1/followers", "id"), json!([]));
}

#[test]
fn a_follower_does_not_go_back_to_the_version_of_a_sidecar_that_lags() {
    let (server, near, far) = (Server::start(), Store::sqlite(), Store::sqlite());
    server.put("r", json!({"nodes": ["a"]})).ok();
    let link = Link::to(server.address(), Duration::ZERO);
    let lagging = near.follow(&link.address, &[]);
    let follower = far.follow(&format!("{},{}", server.url, lagging.url), &[]);
    let version = |api: &Api| api.get("r/lookup?key=k").ok()["version"].take();

    link.cut();
    for id in ["b", "c"] {
        server.put(&format!("r/nodes/{id}"), json!({})).ok();
    }
    eventually("it has the last version", || version(&follower) == 3);
    drop(server);
    eventually("it has tried both", || {
        assert_eq!(version(&follower), 3);
        follower.log().contains("no server can be followed")
    });
    assert_eq!([version(&lagging), version(&follower)], [1, 3]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_follower_that_stays_connected_keeps_a_ring_that_the_database_comes_back_without() {
    let (store, disk) = (Store::postgres(), Store::sqlite());
    let server = store.serve();
    store.database().keep_copy();
    eventually("it is created", || server.put("r", json!({"nodes": ["a"]})).status < 300);
    let sidecar = disk.follow(&server.url, &[]);
    sidecar.get("r/lookup?key=k").ok();

    store.database().rewind();
    eventually("the server has lost it", || server.get("r").status == 404);
    eventually("the sidecar has heard", || {
        assert_eq!(sidecar.get("r/lookup?key=k").ok()["node"], "a");
        sidecar.log().contains("has never had it")
    });
    let url = server.url.clone();
    sidecar.stop();
    server.stop();
    assert_eq!(disk.follow(&url, &[]).get("r/lookup?key=k").ok()["node"], "a");
}
