use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::values::{self, IdOr};
use super::{Problem, Result};
use crate::ring::{self, Quoted, State};
use crate::rules::{Change, NodeFields, NodeSpec};

/// A member of a ring.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Node {
    /// The only field that is hashed.
    #[schema(example = "cache-a")]
    pub id: String,
    /// Where to reach the node.
    #[schema(example = "10.0.0.1:6379")]
    pub address: String,
    /// Its share of the keys, relative to the other nodes.
    #[serde(serialize_with = "values::weight")]
    #[schema(example = 1)]
    pub weight: f64,
    /// Its failure domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "eu-1a")]
    pub zone: Option<String>,
    /// Whether it is an answer.
    pub state: NodeState,
    /// Labels for your own use.
    #[schema(example = json!({"rack": "r4"}))]
    pub meta: BTreeMap<String, String>,
    /// It expires if it sends no heartbeat for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds: Option<u32>,
    /// It is removed once it has been expired for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forget_seconds: Option<u32>,
    /// True if it joined with a TTL and no list of the ring's nodes has claimed it. A list that leaves it out does not remove it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub self_registered: bool,
    /// True if a checker such as `ringway sync` speaks for it. It then expires only when one reports it, and is back only when it registers again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checked: bool,
    /// True if it has registered with a data ring, and holds nothing until a handoff adds it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
    /// The ring's version, when the node is the whole answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
}

/// `up` or `down` as an operator set it; `expired` while an `up` node's heartbeats have stopped; `pending` while one that
/// has registered with a data ring waits for a handoff. Only `up` nodes are answers, except that a data ring's keys stay with an `expired` one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    Up,
    Down,
    Expired,
    Pending,
}

/// A ring's nodes, in its order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeList {
    pub nodes: Vec<Node>,
    #[schema(example = 7)]
    pub version: u64,
}

/// A node to write. Writing one replaces its fields, except that `state`, `ttl_seconds`, `checked` and
/// `forget_seconds` keep their values when left out. Adding a node that has a TTL, and `PATCH`, change only the fields given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeInput {
    /// Needed in a list. Up to 255 bytes of any text but `.`, `..`, control characters and spaces at either end.
    #[serde(default, deserialize_with = "values::id")]
    pub id: Option<String>,
    /// Where to reach the node; the id if left out. Changing it moves no key.
    pub address: Option<String>,
    /// Its share of the keys, relative to the other nodes; 1 if left out. Some algorithms take only whole weights, or none.
    #[schema(minimum = 0)]
    pub weight: Option<f64>,
    /// Its failure domain. A list takes one node from each zone before a second from any.
    pub zone: Option<String>,
    /// `up` for a new node. `expired` and `pending` are not set, so that what was read can be sent back.
    pub state: Option<NodeState>,
    /// Labels for your own use, up to 1 KiB in all. Given at all, it replaces the whole map.
    #[serde(default, deserialize_with = "values::meta")]
    pub meta: Option<BTreeMap<String, String>>,
    /// The node expires if it sends no heartbeat for this long: 2 or more, or 0 for never.
    #[serde(default, deserialize_with = "values::whole")]
    pub ttl_seconds: Option<u32>,
    /// The node is removed once it has been expired for this long; 0 for never.
    #[serde(default, deserialize_with = "values::whole")]
    pub forget_seconds: Option<u32>,
    /// With a TTL: the node expires only when a batch of heartbeats reports it, and is back only when it registers again.
    pub checked: Option<bool>,
    /// In a ring's list, it marks a node that the list does not claim, so that what was read can be sent back. Ignored elsewhere.
    pub self_registered: Option<bool>,
    /// A ring's list passes over a node that has this, so that what was read can be sent back. Ignored elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<bool>,
    /// Ignored, so that what was read can be sent back.
    #[serde(default, deserialize_with = "values::whole")]
    pub version: Option<u64>,
}

/// A node in a list: its id alone, or its fields.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum NodeEntry {
    Id(String),
    Fields(Box<NodeInput>),
}

/// Nodes to add and remove as one change.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeChanges {
    /// Nodes to add or replace. A bare id adds a node, and changes no field of one that is present.
    #[serde(default, deserialize_with = "values::list")]
    #[schema(value_type = Option<Vec<NodeInput>>)]
    pub add: Option<Vec<NodeEntry>>,
    /// Ids to remove.
    #[serde(default, deserialize_with = "values::ids")]
    pub remove: Option<Vec<String>>,
}

/// What became of the nodes in a change.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodesChanged {
    /// The ids that are new to the ring.
    #[schema(example = json!(["cache-d"]))]
    pub added: Vec<String>,
    #[schema(example = json!(["cache-c"]))]
    pub removed: Vec<String>,
    /// Ids to remove that the ring did not have.
    #[schema(example = json!([]))]
    pub missing: Vec<String>,
    #[schema(example = 8)]
    pub version: u64,
}

