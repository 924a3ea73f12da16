use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

/// A batch that announces more than it sends.
fn stall(server: &Server, token: &str, announced: usize, sent: usize) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    let head = format!("POST /v1/rings/r/lookup HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n");
    _ = write!(stream, "{head}Content-Length: {announced}\r\n\r\n{}", " ".repeat(sent));
    stream
}

#[test]
fn the_default_limits_hold_to_the_unit() {
    let server = Server::start();
    let key = |length| "k".repeat(length);
    server.put("r", json!({"points": 4, "nodes": numbered("node-", 10_000)})).ok();
    server.post("r/lookup", json!({"keys": vec![""; 100_000]})).ok();
    server.get(&format!("r/lookup?key={}", key(2048))).ok();
    server.patch("r/nodes/node-0", json!({"zone": key(255), "meta": {"k": key(1023)}})).ok();

    for (reply, limit) in [
        (server.put("r/nodes/one-more", json!({})), "10000"),
        (server.put("big", json!({"nodes": [{"id": "a", "weight": 50_001}]})), "8000000"),
        (server.put("big", json!({"points": 8_000_004})), "8000000"),
        (server.put("big", json!({"algorithm": "balanced", "slots": 1u32 << 31})), "8000000"),
        (server.put("big", json!({"nodes": [key(256)]})), "255"),
        (server.put(&key(256), json!({})), "255"),
        (server.patch("r/nodes/node-0", json!({"meta": {"k": key(1024)}})), "1024"),
        (server.get(&format!("r/lookup?key={}", key(2049))), "2048"),
        (server.post("r/lookup", json!({"keys": [key(2049)]})), "2048"),
        (server.post("r/lookup", json!({"keys": vec![""; 100_001]})), "100000"),
        (server.post("r/lookup-list", json!({"keys": vec![""; 100_000], "n": 10_000})), "64 MiB"),
    ] {
        reply.problem(422, "limit_exceeded", limit);
    }
    let oversized = vec![b' '; (16 << 20) + 1];
    server.send("POST", "r/lookup", oversized.clone()).problem(413, "request_too_large", "16 MiB");
    let chunked = reqwest::blocking::Body::new(std::io::Cursor::new(oversized));
    server.send("POST", "r/lookup", chunked).problem(413, "request_too_large", "16 MiB");
}

#[test]
fn limits_gate_growth_only_and_stored_rings_always_load() {
    let store = Store::sqlite();
    let server = store.serve();
    for ring in ["a", "b"] {
        server.put(ring, json!({"nodes": numbered("n", 600)})).ok();
    }
    server.patch("a/keys", json!({"add": [1, 2, 3]})).ok();
    drop(server);

    let server = store.serve_with(&["--max-rings=1", "--memory-budget-mib=1", "--max-tracked-keys=1"]);
    server.get("b/lookup?key=k").ok();
    server.put("c", json!({})).problem(422, "limit_exceeded", "limit is 1");
    server.put("a/nodes/more", json!({})).problem(422, "limit_exceeded", "memory budget");
    server.patch("a/keys", json!({"add": [4]})).problem(422, "limit_exceeded", "limit is 1");
    server.delete("a/nodes/n0").ok();
    server.patch("a/nodes/n1", json!({"state": "down"})).ok();
    assert_eq!(server.patch("a/keys", json!({"remove": [1]})).ok()["total"], 2);
    server.delete("b").ok();
}

#[test]
fn rings_created_at_once_share_one_budget() {
    for flag in ["--max-rings=3", "--memory-budget-mib=1"] {
        let server = Server::with(&[flag]);
        let statuses: Vec<u16> = scope(|threads| {
            let create = |name: String| {
                threads.spawn({
                    let server = &server;
                    move || server.put(&name, json!({"nodes": numbered("n", 140)})).status
                })
            };
            numbered("r", 16)
                .into_iter()
                .map(create)
                .collect::<Vec<_>>()
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .collect()
        });
        let count = |status| statuses.iter().filter(|&&other| other == status).count();
        assert_eq!((count(201), count(422)), (3, 13), "{flag}: {statuses:?}");
    }
}

#[test]
fn connections_and_watchers_beyond_their_caps_are_told_to_retry() {
    let server = Server::with(&["--max-watchers=1"]);
    server.put("r", json!({})).ok();
    let first = server.watch("r");
    server.get("r/watch").problem(429, "too_many_watchers", "1 watchers");
    drop(first);
    eventually("its place is free", || server.open("GET", "r/watch", "").unwrap().status() == 200);

    let server = Server::with(&["--max-connections=2"]);
    let idle = [(); 2].map(|()| TcpStream::connect(server.address()).unwrap());
    server.get("/v1/rings").problem(503, "overloaded", "2 connections");
    server.get("/healthz").ok();
    drop(idle);
    eventually("their places are free", || server.get("/v1/rings").status == 200);
}

