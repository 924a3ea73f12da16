//! Shares of the hash space: who holds them, and how they pass between two rings.

use super::{HashTag, NOBODY, NodeIndex, Ring};

/// Enough for a standard error of at most 0.002.
const SAMPLED_KEYS: usize = 65_536;
const MAX_TRANSFERS: usize = 100_000;

#[derive(Debug)]
pub struct Balance {
    /// The largest `share / ideal`.
    pub max_load: f64,
    /// One for each node, in the ring's order.
    pub shares: Vec<Share>,
}

#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub share: f64,
    /// The node's part of the weight of the nodes that are up.
    pub ideal: f64,
}

#[derive(Debug)]
pub struct Diff {
    pub moved: f64,
    /// Largest first.
    pub transfers: Vec<Transfer>,
    /// The rings hash keys differently, so the figures come from sample keys.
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
    pub fn balance(&self) -> Balance {
        let nodes = &self.definition.nodes;
        let (mut held, mut start) = (vec![0; nodes.len()], 0);
        for (end, owner) in self.circle.arcs().filter(|&(_, owner)| owner != NOBODY) {
            held[usize::from(owner)] += end - start;
            start = end;
        }
        let weights = || nodes.values().map(|node| if node.is_up() { node.weight } else { 0.0 });
        let total: f64 = weights().sum();
        let share = |(held, weight): (u64, f64)| Share {
            share: held as f64 / self.circle.space() as f64,
            ideal: if weight > 0.0 { weight / total } else { 0.0 },
        };
        let shares: Vec<Share> = held.into_iter().zip(weights()).map(share).collect();
        let loads = shares.iter().filter(|node| node.share > 0.0).map(|node| node.share / node.ideal);
        Balance { max_load: loads.fold(0.0, f64::max).min(f64::MAX), shares }
    }

    /// What changes owner between this ring and `later`.
    pub fn diff(&self, later: &Ring) -> Diff {
        let (old, new) = (&self.definition.placement, &later.definition.placement);
        let picks_other_arguments =
            old.arguments.is_some() && new.arguments.is_some() && old.arguments != new.arguments;
        let mut tally = Tally::new(self, later);
        if self.key_hash == later.key_hash && old.hash_tag == new.hash_tag && !picks_other_arguments {
            self.overlay(later, &mut tally);
            return tally.into_diff(self.circle.space(), false);
        }
        // Only keys that carry a tag show what a change of tag does, so the samples carry both.
        let tags = [old.hash_tag, new.hash_tag].into_iter().flatten().filter(|_| old.hash_tag != new.hash_tag);
        let owners = |ring: &Ring| {
            let arguments = ring.definition.placement.arguments.as_ref().filter(|_| picks_other_arguments);
            let chosen: Vec<_> = arguments.into_iter().flatten().filter(|&&index| index >= 0).collect();
            // Other arguments make an unrelated key of the same call.
            let chosen = crc32fast::hash(format!("{chosen:?}").as_bytes());
            let sample = |i: usize| {
                let tagged =
                    |tag: HashTag| format!("{}{i}{chosen}{}{}", char::from(tag.open), tag.close, char::from(tag.close));
                format!("key{i}:{chosen}{}", tags.clone().map(tagged).collect::<String>())
            };
            ring.owners(&(0..SAMPLED_KEYS).map(sample).collect::<Vec<_>>())
                .unwrap_or_else(|| vec![NOBODY; SAMPLED_KEYS])
        };
        owners(self).into_iter().zip(owners(later)).for_each(|(from, to)| tally.add(from, to, 1));
        tally.into_diff(SAMPLED_KEYS as u64, true)
    }

    /// Goes round both circles at once, and tallies each stretch on which neither has a point.
    fn overlay(&self, later: &Ring, tally: &mut Tally) {
        let (mut old_arcs, mut new_arcs) = (self.circle.arcs(), later.circle.arcs());
        let (mut old, mut new, mut start) = (old_arcs.next(), new_arcs.next(), 0);
        while let (Some((old_end, from)), Some((new_end, to))) = (old, new) {
            let end = old_end.min(new_end);
            tally.add(from, to, end - start);
            start = end;
            if old_end == end {
                old = old_arcs.next();
            }
            if new_end == end {
                new = new_arcs.next();
            }
        }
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
        if length > 0 && self.stays[from] != Some(to) {
            self.lost[from].push((to, length));
        }
    }

    fn into_diff(self, space: u64, sampled: bool) -> Diff {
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
                let share = length as f64 / space as f64;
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
        Diff { moved: moved as f64 / space as f64, transfers, sampled, truncated: pairs > MAX_TRANSFERS }
    }
}
