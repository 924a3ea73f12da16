//! How much of the hash space each node has.

use super::Ring;
use super::stretches::{Stretches, fraction};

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

impl Ring {
    pub fn balance(&self) -> Balance {
        let nodes = &self.definition.nodes;
        let mut owned = vec![0; nodes.len()];
        Stretches::of([self]).for_each(|length, [place]| {
            if let Some(total) = owned.get_mut(usize::from(self.owner_at(place))) {
                *total += length;
            }
        });
        let weights = || nodes.values().map(|node| if node.is_up() { node.weight } else { 0.0 });
        let total: f64 = weights().sum();
        let share = |(owned, weight): (u64, f64)| Share {
            share: fraction(owned),
            ideal: if weight > 0.0 { weight / total } else { 0.0 },
        };
        let shares: Vec<Share> = owned.into_iter().zip(weights()).map(share).collect();
        let loads = shares.iter().filter(|node| node.share > 0.0).map(|node| node.share / node.ideal);
        Balance { max_load: loads.fold(0.0, f64::max).min(f64::MAX), shares }
    }
}
