use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::document::{Document, WhenBusy};
use super::{GONE, IfMatch, IfNoneMatch, NOT_AS_EXPECTED, NOT_FOUND, VersionQuery};
use crate::http::auth::{Reader, Writer};
use crate::http::call::Call;
use crate::http::etag;
use crate::http::problem::{Problem, Result};
use crate::registry::{Condition, Operation};
use crate::rules::Change;
use crate::wire::{self, Ring, RingInput, RingList, RingSummary};
use crate::workers::Cost;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RemapQuery {
    /// Allows a change to a placement setting, which moves nearly every key.
    remap: Option<bool>,
}

/// List rings
///
/// Shows only the rings that the token covers.
#[utoipa::path(
    get, path = "/v1/rings", tag = "rings", operation_id = "listRings", security(("token" = ["read"])),
    responses((status = 200, description = "The rings.", body = RingList)),
)]
pub async fn list_rings(Call { app, token, .. }: Call<Reader>) -> Result<Response> {
    app.compute(Cost::writing(app.catalog.totals().rings), move |app| {
        let rings = app.catalog.list()?;
        let visible = rings.iter().filter(|snapshot| token.sees(&snapshot.name));
        let summaries =
            visible.map(|snapshot| RingSummary::new(&snapshot.name, snapshot.head.version, snapshot.definition()));
        app.answer(&RingList { rings: summaries.collect() })
    })
    .await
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
        None => Document::answer(&call.app, &snapshot, WhenBusy::Refuse).await,
    }
}

/// Create or change a ring
///
/// Fields that are left out keep their values. Sending the same ring again changes nothing, not even its version.
#[utoipa::path(
    put, path = "/v1/rings/{ring}", tag = "rings", operation_id = "putRing", security(("token" = ["write"])),
    params(RemapQuery, IfMatch, IfNoneMatch),
    request_body(content = RingInput, example = json!({"algorithm": "ketama", "nodes": [
        {"id": "cache-a", "address": "10.0.0.1:6379"}, {"id": "cache-b", "address": "10.0.0.2:6379"}, {"id": "cache-c", "address": "10.0.0.3:6379"},
    ]})),
    responses(
        (status = 200, description = "The ring as it now is.", body = Ring, headers(("ETag" = String))),
        (status = 201, description = "The new ring.", body = Ring, headers(("ETag" = String))),
        (status = 409, description = "`remap_required`: a placement setting would change, and `remap` is not true."),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn put_ring(call: Call<Writer, RemapQuery>) -> Result<Response> {
    let condition = match (etag::create_only(&call.headers)?, etag::if_match(&call.headers)) {
        (false, condition) => condition,
        (true, Condition::None) => Condition::Absent,
        (true, _) => return Err(Problem::invalid("If-Match and If-None-Match: * cannot both hold; send one")),
    };
    let name = call.ring.clone();
    let spec = call.parse(move |_, text| wire::parse::<RingInput>(text)?.into_spec_of(&name)).await?;
    let change = Change::Define { spec, remap: call.query.remap == Some(true) };
    let written = call.write(Operation::Change(change), condition).await?;
    let status = if written.created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Document::answer(&call.app, &written.snapshot, WhenBusy::Overdraw).await?).into_response())
}

/// Delete a ring
///
/// Its history and tracked keys go with it. A ring created later under the same name continues its count of versions.
#[utoipa::path(
    delete, path = "/v1/rings/{ring}", tag = "rings", operation_id = "deleteRing", security(("token" = ["write"])),
    params(IfMatch),
    responses((status = 204, description = "Deleted."), (status = 412, description = NOT_AS_EXPECTED)),
)]
pub async fn delete_ring(call: Call<Writer>) -> Result<StatusCode> {
    call.write(Operation::Delete, etag::condition(&call.headers)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
