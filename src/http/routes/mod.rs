//! One module for each resource, with its documentation and handlers.

mod batches;
mod browser;
mod changes;
mod cursor;
mod document;
mod feed;
mod followers;
mod history;
mod key_page;
mod keys;
pub mod lookups;
mod nodes;
mod points;
mod rings;
mod service;
mod watch;

use std::borrow::Cow;
use std::sync::Arc;

use axum::http::{Method, Uri};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use browser::pages;

use super::App;
use super::problem::{Code, Problem};
use crate::ring::Quoted;

/// Each route is registered together with its entry in the OpenAPI document.
pub fn documented() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::default()
        .routes(routes!(lookups::lookup, batches::lookup_batch))
        .routes(routes!(lookups::lookup_list, batches::lookup_list_batch))
        .routes(routes!(batches::assign))
        .routes(routes!(lookups::route))
        .routes(routes!(points::get_points))
        .routes(routes!(rings::list_rings))
        .routes(routes!(rings::list_algorithms))
        .routes(routes!(rings::get_ring, rings::put_ring, rings::delete_ring))
        .routes(routes!(watch::watch_ring))
        .routes(routes!(nodes::list_nodes, nodes::change_nodes))
        .routes(routes!(nodes::get_node, nodes::put_node, nodes::patch_node, nodes::delete_node))
        .routes(routes!(nodes::heartbeat))
        .routes(routes!(changes::preview))
        .routes(routes!(changes::get_balance))
        .routes(routes!(changes::get_diff))
        .routes(routes!(history::get_history))
        .routes(routes!(history::rollback))
        .routes(routes!(keys::list_keys, keys::change_keys))
        .routes(routes!(keys::list_moves))
        .routes(routes!(followers::list_followers))
        .routes(routes!(followers::forget_follower))
        .routes(routes!(feed::open_feed))
        .routes(routes!(followers::report_follower, followers::remove_follower))
        .routes(routes!(service::health))
        .routes(routes!(service::readiness))
        .routes(routes!(service::metrics))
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
const DOUBTFUL: &str = "`confirmation_required`: the write looks like a mistake, and `force` is not true.";
const GONE: &str = "`version_gone`: that version is no longer kept.";
const NO_NODES: &str = "`no_nodes`: the ring has no node that can answer.";
const NOT_AS_EXPECTED: &str =
    "`precondition_failed`: `If-Match` or `If-None-Match` does not hold. Nothing was changed.";
