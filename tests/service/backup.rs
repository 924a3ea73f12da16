use std::fs;

use crate::support::*;

on_both_stores!(a_backup_moves_everything_to_this_store_and_back, a_backup_is_consistent_while_the_server_writes);

pub fn run(store: &Store, verb: &str, file: &std::path::Path) {
    let output = store.command(&[verb]).arg(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// All that a client can see of ring `r`, less the present version's number.
fn contents(server: &Server) -> [Value; 5] {
    let history = server.get("r/history").ok()["versions"].clone();
    [
        server.get("r").ok()["nodes"].clone(),
        server.get("r/points").ok()["owners"].clone(),
        server.get("r/points?version=1").ok(),
        server.all_pages("r/keys?limit=999", "keys"),
        items(&history).iter().filter(|entry| entry["by"] != "ringway").cloned().collect(),
    ]
}

fn a_backup_moves_everything_to_this_store_and_back(store: &Store) {
    let (folder, source, last) = (tempfile::tempdir().unwrap(), Store::sqlite(), Store::sqlite());
    let (file, server) = (folder.path().join("backup"), source.serve());
    server.put("r", json!({"algorithm": "balanced", "nodes": ["a", "b", "c"]})).ok();
    server.patch("r/nodes", json!({"add": [{"id": "缓存", "ttl_seconds": 600}], "remove": ["a"]})).ok();
    server.patch("r/keys", json!({"add": numbered("key\0", 2500)})).ok();
    server.put("gone", json!({})).ok();
    server.delete("gone").ok();
    let expected = contents(&server);
    run(&source, "backup", &file);

    let mut highest = 2;
    for target in [store, &last] {
        run(target, "restore", &file);
        let server = target.serve();
        assert_eq!(contents(&server), expected);
        assert_eq!(server.patch("r/keys", json!({})).ok()["total"], 2500);
        assert_eq!(target.sql("SELECT COUNT(*) FROM leases"), Some(1));
        let versions =
            [server.get("r"), server.put("gone", json!({}))].map(|reply| reply.ok()["version"].as_u64().unwrap());
        assert!(versions.iter().all(|&version| version >= highest + 1_000_000), "{versions:?}");
        highest = versions[1];
        server.delete("gone").ok();
        assert!(failure_of(target.command(&["restore"]).arg(&file)).contains("not empty"));
        run(target, "backup", &file);
    }
}

fn a_backup_is_consistent_while_the_server_writes(store: &Store) {
    let (folder, server) = (tempfile::tempdir().unwrap(), store.serve());
    server.put("r", json!({})).ok();
    scope(|threads| {
        let backups = threads.spawn(|| {
            for file in numbered("", 3).iter().map(|name| folder.path().join(name)) {
                run(store, "backup", &file);
                let copy = Store::sqlite();
                run(&copy, "restore", &file);
                let restored = copy.serve();
                let nodes = items(&restored.get("r").ok()["nodes"]).len();
                assert_eq!(items(&restored.all_pages("r/history?limit=999", "versions")).len(), nodes + 2);
                let keys = items(&restored.all_pages("r/keys?limit=9999", "keys")).len();
                assert!(keys == 10 * nodes || keys + 10 == 10 * nodes);
                assert_eq!(restored.patch("r/keys", json!({})).ok()["total"], keys);
            }
        });
        for i in (0..).take_while(|_| !backups.is_finished()) {
            server.put(&format!("r/nodes/{i}"), json!({})).ok();
            server.patch("r/keys", json!({"add": numbered(&format!("{i}-"), 10)})).ok();
            sleep(Duration::from_millis(2));
        }
    });
}

#[test]
fn a_damaged_backup_restores_nothing_and_a_backup_overwrites_nothing_else() {
    let (folder, source, target) = (tempfile::tempdir().unwrap(), Store::sqlite(), Store::sqlite());
    let file = folder.path().join("backup");
    assert!(failure_of(source.command(&["backup"]).arg(&file)).contains("no store"));
    source.serve().put("cache", json!({"nodes": ["a"]})).ok();
    assert!(failure_of(source.command(&["backup"]).arg(source.file())).contains("not a ringway backup"));
    run(&source, "backup", &file);

    let whole = fs::read_to_string(&file).unwrap();
    for (damaged, cause) in [
        (whole[..whole.find("{\"sha256").unwrap()].to_owned(), "cut short"),
        (whole.replace("cache", "cachf"), "checksum"),
        (whole.replace("\"schema\":", "\"schema\":99"), "newer release"),
        ("name: cache".to_owned(), "not a ringway backup"),
        // As `>>` leaves it, after a backup that was interrupted and after one that was not.
        (whole[..whole.find("{\"sha256").unwrap()].to_owned() + &whole, "more than one backup"),
        (whole.repeat(2), "more than one backup"),
    ] {
        fs::write(&file, damaged).unwrap();
        assert!(failure_of(target.command(&["restore"]).arg(&file)).contains(cause), "{cause}");
    }
    fs::write(&file, format!("\u{feff}{}", whole.replace('\n', "\r\n"))).unwrap();
    run(&target, "restore", &file);
    assert_eq!(column(&target.serve().get("/v1/rings").ok()["rings"], "name"), json!(["cache"]));
}

/// The fixture was written by release 0.1.0, and holds a ring of every algorithm. Never regenerate it.
#[test]
fn what_the_first_release_stored_still_opens() {
    let (store, fixtures) = (Store::sqlite(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"));
    run(&store, "restore", &fixtures.join("backup-0.1.0.jsonl"));
    let in_place = Store::sqlite();
    fs::copy(fixtures.join("store-0.1.0.sqlite"), in_place.file()).unwrap();
    let expected: Value = serde_json::from_slice(&fs::read(fixtures.join("answers-0.1.0.json")).unwrap()).unwrap();
    for server in [store.serve(), in_place.serve()] {
        for (path, answer) in expected.as_object().unwrap() {
            assert_eq!(&without_later_fields(as_a_cache(server.get(path).ok())), answer, "{path}");
        }
        let sidecar = Store::sqlite();
        let sidecar = sidecar.follow(&server.url, &[]);
        for ring in items(&server.get("/v1/rings").ok()["rings"]) {
            let ring = encoded(ring["name"].as_str().unwrap());
            let read = server.get(&ring).ok();
            assert_eq!(server.put(&ring, read.clone()).ok(), read);
            server.put(&format!("{ring}/nodes/added-later"), json!({})).is(201);
            let points = server.get(&format!("{ring}/points")).ok();
            eventually("the sidecar agrees", || sidecar.get(&format!("{ring}/points")).body == points);
            server.post(&format!("{ring}/rollback"), json!({"version": read["version"]})).ok();
        }
    }
}

#[test]
fn what_the_second_release_stored_still_opens() {
    for server in serve_what_was_stored_by("0.2.0") {
        assert_answers_of("0.2.0", |path| as_a_cache(server.get(path).ok()));
        assert_eq!(server.get("handoff/handoff").ok()["phase"], "copying");
        assert_eq!(server.get("balanced?version=1").ok()["copies"], 2);
    }
}

#[test]
fn what_the_third_release_stored_still_opens() {
    for server in serve_what_was_stored_by("0.3.0") {
        if server.get("data").ok()["unconfirmed"] == true {
            server.post("data/confirm", json!({})).ok();
        }
        assert_answers_of("0.3.0", |path| server.get(path).ok());
    }
}

/// Each release wrote its own, with `tests/fixtures/record.py`. Never regenerate one.
fn fixture(name: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// From its backup, and then from its store.
fn serve_what_was_stored_by(release: &str) -> impl Iterator<Item = Server> {
    let (restored, in_place) = (Store::sqlite(), Store::sqlite());
    run(&restored, "restore", &fixture(&format!("backup-{release}.jsonl")));
    fs::copy(fixture(&format!("store-{release}.sqlite")), in_place.file()).unwrap();
    let stores = [restored, in_place];
    (0..stores.len()).map(move |number| stores[number].serve())
}

fn assert_answers_of(release: &str, ask: impl Fn(&str) -> Value) {
    let expected: Value =
        serde_json::from_slice(&fs::read(fixture(&format!("answers-{release}.json"))).unwrap()).unwrap();
    // A restore gives new version numbers.
    let unnumbered = |mut answer: Value| {
        answer["version"].take();
        answer
    };
    for (path, answer) in expected.as_object().unwrap() {
        assert_eq!(unnumbered(ask(path)), unnumbered(answer.clone()), "{path}");
    }
}

/// Checks that a ring from before there were modes is a cache, and leaves that out.
fn as_a_cache(mut answer: Value) -> Value {
    if answer["copies"].is_number() && answer["algorithm"].is_string() {
        assert_eq!(answer.as_object_mut().unwrap().remove("mode"), Some(json!("cache")), "{answer}");
    }
    answer
}

/// Answers may gain fields. These are the ones gained since 0.1.0.
fn without_later_fields(answer: Value) -> Value {
    match answer {
        Value::Array(items) => items.into_iter().map(without_later_fields).collect(),
        Value::Object(fields) => {
            let earlier = fields.into_iter().filter(|(name, _)| name != "self_registered");
            earlier.map(|(name, value)| (name, without_later_fields(value))).collect()
        }
        plain => plain,
    }
}
