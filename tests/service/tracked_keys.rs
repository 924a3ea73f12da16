use crate::support::*;

on_both_stores!(keys_are_counted_once_and_kept_exactly, pages_keep_to_the_version_they_started_on);

fn keys_are_counted_once_and_kept_exactly(store: &Store) {
    let server = store.serve_with(&["--max-tracked-keys=9"]);
    // The tag gives two keys one hash.
    server.put("r", json!({"hash_tag": "{}", "nodes": ["a"]})).ok();
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = (0..2048).map(|_| random.alphanumeric()).collect();
    let mut keys = ["", "\0", "1", "01", "B", "a", "{x}1", "{x}2", &long];
    assert_eq!(
        server.patch("r/keys", json!({"add": [1, "1", "gone"]})).ok(),
        json!({"added": 2, "removed": 0, "total": 2})
    );
    server.patch("r/keys", json!({"add": keys})).problem(422, "limit_exceeded", "10 keys");
    let counts = server.patch("r/keys", json!({"add": keys, "remove": ["gone", "gone", "never"]})).ok();
    assert_eq!(counts, json!({"added": 8, "removed": 1, "total": 9}));
    keys.sort_unstable();
    assert_eq!(column(&server.all_pages("r/keys?limit=1", "keys"), "key"), json!(keys));
    assert_eq!(server.get("r/keys?limit=9").ok()["next"], Value::Null);
    assert_eq!(server.get("r").ok()["version"], 1);
}

fn pages_keep_to_the_version_they_started_on(store: &Store) {
    let server = store.serve();
    let mut keys = numbered("key-", 20_000);
    keys.sort();
    server.put("r", json!({"copies": 2, "nodes": numbered("n", 30)})).ok();
    server.patch("r/keys", json!({"add": keys})).ok();
    let holders = || server.post("r/lookup-list", json!({"keys": keys})).ok()["lists"].clone();
    let (before, first_page) = (holders(), server.get("r/keys?limit=10000").ok());
    server.delete("r/nodes/n7").ok();
    let after = holders();

    let next = format!("r/keys?limit=10000&after={}", first_page["next"].as_str().unwrap());
    let second_page = server.get(&next).ok();
    assert_eq!((&second_page["version"], &second_page["next"]), (&json!(1), &Value::Null));
    assert_eq!(items(&column(&second_page["keys"], "nodes")), &items(&before)[10_000..]);

    let rows = || keys.iter().zip(items(&before)).zip(items(&after));
    let held = rows()
        .filter(|(_, now)| items(now).contains(&json!("n3")))
        .map(|((key, _), now)| json!({"key": key, "nodes": now}));
    assert_eq!(server.all_pages("r/keys?node=n3&limit=700", "keys"), held.collect::<Value>());
    let moved = rows()
        .filter(|((_, old), now)| old != now)
        .map(|((key, old), now)| json!({"key": key, "from": old, "to": now}));
    assert_eq!(server.all_pages("r/moves?from=1&limit=500", "moves"), moved.collect::<Value>());
    server.get("r/keys?node=n7").problem(404, "node_not_found", "n7");
    server.get(&next[..next.len() - 4]).problem(422, "invalid_input", "cursor");

    server.delete("r").ok();
    server.put("r", json!({"nodes": ["a"]})).ok();
    server.get(&next).is(410);
}
