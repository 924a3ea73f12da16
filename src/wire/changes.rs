//! What a ring's nodes hold, what a change moves, and how a ring came to be.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{Encoding, Move, Node, NodeEntry, NodeInput, RingInput, values};

/// How evenly a ring spreads the hash space.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Balance {
    /// The largest `share / ideal`. 1 is perfect, and 0 means that no node can answer.
    #[schema(example = 1.08)]
    pub max_load: f64,
    pub nodes: Vec<NodeShare>,
    /// Present if the zones force some nodes to hold well over their share of the copies. It says how, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone_skew: Option<String>,
    #[schema(example = 7)]
    pub version: u64,
}

/// One node's part of the hash space.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeShare {
    #[schema(example = "cache-a")]
    pub id: String,
    /// The exact fraction that it owns.
    #[schema(example = 0.36)]
    pub share: f64,
    /// The fraction of which it holds a copy. It equals `share` when `copies` is 1.
    #[schema(example = 0.36)]
    pub holds: f64,
    /// Its part of the weight of the nodes that are up.
    #[schema(example = 0.333)]
    pub ideal: f64,
}

/// What changes owner between two versions of a ring.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    /// The fraction of the hash space whose owner changes.
    #[schema(example = 0.25)]
    pub moved: f64,
    /// The fraction whose set of `copies` holders changes, which is how much data moves. It equals `moved` when `copies` is 1.
    #[schema(example = 0.25)]
    pub holders_moved: f64,
    /// How many nodes hold a key, on the side that has more.
    #[schema(example = 1)]
    pub copies: u32,
    /// Between owners. Largest first.
    pub transfers: Vec<Transfer>,
    /// The two sides hash keys differently, so the figures come from 65,536 sample keys and are not exact.
    #[schema(example = false)]
    pub sampled: bool,
    /// There are over 100,000 transfers, and the smallest are left out. `moved` still counts them.
    #[schema(example = false)]
    pub truncated: bool,
    /// Whether the definitions differ at all, which they can without moving a key.
    pub changed: bool,
    /// A placement setting differs, or a given `table` moves extra keys, so a `PUT` of the change needs `remap=true`.
    #[schema(example = false)]
    pub remap: bool,
    /// In a preview: it is a data ring, and only a handoff can make this change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub handoff_required: bool,
    /// In a preview of a handoff: the nodes that gain keys, or that may. Each must hold nothing of those keys before it begins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaining: Vec<Node>,
    /// The change in one line.
    #[schema(example = "added cache-d")]
    pub summary: String,
    /// The nodes that only the later side has.
    #[serde(default)]
    #[schema(required, example = json!(["cache-d"]))]
    pub added: Vec<String>,
    /// The nodes that only the earlier side has.
    #[serde(default)]
    #[schema(required, example = json!([]))]
    pub removed: Vec<String>,
    /// Each field that differs, of the ring or of a node that is on both sides.
    pub changes: Vec<FieldChange>,
    /// Why the change looks like a mistake. If there are any, the write needs `force=true`.
    #[schema(example = json!([]))]
    pub doubts: Vec<String>,
    /// Present if the later side's zones force some nodes to hold well over their share of the copies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone_skew: Option<String>,
    /// In a preview with `keys`: those whose holders would change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moves: Option<Vec<Move>>,
    /// In a preview with `keys`: the holders that each would have, in the order of the keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holders: Option<Vec<Vec<String>>>,
}

/// A field with its old and new values, as text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FieldChange {
    /// Left out for a field of the ring itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "cache-a")]
    pub node: Option<String>,
    /// A label is `meta.NAME`. `order` is the order of the nodes, where the algorithm goes by it.
    #[schema(example = "weight")]
    pub field: String,
    /// Null if it had no value.
    #[schema(required, example = "1")]
    pub from: Option<String>,
    /// Null if it has none.
    #[schema(required, example = "2")]
    pub to: Option<String>,
}

impl FieldChange {
    /// A `balanced` ring takes a table that it was given, though its own would move fewer keys.
    pub(crate) fn of_table() -> FieldChange {
        FieldChange { node: None, field: "table".into(), from: Some("its own".into()), to: Some("another".into()) }
    }
}

/// A part of the hash space that passes from one node to another.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Transfer {
    /// Null if no node could answer before.
    #[schema(required, example = "cache-a")]
    pub from: Option<String>,
    /// Null if no node can answer after.
    #[schema(required, example = "cache-d")]
    pub to: Option<String>,
    #[schema(example = 0.09)]
    pub share: f64,
}

/// A change to try out: `add` and `remove`, or `patch`, or `ring`, or `version`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewRequest {
    /// Nodes to add or replace, as in `PATCH` of the nodes.
    #[serde(default, deserialize_with = "values::list")]
    #[schema(value_type = Option<Vec<NodeInput>>)]
    pub add: Option<Vec<NodeEntry>>,
    /// Ids to remove.
    #[serde(default, deserialize_with = "values::ids")]
    pub remove: Option<Vec<String>>,
    /// Some fields of the node that `id` names, as in `PATCH` of a node.
    #[serde(default, deserialize_with = "values::object")]
    pub patch: Option<NodeInput>,
    /// A definition, as in `PUT` of the ring.
    #[serde(default, deserialize_with = "values::object")]
    pub ring: Option<RingInput>,
    /// A version to roll back to.
    #[serde(default, deserialize_with = "values::whole")]
    pub version: Option<u64>,
    /// Keys to follow through the change.
    #[schema(value_type = Option<Vec<String>>)]
    pub keys: Option<Box<RawValue>>,
    /// How the keys are written, if they are not text.
    pub encoding: Option<Encoding>,
}

/// The versions of a ring that are still kept.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// Newest first.
    pub versions: Vec<HistoryEntry>,
    /// Send it as `after` for the next page. Null on the last.
    #[schema(required)]
    pub next: Option<String>,
}

/// How one version came about.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HistoryEntry {
    #[schema(example = 7)]
    pub version: u64,
    /// When, on the database's clock.
    #[schema(format = DateTime, example = "2027-01-02T09:30:00.123Z")]
    pub at: String,
    /// The token's name; `ringway` for an expiry or a revival, and `anonymous` on a server without tokens.
    #[schema(example = "admin")]
    pub by: String,
    #[schema(example = "added cache-d")]
    pub summary: String,
    /// The version kept before it, listed or not, to compare it with. Left out for the oldest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = 6)]
    pub previous: Option<u64>,
}

/// Where to roll back to.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RollbackRequest {
    /// A version that is still kept.
    #[serde(deserialize_with = "values::required_whole")]
    #[schema(example = 1)]
    pub version: u64,
}