#[test]
fn large_requests_cannot_crowd_out_small_ones() {
    let server = Server::with(&["--max-in-flight-mib=8"]);
    server.put("r", json!({"nodes": ["a"]})).ok();
    let stalled = stall(&server, "", 5 << 20, (5 << 20) - 1);
    eventually("its body is counted", || server.metric("ringway_in_flight_bytes") >= Some(5e6));

    let large = json!({"keys": numbered("a-fairly-long-key-", 90_000)});
    server.post("r/lookup", large.clone()).problem(503, "overloaded", "8 MiB");
    server.post("r/lookup", json!({"keys": numbered("k", 1000)})).ok();
    server.put("r/nodes/b", json!({})).ok();
    drop(stalled);
    eventually("nothing is in flight", || server.metric("ringway_in_flight_bytes") == Some(0.0));
    server.post("r/lookup", large).ok();
}

#[test]
fn a_full_write_queue_is_a_429_and_loses_nothing() {
    let server = Server::with(&["--max-queued-writes=1"]);
    server.put("r", json!({"nodes": numbered("n", 2000)})).ok();
    let replies: Vec<Reply> = scope(|threads| {
        let server = &server;
        let writers: Vec<_> = (0..32)
            .map(|i| threads.spawn(move || server.put(&format!("r/nodes/new-{i}"), json!({"weight": 100}))))
            .collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    let (added, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 201);
    assert!(!refused.is_empty());
    refused.iter().for_each(|reply| reply.problem(429, "too_many_writes", "queued"));
    assert_eq!(items(&server.get("r").ok()["nodes"]).len(), 2000 + added.len());
}

#[test]
fn a_stalled_head_or_body_is_cut_off_within_30_seconds() {
    let server = Server::start();
    let stalls = [
        "",
        "GET /healthz HTTP/1.1\r\nHo",
        "PUT /v1/rings/r HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    ];
    let (started, mut answers) = (Instant::now(), Vec::new());
    let connections = stalls.map(|sent| {
        let mut connection = TcpStream::connect(server.address()).unwrap();
        connection.write_all(sent.as_bytes()).unwrap();
        connection
    });
    for mut connection in connections {
        connection.set_read_timeout(Some(Duration::from_secs(30).saturating_sub(started.elapsed()))).unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        answers.push(answer.lines().next().unwrap_or_default().to_owned());
    }
    assert_eq!(answers, ["", "", "HTTP/1.1 408 Request Timeout"]);
}

#[test]
fn a_body_that_is_refused_unread_leaves_the_connection_usable_or_says_that_it_closes() {
    let server = Server::start();
    let mut connection = TcpStream::connect(server.address()).unwrap();
    for length in [2, 2, 4 << 20] {
        write!(connection, "POST /v1/typo HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n").unwrap();
        sleep(Duration::from_millis(20));
        connection.write_all(&vec![b' '; length]).unwrap();
    }
    let mut answers = String::new();
    connection.read_to_string(&mut answers).unwrap();
    let closes: Vec<bool> =
        answers.split("HTTP/1.1 404").skip(1).map(|answer| answer.contains("connection: close")).collect();
    assert_eq!(closes, [false, false, true]);
}

#[test]
fn circles_built_for_previews_and_past_versions_count_as_in_flight() {
    let server = Server::with(&["--max-in-flight-mib=1"]);
    server.put("r", json!({"nodes": numbered("n", 1000)})).ok();
    server.delete("r/nodes/n0").ok();
    server.delete("r/nodes/n1").ok();
    server.get("r/diff?from=1&to=2").ok();

    server.post("r/preview", json!({"add": ["x"]})).problem(422, "limit_exceeded", "--max-in-flight-mib");
    let smaller = json!({"ring": {"nodes": numbered("n", 300)}});
    server.post("new/preview", smaller.clone()).ok();

    let _stalled = stall(&server, "", 600_001, 600_000);
    eventually("its body is counted", || server.metric("ringway_in_flight_bytes") >= Some(6e5));
    for reply in [server.get("r/diff?from=1"), server.post("new/preview", smaller)] {
        reply.problem(503, "overloaded", "in flight");
    }
    server.get("r/lookup?key=k&version=1").ok();
}

#[test]
fn one_token_that_stalls_leaves_room_for_reads_writes_watches_and_metrics() {
    let server = Server::configured(|command| {
        command.arg("--max-in-flight-mib=12").env("RINGWAY_ADMIN_TOKEN", "admin").env("RINGWAY_READ_TOKEN", "read")
    });
    let (admin, reader) = (server.with_token("admin"), server.with_token("read"));
    admin.put("r", json!({"nodes": numbered("n", 1000)})).ok();
    let mut events = reader.watch("r").skip(1);
    let _announced: Vec<_> = (0..100).map(|_| stall(&server, "read", 200_000, 1)).collect();
    reader.post("r/lookup", json!({"keys": numbered("k", 10_000)})).ok();

    let _sent: Vec<_> = (0..200).map(|_| stall(&server, "read", 70_001, 70_000)).collect();
    eventually("its share is used up", || {
        let reply = reader.post("r/lookup", json!({"keys": numbered("k", 20_000)}));
        reply.status == 503 && reply.body["detail"].as_str().unwrap().contains("this token")
    });
    admin.get("r").ok();
    admin.post("r/lookup", json!({"keys": numbered("k", 20_000)})).ok();
    admin.patch("r/nodes/n1", json!({"state": "down"})).ok();
    assert_eq!(events.next().unwrap().data["version"], 2);
    assert!(reader.metric("ringway_in_flight_bytes") < Some(8e6));
}

#[test]
fn watches_on_an_http2_connection_do_not_block_its_lookups() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a"]})).ok();
    let client =
        reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).http2_prior_knowledge().build().unwrap();
    let get = |path: &str| {
        client.get(format!("{}/v1/rings/r/{path}", server.url)).send().unwrap().error_for_status().unwrap()
    };
    let _watches: Vec<_> = (0..300).map(|_| get("watch")).collect();
    assert_eq!(get("lookup?key=k").text().unwrap(), r#"{"node":"a","version":1}"#);
}

#[test]
fn http2_clients_that_grant_no_credit_are_shed_once_they_hold_too_much() {
    let server = Server::configured(|command| command.env("RINGWAY_ADMIN_TOKEN", "t"));
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
    };
    let no_credit = frame(4, 0, 0, &[0, 4, 0, 0, 0, 0]);
    // GET /v1/rings over http, in HPACK.
    let request = |number: u32| frame(1, 5, 2 * number + 1, b"\x82\x86\x04\x09/v1/rings");
    let opening =
        [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(), no_credit, (0..5000).flat_map(request).collect()].concat();
    let connect = |_| {
        let mut stream = TcpStream::connect(server.address()).unwrap();
        stream.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        _ = stream.write_all(&opening);
        stream
    };
    let is_open = |mut stream: &TcpStream| {
        stream.read_to_end(&mut Vec::new()).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    // Each holds about 11 MiB, and they must leave half of the 64 free.
    let connections: Vec<_> = (0..10).map(connect).collect();
    eventually("most are shed", || connections.iter().filter(|stream| is_open(stream)).count() <= 3);
    let client =
        reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).http2_prior_knowledge().build().unwrap();
    scope(|threads| {
        for ring in numbered("r", 50) {
            let request = client.put(format!("{}/v1/rings/{ring}", server.url)).bearer_auth("t").body("{}");
            threads.spawn(|| assert_eq!(request.send().unwrap().status(), 201));
        }
    });
}

#[test]
fn those_who_fetch_points_together_share_one_copy() {
    let server = Server::start();
    server.put("r", json!({"nodes": numbered("n", 10_000)})).ok();
    let fetch = |_| server.open("GET", "r/points", "").unwrap();
    let unread: Vec<_> = (0..30).map(fetch).collect();
    assert!(unread.iter().all(|answer| answer.status() == 200));
    assert!(server.metric("ringway_in_flight_bytes") < Some(1.1 * unread[0].content_length().unwrap() as f64));
}

#[test]
fn a_jump_ring_with_one_node_up_is_previewed_without_a_search_for_it() {
    let server = Server::start();
    let node = |number| json!({"id": number, "state": if number == 7 { "up" } else { "down" }});
    let ring = json!({"algorithm": "jump", "nodes": Vec::from_iter((0..10_000).map(node))});
    let diff = server.post("r/preview", json!({"ring": ring, "keys": ["k"]})).ok();
    assert_eq!((&diff["transfers"][0]["to"], &diff["holders"]), (&json!("7"), &json!([["7"]])));
    assert_eq!(diff["transfers"][0]["share"], 1.0);
}
