//! Room held for writes while they commit, so that writes to other rings cannot take it too.

use parking_lot::Mutex;

use super::Shared;
use crate::catalog::Totals;

#[derive(Default)]
pub struct Room {
    /// Rings, and bytes.
    held: Mutex<(usize, u64)>,
}

pub struct Reservation<'a> {
    room: &'a Room,
    rings: usize,
    memory: u64,
}

impl Room {
    /// What the published rings take, with those about to be published.
    pub fn taken(&self, shared: &Shared) -> Totals {
        with_held(shared, *self.held.lock())
    }

    /// Holds room for `rings` more rings and `memory` more bytes, if the limits allow.
    pub fn reserve(&self, shared: &Shared, rings: usize, memory: u64) -> Option<Reservation<'_>> {
        let mut held = self.held.lock();
        let wanted = (held.0 + rings, held.1 + memory);
        let (totals, config) = (with_held(shared, wanted), &shared.config);
        if (rings > 0 && totals.rings > config.max_rings) || (memory > 0 && totals.memory > config.limits.memory) {
            return None;
        }
        *held = wanted;
        Some(Reservation { room: self, rings, memory })
    }
}

fn with_held(shared: &Shared, (rings, memory): (usize, u64)) -> Totals {
    let totals = shared.catalog.totals();
    Totals { rings: totals.rings + rings, memory: totals.memory + memory, ..totals }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut held = self.room.held.lock();
        *held = (held.0 - self.rings, held.1 - self.memory);
    }
}
