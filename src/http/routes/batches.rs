//! Lookups of many keys, all against one version.

use std::sync::Arc;

use axum::response::Response;

use super::holders::{LEASE_LAPSED, NO_HOLDERS, append_holders, leased_snapshot};
use super::lookups::{
    NodeField, append_list, close, counted, end_list, list_length, lookup_query, no_nodes, snapshot_for,
};
use super::{GONE, NO_NODES, NOT_FOUND};
use crate::catalog::{JsonStrings, Snapshot};
use crate::http::account::Account;
use crate::http::auth::Reader;
use crate::http::batch::{Batch, BatchKind};
use crate::http::body::Body;
use crate::http::call::Call;
use crate::http::problem::{Problem, Result};
use crate::http::{App, answer};
use crate::ring::NodeIndex;
use crate::wire::{
    AssignRequest, HoldersBatch, LookupBatch, LookupBatchRequest, LookupListBatch, LookupListBatchRequest,
};
use crate::workers::Cost;

const DEFAULT_MAX_LOAD: f64 = 1.25;
/// Room for the text around an answer's lists.
const FRAME_BYTES: usize = 64 + JsonStrings::STRIDE;

lookup_query!(BatchQuery {});

/// Find the owners of many keys
///
/// All the answers come from one version. Per key, this is far cheaper than single lookups.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/lookup", tag = "lookups", operation_id = "lookupBatch", security(("token" = ["read"])),
    params(BatchQuery),
    request_body(content = LookupBatchRequest, example = json!({"keys": ["user:42", "user:43"]})),
    responses(
        (status = 200, description = "The owners.", body = LookupBatch),
        (status = 404, description = NOT_FOUND), (status = 409, description = NO_NODES), (status = 410, description = GONE),
    ),
)]
pub async fn lookup_batch(call: Call<Reader, BatchQuery>) -> Result<Response> {
    answer_batch(call, BatchKind::Owners).await
}

/// List the nodes for many keys
///
/// All the lists come from one version.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/lookup-list", tag = "lookups", operation_id = "lookupListBatch", security(("token" = ["read"])),
    params(BatchQuery),
    request_body(content = LookupListBatchRequest, example = json!({"keys": ["user:42", "user:43"], "n": 2})),
    responses(
        (status = 200, description = "The lists.", body = LookupListBatch),
        (status = 404, description = NOT_FOUND), (status = 409, description = NO_NODES), (status = 410, description = GONE),
    ),
)]
pub async fn lookup_list_batch(call: Call<Reader, BatchQuery>) -> Result<Response> {
    answer_batch(call, BatchKind::Lists).await
}

/// Find where to read and write many keys
///
/// All the answers come from one version.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/holders", tag = "lookups", operation_id = "holdersBatch", security(("token" = ["read"])),
    params(BatchQuery),
    request_body(content = LookupBatchRequest, example = json!({"keys": ["user:42", "user:43"]})),
    responses(
        (status = 200, description = "The nodes.", body = HoldersBatch),
        (status = 404, description = NOT_FOUND), (status = 409, description = NO_HOLDERS), (status = 410, description = GONE),
        (status = 503, description = LEASE_LAPSED),
    ),
)]
pub async fn holders_batch(call: Call<Reader, BatchQuery>) -> Result<Response> {
    answer_batch(call, BatchKind::Holders).await
}

/// Share out keys with bounded loads
///
/// No node gets more than ceil(`max_load` x keys x its share of the weight); a key whose node is full goes on
/// round the circle. Nothing is stored, and plain lookups never depend on load.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/assign", tag = "lookups", operation_id = "assign", security(("token" = ["read"])),
    params(BatchQuery),
    request_body(content = AssignRequest, example = json!({"keys": ["tenant-1", "tenant-2", "tenant-3"], "max_load": 1.1})),
    responses(
        (status = 200, description = "The assignment.", body = LookupBatch),
        (status = 404, description = NOT_FOUND), (status = 409, description = NO_NODES), (status = 410, description = GONE),
    ),
)]
pub async fn assign(call: Call<Reader, BatchQuery>) -> Result<Response> {
    answer_batch(call, BatchKind::Assignment).await
}

async fn answer_batch(call: Call<Reader, BatchQuery>, kind: BatchKind) -> Result<Response> {
    let body = call.body.read(&call.account).await?;
    let snapshot = match kind {
        BatchKind::Holders => leased_snapshot(&call, call.query.version, call.query.min_version).await?,
        _ => snapshot_for(&call, call.query.version, call.query.min_version).await?,
    };
    let job = Job { body, snapshot, kind, field: call.query.field.unwrap_or_default() };
    // A short body can still ask for much, which shows only once it is parsed.
    // Each of a call's arguments may be joined into its key many times over.
    let joins = job.snapshot.definition().placement.recipe().arguments().map_or(1, <[_]>::len);
    if !job.body.cost().times(joins.max(1)).is_long() {
        let text = job.body.text()?;
        let batch = job.parse(&call.app, &text)?;
        if !job.cost(&batch)?.is_long() {
            return job.answer(&call.account, &batch);
        }
    }
    if call.app.catalog.read(&call.ring, |now| now.head != job.snapshot.head)? {
        call.account.hold(&job.snapshot)?;
    }
    call.account.compute(Cost::LONG, move |account| job.answer(account, &job.parse(account, &job.body.text()?)?)).await
}

