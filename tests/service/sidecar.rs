//! `serve --follow` and the follower inside it, while what it follows fails.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::support::*;

fn owners(server: &Api, ring: &str) -> Reply {
    server.post(&format!("{ring}/lookup"), json!({"keys": numbered("key:", 200)}))
}

#[track_caller]
fn catches_up(sidecar: &Api, server: &Api, ring: &str) {
    let expected = owners(server, ring).ok();
    eventually("the sidecar agrees", || owners(sidecar, ring).body == expected);
}

fn staleness(server: &Api) -> Option<u64> {
    let reply = server.get("r/lookup?key=k");
    reply.headers.contains_key("ringway-staleness").then(|| reply.header("ringway-staleness").parse().unwrap())
}

fn copies_in(folder: &Store) -> Vec<PathBuf> {
    let files = fs::read_dir(folder.file().with_file_name("copies")).unwrap();
    files.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("ring".as_ref())).collect()
}

#[test]
fn a_restarted_sidecar_gives_the_same_answers_with_no_server() {
    let (server, folder) = (Server::start(), Store::sqlite());
    let sidecar = folder.follow(&server.url, &[]);
    let rings = column(&server.get("/v1/algorithms").ok()["algorithms"], "name");
    let rings: Vec<_> = items(&rings).iter().map(|name| name.as_str().unwrap()).collect();
    for ring in rings.iter().chain(&["gone"]) {
        let nodes = numbered("1", 9);
        server
            .put(
                &format!("{ring}?force=true"),
                json!({"algorithm": rings.contains(ring).then_some(ring), "nodes": nodes}),
            )
            .ok();
        server.delete(&format!("{ring}/nodes/13")).ok();
        catches_up(&sidecar, &server, ring);
    }
    server.delete("gone").ok();
    let expected: Vec<_> = rings.iter().map(|ring| owners(&server, ring).ok()).collect();
    eventually("a file for each ring", || sidecar.get("gone").status == 404 && copies_in(&folder).len() == rings.len());

    let url = server.url.clone();
    server.stop();
    drop(sidecar);
    let sidecar = folder.follow(&url, &[]);
    assert_eq!(rings.iter().map(|ring| owners(&sidecar, ring).ok()).collect::<Vec<_>>(), expected);
    // It cannot know that there is no such ring.
    assert_eq!(sidecar.get("gone/lookup?key=k").status, 503);
}

#[test]
fn a_damaged_or_foreign_copy_is_never_answered_from() {
    let (server, folder) = (Server::start(), Store::sqlite());
    server.put("r", json!({"nodes": ["node-a", "node-b"]})).ok();
    let url = server.url.clone();
    folder.follow(&url, &[]).stop();
    server.stop();
    let file = copies_in(&folder).remove(0);
    let whole = fs::read_to_string(&file).unwrap();
    for (content, cause) in [
        (whole[..whole.len() / 2].to_owned(), "damaged"),
        (String::new(), "damaged"),
        (whole.replace("node-a", "node-c"), "damaged"),
        (whole.replace("127.0.0.1", "staging.example"), "from other servers"),
    ] {
        fs::write(&file, content).unwrap();
        let sidecar = Server::spawn(&mut folder.command(&["serve", "--follow", &url]));
        eventually("it says why", || sidecar.log().contains(cause));
        assert_eq!([sidecar.get("/readyz").status, sidecar.get("r/lookup?key=k").status], [503, 503]);
    }
}

