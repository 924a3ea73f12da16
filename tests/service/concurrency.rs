use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

on_both_stores!(
    every_answer_equals_a_fresh_build_of_the_version_it_names,
    a_fleet_registers_in_few_versions_and_a_bad_write_fails_alone
);

fn every_answer_equals_a_fresh_build_of_the_version_it_names(store: &Store) {
    let (server, keys, done) = (&store.serve(), &numbered("key-", 40), &AtomicBool::new(false));
    server.put("r", json!({"nodes": ["first"]})).ok();
    let answers: Vec<_> = scope(|threads| {
        let read = move || {
            let mut answers = Vec::new();
            while !done.load(Ordering::Relaxed) {
                answers
                    .push((server.post("r/lookup", json!({"keys": keys})).ok(), server.get("r/lookup?key=key-0").ok()));
            }
            answers
        };
        let write = move |writer: usize| {
            for round in 0..40 {
                let change =
                    json!({"add": [format!("{writer}-{round}")], "remove": [format!("{writer}-{}", round - 2)]});
                let version = server.patch("r/nodes", change).ok()["version"].as_u64();
                assert!(
                    server.get("r/lookup?key=k").ok()["version"].as_u64() >= version,
                    "a lookup missed an acknowledged write"
                );
            }
        };
        let readers = [(); 2].map(|()| threads.spawn(read));
        let written = [0, 1, 2].map(|writer| threads.spawn(move || write(writer))).map(|writer| writer.join());
        done.store(true, Ordering::Relaxed);
        written.into_iter().for_each(Result::unwrap);
        readers.into_iter().flat_map(|reader| reader.join().unwrap()).collect()
    });

    let mut built = HashMap::new();
    let mut owners_at = |version: &Value| {
        let build = || fresh_owners(&server.get(&format!("r?version={version}")).ok()["nodes"], keys);
        built.entry(version.as_u64()).or_insert_with(build).clone()
    };
    for (batch, single) in &answers {
        assert_eq!(batch["nodes"], owners_at(&batch["version"]));
        assert_eq!(single["node"], owners_at(&single["version"])[0]);
    }
    assert!(built.len() > 5, "the readers overlapped only {} versions", built.len());
    assert_eq!(items(&server.get("r").ok()["nodes"]).len(), 1 + 3 * 2);
}

fn a_fleet_registers_in_few_versions_and_a_bad_write_fails_alone(store: &Store) {
    let server = &store.serve();
    server.put("r", json!({"nodes": numbered("old-", 3000)})).ok();
    scope(|threads| {
        for worker in 0..50 {
            threads.spawn(move || {
                for i in 0..4 {
                    let reply = server
                        .put(&format!("r/nodes/{worker}-{i}"), json!({"weight": if i == 1 { -1 } else { i + 1 }}));
                    assert_eq!(reply.status, if i == 1 { 422 } else { 201 });
                }
            });
        }
    });
    let ring = server.get("r").ok();
    assert_eq!(items(&ring["nodes"]).len(), 3150);
    assert!(ring["version"].as_u64() < Some(100), "{}", ring["version"]);
}
