//! What an algorithm must say for its layout to be built.

use std::cmp::Ordering;
use std::fmt::Debug;

use crate::ring::layout::{Sequencer, SlotTable};
use crate::ring::{Definition, Invalid, KeyHash, Node, NodeIndex, Nodes};

/// An algorithm with a value for each of its settings.
pub trait Recipe: Debug + Send + Sync {
    /// Refuses values that the algorithm cannot honour. Stored rings are not held to it.
    fn check_settings(&self) -> Result<(), Invalid> {
        Ok(())
    }

    /// Refuses an id that the algorithm cannot honour.
    fn check_id(&self, _id: &str) -> Result<(), Invalid> {
        Ok(())
    }

    /// Why an id, though it can be honoured, is unlikely to be what the algorithm's peer hashes; and the fix.
    fn doubt_id(&self, _id: &str) -> Option<&'static str> {
        None
    }

    /// Whether these settings take away the weights that the algorithm otherwise has.
    fn ignores_weights(&self) -> bool {
        false
    }

    /// Refuses nodes, given by their weights, that are too much together.
    fn check_weights(&self, _weights: &mut dyn Iterator<Item = f64>) -> Result<(), Invalid> {
        Ok(())
    }

    /// How many points or slots a ring of nodes with these weights has, besides those that each node adds.
    fn shared_points(&self, _weights: &mut dyn Iterator<Item = f64>) -> u64 {
        self.shape().slot_count().unwrap_or(0) as u64
    }

    /// Which of a call's arguments make its key, if the algorithm routes calls.
    fn arguments(&self) -> Option<&[i32]> {
        None
    }

    fn key_hash(&self) -> KeyHash;

    fn shape(&self) -> Shape<'_>;
}

/// The layout that a recipe makes, with the part of the recipe that makes it.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Circle(&'a dyn Points<u32>),
    WideCircle(&'a dyn Points<u64>),
    Table(&'a dyn Dealer),
    Sequences(&'a dyn Arranger),
}

/// Puts each node on a circle.
pub trait Points<Position> {
    /// Another algorithm's points, if those are what these nodes get.
    fn stand_in(&self, _nodes: &Nodes) -> Option<&dyn Points<Position>> {
        None
    }

    fn ties(&self) -> Ties;

    /// Whether a key that hits a point exactly goes on to the next one.
    fn skips_exact_hit(&self) -> bool {
        false
    }

    /// How many points a node of this weight has; the average, if other nodes have a say.
    fn point_count(&self, weight: f64) -> u64;

    /// How many points each node has. One that is not up normally has none.
    fn point_counts(&self, nodes: &Nodes) -> Vec<u64> {
        let keeps_points = |node: &Node| node.is_up() || self.ties().loser == Loser::Dropped;
        nodes.values().map(|node| if keeps_points(node) { self.point_count(node.weight) } else { 0 }).collect()
    }

    /// The positions of a node's `count` points.
    fn points(&self, id: &str, count: u64) -> Vec<Position>;
}

/// Gives equal slots to the nodes, in a table that is stored with the ring.
pub trait Dealer {
    /// A power of two.
    fn slot_count(&self) -> usize;

    /// The table for `next`, which follows `previous`.
    fn deal(&self, previous: &Definition, next: &Definition) -> SlotTable;
}

/// Makes a ring that works out a sequence of nodes for each key.
pub trait Arranger {
    fn depends_on_order(&self) -> bool {
        true
    }

    /// How many points or slots a node of this weight adds.
    fn point_count(&self, _weight: f64) -> u64 {
        0
    }

    /// For each node, whether it is in the sequences.
    fn answering(&self, nodes: &Nodes) -> Vec<bool> {
        nodes.values().map(|node| node.is_up() && node.weight > 0.0).collect()
    }

    /// It may read only the nodes' order, ids and weights and which are up, as it is kept while those stay.
    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer>;
}

impl Shape<'_> {
    /// Whether the order of the nodes can change an answer.
    pub fn depends_on_order(self) -> bool {
        match self {
            Shape::Circle(points) => points.ties().winner.depends_on_order(),
            Shape::WideCircle(points) => points.ties().winner.depends_on_order(),
            Shape::Table(_) => false,
            Shape::Sequences(arranger) => arranger.depends_on_order(),
        }
    }

    /// How many points a node of this weight adds to the layout.
    pub fn point_count(self, weight: f64) -> u64 {
        match self {
            Shape::Circle(points) => points.point_count(weight),
            Shape::WideCircle(points) => points.point_count(weight),
            Shape::Table(_) => 0,
            Shape::Sequences(arranger) => arranger.point_count(weight),
        }
    }

    pub fn slot_count(self) -> Option<usize> {
        if let Shape::Table(dealer) = self { Some(dealer.slot_count()) } else { None }
    }
}

/// What happens when points share a position.
#[derive(Clone, Copy)]
pub struct Ties {
    pub winner: Winner,
    pub loser: Loser,
}

#[derive(Clone, Copy)]
pub enum Winner {
    SmallerId,
    ShorterId,
    EarlierNode,
    LaterNode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loser {
    /// It comes next in lists.
    Follows,
    /// It is not seen until the winner is removed or goes down.
    Hidden,
    /// It is not seen until the winner is removed.
    Dropped,
}

impl Winner {
    pub fn depends_on_order(self) -> bool {
        matches!(self, Self::EarlierNode | Self::LaterNode)
    }

    /// Sorts the winner first.
    pub fn compare(self, nodes: &Nodes, a: NodeIndex, b: NodeIndex) -> Ordering {
        let id = |index: NodeIndex| &*nodes[usize::from(index)].id;
        match self {
            Self::SmallerId => id(a).cmp(id(b)),
            Self::ShorterId => (id(a).len(), id(a)).cmp(&(id(b).len(), id(b))),
            Self::EarlierNode => a.cmp(&b),
            Self::LaterNode => b.cmp(&a),
        }
    }
}
