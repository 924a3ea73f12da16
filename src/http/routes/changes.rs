//! What a ring's nodes hold, and what a change moves.

use std::sync::Arc;

use axum::response::Response;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::keys::{Move, for_each_move};
use super::nodes::NodeChanges;
use super::{GONE, IfMatch, NOT_AS_EXPECTED, NOT_FOUND, VersionQuery, is_large};
use crate::http::call::{Call, Reader};
use crate::http::problem::{Problem, Result};
use crate::http::wire::{Capped, Ids, Keys, NodeInput, NodeList, Object, RingInput, Text};
use crate::http::{App, body, etag};
use crate::registry::{Author, Operation};
use crate::ring::{Change, Definition, Delta, Nodes, Ring, Scope};

/// How evenly a ring spreads the hash space.
#[derive(Serialize, ToSchema)]
struct Balance<'a> {
    /// The largest `share / ideal`. 1 is perfect, and 0 means that no node can answer.
    #[schema(example = 1.08)]
    max_load: f64,
    nodes: Vec<NodeShare<'a>>,
    #[schema(example = 7)]
    version: u64,
}

/// One node's part of the hash space.
#[derive(Serialize, ToSchema)]
struct NodeShare<'a> {
    #[schema(example = "cache-a")]
    id: &'a str,
    /// The exact fraction that it owns.
    #[schema(example = 0.36)]
    share: f64,
    /// Its part of the weight of the nodes that are up.
    #[schema(example = 0.333)]
    ideal: f64,
}

/// What changes owner between two versions of a ring.
#[derive(Serialize, ToSchema)]
struct Diff<'a> {
    /// The fraction of the hash space whose owner changes.
    #[schema(example = 0.25)]
    moved: f64,
    /// Largest first.
    transfers: Vec<Transfer<'a>>,
    /// The two sides hash keys differently, so the figures come from 65,536 sample keys and are not exact.
    #[schema(example = false)]
    sampled: bool,
    /// There are over 100,000 transfers, and the smallest are left out. `moved` still counts them.
    #[schema(example = false)]
    truncated: bool,
    /// Whether the definitions differ at all, which they can without moving a key.
    changed: bool,
    /// A placement setting differs, so a `PUT` of the change needs `remap=true`.
    #[schema(example = false)]
    remap: bool,
    /// The change in one line.
    #[schema(example = "added cache-d")]
    summary: String,
    /// In a preview with `keys`: those whose holders would change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Move>>)]
    moves: Option<Moves<'a>>,
    /// In a preview with `keys`: the holders that each would have, in the order of the keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Vec<String>>>)]
    holders: Option<Holders<'a>>,
}

/// A part of the hash space that passes from one node to another.
#[derive(Serialize, ToSchema)]
struct Transfer<'a> {
    /// Null if no node could answer before.
    #[schema(required, example = "cache-a")]
    from: Option<&'a str>,
    /// Null if no node can answer after.
    #[schema(required, example = "cache-d")]
    to: Option<&'a str>,
    #[schema(example = 0.09)]
    share: f64,
}

/// A change to try out: `add` and `remove`, or `ring`, or `version`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PreviewRequest<'a> {
    /// Nodes to add or replace, as in `PATCH` of the nodes.
    #[schema(value_type = Option<Vec<NodeInput>>)]
    add: Option<NodeList>,
    /// Ids to remove.
    #[schema(value_type = Option<Vec<String>>)]
    remove: Option<Capped<Text>>,
    /// A definition, as in `PUT` of the ring.
    #[schema(value_type = Option<RingInput>)]
    ring: Option<Object<RingInput>>,
    /// A version to roll back to.
    version: Option<u64>,
    /// Keys to follow through the change.
    #[serde(borrow)]
    #[schema(value_type = Option<Vec<String>>)]
    keys: Option<&'a RawValue>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PreviewQuery {
    /// Has no effect: a preview never needs it, and says whether the write will.
    #[serde(rename = "remap")]
    _remap: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DiffQuery {
    /// The version to start from.
    #[param(example = 1)]
    from: u64,
    /// The version to end at; the present one if left out.
    to: Option<u64>,
}