#[test]
fn every_answer_is_that_of_its_version_through_kills_freezes_and_partitions() {
    let (store, folder) = (Store::sqlite(), Store::sqlite());
    let mut server = store.serve();
    let (address, link) = (server.address().to_owned(), Link::to(server.address(), Duration::ZERO));
    let versions = Mutex::new(HashMap::new());
    let mut changes = 0..;
    let mut change = |server: &Server| {
        for number in changes.by_ref().take(20) {
            let nodes: Vec<_> = (number..number + 5).map(|i| format!("n{}", i * 7 % 23)).collect();
            let ring = server.put("r", json!({"nodes": nodes})).ok();
            versions.lock().unwrap().insert(ring["version"].as_u64().unwrap(), ring["nodes"].clone());
        }
    };
    change(&server);
    let sidecar = folder.follow(&link.address, &[]);

    let answers = scope(|threads| {
        let faults = threads.spawn(|| {
            change(&server);
            server.signal(Signal::KILL);
            server.wait();
            server = store.serve_with(&["--listen", &address]);
            change(&server);
            catches_up(&sidecar, &server, "r");

            server.signal(Signal::STOP);
            eventually("it says that it is stale", || staleness(&sidecar) >= Some(5));
            let warning = ringway().args(["lookup", "r", "k", "--url", &sidecar.url]).output().unwrap().stderr;
            assert!(String::from_utf8(warning).unwrap().contains("cut off"));
            server.signal(Signal::CONT);
            change(&server);
            catches_up(&sidecar, &server, "r");

            link.cut();
            change(&server);
            link.mend();
            catches_up(&sidecar, &server, "r");
            assert_eq!(staleness(&sidecar), None);
        });
        let mut answers = Vec::new();
        while !faults.is_finished() {
            answers.push(owners(&sidecar, "r").ok());
            sleep(Duration::from_millis(2));
        }
        answers
    });
    let (mut answers, versions) = (answers, versions.into_inner().unwrap());
    answers.dedup();
    assert!(answers.len() > 3 && answers.is_sorted_by_key(|answer| answer["version"].as_u64()));
    for answer in answers {
        let nodes = &versions[&answer["version"].as_u64().unwrap()];
        assert_eq!(answer["nodes"], fresh_owners(nodes, &numbered("key:", 200)));
    }
}

