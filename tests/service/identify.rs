//! `identify`, on where rings are known to put keys.

use crate::command_line::run_with;
use crate::support::*;

fn identify(server: &Server, servers: &str, samples: &str) -> (i32, String) {
    identify_with(server, "--name found", servers, samples)
}

fn identify_with(server: &Server, flags: &str, servers: &str, samples: &str) -> (i32, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, servers).unwrap();
    run_with(server, &format!("identify {flags} --nodes {}", file.path().display()), samples.as_bytes())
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
        // On these servers, each of the two gives the same answers as an algorithm of twemproxy.
        let flags = match ring["algorithm"].as_str().unwrap() {
            "ketama" => "--name found --algorithm ketama",
            "modulo" => "--name found --algorithm modulo",
            _ => "--name found",
        };
        server.put("theirs?remap=true", ring).ok();
        let (code, file) = identify_with(&server, flags, servers, &samples(&server, &keys(0..2000)));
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
    assert!(code == 1 && file.contains("too small to tell") && file.contains("nginx: as nginx"), "{file}");
    let (code, file) = identify_with(&server, "--algorithm nginx", servers, &samples(&server, &numbered("key", 2)));
    assert!(code == 0 && file.contains("Warning: the sample is"), "{file}");

    let all = samples(&server, &numbered("key", 100));
    let (code, said) = identify(&server, servers, &all.replacen("\ta:1", "\tb:1", 1));
    assert!(code == 1 && said.contains("nearest is nginx") && said.contains("99 of 100"), "{said}");
    for (bad, cause) in [
        ("k\td:1", "not in the list"),
        ("k=a:1", "no tab"),
        ("k\ta\nk\tb", "another server"),
        ("", "none"),
        ("k\ta\rl\tb", "carriage return"),
        ("\"k\"\ta", "in quotes"),
    ] {
        let (code, said) = identify(&server, servers, bad);
        assert!(code == 1 && said.contains(cause), "{said}");
    }
}

#[test]
fn it_prints_no_ring_if_the_algorithms_that_fit_would_later_disagree() {
    let (server, keys) = (Server::start(), numbered("key", 300));
    let ids = ["10.0.0.1:11211", "10.0.0.2:11211", "10.0.0.3:11211"];
    server.put("theirs", json!({"algorithm": "libmemcached", "nodes": ids})).ok();
    let (servers, taken) = (ids.join("\n").replace(':', " "), samples(&server, &keys));
    let (code, said) = identify(&server, &servers, &taken);
    assert_eq!(code, 1);
    for part in ["ketama: ", "spymemcached", "libmemcached: ", "PHP", "twemproxy: ", "would disagree", "--algorithm"] {
        assert!(said.contains(part), "{said}");
    }

    let (_, file) = identify_with(&server, "--name found --algorithm libmemcached", &servers, &taken);
    assert_eq!(run_with(&server, "apply -", file.as_bytes()).0, 0, "{file}");
    for ring in ["theirs", "found"] {
        server.put(&format!("{ring}/nodes/10.0.0.4:11211"), json!({"weight": 2})).is(201);
    }
    assert_eq!(addresses(&server, "found", &keys), addresses(&server, "theirs", &keys));
}

#[test]
fn algorithms_that_always_agree_need_no_choice() {
    let server = Server::start();
    server.put("theirs", json!({"algorithm": "kafka", "hash": "crc32", "nodes": ["a:1", "b:1", "c:1"]})).ok();
    let (code, file) = identify(&server, "a:1\nb:1\nc:1", &samples(&server, &numbered("key", 100)));
    assert!(code == 0 && file.contains("algorithm: modulo"), "{file}");
}
