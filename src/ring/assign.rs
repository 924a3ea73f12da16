//! Consistent hashing with bounded loads (Mirrokni, Thorup and Zadimoghaddam), over a given set of keys.

use num_bigint::BigUint;

use super::layout::Layout;
use super::{Invalid, NOBODY, NodeIndex, Ring, decimal, require};

impl Ring {
    /// A node for each key, none of which gets more than ceil(`max_load` × keys × its share of the
    /// weight). `None` if no node can answer.
    pub fn assign<K: AsRef<[u8]>>(&self, keys: &[K], max_load: f64) -> Result<Option<Vec<NodeIndex>>, Invalid> {
        require!(
            max_load >= 1.0 && max_load.is_finite(),
            "max_load {max_load:?} must be at least 1, or the keys would not fit"
        );
        require!(
            !self.definition.is_data(),
            "the ring holds data, and assigning would send keys to nodes that do not hold them; ask for their holders"
        );
        if self.answering_count() == 0 {
            return Ok(None);
        }
        // Taken in their order round a cycle, and then by their bytes, whatever order they came in.
        let mut order: Vec<(u32, &[u8], usize)> = self
            .places(keys)
            .zip(keys)
            .zip(0..)
            .map(|((place, key), index)| (place.point, key.as_ref(), index))
            .collect();
        order.sort_unstable();
        let distinct = || order.chunk_by(|a, b| a.1 == b.1);
        let mut room = self.caps(distinct().count(), max_load);

        let mut assigned = vec![NOBODY; keys.len()];
        // Every point that an earlier key passed is still full, so no key looks at it again.
        let mut point = 0;
        for repeats in distinct() {
            let (start, key, _) = repeats[0];
            let has_room = |node: &NodeIndex| room[usize::from(*node)] > 0;
            // One is found, because the caps add up to at least the number of keys.
            let node = match &self.layout {
                Layout::Cycle(cycle) => {
                    let owner = |point: usize| cycle.owners()[point % cycle.owners().len()];
                    point = point.max(start as usize);
                    while !has_room(&owner(point)) {
                        point += 1;
                    }
                    owner(point)
                }
                Layout::Sequences(sequences) => sequences
                    .find(self.hashed_part(key), self.position(key), |node| has_room(&node))
                    .unwrap_or_default(),
            };
            room[usize::from(node)] -= 1;
            repeats.iter().for_each(|&(_, _, index)| assigned[index] = node);
        }
        Ok(Some(assigned))
    }

    fn caps(&self, key_count: usize, max_load: f64) -> Vec<usize> {
        let weights = decimal::to_whole(self.layout.answering().iter().map(|&node| self.node(node).weight));
        let load = decimal::to_whole([max_load, 1.0]);
        let numerator = &load[0] * key_count;
        let denominator = &load[1] * weights.iter().sum::<BigUint>();
        let mut caps = vec![0; self.definition.nodes.len()];
        for (&node, weight) in self.layout.answering().iter().zip(weights) {
            let cap = (weight * &numerator + &denominator - 1u8) / &denominator;
            caps[usize::from(node)] = usize::try_from(cap).unwrap_or(usize::MAX);
        }
        caps
    }
}
