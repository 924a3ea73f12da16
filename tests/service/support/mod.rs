mod http;
mod link;
mod postgres;
mod process;
mod server;

pub use std::thread::{scope, sleep};
pub use std::time::{Duration, Instant};

pub use http::{Api, Reply};
pub use link::Link;
pub use postgres::Postgres;
pub use process::{Process, free_port};
use ringway::ring::Ring;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use server::{Server, Store, failure_of, ringway};

/// Runs each of these functions of a [`Store`] once on SQLite and once on PostgreSQL.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                super::$test(&crate::support::Store::sqlite())
            })*
        }
        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                super::$test(&crate::support::Store::postgres())
            })*
        }
    };
}

#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    within(Duration::from_secs(20), what, holds);
}

#[track_caller]
pub fn within(limit: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !holds() {
        assert!(Instant::now() < deadline, "not within {limit:?}: {what}");
        sleep(Duration::from_millis(20));
    }
}

pub fn numbered(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|i| format!("{prefix}{i}")).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

pub fn column(list: &Value, field: &str) -> Value {
    items(list).iter().map(|item| item[field].clone()).collect()
}

pub fn encoded(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

/// The owners of keys in a default ring with these nodes, built from nothing.
pub fn fresh_owners(nodes: &Value, keys: &[String]) -> Value {
    let ring = Ring::new("ketama", items(nodes).iter().map(|node| node["id"].as_str().unwrap())).unwrap();
    keys.iter().map(|key| &*ring.node(ring.owner(key.as_bytes()).unwrap()).id).collect()
}

/// An id that the algorithm takes with no doubt.
pub fn id_under(algorithm: &str, number: u32) -> String {
    if algorithm == "haproxy" { number.to_string() } else { format!("node-{number}:80") }
}
