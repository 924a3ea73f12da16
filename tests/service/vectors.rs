//! Answers recorded from the real Dubbo, Flexihash, nginx and others. Each file says what was run.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Md5;
use sha2::{Digest, Sha256};

use crate::support::*;

const IS_NO_CIRCLE: [&str; 10] =
    ["dalli", "envoy", "haproxy", "jump", "kafka", "maglev", "modulo", "pymemcache", "rendezvous", "twemproxy-modula"];

fn replay(file: &str) {
    let path = format!("{}/tests/vectors/{file}.json", env!("CARGO_MANIFEST_DIR"));
    let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let server = Server::start();
    assert!(!items(&file["cases"]).is_empty());
    for (number, case) in items(&file["cases"]).iter().enumerate() {
        let (ring, name) = (format!("case-{number}"), &case["name"]);
        // Some cases are there to show what a doubtful ring does.
        server.put(&format!("{ring}?force=true"), case["ring"].clone()).is(201);
        let points = server.get(&format!("{ring}/points"));
        let export = match IS_NO_CIRCLE.contains(&case["ring"]["algorithm"].as_str().unwrap()) {
            true => {
                points.problem(422, "invalid_input", "not a plain circle");
                None
            }
            false => Some(Export::new(points.ok())).filter(|export| export.knows_the_hash()),
        };
        for lookup in items(&case["lookups"]) {
            let (expected, n) = (&lookup["nodes"], items(&lookup["nodes"]).len());
            let batch = match lookup["key"].as_str() {
                None => json!({"args": [lookup["args"]], "n": n}),
                Some(key) => {
                    let query = format!("key={}", encoded(key));
                    assert_eq!(
                        server.get(&format!("{ring}/lookup?{query}")).ok()["node"],
                        expected[0],
                        "{name}: {lookup}"
                    );
                    assert_eq!(
                        &server.get(&format!("{ring}/lookup-list?{query}&n={n}")).ok()["nodes"],
                        expected,
                        "{name}: {lookup}"
                    );
                    if let Some(export) = &export {
                        assert_eq!(export.list(key)[..n], *items(expected), "{name}, from the export: {lookup}");
                    }
                    json!({"keys": [key], "n": n})
                }
            };
            assert_eq!(
                &server.post(&format!("{ring}/lookup-list"), batch).ok()["lists"][0],
                expected,
                "{name}: {lookup}"
            );
        }
        if let Some(bulk) = case.get("bulk") {
            let keys = numbered(bulk["prefix"].as_str().unwrap(), bulk["count"].as_u64().unwrap() as usize);
            let owners = server.post(&format!("{ring}/lookup"), json!({"keys": keys})).ok();
            let lines: String =
                items(&owners["nodes"]).iter().flat_map(|owner| [owner.as_str().unwrap(), "\n"]).collect();
            assert_eq!(hex::encode(Sha256::digest(lines)), bulk["sha256"], "{name}");
        }
    }
}

macro_rules! replay {
    ($($algorithm:ident),*) => {$(
        #[test]
        fn $algorithm() {
            replay(&stringify!($algorithm).replace('_', "-"))
        }
    )*};
}
replay!(dubbo, flexihash, groupcache, ketama, libmemcached, nginx, twemproxy, twemproxy_hashes);
replay!(dalli, envoy, haproxy, jump, kafka, libmemcached_consistent, maglev, modulo, pymemcache, rendezvous);
replay!(haproxy_source, twemproxy_hsieh_jenkins, twemproxy_modula);

