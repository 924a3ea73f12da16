use std::fs;

use crate::support::*;

const ROLES: [&str; 3] = ["read", "member", "write"];

fn tokens_file(entries: &[(&str, &str, &str)]) -> String {
    let entry = |(name, role, rings): &(&str, &str, &str)| {
        format!("- {{name: {name}, token: secret-{name}, role: {role}, rings: [\"{rings}\"]}}\n")
    };
    format!("tokens:\n{}", entries.iter().map(entry).collect::<String>())
}

/// A server with a token for each role on the rings `team-*`, and its admin.
fn serve_with_tokens() -> (Server, Api, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, tokens_file(&ROLES.map(|role| (role, role, "team-*")))).unwrap();
    let server = Server::configured(|command| {
        command.env("RINGWAY_TOKENS_FILE", file.path()).env("RINGWAY_LOG_LEVEL", "trace");
        command.env("RINGWAY_ADMIN_TOKEN", "secret-admin\n").env("RINGWAY_READ_TOKEN", "secret-everywhere")
    });
    let admin = server.with_token("secret-admin");
    for ring in ["team-a", "private"] {
        admin.put(ring, json!({"nodes": [{"id": "n", "ttl_seconds": 600}]})).ok();
    }
    (server, admin, file)
}

#[test]
fn every_documented_route_holds_every_role_to_what_the_document_says() {
    let (server, admin, _file) = serve_with_tokens();
    let mut operations = 0;
    for (template, item) in server.get("/openapi.json").ok()["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let status = |api: &Api, ring: &str, valid: bool| {
                admin.put("team-a", json!({"nodes": [{"id": "n", "ttl_seconds": 600}]})).ok();
                let query = if !valid {
                    "?typo"
                } else if method == "get" && template.contains("lookup") {
                    "?key=k"
                } else {
                    ""
                };
                let path = template.replace("{ring}", ring).replace("{id}", "n") + query;
                api.with("ringway-key", "k")
                    .open(&method.to_uppercase(), &path, if valid { "{}" } else { "{" })
                    .unwrap()
                    .status()
                    .as_u16()
            };
            let Some(needed) = ROLES.iter().position(|role| operation["security"][0]["token"][0] == *role) else {
                assert!(["/healthz", "/readyz"].contains(&template.as_str()), "{template} is documented as open");
                assert_eq!(status(&server, "", true), 200);
                continue;
            };
            // The document itself could be wrong, so what may only read is listed apart from it.
            let needs_every_ring = template == "/v1/followers";
            assert!(!needs_every_ring || status(&admin, "", true) != 403);
            let only_reads = (method == "get" && !needs_every_ring)
                || ["/lookup", "/lookup-list", "/holders", "/assign", "/preview"]
                    .iter()
                    .any(|end| template.ends_with(end))
                || ["/v1/feed", "/v1/followers/{id}"].contains(&template.as_str());
            assert_eq!(needed == 0, only_reads, "{method} {template}");
            operations += 1;
            for valid in [true, false] {
                for stranger in
                    [&*server, &server.with_token("secret-"), &server.with("authorization", "Basic secret-admin")]
                {
                    assert_eq!(status(stranger, "team-a", valid), 401, "{method} {template}");
                }
                for (rank, role) in ROLES.iter().enumerate() {
                    let caller = server.with_token(&format!("secret-{role}"));
                    let answer = status(&caller, "team-a", valid);
                    assert!(
                        answer != 401 && (answer == 403) == (rank < needed || (needs_every_ring && valid)),
                        "{role} got {answer} from {method} {template}"
                    );
                    for ring in ["private", "missing"].into_iter().filter(|_| template.contains("{ring}")) {
                        assert_eq!(status(&caller, ring, valid), 403, "{role} reached {ring} by {method} {template}");
                    }
                }
            }
        }
    }
    assert!(operations >= 33);
    server.get("/v1/undocumented").problem(401, "unauthorized", "Bearer");
    server.send("POST", "team-a", "").is(401);
    for page in ["/", "/docs/"] {
        server.get(page).ok();
    }
    assert!(!server.log().contains("secret-"));
}

