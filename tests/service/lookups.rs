use crate::support::*;

fn serve_ten_nodes() -> Server {
    let server = Server::start();
    let nodes: Value = (0..10)
        .map(|i| json!({"id": format!("n{i}"), "address": format!("\"host\"-{i}.{}", "x".repeat(5 * i))}))
        .collect();
    server.put("r", json!({"copies": 2, "nodes": nodes})).ok();
    server
}

#[test]
fn a_key_is_its_exact_bytes() {
    let server = serve_ten_nodes();
    for (query, bytes) in
        [("key=", ""), ("key", ""), ("key=a+b%2B", "6120622b"), ("key=%FF%00", "ff00"), ("key=%20a=%", "20613d25")]
    {
        let detailed = server.get(&format!("r/lookup?{query}&detail=true")).ok();
        assert_eq!(detailed["details"]["key_hex"], bytes);
        let digest = <md5::Md5 as md5::Digest>::digest(hex::decode(bytes).unwrap());
        assert_eq!(detailed["details"]["position"], u32::from_le_bytes(digest[..4].try_into().unwrap()));
        assert_eq!(detailed["details"]["nodes"][0]["id"], detailed["node"]);
    }
}

#[test]
fn every_spelling_of_a_batch_gives_the_same_owners() {
    let server = serve_ten_nodes();
    let keys = ["42", "-7", "0", "123456789012345678901234567890", "é/\"\n😀", ""].map(String::from);
    let expected = json!({"nodes": fresh_owners(&server.get("r").ok()["nodes"], &keys), "version": 1});
    let text = r#" { "args" : null, "\u006beys" : [ 42, -7, 0, 123456789012345678901234567890, "\u00e9\/\"\n\ud83d\ude00", "" ] } "#;
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for body in
        [json!({"keys": keys}).to_string().into_bytes(), text.into(), format!("\u{feff}{text}\r\n").into(), utf16]
    {
        assert_eq!(
            server.with("content-type", "application/x-www-form-urlencoded").send("POST", "r/lookup", body).ok(),
            expected
        );
    }
    assert_eq!(server.post("r/lookup", json!({"keys": []})).ok(), json!({"nodes": [], "version": 1}));
    assert_eq!(server.post("r/lookup-list", json!({"keys": []})).ok(), json!({"lists": [], "version": 1}));
}

#[test]
fn every_route_gives_the_same_nodes_as_ids_or_addresses() {
    let server = serve_ten_nodes();
    for key in numbered("key-", 20) {
        let details = server.get(&format!("r/lookup-list?key={key}&n=99&detail=true")).ok()["details"]["nodes"].clone();
        assert_eq!(items(&details).len(), 10);
        for field in ["id", "address"] {
            let (all, options) =
                (column(&details, field), format!("as={}&min_version=1&version=1", field.to_uppercase()));
            assert_eq!(
                server.get(&format!("r/lookup?key={key}&{options}")).ok(),
                json!({"node": all[0], "version": 1})
            );
            assert_eq!(
                server.get(&format!("r/lookup-list?key={key}&{options}")).ok(),
                json!({"nodes": items(&all)[..2], "version": 1})
            );
            assert_eq!(
                server.post(&format!("r/lookup?{options}"), json!({"keys": [key]})).ok()["nodes"],
                json!([all[0]])
            );
            assert_eq!(
                server.post(&format!("r/assign?{options}"), json!({"keys": [key]})).ok()["nodes"],
                json!([all[0]])
            );
            assert_eq!(
                server.post(&format!("r/lookup-list?{options}"), json!({"keys": [key], "n": 10})).ok()["lists"],
                json!([all])
            );
        }
        let routed = server.with("ringway-key", &key).get("r/route");
        assert_eq!((routed.status, json!(routed.header("ringway-address"))), (204, details[0]["address"].clone()));
    }
}

#[test]
fn a_ring_with_no_node_to_answer_says_so_on_every_route() {
    let server = Server::start();
    for algorithm in ["ketama", "flexihash", "balanced"] {
        for nodes in [json!([]), json!([{"id": "a", "weight": 0}, {"id": "b", "state": "down"}])] {
            server.put("r?remap=true", json!({"algorithm": algorithm, "nodes": nodes})).ok();
            for path in ["r/lookup?key=k", "r/lookup-list?key=k", "r/route"] {
                server.with("ringway-key", "k").get(path).problem(409, "no_nodes", "no node");
            }
            for path in ["r/lookup", "r/lookup-list", "r/assign"] {
                server.post(path, json!({"keys": ["k"]})).problem(409, "no_nodes", "no node");
            }
            assert_eq!(server.get("r/balance").ok()["max_load"], 0.0);
        }
    }
}

