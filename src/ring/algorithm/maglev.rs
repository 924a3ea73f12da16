//! Envoy's `MAGLEV`: a table that the nodes take turns to fill.

use std::ops::ControlFlow;
use std::sync::Arc;

use xxhash_rust::xxh64::xxh64;

use super::{Algorithm, Arranger, Recipe, Shape, Weights, envoy, up_by_id};
use crate::ring::layout::{Sequencer, Visit};
use crate::ring::{Accepts, Invalid, KeyHash, NOBODY, NodeIndex, Nodes, Setting, require};

const LARGEST_TABLE: u32 = 5_000_011;

pub const MAGLEV: Algorithm = Algorithm {
    name: "maglev",
    about: "as Envoy's Maglev",
    weights: Weights::Whole,
    settings: &[Setting {
        name: "table_size",
        about: "its table_size, a prime",
        accepts: Accepts::Whole { default: 65_537 },
    }],
    recipe: |settings| Arc::new(Maglev { slots: settings.whole("table_size") }),
};

#[derive(Debug)]
struct Maglev {
    slots: u32,
}

#[derive(Debug)]
struct Table(Vec<NodeIndex>);

impl Recipe for Maglev {
    fn check_settings(&self) -> Result<(), Invalid> {
        let slots = self.slots;
        let is_prime =
            (2..=LARGEST_TABLE).contains(&slots) && (2..=slots.isqrt()).all(|factor| !slots.is_multiple_of(factor));
        require!(is_prime, "table_size {slots} must be a prime up to {LARGEST_TABLE}, such as 65537");
        Ok(())
    }

    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        envoy::doubt_id(id)
    }

    fn shared_points(&self, _: &mut dyn Iterator<Item = f64>) -> u64 {
        self.slots.into()
    }

    fn check_weights(&self, weights: &mut dyn Iterator<Item = f64>) -> Result<(), Invalid> {
        envoy::check_weights(weights)
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Xxh64
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Sequences(self)
    }
}

impl Arranger for Maglev {
    fn depends_on_order(&self) -> bool {
        false
    }

    /// Every node takes a slot in the first round, while there are any.
    fn answering(&self, nodes: &Nodes) -> Vec<bool> {
        let mut answering = vec![false; nodes.len()];
        up_by_id(nodes)
            .into_iter()
            .take(self.slots as usize)
            .for_each(|(index, _)| answering[usize::from(index)] = true);
        answering
    }

    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer> {
        let (size, up) = (u64::from(self.slots), up_by_id(nodes));
        let total: f64 = up.iter().map(|(_, node)| node.weight).sum();
        let largest_share = up.iter().map(|(_, node)| node.weight / total).fold(0.0, f64::max);
        let mut fillers = Vec::from_iter(up.iter().map(|&(index, node)| {
            let [first, second] = [0, 1].map(|seed| xxh64(node.id.as_bytes(), seed));
            Filler {
                index,
                share: node.weight / total,
                threshold: 0.0,
                cursor: first % size,
                stride: second % (size - 1) + 1,
            }
        }));
        // The peer asks every node in every round. A queue by round gives the same turns, at a cost that follows the table.
        let mut turns = std::collections::BTreeMap::from([(1, Vec::from_iter(0..fillers.len()))]);
        let (mut table, mut free) = (vec![NOBODY; size as usize], size);
        while let Some((round, mut due)) = turns.pop_first().filter(|_| free > 0) {
            due.sort_unstable();
            for number in due.into_iter().take(free as usize) {
                let filler = &mut fillers[number];
                filler.take_slot(&mut table);
                (filler.threshold, free) = (filler.threshold + largest_share, free - 1);
                turns.entry(filler.next_round(round)).or_default().push(number);
            }
        }
        Box::new(Table(table))
    }
}

struct Filler {
    index: NodeIndex,
    share: f64,
    threshold: f64,
    cursor: u64,
    stride: u64,
}

impl Filler {
    fn take_slot(&mut self, table: &mut [NodeIndex]) {
        while table[self.cursor as usize] != NOBODY {
            self.cursor += self.stride;
            self.cursor -= if self.cursor >= table.len() as u64 { table.len() as u64 } else { 0 };
        }
        table[self.cursor as usize] = self.index;
    }

    /// The first round after this one in which it has reached its threshold.
    fn next_round(&self, round: u64) -> u64 {
        let just_before = ((self.threshold / self.share) as u64).saturating_sub(1);
        (just_before.max(round + 1)..).find(|&round| round as f64 * self.share >= self.threshold).unwrap_or(u64::MAX)
    }
}

impl Sequencer for Table {
    /// The order of the peer's retries.
    fn sequence(&self, key: &[u8], position: u64, visit: Visit) -> ControlFlow<()> {
        let attempts = 0..=2 * self.0.len() as u64;
        attempts.filter_map(|attempt| self.quick_owner(key, position ^ attempt.wrapping_neg())).try_for_each(visit)
    }

    fn quick_owner(&self, _: &[u8], position: u64) -> Option<NodeIndex> {
        Some(self.0[(position % self.0.len() as u64) as usize])
    }

    fn cost(&self) -> (usize, usize) {
        (12, 8)
    }

    fn cuts(&self) -> Option<(u64, Vec<u64>)> {
        Some((self.0.len() as u64, (0..self.0.len() as u64).collect()))
    }
}
