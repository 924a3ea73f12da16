//! What `balance` hashes, and what else has a say in that.

use anyhow::ensure;

use crate::proxies::harmless::{Names, shown};

const NO_HASH: Names = Names("roundrobin static-rr leastconn first random* sticky");
const HASHES: Names = Names("uri url_param hdr source rdp-cookie hash");
/// The methods and sample fetches that read a request's URL.
const OF_THE_URL: Names = Names("uri url* path* query base*");
/// Those that read some other part of an HTTP request.
const OF_HTTP: Names = Names("hdr* req.hdr* req.fhdr* cook* req.cook* req.body* capture.req.* method http_auth*");
const REWRITES_THE_URL: Names = Names("set-path* set-query set-uri replace-path* replace-uri normalize-uri");
const REWRITES_A_HEADER: Names = Names("set-header add-header del-header replace-header replace-value");

/// The words after `balance`, with a space between them.
#[derive(Clone, Copy)]
pub struct Balance<'a>(pub &'a str);

impl<'a> Balance<'a> {
    pub const DEFAULT: &'static str = "hash pathq";
    pub const SOURCE: &'static str = "source";

    pub fn method(self) -> &'a str {
        names_in(self.0).next().unwrap_or_default()
    }

    /// `None` if the method is not known.
    pub fn hashes(self) -> Option<bool> {
        let method = self.method();
        (HASHES.has(method) || NO_HASH.has(method)).then(|| HASHES.has(method))
    }

    pub fn needs_http(self) -> bool {
        OF_THE_URL.has(self.fetch()) || OF_HTTP.has(self.fetch())
    }

    pub fn check_mode(self, mode: &str) -> anyhow::Result<()> {
        ensure!(
            mode == "http" || !self.needs_http(),
            "{} needs `mode http`, and in {} HAProxy takes the servers in turn",
            shown(&format!("balance {}", self.0)),
            shown(&format!("mode {mode}"))
        );
        Ok(())
    }

    /// The parts of a request that it may read, named as [`rewritten_by`] names them.
    pub fn inputs(self) -> impl Iterator<Item = String> {
        let whole = match self.fetch() {
            Self::SOURCE => "src",
            fetch if OF_THE_URL.has(fetch) => "url",
            fetch if fetch.contains("cook") => "cookie",
            fetch => fetch,
        };
        names_in(self.0).chain([whole]).map(str::to_ascii_lowercase)
    }

    /// The method, or under `hash` the sample fetch.
    fn fetch(self) -> &'a str {
        names_in(self.0).find(|&name| name != "hash").unwrap_or_default()
    }
}

/// The part of a request that a directive changes before it is hashed: `url`, `src`, or a header's or variable's name.
pub fn rewritten_by(words: &[&str]) -> Option<String> {
    let part = match *words {
        ["option", "forwardfor", ..] => "x-forwarded-for",
        ["http-request", action, ..] if REWRITES_THE_URL.has(action) => "url",
        ["http-request", action, header, ..] if REWRITES_A_HEADER.has(action) => header,
        ["http-request", action, ..] | ["tcp-request", _, action, ..] => match action {
            "set-src" => "src",
            _ if action.starts_with("set-var") => names_in(action).nth(1)?,
            _ => return None,
        },
        _ => return None,
    };
    Some(part.to_ascii_lowercase())
}

fn names_in(expression: &str) -> impl Iterator<Item = &str> {
    expression.split([' ', '(', ')', ',']).filter(|name| !name.is_empty())
}
