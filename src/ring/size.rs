//! How large a ring is once built, worked out from its definition.

use std::ops::{Add, Sub};

use super::{Definition, Node};

/// What a ring, or one node of it, takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub nodes: u64,
    /// Points or slots.
    pub points: u64,
    other_bytes: u64,
}

impl Definition {
    pub fn size(&self) -> Size {
        // The limits on nodes and points are for each side of a handoff, but memory is for both.
        let other_side = self.other_side().map_or(0, |other| other.size().memory());
        let empty = Size { other_bytes: 1024 + other_side, ..self.shared_size(self.weights()) };
        self.nodes.values().chain(self.pending.values()).fold(empty, |size, node| size + self.size_of(node))
    }

    pub fn weights(&self) -> impl Iterator<Item = f64> {
        self.nodes.values().map(|node| node.weight)
    }

    /// What a ring of nodes with these weights takes, besides what each node does.
    pub fn shared_size(&self, mut weights: impl Iterator<Item = f64>) -> Size {
        Size { points: self.placement.recipe().shared_points(&mut weights), ..Size::default() }
    }

    /// Counts a node as if it were up, so that its return never makes a ring larger.
    pub fn size_of(&self, node: &Node) -> Size {
        // Answers keep ready-made copies of the texts.
        let text = node.id.len() + node.address().len() + node.zone.as_ref().map_or(0, String::len);
        let meta_map = if node.meta.is_empty() { 0 } else { 500 + 100 * node.meta.len() };
        let other_bytes = (400 + 3 * text + 2 * node.meta_bytes() + meta_map) as u64;
        Size { nodes: 1, points: self.placement.recipe().shape().point_count(node.weight), other_bytes }
    }
}

impl Size {
    /// An estimate, in bytes.
    pub fn memory(self) -> u64 {
        // A position, an owner, and a share of the search and zone indexes.
        const POINT_BYTES: u64 = 12;
        self.points.saturating_mul(POINT_BYTES).saturating_add(self.other_bytes)
    }

    fn combine(self, other: Size, operation: fn(u64, u64) -> u64) -> Size {
        Size {
            nodes: operation(self.nodes, other.nodes),
            points: operation(self.points, other.points),
            other_bytes: operation(self.other_bytes, other.other_bytes),
        }
    }
}

impl Add for Size {
    type Output = Size;

    fn add(self, other: Size) -> Size {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Size {
    type Output = Size;

    fn sub(self, other: Size) -> Size {
        self.combine(other, u64::saturating_sub)
    }
}
