//! How much of the hash space each node has.

use indexmap::IndexMap;

use super::stretches::{Stretches, fraction};
use super::{Quoted, Ring};

/// About what chance alone gives the busiest node of a circle.
const NOTABLE_LOAD: f64 = 1.2;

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
    /// The part of the hash space of which the node holds a copy.
    pub holds: f64,
    /// The node's part of the weight of the nodes that hold keys.
    pub ideal: f64,
}

impl Ring {
    pub fn balance(&self) -> Balance {
        let nodes = &self.definition.nodes;
        let mut owned = vec![0; nodes.len()];
        let stretches = Stretches::of([self]);
        stretches.for_each_with_owners(|length, [owner]| {
            if let Some(total) = owned.get_mut(usize::from(owner)) {
                *total += length;
            }
        });
        let mut held = owned.clone();
        if self.holders().length() > 1 {
            held.fill(0);
            stretches.for_each_with_holders(|length, [holders]| {
                holders.iter().for_each(|&node| held[usize::from(node)] += length);
            });
        }
        let weights = || nodes.values().map(|node| if self.definition.holds_keys(node) { node.weight } else { 0.0 });
        let total: f64 = weights().sum();
        let share = |((owned, held), weight): ((u64, u64), f64)| Share {
            share: fraction(owned),
            holds: fraction(held),
            ideal: if weight > 0.0 { weight / total } else { 0.0 },
        };
        let shares: Vec<Share> = owned.into_iter().zip(held).zip(weights()).map(share).collect();
        let loads = shares.iter().filter(|node| node.share > 0.0).map(|node| node.share / node.ideal);
        Balance { max_load: loads.fold(0.0, f64::max).min(f64::MAX), shares }
    }

    /// Says so if copies, which go to different zones first, must load the nodes of some zone well past their share.
    pub fn zone_skew(&self) -> Option<String> {
        let mut zones = IndexMap::<_, (usize, f64)>::new();
        for node in self.layout.answering().iter().map(|&node| self.node(node)) {
            let (count, weight) = zones.entry(node.zone.as_deref()).or_default();
            (*count, *weight) = (*count + 1, *weight + node.weight);
        }
        let (copies, total) = (self.holders().length(), zones.values().map(|(_, weight)| weight).sum::<f64>());
        // Every zone holds this many copies of every key, as far as its nodes go.
        let rounds = copies / zones.len().max(1);
        let load = |&(count, weight): &(usize, f64)| rounds.min(count) as f64 / (copies as f64 * weight / total);
        let (zone, members) = zones.iter().max_by(|a, b| load(a.1).total_cmp(&load(b.1)))?;
        let name = zone.map_or_else(|| "the nodes without a zone".to_owned(), |zone| format!("zone {}", Quoted(zone)));
        (load(members) > NOTABLE_LOAD).then(|| {
            format!(
                "copies go to different zones first, so every key has one in {name}, with {:.0}% of the weight: \
                 {:.1} times its share; even out the zones, or add one",
                100.0 * members.1 / total,
                load(members)
            )
        })
    }
}
