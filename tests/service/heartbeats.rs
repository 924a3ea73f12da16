use crate::support::*;

on_both_stores!(
    a_silent_node_expires_comes_back_with_its_keys_and_is_forgotten,
    down_is_never_overridden_or_forgotten,
    the_time_of_a_restart_or_a_pause_is_no_silence,
    a_majority_gets_longer_and_the_last_nodes_stay,
    a_node_that_keeps_expiring_must_beat_steadily_to_return,
    a_clock_that_was_set_back_delays_no_expiry,
);

pub fn beat(api: &Api, ring: &str, id: &str) -> Reply {
    api.send("POST", &format!("{ring}/nodes/{id}/heartbeat"), "")
}

pub fn states(api: &Api, ring: &str) -> Value {
    column(&api.get(ring).ok()["nodes"], "state")
}

fn a_silent_node_expires_comes_back_with_its_keys_and_is_forgotten(store: &Store) {
    let (server, keys) = (store.serve(), json!({"keys": numbered("key-", 200)}));
    let file = json!({"algorithm": "balanced", "nodes": ["a", "b"]});
    server.put("r", file.clone()).ok();
    server.put("r/nodes/t", json!({"ttl_seconds": 2, "forget_seconds": 2})).ok();
    let owners = server.post("r/lookup", keys.clone()).ok();
    for round in 0..10 {
        sleep(Duration::from_millis(500));
        // Each alone must outlast the TTL.
        if round < 5 {
            beat(&server, "r", "t").is(204)
        } else {
            server.send("PUT", "r/nodes/t", "").is(200)
        };
    }
    assert_eq!(server.put("r", file).ok()["version"], 2);

    let (mut events, last_beat) = (server.watch("r").skip(1), Instant::now());
    beat(&server, "r", "t").is(204);
    let expired = events.next().unwrap().data;
    assert!(last_beat.elapsed() > Duration::from_secs(2));
    assert_eq!(column(&expired["nodes"], "state"), json!(["up", "up", "expired"]));
    assert!(!items(&server.post("r/lookup", keys.clone()).ok()["nodes"]).contains(&json!("t")));
    assert_eq!(server.put("r", expired.clone()).ok(), expired);
    assert_eq!(server.post("r/rollback", json!({"version": 2})).ok(), expired);

    beat(&server, "r", "t").is(204);
    assert_eq!(server.post("r/lookup", keys).ok()["nodes"], owners["nodes"]);
    eventually("it is forgotten", || server.get("r/nodes/t").status == 404);
    beat(&server, "r", "t").problem(404, "node_not_found", "register");
    let history = server.get("r/history?limit=4").ok()["versions"].clone();
    assert_eq!(column(&history, "summary"), json!(["removed t", "expired t", "revived t", "expired t"]));
    assert_eq!(column(&history, "by"), json!(vec!["ringway"; 4]));
}

fn down_is_never_overridden_or_forgotten(store: &Store) {
    let server = store.serve();
    server.put("r", json!({"nodes": ["a", {"id": "t", "state": "down", "ttl_seconds": 2, "forget_seconds": 1}]})).ok();
    beat(&server, "r", "t").is(204);
    assert_eq!(server.put("r/nodes/t", json!({})).ok()["state"], "down");
    sleep(Duration::from_millis(4000));
    assert_eq!(server.get("r/nodes/t").ok()["version"], 1);
    assert_eq!(server.patch("r/nodes/t", json!({"state": "up"})).ok()["state"], "expired");
}

fn the_time_of_a_restart_or_a_pause_is_no_silence(store: &Store) {
    let expires_after_a_full_ttl = |server: &Server, since: Instant| {
        eventually("it expires", || states(server, "r")[2] == "expired");
        assert!(since.elapsed() > Duration::from_secs(2), "{:?}", since.elapsed());
    };
    store.serve().put("r", json!({"nodes": ["a", "b", {"id": "t", "ttl_seconds": 2}]})).ok();
    sleep(Duration::from_millis(2500));
    let (started, server) = (Instant::now(), store.serve());
    expires_after_a_full_ttl(&server, started);

    beat(&server, "r", "t").is(204);
    server.signal(Signal::STOP);
    sleep(Duration::from_millis(2500));
    let resumed = Instant::now();
    server.signal(Signal::CONT);
    expires_after_a_full_ttl(&server, resumed);
}

fn a_majority_gets_longer_and_the_last_nodes_stay(store: &Store) {
    let (server, started) = (store.serve(), Instant::now());
    let beating = |id| json!({"id": id, "ttl_seconds": 2});
    server.put("all", json!({"nodes": [beating("s"), beating("t")]})).ok();
    server.put("most", json!({"nodes": ["a", beating("s"), beating("t")]})).ok();
    within(Duration::from_secs(40), "they expire", || states(&server, "most") != json!(["up", "up", "up"]));
    assert!(started.elapsed() > Duration::from_secs(8));
    sleep(Duration::from_secs(1));
    assert_eq!(
        [states(&server, "most"), states(&server, "all")],
        [json!(["up", "expired", "expired"]), json!(["up", "up"])]
    );

    assert_eq!(server.metric("ringway_expiry_held_back_nodes"), Some(2.0));

    // The first to return after a blackout must not cost the others their places.
    let returned = Instant::now();
    eventually("the other expires", || {
        beat(&server, "all", "s").status == 204 && states(&server, "all")[1] == "expired"
    });
    assert!(returned.elapsed() > Duration::from_millis(1000), "{:?}", returned.elapsed());
}

