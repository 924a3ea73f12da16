//! Rings kept in git: `export`, and `apply` with `--check` and `--max-moved`.

use std::io::Write;

use crate::command_line::{command, run, run_with};
use crate::support::*;

fn owners(server: &Server, ring: &str) -> Value {
    server.post(&format!("{ring}/lookup"), json!({"keys": numbered("key", 2000)})).ok()["nodes"].take()
}

fn apply(server: &Server, flags: &str, file: &str) -> (i32, String) {
    run_with(server, format!("apply - {flags}").trim_end(), file.as_bytes())
}

/// The exit code and the report.
fn check(server: &Server, file: &str) -> (i32, String) {
    let mut child = command(server, "apply - --check").spawn().unwrap();
    child.stdin.take().unwrap().write_all(file.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

/// Its table is not the one that a new ring of these nodes gets.
fn balanced_with_a_past(server: &Server) {
    server.put("r", json!({"algorithm": "balanced", "nodes": ["x", "a"]})).ok();
    server.put("r/nodes/b", json!({"weight": 2, "zone": "no"})).ok();
    server.put("r/nodes/c", json!({"state": "down"})).ok();
    server.delete("r/nodes/x").ok();
}

#[test]
fn every_algorithm_s_export_gives_the_same_answers_on_another_server() {
    let (here, there) = (Server::start(), Server::start());
    let names = ringway::ring::Algorithm::names();
    for name in &names {
        here.put(name, json!({"algorithm": name, "nodes": [id_under(name, 3), {"id": id_under(name, 1), "state": "down"}, id_under(name, 2)]})).ok();
        here.put(&format!("{name}/nodes/{}", id_under(name, 4)), json!({"ttl_seconds": 600, "meta": {"v": "1.10"}}))
            .ok();
    }
    let file = run(&here, "export");
    assert!(!file.contains("version") && !file.contains("state: up"), "{file}");
    assert_eq!(check(&here, &file).0, 0, "{}", check(&here, &file).1);
    assert_eq!(apply(&there, "", &file).0, 0);
    for name in names {
        assert_eq!(owners(&there, name), owners(&here, name), "{name}");
    }
    assert_eq!(run_with(&here, "export missing", b"").0, 3);
}

#[test]
fn a_table_replaces_another_only_with_remap_and_one_that_is_outdated_moves_nothing_more() {
    let (here, there, disk) = (Server::start(), Server::start(), Store::sqlite());
    balanced_with_a_past(&here);
    let file = run(&here, "export r");
    let without_table = file.split("# Which node").next().unwrap();
    assert_eq!(apply(&there, "", without_table).0, 0);
    assert_ne!(owners(&there, "r"), owners(&here, "r"));
    let sidecar = disk.follow(there.address(), &[]);
    assert_eq!(owners(&sidecar, "r"), owners(&there, "r"));

    let (code, report) = check(&there, &file);
    assert!(code == 7 && report.contains("the table differs") && !report.contains("older"), "{report}");
    // With other changes beside it, in the ring and in the file.
    let (code, said) = apply(&there, "", &format!("name: first\n---\n{}", file.replace("zone: \"no\"", "zone: z")));
    assert!(code == 4 && said.contains("export the ring again; pass --remap"), "{said}");
    assert_eq!(there.get("first").status, 404);
    assert_eq!(apply(&there, "--remap", &file).0, 0);
    assert_eq!(owners(&there, "r"), owners(&here, "r"));
    eventually("a follower has the table too", || owners(&sidecar, "r") == owners(&here, "r"));

    for (version, added, newest) in [(2, "  - d\n", "d"), (3, "  - d\n  - e\n", "e")] {
        let edited = |file: &str| file.replacen("nodes:\n", &format!("nodes:\n{added}"), 1);
        assert_eq!(apply(&there, "", &edited(&file)).0, 0);
        let transfers = there.get(&format!("r/diff?from={version}")).ok()["transfers"].take();
        assert!(!items(&transfers).is_empty() && items(&transfers).iter().all(|transfer| transfer["to"] == newest));
        let (code, report) = check(&there, &edited(&file));
        assert!(code == 0 && report.contains("older than its nodes"), "{report}");
    }
    for (old, new) in [
        ("owners: \"", "owners: \"!"),
        ("owners: \"", "owners: \"AAAA"),
        ("[\"a\", ", "["),
        ("slots: 65536", "slots: 256"),
    ] {
        let (code, said) = apply(&there, "--remap", &file.replace(old, new));
        assert!(code == 4 && said.contains("table: "), "{new}: {said}");
    }
}

#[test]
fn check_names_each_difference_and_what_the_file_does_not_cover() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a", {"id": "b", "state": "down"}, "c"]})).ok();
    server.put("other", json!({})).ok();
    let notes = "  Note: the file does not say that these nodes are down: b.\nNote: the file does not cover these rings: other.\n";
    assert_eq!(check(&server, "name: r\nnodes: [a, b, c]"), (0, format!("r: matches\n{notes}")));

    let (code, report) = check(&server, "name: r\ncopies: 2\nnodes: [{id: a, weight: 2}, b, d]\n---\nname: new");
    assert_eq!(code, 7);
    for line in [
        "copies is 1 on the server, and 2 in the file",
        "node a: weight is 1 on the server, and 2 in the file",
        "node d is only in the file",
        "node c is only on the server",
        "new: is not on the server",
    ] {
        assert!(report.contains(line), "{report}");
    }
    assert_eq!((server.get("r").ok()["version"].take(), server.get("new").status), (json!(1), 404));
}

#[test]
fn a_server_that_is_several_changes_behind_catches_up_without_remap() {
    let (here, there) = (Server::start(), Server::start());
    here.put("r", json!({"algorithm": "balanced", "nodes": ["a", "b", "c", "d"]})).ok();
    assert_eq!(apply(&there, "", &run(&here, "export")).0, 0);
    for id in ["e", "f"] {
        here.put(&format!("r/nodes/{id}"), json!({})).ok();
    }
    let (code, said) = apply(&there, "--max-moved 34", &run(&here, "export"));
    assert_eq!((code, owners(&there, "r")), (0, owners(&here, "r")), "{said}");
}

#[test]
fn check_finds_whatever_would_change_an_answer() {
    let server = Server::start();
    server.put("r", json!({"algorithm": "jump", "nodes": ["a", "b", "c"]})).ok();
    let file = run(&server, "export");
    server.put("r?remap=true", json!({"hash_tag": "{}", "nodes": ["b", "a", {"id": "c", "ttl_seconds": 600}]})).ok();
    server.put("r/nodes/d", json!({"ttl_seconds": 600})).ok();
    let (code, report) = check(&server, &file);
    assert_eq!(code, 7);
    for line in [
        "hash_tag is {} on the server, and (none) in the file",
        "order is b before a on the server, and a before b in the file",
        "these nodes have a TTL: c.",
        "these nodes registered themselves: d.",
    ] {
        assert!(report.contains(line), "{report}");
    }

    run(&server, "ring set r --mode cache");
    let before = run(&server, "export");
    server.post("r/handoff", json!({"add": ["e"]})).ok();
    for (file, expected) in [(before, 0), (file, 7)] {
        let (code, report) = check(&server, &file);
        assert!(code == expected && report.contains("a handoff is under way"), "{report}");
    }
}

#[test]
fn max_moved_stops_the_whole_file() {
    let server = Server::start();
    server.put("r", json!({"algorithm": "balanced", "nodes": ["a", "b", "c"]})).ok();
    let file = "name: new\nnodes: [a]\n---\nname: r\nnodes: [a, b, c, d]";
    let (code, said) = apply(&server, "--max-moved 24", file);
    assert!(code == 4 && said.contains("moves 25.00% of the keys"), "{said}");
    assert_eq!(server.get("new").status, 404);
    assert_eq!(apply(&server, "--max-moved 101", file).0, 2);
    assert_eq!(apply(&server, "--max-moved 25%", file).0, 0);
}