/// Preview a change
///
/// Runs the code of the real write and stops before the commit. Send the answer's ETag as `If-Match` on that
/// write to apply exactly this plan or nothing. A `ring` can be previewed before it exists; there is then no ETag.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/preview", tag = "changes", operation_id = "preview", security(("token" = ["read"])),
    params(PreviewQuery, IfMatch),
    request_body(content = PreviewRequest, example = json!({"add": [{"id": "cache-d"}], "keys": ["user:42", "user:43"]})),
    responses(
        (status = 200, description = "What would move.", body = Diff, headers(("ETag" = String, description = "The ring's present ETag."))),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE), (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn preview(mut call: Call<Reader, PreviewQuery>) -> Result<Response> {
    let name = call.ring.clone();
    let (operation, keys) =
        call.parse(move |app, text| body::parse::<PreviewRequest>(text)?.into_parts(app, &name)).await?;
    let mut write = call.prepare(operation, call.condition()?)?;
    // Anyone who may read may see what any change would do.
    write.author = Author { scope: Scope::AllNodes, ..write.author };
    let (before, after) = call.app.registry.preview(&call.ring, write).await?;
    call.hold(&after)?;
    call.app
        .compute(true, move |app| {
            let nothing = Ring::build(
                Definition { nodes: Nodes::default(), slot_owners: Arc::default(), ..after.ring.definition().clone() },
                None,
            );
            let old = before.as_ref().map_or(&nothing, |before| &before.ring);
            let mut diff = Diff::between(old, &after.ring, before.is_some());
            diff.moves = keys.as_deref().map(|keys| Moves { before: old, after: &after.ring, keys });
            diff.holders = keys.as_deref().map(|keys| Holders { ring: &after.ring, keys });
            let response = app.answer(&diff)?;
            Ok(match &before {
                Some(before) => etag::with_etag(response, before.head),
                None => response,
            })
        })
        .await
}

/// Compare two versions
///
/// The shares are exact: they come from the arcs of the two circles.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/diff", tag = "changes", operation_id = "getDiff", security(("token" = ["read"])),
    params(DiffQuery),
    responses(
        (status = 200, description = "What moved.", body = Diff),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE),
    ),
)]
pub async fn get_diff(call: Call<Reader, DiffQuery>) -> Result<Response> {
    let before = call.ring_at(Some(call.query.from)).await?;
    let after = call.ring_at(call.query.to).await?;
    call.app.compute(true, move |app| app.answer(&Diff::between(&before.ring, &after.ring, true))).await
}

/// See how even a ring is
///
/// Gives each node's exact share of the hash space, beside the share that its weight asks for.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/balance", tag = "changes", operation_id = "getBalance", security(("token" = ["read"])),
    params(VersionQuery),
    responses(
        (status = 200, description = "The shares.", body = Balance, headers(("ETag" = String))),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE),
    ),
)]
pub async fn get_balance(call: Call<Reader, VersionQuery>) -> Result<Response> {
    let ring = call.ring_at(call.query.version).await?;
    call.app
        .compute(is_large(&ring), move |app| {
            let balance = ring.ring.balance();
            let shares = ring.ring.definition().nodes.keys().zip(balance.shares);
            let nodes = shares.map(|(id, node)| NodeShare { id, share: node.share, ideal: node.ideal }).collect();
            Ok(etag::with_etag(
                app.answer(&Balance { max_load: balance.max_load, nodes, version: ring.head.version })?,
                ring.head,
            ))
        })
        .await
}

impl PreviewRequest<'_> {
    fn into_parts(self, app: &App, name: &str) -> Result<(Operation, Option<Vec<String>>)> {
        let PreviewRequest { add, remove, ring, version, keys } = self;
        let operation = match (add.is_some() || remove.is_some(), ring, version) {
            (_, None, None) => Operation::Change(NodeChanges { add, remove }.into_change()?),
            (false, Some(Object(ring)), None) => {
                Operation::Change(Change::Define { spec: ring.into_spec_of(name)?, remap: true })
            }
            (false, None, Some(version)) => Operation::Rollback(version),
            _ => {
                return Err(Problem::invalid(
                    "preview one change at a time: `add` and `remove`, or `ring`, or `version`",
                ));
            }
        };
        let keys = keys.map(|list| Keys::parse("keys", Some(list), app.limits.batch_keys)).transpose()?;
        Ok((operation, keys.map(Keys::into_strings)))
    }
}

impl<'a> Diff<'a> {
    fn between(before: &'a Ring, after: &'a Ring, existed: bool) -> Diff<'a> {
        let diff = before.diff(after);
        let transfers = diff.transfers.iter().map(|transfer| Transfer {
            from: transfer.from.map(|node| &*before.node(node).id),
            to: transfer.to.map(|node| &*after.node(node).id),
            share: transfer.share,
        });
        let (old, new) = (before.definition(), after.definition());
        let changed = !existed || old != new;
        Diff {
            moved: diff.moved,
            transfers: transfers.collect(),
            sampled: diff.sampled,
            truncated: diff.truncated,
            changed,
            remap: old.placement != new.placement,
            summary: if changed {
                Delta::between(existed.then_some(old), new).summary()
            } else {
                "no change".to_owned()
            },
            moves: None,
            holders: None,
        }
    }
}

/// Worked out while it is written, so that the limit on an answer also bounds the memory.
struct Moves<'a> {
    before: &'a Ring,
    after: &'a Ring,
    keys: &'a [String],
}

impl Serialize for Moves<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for_each_move(self.before, self.after, self.keys, |moved| list.serialize_element(&moved))?;
        list.end()
    }
}

struct Holders<'a> {
    ring: &'a Ring,
    keys: &'a [String],
}

impl Serialize for Holders<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut list, mut holders) = (serializer.serialize_seq(None)?, self.ring.holders());
        for position in self.ring.positions(self.keys) {
            list.serialize_element(&Ids(self.ring, holders.list(position)))?;
        }
        list.end()
    }
}