#[test]
fn a_caller_can_ask_what_its_token_may_do() {
    let (server, _, _file) = serve_with_tokens();
    for role in ROLES {
        let access = server.with_token(&format!("secret-{role}")).get("/v1/token").ok();
        assert_eq!(access, json!({"name": role, "role": role, "follower": false}));
    }
    let open = Server::start();
    assert_eq!(open.get("/v1/token").ok(), json!({"name": "anonymous", "role": "write", "follower": false}));
    let copies = Store::sqlite();
    let follower = copies.follow(&format!("http://{}", open.address()), &[]);
    assert_eq!(follower.get("/v1/token").ok()["follower"], true);
}

#[test]
fn a_token_sees_nothing_of_other_rings() {
    let (server, _, _file) = serve_with_tokens();
    for (token, rings) in [("secret-read", json!(["team-a"])), ("secret-everywhere", json!(["private", "team-a"]))] {
        let caller = server.with_token(token);
        assert_eq!(column(&caller.get("/v1/rings").ok()["rings"], "name"), rings);
        assert_eq!(caller.get("/metrics").ok().as_str().unwrap().contains("private"), rings[0] == "private");
    }
    server.with_token("secret-everywhere").delete("private").problem(403, "forbidden", "needs write");
}

#[test]
fn a_member_touches_only_nodes_with_a_ttl_and_history_names_it() {
    let (server, admin, _file) = serve_with_tokens();
    let member = server.with_token("secret-member");
    admin.put("team-a/nodes/fixed", json!({})).ok();
    member.put("team-a/nodes/mine", json!({"ttl_seconds": 60})).is(201);
    admin.patch("team-a/nodes/mine", json!({"state": "down"})).ok();
    for reply in [
        member.put("team-a/nodes/new", json!({})),
        member.put("team-a/nodes/fixed", json!({"ttl_seconds": 2})),
        member.put("team-a/nodes/mine", json!({"ttl_seconds": 0})),
        member.put("team-a/nodes/mine", json!({"state": "up"})),
        member.patch("team-a/nodes", json!({"remove": ["mine", "fixed"]})),
        member.post("team-a/nodes/fixed/heartbeat", json!({})),
        member.delete("team-a/nodes/fixed"),
        member.delete("team-a/nodes/mine"),
    ] {
        reply.problem(403, "forbidden", "member token");
    }
    member.post("team-a/nodes/mine/heartbeat", json!({})).is(204);
    member.delete("team-a/nodes/n").ok();
    assert_eq!(
        column(&member.get("team-a/history").ok()["versions"], "by"),
        json!(["member", "admin", "member", "admin", "admin"])
    );
}

#[test]
fn sighup_rotates_tokens_and_a_broken_file_changes_nothing() {
    let (server, admin, file) = serve_with_tokens();
    let works = |token: &str| server.with_token(token).get("team-a").status == 200;
    let [revoked, narrowed, mut kept] =
        ROLES.map(|role| server.with_token(&format!("secret-{role}")).watch("team-a").skip(1));

    for (round, broken) in
        ["", "tokens:\n- secret-oops: [", "tokens:\n- {name: x, token: y, role: secret-oops, rings: [a]}"]
            .into_iter()
            .enumerate()
    {
        fs::write(&file, broken).unwrap();
        server.signal(Signal::HUP);
        eventually("the failure is logged", || server.log().matches("not reloaded").count() > round);
        assert!(works("secret-read"));
    }
    let rotated = tokens_file(&[("new", "READ", "team-a"), ("member", "member", "elsewhere"), ("write", "write", "*")]);
    fs::write(&file, format!("\u{feff}{}", rotated.replace('\n', "\r\n"))).unwrap();
    server.signal(Signal::HUP);
    eventually("the new token works", || works("secret-new"));
    assert!(!works("secret-read"));
    admin.put("team-a", json!({"copies": 2})).ok();
    assert_eq!((revoked.count(), narrowed.count(), kept.next().unwrap().data["version"].as_u64()), (0, 0, Some(2)));

    fs::write(&file, "tokens: []").unwrap();
    let locked = Server::configured(|command| command.env("RINGWAY_TOKENS_FILE", file.path()));
    locked.get("/v1/rings").is(401);
    assert!(!server.log().contains("secret-"));
}

