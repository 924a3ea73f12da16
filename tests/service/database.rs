//! PostgreSQL as people really set it up: with TLS, few privileges, standbys, and far away.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

use crate::support::*;

fn restart_with(database: &Postgres, settings: &str) {
    database.write("data/postgresql.auto.conf", settings);
    database.kill();
    database.resume();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_as_strict_as_the_url_asks_and_the_password_is_never_shown() {
    let store = Store::postgres();
    let database = store.database();
    let issue = |names: &[&str], is_ca| {
        let mut parameters = CertificateParams::new(Vec::from_iter(names.iter().map(|&name| name.to_owned()))).unwrap();
        parameters.is_ca = is_ca;
        let key = KeyPair::generate().unwrap();
        let pem = parameters.self_signed(&key).unwrap().pem();
        database.write("data/server.key", &key.serialize_pem());
        let file = database.write("data/server.crt", &pem);
        restart_with(database, "ssl = on\n");
        (file.display().to_string(), pem)
    };
    let serve = |url: String| {
        let mut command = store.command(&["serve", "--log-level=trace"]);
        command.env("RINGWAY_DATABASE_URL", url);
        command
    };
    let with = |query: &str| format!("{}?{query}", database.url());
    let refuses = |url: String, cause: &str| {
        let error = failure_of(&mut serve(url));
        assert!(error.contains(cause) && !error.contains(Postgres::PASSWORD), "no {cause:?} in {error}");
    };

    let (trusted, other) = issue(&["127.0.0.1"], IsCa::Ca(BasicConstraints::Unconstrained));
    let verified = with(&format!("sslmode=verify-full&sslrootcert={trusted}"));
    refuses(verified.clone(), "CA:FALSE");
    issue(&[], IsCa::NoCa);
    refuses(verified.clone(), "subjectAltName");

    database.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    issue(&["127.0.0.1"], IsCa::NoCa);
    for url in [verified, with("sslmode=require"), with(&format!("sslmode=require&sslrootcert={trusted}"))] {
        let server = Server::spawn(&mut serve(url));
        eventually("a write", || server.put("r", json!({})).status < 300);
        assert!(!server.log().contains(Postgres::PASSWORD));
    }
    let wrong = database.write("other.crt", &other).display().to_string();
    for mode in ["verify-full", "verify-ca", "require", "prefer"] {
        refuses(with(&format!("sslmode={mode}&sslrootcert={wrong}")), "cannot trust");
    }
    // The system's authorities count only while the URL names none.
    let public = Server::spawn(serve(with("sslmode=verify-full")).env("SSL_CERT_FILE", &trusted));
    eventually("a write", || public.put("r", json!({})).status < 300);
    for mode in ["verify-full", "verify-ca"] {
        let mut command = serve(with(&format!("sslmode={mode}&sslrootcert={wrong}")));
        assert!(failure_of(command.env("SSL_CERT_FILE", &trusted)).contains("cannot trust"));
    }
    for (url, cause) in [
        (with("ssl=true"), "sslmode=verify-full"),
        (with("ssl_mode=verify-full"), "\"ssl_mode\""),
        (with(&format!("sslpassword={}", Postgres::PASSWORD)), "would be ignored"),
        (with("sslmode=verify-full&sslrootcert=/no/such.crt"), "/no/such.crt"),
        (with("sslmode=verify-ca"), "no sslrootcert"),
        (with("sslmode=disable"), "pg_hba.conf"),
        (database.url().replace("@", "-wrong@"), "password"),
        (database.url().replace("ringway:", "ringway:5/"), "not valid"),
        (database.url().replace("postgres://", "mysql://"), "postgres://"),
    ] {
        refuses(url, cause);
    }
    let help = store.command(&["serve", "--help"]).output().unwrap().stdout;
    assert!(!String::from_utf8(help).unwrap().contains(Postgres::PASSWORD));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_migrated_schema_needs_no_right_to_create_and_only_unicode_will_do() {
    let store = Store::postgres();
    store.serve().stop();
    store.sql(
        "CREATE ROLE modest LOGIN PASSWORD 'p'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO modest",
    );
    let address = store.database().address();
    let server = store.serve_with(&["--database-url", &format!("postgres://modest:p@{address}/postgres")]);
    server.put("r", json!({"nodes": [{"id": "a", "ttl_seconds": 60}]})).ok();
    crate::heartbeats::beat(&server, "r", "a").is(204);

    store.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    let latin = format!("postgres://modest:p@{address}/latin");
    assert!(failure_of(&mut store.command(&["serve", "--database-url", &latin])).contains("LATIN1"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_on_a_read_only_server_answers_lookups_with_few_sessions() {
    let store = Store::postgres();
    store.serve().put("r", json!({"nodes": ["a", {"id": "t", "ttl_seconds": 600}]})).ok();
    restart_with(store.database(), "default_transaction_read_only = on\n");
    let server = store.serve();
    crate::heartbeats::beat(&server, "r", "t").problem(503, "store_unavailable", "read-only");
    let sessions = || store.sql("SELECT sessions FROM pg_stat_database WHERE datname = 'postgres'").unwrap();
    let before = sessions();
    sleep(Duration::from_secs(6));
    assert!(!server.get("r/lookup?key=k").headers.contains_key("ringway-staleness"));
    assert!(sessions() - before < 24, "{}", sessions() - before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn commits_that_wait_for_a_standby_stay_within_the_promised_connections() {
    let store = Store::postgres();
    let server = store.serve();
    store.sql("ALTER SYSTEM SET synchronous_standby_names = 'away'");
    store.sql("SELECT pg_reload_conf()::text");
    sleep(Duration::from_millis(500));
    for round in 0..3 {
        scope(|threads| {
            for ring in numbered(&format!("r{round}-"), 5) {
                let server = &server;
                threads.spawn(move || server.put(&ring, json!({})).is(503));
            }
        });
        sleep(Duration::from_secs(1));
    }
    let others =
        "SELECT COUNT(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    assert!(store.sql(others) <= Some(6), "{:?}", store.sql(others));
    store.sql("ALTER SYSTEM RESET synchronous_standby_names");
    store.sql("SELECT pg_reload_conf()::text");
    eventually("writes work again", || server.put("later", json!({})).status < 300);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_distant_replica_does_not_make_writes_fail_on_a_near_one() {
    let store = Store::postgres();
    let near = store.serve();
    near.put("r", json!({"nodes": ["a"]})).ok();
    let (far, _link) = store.serve_over(Duration::from_millis(300));
    scope(|threads| {
        let slow_write = threads.spawn(|| far.put("r/nodes/far", json!({})).is(201));
        for number in (0..).take_while(|_| !slow_write.is_finished()) {
            near.put(&format!("r/nodes/near-{number}"), json!({})).is(201);
            sleep(Duration::from_millis(200));
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn many_large_rings_load_over_a_narrow_link() {
    let store = Store::postgres();
    let node = |id| json!({"id": id, "meta": {"k": "v".repeat(1000)}});
    let (near, ring) = (store.serve(), json!({"points": 4, "nodes": Vec::from_iter((0..3000).map(node))}));
    for name in ["a", "b", "c"] {
        near.put(name, ring.clone()).ok();
    }
    let link = Link::to(&store.database().address(), Duration::ZERO);
    link.narrow_to(1_500_000);
    let far = store.serve_with(&["--database-url", &Postgres::url_at(&link.address)]);
    assert_eq!(far.get("/v1/rings").ok(), near.get("/v1/rings").ok());
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn three_busy_replicas_fit_the_default_pool_of_pgbouncer() {
    let store = Store::postgres();
    let (_pooler, url) = store.database().pooler("");
    let replicas = [(); 3].map(|()| store.serve_with(&["--database-url", &url]));
    scope(|threads| {
        for (ring, replica) in numbered("r", 36).into_iter().zip(replicas.iter().cycle()) {
            threads.spawn(move || {
                replica.put(&ring, json!({"nodes": [{"id": "a", "ttl_seconds": 60}]})).is(201);
                replica.get(&format!("{ring}/history")).ok();
            });
        }
    });
    for replica in &replicas {
        eventually("each replica has the ring", || replica.get("r1/lookup?key=k").status == 200);
        crate::heartbeats::beat(replica, "r1", "a").is(204);
    }
    let others =
        "SELECT COUNT(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    assert!(store.sql(others) <= Some(18), "{:?}", store.sql(others));
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn only_a_sign_of_life_commits_without_waiting_for_a_standby() {
    let store = Store::postgres();
    let server = store.serve();
    server.put("r", json!({"nodes": [{"id": "a", "ttl_seconds": 600}]})).ok();
    crate::heartbeats::beat(&server, "r", "a").is(204);

    // Every client of this pooler gets the same session, with whatever the others have set in it.
    let (_pooler, url) = store.database().pooler("pool_mode = transaction\ndefault_pool_size = 1\n");
    let pooled = store.serve_with(&["--database-url", &format!("{url}?statement-cache-capacity=0")]);
    assert_eq!(store.database().psql(&url, "SHOW synchronous_commit"), "on\n");
    drop(pooled);

    store.sql("ALTER SYSTEM SET synchronous_standby_names = 'away'");
    store.sql("SELECT pg_reload_conf()::text");
    sleep(Duration::from_millis(300));
    let seen = || store.sql("SELECT MAX(seen) FROM listeners");
    let before = seen();
    eventually("it gives another sign of life", || seen() > before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_large_ring_is_written_over_a_narrow_link() {
    let store = Store::postgres();
    let (far, link) = store.serve_over(Duration::ZERO);
    link.narrow_to(400_000);
    let node = |id| json!({"id": id, "meta": {"k": "v".repeat(1000)}});
    far.put("r", json!({"points": 4, "nodes": Vec::from_iter((0..1500).map(node))})).is(201);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_that_holds_up_heartbeats_on_one_replica_stops_expiry_on_the_other() {
    let store = Store::postgres();
    let (stuck, other) = (store.serve(), store.serve());
    stuck.put("r", json!({"nodes": ["a", "b", {"id": "t", "ttl_seconds": 3}]})).ok();
    store.sql("ALTER SYSTEM SET synchronous_standby_names = 'away'");
    store.sql("SELECT pg_reload_conf()::text");
    sleep(Duration::from_millis(300));
    // Another ring's, so that it locks no lease that the expiry would need.
    stuck.put("other", json!({})).is(503);
    sleep(Duration::from_secs(2));
    store.sql("ALTER SYSTEM RESET synchronous_standby_names");
    store.sql("SELECT pg_reload_conf()::text");
    crate::heartbeats::beat(&other, "r", "t").is(204);
    assert_eq!(other.get("r").ok()["version"], 1);
}