/// For the algorithms whose lookups cost more the more nodes there are.
pub(super) fn within_limit_of_work(cost: Cost, keys: usize) -> Result<()> {
    match cost <= Cost::MOST {
        true => Ok(()),
        false => Err(Problem::over_limit(format!(
            "{keys} keys are too much work for one request on this ring; send at most {} at a time",
            cost.most_keys(keys)
        ))),
    }
}

struct Job {
    body: Body,
    snapshot: Arc<Snapshot>,
    kind: BatchKind,
    field: NodeField,
}

impl Job {
    fn parse<'a>(&self, app: &App, text: &'a str) -> Result<Batch<'a>> {
        let arguments = self.snapshot.definition().placement.recipe().arguments();
        Batch::parse(text, self.kind, arguments, app.limits.batch_keys)
    }

    fn cost(&self, batch: &Batch) -> Result<Cost> {
        let (ring, keys) = (&self.snapshot.ring, batch.keys.0.len());
        Ok(match self.kind {
            BatchKind::Owners => Cost::lookups(ring, keys, 1),
            BatchKind::Lists => Cost::lookups(ring, keys, list_length(&self.snapshot, batch.n)?),
            BatchKind::Holders => Cost::holders(&self.snapshot, keys).times(2),
            BatchKind::Assignment => Cost::assigning(ring, keys),
        })
    }

    fn answer(&self, account: &Account, batch: &Batch) -> Result<Response> {
        let (ring, keys, limit) = (&self.snapshot.ring, &batch.keys.0, account.limits.answer_bytes);
        if ring.layout().cycle().is_none() {
            within_limit_of_work(self.cost(batch)?, keys.len())?;
        }
        let out = match self.kind {
            BatchKind::Owners => self.write_nodes(ring.owners(keys), limit)?,
            BatchKind::Assignment => {
                self.write_nodes(ring.assign(keys, batch.max_load.unwrap_or(DEFAULT_MAX_LOAD))?, limit)?
            }
            BatchKind::Lists => self.write_lists(batch, limit)?,
            BatchKind::Holders => self.write_holders(batch, limit)?,
        };
        counted(account, &self.snapshot, close(&self.snapshot, out), keys.len())
    }

    fn write_nodes(&self, nodes: Option<Vec<NodeIndex>>, limit: usize) -> Result<Vec<u8>> {
        let (nodes, strings) = (nodes.ok_or_else(|| no_nodes(&self.snapshot))?, self.field.strings(&self.snapshot));
        let length = strings.length(&nodes) + FRAME_BYTES;
        if length > limit {
            return Err(answer::too_large(limit));
        }
        let mut out = Vec::with_capacity(length);
        out.extend_from_slice(b"{\"nodes\":");
        append_list(&mut out, strings, &nodes);
        Ok(out)
    }

    fn write_holders(&self, batch: &Batch, limit: usize) -> Result<Vec<u8>> {
        let (keys, strings) = (&batch.keys.0, self.field.strings(&self.snapshot));
        let usual = 2 * list_length(&self.snapshot, None)? * strings.length_range().1 + 24;
        let mut out = Vec::with_capacity(keys.len().saturating_mul(usual).saturating_add(FRAME_BYTES).min(limit));
        out.extend_from_slice(b"{\"holders\":[");
        self.snapshot.for_holders_of(keys, |holders| {
            append_holders(&mut out, strings, holders.ok_or_else(|| no_nodes(&self.snapshot))?, b"},");
            if out.len() + FRAME_BYTES > limit { Err(answer::too_large(limit)) } else { Ok(()) }
        })?;
        end_list(&mut out);
        Ok(out)
    }

    fn write_lists(&self, batch: &Batch, limit: usize) -> Result<Vec<u8>> {
        let (ring, keys, strings) = (&self.snapshot.ring, &batch.keys.0, self.field.strings(&self.snapshot));
        let mut lister = ring.lister(list_length(&self.snapshot, batch.n)?);
        let length_with =
            |string: usize| keys.len().saturating_mul(lister.length() * string + 2).saturating_add(FRAME_BYTES);
        let (shortest, longest) = strings.length_range();
        if length_with(shortest) > limit {
            return Err(answer::too_large(limit));
        }
        let mut out = Vec::with_capacity(length_with(longest).min(limit));
        out.extend_from_slice(b"{\"lists\":[");
        for place in ring.places(keys) {
            match lister.list(place) {
                [] => return Err(no_nodes(&self.snapshot)),
                nodes => append_list(&mut out, strings, nodes),
            }
            if out.len() + FRAME_BYTES > limit {
                return Err(answer::too_large(limit));
            }
        }
        end_list(&mut out);
        Ok(out)
    }
}
