use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::support::*;

pub fn command(server: &Server, line: &str) -> Command {
    let mut command = ringway();
    command.env("RINGWAY_URL", server.address()).args(line.split(' '));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit code, and the output or the error.
pub fn run_with(server: &Server, line: &str, input: &[u8]) -> (i32, String) {
    let mut child = command(server, line).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = scope(|threads| {
        threads.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = if output.status.success() { output.stdout } else { output.stderr };
    (output.status.code().unwrap(), String::from_utf8(text).unwrap())
}

#[track_caller]
pub fn run(server: &Server, line: &str) -> String {
    let (code, text) = run_with(server, line, b"");
    assert_eq!(code, 0, "{text}");
    text
}

fn run_json(server: &Server, line: &str) -> Value {
    serde_json::from_str(&run(server, &format!("{line} --json"))).unwrap()
}

fn lines_of(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap)
}

#[test]
fn a_ring_is_made_changed_and_rolled_back() {
    let server = Server::start();
    assert_eq!(
        run(&server, "ring create blue/r a:1 b:1 --algorithm balanced"),
        "blue/r: created as balanced with 2 nodes (version 1)\n"
    );
    let dry = "blue/r: added c/1 (dry run)\n50.00% of the keys would change owner.\nFROM  TO   SHARE\na:1   c/1  25.00%\nb:1   c/1  25.00%\n";
    assert_eq!(run(&server, "node add blue/r c/1 --weight 2 --dry-run"), dry);
    for version in [2, 2] {
        assert_eq!(
            run_json(&server, "node add blue/r c/1 --weight 2 --state UP --ttl-seconds 0 --meta rack=\x1b[31m")["version"],
            version
        );
    }
    assert_eq!(run_json(&server, "node set blue/r c/1 --state down --meta disk=ssd")["moved"], 0.5);
    assert!(
        run(&server, "ring show blue/r").ends_with("c/1  down   2       0%      0%      disk=ssd rack=\\u{1b}[31m\n")
    );
    run(&server, "node remove blue/r a:1 c/1");
    assert_eq!(run(&server, "lookup blue/r user:42 -n 3"), "b:1\n");
    assert_eq!(run_json(&server, "ring rollback blue/r 1")["version"], 5);
    assert_eq!(run_json(&server, "ring show blue/r"), server.get("blue%2Fr").ok());
    assert_eq!(run(&server, "ring history blue/r").lines().count(), 6);
    assert_eq!(run(&server, "ring list"), "NAME    ALGORITHM  VERSION  NODES\nblue/r  balanced   5        2\n");
    assert!(matches!(run_with(&server, "ring delete blue/r", b"y\n"), (2, error) if error.contains("--yes")));
    run(&server, "ring delete blue/r --yes");
    assert_eq!(run_json(&server, "ring list"), json!({"rings": []}));
    assert!(run(&server, "completions bash").contains("--dry-run"));
}

#[test]
fn each_kind_of_failure_has_its_exit_code_and_says_what_to_do() {
    let (server, locked) = (Server::start(), Server::configured(|command| command.env("RINGWAY_ADMIN_TOKEN", "t")));
    run(&server, "ring create r a");
    for (server, line, code, advice) in [
        (&server, "node set r a", 2, "--weight"),
        (&server, "node set r a --weight nan", 2, "number"),
        (&server, "node add r b,c", 4, "--force"),
        (&server, "serve postgres://u:secret@h/d", 2, "goes in RINGWAY_DATABASE_URL"),
        (&server, "lookup nowhere", 3, "ringway ring create"),
        (&server, "node remove r a typo", 3, "typo"),
        (&server, "ring rollback r 9", 3, "ringway ring history"),
        (&server, "ring create r b", 4, "exists already"),
        (&server, "node add r a --weight 2", 4, "ringway node set"),
        (&server, "node add r ..", 4, "cannot be"),
        (&locked, "ring list", 5, "RINGWAY_TOKEN"),
    ] {
        let (found, error) = run_with(server, line, b"");
        assert!(found == code && error.contains(advice), "{line}: {found} {error}");
    }
    assert_eq!(server.get("r").ok()["version"], 1);
    assert!(command(&locked, "ring list").env("RINGWAY_TOKEN", "t").output().unwrap().status.success());
    let mut server = server;
    server.signal(Signal::KILL);
    server.wait();
    assert!(matches!(run_with(&server, "ring list", b""), (6, error) if error.contains("ringway serve")));
}

/// The same text as editors and shells on Windows save it.
fn as_saved(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    [text.into(), windows.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
}

#[test]
fn apply_checks_the_whole_file_first_and_is_repeatable() {
    let server = Server::start();
    let file = "rings:\n  one:\n    nodes: [a, 缓存]\n  two:\n    points: 40\n";
    let (code, error) = run_with(&server, "apply -", file.replace("40", "41").as_bytes());
    assert!(code == 4 && error.contains("\"two\""), "{error}");
    assert_eq!(run_with(&server, "apply - --dry-run", file.as_bytes()).0, 0);
    server.get("one").is(404);

    run_with(&server, "apply -", file.as_bytes());
    for saved in as_saved(file) {
        assert_eq!(
            run_with(&server, "apply -", &saved),
            (0, "one: no change (version 1)\ntwo: no change (version 1)\n".into())
        );
    }
    let remapped = file.replace("40", "80").replace("a, ", "");
    assert!(matches!(run_with(&server, "apply -", remapped.as_bytes()), (4, error) if error.contains("--remap")));
    assert!(run_with(&server, "apply - --remap", remapped.as_bytes()).1.starts_with("one: removed a (version 2)\n"));
}

#[test]
fn keys_stream_through_batches_against_one_version() {
    let (server, keys) = (Server::start(), numbered("键 ", 60_000));
    let owners = fresh_owners(&server.put("r", json!({"nodes": ["a", "b\"", "c"]})).ok()["nodes"], &keys);
    let expected: Vec<_> =
        keys.iter().zip(items(&owners)).map(|(key, owner)| format!("{key}\t{}", owner.as_str().unwrap())).collect();
    for saved in as_saved(&(keys.join("\n") + "\n")) {
        assert!(run_with(&server, "lookup r", &saved) == (0, expected.join("\n") + "\n"));
    }
    let line: Value = serde_json::from_str(&run_with(&server, "lookup r -n 2 --json", b"k").1).unwrap();
    assert_eq!(line, json!({"key": "k", "nodes": server.get("r/lookup-list?key=k&n=2").ok()["nodes"], "version": 1}));

    let mut padded = command(&server, "lookup r").spawn().unwrap();
    padded.stdin.take().unwrap().write_all(b"k \n\n").unwrap();
    let notes = String::from_utf8(padded.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(notes, "note: keys are not trimmed, so lines such as \"k \" are looked up as they are\n");

    let mut child = command(&server, "lookup r").spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), lines_of(&mut child));
    for (key, expected) in keys.iter().zip(&expected).take(3) {
        writeln!(input, "{key}").unwrap();
        assert_eq!(&output.next().unwrap(), expected);
        server.put("r", json!({"nodes": [key]})).ok();
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn watch_prints_each_change_and_survives_a_restart() {
    let store = Store::sqlite();
    let server = store.serve();
    server.put("r", json!({"nodes": ["a", "b"]})).ok();
    let mut child = command(&server, "watch r").spawn().unwrap();
    let mut lines = lines_of(&mut child);
    let mut seen = vec![lines.next()];
    let address = server.address().to_owned();
    server.stop();
    let server = store.serve_with(&["--listen", &address]);
    server.put("r", json!({"nodes": [{"id": "a", "state": "down"}, "c"]})).ok();
    seen.push(lines.next());
    server.delete("r").ok();
    seen.push(lines.next());
    child.kill().and_then(|()| child.wait()).unwrap();
    let expected =
        ["r version 1: 2 of 2 nodes up", "r version 2: 1 of 2 nodes up; a is down; added c; removed b", "r deleted"];
    assert_eq!(seen, expected.map(|line| Some(line.to_owned())));
}

#[test]
fn watch_waits_for_a_deleted_ring_across_a_reconnect() {
    let store = Store::sqlite();
    let server = store.serve();
    server.put("r", json!({"nodes": ["a"]})).ok();
    let mut child = command(&server, "watch r").spawn().unwrap();
    let mut lines = lines_of(&mut child);
    let mut seen = vec![lines.next()];
    server.delete("r").ok();
    seen.push(lines.next());
    let address = server.address().to_owned();
    server.stop();
    let server = store.serve_with(&["--listen", &address]);
    eventually("it is back", || server.metric("ringway_watchers") == Some(1.0));
    server.post("r/rollback", json!({"version": 1})).ok();
    seen.push(lines.next());
    child.kill().and_then(|()| child.wait()).unwrap();
    let expected = ["r version 1: 1 of 1 nodes up", "r deleted", "r version 2: 1 of 1 nodes up"];
    assert_eq!(seen, expected.map(|line| Some(line.to_owned())));
}

#[test]
fn labels_set_at_the_same_time_all_survive() {
    let server = Server::start();
    run(&server, "ring create r a");
    let set = |i| command(&server, &format!("node set r a --meta k{i}=v")).spawn().unwrap();
    for mut child in (0..10).map(set).collect::<Vec<_>>() {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(server.get("r/nodes/a").ok()["meta"].as_object().unwrap().len(), 10);
}

#[test]
fn one_doubtful_ring_stops_the_whole_file_until_it_is_forced() {
    let server = Server::start();
    let file = b"x-common: &common\n  algorithm: nginx\nrings:\n  one: {<<: *common, nodes: [a]}\n  two: {<<: *common, nodes: ['b:80 down;']}\n";
    assert!(matches!(run_with(&server, "apply -", file), (4, error) if error.contains("--force")));
    server.get("one").is(404);
    assert_eq!(run_with(&server, "apply - --force", file).0, 0);
    assert_eq!(server.get("two").ok()["algorithm"], "nginx");
    let stray = String::from_utf8_lossy(file).replace("x-common", "common");
    assert!(matches!(run_with(&server, "apply -", stray.as_bytes()), (1.., error) if error.contains("\"common\"")));
}

#[test]
fn lines_that_are_not_keys_stop_a_lookup_until_it_is_told_what_they_are() {
    let server = Server::start();
    server.put("r", json!({"nodes": numbered("n", 500)})).ok();
    let owner = server.get("r/lookup?key=%AC%ED%00a").ok()["node"].as_str().unwrap().to_owned();
    for (decode, line) in
        [("redis", r#""\xac\xed\x00a""#), ("hex", "aced0061"), ("base64", "rO0AYQ=="), ("percent", "%ac%ed%00a")]
    {
        let answer = run_with(&server, &format!("lookup r --decode {decode}"), line.as_bytes());
        assert_eq!(answer, (0, format!("{line}\t{owner}\n")));
    }
    let padded = run_with(&server, "lookup r --decode redis", b"\n\"\\xac\\xed\\x00a\" \n \n");
    assert!(padded.1.ends_with(&format!("\t{owner}\n")) && padded.1.lines().count() == 1, "{padded:?}");
    for (input, cause) in [
        (&b"key=user%3A0 exp=-1 la=1798889980 cas=1 fetch=no\n"[..], "metadump"),
        (b"\"user:1\"\n", "--decode redis"),
        (b"key,hits\n\"user:1\",40\n", "CSV"),
    ] {
        assert!(matches!(run_with(&server, "lookup r", input), (1.., error) if error.contains(cause)), "{cause}");
        assert_eq!(run_with(&server, "lookup r --decode none", input).0, 0);
    }
    assert!(matches!(run_with(&server, "lookup r", b"\xac\xed\n"), (1.., error) if error.contains("--decode")));
    for (line, note) in [("lookup r", "empty"), ("lookup r Cargo.toml", "file")] {
        let notes = String::from_utf8(command(&server, line).output().unwrap().stderr).unwrap();
        assert!(notes.starts_with("note: ") && notes.contains(note), "{notes}");
    }
}

#[test]
fn a_ring_that_was_read_can_be_applied_as_it_is() {
    let server = Server::start();
    run(&server, "ring create r a --algorithm flexihash --hash md5 --copies 2");
    run(&server, "node add r b --ttl-seconds 60 --forget-seconds 90 --zone z --meta ssd=true --state down");
    let read = run(&server, "ring show r --json");
    assert_eq!(run_with(&server, "apply -", read.as_bytes()), (0, "r: no change (version 2)\n".into()));
}
