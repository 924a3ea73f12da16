//! ringway's own algorithm: equal slots with remembered owners, so that shares follow weights exactly.

mod deal;
mod memory;
mod shares;

use std::sync::Arc;

use super::{Algorithm, Dealer, Recipe, Shape, Weights};
use crate::ring::layout::SlotTable;
use crate::ring::{Accepts, Definition, Invalid, KeyHash, Setting, require};

pub const BALANCED: Algorithm = Algorithm {
    name: "balanced",
    about: "the most even shares",
    weights: Weights::Any,
    settings: &[Setting {
        name: "slots",
        about: "how many equal slots there are, a power of two",
        accepts: Accepts::Whole { default: 65_536 },
    }],
    recipe: |settings| Arc::new(Balanced { slots: settings.whole("slots") }),
};

#[derive(Debug)]
struct Balanced {
    slots: u32,
}

impl Recipe for Balanced {
    fn check_settings(&self) -> Result<(), Invalid> {
        require!(self.slots.is_power_of_two(), "slots {} must be a power of two, such as 65536", self.slots);
        Ok(())
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Md5
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Table(self)
    }
}

impl Dealer for Balanced {
    fn slot_count(&self) -> usize {
        self.slots as usize
    }

    fn deal(&self, previous: &Definition, next: &Definition) -> SlotTable {
        let nothing = Definition::default();
        let previous = if previous.table.owners.len() == self.slot_count() { previous } else { &nothing };
        let shares = shares::Shares::of(&next.nodes, self.slot_count());
        let owners = deal::deal(self.slot_count(), previous, next, &shares);
        SlotTable { changes: memory::changes_until(previous, next, &owners, &shares), owners: owners.into() }
    }
}
