//! The feed as it is on the wire, and the list of who holds which version.

use std::io::{BufRead, BufReader};

use crate::support::*;

on_both_stores!(followers_are_listed_until_they_leave_or_their_lease_ends);

/// The batches of a feed that hold news, each without its closing `current` line.
fn news(server: &Api, request: Value) -> impl Iterator<Item = Vec<Value>> + use<> {
    let response = server.open("POST", "/v1/feed", request.to_string()).unwrap();
    assert_eq!(response.status(), 200);
    let lines = BufReader::new(response).lines().map(Result::unwrap).filter(|line| !line.is_empty());
    let mut lines = lines.map(|line| serde_json::from_str::<Value>(&line).unwrap());
    let batch = move || lines.by_ref().take_while(|line| line["current"].is_null()).collect::<Vec<_>>();
    std::iter::repeat_with(batch).take(20).filter(|batch| !batch.is_empty())
}

#[test]
fn one_stream_carries_the_chosen_rings_from_creation_to_deletion() {
    let server = Server::start();
    for ring in ["team-a", "other"] {
        server.put(ring, json!({"nodes": ["a"]})).ok();
    }
    let mut feed = news(&server, json!({"rings": ["team-*", "later"]}));
    let first = feed.next().unwrap();
    assert!(first.len() == 1 && first[0]["whole"]["name"] == "team-a");

    server.put("other/nodes/b", json!({})).ok();
    server.put("later", json!({"nodes": ["a"]})).ok();
    assert_eq!(feed.next().unwrap()[0]["whole"]["name"], "later");
    server.delete("later").ok();
    assert_eq!(feed.next().unwrap(), [json!({"deleted": "later"})]);

    let held = json!({"team-a": first[0]["whole"]["id"], "later": first[0]["whole"]["id"]});
    let mut resumed = news(&server, json!({"rings": ["team-*", "later"], "held": held}));
    assert_eq!(resumed.next().unwrap(), [json!({"deleted": "later"})]);
    server.post("/v1/feed", json!({"rings": ["no spaces"]})).is(422);
}

#[test]
fn one_node_of_five_thousand_costs_a_follower_under_two_kilobytes() {
    let (server, folder) = (Server::start(), Store::sqlite());
    let sidecar = folder.follow(&server.url, &["--log-level", "debug"]);
    for algorithm in ["ketama", "dubbo", "balanced"] {
        server.put(algorithm, json!({"algorithm": algorithm, "nodes": numbered("cache-", 5000)})).ok();
        let mut feed = news(&server, json!({"rings": [algorithm]})).skip(1);
        for (method, node, body) in [
            ("PUT", "new", "{}"),
            ("PATCH", "cache-7", r#"{"state": "down"}"#),
            ("DELETE", "cache-2500", ""),
            ("PUT", "cache-2500", "{}"),
        ] {
            server.send(method, &format!("{algorithm}/nodes/{node}"), body).ok();
            let bytes = json!(feed.next().unwrap()).to_string().len();
            assert!(bytes < 2000, "{algorithm}: {method} {node} took {bytes} bytes");
        }
        let read = |server: &Server| server.get(algorithm).headers.get("etag").cloned();
        eventually("the sidecar has it", || read(&sidecar) == read(&server));
    }
    assert!(!sidecar.log().contains("fetching the whole ring"));
}

fn followers_are_listed_until_they_leave_or_their_lease_ends(store: &Store) {
    let (server, folders) = (store.serve(), [(); 3].map(|()| Store::sqlite()));
    server.put("r", json!({"nodes": ["a"]})).ok();
    let versions_of = |kind: &str| -> Vec<u64> {
        let list = server.get("r/followers").ok();
        let followers = items(&list["followers"]).iter().filter(|follower| follower["kind"] == kind);
        let mut versions: Vec<_> = followers.map(|follower| follower["version"].as_u64().unwrap()).collect();
        versions.sort_unstable();
        versions
    };
    let [leaving, frozen] = [0, 1].map(|number| folders[number].follow(&server.url, &[]));
    let brief = folders[2].follow(&server.url, &["--lease-seconds=2"]);
    eventually("all are listed", || versions_of("sidecar") == [1, 1, 1] && versions_of("replica") == [1]);

    frozen.signal(Signal::STOP);
    server.put("r/nodes/b", json!({})).ok();
    eventually("one is behind", || versions_of("sidecar") == [1, 2, 2] && versions_of("replica") == [2]);
    eventually("the metrics say so", || {
        server.metric(r#"ringway_ring_followers_behind{ring="r",kind="sidecar"}"#) == Some(1.0)
    });
    leaving.stop();
    drop(brief);
    eventually("only the frozen one is left", || versions_of("sidecar") == [1]);

    let list = server.get("r/followers").ok();
    let id =
        items(&list["followers"]).iter().find(|follower| follower["version"] == 1).unwrap()["id"].as_str().unwrap();
    let listing = ringway().args(["followers", "r", "--url", &server.url]).output().unwrap().stdout;
    assert!(String::from_utf8(listing).unwrap().contains(id));
    server.delete(&format!("r/followers/{}", encoded(id))).is(204);
    server.delete(&format!("r/followers/{}", encoded(id))).problem(404, "follower_not_found", id);
    frozen.signal(Signal::CONT);
    eventually("it lists itself again", || versions_of("sidecar") == [2]);
}

#[test]
fn the_number_of_followers_is_bounded() {
    let server = Server::with(&["--max-followers=3"]);
    server.put("r", json!({})).ok();
    let report = json!({"kind": "library", "lease_seconds": 60, "number": 1, "rings": {"r": 1}});
    let replies: Vec<_> = (0..5).map(|i| server.put(&format!("/v1/followers/f{i}"), report.clone())).collect();
    assert_eq!(replies[4].body["code"], "too_many_followers");
    assert_eq!(server.put("/v1/followers/f0", report).ok(), json!({"accepted": true, "behind": []}));
}

#[test]
fn idle_feeds_cannot_crowd_out_requests() {
    let server = Server::with(&["--max-in-flight-mib=1"]);
    let open = |_| server.open("POST", "/v1/feed", json!({"rings": numbered("r", 200)}).to_string()).unwrap();
    let feeds: Vec<_> = (0..40).map(open).collect();
    assert_eq!([feeds[0].status(), feeds[39].status()], [200, 429]);
    server.put("r", json!({"nodes": numbered("n", 1000)})).ok();
}
