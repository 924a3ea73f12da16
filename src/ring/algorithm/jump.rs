//! Jump consistent hashing (Lamping and Veach), over the XXH64 of a key.

use std::ops::ControlFlow;
use std::sync::Arc;

use multiversion::multiversion;
use xxhash_rust::xxh64::xxh64;

use super::{Algorithm, Arranger, Recipe, Shape, Weights};
use crate::ring::layout::{Sequencer, Visit};
use crate::ring::{KeyHash, NodeIndex, Nodes};

pub const JUMP: Algorithm = Algorithm {
    name: "jump",
    about: "for numbered shards that only grow at the end",
    weights: Weights::None,
    settings: &[],
    recipe: |_| Arc::new(Jump),
};

#[derive(Debug)]
struct Jump;

#[derive(Debug)]
struct Buckets {
    is_up: Vec<bool>,
    up_count: usize,
    /// If only one node is up, every key would otherwise search for it.
    only_up: Option<NodeIndex>,
}

impl Recipe for Jump {
    fn key_hash(&self) -> KeyHash {
        KeyHash::Xxh64
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Sequences(self)
    }
}

impl Arranger for Jump {
    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer> {
        let is_up = Vec::from_iter(nodes.values().map(|node| node.is_up()));
        let up = Vec::from_iter(is_up.iter().zip(0..).filter_map(|(&is_up, node)| is_up.then_some(node)));
        Box::new(Buckets { up_count: up.len(), only_up: up.first().copied().filter(|_| up.len() == 1), is_up })
    }
}

impl Sequencer for Buckets {
    /// Each round chooses again, with another seed, among the nodes that are left.
    fn sequence(&self, key: &[u8], _: u64, visit: Visit) -> ControlFlow<()> {
        // For each node taken, ascending: how many that are left come before it.
        let mut left_before: Vec<NodeIndex> = Vec::new();
        for round in 0..self.is_up.len() {
            let chosen = bucket(xxh64(key, round as u64), self.is_up.len() - round);
            let taken_before = left_before.partition_point(|&left| left <= chosen);
            left_before[taken_before..].iter_mut().for_each(|left| *left -= 1);
            left_before.insert(taken_before, chosen);
            let node = chosen + taken_before as NodeIndex;
            if self.is_up[usize::from(node)] {
                visit(node)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn quick_owner(&self, _: &[u8], position: u64) -> Option<NodeIndex> {
        Some(bucket(position, self.is_up.len())).filter(|&node| self.is_up[usize::from(node)]).or(self.only_up)
    }

    fn owners_by_position(&self, positions: &[u64]) -> Option<Vec<NodeIndex>> {
        (self.up_count == self.is_up.len()).then(|| many_buckets(positions, self.up_count))
    }

    fn cost(&self) -> (usize, usize) {
        let step = (60 + self.is_up.len() / 32) * self.is_up.len() / self.up_count.max(1);
        (if self.up_count == self.is_up.len() { 60 } else { step }, step)
    }
}

#[inline]
fn bucket(position: u64, count: usize) -> NodeIndex {
    buckets([position], count)[0]
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn many_buckets(positions: &[u64], count: usize) -> Vec<NodeIndex> {
    let (chunks, rest) = positions.as_chunks::<16>();
    let mut owners = Vec::with_capacity(positions.len());
    for &chunk in chunks {
        owners.extend(buckets(chunk, count));
    }
    owners.extend(rest.iter().map(|&position| bucket(position, count)));
    owners
}

/// The paper's arithmetic, which divides first. The keys go in step, with no branch for any one of them.
#[inline(always)]
fn buckets<const KEYS: usize>(mut states: [u64; KEYS], count: usize) -> [NodeIndex; KEYS] {
    let (count, mut buckets, mut next) = (count as f64, [0.0; KEYS], [0.0f64; KEYS]);
    // A jump never goes back, so a key that has gone past the last bucket stays there.
    while next.iter().fold(false, |any, &next| any | (next < count)) {
        for key in 0..KEYS {
            buckets[key] = if next[key] < count { next[key] } else { buckets[key] };
            states[key] = states[key].wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
            let jump = (next[key] + 1.0) * (2_147_483_648.0 / (f64::from((states[key] >> 33) as i32) + 1.0));
            next[key] = if jump < count { jump.trunc() } else { count };
        }
    }
    buckets.map(|bucket| bucket as NodeIndex)
}
