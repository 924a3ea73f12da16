//! Handoffs, and the holders of keys.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{Encoding, Node, NodeEntry, NodeInput, RingInput, values};
use crate::ring;
pub use crate::rules::handoff::DEFAULT_SETTLE_SECONDS;

/// In `copying` the old side is read and both are written. In `switched` the new side is read and both are written.
/// In `cleaning` only the side that is kept is used. `ended` is only ever the answer to the last step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Copying,
    Switched,
    Cleaning,
    Ended,
}

/// The ring before a handoff's change, or after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Old,
    New,
}

/// A change to hand off: `add` and `remove`, or `patch`, or `ring`, or `version`, as in a preview.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HandoffRequest {
    /// Nodes to add or replace.
    #[serde(default, deserialize_with = "values::list")]
    #[schema(value_type = Option<Vec<NodeInput>>)]
    pub add: Option<Vec<NodeEntry>>,
    /// Ids to remove.
    #[serde(default, deserialize_with = "values::ids")]
    pub remove: Option<Vec<String>>,
    /// Some fields of the node that `id` names.
    #[serde(default, deserialize_with = "values::object")]
    pub patch: Option<NodeInput>,
    /// A definition, as in `PUT` of the ring.
    #[serde(default, deserialize_with = "values::object")]
    pub ring: Option<RingInput>,
    /// A version to roll back to.
    #[serde(default, deserialize_with = "values::whole")]
    pub version: Option<u64>,
    /// The longest that a caller takes from asking for a key's holders to being done with them; 5 if left out.
    #[serde(default, deserialize_with = "values::whole")]
    #[schema(maximum = 86400)]
    pub settle_seconds: Option<u32>,
}

/// A move of one phase.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StepRequest {
    /// The phase to leave, so that a repeated request cannot move twice.
    pub from: Phase,
    /// The `since` of that phase. With it, the step is refused if the handoff has left the phase and come back, or is another one.
    #[serde(default, deserialize_with = "values::whole", skip_serializing_if = "Option::is_none")]
    pub since: Option<u64>,
}

/// How far a handoff has got.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Handoff {
    pub phase: Phase,
    /// Every follower has reported the phase, and `settle_seconds` have passed since. Do the phase's work only then.
    pub settled: bool,
    /// The followers that have yet to report it.
    #[schema(example = json!(["web-4-790-1e8b"]))]
    pub waiting_for: Vec<String>,
    /// How the new side differs from the old, in one line. Empty once it has ended.
    #[schema(example = "added cache-d")]
    pub change: String,
    /// The version that began the phase. It tells this phase from one of the same name in another handoff.
    #[schema(example = 6)]
    pub since: u64,
    /// The side that is read. In `cleaning`, it is the one that is kept.
    pub reading: Side,
    #[schema(example = 5)]
    pub settle_seconds: u32,
    /// The time since the phase began.
    #[schema(example = 42)]
    pub phase_seconds: u64,
    /// The ring's version.
    #[schema(example = 7)]
    pub version: u64,
}

/// What a ring shows of a handoff. The ring's own fields are the side that is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HandoffSummary {
    pub phase: Phase,
    pub reading: Side,
    /// The nodes that only the other side has.
    pub other_nodes: Vec<Node>,
}

/// The nodes that hold a key. Outside a handoff or an outage, both lists are its `copies` holders.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Holders {
    /// Any of these has the key.
    #[schema(example = json!(["cache-a"]))]
    pub read: Vec<String>,
    /// A write or a delete must reach all of these.
    #[schema(example = json!(["cache-a", "cache-d"]))]
    pub write: Vec<String>,
    /// Left out within a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = 7)]
    pub version: Option<u64>,
}

/// The holders of each key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HoldersBatch {
    /// In the order of the keys.
    pub holders: Vec<Holders>,
    #[schema(example = 7)]
    pub version: u64,
}

/// A tracked key that a phase has work for.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HandoffMove {
    #[schema(example = "user:42")]
    pub key: String,
    /// How `key` is written, if not as itself: as was asked, or else `base64` for a key that is not text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
    /// All its holders on the old side or, in `cleaning`, on the side that is given up.
    #[schema(example = json!(["cache-a", "cache-b"]))]
    pub from: Vec<String>,
    /// All its holders on the new side or, in `cleaning`, on the side that is kept.
    #[schema(example = json!(["cache-a", "cache-d"]))]
    pub to: Vec<String>,
    /// Before `cleaning`: those of `to` that need a copy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(example = json!(["cache-d"]))]
    pub copy_to: Vec<String>,
    /// In `cleaning`: those of `from` to delete it from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delete_from: Vec<String>,
}

/// A page of the tracked keys to copy or to delete, in byte order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HandoffMovePage {
    pub moves: Vec<HandoffMove>,
    /// Send it as `after` for the next page. Null on the last.
    #[schema(required)]
    pub next: Option<String>,
    /// The version that the holders come from.
    pub version: u64,
    /// True if the ring tracks no keys, so that the empty page does not mean that nothing moves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tracks_no_keys: bool,
}

impl Phase {
    const NAMES: [(&str, Phase); 4] = [
        ("copying", Phase::Copying),
        ("switched", Phase::Switched),
        ("cleaning", Phase::Cleaning),
        ("ended", Phase::Ended),
    ];

    pub(crate) fn under_way(self) -> Option<ring::Phase> {
        [ring::Phase::Copying, ring::Phase::Switched, ring::Phase::Cleaning]
            .into_iter()
            .find(|&phase| self == phase.into())
    }
}

impl From<ring::Phase> for Phase {
    fn from(phase: ring::Phase) -> Phase {
        match phase {
            ring::Phase::Copying => Phase::Copying,
            ring::Phase::Switched => Phase::Switched,
            ring::Phase::Cleaning => Phase::Cleaning,
        }
    }
}

impl<'de> Deserialize<'de> for Phase {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::one_of(deserializer, &Phase::NAMES)
    }
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl From<&ring::Handoff> for Side {
    fn from(handoff: &ring::Handoff) -> Side {
        if handoff.reads_new { Side::New } else { Side::Old }
    }
}

impl HandoffSummary {
    pub(crate) fn of(definition: &ring::Definition) -> Option<HandoffSummary> {
        let handoff = definition.handoff.as_deref()?;
        let other_nodes = definition.others_only().map(|node| Node::from(&**node)).collect();
        Some(HandoffSummary { phase: handoff.phase.into(), reading: handoff.into(), other_nodes })
    }
}
