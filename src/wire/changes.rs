//! What a ring's nodes hold, what a change moves, and how a ring came to be.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{Move, NodeEntry, NodeInput, RingInput, values};

/// How evenly a ring spreads the hash space.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Balance {
    /// The largest `share / ideal`. 1 is perfect, and 0 means that no node can answer.
    #[schema(example = 1.08)]
    pub max_load: f64,
    pub nodes: Vec<NodeShare>,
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
    /// Largest first.
    pub transfers: Vec<Transfer>,
    /// The two sides hash keys differently, so the figures come from 65,536 sample keys and are not exact.
    #[schema(example = false)]
    pub sampled: bool,
    /// There are over 100,000 transfers, and the smallest are left out. `moved` still counts them.
    #[schema(example = false)]
    pub truncated: bool,
    /// Whether the definitions differ at all, which they can without moving a key.
    pub changed: bool,
    /// A placement setting differs, so a `PUT` of the change needs `remap=true`.
    #[schema(example = false)]
    pub remap: bool,
    /// The change in one line.
    #[schema(example = "added cache-d")]
    pub summary: String,
    /// In a preview with `keys`: those whose holders would change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moves: Option<Vec<Move>>,
    /// In a preview with `keys`: the holders that each would have, in the order of the keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holders: Option<Vec<Vec<String>>>,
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

/// A change to try out: `add` and `remove`, or `ring`, or `version`.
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
    /// A definition, as in `PUT` of the ring.
    #[serde(default, deserialize_with = "values::object")]
    pub ring: Option<RingInput>,
    /// A version to roll back to.
    pub version: Option<u64>,
    /// Keys to follow through the change.
    #[schema(value_type = Option<Vec<String>>)]
    pub keys: Option<Box<RawValue>>,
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
}

/// Where to roll back to.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RollbackRequest {
    /// A version that is still kept.
    #[schema(example = 1)]
    pub version: u64,
}
