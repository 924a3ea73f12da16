//! Consistent hashing with bounded loads (Mirrokni, Thorup and Zadimoghaddam), over a given set of keys.

use num_bigint::BigUint;

use super::error::require;
use super::{Error, NOBODY, NodeIndex, Ring, decimal};

impl Ring {
    /// A node for each key, none of which gets more than ceil(`max_load` × keys × its share of the
    /// weight). `None` if no node can answer.
    pub fn assign<K: AsRef<[u8]>>(&self, keys: &[K], max_load: f64) -> Result<Option<Vec<NodeIndex>>, Error> {
        require!(
            max_load >= 1.0 && max_load.is_finite(),
            "max_load {max_load:?} must be at least 1, or the keys would not fit"
        );
        let owners = self.circle.owners();
        if owners.is_empty() {
            return Ok(None);
        }
        // Going round the circle makes the result independent of the order in which keys came.
        let mut order: Vec<(u32, &[u8], usize)> =
            (self.circle.starts(&self.positions(keys)).into_iter().zip(keys).enumerate())
                .map(|(index, (start, key))| (start, key.as_ref(), index))
                .collect();
        order.sort_unstable();
        let distinct = || order.chunk_by(|a, b| a.1 == b.1);
        let mut room = self.caps(distinct().count(), max_load);

        let mut assigned = vec![NOBODY; keys.len()];
        // Every point that an earlier key passed is still full, so no key looks at it again.
        let mut point = 0;
        for repeats in distinct() {
            point = point.max(repeats[0].0 as usize);
            // This ends because the caps add up to at least the number of keys.
            while room[usize::from(owners[point % owners.len()])] == 0 {
                point += 1;
            }
            let node = owners[point % owners.len()];
            room[usize::from(node)] -= 1;
            repeats.iter().for_each(|&(_, _, index)| assigned[index] = node);
        }
        Ok(Some(assigned))
    }

    fn caps(&self, key_count: usize, max_load: f64) -> Vec<usize> {
        let weights = decimal::to_whole(self.answering.iter().map(|&node| self.node(node).weight));
        let load = decimal::to_whole([max_load, 1.0]);
        let numerator = &load[0] * key_count;
        let denominator = &load[1] * weights.iter().sum::<BigUint>();
        let mut caps = vec![0; self.definition.nodes.len()];
        for (&node, weight) in self.answering.iter().zip(weights) {
            let cap = (weight * &numerator + &denominator - 1u8) / &denominator;
            caps[usize::from(node)] = usize::try_from(cap).unwrap_or(usize::MAX);
        }
        caps
    }
}
