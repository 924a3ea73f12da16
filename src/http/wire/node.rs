use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values::{Capped, IdOr, Meta, NodeState, Text, Weight};
use crate::http::problem::{Problem, Result};
use crate::ring::{self, NodeSpec, Quoted, State};

/// A member of a ring.
#[derive(Serialize, ToSchema)]
pub struct Node<'a> {
    /// The only field that is hashed.
    #[schema(example = "cache-a")]
    id: &'a str,
    /// Where to reach the node.
    #[schema(example = "10.0.0.1:6379")]
    address: &'a str,
    /// Its share of the keys, relative to the other nodes.
    #[schema(value_type = f64, example = 1)]
    weight: Weight,
    /// Its failure domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "eu-1a")]
    zone: Option<&'a str>,
    state: NodeState,
    /// Labels for your own use.
    #[schema(example = json!({"rack": "r4"}))]
    meta: &'a BTreeMap<String, String>,
    /// It expires if it sends no heartbeat for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl_seconds: Option<u32>,
    /// It is removed once it has been expired for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    forget_seconds: Option<u32>,
    /// The ring's version, when the node is the whole answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
}

impl<'a> Node<'a> {
    pub fn new(node: &'a ring::Node) -> Node<'a> {
        Node {
            id: &node.id,
            address: node.address(),
            weight: Weight(node.weight),
            zone: node.zone.as_deref(),
            state: NodeState(node.state()),
            meta: &node.meta,
            ttl_seconds: Some(node.ttl_seconds).filter(|&seconds| seconds > 0),
            forget_seconds: Some(node.forget_seconds).filter(|&seconds| seconds > 0),
            version: None,
        }
    }

    pub fn all(ring: &'a ring::Ring) -> Vec<Node<'a>> {
        ring.definition().nodes.values().map(|node| Node::new(node)).collect()
    }
}

/// A node to write. Writing one replaces its fields, except that `state`, `ttl_seconds` and
/// `forget_seconds` keep their values when left out. `PATCH` changes only the fields given.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeInput {
    /// Needed in a list. Up to 255 bytes of any text but `.`, `..`, control characters and spaces at either end.
    #[schema(value_type = Option<String>)]
    id: Option<Text>,
    /// Where to reach the node; the id if left out. Changing it moves no key.
    address: Option<String>,
    /// Its share of the keys, relative to the other nodes; 1 if left out. Some algorithms take only whole weights, or none.
    #[schema(minimum = 0)]
    weight: Option<f64>,
    /// Its failure domain. A list takes one node from each zone before a second from any.
    zone: Option<String>,
    /// `up` for a new node. `expired` is ignored, so that what was read can be sent back.
    state: Option<NodeState>,
    /// Labels for your own use, up to 1 KiB in all. Given at all, it replaces the whole map.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    meta: Option<Meta>,
    /// The node expires if it sends no heartbeat for this long: 2 or more, or 0 for never.
    ttl_seconds: Option<u32>,
    /// The node is removed once it has been expired for this long; 0 for never.
    forget_seconds: Option<u32>,
    /// Ignored, so that what was read can be sent back.
    #[serde(rename = "version")]
    #[schema(value_type = Option<u64>)]
    _version: Option<IgnoredAny>,
}

pub type NodeList = Capped<IdOr<NodeInput>>;

impl NodeInput {
    /// The fields of the node that the path names.
    pub fn into_fields_of(mut self, path_id: &str) -> Result<ring::NodeFields> {
        match self.id.take() {
            Some(Text(id)) if id != path_id => Err(Problem::invalid(format!(
                "id {} differs from {} in the path; an id cannot change, so add the new node and remove the old",
                Quoted(&id),
                Quoted(path_id)
            ))),
            _ => Ok(self.into_fields()),
        }
    }

    fn into_fields(self) -> ring::NodeFields {
        let NodeInput { address, weight, zone, state, meta, ttl_seconds, forget_seconds, .. } = self;
        let down = state.filter(|state| state.0 != State::Expired).map(|state| state.0 == State::Down);
        ring::NodeFields { address, weight, zone, meta: meta.map(|meta| meta.0), down, ttl_seconds, forget_seconds }
    }
}

impl NodeList {
    pub fn into_specs(self, field: &str) -> Result<Vec<NodeSpec>> {
        let spec = |(index, item): (usize, IdOr<NodeInput>)| match item {
            IdOr::Id(id) => Ok(NodeSpec::bare(id)),
            IdOr::Object(mut node) => {
                let id =
                    node.id.take().ok_or_else(|| Problem::invalid(format!("{field}[{index}]: missing field `id`")))?;
                Ok(NodeSpec { id: id.0, fields: Some(node.into_fields()) })
            }
        };
        self.0.into_iter().enumerate().map(spec).collect()
    }
}
