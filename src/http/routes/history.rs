use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;

use super::cursor::{Cursor, page_limit};
use super::document;
use super::{DOUBTFUL, GONE, IfMatch, IfNoneMatch, NOT_AS_EXPECTED, NOT_FOUND, timestamp};
use crate::http::auth::{Reader, Writer};
use crate::http::call::Call;
use crate::http::etag;
use crate::http::memo::WhenBusy;
use crate::http::problem::Result;
use crate::http::writes::ForceQuery;
use crate::registry::Operation;
use crate::store::VersionKind;
use crate::wire::{self, History, HistoryEntry, Ring, RollbackRequest};
use crate::workers::Cost;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Only operators' changes: leave out nodes with a TTL that registered, left, expired or came back.
    operators: Option<bool>,
    /// The most versions on a page; 1,000 if left out.
    #[param(minimum = 1, maximum = 10000)]
    limit: Option<u64>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// List a ring's versions
///
/// By default the last 100 versions that callers made are kept, and all of the last 24 hours within 32 MiB.
/// Nodes that register, expire and come back push none of the others out.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/history", tag = "changes", operation_id = "getHistory", security(("token" = ["read"])),
    params(HistoryQuery),
    responses((status = 200, description = "The versions.", body = History)),
)]
pub async fn get_history(call: Call<Reader, HistoryQuery>) -> Result<Response> {
    let limit = page_limit(call.query.limit)?;
    let cursor = Cursor::<0>::decode(call.query.after.as_deref())?;
    let newest = cursor.and_then(|cursor| cursor.place.try_into().ok()).map_or(u64::MAX, u64::from_be_bytes);
    let snapshot = call.app.fresh(&call.ring).await?;
    let kind = (call.query.operators == Some(true)).then_some(VersionKind::Operator);
    let mut entries =
        call.app.registry()?.past.history(&snapshot, kind, newest.min(snapshot.head.version) + 1, limit + 1).await?;

    let beyond = entries.split_off(limit.min(entries.len()));
    let next = beyond.first().map(|entry| Cursor { heads: [], place: entry.version.to_be_bytes().into() }.encode());
    let versions = entries.into_iter().map(|entry| HistoryEntry {
        version: entry.version,
        at: timestamp(entry.unix_millis),
        by: entry.author,
        summary: entry.summary,
        previous: entry.previous,
    });
    call.account
        .compute(Cost::writing(versions.len()), |account| {
            account.answer(&History { versions: versions.collect(), next })
        })
        .await
}

/// Roll back
///
/// Makes a new version with an earlier one's definition, and needs no `remap`. Nodes whose heartbeats have
/// stopped stay expired. A version of a deleted ring that is still kept brings that ring back, with its history
/// and tracked keys; any ring created under the name since is then the deleted one.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/rollback", tag = "changes", operation_id = "rollback", security(("token" = ["write"])),
    params(ForceQuery, IfMatch, IfNoneMatch),
    request_body(content = RollbackRequest, example = json!({"version": 1})),
    responses(
        (status = 200, description = "The ring as it now is.", body = Ring, headers(("ETag" = String))),
        (status = 409, description = DOUBTFUL),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE), (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn rollback(call: Call<Writer, ForceQuery>) -> Result<Response> {
    let RollbackRequest { version } = call.parse(|_, text| wire::parse(text)).await?;
    let written =
        call.write(Operation::Rollback(version), etag::creating_condition(&call.headers)?, call.query.force).await?;
    document::answer(&call.account, &written.snapshot, WhenBusy::Overdraw).await
}
