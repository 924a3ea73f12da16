//! Keeping nodes with a TTL alive.

use axum::http::StatusCode;
use axum::response::Response;

use crate::http::auth::Member;
use crate::http::call::Call;
use crate::http::etag;
use crate::http::problem::Result;
use crate::rules;
use crate::wire::{self, Heartbeats, HeartbeatsRecorded};

/// Send a heartbeat
///
/// A node with `ttl_seconds` must send one within that time, to any replica, or it expires. The next
/// one brings it back with the same keys. A heartbeat never overrides `down`.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/nodes/{id}/heartbeat", tag = "nodes", operation_id = "heartbeat", security(("token" = ["member"])),
    responses(
        (status = 204, description = "Recorded, durably."),
        (status = 404, description = "`node_not_found`: register again. `ring_not_found`: there is no such ring."),
    ),
)]
pub async fn heartbeat(call: Call<Member>) -> Result<StatusCode> {
    let heartbeats = &call.app.registry()?.heartbeats;
    match heartbeats.beat(&call.ring, std::slice::from_ref(&call.id), call.token.author().scope).await?.pop() {
        Some(id) => Err(rules::Error::NodeNotFound(id).into()),
        None => Ok(StatusCode::NO_CONTENT),
    }
}

/// Send heartbeats for many nodes
///
/// For a program that checks nodes, as `ringway sync` does. It can also report nodes that have failed or left.
/// Those expire, unless no node would be left to answer.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/heartbeats", tag = "nodes", operation_id = "heartbeats", security(("token" = ["member"])),
    request_body(content = Heartbeats, example = json!({"alive": ["cache-a", "cache-b"], "failing": ["cache-c"]})),
    responses((status = 200, description = "Recorded, durably.", body = HeartbeatsRecorded, headers(("ETag" = String)))),
)]
pub async fn heartbeats(call: Call<Member>) -> Result<Response> {
    let Heartbeats { alive, failing, gone } = call.parse(|_, text| wire::parse(text)).await?;
    let [alive, failing, gone] = [alive, failing, gone].map(Option::unwrap_or_default);
    let (heartbeats, author) = (&call.app.registry()?.heartbeats, call.token.author());
    let missing = heartbeats.beat(&call.ring, &alive, author.scope).await?;
    heartbeats.eject(&call.ring, &failing, &gone, author).await?;
    let head = call.app.catalog.read(&call.ring, |snapshot| snapshot.head)?;
    Ok(etag::with_etag(call.account.answer_write(&HeartbeatsRecorded { missing, version: head.version })?, head))
}