#[test]
fn a_node_that_beats_just_in_time_does_not_shield_a_dead_one() {
    let server = Server::start();
    server.put("r", json!({"nodes": [{"id": "dead", "ttl_seconds": 2}, {"id": "slow", "ttl_seconds": 2}]})).ok();
    eventually("it expires", || {
        sleep(Duration::from_millis(1400));
        beat(&server, "r", "slow").status == 204 && states(&server, "r") == json!(["expired", "up"])
    });
}

fn a_node_that_keeps_expiring_must_beat_steadily_to_return(store: &Store) {
    let server = store.serve();
    server.put("r", json!({"nodes": ["a", "b", {"id": "t", "ttl_seconds": 2}]})).ok();
    let beats_once = || {
        beat(&server, "r", "t").is(204);
        states(&server, "r")[2] == "up"
    };
    for returns_at_once in [true, false] {
        eventually("it expires", || states(&server, "r")[2] == "expired");
        assert_eq!(beats_once(), returns_at_once);
    }
    sleep(Duration::from_millis(2500));
    let started = Instant::now();
    assert!(!beats_once());
    eventually("it is back", beats_once);
    assert!(started.elapsed() >= Duration::from_millis(1990));
    assert_eq!(server.get("r").ok()["version"], 5);
}

fn a_clock_that_was_set_back_delays_no_expiry(store: &Store) {
    store.serve().put("r", json!({"nodes": ["a", "b", {"id": "t", "ttl_seconds": 2}]})).ok();
    store.sql("UPDATE leases SET since = since + 3600000");
    let server = store.serve();
    eventually("it expires", || states(&server, "r")[2] == "expired");
}

#[test]
fn pauses_and_failing_writes_do_not_keep_a_dead_node_up() {
    let store = Store::sqlite();
    let server = store.serve();
    server.put("r", json!({"nodes": ["a", "b", {"id": "dead", "ttl_seconds": 4}]})).ok();
    store.sql("CREATE TRIGGER refuse BEFORE INSERT ON rings BEGIN SELECT RAISE(FAIL, 'refused'); END");
    within(Duration::from_secs(60), "it expires", || {
        for _ in 0..10 {
            server.put("other", json!({})).problem(503, "store_unavailable", "refused");
            sleep(Duration::from_millis(300));
        }
        let has_expired = states(&server, "r")[2] == "expired";
        server.signal(Signal::STOP);
        sleep(Duration::from_millis(1500));
        server.signal(Signal::CONT);
        has_expired
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_distant_database_expires_the_dead_and_only_them() {
    let store = Store::postgres();
    let beating = |id| json!({"id": id, "ttl_seconds": 4});
    store.serve().put("r", json!({"nodes": ["a", "b", beating("alive"), beating("dead")]})).ok();
    let (server, _link) = store.serve_over(Duration::from_millis(120));
    within(Duration::from_secs(40), "it expires", || {
        beat(&server, "r", "alive").is(204);
        sleep(Duration::from_secs(1));
        states(&server, "r")[3] == "expired"
    });
    assert_eq!(server.get("r/history").ok()["versions"][0]["summary"], "expired dead");
    assert_eq!(server.get("r").ok()["version"], 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_distant_replica_is_not_taken_for_silent() {
    let store = Store::postgres();
    store.serve().put("r", json!({"nodes": [{"id": "t", "ttl_seconds": 60}]})).ok();
    let (far, _link) = store.serve_over(Duration::from_millis(300));
    beat(&far, "r", "t").is(204);
    let silence = || store.sql("SELECT (extract(epoch from now()) * 1000)::bigint - seen FROM listeners");
    eventually("it has learnt its distance", || silence().is_some_and(|millis| millis < 0));
    for _ in 0..30 {
        assert!(silence() < Some(1250));
        sleep(Duration::from_millis(100));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_is_cut_off_refuses_at_once_and_costs_no_node_its_place() {
    let store = Store::postgres();
    let (healthy, (cut_off, link)) = (store.serve(), store.serve_over(Duration::ZERO));
    healthy.put("r", json!({"nodes": ["a", "b", {"id": "t", "ttl_seconds": 3}]})).ok();
    for _ in 0..3 {
        beat(&cut_off, "r", "t").is(204);
        sleep(Duration::from_millis(700));
    }
    link.cut();
    beat(&cut_off, "r", "t").is(503);
    beat(&healthy, "r", "t").is(204);
    assert_eq!(healthy.get("r").ok()["version"], 1);

    let says_so = |reply: Reply| reply.body["detail"].as_str().unwrap().contains("cut off");
    eventually("it knows", || says_so(beat(&cut_off, "r", "t")));
    assert!(says_so(cut_off.put("r/nodes/c", json!({}))));
    assert_eq!(beat(&cut_off, "r", "t").header("connection"), "close");
    link.mend();
    eventually("it takes heartbeats again", || beat(&cut_off, "r", "t").status == 204);
}

#[test]
fn a_checked_node_expires_only_on_a_checkers_word_and_returns_only_by_registering() {
    let server = Server::start();
    let checked = |id| json!({"id": id, "ttl_seconds": 2, "checked": true});
    server.put("r", json!({"nodes": [checked("a"), checked("b"), checked("c"), checked("d")]})).ok();
    let report = |body| server.post("r/heartbeats", body).ok();
    assert_eq!(report(json!({"alive": ["a", "x", "a"], "failing": ["b"]})), json!({"missing": ["x"], "version": 1}));
    eventually("the one that nobody vouches for expires", || {
        report(json!({"alive": ["a"], "failing": ["a", "b"]}))["version"] == 2
    });
    report(json!({"alive": ["b"], "gone": ["a"]}));
    report(json!({"gone": ["c", "d"]}));
    assert_eq!(states(&server, "r"), json!(["expired", "expired", "up", "up"]));
    assert_eq!(server.put("r/nodes/b", json!({})).ok()["state"], "up");
}
