//! The nodes to read a key from and to write it to.

use std::sync::Arc;

use axum::response::Response;

use super::lookups::{NodeField, close, counted, key_in, lookup_query, no_nodes, snapshot_for};
use super::{GONE, NOT_FOUND};
use crate::catalog::{JsonStrings, KeyHolders, Snapshot, Uptime};
use crate::http::auth::Reader;
use crate::http::call::Call;
use crate::http::problem::{Code, Problem, Result};
use crate::http::query::RawBytes;
use crate::wire::Holders;
use crate::workers::Cost;

pub const NO_HOLDERS: &str = "`mode_required`: the ring has no mode. `ring_unconfirmed`: it is a data ring that has been \
    restored or undeleted. `no_nodes`: a key has no holder. `wrong_phase`: `version` is of an earlier phase.";
pub const LEASE_LAPSED: &str =
    "`lease_lapsed`: this process is out of touch, so a handoff may have gone on without it. Ask another.";

lookup_query!(HoldersQuery {
    /// The key, which may be empty. In a URL built by hand, `+` is a space and `%FF` is the byte FF.
    #[param(value_type = String, required = true, example = "user:42")]
    key: Option<RawBytes>,
});

/// Find where to read and write a key
///
/// Outside a handoff, both lists are the key's `copies` holders. On a data ring, an expired one stays in `write`, and
/// leaves `read` unless that would be empty. Ask again for each operation, and be done within a handoff's `settle_seconds`.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/holders", tag = "lookups", operation_id = "holders", security(("token" = ["read"])),
    params(HoldersQuery),
    responses(
        (status = 200, description = "The nodes.", body = Holders),
        (status = 404, description = NOT_FOUND), (status = 409, description = NO_HOLDERS), (status = 410, description = GONE),
        (status = 503, description = LEASE_LAPSED),
    ),
)]
pub async fn holders(call: Call<Reader, HoldersQuery>) -> Result<Response> {
    let snapshot = leased_snapshot(&call, call.query.version, call.query.min_version).await?;
    let Call { account, query, .. } = call;
    let cost = HoldersQuery::cost(&snapshot);
    account.compute(cost, move |account| counted(account, &snapshot, query.answer(&snapshot)?, 1)).await
}

impl HoldersQuery {
    pub(super) fn cost(snapshot: &Snapshot) -> Cost {
        Cost::holders(snapshot, 1)
    }

    #[inline]
    pub(super) fn answer(&self, snapshot: &Snapshot) -> Result<Vec<u8>> {
        let holders = snapshot.holders_of(key_in(&self.key)?).ok_or_else(|| no_nodes(snapshot))?;
        let mut out = Vec::with_capacity(96 + holders.packed().len() * JsonStrings::STRIDE);
        append_holders(&mut out, self.field.unwrap_or_default().strings(snapshot), &holders, b",");
        Ok(close(snapshot, out))
    }
}

/// Appends the start of an object, with both lists, and then `end`. Neither list is ever empty.
#[inline(always)]
pub(super) fn append_holders(out: &mut Vec<u8>, strings: &JsonStrings, holders: &KeyHolders, end: &[u8]) {
    out.extend_from_slice(b"{\"read\":[");
    strings.append(holders.read(), out);
    out.pop();
    out.extend_from_slice(b"],\"write\":[");
    strings.append(holders.write(), out);
    out.pop();
    out.push(b']');
    out.extend_from_slice(end);
}

/// The version that a request asks for, provided that this process may answer `holders` from it.
pub(super) async fn leased_snapshot<Q>(
    call: &Call<Reader, Q>,
    version: Option<u64>,
    min_version: Option<u64>,
) -> Result<Arc<Snapshot>> {
    // The lease that is waited for may be for a later version than the one held before it.
    snapshot_for(call, None, min_version).await?.lease.first_report().await;
    let leased = |snapshot: &Arc<Snapshot>| snapshot.check_holders(Uptime::now()).map(|()| snapshot.clone());
    let current = call.app.catalog.read_newest(&call.ring, leased)??;
    let asked = call.app.as_of(current.clone(), version).await?;
    if asked.head != current.head && asked.head.version < call.app.registry()?.handoffs.phase_began(&current).await? {
        let cause =
            format!("version {} is of an earlier phase, and its holders may have missed writes", asked.head.version);
        return Err(
            Problem::new(Code::WrongPhase, cause).advise("leave out `version`, or ask `lookup-list` where a key was")
        );
    }
    Ok(asked)
}
