//! A ring's `proxy`, and what else only format 3 can hold.

use crate::support::*;

#[test]
fn they_are_kept_until_a_remap_changes_them() {
    let (server, proxy) = (Server::start(), json!({"key": "$arg_room"}));
    server.put("r", json!({"algorithm": "nginx", "proxy": proxy, "nodes": ["a"]})).ok();
    server.put("r", json!({"nodes": ["a", "b"]})).ok();
    assert_eq!(server.get("r").ok()["proxy"], proxy);
    server.put("r", json!({"proxy": {}})).problem(409, "remap_required", "proxy");
    server.put("r?remap=true", json!({"proxy": {}})).ok();
    assert_eq!(server.get("r").ok().get("proxy"), None);
}

#[test]
fn a_data_ring_does_not_change_them_silently() {
    let (server, change) = (Server::start(), json!({"proxy": {"key": "$uri"}}));
    server.put("r", json!({"mode": "data", "algorithm": "nginx", "nodes": ["a"]})).ok();
    server.put("r?remap=true&force=true", change.clone()).problem(409, "handoff_required", "proxy");
    let refusal = server.post("r/handoff?remap=true", json!({"ring": change}));
    assert!(refusal.body["detail"].as_str().unwrap().contains("`proxy` would change"), "{}", refusal.body);
}

#[test]
fn nginx_is_told_to_pass_over_no_server_of_a_data_ring() {
    let server = Server::start();
    for (mode, line) in [("cache", "server a:1;"), ("data", "server a:1 max_fails=0;")] {
        server.put(mode, json!({"mode": mode, "algorithm": "nginx", "nodes": ["a:1"]})).ok();
        let file = crate::command_line::run(&server, &format!("export {mode} --format nginx"));
        assert!(file.contains(line), "{file}");
    }
}

#[test]
fn what_would_be_syntax_or_has_no_place_is_refused() {
    let server = Server::start();
    for (algorithm, proxy, cause) in [
        ("nginx", json!({"key": "a\"; include b"}), "printable"),
        ("haproxy", json!({"key": "uri\n server a b"}), "printable"),
        ("haproxy", json!({"protocol": "redis"}), "http or tcp"),
        ("twemproxy", json!({"redis_db": 1}), "needs the protocol"),
        ("ketama", json!({"key": "a"}), "takes no proxy.key"),
    ] {
        server.put("r", json!({"algorithm": algorithm, "proxy": proxy})).problem(422, "invalid_input", cause);
    }
}

#[test]
fn only_a_ring_that_earlier_releases_cannot_read_is_in_format_3() {
    let server = Server::start();
    for (ring, format) in [
        (json!({"algorithm": "nginx", "proxy": {}}), 1),
        (json!({"algorithm": "twemproxy", "hash": "murmur"}), 1),
        (json!({"algorithm": "twemproxy", "proxy": {"protocol": "redis"}}), 3),
        (json!({"algorithm": "twemproxy", "hash": "hsieh"}), 3),
        (json!({"algorithm": "twemproxy-modula"}), 3),
        (json!({"algorithm": "haproxy", "hash": "source"}), 3),
    ] {
        server.delete("r");
        server.put("r", ring.clone()).ok();
        let feed = server.open("POST", "/v1/feed", json!({"rings": ["r"]}).to_string()).unwrap();
        let first: Value = serde_json::Deserializer::from_reader(feed).into_iter().next().unwrap().unwrap();
        assert_eq!(first["whole"]["format"], format, "{ring}");
    }
}
