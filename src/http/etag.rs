//! A version's ETag, and the conditions that requests put on it.

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::problem::{Problem, Result};
use crate::registry::Condition;
use crate::ring::Head;

pub fn with_etag(mut response: Response, head: Head) -> Response {
    if let Ok(value) = HeaderValue::try_from(format!("\"{}\"", head.tag())) {
        response.headers_mut().insert(header::ETAG, value);
    }
    response
}

/// The 304 for a client that has this version already.
pub fn not_modified(headers: &HeaderMap, head: Head) -> Option<Response> {
    let held =
        |text: &str| text == "*" || parse(text.strip_prefix("W/").unwrap_or(text)) == Some((head.version, head.digest));
    listed(headers, header::IF_NONE_MATCH).any(held).then(|| with_etag(StatusCode::NOT_MODIFIED.into_response(), head))
}

/// What `If-Match` asks. A tag that is weak or not ours matches nothing.
pub fn if_match(headers: &HeaderMap) -> Condition {
    match listed(headers, header::IF_MATCH).collect::<Vec<_>>().as_slice() {
        [] => Condition::None,
        ["*"] => Condition::Present,
        tags => Condition::At(tags.iter().copied().filter_map(parse).collect()),
    }
}

/// The condition of a write that cannot create anything.
pub fn condition(headers: &HeaderMap) -> Result<Condition> {
    match create_only(headers)? {
        true => Err(Problem::invalid("If-None-Match: * means create only, so it goes only with PUT and rollback")),
        false => Ok(if_match(headers)),
    }
}

/// The condition of a write that may create the ring.
pub fn creating_condition(headers: &HeaderMap) -> Result<Condition> {
    match (create_only(headers)?, if_match(headers)) {
        (false, condition) => Ok(condition),
        (true, Condition::None) => Ok(Condition::Absent),
        (true, _) => Err(Problem::invalid("If-Match and If-None-Match: * cannot both hold; send one")),
    }
}

/// Whether a write carries `If-None-Match: *`.
pub fn create_only(headers: &HeaderMap) -> Result<bool> {
    match listed(headers, header::IF_NONE_MATCH).collect::<Vec<_>>().as_slice() {
        [] => Ok(false),
        ["*"] => Ok(true),
        _ => Err(Problem::invalid(
            "on a write, If-None-Match takes only *, meaning create only; use If-Match with an ETag",
        )),
    }
}

fn listed(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().flat_map(|value| value.to_str().unwrap_or_default().split(',')).map(str::trim)
}

/// The quotes are optional, since shells so often eat them.
fn parse(text: &str) -> Option<(u64, i64)> {
    let (version, digest) = text.trim_matches('"').split_once('-')?;
    Some((version.parse().ok()?, i64::from_str_radix(digest, 16).ok()?))
}
