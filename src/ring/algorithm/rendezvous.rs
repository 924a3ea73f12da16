//! Rendezvous hashing as go-redis's Ring does it: every node scores the key, and the highest wins.

use std::ops::ControlFlow;
use std::sync::Arc;

use multiversion::multiversion;

use super::{Algorithm, Arranger, Recipe, Shape, Weights, up_by_id};
use crate::ring::layout::{Sequencer, Visit, by_score};
use crate::ring::{KeyHash, NodeIndex, Nodes};

const MULTIPLIER: u64 = 2_685_821_657_736_338_717;
/// Multiplying by this undoes [`MULTIPLIER`].
const INVERSE: u64 = 6_415_128_727_920_758_069;
const _: () = assert!(MULTIPLIER.wrapping_mul(INVERSE) == 1);

pub const RENDEZVOUS: Algorithm = Algorithm {
    name: "rendezvous",
    about: "as go-redis's Ring",
    weights: Weights::None,
    settings: &[],
    recipe: |_| Arc::new(Rendezvous),
};

#[derive(Debug)]
struct Rendezvous;

/// The nodes that are up, by ascending seed and then by id.
#[derive(Debug)]
struct Scores {
    seeds: Vec<u64>,
    nodes: Vec<NodeIndex>,
}

impl Recipe for Rendezvous {
    fn key_hash(&self) -> KeyHash {
        KeyHash::Xxh64
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Sequences(self)
    }
}

impl Arranger for Rendezvous {
    fn depends_on_order(&self) -> bool {
        false
    }

    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer> {
        let seeded =
            up_by_id(nodes).into_iter().map(|(index, node)| (shuffled(KeyHash::Xxh64.one(node.id.as_bytes())), index));
        let mut seeded = Vec::from_iter(seeded);
        seeded.sort_by_key(|&(seed, _)| seed);
        let (seeds, nodes) = seeded.into_iter().unzip();
        Box::new(Scores { seeds, nodes })
    }
}

impl Sequencer for Scores {
    fn sequence(&self, _: &[u8], position: u64, visit: Visit) -> ControlFlow<()> {
        let key = shuffled(position);
        by_score(self.seeds.iter().map(|&seed| score(key, seed)), &self.nodes, visit)
    }

    /// A plain maximum vectorises, and the best score leads back to its seed.
    fn quick_owner(&self, _: &[u8], position: u64) -> Option<NodeIndex> {
        let key = shuffled(position);
        let winner = best_score(key, &self.seeds).wrapping_mul(INVERSE) ^ key;
        self.nodes.get(self.seeds.partition_point(|&seed| seed < winner)).copied()
    }

    fn cost(&self) -> (usize, usize) {
        (20 + 2 * self.seeds.len(), 30)
    }
}

/// The peer shuffles the XOR of the two hashes. That equals the XOR of the two shuffled, so each is done once.
fn shuffled(mut hash: u64) -> u64 {
    hash ^= hash >> 12;
    hash ^= hash << 25;
    hash ^ hash >> 27
}

#[inline(always)]
fn score(key: u64, seed: u64) -> u64 {
    (key ^ seed).wrapping_mul(MULTIPLIER)
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn best_score(key: u64, seeds: &[u64]) -> u64 {
    seeds.iter().fold(0, |best, &seed| best.max(score(key, seed)))
}