impl From<&ring::Node> for Node {
    fn from(node: &ring::Node) -> Node {
        Node {
            id: node.id.to_string(),
            address: node.address().to_owned(),
            weight: node.weight,
            zone: node.zone.clone(),
            state: node.state().into(),
            meta: node.meta.clone(),
            ttl_seconds: Some(node.ttl_seconds).filter(|&seconds| seconds > 0),
            forget_seconds: Some(node.forget_seconds).filter(|&seconds| seconds > 0),
            self_registered: node.self_registered,
            checked: node.checked,
            pending: node.pending,
            version: None,
        }
    }
}

impl Node {
    pub(crate) fn all(definition: &ring::Definition) -> Vec<Node> {
        definition.nodes.values().chain(definition.pending.values()).map(|node| Node::from(&**node)).collect()
    }
}

impl From<State> for NodeState {
    fn from(state: State) -> NodeState {
        match state {
            State::Up => NodeState::Up,
            State::Down => NodeState::Down,
            State::Expired => NodeState::Expired,
            State::Pending => NodeState::Pending,
        }
    }
}

impl std::fmt::Display for NodeState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl<'de> Deserialize<'de> for NodeState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::one_of(deserializer, &State::ALL.map(|state| (state.name(), state.into())))
    }
}

impl<'de> Deserialize<'de> for NodeEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match IdOr::deserialize(deserializer)? {
            IdOr::Id(id) => NodeEntry::Id(id),
            IdOr::Object(fields) => NodeEntry::Fields(fields),
        })
    }
}

impl From<&str> for NodeEntry {
    fn from(id: &str) -> NodeEntry {
        NodeEntry::Id(id.to_owned())
    }
}

impl From<NodeInput> for NodeEntry {
    fn from(fields: NodeInput) -> NodeEntry {
        NodeEntry::Fields(Box::new(fields))
    }
}

impl From<Node> for NodeInput {
    /// What leaves the node as it is, in a ring's list.
    fn from(node: Node) -> NodeInput {
        NodeInput {
            id: Some(node.id),
            address: Some(node.address),
            weight: Some(node.weight),
            zone: node.zone,
            state: Some(node.state),
            meta: Some(node.meta),
            self_registered: Some(node.self_registered),
            pending: Some(node.pending),
            ..NodeInput::default()
        }
    }
}

impl NodeInput {
    /// The fields of the node that the path names.
    pub(crate) fn into_fields_of(mut self, path_id: &str) -> Result<NodeFields> {
        match self.id.take() {
            Some(id) if id != path_id => Err(Problem::invalid(format!(
                "id {} differs from {} in the path; an id cannot change, so add the new node and remove the old",
                Quoted(&id),
                Quoted(path_id)
            ))),
            _ => Ok(self.into_fields()),
        }
    }

    /// The id and the fields. `place` says where in the request the node is.
    pub(crate) fn into_parts(mut self, place: impl std::fmt::Display) -> Result<(String, NodeFields)> {
        let id = self.id.take().ok_or_else(|| Problem::invalid(format!("{place}: missing field `id`")))?;
        Ok((id, self.into_fields()))
    }

    fn into_fields(self) -> NodeFields {
        let NodeInput { address, weight, zone, state, meta, ttl_seconds, forget_seconds, checked, .. } = self;
        let down = state
            .filter(|state| matches!(state, NodeState::Up | NodeState::Down))
            .map(|state| state == NodeState::Down);
        let self_registered = self.self_registered == Some(true);
        let pending = self.pending == Some(true) || state == Some(NodeState::Pending);
        NodeFields { address, weight, zone, meta, down, ttl_seconds, forget_seconds, checked, self_registered, pending }
    }
}

impl NodeChanges {
    pub(crate) fn into_change(self) -> Result<Change> {
        Ok(Change::Nodes { add: specs("add", self.add.unwrap_or_default())?, remove: self.remove.unwrap_or_default() })
    }
}

/// The nodes in the list that a request has under `field`.
pub(super) fn specs(field: &str, entries: Vec<NodeEntry>) -> Result<Vec<NodeSpec>> {
    let spec = |(index, entry): (usize, NodeEntry)| match entry {
        NodeEntry::Id(id) => Ok(NodeSpec::bare(id)),
        NodeEntry::Fields(node) => {
            let (id, fields) = node.into_parts(format_args!("{field}[{index}]"))?;
            Ok(NodeSpec { id, fields: Some(fields) })
        }
    };
    entries.into_iter().enumerate().map(spec).collect()
}
