//! The nodes to read a key from and to write it to.

use std::sync::Arc;

use axum::response::Response;

use super::lookups::{NodeField, append_list, close, counted, key_in, lookup_query, no_nodes, snapshot_for};
use super::{GONE, NO_NODES, NOT_FOUND};
use crate::catalog::{JsonStrings, Snapshot};
use crate::http::auth::Reader;
use crate::http::call::Call;
use crate::http::problem::{Code, Problem, Result};
use crate::http::query::RawBytes;
use crate::ring::NodeIndex;
use crate::wire::Holders;
use crate::workers::Cost;

pub const LEASE_LAPSED: &str =
    "`lease_lapsed`: this process is out of touch, so a handoff may have gone on without it. Ask another.";

lookup_query!(HoldersQuery {
    /// The key, which may be empty. In a URL built by hand, `+` is a space and `%FF` is the byte FF.
    #[param(value_type = String, required = true, example = "user:42")]
    key: Option<RawBytes>,
});

/// Find where to read and write a key
///
/// Outside a handoff, both lists are the key's `copies` holders. Ask again for each operation, and be done within the
/// handoff's `settle_seconds`.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/holders", tag = "lookups", operation_id = "holders", security(("token" = ["read"])),
    params(HoldersQuery),
    responses(
        (status = 200, description = "The nodes.", body = Holders),
        (status = 404, description = NOT_FOUND), (status = 409, description = NO_NODES), (status = 410, description = GONE),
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
        let (write, read) = snapshot.holders_of(key_in(&self.key)?);
        if read == 0 {
            return Err(no_nodes(snapshot));
        }
        let mut out = Vec::with_capacity(96 + 2 * write.len() * JsonStrings::STRIDE);
        append_holders(&mut out, self.field.unwrap_or_default().strings(snapshot), &write, read);
        Ok(close(snapshot, out))
    }
}

/// Appends the start of an object, with both lists and a comma.
#[inline]
pub(super) fn append_holders(out: &mut Vec<u8>, strings: &JsonStrings, write: &[NodeIndex], read: usize) {
    out.extend_from_slice(b"{\"read\":");
    append_list(out, strings, &write[..read]);
    out.extend_from_slice(b"\"write\":");
    append_list(out, strings, write);
}

/// The version that a request asks for, provided that this process may answer `holders`.
pub(super) async fn leased_snapshot<Q>(
    call: &Call<Reader, Q>,
    version: Option<u64>,
    min_version: Option<u64>,
) -> Result<Arc<Snapshot>> {
    // The lease that is waited for may be for a later version than the one held before it.
    snapshot_for(call, None, min_version).await?.lease.first_report().await;
    let (current, has_lease) = call.app.catalog.leased(&call.ring)?;
    if !has_lease {
        let cause =
            "this process has not been able to report which version it holds, so a handoff may have gone on without it";
        return Err(Problem::new(Code::LeaseLapsed, cause).advise("ask another, or try again; lookups still answer"));
    }
    call.app.as_of(current, version).await
}