#[test]
fn the_export_alone_reproduces_lists_over_zones_and_slots() {
    let (server, keys) =
        (Server::start(), numbered("user:{7}", 5).into_iter().chain(numbered("key", 100)).collect::<Vec<_>>());
    let node =
        |i: usize| json!({"id": i, "zone": (["", "a", "a", "b"][i % 4]), "state": if i == 5 { "down" } else { "up" }});
    for algorithm in ["ketama", "balanced"] {
        server
            .put(
                algorithm,
                json!({"algorithm": algorithm, "hash_tag": "{}", "nodes": (0..9).map(node).collect::<Value>()}),
            )
            .ok();
        let reply = server.get(&format!("{algorithm}/points"));
        server.with("if-none-match", &reply.header("etag")).get(&format!("{algorithm}/points")).is(304);
        let export = Export::new(reply.ok());
        let lists = server.post(&format!("{algorithm}/lookup-list"), json!({"keys": keys, "n": 9})).ok();
        assert_eq!(lists["lists"], keys.iter().map(|key| export.list(key)).collect::<Value>());
    }
}

/// A client that follows an export's rule, and shares no code with the server.
struct Export {
    fields: Value,
    positions: Vec<u32>,
    owners: Vec<u16>,
}

impl Export {
    fn new(fields: Value) -> Export {
        let decode = |field: &str| BASE64_STANDARD.decode(fields[field].as_str().unwrap()).unwrap();
        let positions = decode("positions").as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let owners = decode("owners").as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        Export { fields, positions, owners }
    }

    fn knows_the_hash(&self) -> bool {
        let known = ["md5-le", "md5-be", "crc32", "djbx33a", "djbx33a-php64", "twemproxy-md5", "twemproxy-fnv1a"];
        known.contains(&self.fields["key_hash"].as_str().unwrap())
    }

    fn position(&self, key: &str) -> u32 {
        let tagged =
            self.fields["hash_tag"].as_str().and_then(|tag| key.split_once(&tag[..1])?.1.split_once(&tag[1..]));
        let key = tagged.map(|(inside, _)| inside).filter(|inside| !inside.is_empty()).unwrap_or(key);
        let digest = Md5::digest(key);
        let (first, hex) =
            (digest[..4].try_into().unwrap(), hex::encode(digest).into_bytes().into_iter().map(i128::from));
        match self.fields["key_hash"].as_str().unwrap() {
            "twemproxy-md5" | "twemproxy-fnv1a" if key.is_empty() => 0,
            "md5-le" | "twemproxy-md5" => u32::from_le_bytes(first),
            "md5-be" => u32::from_be_bytes(first),
            "crc32" => crc32fast::hash(key.as_bytes()),
            "twemproxy-fnv1a" => {
                key.bytes().fold(0x8422_2325, |h: u32, c| (h ^ i32::from(c as i8) as u32).wrapping_mul(0x1B3))
            }
            "djbx33a" => hex.fold(0, |h, c| (33 * h + c) % (1 << 31)) as u32,
            "djbx33a-php64" => {
                // A value, and whether it has become a double.
                let add = |(a, is_double): (i128, bool), b: i128| match is_double || i64::try_from(a + b).is_err() {
                    true => ((a as f64 + b as f64) as i128, true),
                    false => (a + b, false),
                };
                hex.fold((0, false), |h, c| add(add(h, ((h.0 as i64) << 5).into()), c)).0 as u32 % (1 << 31)
            }
            other => panic!("unknown key_hash {other}"),
        }
    }

    fn list(&self, key: &str) -> Vec<Value> {
        let (position, strict) = (self.position(key), self.fields["comparison"] == ">");
        let (behind, ahead) = self
            .owners
            .split_at(self.positions.partition_point(|&point| point < position || (strict && point == position)));
        let distinct: indexmap::IndexSet<u16> = ahead.iter().chain(behind).copied().collect();
        let mut in_zone = std::collections::HashMap::new();
        let rank = |owner: u16| {
            let node = &self.fields["nodes"][usize::from(owner)];
            (*in_zone.entry(node["zone"].as_str()).and_modify(|count| *count += 1).or_insert(0), node["id"].clone())
        };
        let mut ranked: Vec<_> = distinct.into_iter().map(rank).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, id)| id).collect()
    }
}