#[test]
fn unsafe_settings_stop_start_up() {
    let store = Store::sqlite();
    let open = || store.command(&["serve", "--listen", "0.0.0.0:0"]);
    assert!(failure_of(&mut open()).contains("RINGWAY_ADMIN_TOKEN"));
    assert!(failure_of(open().env("RINGWAY_READ_TOKEN", "t").env("RINGWAY_NO_AUTH", "false")).contains("admin token"));
    assert!(failure_of(store.command(&["serve"]).env("RINGWAY_ADMIN_TOKEN", " ")).contains("empty"));
    assert!(failure_of(open().env("RINGWAY_ADMIN_TOKEN", "t").env("RINGWAY_READ_TOKEN", "t")).contains("same"));
    assert!(!store.file().exists());
    Server::spawn(open().arg("--no-auth")).with("host", "ringway.example").put("r", json!({})).is(201);
}

#[test]
fn without_tokens_no_web_page_gets_in() {
    let server = Server::with(&["--allow-host", "dev.example"]);
    server.put("r", json!({"nodes": ["a"]})).ok();
    for (header, value) in [
        ("origin", "https://evil.example"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("sec-fetch-site", "cross-site"),
        ("host", "evil.example:7464"),
        ("host", "127.0.0.1.evil.example"),
    ] {
        let page = server.with(header, value);
        for reply in [page.get("r/lookup?key=k"), page.post("r/rollback", json!({"version": 1})), page.get("/metrics")]
        {
            reply.problem(403, "cross_origin", "no token");
        }
        page.get("/healthz").ok();
    }
    for host in ["localhost:7464", "ringway", "[::ffff:127.0.0.1]:7464", "127.0.0.2", "DEV.example"] {
        server.with("host", host).with("origin", &format!("http://{host}")).put("r", json!({})).ok();
    }
    server.with("sec-fetch-site", "cross-site").get("/docs/").ok();
}

#[test]
fn a_member_cannot_touch_down_or_undo_what_an_operator_set() {
    let (server, admin, _file) = serve_with_tokens();
    let member = server.with_token("secret-member");
    let down = json!({"state": "down", "ttl_seconds": 600});
    member.put("team-a/nodes/n", down.clone()).problem(403, "forbidden", "down");
    member.put("team-a/nodes/new", down).problem(403, "forbidden", "down");

    let drained =
        admin.patch("team-a/nodes/n", json!({"state": "down", "weight": 0, "zone": "z", "address": "h:1"})).ok();
    member.put("team-a/nodes/n", json!({"state": "up"})).problem(403, "forbidden", "down");
    member.delete("team-a/nodes/n").problem(403, "forbidden", "down");
    assert_eq!(member.put("team-a/nodes/n", json!({"ttl_seconds": 600})).ok(), drained);
}

#[test]
fn the_placeholder_in_the_manual_is_no_token() {
    assert!(
        failure_of(Store::sqlite().command(&["serve"]).env("RINGWAY_ADMIN_TOKEN", "REPLACE-ME-1"))
            .contains("placeholder")
    );
}

#[test]
fn the_feed_holds_only_the_rings_that_its_token_may_read() {
    let (server, _admin, _file) = serve_with_tokens();
    let folder = Store::sqlite();
    let sidecar =
        Server::spawn(folder.command(&["serve", "--follow", &server.url]).env("RINGWAY_FOLLOW_TOKEN", "secret-read"));
    eventually("ready", || sidecar.get("/readyz").status == 200);
    assert_eq!(column(&sidecar.get("/v1/rings").ok()["rings"], "name"), json!(["team-a"]));
}
