//! From one table to the next, moving the fewest slots.

use super::memory::table_to_return_to;
use super::shares::Shares;
use crate::ring::{Definition, NOBODY, NodeIndex};

/// A table on its way to its quotas. Slots leave only nodes over theirs, for nodes under theirs.
struct Deal {
    table: Vec<NodeIndex>,
    held: Vec<usize>,
    quotas: Vec<usize>,
    random: SplitMix,
}

/// The table for `next`. That of `previous` has as many slots, or none.
pub fn deal(slots: usize, previous: &Definition, next: &Definition, shares: &Shares) -> Vec<NodeIndex> {
    let renumbered = previous.indexes_in(next);
    let renumber = |&owner: &NodeIndex| renumbered.get(usize::from(owner)).copied().unwrap_or(NOBODY);
    let mut table: Vec<NodeIndex> = previous.table.owners.iter().map(renumber).collect();
    table.resize(slots, NOBODY);
    let held = shares.count(&table);
    if shares.are_met_by(&held) {
        return table;
    }

    // Going by id keeps the table independent of the order of the nodes.
    let mut by_id: Vec<usize> = (0..next.nodes.len()).collect();
    by_id.sort_unstable_by_key(|&node| &next.nodes[node].id);
    let earlier = table_to_return_to(&previous.table.changes, &table, next, shares);
    // A return to an earlier table takes its rounding too, or a slot or two would stay astray.
    let earlier_quotas = earlier.as_ref().map(|earlier| shares.count(earlier)).filter(|held| shares.are_met_by(held));
    let quotas = earlier_quotas.unwrap_or_else(|| shares.rounded(&held, &by_id));
    let random = SplitMix::seeded_by(by_id.iter().map(|&node| &*next.nodes[node].id));

    let mut deal = Deal { table, held, quotas, random };
    if let Some(earlier) = earlier {
        deal.give_back(&earlier);
        // Nodes keep what was theirs, so that others can still return to exactly their old slots.
        deal.free_excess(|slot, owner| earlier[slot] != owner);
    }
    deal.free_excess(|_, _| true);
    deal.hand_out(&by_id);
    deal.table
}

impl Deal {
    fn give_back(&mut self, earlier: &[NodeIndex]) {
        let Deal { table, held, quotas, .. } = self;
        for (owner, &former) in table.iter_mut().zip(earlier).filter(|(_, former)| **former != NOBODY) {
            let (giver, taker) = (usize::from(*owner), usize::from(former));
            if held[taker] < quotas[taker] && (*owner == NOBODY || held[giver] > quotas[giver]) {
                held.get_mut(giver).into_iter().for_each(|count| *count -= 1);
                held[taker] += 1;
                *owner = former;
            }
        }
    }

    /// Takes from each node over its quota a uniform sample of the slots that `may_go`.
    fn free_excess(&mut self, may_go: impl Fn(usize, NodeIndex) -> bool) {
        let Deal { table, held, quotas, random } = self;
        let is_candidate = |slot: usize, owner: NodeIndex| owner != NOBODY && may_go(slot, owner);
        let mut unseen = vec![0; held.len()];
        for (_, &owner) in table.iter().enumerate().filter(|&(slot, &owner)| is_candidate(slot, owner)) {
            unseen[usize::from(owner)] += 1;
        }
        for (_, owner) in table.iter_mut().enumerate().filter(|(slot, owner)| is_candidate(*slot, **owner)) {
            let node = usize::from(*owner);
            if held[node] > quotas[node] && random.below(unseen[node]) < held[node] - quotas[node] {
                held[node] -= 1;
                *owner = NOBODY;
            }
            unseen[node] -= 1;
        }
    }

    /// Dealt at random, a node's slots have varied neighbours, which keeps further copies even too.
    fn hand_out(&mut self, by_id: &[usize]) {
        let lacking =
            |&node: &usize| std::iter::repeat_n(node as NodeIndex, self.quotas[node].saturating_sub(self.held[node]));
        let mut takers: Vec<NodeIndex> = by_id.iter().flat_map(lacking).collect();
        for owner in self.table.iter_mut().filter(|owner| **owner == NOBODY).take(takers.len()) {
            *owner = takers.swap_remove(self.random.below(takers.len()));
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
