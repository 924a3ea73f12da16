//! Several processes on one PostgreSQL.

use crate::heartbeats::{beat, states};
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_start_together_and_racing_writers_lose_nothing() {
    let store = Store::postgres();
    let replicas =
        scope(|threads| [(); 3].map(|()| threads.spawn(|| store.serve())).map(|thread| thread.join().unwrap()));
    let created: Vec<u16> = scope(|threads| {
        let race = |(number, replica): (usize, &Api)| {
            let (replica, other) = (replica.clone(), &replicas[(number + 1) % 3]);
            threads.spawn(move || {
                let created = replica.with("if-none-match", "*").put("r", json!({})).status;
                for i in 0..40 {
                    let version = &replica.put(&format!("r/nodes/{number}-{i}"), json!({})).is(201)["version"];
                    assert!(
                        other.get(&format!("r/lookup?key=k&min_version={version}")).ok()["version"].as_u64()
                            >= version.as_u64()
                    );
                    other.patch("r/keys", json!({"add": [format!("{number}-{i}"), "shared"]})).ok();
                }
                created
            })
        };
        let racers: Vec<_> = replicas.iter().map(|replica| &**replica).enumerate().map(race).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    assert_eq!(created.iter().filter(|&&status| status == 201).count(), 1);
    for replica in &replicas {
        assert_eq!(replica.patch("r/keys", json!({})).ok()["total"], 121);
        let ring = replica.get("r").ok();
        assert_eq!((items(&ring["nodes"]).len(), &ring["version"]), (120, &json!(121)));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_missed_the_news_never_writes_from_its_stale_ring() {
    let store = Store::postgres();
    let (one, two) = (store.serve(), store.serve());
    // From here on a notification goes nowhere.
    store.sql(
        "CREATE FUNCTION public.pg_notify(text, text) RETURNS void LANGUAGE sql AS '';
         ALTER ROLE ringway SET search_path = public, pg_catalog;
         SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND usename = 'ringway'",
    );
    eventually("they reconnect", || {
        [&one, &two].iter().all(|replica| replica.put("r", json!({"nodes": ["a"]})).status < 300)
    });
    let mut events = two.watch("r").skip(1);
    one.put("r/nodes/b", json!({})).ok();
    within(Duration::from_secs(2), "the other replica has it", || two.get("r/nodes/b").status == 200);
    assert_eq!(events.next().unwrap().data["version"], 2);

    for _ in 0..5 {
        let etag = one.put("r/nodes/c", json!({})).header("etag");
        two.with("if-match", &etag).delete("r/nodes/c").ok();
        one.put("r/nodes/c", json!({})).is(201);
        assert_eq!(
            two.put("r", json!({"nodes": ["a", "b"]})).ok()["version"],
            one.get("r/history").ok()["versions"][0]["version"]
        );
    }
    one.delete("r").ok();
    within(Duration::from_secs(2), "the deletion arrives", || two.get("r").status == 404);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn lookups_outlast_the_database_and_nodes_outlast_the_outage() {
    let store = Store::postgres();
    let (server, database) = (store.serve(), store.database());
    server.put("r", json!({"nodes": ["a", "b", {"id": "t", "ttl_seconds": 2}]})).ok();
    for is_frozen in [true, false] {
        beat(&server, "r", "t").is(204);
        if is_frozen {
            database.signal(Signal::STOP)
        } else {
            database.kill()
        };
        scope(|threads| {
            let writes = [
                ("PUT", "r/nodes/x"),
                ("PUT", "r"),
                ("DELETE", "r"),
                ("PATCH", "r/keys"),
                ("POST", "r/nodes/t/heartbeat"),
            ];
            for (method, path) in writes.into_iter().cycle().take(15) {
                threads.spawn(|| {
                    let started = Instant::now();
                    server.send(method, path, "{}").problem(503, "store_unavailable", "Nothing was changed");
                    assert!(started.elapsed() < Duration::from_secs(5));
                });
                server.get("r/lookup?key=k").ok();
                sleep(Duration::from_millis(100));
            }
        });
        server.get("/readyz").ok();
        assert!(server.metric("ringway_staleness_seconds") > Some(3.0));

        let ended = Instant::now();
        if is_frozen {
            database.signal(Signal::CONT)
        } else {
            database.resume()
        };
        eventually("the silent node expires", || states(&server, "r")[2] == "expired");
        assert!(ended.elapsed() > Duration::from_secs(2), "it had only {:?}", ended.elapsed());
        eventually("it is current again", || server.metric("ringway_staleness_seconds") < Some(1.0));
    }
    assert!(!server.log().contains(Postgres::PASSWORD));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_has_never_loaded_is_not_ready_and_gives_no_answers() {
    let store = Store::postgres();
    store.serve().put("r", json!({"nodes": ["a"]})).ok();
    store.database().kill();
    let server = Server::spawn(&mut store.command(&["serve"]));
    server.get("/healthz").ok();
    for reply in
        [server.get("/readyz"), server.get("/v1/rings"), server.get("r/lookup?key=k"), server.put("r", json!({}))]
    {
        reply.problem(503, "not_ready", "not loaded");
    }
    store.database().resume();
    eventually("it is ready", || server.get("/readyz").status == 200);
    assert_eq!(server.get("r/lookup?key=k").ok()["node"], "a");
    store.database().signal(Signal::STOP);
    server.stop();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn heartbeats_count_on_whichever_replica_they_reach() {
    let store = Store::postgres();
    let replicas = [store.serve(), store.serve()];
    replicas[0].put("r", json!({"nodes": ["a", "b", {"id": "t", "ttl_seconds": 2}]})).ok();
    for _ in 0..8 {
        beat(&replicas[1], "r", "t").is(204);
        sleep(Duration::from_millis(400));
    }
    assert_eq!(replicas[0].get("r").ok()["version"], 1);
    eventually("it expires", || states(&replicas[0], "r")[2] == "expired");
    beat(&replicas[1], "r", "t").is(204);
    assert_eq!(
        column(&replicas[0].get("r/history?limit=2").ok()["versions"], "summary"),
        json!(["revived t", "expired t"])
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_rewind_that_repeats_a_version_is_still_noticed() {
    let store = Store::postgres();
    let (writer, sleeper) = (store.serve(), store.serve());
    writer.put("r", json!({"nodes": ["a"]})).ok();
    store.database().keep_copy();
    let write = |path: &str| eventually("a write", || writer.put(path, json!({})).status < 300);
    ["r/nodes/lost", "r/nodes/lost-too", "lost-ring"].into_iter().for_each(write);
    eventually("both have it all", || sleeper.get("lost-ring").status == 200 && sleeper.get("r").body["version"] == 3);
    let (etag, mut events) = (sleeper.get("r").header("etag"), sleeper.watch("r").skip(1));
    sleeper.get("r?version=2").ok();

    sleeper.signal(Signal::STOP);
    store.database().rewind();
    ["r/nodes/b", "r/nodes/c"].into_iter().for_each(write);
    sleeper.signal(Signal::CONT);
    let ring = events.next().unwrap().data;
    assert_eq!((&ring["version"], column(&ring["nodes"], "id")), (&json!(3), json!(["a", "b", "c"])));
    eventually("the lost ring goes", || sleeper.get("lost-ring").status == 404);
    assert_eq!(column(&sleeper.get("r?version=2").ok()["nodes"], "id"), json!(["a", "b"]));
    sleeper.with("if-match", &etag).delete("r").is(412);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stalled_writer_expires_nobody_in_its_ring_or_any_other() {
    let store = Store::postgres();
    let replicas = [store.serve(), store.serve()];
    for ring in ["locked", "other"] {
        replicas[0].put(ring, json!({"nodes": ["a", "b", {"id": "t", "ttl_seconds": 2}]})).ok();
    }
    scope(|threads| {
        for ring in ["locked", "other"] {
            let (replica, started) = (&replicas[0], Instant::now());
            threads.spawn(move || {
                while started.elapsed() < Duration::from_secs(6) {
                    beat(replica, ring, "t").is(204);
                    sleep(Duration::from_millis(500));
                }
            });
        }
        sleep(Duration::from_millis(2500));
        store.sql("BEGIN; SELECT id FROM rings WHERE name = 'locked' FOR UPDATE; SELECT 1 FROM pg_sleep(2.3); COMMIT");
    });
    for ring in ["locked", "other"] {
        assert_eq!(
            column(&replicas[0].get(&format!("{ring}/history")).ok()["versions"], "version"),
            json!([1]),
            "{ring}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_lands_late_does_not_undo_a_write_acknowledged_after_it() {
    let store = Store::postgres();
    let server = store.serve();
    server.put("r", json!({"nodes": ["a"]})).ok();
    store.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5); RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON versions DEFERRABLE INITIALLY DEFERRED
         FOR EACH ROW WHEN (NEW.version = 2) EXECUTE FUNCTION stall()",
    );
    assert_eq!(server.delete("r/nodes/a").is(503)["may_have_applied"], true);
    assert_eq!(server.put("r/nodes/a", json!({})).is(201)["version"], 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn connections_to_a_server_that_was_read_only_are_not_kept() {
    let store = Store::postgres();
    let (server, database) = (store.serve(), store.database());
    store.sql("ALTER ROLE ringway SET default_transaction_read_only = on");
    database.kill();
    database.resume();
    eventually("a write is refused", || {
        server.put("r", json!({})).body["detail"].as_str().unwrap().contains("read-only")
    });
    store.sql("BEGIN READ WRITE; ALTER ROLE ringway RESET default_transaction_read_only; COMMIT");
    within(Duration::from_secs(5), "a write", || server.put("r", json!({})).status == 201);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_condition_on_tracked_keys_is_checked_against_the_store() {
    let store = Store::postgres();
    let server = store.serve();
    let etag = server.put("r", json!({"nodes": ["a"]})).header("etag");
    scope(|threads| {
        // Stands in for another replica's write, which commits while the keys wait for the ring's row.
        threads
            .spawn(|| store.sql("BEGIN; UPDATE rings SET version = 2, digest = 7; SELECT pg_sleep(1.5)::text; COMMIT"));
        eventually("it holds the row", || {
            store.sql("SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == Some(1)
        });
        server.with("if-match", &etag).patch("r/keys", json!({"add": ["k"]})).is(412);
    });
    assert_eq!(store.sql("SELECT COUNT(*) FROM tracked_keys"), Some(0));
}
