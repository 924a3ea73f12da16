use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;

use super::algorithm::{Shape, ketama};
use super::layout::SlotTable;
use super::{Handoff, MAX_NODES, Mode, NOBODY, Node, NodeIndex, Placement};

/// A ring's nodes in their order, by id. Versions share the nodes that did not change.
pub type Nodes = IndexMap<Arc<str>, Arc<Node>, foldhash::fast::RandomState>;

/// All that is stored of one version of a ring. Equal definitions give equal answers.
#[derive(Clone, Debug)]
pub struct Definition {
    /// `None` until someone says.
    pub mode: Option<Mode>,
    pub placement: Placement,
    pub copies: u32,
    pub nodes: Nodes,
    /// Empty unless the algorithm keeps a table.
    pub table: SlotTable,
    /// While there is one, the fields above are the side that is read.
    pub handoff: Option<Box<Handoff>>,
    /// The nodes that have registered with a data ring, and hold nothing until a handoff adds them.
    pub pending: Nodes,
    /// A data ring has been restored or undeleted, and nobody has yet said that its data is where it places it.
    pub is_unconfirmed: bool,
}

impl Default for Definition {
    fn default() -> Self {
        Definition {
            mode: None,
            placement: Placement::defaults(&ketama::KETAMA),
            copies: 1,
            nodes: Nodes::default(),
            table: SlotTable::default(),
            handoff: None,
            pending: Nodes::default(),
            is_unconfirmed: false,
        }
    }
}

impl Definition {
    /// Makes the table fit the nodes and the settings, starting from the table of `previous`.
    pub fn deal_from(&mut self, previous: &Definition) {
        self.table = match self.placement.recipe().shape() {
            Shape::Table(dealer) => dealer.deal(previous, self),
            _ => SlotTable::default(),
        };
    }

    /// Whether the table fits the settings and the nodes, which building relies on.
    pub(super) fn is_whole(&self) -> bool {
        let known = |&owner: &NodeIndex| owner == NOBODY || usize::from(owner) < self.nodes.len();
        let slots = self.placement.recipe().shape().slot_count();
        let remembered = self.table.changes.iter().flat_map(|change| change.iter());
        self.members().count() <= MAX_NODES
            && self.other_side().is_none_or(|other| other.handoff.is_none() && other.is_whole())
            && self.table.owners.len() == slots.unwrap_or(0)
            && slots.is_none_or(usize::is_power_of_two)
            && self.table.owners.iter().all(known)
            && remembered.flat_map(|(_, slots)| slots).all(|&slot| (slot as usize) < self.table.owners.len())
    }

    /// For each node, whether it is an answer for any key.
    pub fn answering(&self) -> Vec<bool> {
        if self.is_data()
            && let Cow::Owned(all_up) = self.as_if_all_up()
        {
            return self.nodes.values().zip(all_up.answering()).map(|(node, answers)| answers && !node.down).collect();
        }
        let counts = match self.placement.recipe().shape() {
            Shape::Circle(points) => points.stand_in(&self.nodes).unwrap_or(points).point_counts(&self.nodes),
            Shape::WideCircle(points) => points.point_counts(&self.nodes),
            Shape::Sequences(arranger) => return arranger.answering(&self.nodes),
            Shape::Table(_) => {
                let mut counts = vec![0; self.nodes.len()];
                self.table
                    .owners
                    .iter()
                    .filter(|&&owner| owner != NOBODY)
                    .for_each(|&owner| counts[usize::from(owner)] += 1);
                counts
            }
        };
        self.nodes.values().zip(counts).map(|(node, count)| node.is_up() && count > 0).collect()
    }

    /// For each of this ring's nodes, its index in `other`, or [`NOBODY`].
    pub(super) fn indexes_in(&self, other: &Definition) -> Vec<NodeIndex> {
        let find = |(index, id): (usize, &Arc<str>)| match other.nodes.get_index(index) {
            // Most changes leave most nodes in place, which saves hashing their ids.
            Some((same, _)) if Arc::ptr_eq(id, same) => index as NodeIndex,
            _ => other.index_of(id),
        };
        self.nodes.keys().enumerate().map(find).collect()
    }

    /// [`NOBODY`] if there is no such node.
    pub(super) fn index_of(&self, id: &str) -> NodeIndex {
        self.nodes.get_index_of(id).map_or(NOBODY, |index| index as NodeIndex)
    }

    pub fn slot_owner_ids(&self) -> impl Iterator<Item = Option<&str>> {
        self.table.owners.iter().map(|&owner| self.nodes.get_index(owner.into()).map(|(id, _)| &**id))
    }

    /// The order of nodes counts only where the algorithm goes by it.
    pub(super) fn has_order_and_table_of(&self, other: &Definition) -> bool {
        (!self.placement.recipe().shape().depends_on_order() || self.nodes.keys().eq(other.nodes.keys()))
            && self.slot_owner_ids().eq(other.slot_owner_ids())
    }
}

impl PartialEq for Definition {
    fn eq(&self, other: &Definition) -> bool {
        (self.mode, self.copies, self.is_unconfirmed) == (other.mode, other.copies, other.is_unconfirmed)
            && self.placement == other.placement
            && self.nodes == other.nodes
            && self.handoff == other.handoff
            && self.pending == other.pending
            && self.has_order_and_table_of(other)
    }
}
