//! One module for each resource, with its documentation and handlers.

mod batches;
mod browser;
mod changes;
mod cursor;
mod document;
mod feed;
mod followers;
mod handoff;
mod heartbeats;
mod history;
mod holders;
mod key_page;
mod keys;
pub mod lookups;
mod nodes;
mod points;
mod rings;
mod service;
mod token;
mod watch;

use std::borrow::Cow;
use std::sync::Arc;

use axum::handler::Handler;
use axum::http::{Method, Uri};
use axum::routing::{MethodFilter, MethodRouter, on};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa::openapi::HttpMethod;

pub use browser::pages;

use super::App;
use super::problem::{Code, Problem};
use crate::ring::Quoted;

/// One method on one path.
pub struct Operation {
    pub method: Method,
    pub path: String,
    pub handler: MethodRouter<Arc<App>>,
}

/// Makes both the routes and their entries in the OpenAPI document from one list, so that they cannot
/// differ. The document takes megabytes, and is built only when it is asked for.
macro_rules! operations {
    ($($module:ident::$handler:ident,)*) => {
        #[derive(utoipa::OpenApi)]
        #[openapi(paths($($module::$handler),*))]
        pub struct Documented;

        pub fn operations() -> Vec<Operation> {
            pastey::paste! { vec![$(operation::<$module::[<__path_ $handler>], _>($module::$handler)),*] }
        }
    };
}

operations! {
    lookups::lookup, batches::lookup_batch,
    lookups::lookup_list, batches::lookup_list_batch,
    holders::holders, batches::holders_batch,
    batches::assign,
    lookups::route,
    points::get_points,
    rings::list_rings,
    rings::list_algorithms,
    rings::get_ring, rings::put_ring, rings::delete_ring,
    rings::confirm_ring,
    watch::watch_ring,
    nodes::list_nodes, nodes::change_nodes,
    nodes::get_node, nodes::put_node, nodes::patch_node, nodes::delete_node,
    heartbeats::heartbeat, heartbeats::heartbeats,
    changes::preview,
    changes::get_balance,
    changes::get_diff,
    history::get_history,
    history::rollback,
    handoff::get_handoff, handoff::begin_handoff,
    handoff::advance_handoff,
    handoff::back_handoff,
    handoff::list_handoff_moves,
    keys::list_keys, keys::change_keys,
    keys::list_moves,
    followers::list_followers,
    followers::forget_follower,
    feed::open_feed,
    followers::list_all_followers, followers::purge_followers,
    followers::report_follower, followers::remove_follower,
    token::get_token,
    service::health,
    service::readiness,
    service::metrics,
}

fn operation<Entry: utoipa::Path, T: 'static>(handler: impl Handler<T, Arc<App>>) -> Operation {
    let (method, filter) = match Entry::methods().first() {
        Some(HttpMethod::Put) => (Method::PUT, MethodFilter::PUT),
        Some(HttpMethod::Post) => (Method::POST, MethodFilter::POST),
        Some(HttpMethod::Patch) => (Method::PATCH, MethodFilter::PATCH),
        Some(HttpMethod::Delete) => (Method::DELETE, MethodFilter::DELETE),
        _ => (Method::GET, MethodFilter::GET),
    };
    Operation { method, path: Entry::path(), handler: on(filter, handler) }
}

/// The name of the ring that a path is under, and the rest of the path.
#[inline]
pub fn split_ring_path(path: &str) -> Option<(Cow<'_, str>, &str)> {
    let path = path.strip_prefix("/v1/rings/")?;
    let (name, rest) = path.split_at(path.bytes().position(|byte| byte == b'/').unwrap_or(path.len()));
    Some((percent_encoding::percent_decode_str(name).decode_utf8().ok()?, rest))
}

pub async fn no_such_route(uri: Uri) -> Problem {
    let detail =
        format!("there is no route {}; /docs lists them, and a / in a name or id is written %2F", Quoted(uri.path()));
    Problem::new(Code::NotFound, detail)
}

pub async fn no_such_method(method: Method, uri: Uri) -> Problem {
    let (path, method) = (Quoted(uri.path()), Quoted(method.as_str()));
    Problem::new(Code::MethodNotAllowed, format!("{path} does not take {method}; the Allow header lists what it takes"))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct VersionQuery {
    /// Answer as this past version did.
    version: Option<u64>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "documents a header")]
struct IfMatch {
    /// The ring's ETag. The write happens only if the ring is still at that version.
    #[param(rename = "If-Match")]
    if_match: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "documents a header")]
struct IfNoneMatch {
    /// On a read, an ETag: the answer is 304 if the ring is still at that version. On a `PUT` or a rollback, `*`: create only.
    #[param(rename = "If-None-Match")]
    if_none_match: Option<String>,
}

/// A time on the database's clock, as RFC 3339 writes it.
fn timestamp(unix_millis: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(unix_millis).unwrap_or_default())
}

const NOT_FOUND: &str = "`ring_not_found`, `node_not_found` or `version_not_found`.";
const DOUBTFUL: &str = "`confirmation_required`: the write looks like a mistake, and `force` is not true. \
    `handoff_required`: it could move a data ring's keys. `handoff_under_way`: it would move keys during a handoff.";
const GONE: &str = "`version_gone`: that version is no longer kept.";
const NO_NODES: &str = "`no_nodes`: the ring has no node that can answer.";
const NOT_AS_EXPECTED: &str =
    "`precondition_failed`: `If-Match` or `If-None-Match` does not hold. Nothing was changed.";
