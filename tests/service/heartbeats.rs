use crate::support::*;

on_both_stores!(
    a_silent_node_expires_comes_back_with_its_keys_and_is_forgotten,
    down_is_never_overridden_or_forgotten,
    a_restart_or_a_pause_gives_every_node_a_full_ttl,
    a_majority_gets_longer_and_the_last_nodes_stay,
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

fn a_restart_or_a_pause_gives_every_node_a_full_ttl(store: &Store) {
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
