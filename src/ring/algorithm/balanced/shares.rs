//! How many slots each node should have.

use num_bigint::BigUint;

use crate::ring::{NodeIndex, Nodes, decimal};

/// Each node's share of the slots: its whole part, and whether a fraction is left.
pub struct Shares {
    slots: usize,
    parts: Vec<(usize, bool)>,
}

impl Shares {
    pub fn of(nodes: &Nodes, slots: usize) -> Shares {
        let weights = decimal::to_whole(nodes.values().map(|node| node.weight));
        let total: BigUint = weights.iter().sum();
        if total == BigUint::ZERO {
            return Shares { slots: 0, parts: vec![(0, false); nodes.len()] };
        }
        let part = |weight: BigUint| {
            let scaled = weight * slots;
            (usize::try_from(&scaled / &total).unwrap_or(slots), scaled % &total != BigUint::ZERO)
        };
        Shares { slots, parts: weights.into_iter().map(part).collect() }
    }

    /// How many slots of a table each node holds.
    pub fn count(&self, table: &[NodeIndex]) -> Vec<usize> {
        let mut held = vec![0; self.parts.len()];
        for &owner in table {
            if let Some(count) = held.get_mut(usize::from(owner)) {
                *count += 1;
            }
        }
        held
    }

    /// Whether these holdings are the shares, rounded one way or the other.
    pub fn are_met_by(&self, held: &[usize]) -> bool {
        let is_rounded = |(&(whole, fraction), held): (&(usize, bool), &usize)| {
            (whole..=whole + usize::from(fraction)).contains(held)
        };
        self.parts.iter().zip(held).all(is_rounded) && held.iter().sum::<usize>() == self.slots
    }

    /// How many nodes have a share, but no slot in these holdings.
    pub fn left_out_by(&self, held: &[usize]) -> usize {
        self.parts.iter().zip(held).filter(|&(&(whole, _), &held)| whole > 0 && held == 0).count()
    }

    /// The shares rounded down or up so that they add up, in the way that moves the fewest slots.
    pub fn rounded(&self, held: &[usize], by_id: &[usize]) -> Vec<usize> {
        let mut quotas: Vec<usize> = self.parts.iter().map(|&(whole, _)| whole).collect();
        let mut candidates: Vec<usize> = by_id.iter().copied().filter(|&node| self.parts[node].1).collect();
        // A node that holds its extra slot already need not move it. The sort is stable, so ids come next.
        candidates.sort_by_key(|&node| held[node] <= quotas[node]);
        let leftover = self.slots - quotas.iter().sum::<usize>();
        for &node in candidates.iter().take(leftover) {
            quotas[node] += 1;
        }
        quotas
    }
}
