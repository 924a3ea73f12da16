//! The server as a process: signals, logs, metrics and protocols.

use std::fs;
use std::io::{Read, Write};

use reqwest::{Certificate, Version};

use crate::support::*;

#[test]
fn sigterm_turns_unready_finishes_requests_ends_watches_and_exits_0() {
    let mut server = Server::with(&["--drain-seconds=1"]);
    server.put("r", json!({"nodes": ["a"]})).ok();
    let events = server.watch("r");
    let [mut slow, mut stuck] = [(); 2].map(|()| std::net::TcpStream::connect(server.address()).unwrap());
    for connection in [&mut slow, &mut stuck] {
        connection
            .write_all(b"PUT /v1/rings/r/nodes/b HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{")
            .unwrap();
    }
    server.signal(Signal::TERM);
    assert_eq!(events.count(), 1);
    server.get("/readyz").problem(503, "not_ready", "stopping");
    server.get("r/lookup?key=k").ok();

    eventually("it stops accepting", || std::net::TcpStream::connect(server.address()).is_err());
    let mut answer = String::new();
    slow.write_all(b"}").and_then(|()| slow.read_to_string(&mut answer)).unwrap();
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
    assert!(server.wait().success());
}

#[test]
fn each_write_is_logged_and_counted_and_lookups_are_only_counted() {
    let server = Server::with(&["--log-format", "json"]);
    server.put("r", json!({"nodes": ["a", {"id": "b", "state": "down"}]})).ok();
    server.get("r/lookup?key=private").ok();
    server.post("r/lookup", json!({"keys": ["private", "too"]})).ok();
    server.get("r/lookup").is(422);
    server.get("/made-up").is(404);
    let _watch = server.watch("r");
    server.patch("r/keys", json!({"add": ["private"]})).ok();

    let lookup = r#"method="GET",route="/v1/rings/{ring}/lookup""#;
    for (series, value) in [
        (format!("ringway_http_requests_total{{{lookup},status=\"200\"}}"), 1.0),
        (format!("ringway_http_requests_total{{{lookup},status=\"422\"}}"), 1.0),
        (format!("ringway_http_request_duration_seconds_count{{{lookup}}}"), 2.0),
        (r#"ringway_http_requests_total{method="other",route="other",status="404"}"#.into(), 1.0),
        (r#"ringway_ring_lookups_total{ring="r"}"#.into(), 3.0),
        (r#"ringway_ring_version{ring="r"}"#.into(), 1.0),
        (r#"ringway_ring_nodes{ring="r",state="down"}"#.into(), 1.0),
        ("ringway_watchers".into(), 1.0),
    ] {
        assert_eq!(server.metric(&series), Some(value), "{series}");
    }
    server.delete("r").ok();
    assert_eq!(server.metric("ringway_ring_"), None);

    eventually("the last line is written", || server.log().contains("deleted"));
    let lines: Value = server
        .log()
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| line["level"] == "INFO")
        .collect();
    assert_eq!(column(&lines, "message"), json!(["listening", "ring changed", "tracked keys changed", "ring deleted"]));
    assert!(!server.log().contains("private"));
}

#[test]
fn tls_speaks_both_protocols_and_takes_up_a_new_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let (certificate, key) = (folder.path().join("cert.pem"), folder.path().join("key.pem"));
    let issue = || {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(&certificate, issued.cert.pem())
            .and_then(|()| fs::write(&key, issued.signing_key.serialize_pem()))
            .unwrap();
        Certificate::from_der(issued.cert.der()).unwrap()
    };
    let first = issue();
    let server =
        Server::configured(|command| command.env("RINGWAY_TLS_CERT", &certificate).env("RINGWAY_TLS_KEY", &key));
    let trusting = |root: &Certificate| reqwest::blocking::Client::builder().no_proxy().tls_certs_only([root.clone()]);
    let version = |client: reqwest::blocking::ClientBuilder, url: &str| {
        client
            .build()
            .unwrap()
            .get(format!("{url}/v1/rings"))
            .send()
            .ok()
            .map(|reply| reply.error_for_status().unwrap().version())
    };
    assert_eq!(version(trusting(&first), &server.url), Some(Version::HTTP_2));
    assert_eq!(version(trusting(&first).http1_only(), &server.url), Some(Version::HTTP_11));

    fs::write(&key, "garbage").unwrap();
    server.signal(Signal::HUP);
    eventually("the failure is logged", || server.log().contains("not reloaded"));
    assert!(version(trusting(&first), &server.url).is_some());
    let second = issue();
    eventually("the new certificate is served", || version(trusting(&second), &server.url).is_some());
    assert!(version(trusting(&first), &server.url).is_none());

    let succeeds = |arguments: &[&str]| ringway().args(arguments).arg(&certificate).output().unwrap().status.success();
    assert!(succeeds(&["health", "--listen", server.address(), "--tls-cert"]));
    assert!(succeeds(&["ring", "list", "--url", &server.url, "--ca-cert"]));
    let untrusting = failure_of(
        ringway()
            .args(["ring", "list", "--url", &server.url.replace("127.0.0.1", "localhost"), "--ca-cert"])
            .arg(&certificate),
    );
    assert!(untrusting.contains("subjectAltName") && !untrusting.contains("ringway serve"), "{untrusting}");
    let plain = Server::start();
    assert_eq!(version(trusting(&first).http2_prior_knowledge(), &plain.url), Some(Version::HTTP_2));
}

#[test]
fn the_default_data_folder_is_the_users_own() {
    let home = tempfile::tempdir().unwrap();
    // Kubernetes sets variables like the last for a Service of this name.
    let serve = || {
        Server::spawn(
            ringway()
                .args(["serve", "--listen", "localhost:0"])
                .env("HOME", home.path())
                .env("RINGWAY_PORT", "tcp://x:1"),
        )
    };
    serve().put("r", json!({})).is(201);
    serve().get("r").ok();
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 1);
}
