use std::sync::Arc;

use indexmap::IndexMap;

use super::limits::Size;
use super::{Algorithm, NOBODY, Node, NodeIndex, Placement};

/// A ring's nodes in their order, by id. Versions share the nodes that did not change.
pub type Nodes = IndexMap<Arc<str>, Arc<Node>, foldhash::fast::RandomState>;

/// All that is stored of one version of a ring. Equal definitions give equal answers.
#[derive(Clone, Debug)]
pub struct Definition {
    pub placement: Placement,
    pub copies: u32,
    pub nodes: Nodes,
    /// The owner of each slot of a `balanced` ring; empty for the other algorithms.
    pub slot_owners: Arc<[NodeIndex]>,
}

impl Default for Definition {
    fn default() -> Self {
        Definition {
            placement: Placement::defaults(Algorithm::default()),
            copies: 1,
            nodes: Nodes::default(),
            slot_owners: Arc::default(),
        }
    }
}

impl Definition {
    /// An estimate of the bytes that this ring takes once built.
    pub fn memory(&self) -> u64 {
        self.size().memory()
    }

    /// Whether the slot table fits the settings and the nodes, which building relies on.
    pub fn is_whole(&self) -> bool {
        let known = |&owner: &NodeIndex| owner == NOBODY || usize::from(owner) < self.nodes.len();
        self.nodes.len() <= super::MAX_NODES
            && self.slot_owners.len() == self.placement.slots.unwrap_or(0) as usize
            && self.slot_owners.iter().all(known)
    }

    pub(super) fn size(&self) -> Size {
        let empty = Size { nodes: 0, points: self.placement.slots.unwrap_or(0).into(), other_bytes: 1024 };
        self.nodes.values().fold(empty, |size, node| size + self.size_of(node))
    }

    /// Counts a node as if it were up, so that no limit can stop its return.
    pub(super) fn size_of(&self, node: &Node) -> Size {
        let points = self.placement.recipe().point_count(&self.placement, node.weight);
        Size { nodes: 1, points, other_bytes: node.memory() }
    }

    /// For each of this ring's nodes, its index in `other`, or [`NOBODY`].
    pub(super) fn indexes_in(&self, other: &Definition) -> Vec<NodeIndex> {
        let find = |(index, id): (usize, &Arc<str>)| match other.nodes.get_index(index) {
            // Most changes leave most nodes in place, which saves hashing their ids.
            Some((same, _)) if Arc::ptr_eq(id, same) => index as NodeIndex,
            _ => other.nodes.get_index_of(id).map_or(NOBODY, |found| found as NodeIndex),
        };
        self.nodes.keys().enumerate().map(find).collect()
    }

    fn slot_owner_ids(&self) -> impl Iterator<Item = Option<&Arc<str>>> {
        self.slot_owners.iter().map(|&owner| self.nodes.get_index(owner.into()).map(|(id, _)| id))
    }
}

/// The order of nodes counts only where the algorithm breaks ties by it.
impl PartialEq for Definition {
    fn eq(&self, other: &Definition) -> bool {
        self.placement == other.placement
            && self.copies == other.copies
            && self.nodes == other.nodes
            && (!self.placement.recipe().ties().winner.depends_on_order() || self.nodes.keys().eq(other.nodes.keys()))
            && self.slot_owner_ids().eq(other.slot_owner_ids())
    }
}
