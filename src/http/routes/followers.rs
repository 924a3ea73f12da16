//! Who holds which version.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;

use crate::catalog::Holdings;
use crate::http::auth::{Reader, Writer};
use crate::http::call::Call;
use crate::http::problem::{Code, Problem, Result};
use crate::ring::Quoted;
use crate::rules::{check_follower_id, check_ring_name};
use crate::wire::{self, Follower, FollowerList, FollowerReport, MAX_LEASE_SECONDS, ReportOutcome};
use crate::workers::Cost;

/// List who holds a ring
///
/// Every replica, sidecar and library reports the version that it answers from, within a moment of each change.
/// One that stops cleanly removes itself, and any other is listed until its lease runs out.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/followers", tag = "followers", operation_id = "listFollowers", security(("token" = ["read"])),
    responses((status = 200, description = "The followers.", body = FollowerList)),
)]
pub async fn list_followers(call: Call<Reader>) -> Result<Response> {
    let version = call.app.fresh(&call.ring).await?.head.version;
    let holders = call.app.registry()?.followers.of(&call.ring).await?;
    let followers = holders.into_iter().map(|holder| Follower {
        id: holder.id,
        kind: holder.kind,
        version: holder.version,
        silent_seconds: holder.silence.as_secs(),
    });
    call.account
        .compute(Cost::writing(followers.len()), move |account| {
            account.answer(&FollowerList { followers: followers.collect(), version })
        })
        .await
}

/// Forget a follower
///
/// For one that is known to be dead. It is forgotten in every ring that the token covers. One that is alive after
/// all is listed again at its next report.
#[utoipa::path(
    delete, path = "/v1/rings/{ring}/followers/{id}", tag = "followers", operation_id = "forgetFollower", security(("token" = ["write"])),
    responses(
        (status = 204, description = "Forgotten."),
        (status = 404, description = "`follower_not_found`: the ring has no such follower."),
    ),
)]
pub async fn forget_follower(Call { app, token, ring, id, .. }: Call<Writer>) -> Result<StatusCode> {
    let followers = &app.registry()?.followers;
    if check_follower_id(&id).is_ok() && followers.forget(&ring, &id, &token.author(), |ring| token.sees(ring)).await? {
        return Ok(StatusCode::NO_CONTENT);
    }
    Err(Problem::new(Code::FollowerNotFound, format!("ring {} has no follower {}", Quoted(&ring), Quoted(&id))))
}

/// Report as a follower
///
/// What sidecars and libraries send, to say which versions they hold. Rings that the token does not cover are left out.
#[utoipa::path(
    put, path = "/v1/followers/{id}", tag = "followers", operation_id = "reportFollower", security(("token" = ["read"])),
    request_body(content = FollowerReport, example = json!({"kind": "library", "lease_seconds": 300, "number": 1, "rings": {"cache": 1}})),
    responses(
        (status = 200, description = "What became of it.", body = ReportOutcome),
        (status = 429, description = "`too_many_followers`: the service is at its limit. The follower works, but is not listed."),
    ),
)]
pub async fn report_follower(call: Call<Reader>) -> Result<Json<ReportOutcome>> {
    let followers = &call.app.registry()?.followers;
    check_follower_id(&call.id)?;
    let FollowerReport { kind, lease_seconds, number, since, mut rings } =
        call.parse(|_, text| wire::parse(text)).await?;
    if !(1..=MAX_LEASE_SECONDS).contains(&lease_seconds) {
        return Err(Problem::invalid(format!("lease_seconds {lease_seconds} must be from 1 to {MAX_LEASE_SECONDS}")));
    }
    rings.keys().try_for_each(|name| check_ring_name(name))?;
    let mut behind = Vec::from_iter(
        rings.extract_if(.., |name, _| !call.token.sees(name)).filter(|&(_, held)| held > 0).map(|(name, _)| name),
    );
    let (lease, holdings) = (Duration::from_secs(lease_seconds.into()), Holdings { number, since, rings });
    let receipt = followers.report(&call.id, kind.name(), &call.token.author(), lease, holdings).await?;
    behind.extend(receipt.behind);
    Ok(Json(ReportOutcome { accepted: receipt.is_accepted, behind }))
}

/// Leave as a follower
///
/// What a follower sends as it stops. It has no effect on one that reports with another token.
#[utoipa::path(
    delete, path = "/v1/followers/{id}", tag = "followers", operation_id = "removeFollower", security(("token" = ["read"])),
    responses((status = 204, description = "It is no longer listed.")),
)]
pub async fn remove_follower(Call { app, token, id, .. }: Call<Reader>) -> Result<StatusCode> {
    let followers = &app.registry()?.followers;
    check_follower_id(&id)?;
    followers.remove(&id, &token.author()).await?;
    Ok(StatusCode::NO_CONTENT)
}
