//! Changing a ring in phases, so that its data can move while it serves.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::changes::operation_of;
use super::cursor::Cursor;
use super::key_page::Page;
use super::keys::{self, for_each_move};
use super::{GONE, IfMatch, NOT_AS_EXPECTED, NOT_FOUND};
use crate::catalog::{HoldersRefused, Snapshot};
use crate::http::auth::{Reader, Writer};
use crate::http::call::Call;
use crate::http::etag;
use crate::http::problem::{Code, Problem, Result};
use crate::http::writes::ForceQuery;
use crate::registry::{Operation, Progress, Write};
use crate::ring::{Phase, Ring};
use crate::rules;
use crate::rules::handoff::{Direction, Step};
use crate::wire::{
    self, DEFAULT_SETTLE_SECONDS, Encoding, Handoff, HandoffMovePage, HandoffRequest, PreviewRequest, Side, StepRequest,
};
use crate::workers::Cost;

const NO_HANDOFF: &str = "`no_handoff`: the ring has none. `ring_not_found`: there is no such ring.";
const CANNOT_STEP: &str = "`not_settled`: wait, and repeat it. `wrong_phase`: it is not in `from`, or there is no way back. \
    `no_nodes`: the side that would be read has no node that can answer. `holder_out`: the step leads to deleting, \
    and a data ring's side to be kept has an expired holder of keys that move.";

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BeginQuery {
    /// Allow a change of the algorithm or its settings, which moves nearly every key.
    remap: Option<bool>,
    /// Go ahead with a change that looks like a mistake. A preview lists the `doubts`.
    force: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MovesQuery {
    /// Write every key this way. If left out, only a key that is not text is encoded, in `base64`.
    encoding: Option<Encoding>,
    /// The most keys on a page; 1,000 if left out.
    #[param(minimum = 1, maximum = 10000)]
    limit: Option<u64>,
    /// The `next` of the page before.
    after: Option<String>,
    /// In `cleaning`, list what to delete although the side that is kept has an expired holder.
    force: Option<bool>,
}

/// A [`wire::HandoffMove`] that borrows its text.
#[derive(Serialize)]
struct Move<'a> {
    #[serde(flatten)]
    moved: keys::Move<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    copy_to: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    delete_from: Vec<&'a str>,
}

/// Begin a handoff
///
/// Makes a change in phases, the first of which is `copying`. Until it ends, the ring's nodes, weights, zones and
/// settings cannot change. Addresses, labels and a cache's states can, and apply to both sides. The change itself may
/// not alter an address or the mode.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/handoff", tag = "handoffs", operation_id = "beginHandoff", security(("token" = ["write"])),
    params(BeginQuery, IfMatch),
    request_body(content = HandoffRequest, example = json!({"add": [{"id": "cache-z"}], "settle_seconds": 1})),
    responses(
        (status = 201, description = "It has begun.", body = Handoff, headers(("ETag" = String))),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE), (status = 412, description = NOT_AS_EXPECTED),
        (status = 409, description = "`mode_required`, `handoff_under_way`, `remap_required` or `confirmation_required`. `no_nodes`: some key of a data ring would have no holder."),
    ),
)]
pub async fn begin_handoff(call: Call<Writer, BeginQuery>) -> Result<Response> {
    let HandoffRequest { add, remove, patch, ring, version, settle_seconds } =
        call.parse(|_, text| wire::parse(text)).await?;
    let change = PreviewRequest { add, remove, patch, ring, version, ..PreviewRequest::default() };
    let operation = operation_of(change, &call.ring, call.query.remap == Some(true))?;
    let write = call.prepare(operation, etag::condition(&call.headers)?, call.query.force)?;
    let written =
        call.commit(Write { handoff: Some(settle_seconds.unwrap_or(DEFAULT_SETTLE_SECONDS)), ..write }).await?;
    Ok((StatusCode::CREATED, after_write(&call, &written.snapshot, Side::Old).await?).into_response())
}

/// See how far a handoff has got
///
/// A phase has settled once every follower whose lease still runs has reported it, and `settle_seconds` have then passed.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/handoff", tag = "handoffs", operation_id = "getHandoff", security(("token" = ["read"])),
    responses(
        (status = 200, description = "Its phase, and whom it waits for.", body = Handoff, headers(("ETag" = String))),
        (status = 404, description = NO_HANDOFF),
    ),
)]
pub async fn get_handoff(call: Call<Reader>) -> Result<Response> {
    let snapshot = call.app.fresh(&call.ring).await?;
    snapshot.definition().phase().ok_or(rules::Error::NoHandoff)?;
    let progress = call.app.registry()?.handoffs.progress(&snapshot).await?;
    Ok(etag::with_etag(call.account.answer(&describe(&snapshot, progress, Side::New))?, snapshot.head))
}

