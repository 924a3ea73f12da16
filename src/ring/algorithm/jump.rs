//! Jump consistent hashing (Lamping and Veach), over the XXH64 of a key.

use std::ops::ControlFlow;
use std::sync::Arc;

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
        Box::new(Buckets { up_count: is_up.iter().filter(|&&is_up| is_up).count(), is_up })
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
        Some(bucket(position, self.is_up.len())).filter(|&node| self.is_up[usize::from(node)])
    }

    fn cost(&self) -> (usize, usize) {
        let step = (60 + self.is_up.len() / 32) * self.is_up.len() / self.up_count.max(1);
        (if self.up_count == self.is_up.len() { 60 } else { step }, step)
    }
}

/// The paper's arithmetic, which divides first.
#[inline]
fn bucket(mut state: u64, count: usize) -> NodeIndex {
    let mut bucket = 0.0;
    loop {
        state = state.wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
        let next = (bucket + 1.0) * (2_147_483_648.0 / ((state >> 33) as i64 + 1) as f64);
        if next >= count as f64 {
            return bucket as NodeIndex;
        }
        bucket = f64::from(next as i32);
    }
}
