//! `identify`, on where rings are known to put keys.

use crate::command_line::run_with;
use crate::support::*;

fn identify(server: &Server, servers: &str, samples: &str) -> (i32, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, servers).unwrap();
    run_with(server, &format!("identify --name found --nodes {}", file.path().display()), samples.as_bytes())
}

fn addresses(server: &Server, ring: &str, keys: &[String]) -> Value {
    server.post(&format!("{ring}/lookup?as=address"), json!({"keys": keys})).ok()["nodes"].take()
}

fn samples(server: &Server, keys: &[String]) -> String {
    let found = addresses(server, "theirs", keys);
    keys.iter().zip(items(&found)).map(|(key, address)| format!("{key}\t{}\r\n", address.as_str().unwrap())).collect()
}

#[test]
fn it_finds_the_settings_and_the_spelling_of_ids() {
    let server = Server::start();
    let keys = |range: std::ops::Range<u32>| Vec::from_iter(range.map(|number| format!("user:{{{number}}}:cart")));
    let servers = "# caches\n10.0.0.1:11211:1 a\n10.0.0.2:11211:3 b\n10.0.0.3:11211:1 c\n";
    for (mut ring, ids, weights) in [
        (json!({"algorithm": "twemproxy", "hash": "murmur", "hash_tag": "{}"}), ["a", "b", "c"], [1, 3, 1]),
        (json!({"algorithm": "pymemcache"}), ["10.0.0.1:11211", "10.0.0.2:11211", "10.0.0.3:11211"], [1; 3]),
        (
            json!({"algorithm": "ketama", "points": 4}),
            ["10.0.0.1:11211", "10.0.0.2:11211", "10.0.0.3:11211"],
            [24, 72, 24],
        ),
        (json!({"algorithm": "haproxy", "hash": "djb2", "avalanche": false}), ["1", "2", "3"], [1, 3, 1]),
        (json!({"algorithm": "modulo", "hash": "one_at_a_time"}), ["x", "y", "z"], [1; 3]),
    ] {
        let node =
            |at: usize| json!({"id": ids[at], "weight": weights[at], "address": format!("10.0.0.{}:11211", at + 1)});
        ring["nodes"] = (0..3).map(node).collect();
        server.put("theirs?remap=true", ring).ok();
        let (code, file) = identify(&server, servers, &samples(&server, &keys(0..2000)));
        assert!(code == 0 && !file.contains("Warning"), "{file}");
        assert_eq!(run_with(&server, "apply - --remap", file.as_bytes()).0, 0, "{file}");
        assert_eq!(
            addresses(&server, "found", &keys(2000..4000)),
            addresses(&server, "theirs", &keys(2000..4000)),
            "{file}"
        );
    }
}

#[test]
fn it_says_when_the_sample_is_too_small_or_nothing_matches() {
    let (server, servers) = (Server::start(), "a:1\nb:1\nc:1");
    server.put("theirs", json!({"algorithm": "nginx", "nodes": ["a:1", "b:1", "c:1"]})).ok();
    let (code, file) = identify(&server, servers, &samples(&server, &numbered("key", 2)));
    assert!(code == 0 && file.contains("too small to tell"), "{file}");

    let all = samples(&server, &numbered("key", 100));
    let (code, said) = identify(&server, servers, &all.replacen("\ta:1", "\tb:1", 1));
    assert!(code == 1 && said.contains("nearest is nginx") && said.contains("99 of 100"), "{said}");
    for (bad, cause) in
        [("k\td:1", "not in the list"), ("k a:1", "no tab"), ("k\ta\nk\tb", "another server"), ("", "none")]
    {
        let (code, said) = identify(&server, servers, bad);
        assert!(code == 1 && said.contains(cause), "{said}");
    }
}