/// Advance a handoff
///
/// From `copying` to `switched`, from there to `cleaning`, and from there to the end. Do each phase's work first.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/handoff/advance", tag = "handoffs", operation_id = "advanceHandoff", security(("token" = ["write"])),
    params(ForceQuery, IfMatch),
    request_body(content = StepRequest, example = json!({"from": "copying"})),
    responses(
        (status = 200, description = "Its new phase.", body = Handoff, headers(("ETag" = String))),
        (status = 404, description = NO_HANDOFF), (status = 409, description = CANNOT_STEP), (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn advance_handoff(call: Call<Writer, ForceQuery>) -> Result<Response> {
    step(&call, Direction::Advance).await
}

/// Take a handoff back
///
/// From `switched` to `copying`, and from there to `cleaning` with the old side kept. There is no way back from `cleaning`.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/handoff/back", tag = "handoffs", operation_id = "backHandoff", security(("token" = ["write"])),
    params(ForceQuery, IfMatch),
    request_body(content = StepRequest, example = json!({"from": "switched"})),
    responses(
        (status = 200, description = "Its new phase.", body = Handoff, headers(("ETag" = String))),
        (status = 404, description = NO_HANDOFF), (status = 409, description = CANNOT_STEP), (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn back_handoff(call: Call<Writer, ForceQuery>) -> Result<Response> {
    step(&call, Direction::Back).await
}

/// List a handoff's work
///
/// The tracked keys to copy or, in `cleaning`, to delete. A cursor lasts as long as the phase.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/handoff/moves", tag = "handoffs", operation_id = "listHandoffMoves", security(("token" = ["read"])),
    params(MovesQuery),
    responses(
        (status = 200, description = "A page of keys.", body = HandoffMovePage),
        (status = 404, description = NO_HANDOFF),
        (status = 409, description = "`not_settled`: it is not safe to start yet. `wrong_phase`: the cursor is from another phase. `holder_out`: a data ring's side that is kept has an expired holder. `ring_unconfirmed`: it has been restored or undeleted."),
    ),
)]
pub async fn list_handoff_moves(call: Call<Reader, MovesQuery>) -> Result<Response> {
    let query = &call.query;
    let (page, cursor) = (Page::new(&call.app, "moves", query.limit)?, Cursor::<2>::decode(query.after.as_deref())?);
    let read = call.app.fresh(&call.ring).await?;
    let (phase, other) = read.definition().phase().zip(read.other_side().cloned()).ok_or(rules::Error::NoHandoff)?;
    if read.definition().is_unconfirmed {
        return Err(HoldersRefused::Unconfirmed.into());
    }
    let progress = call.app.registry()?.handoffs.progress(&read).await?;
    if !progress.is_settled {
        return Err(rules::Error::NotSettled(phase).into());
    }
    let began = cursor.as_ref().map_or(read.head, |cursor| cursor.heads[0]);
    if began.ring_id != read.head.ring_id || rules::handoff::is_behind(began.version, progress.since, read.head.version)
    {
        return Err(Problem::new(Code::WrongPhase, format!("the handoff has moved to {phase} since the first page")));
    }
    if query.force != Some(true) && read.definition().nodes.values().any(|node| node.expired) {
        let (read, other) = (read.clone(), other.clone());
        call.account.compute(Cost::LONG, move |_| Ok(rules::handoff::check_cleaning(&read.ring, &other.ring)?)).await?;
    }
    let asked = query.encoding;
    let fill = move |[from, to]: [&Ring; 2], keys: &[Vec<u8>], page: &mut Page| {
        for_each_move(from, to, keys, asked, |key, moved| {
            let (copy_to, delete_from) = match phase {
                Phase::Cleaning => (Vec::new(), moved.from.without(&moved.to)),
                _ => (moved.to.without(&moved.from), Vec::new()),
            };
            match copy_to.is_empty() && delete_from.is_empty() {
                true => Ok(()),
                false => page.push(key, &Move { moved, copy_to, delete_from }),
            }
        })
    };
    let sides = if phase == Phase::Copying { [read, other] } else { [other, read] };
    page.scan(&call.account, sides, cursor, fill).await
}

async fn step(call: &Call<Writer, ForceQuery>, direction: Direction) -> Result<Response> {
    let StepRequest { from, since } = call.parse(|_, text| wire::parse(text)).await?;
    let from = from.under_way().ok_or_else(|| Problem::invalid("from: a handoff cannot leave `ended`"))?;
    let before = call.app.fresh(&call.ring).await?;
    let kept = before.definition().handoff.as_deref().map_or(Side::New, Side::from);
    let written = call
        .write(Operation::Step(Step { from, direction }, since), etag::condition(&call.headers)?, call.query.force)
        .await?;
    after_write(call, &written.snapshot, kept).await
}

/// The write has been made, so a failure to look at the followers must not say otherwise.
async fn after_write<Q>(call: &Call<Writer, Q>, snapshot: &Snapshot, kept: Side) -> Result<Response> {
    let progress = call.app.registry()?.handoffs.progress(snapshot).await.unwrap_or_default();
    Ok(etag::with_etag(call.account.answer_write(&describe(snapshot, progress, kept))?, snapshot.head))
}

/// `kept` is the side that is left if the handoff has ended.
fn describe(snapshot: &Snapshot, progress: Progress, kept: Side) -> Handoff {
    let handoff = snapshot.definition().handoff.as_deref();
    Handoff {
        phase: handoff.map_or(wire::Phase::Ended, |handoff| handoff.phase.into()),
        settled: progress.is_settled || handoff.is_none(),
        waiting_for: progress.waiting_for,
        change: snapshot.definition().handoff_summary().unwrap_or_default(),
        since: progress.since,
        reading: handoff.map_or(kept, Side::from),
        settle_seconds: handoff.map_or(0, |handoff| handoff.settle_seconds),
        phase_seconds: progress.age.as_secs(),
        version: snapshot.head.version,
    }
}
