//! Lookups of many keys, all against one version.

use std::sync::Arc;

use axum::response::Response;
use utoipa::ToSchema;

use super::lookups::{NodeField, append_list, close, end_list, list_length, lookup_query, no_nodes, ring_for};
use super::{GONE, NO_NODES, NOT_FOUND};
use crate::http::body::Body;
use crate::http::call::{Call, Reader};
use crate::http::problem::Result;
use crate::http::wire::{Batch, BatchKind};
use crate::http::{App, answer};
use crate::registry::{JsonStrings, Snapshot};
use crate::ring::NodeIndex;

const DEFAULT_MAX_LOAD: f64 = 1.25;
/// An answer with more entries than this is made on a worker.
const SHORT_ANSWER: usize = 16_384;
/// Room for the text around an answer's lists.
const FRAME_BYTES: usize = 64 + JsonStrings::STRIDE;

lookup_query!(BatchQuery {});

/// These types document bodies that are read and written directly, for speed.
#[expect(dead_code)]
mod schemas {
    use super::ToSchema;

    /// Keys to look up.
    #[derive(ToSchema)]
    pub struct LookupBatchRequest {
        /// Up to 100,000 keys of up to 2 KiB. An integer stands for its decimal text.
        keys: Option<Vec<String>>,
        /// On a `dubbo` ring, in place of `keys`: one list of arguments for each call. An argument may also be
        /// an integer, `true`, `false` or `null`.
        args: Option<Vec<Vec<String>>>,
    }

    /// Keys to list nodes for.
    #[derive(ToSchema)]
    pub struct LookupListBatchRequest {
        /// Up to 100,000 keys of up to 2 KiB. An integer stands for its decimal text.
        keys: Option<Vec<String>>,
        /// On a `dubbo` ring, in place of `keys`: one list of arguments for each call.
        args: Option<Vec<Vec<String>>>,
        /// How many nodes for each key; the ring's `copies` if left out.
        #[schema(minimum = 1)]
        n: Option<u64>,
    }

    /// A whole set of keys to share out.
    #[derive(ToSchema)]
    pub struct AssignRequest {
        /// Their order does not matter, and a repeated key counts once.
        keys: Vec<String>,
        /// How far above its share a node may be loaded; 1.25 if left out.
        #[schema(minimum = 1)]
        max_load: Option<f64>,
    }

    /// A node for each key.
    #[derive(ToSchema)]
    pub struct LookupBatch {
        /// In the order of the keys.
        #[schema(example = json!(["cache-a", "cache-c"]))]
        nodes: Vec<String>,
        #[schema(example = 7)]
        version: u64,
    }

    /// A list of nodes for each key.
    #[derive(ToSchema)]
    pub struct LookupListBatch {
        /// In the order of the keys.
        #[schema(example = json!([["cache-a", "cache-c"], ["cache-c", "cache-b"]]))]
        lists: Vec<Vec<String>>,
        #[schema(example = 7)]
        version: u64,
    }
}
use schemas::{AssignRequest, LookupBatch, LookupBatchRequest, LookupListBatch, LookupListBatchRequest};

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
    let body = call.body().await?;
    let ring = ring_for(&call, call.query.version, call.query.min_version).await?;
    let job = Job { body, ring, kind, field: call.query.field.unwrap_or_default() };
    // A short body can still ask for much, which shows only once it is parsed.
    if !job.body.is_long() {
        let text = job.body.text()?;
        let batch = job.parse(&call.app, &text)?;
        if job.work(&batch)? <= SHORT_ANSWER {
            return job.answer(&call.app, &batch);
        }
    }
    if call.app.registry.read(&call.ring, |now| now.head != job.ring.head)? {
        call.hold(&job.ring)?;
    }
    call.app.compute(true, move |app| job.answer(app, &job.parse(app, &job.body.text()?)?)).await
}

struct Job {
    body: Body,
    ring: Arc<Snapshot>,
    kind: BatchKind,
    field: NodeField,
}

impl Job {
    fn parse<'a>(&self, app: &App, text: &'a str) -> Result<Batch<'a>> {
        let arguments = self.ring.ring.definition().placement.arguments.as_deref();
        Batch::parse(text, self.kind, arguments, app.limits.batch_keys)
    }

    /// Roughly in units of one lookup.
    fn work(&self, batch: &Batch) -> Result<usize> {
        let keys = batch.keys.0.len();
        Ok(match self.kind {
            BatchKind::Owners => keys,
            BatchKind::Lists => keys * list_length(&self.ring, batch.n)?,
            BatchKind::Assignment => 8 * (keys + self.ring.ring.answering_count()),
        })
    }

    fn answer(&self, app: &App, batch: &Batch) -> Result<Response> {
        let (ring, keys, limit) = (&self.ring.ring, &batch.keys.0, app.limits.answer_bytes);
        let out = match self.kind {
            BatchKind::Owners => self.write_nodes(ring.owners(keys), limit)?,
            BatchKind::Assignment => {
                self.write_nodes(ring.assign(keys, batch.max_load.unwrap_or(DEFAULT_MAX_LOAD))?, limit)?
            }
            BatchKind::Lists => self.write_lists(batch, limit)?,
        };
        close(app, &self.ring, out, keys.len())
    }

    fn write_nodes(&self, nodes: Option<Vec<NodeIndex>>, limit: usize) -> Result<Vec<u8>> {
        let (nodes, strings) = (nodes.ok_or_else(|| no_nodes(&self.ring))?, self.field.strings(&self.ring));
        let length = strings.length(&nodes) + FRAME_BYTES;
        if length > limit {
            return Err(answer::too_large(limit));
        }
        let mut out = Vec::with_capacity(length);
        out.extend_from_slice(b"{\"nodes\":");
        append_list(&mut out, strings, &nodes);
        Ok(out)
    }

    fn write_lists(&self, batch: &Batch, limit: usize) -> Result<Vec<u8>> {
        let (ring, keys, strings) = (&self.ring.ring, &batch.keys.0, self.field.strings(&self.ring));
        let mut lister = ring.lister(list_length(&self.ring, batch.n)?);
        let length_with =
            |string: usize| keys.len().saturating_mul(lister.length() * string + 2).saturating_add(FRAME_BYTES);
        let (shortest, longest) = strings.length_range();
        if length_with(shortest) > limit {
            return Err(answer::too_large(limit));
        }
        let mut out = Vec::with_capacity(length_with(longest).min(limit));
        out.extend_from_slice(b"{\"lists\":[");
        for position in ring.positions(keys) {
            append_list(&mut out, strings, lister.list(position));
            if out.len() + FRAME_BYTES > limit {
                return Err(answer::too_large(limit));
            }
        }
        end_list(&mut out);
        Ok(out)
    }
}
