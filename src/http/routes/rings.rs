use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::document;
use super::{GONE, IfMatch, IfNoneMatch, NOT_AS_EXPECTED, NOT_FOUND, VersionQuery, timestamp};
use crate::http::auth::{Reader, Writer};
use crate::http::call::Call;
use crate::http::etag;
use crate::http::memo::WhenBusy;
use crate::http::problem::Result;
use crate::http::writes::ForceQuery;
use crate::registry::Operation;
use crate::ring::Algorithm;
use crate::rules::Change;
use crate::wire::{self, AlgorithmList, DeletedRing, Ring, RingInput, RingList, RingSummary};
use crate::workers::Cost;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RemapQuery {
    /// Allows a change to a placement setting, which moves nearly every key.
    remap: Option<bool>,
    /// Go ahead with a write that looks like a mistake. A preview lists the `doubts`.
    force: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RingsQuery {
    /// Also list the deleted rings that are still kept.
    deleted: Option<bool>,
}

/// List rings
///
/// Shows only the rings that the token covers.
#[utoipa::path(
    get, path = "/v1/rings", tag = "rings", operation_id = "listRings", security(("token" = ["read"])),
    params(RingsQuery),
    responses((status = 200, description = "The rings.", body = RingList)),
)]
pub async fn list_rings(Call { app, account, token, query, .. }: Call<Reader, RingsQuery>) -> Result<Response> {
    let deleted = match query.deleted {
        Some(true) => Some(app.registry()?.past.deleted().await?),
        _ => None,
    };
    let cost = Cost::writing(app.catalog.totals().rings + deleted.as_ref().map_or(0, Vec::len));
    account
        .compute(cost, move |account| {
            let rings = account.catalog.list()?.into_iter().filter(|ring| token.sees(&ring.name));
            let rings = rings.map(|ring| RingSummary::new(&ring.name, ring.head.version, ring.definition())).collect();
            let deleted = deleted.map(|deleted| {
                let visible = deleted.into_iter().filter(|ring| token.sees(&ring.name));
                visible
                    .map(|ring| DeletedRing { name: ring.name, version: ring.version, at: timestamp(ring.unix_millis) })
                    .collect()
            });
            account.answer(&RingList { rings, deleted })
        })
        .await
}

/// List algorithms
///
/// Each comes with the settings and the weights that it takes.
#[utoipa::path(
    get, path = "/v1/algorithms", tag = "rings", operation_id = "listAlgorithms", security(("token" = ["read"])),
    responses((status = 200, description = "The algorithms.", body = AlgorithmList)),
)]
pub async fn list_algorithms(call: Call<Reader>) -> Result<Response> {
    call.account
        .answer(&AlgorithmList { algorithms: Algorithm::ALL.iter().map(|&algorithm| algorithm.into()).collect() })
}

/// Read a ring
///
/// The answer can be sent back to `PUT` as it is.
#[utoipa::path(
    get, path = "/v1/rings/{ring}", tag = "rings", operation_id = "getRing", security(("token" = ["read"])),
    params(VersionQuery, IfNoneMatch),
    responses(
        (status = 200, description = "The ring.", body = Ring, headers(("ETag" = String))),
        (status = 304, description = "The ring is still as `If-None-Match` says."),
        (status = 404, description = NOT_FOUND),
        (status = 410, description = GONE),
    ),
)]
pub async fn get_ring(call: Call<Reader, VersionQuery>) -> Result<Response> {
    let snapshot = call.snapshot(call.query.version).await?;
    match etag::not_modified(&call.headers, snapshot.head) {
        Some(response) => Ok(response),
        None => document::answer(&call.account, &snapshot, WhenBusy::Refuse).await,
    }
}

/// Create or change a ring
///
/// Fields that are left out keep their values. Sending the same ring again changes nothing, not even its version.
#[utoipa::path(
    put, path = "/v1/rings/{ring}", tag = "rings", operation_id = "putRing", security(("token" = ["write"])),
    params(RemapQuery, IfMatch, IfNoneMatch),
    request_body(content = RingInput, example = json!({"mode": "cache", "algorithm": "ketama", "nodes": [
        {"id": "cache-a", "address": "10.0.0.1:6379"}, {"id": "cache-b", "address": "10.0.0.2:6379"}, {"id": "cache-c", "address": "10.0.0.3:6379"},
    ]})),
    responses(
        (status = 200, description = "The ring as it now is.", body = Ring, headers(("ETag" = String))),
        (status = 201, description = "The new ring.", body = Ring, headers(("ETag" = String))),
        (status = 409, description = "`remap_required`: a placement setting would change, and `remap` is not true. `confirmation_required`: the write looks like a mistake, and `force` is not true. `handoff_required`: it could move a data ring's keys. `handoff_under_way`: it would move keys during a handoff."),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn put_ring(call: Call<Writer, RemapQuery>) -> Result<Response> {
    let condition = etag::creating_condition(&call.headers)?;
    let name = call.ring.clone();
    let spec = call.parse(move |_, text| wire::parse::<RingInput>(text)?.into_spec_of(&name)).await?;
    let change = Change::Define { spec, remap: call.query.remap == Some(true) };
    let written = call.write(Operation::Change(change), condition, call.query.force).await?;
    let status = if written.created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, document::answer(&call.account, &written.snapshot, WhenBusy::Overdraw).await?).into_response())
}

/// Delete a ring
///
/// It is kept, with its history and tracked keys, for 24 hours by default, and a rollback to any of its versions
/// brings it back. A ring created later under the same name continues its count of versions.
#[utoipa::path(
    delete, path = "/v1/rings/{ring}", tag = "rings", operation_id = "deleteRing", security(("token" = ["write"])),
    params(ForceQuery, IfMatch),
    responses(
        (status = 204, description = "Deleted.", headers(("ETag" = String, description = "That of its last version."))),
        (status = 409, description = "`confirmation_required`: it is a data ring, and `force` is not true."),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn delete_ring(call: Call<Writer, ForceQuery>) -> Result<Response> {
    let written = call.write(Operation::Delete, etag::condition(&call.headers)?, call.query.force).await?;
    Ok(etag::with_etag(StatusCode::NO_CONTENT.into_response(), written.snapshot.head))
}

/// Confirm a data ring
///
/// After a restore or an undelete, a data ring gives no holders, since its data may have moved on. This says that the
/// keys are where the ring places them. On any other ring it changes nothing.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/confirm", tag = "rings", operation_id = "confirmRing", security(("token" = ["write"])),
    params(IfMatch),
    responses(
        (status = 200, description = "The ring as it now is.", body = Ring, headers(("ETag" = String))),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn confirm_ring(call: Call<Writer>) -> Result<Response> {
    let written = call.write(Operation::Change(Change::Confirm), etag::condition(&call.headers)?, None).await?;
    document::answer(&call.account, &written.snapshot, WhenBusy::Overdraw).await
}
