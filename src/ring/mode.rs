//! What a ring's nodes hold, and so how its keys may move.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Definition, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// What can be fetched again. While a node is out, the next one stands in.
    Cache,
    /// What must not be lost. Keys move only by a handoff, and nobody stands in.
    Data,
}

impl Mode {
    /// Why a ring with no mode gives no holders and takes no handoff.
    pub const CHOICE: &str = "the ring has no mode, so it is not known whether its keys may move freely: choose `cache` if \
        its nodes hold what can be fetched again, or `data` if they hold what must not be lost";

    pub fn name(self) -> &'static str {
        match self {
            Mode::Cache => "cache",
            Mode::Data => "data",
        }
    }
}

impl Definition {
    #[inline]
    pub fn is_data(&self) -> bool {
        self.mode == Some(Mode::Data)
    }

    /// Sets the mode of both sides, and drops what only a data ring has.
    pub fn set_mode(&mut self, mode: Option<Mode>) {
        self.mode = mode;
        self.handoff.iter_mut().for_each(|handoff| handoff.other.mode = mode);
        if !self.is_data() {
            self.pending.clear();
            self.is_unconfirmed = false;
        }
    }

    /// Whether one of its nodes holds the keys that placement gives it. On a data ring, an expired one still does.
    pub fn holds_keys(&self, node: &Node) -> bool {
        if self.is_data() { !node.down } else { node.is_up() }
    }

    pub fn as_if_all_up(&self) -> Cow<'_, Definition> {
        self.with_nodes_up(|_| true)
    }

    /// The same side, in which the chosen nodes are neither down nor expired.
    pub(super) fn with_nodes_up(&self, is_chosen: impl Fn(&Node) -> bool) -> Cow<'_, Definition> {
        let is_raised = |node: &Node| !node.is_up() && is_chosen(node);
        if !self.nodes.values().any(|node| is_raised(node)) {
            return Cow::Borrowed(self);
        }
        let mut raised = Definition { handoff: None, ..self.clone() };
        for node in raised.nodes.values_mut().filter(|node| is_raised(node)) {
            *node = Arc::new(Node { down: false, expired: false, ..Node::clone(node) });
        }
        Cow::Owned(raised)
    }

    /// Whether every key would have the same list in both if all nodes were up. It goes by the inputs, so it is exact.
    pub fn places_like(&self, other: &Definition) -> bool {
        let is_placed_alike = |node: &Arc<Node>| {
            other.nodes.get(&node.id).is_some_and(|theirs| (theirs.weight, &theirs.zone) == (node.weight, &node.zone))
        };
        self.placement == other.placement
            && self.nodes.len() == other.nodes.len()
            && self.nodes.values().all(is_placed_alike)
            && self.has_order_and_table_of(other)
    }

    /// The same, with equal `copies` and the same nodes down.
    pub fn holds_like(&self, other: &Definition) -> bool {
        self.copies == other.copies
            && self.places_like(other)
            && self.nodes.values().all(|node| other.nodes[&node.id].down == node.down)
    }
}
