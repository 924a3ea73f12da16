//! ringway's own algorithm: equal slots with remembered owners, so that shares follow weights exactly.

use std::sync::Arc;

use num_bigint::BigUint;

use super::{Algorithm, Dealer, Recipe, Shape, Weights};
use crate::ring::layout::SlotTable;
use crate::ring::{Accepts, Definition, Invalid, KeyHash, NOBODY, NodeIndex, Nodes, Setting, decimal, require};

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
        SlotTable { owners: deal(self.slot_count(), previous, next).into() }
    }
}

/// The slot table for `next`, reached from that of `previous` by moving the fewest slots.
fn deal(slots: usize, previous: &Definition, next: &Definition) -> Vec<NodeIndex> {
    let mut table = vec![NOBODY; slots];
    let mut held = vec![0; next.nodes.len()];
    if previous.table.owners.len() == slots {
        let renumbered = previous.indexes_in(next);
        for (owner, &before) in table.iter_mut().zip(&*previous.table.owners) {
            *owner = renumbered.get(usize::from(before)).copied().unwrap_or(NOBODY);
            if let Some(count) = held.get_mut(usize::from(*owner)) {
                *count += 1;
            }
        }
    }
    // Going by id keeps the table independent of the order of the nodes.
    let mut by_id: Vec<usize> = (0..next.nodes.len()).collect();
    by_id.sort_unstable_by_key(|&node| &next.nodes[node].id);
    let quotas = quotas(&next.nodes, slots, &held, &by_id);

    let mut random = SplitMix::seeded_by(by_id.iter().map(|&node| &*next.nodes[node].id));
    free_excess(&mut table, &held, &quotas, &mut random);

    let shortfall = |&node: &usize| std::iter::repeat_n(node as NodeIndex, quotas[node].saturating_sub(held[node]));
    let mut takers: Vec<NodeIndex> = by_id.iter().flat_map(shortfall).collect();
    // Dealt at random, a node's slots have varied neighbours, which keeps further copies even too.
    for owner in table.iter_mut().filter(|owner| **owner == NOBODY).take(takers.len()) {
        *owner = takers.swap_remove(random.below(takers.len()));
    }
    table
}

/// Each node's share of the slots, rounded down or up so that they add up.
fn quotas(nodes: &Nodes, slots: usize, held: &[usize], by_id: &[usize]) -> Vec<usize> {
    let weights = decimal::to_whole(nodes.values().map(|node| node.weight));
    let total: BigUint = weights.iter().sum();
    if total == BigUint::ZERO {
        return vec![0; nodes.len()];
    }
    let share = |weight: BigUint| {
        let scaled = weight * slots;
        (usize::try_from(&scaled / &total).unwrap_or(slots), scaled % &total != BigUint::ZERO)
    };
    let (mut quotas, has_fraction): (Vec<usize>, Vec<bool>) = weights.into_iter().map(share).unzip();

    let mut candidates: Vec<usize> = by_id.iter().copied().filter(|&node| has_fraction[node]).collect();
    // A node that holds its extra slot already need not move it. The sort is stable, so ids come next.
    candidates.sort_by_key(|&node| held[node] <= quotas[node]);
    let leftover = slots - quotas.iter().sum::<usize>();
    for &node in candidates.iter().take(leftover) {
        quotas[node] += 1;
    }
    quotas
}

/// Takes from each node over its quota a uniform sample of its slots, in one pass.
fn free_excess(table: &mut [NodeIndex], held: &[usize], quotas: &[usize], random: &mut SplitMix) {
    let mut pending: Vec<_> =
        held.iter().zip(quotas).map(|(&held, &quota)| (held.saturating_sub(quota), held)).collect();
    for owner in table {
        if let Some((excess @ 1.., unseen)) = pending.get_mut(usize::from(*owner)) {
            if random.below(*unseen) < *excess {
                *excess -= 1;
                *owner = NOBODY;
            }
            *unseen -= 1;
        }
    }
}

/// The SplitMix64 generator. It is spelled out because a library's stream may change between
/// releases, and replicas of different releases must deal the table that a preview showed.
struct SplitMix(u64);

impl SplitMix {
    fn seeded_by<'a>(ids: impl Iterator<Item = &'a str>) -> SplitMix {
        let mut hasher = crc32fast::Hasher::new();
        ids.for_each(|id| hasher.update(id.as_bytes()));
        SplitMix(hasher.finalize().into())
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mut mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((u128::from(mixed ^ (mixed >> 31)) * bound as u128) >> 64) as usize
    }
}
