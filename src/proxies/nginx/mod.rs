//! nginx's `upstream` blocks.

mod dump;
mod read;
mod syntax;
mod write;

pub use read::read;
pub use write::write;

use super::harmless::Names;

const DEFAULT_KEY: &str = "$request_uri";
/// The ways of choosing a server. The last one given is the one that counts.
const METHODS: Names = Names("hash ip_hash least_conn least_time random fair");
/// The `check` ones are those of the usual module for health checks.
const HARMLESS: Names = Names(
    "zone keepalive keepalive_requests keepalive_time keepalive_timeout queue resolver resolver_timeout
     check check_http_send check_http_expect_alive check_keepalive_requests check_fastcgi_param",
);
