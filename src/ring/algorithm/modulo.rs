//! A key's hash modulo the number of nodes. It is not consistent, but it is what many clients do by default.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Algorithm, Arranger, Recipe, Shape, Weights};
use crate::ring::hash::ONE_AT_A_TIME;
use crate::ring::layout::{Sequencer, Visit, onward};
use crate::ring::{Accepts, KeyHash, Node, NodeIndex, Nodes, Setting};

pub const MODULO: Algorithm = Algorithm {
    name: "modulo",
    about: "as gomemcache, or PHP's Memcached by default",
    weights: Weights::Whole,
    settings: &[Setting {
        name: "hash",
        about: "crc32 for gomemcache, and one_at_a_time for PHP",
        accepts: Accepts::OneOf(&["crc32", "one_at_a_time"]),
    }],
    recipe: |settings| Arc::new(Modulo(if settings.name("hash") == "crc32" { KeyHash::Crc32 } else { ONE_AT_A_TIME })),
};

#[derive(Debug)]
pub(super) struct Modulo(pub KeyHash);

#[derive(Debug)]
struct Remainders {
    /// For each remainder, the first of `up` at or after it.
    starts: Vec<u16>,
    up: Vec<NodeIndex>,
}

impl Recipe for Modulo {
    /// PHP passes over weights in this mode.
    fn ignores_weights(&self) -> bool {
        self.0 == ONE_AT_A_TIME
    }

    fn key_hash(&self) -> KeyHash {
        self.0
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Sequences(self)
    }
}

impl Arranger for Modulo {
    fn point_count(&self, weight: f64) -> u64 {
        weight as u64
    }

    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer> {
        remainders((0..).zip(nodes.values().map(|node| &**node)))
    }
}

/// Lays the nodes out in this order, each as many times as its weight.
pub(super) fn remainders<'a>(nodes: impl IntoIterator<Item = (NodeIndex, &'a Node)>) -> Box<dyn Sequencer> {
    let (mut starts, mut up) = (Vec::new(), Vec::new());
    for (index, node) in nodes {
        starts.extend(std::iter::repeat_n(up.len() as u16, node.weight as usize));
        up.extend(node.is_up().then_some(index));
    }
    starts.iter_mut().filter(|start| usize::from(**start) == up.len()).for_each(|past_the_end| *past_the_end = 0);
    Box::new(Remainders { starts, up })
}

impl Remainders {
    #[inline]
    fn start(&self, position: u64) -> usize {
        self.starts[(position as u32 % self.starts.len() as u32) as usize].into()
    }
}

impl Sequencer for Remainders {
    fn sequence(&self, _: &[u8], position: u64, visit: Visit) -> ControlFlow<()> {
        onward(&self.up, self.start(position)).try_for_each(|&node| visit(node))
    }

    fn quick_owner(&self, _: &[u8], position: u64) -> Option<NodeIndex> {
        Some(self.up[self.start(position)])
    }

    fn owners_by_position(&self, positions: &[u64]) -> Option<Vec<NodeIndex>> {
        Some(positions.iter().map(|&position| self.up[self.start(position)]).collect())
    }

    fn cost(&self) -> (usize, usize) {
        (12, 4)
    }

    fn cuts(&self) -> Option<(u64, Vec<u64>)> {
        let changes = self.starts.windows(2).zip(1..).filter(|(pair, _)| pair[0] != pair[1]);
        Some((self.starts.len() as u64, changes.map(|(_, remainder)| remainder).collect()))
    }
}
