//! Who holds which version.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::catalog::{Held, Holdings};
use crate::http::auth::{Reader, Writer};
use crate::http::call::Call;
use crate::http::problem::{Code, Problem, Result};
use crate::registry::{Progress, Sender, Terms};
use crate::ring::Quoted;
use crate::rules::{check_follower_id, check_ring_name};
use crate::wire::{
    self, AllFollowers, FOLLOWER_SECRET, Follower, FollowerList, FollowerPlace, FollowerReport, Forgotten,
    MAX_LEASE_SECONDS, ReportOutcome, Settling,
};
use crate::workers::Cost;

/// What a follower that does not say can read.
const FORMAT_BEFORE_MODES: i64 = 2;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PurgeQuery {
    /// Only the followers with this id.
    id: Option<String>,
    /// Only those that report with the token of this name.
    #[param(example = "retired")]
    token: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "documents a header")]
struct Secret {
    /// Random text, the same in all of a follower's reports and in its goodbye. Nobody else can then speak for it.
    #[param(rename = "Ringway-Follower-Secret")]
    secret: Option<String>,
}

/// List who holds a ring
///
/// Every replica, sidecar and library reports the version that it answers from, within a moment of each change.
/// One that stops cleanly removes itself, and any other is listed until its lease runs out.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/followers", tag = "followers", operation_id = "listFollowers", security(("token" = ["read"])),
    responses((status = 200, description = "The followers.", body = FollowerList)),
)]
pub async fn list_followers(call: Call<Reader>) -> Result<Response> {
    let (snapshot, registry) = (call.app.fresh(&call.ring).await?, call.app.registry()?);
    let (version, mut phase) = (snapshot.head.version, None);
    if snapshot.definition().is_data() || snapshot.definition().handoff.is_some() {
        let Progress { is_settled, waiting_for, since, .. } = registry.handoffs.progress(&snapshot).await?;
        phase = Some(Settling { since, settled: is_settled, waiting_for });
    }
    let holders = registry.followers.of(&call.ring).await?;
    let followers = holders.into_iter().map(|holder| Follower {
        id: holder.id,
        kind: holder.kind,
        version: holder.version,
        silent_seconds: holder.silence.as_secs(),
    });
    call.account
        .compute(Cost::writing(followers.len()), move |account| {
            account.answer(&FollowerList { followers: followers.collect(), version, phase })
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

/// List every follower
///
/// All that take a place, whichever rings they hold, each with the name of its token. The caller's token must cover every ring.
#[utoipa::path(
    get, path = "/v1/followers", tag = "followers", operation_id = "listAllFollowers", security(("token" = ["write"])),
    responses((status = 200, description = "The followers.", body = AllFollowers)),
)]
pub async fn list_all_followers(call: Call<Writer>) -> Result<Response> {
    call.token.check_every_ring()?;
    let followers = call.app.registry()?.followers.all().await?.into_iter().map(|place| FollowerPlace {
        id: place.id,
        kind: place.kind,
        token: place.reporter,
        rings: place.rings,
        lease_seconds: place.lease.as_secs(),
        silent_seconds: place.silence.as_secs(),
    });
    let cost = Cost::writing(followers.len());
    call.account.compute(cost, move |account| account.answer(&AllFollowers { followers: followers.collect() })).await
}

/// Forget followers, and free their places
///
/// Give `id`, `token` or both. One that is alive is listed again at its next report, and until then no handoff waits for
/// it. The caller's token must cover every ring.
#[utoipa::path(
    delete, path = "/v1/followers", tag = "followers", operation_id = "purgeFollowers", security(("token" = ["write"])),
    params(PurgeQuery),
    responses((status = 200, description = "How many there were.", body = Forgotten)),
)]
pub async fn purge_followers(Call { app, token, query, .. }: Call<Writer, PurgeQuery>) -> Result<Json<Forgotten>> {
    token.check_every_ring()?;
    let given = [&query.id, &query.token].into_iter().flatten();
    if given.clone().next().is_none() || given.clone().any(|text| text.is_empty() || text.contains(char::is_control)) {
        return Err(Problem::invalid("query: say which followers to forget, with an `id` or the name of a `token`"));
    }
    let forgotten =
        app.registry()?.followers.purge(query.id.as_deref(), query.token.as_deref(), &token.author()).await?;
    Ok(Json(Forgotten { forgotten: forgotten as u64 }))
}

/// Report as a follower
///
/// What sidecars and libraries send, to say which versions they hold. Rings that the token does not cover are left out.
#[utoipa::path(
    put, path = "/v1/followers/{id}", tag = "followers", operation_id = "reportFollower", security(("token" = ["read"])),
    params(Secret),
    request_body(content = FollowerReport, example = json!({"kind": "library", "lease_seconds": 300, "number": 1, "rings": {"cache": 1}})),
    responses(
        (status = 200, description = "What became of it.", body = ReportOutcome),
        (status = 429, description = "`too_many_followers`: the service is at its limit, or the token at its share. The follower works, but is not listed."),
    ),
)]
pub async fn report_follower(call: Call<Reader>) -> Result<Json<ReportOutcome>> {
    let followers = &call.app.registry()?.followers;
    check_follower_id(&call.id)?;
    let FollowerReport { kind, lease_seconds, number, since, mut rings, digests, format } =
        call.parse(|_, text| wire::parse(text)).await?;
    if !(1..=MAX_LEASE_SECONDS).contains(&lease_seconds) {
        return Err(Problem::invalid(format!("lease_seconds {lease_seconds} must be from 1 to {MAX_LEASE_SECONDS}")));
    }
    rings.keys().try_for_each(|name| check_ring_name(name))?;
    let mut behind = Vec::from_iter(
        rings.extract_if(.., |name, _| !call.token.sees(name)).filter(|&(_, held)| held > 0).map(|(name, _)| name),
    );
    let digests = digests.unwrap_or_default();
    let held = |(name, version): (String, u64)| {
        let digest = digests.get(&name).copied().unwrap_or(0);
        (name, Held { version, digest })
    };
    let holdings = Holdings { number, since, rings: rings.into_iter().map(held).collect() };
    let (lease, format) = (Duration::from_secs(lease_seconds.into()), format.unwrap_or(FORMAT_BEFORE_MODES));
    let receipt = followers.report(&sender_of(&call), Terms { kind: kind.name(), lease, format }, holdings).await?;
    behind.extend(receipt.behind);
    Ok(Json(ReportOutcome { accepted: receipt.is_accepted, behind }))
}

/// Leave as a follower
///
/// What a follower sends as it stops. It has no effect on one that reports with another token or another secret.
#[utoipa::path(
    delete, path = "/v1/followers/{id}", tag = "followers", operation_id = "removeFollower", security(("token" = ["read"])),
    params(Secret),
    responses((status = 204, description = "It is no longer listed.")),
)]
pub async fn remove_follower(call: Call<Reader>) -> Result<StatusCode> {
    let followers = &call.app.registry()?.followers;
    check_follower_id(&call.id)?;
    followers.take_goodbye(&sender_of(&call)).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn sender_of(call: &Call<Reader>) -> Sender<'_> {
    // The empty secret is the replicas' own.
    let secret = call.headers.get(FOLLOWER_SECRET).map(|secret| secret.as_bytes()).filter(|secret| !secret.is_empty());
    Sender { id: &call.id, token: call.token.name(), secret, shares_places: call.app.tokens.load().are_several() }
}