#[test]
fn assign_bounds_loads_by_default_and_as_asked() {
    let server = Server::start();
    server.put("r", json!({"points": 4, "nodes": numbered("n", 10)})).ok();
    let busiest = |path, body| {
        let nodes = server.post(path, body).ok()["nodes"].clone();
        items(&nodes).iter().map(|node| items(&nodes).iter().filter(|other| *other == node).count()).max().unwrap()
    };
    let keys = numbered("tenant-", 1000);
    assert!(busiest("r/lookup", json!({"keys": keys})) > 125);
    assert_eq!(busiest("r/assign", json!({"keys": keys})), 125);
    assert_eq!(busiest("r/assign", json!({"keys": keys, "max_load": 1.1})), 110);
    assert_eq!(busiest("r/assign", json!({"keys": keys, "max_load": 1})), 100);
}

#[test]
fn min_version_waits_for_the_version_and_then_gives_up() {
    let server = serve_ten_nodes();
    scope(|threads| {
        let waiting = threads.spawn(|| server.get("r/lookup?key=k&min_version=2"));
        sleep(Duration::from_millis(200));
        server.delete("r/nodes/n0").ok();
        assert_eq!(waiting.join().unwrap().ok()["version"], 2);
    });
    server.get("r/lookup?key=k&min_version=3").problem(503, "replica_behind", "min_version 3");
    for name in ["nowhere", "nowhere%20ever"] {
        server.get(&format!("{name}/lookup?key=k&min_version=3")).problem(404, "ring_not_found", "nowhere");
    }
}

#[test]
fn keys_that_are_not_utf8_get_one_answer_everywhere() {
    let server = Server::start();
    server.put("r", json!({"nodes": numbered("n", 500)})).ok();
    let owner = server.get("r/lookup?key=%AC%ED%00a").ok()["node"].clone();
    for (encoding, key) in [("hex", "aced0061"), ("base64", "rO0AYQ=="), ("percent", "%AC%ED%00a")] {
        let keys = json!({"keys": [key], "encoding": encoding});
        assert_eq!(server.post("r/lookup", keys.clone()).ok()["nodes"], json!([owner]));
        assert_eq!(server.post("r/lookup-list", keys.clone()).ok()["lists"], json!([[owner]]));
        assert_eq!(server.post("r/assign", keys).ok()["nodes"], json!([owner]));
        assert_eq!(server.patch("r/keys", json!({"add": [key], "encoding": encoding})).ok()["total"], 1);
        let tracked = &server.get(&format!("r/keys?encoding={encoding}")).ok()["keys"][0];
        assert_eq!((&tracked["key"], &tracked["nodes"]), (&json!(key), &json!([owner])));
    }
    assert_eq!(server.get("r/keys").ok()["keys"][0]["encoding"], "base64");
    server.post("r/lookup", json!({"keys": ["00", "zz"], "encoding": "hex"})).problem(422, "invalid_input", "keys[1]");
}

#[test]
fn the_fast_path_and_the_routed_path_give_the_same_headers_and_forbid_caching() {
    let server = Server::start();
    server.put("r", json!({"nodes": ["a"]})).ok();
    let headers = |path: &str| {
        let mut reply = server.with("ringway-key", "k").get(path);
        assert!(reply.status < 300 && reply.header("cache-control") == "no-cache", "{path}");
        reply.headers.remove("date");
        reply.headers
    };
    // Only the router looks up a past version.
    for path in ["r/lookup?key=k", "r/lookup-list?key=k"] {
        assert_eq!(headers(path), headers(&format!("{path}&version=1")));
    }
    headers("r/route");
}

#[test]
fn pipelined_requests_are_answered_in_order_and_none_waits_for_a_later_one() {
    use std::io::{BufRead, BufReader, Write};
    let (server, keys) = (Server::start(), numbered("k", 3000));
    let owners = fresh_owners(&server.put("r", json!({"nodes": numbered("n", 50)})).ok()["nodes"], &keys);
    let request = |query: &str| format!("GET /v1/rings/r/lookup?key={query} HTTP/1.1\r\nHost: localhost\r\n\r\n");
    // The last one waits for a version that does not come.
    let requests = keys.iter().map(|key| request(key)).collect::<String>() + &request("k&min_version=2");
    let socket = std::net::TcpStream::connect(server.address()).unwrap();
    let answers: Value = scope(|threads| {
        threads.spawn(|| (&socket).write_all(requests.as_bytes()).unwrap());
        let body = |answer: Vec<u8>| {
            serde_json::from_slice::<Value>(&[answer.rsplit(|&byte| byte == b'\n').next().unwrap(), b"}"].concat())
        };
        BufReader::new(&socket).split(b'}').take(keys.len()).map(|answer| body(answer.unwrap()).unwrap()).collect()
    });
    assert_eq!(column(&answers, "node"), owners);
    server.put("r/nodes/last", json!({})).ok();
    let last = BufReader::new(&socket).split(b'}').next().unwrap().unwrap();
    assert!(last.ends_with(b"\"version\":2"));
}
