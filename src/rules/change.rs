//! The changes that can be asked for.

use std::sync::Arc;

use super::{NodeFields, NodeSpec, Silences};
use crate::ring::{Definition, Mode, Node, PlacementSpec};

#[derive(Clone, Debug)]
pub enum Change {
    /// Sets the fields of the ring that are given.
    Define {
        spec: RingSpec,
        remap: bool,
    },
    /// Returns to an earlier definition.
    Restore(Arc<Definition>),
    Nodes {
        add: Vec<NodeSpec>,
        remove: Vec<String>,
    },
    PutNode {
        node: NodeSpec,
        create_only: bool,
    },
    PatchNode {
        id: String,
        fields: NodeFields,
    },
    RemoveNode(String),
    /// Brings back nodes that sent a heartbeat.
    Revive(Vec<String>),
    /// Expires and forgets nodes that did not.
    Lapse(Silences),
    /// Expires nodes on a checker's word, unless a cache would have none left to answer.
    Eject(Vec<String>),
    /// Says that a restored or undeleted data ring's keys are where it places them.
    Confirm,
}

impl Change {
    /// The nodes that a change names, or `None` if it is about the ring as a whole.
    pub fn named_nodes(&self) -> Option<Vec<&str>> {
        match self {
            Self::Define { .. } | Self::Restore(_) | Self::Lapse(_) | Self::Eject(_) | Self::Confirm => None,
            Self::Revive(ids) => Some(ids.iter().map(String::as_str).collect()),
            Self::Nodes { add, remove } => {
                Some(add.iter().map(|node| &node.id).chain(remove).map(String::as_str).collect())
            }
            Self::PutNode { node: NodeSpec { id, .. }, .. } | Self::PatchNode { id, .. } | Self::RemoveNode(id) => {
                Some(vec![id])
            }
        }
    }
}

/// The fields of a ring that a caller gave.
#[derive(Clone, Debug, Default)]
pub struct RingSpec {
    pub mode: Option<Mode>,
    pub placement: PlacementSpec,
    pub copies: Option<u32>,
    pub nodes: Option<Vec<NodeSpec>>,
    pub table: Option<Box<super::TableSpec>>,
}

/// What became of what a change named.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub added: Vec<Arc<Node>>,
    pub removed: Vec<Arc<Node>>,
    /// Ids to remove that the ring did not have.
    pub missing: Vec<String>,
    /// The table that it gave moves more keys than its nodes call for.
    pub remaps_table: bool,
}
