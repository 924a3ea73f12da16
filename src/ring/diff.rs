//! How the hash space passes between the nodes of two rings.

use super::stretches::{Stretches, fraction};
use super::{NOBODY, NodeIndex, Ring};

const MAX_TRANSFERS: usize = 100_000;

#[derive(Debug)]
pub struct Diff {
    pub moved: f64,
    /// The part of the hash space whose set of holders changes.
    pub holders_moved: f64,
    /// Largest first.
    pub transfers: Vec<Transfer>,
    /// The figures come from sample keys, as they must if the rings hash keys differently.
    pub sampled: bool,
    /// The smallest transfers are left out.
    pub truncated: bool,
}

/// A side is `None` where that ring has no node to answer.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// An index into the earlier ring.
    pub from: Option<NodeIndex>,
    /// An index into the later ring.
    pub to: Option<NodeIndex>,
    pub share: f64,
}

impl Ring {
    /// What changes owner between this ring and `later`.
    pub fn diff(&self, later: &Ring) -> Diff {
        let (stretches, mut tally) = (Stretches::of([self, later]), Tally::new(self, later));
        stretches.for_each_with_owners(|length, [old, new]| tally.add(old, new, length));
        let mut diff = tally.into_diff(stretches.are_sampled());
        if self.holders().length().max(later.holders().length()) > 1 {
            diff.holders_moved = self.holders_moved(later, &stretches);
        }
        diff
    }

    fn holders_moved(&self, later: &Ring, stretches: &Stretches<2>) -> f64 {
        let renumbered = self.definition.indexes_in(&later.definition);
        let (mut moved, mut is_holder) = (0, vec![false; later.definition.nodes.len()]);
        stretches.for_each_with_holders(|length, [old, new]| {
            new.iter().for_each(|&node| is_holder[usize::from(node)] = true);
            let stays = |&node: &NodeIndex| is_holder.get(usize::from(renumbered[usize::from(node)])) == Some(&true);
            moved += if old.len() == new.len() && old.iter().all(stays) { 0 } else { length };
            new.iter().for_each(|&node| is_holder[usize::from(node)] = false);
        });
        fraction(moved)
    }
}

/// The stretches that change owner. Each side has one extra number, after its nodes, for nobody.
struct Tally {
    /// For each giver, its number on the later side, if it has one.
    stays: Vec<Option<usize>>,
    /// For each giver, the taker and the length of each stretch it loses.
    lost: Vec<Vec<(usize, u64)>>,
    later_nobody: usize,
}

impl Tally {
    fn new(earlier: &Ring, later: &Ring) -> Tally {
        let later_nobody = later.definition.nodes.len();
        let indexes = earlier.definition.indexes_in(&later.definition).into_iter();
        let stays: Vec<_> =
            indexes.map(|index| (index != NOBODY).then_some(index.into())).chain([Some(later_nobody)]).collect();
        Tally { lost: vec![Vec::new(); stays.len()], stays, later_nobody }
    }

    #[inline]
    fn add(&mut self, from: NodeIndex, to: NodeIndex, length: u64) {
        let (from, to) = (usize::from(from).min(self.stays.len() - 1), usize::from(to).min(self.later_nobody));
        if self.stays[from] != Some(to) {
            self.lost[from].push((to, length));
        }
    }

    fn into_diff(self, sampled: bool) -> Diff {
        let earlier_nobody = self.stays.len() - 1;
        let node = |number: usize, nobody: usize| (number != nobody).then_some(number as NodeIndex);
        let largest_first =
            |a: &Transfer, b: &Transfer| b.share.total_cmp(&a.share).then((a.from, a.to).cmp(&(b.from, b.to)));
        let (mut transfers, mut pairs, mut moved) = (Vec::new(), 0, 0);
        let mut taken = vec![0; self.later_nobody + 1];
        for (from, lost) in self.lost.into_iter().enumerate() {
            lost.iter().for_each(|&(to, length)| taken[to] += length);
            for (to, _) in lost {
                let length @ 1.. = std::mem::take(&mut taken[to]) else { continue };
                let share = fraction(length);
                transfers.push(Transfer { from: node(from, earlier_nobody), to: node(to, self.later_nobody), share });
                (pairs, moved) = (pairs + 1, moved + length);
            }
            if transfers.len() > 2 * MAX_TRANSFERS {
                transfers.select_nth_unstable_by(MAX_TRANSFERS, largest_first);
                transfers.truncate(MAX_TRANSFERS);
            }
        }
        transfers.sort_unstable_by(largest_first);
        transfers.truncate(MAX_TRANSFERS);
        let moved = fraction(moved);
        Diff { moved, holders_moved: moved, transfers, sampled, truncated: pairs > MAX_TRANSFERS }
    }
}