#[test]
fn it_follows_a_server_that_was_rewound_to_an_earlier_or_a_repeated_version() {
    let (store, folder) = (Store::sqlite(), Store::sqlite());
    let server = store.serve();
    server.put("r", json!({"nodes": ["a"]})).ok();
    let address = server.address().to_owned();
    server.stop();
    let earlier = fs::read(store.file()).unwrap();
    let rewound_with = |nodes: &[&str]| {
        fs::write(store.file(), &earlier).unwrap();
        let elsewhere = store.serve();
        nodes.iter().for_each(|id| drop(elsewhere.put(&format!("r/nodes/{id}"), json!({})).ok()));
        elsewhere.stop();
        store.serve_with(&["--listen", &address])
    };
    let sidecar = Server::spawn(&mut folder.command(&["serve", "--follow", &address]));
    for nodes in [&["b", "c"][..], &["d", "e"], &[]] {
        let server = rewound_with(nodes);
        catches_up(&sidecar, &server, "r");
        server.stop();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_is_cut_off_says_so_and_is_left_for_one_that_is_not() {
    let (store, folder) = (Store::postgres(), Store::sqlite());
    let healthy = store.serve();
    healthy.put("r", json!({"nodes": ["a", "b"]})).ok();
    let (cut_off, link) = store.serve_over(Duration::ZERO);
    let sidecar = folder.follow(&format!("{},{}", cut_off.url, healthy.url), &[]);
    let watch = cut_off.open("GET", "r/watch", "").unwrap();

    link.cut();
    healthy.delete("r/nodes/a").ok();
    catches_up(&sidecar, &healthy, "r");
    assert!(staleness(&cut_off) >= Some(5));
    assert!(owners(&cut_off, "r").headers.contains_key("ringway-staleness"));
    assert_eq!([staleness(&healthy), staleness(&sidecar)], [None, None]);
    let lines = std::io::BufRead::lines(std::io::BufReader::new(watch));
    assert!(lines.take(12).any(|line| line.unwrap().starts_with(": stale ")));
}

#[test]
fn its_own_token_never_serves_a_caller_beyond_reads() {
    let server = Server::configured(|command| command.env("RINGWAY_ADMIN_TOKEN", "upstream"));
    let (admin, folder) = (server.with_token("upstream"), Store::sqlite());
    for ring in ["r", "private"] {
        admin.put(ring, json!({"nodes": [{"id": "a", "ttl_seconds": 60}]})).ok();
    }
    let command = |token: &str| {
        let mut command = folder.command(&["serve", "--follow", &server.url, "--rings", "r"]);
        command.env("RINGWAY_FOLLOW_TOKEN", token).env("RINGWAY_LOG_LEVEL", "trace");
        command
    };
    assert!(failure_of(&mut command("wrong")).contains("RINGWAY_FOLLOW_TOKEN"));
    assert!(failure_of(command("upstream").args(["--listen", "0.0.0.0:0"])).contains("token"));

    let sidecar = Server::spawn(&mut command("upstream"));
    catches_up(&sidecar, &admin, "r");
    sidecar.get("private").problem(404, "ring_not_found", "private");
    for (method, path) in
        [("PUT", "r"), ("DELETE", "r"), ("PUT", "r/nodes/b"), ("POST", "r/nodes/a/heartbeat"), ("PATCH", "r/keys")]
    {
        sidecar.send(method, path, "{}").problem(405, "read_only", server.address());
    }
    assert_eq!(admin.get("r").ok()["version"], 1);
    assert!(!sidecar.log().contains("upstream"));
}

#[test]
fn a_unix_socket_has_its_stated_mode_and_replaces_only_a_dead_one() {
    let (server, folder, sockets) = (Server::start(), Store::sqlite(), tempfile::tempdir().unwrap());
    server.put("r", json!({"nodes": ["a"]})).ok();
    let path = sockets.path().join("ringway.sock");
    let url = format!("unix:{}", path.display());
    let listen = ["--listen", &format!("127.0.0.1:0,{url}")];
    let second = || failure_of(Store::sqlite().command(&["serve", "--follow", &server.url]).args(listen));
    let mode = || fs::metadata(&path).unwrap().permissions().mode() & 0o777;

    let killed = folder.follow(&server.url, &listen);
    assert_eq!(mode(), 0o660);
    assert!(second().contains("another server is listening"));
    drop(killed);
    let sidecar = folder.follow(&server.url, &[&listen[..], &["--socket-mode", "600"]].concat());
    assert_eq!(mode(), 0o600);

    let (mut socket, mut answer) = (UnixStream::connect(&path).unwrap(), String::new());
    socket.write_all(b"GET /v1/rings/r/lookup?key=k HTTP/1.1\r\nHost: any\r\nConnection: close\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.ends_with(r#"{"node":"a","version":1}"#), "{answer}");
    assert_eq!(ringway().args(["lookup", "r", "k", "--url", &url]).output().unwrap().stdout, b"a\n");
    sidecar.stop();

    fs::File::create_new(&path).unwrap();
    assert!(second().contains("not a socket") && path.exists());
}

#[test]
fn a_source_that_cannot_vouch_for_a_ring_leaves_it_answering_and_stale() {
    let (lost, empty, near, far) = (Store::sqlite(), Store::sqlite(), Store::sqlite(), Store::sqlite());
    let server = lost.serve();
    server.put("r", json!({"nodes": ["a"]})).ok();
    let relay = near.follow(&server.url, &[]);
    let sidecar = far.follow(&relay.url, &[]);
    let (server_address, relay_address) = (server.address().to_owned(), relay.address().to_owned());
    let both_say = |relay: &Server, is_stale| {
        eventually("both say so", || {
            [relay, &sidecar].iter().all(|follower| staleness(follower).is_some() == is_stale)
        });
        assert_eq!(sidecar.get("r/lookup?key=k").ok()["node"], "a");
    };

    server.stop();
    let server = empty.serve_with(&["--listen", &server_address]);
    both_say(&relay, true);
    assert!(relay.log().contains("has never had it") && copies_in(&near).len() == 1);
    server.stop();
    let server = lost.serve_with(&["--listen", &server_address]);
    both_say(&relay, false);

    relay.stop();
    let _relay = near.follow(&server.url, &["--listen", &relay_address, "--rings", "other"]);
    eventually("it is stale", || staleness(&sidecar).is_some());
    sleep(Duration::from_secs(4));
    assert!(staleness(&sidecar).is_some());
}

#[test]
fn a_confirmation_that_is_read_late_counts_from_when_it_was_written() {
    let (source, folder) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Store::sqlite());
    let address = source.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut feed = source.accept().unwrap().0;
        assert!(feed.read(&mut [0; 4096]).unwrap() > 0);
        feed.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        for _ in 0..6 {
            sleep(Duration::from_secs(1));
            feed.write_all(b"\n").unwrap();
        }
        feed.write_all(b"{\"current\":0,\"open_for\":0}\n").unwrap();
        sleep(Duration::from_secs(3));
    });
    assert!(staleness(&folder.follow(&address, &[])) >= Some(6));
}
