use std::fs;

use crate::support::*;

on_both_stores!(
    everything_acknowledged_survives_kill_9,
    a_ring_from_a_newer_release_is_refused_and_never_rewritten,
    a_newer_schema_or_a_wrong_digest_stops_start_up
);

fn everything_acknowledged_survives_kill_9(store: &Store) {
    let mut acknowledged = Vec::new();
    store.serve().put("r", json!({"algorithm": "balanced", "slots": 1024})).ok();
    for round in 0..4 {
        let server = &store.serve();
        scope(|threads| {
            let write = move |writer| {
                let ids = (0..).map(|i| format!("{round}-{writer}-{i}"));
                let stored = |id: &String| {
                    let node = server.try_send("PUT", &format!("r/nodes/{id}"), "");
                    node.and_then(|node| {
                        Ok((node.ok(), server.try_send("PATCH", "r/keys", json!({"add": [id]}).to_string())?.ok()))
                    })
                    .is_ok()
                };
                ids.take_while(stored).collect::<Vec<_>>()
            };
            let writers = [0, 1, 2].map(|writer| threads.spawn(move || write(writer)));
            sleep(Duration::from_millis(150 + 70 * round));
            server.signal(Signal::KILL);
            acknowledged.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
        });
    }
    let server = store.serve();
    let (nodes, keys) =
        (column(&server.get("r").ok()["nodes"], "id"), column(&server.all_pages("r/keys?limit=999", "keys"), "key"));
    assert!(acknowledged.len() > 10);
    for id in acknowledged.into_iter().map(Value::from) {
        assert!(items(&nodes).contains(&id) && items(&keys).contains(&id), "{id} was lost");
    }
    let points = server.get("r/points").ok();
    drop(server);
    assert_eq!(store.serve().get("r/points").ok(), points);
}

fn with_two_rings(store: &Store) {
    let server = store.serve();
    server.put("r", json!({"nodes": numbered("n", 2000)})).ok();
    server.put("other", json!({"nodes": ["a"]})).ok();
    server.stop();
}

fn a_ring_from_a_newer_release_is_refused_and_never_rewritten(store: &Store) {
    with_two_rings(store);
    store.sql("UPDATE versions SET format = 99 WHERE ring_id = (SELECT id FROM rings WHERE name = 'r')");
    let server = store.serve();
    for reply in [server.get("r/lookup?key=k"), server.put("r", json!({})), server.delete("r")] {
        reply.problem(503, "ring_unreadable", "newer release");
    }
    server.put("other/nodes/b", json!({})).ok();
    assert_eq!(store.sql("SELECT version FROM rings WHERE name = 'r' AND deleted = 0"), Some(1));
}

fn a_newer_schema_or_a_wrong_digest_stops_start_up(store: &Store) {
    with_two_rings(store);
    store.sql("UPDATE rings SET digest = digest / 2 WHERE name = 'r'");
    assert!(failure_of(&mut store.command(&["serve"])).contains("ring \"r\" does not match its digest"));
    assert!(failure_of(&mut store.command(&["backup", "-"])).contains("does not match its digest"));
    store.sql(
        "INSERT INTO _sqlx_migrations SELECT 99, description, installed_on, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
    );
    assert!(failure_of(&mut store.command(&["serve"])).contains("newer release"));
}

#[test]
fn a_damaged_file_stops_start_up_and_is_left_untouched() {
    let store = Store::sqlite();
    with_two_rings(&store);
    let whole = fs::read(store.file()).unwrap();
    let id_at = whole.windows(7).position(|window| window == b"\"n1234\"").unwrap();
    let altered = |range: std::ops::Range<usize>, byte| {
        [&whole[..range.start], &vec![byte; range.len()], &whole[range.end..]].concat()
    };
    for damaged in [
        Vec::new(),
        b"not a database".to_vec(),
        whole[..whole.len() / 2].to_vec(),
        altered(4096..3 * 4096, 0xAA),
        altered(id_at + 1..id_at + 2, b'm'),
    ] {
        fs::write(store.file(), &damaged).unwrap();
        let error = failure_of(&mut store.command(&["serve"]));
        assert!(error.contains("damaged") && error.contains("ringway.db"), "{error}");
        assert!(fs::read(store.file()).unwrap() == damaged);
        assert_eq!(fs::read_dir(store.file().parent().unwrap()).unwrap().count(), 1);
    }
}

/// A limit on the size of files fills the disk for one process, and needs no privilege.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_writes_cleanly_and_they_work_again_once_there_is_room() {
    use rustix::process::{Resource, Rlimit, prlimit};
    let store = Store::sqlite();
    let serve = store.command(&["serve"]);
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "trap '' XFSZ; exec \"$0\" serve"]).arg(serve.get_program());
    let server = Server::spawn(command.envs(serve.get_envs().map(|(name, value)| (name, value.unwrap()))));
    let set_room =
        |bytes| prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
    server.put("r", json!({"nodes": numbered("n", 1000)})).ok();

    set_room(Some(1 << 20));
    let mut replies = (1..200).map(|version| (version, server.put("r", json!({"copies": version + 1}))));
    let (version, refused) = replies.find(|(_, reply)| reply.status != 200).unwrap();
    refused.problem(503, "store_unavailable", "repeating the request is safe");
    server.patch("r/keys", json!({"add": numbered("k", 10_000)})).is(503);
    assert_eq!(server.get("r/lookup?key=k").ok()["version"], version);
    assert!(server.metric("ringway_store_errors_total") > Some(0.0));

    set_room(None);
    let ring = server.put("r", json!({"copies": 999})).ok();
    assert_eq!(ring["version"], version + 1);
    drop(server);
    let server = store.serve();
    assert_eq!((server.get("r").ok(), &server.get("r/keys").ok()["keys"]), (ring, &json!([])));
}

#[test]
fn the_space_of_deleted_rings_goes_back_to_the_disk_in_new_stores_and_old() {
    let (new, old) = (Store::sqlite(), Store::sqlite());
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/store-0.1.0.sqlite"), old.file()).unwrap();
    for store in [new, old] {
        let server = store.serve_with(&["--history-hours=0"]);
        server.put("large", json!({})).ok();
        server.patch("large/keys", json!({"add": numbered(&"k".repeat(500), 25_000)})).ok();
        server.delete("large").ok();
        eventually("its keys go", || store.sql("SELECT COUNT(*) FROM tracked_keys WHERE length(key) > 500") == Some(0));
        server.stop();
        let server = store.serve();
        eventually("the pages go", || store.sql("PRAGMA page_count") < Some(1200));
        server.stop();
        assert!(fs::metadata(store.file()).unwrap().len() < 5 << 20);
    }
}
