//! Circles and tables: points with owners, which every key meets in the same order from its own start.

use super::circle::{Circle, Position};
use super::table::Table;
use super::{Tracks, onward};
use crate::ring::{Definition, FewNodes, NOBODY, NodeIndex};

/// The size of the hash space, in the units that shares are counted in whatever the width of a hash.
pub const SPACE: u64 = 1 << 62;

/// The points of the nodes that can answer.
#[derive(Debug)]
pub struct Cycle {
    owners: Vec<NodeIndex>,
    pub(super) index: Index,
    pub(super) answering: Vec<NodeIndex>,
    /// Present when the answering nodes differ in zone, or widely in size.
    pub(in crate::ring) tracks: Option<Tracks>,
}

/// Finds the point that a position falls on.
#[derive(Debug)]
pub enum Index {
    Circle(Circle<u32>),
    WideCircle(Circle<u64>),
    Table(Table),
}

/// Evaluates the same expression on any kind of index, with no indirect call.
macro_rules! on_index {
    ($cycle:ident, |$index:ident| $expression:expr) => {
        match &$cycle.index {
            Index::Circle($index) => $expression,
            Index::WideCircle($index) => $expression,
            Index::Table($index) => $expression,
        }
    };
}

impl Cycle {
    /// `point_counts` says how many of the points each node owns.
    pub(super) fn new(
        definition: &Definition,
        index: Index,
        mut owners: Vec<NodeIndex>,
        point_counts: &[u64],
    ) -> Cycle {
        owners.shrink_to_fit();
        let answering =
            (0..NOBODY).zip(point_counts).filter_map(|(node, &count)| (count > 0).then_some(node)).collect();
        Cycle { tracks: Tracks::of(definition, &owners, point_counts), owners, index, answering }
    }

    /// The owner of each point.
    pub fn owners(&self) -> &[NodeIndex] {
        &self.owners
    }

    /// The position of each point, ascending. A slot's is its last.
    pub fn positions(&self) -> Vec<u64> {
        on_index!(self, |index| index.positions().iter().map(|position| position.widen()).collect())
    }

    /// Whether a key that hits a point exactly goes on to the next one.
    pub fn skips_exact_hit(&self) -> bool {
        on_index!(self, |index| index.skips_exact_hit())
    }

    /// The point that a position falls on; 0 if there are none.
    #[inline]
    pub fn start(&self, position: u64) -> u32 {
        on_index!(self, |index| index.start(position, &self.owners))
    }

    /// [`Cycle::start`] of each position.
    pub fn starts(&self, positions: &[u64]) -> Vec<u32> {
        on_index!(self, |index| index.starts(positions))
    }

    #[inline]
    pub fn owner(&self, position: u64) -> Option<NodeIndex> {
        self.owners.get(self.start(position) as usize).copied()
    }

    /// Fills an empty list, if a short walk does it: with the first node of each zone or, with one zone, the first nodes.
    #[inline]
    pub(in crate::ring) fn find_nearest(&self, position: u64, length: usize, out: &mut FewNodes) -> bool {
        const STEPS: usize = 64;
        let zones = self.tracks.as_ref().filter(|tracks| tracks.zone_count > 1);
        if zones.is_some_and(|tracks| tracks.zone_count < length) {
            return false;
        }
        let group_of = |node| zones.map_or(node, |tracks| tracks.zone_of(node));
        for &node in onward(&self.owners, self.start(position) as usize).take(STEPS) {
            if out.iter().all(|&listed| group_of(listed) != group_of(node)) {
                out.push(node);
                if out.len() == length {
                    return true;
                }
            }
        }
        out.clear();
        false
    }

    /// The owner of each position. There must be a point.
    pub fn owners_of(&self, positions: &[u64]) -> Vec<NodeIndex> {
        self.starts(positions).into_iter().map(|start| self.owners[start as usize]).collect()
    }

    /// Where the keys that fall on a point end, exclusively, in units of [`SPACE`].
    pub(super) fn end(&self, point: usize) -> u64 {
        on_index!(self, |index| index.end(point))
    }
}
