//! What answers a ring's lookups. A layout gives each key a sequence of nodes, its owner first.
//! Lists, zones, assignments, shares and diffs are written once, above it.

mod circle;
mod cycle;
mod merge;
mod overlay;
mod sequences;
mod table;
mod tracks;

pub(super) use circle::Circle;
pub use cycle::Cycle;
pub(super) use cycle::SPACE;
pub(super) use overlay::overlay;
pub use sequences::{Sequencer, Sequences, Visit};
pub(super) use sequences::{by_score, onward};
pub use table::{SlotTable, TableChange};
pub(super) use tracks::Tracks;

use super::algorithm::Shape;
use super::{Definition, NodeIndex, Ring};

#[derive(Debug)]
pub enum Layout {
    /// A circle of 32 or 64 bits, or a table. Its shares are exact.
    Cycle(Cycle),
    /// Any other rule. Its shares are exact only if it says where owners change.
    Sequences(Sequences),
}

/// Where a key's sequence of nodes starts, in one ring.
#[derive(Clone, Copy, Debug)]
pub struct Place<'k> {
    /// The part that is hashed, and its hash. A cycle needs neither.
    pub(super) key: &'k [u8],
    pub(super) position: u64,
    /// Where a cycle is entered.
    pub(super) point: u32,
}

impl Place<'_> {
    /// The place of the keys that enter a cycle at one of its points.
    pub fn at(point: u32) -> Place<'static> {
        Place { key: &[], position: 0, point }
    }
}

impl Layout {
    pub(super) fn build(definition: &Definition, previous: Option<&Ring>) -> Layout {
        match definition.placement.recipe().shape() {
            Shape::Circle(recipe) => Layout::Cycle(merge::build(recipe, definition, previous)),
            Shape::WideCircle(recipe) => Layout::Cycle(merge::build(recipe, definition, previous)),
            Shape::Table(_) => Layout::Cycle(table::build(definition)),
            Shape::Sequences(arranger) => Layout::Sequences(Sequences::build(arranger, definition, previous)),
        }
    }

    #[inline]
    pub fn cycle(&self) -> Option<&Cycle> {
        if let Layout::Cycle(cycle) = self { Some(cycle) } else { None }
    }

    /// The nodes that are in the sequences.
    pub fn answering(&self) -> &[NodeIndex] {
        match self {
            Layout::Cycle(cycle) => &cycle.answering,
            Layout::Sequences(sequences) => &sequences.answering,
        }
    }
}
