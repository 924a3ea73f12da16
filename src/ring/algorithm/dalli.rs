//! Ruby's Dalli, whose circle runs downward, and which hashes a key again if its server is down.

use std::ops::ControlFlow;
use std::sync::Arc;

use sha1::{Digest, Sha1};

use super::labels::Labels;
use super::{Algorithm, Arranger, Recipe, Shape, Weights};
use crate::ring::layout::{Circle, Sequencer, Visit, onward};
use crate::ring::{KeyHash, NodeIndex, Nodes};

const AVERAGE_POINTS: u64 = 160;
const REHASHES: u8 = 19;

pub const DALLI: Algorithm = Algorithm {
    name: "dalli",
    about: "as Ruby's Dalli",
    weights: Weights::Whole,
    settings: &[],
    recipe: |_| Arc::new(Dalli),
};

#[derive(Debug)]
struct Dalli;

#[derive(Debug)]
struct Downward {
    circle: Circle<u32>,
    /// `None` where the node is not up.
    owners: Vec<Option<NodeIndex>>,
    points_up: usize,
}

impl Recipe for Dalli {
    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        if id.contains("://") {
            return Some("is a URL, but Dalli hashes only host:port; give the URL as the address");
        }
        (!id.contains([':', '/'])).then_some("has no port, but Dalli always hashes one; add :11211")
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Crc32
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Sequences(self)
    }
}

/// Nodes that are not up count too.
fn point_counts(nodes: &Nodes) -> impl Iterator<Item = u64> {
    let total: u128 = nodes.values().map(|node| node.weight as u128).sum();
    let all = u128::from(AVERAGE_POINTS) * nodes.len() as u128;
    nodes.values().map(move |node| (all * node.weight as u128).checked_div(total).unwrap_or(0) as u64)
}

impl Arranger for Dalli {
    fn point_count(&self, _: f64) -> u64 {
        AVERAGE_POINTS
    }

    fn answering(&self, nodes: &Nodes) -> Vec<bool> {
        nodes.values().zip(point_counts(nodes)).map(|(node, count)| node.is_up() && count > 0).collect()
    }

    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer> {
        let mut points = Vec::new();
        for ((node, count), index) in nodes.values().zip(point_counts(nodes)).zip(0..) {
            let point = |label: &[u8]| {
                let [a, b, c, d, ..]: [u8; 20] = Sha1::digest(label).into();
                (u32::from_be_bytes([a, b, c, d]), node.is_up().then_some(index))
            };
            points.extend(Labels { before: &format!("{}:", node.id), after: "", count }.mapped(point));
        }
        // The sort is stable, so of points that tie the later node's is last, which is the one that a key finds.
        radsort::sort_by_key(&mut points, |&(position, _)| position);
        let (positions, owners): (_, Vec<_>) = points.into_iter().unzip();
        Box::new(Downward { circle: Circle::of(positions, true), points_up: owners.iter().flatten().count(), owners })
    }
}

impl Downward {
    /// The last point at or below a position.
    #[inline]
    fn at(&self, position: u64) -> usize {
        (self.circle.start(position, &[]) as usize).checked_sub(1).unwrap_or(self.owners.len() - 1)
    }
}

impl Sequencer for Downward {
    fn sequence(&self, key: &[u8], position: u64, visit: Visit) -> ControlFlow<()> {
        let rehash = |attempt: u8| {
            let mut crc = crc32fast::Hasher::new();
            [itoa::Buffer::new().format(attempt).as_bytes(), key].into_iter().for_each(|part| crc.update(part));
            u64::from(crc.finalize())
        };
        let tried =
            [position].into_iter().chain((0..REHASHES).map(rehash)).map(|position| &self.owners[self.at(position)]);
        // The peer gives up after those.
        tried.chain(onward(&self.owners, self.at(position))).flatten().try_for_each(|&node| visit(node))
    }

    fn quick_owner(&self, _: &[u8], position: u64) -> Option<NodeIndex> {
        self.owners[self.at(position)]
    }

    fn cost(&self) -> (usize, usize) {
        let step = 20 + self.owners.len() / self.points_up.max(1);
        (step, step)
    }

    fn cuts(&self) -> Option<(u64, Vec<u64>)> {
        (self.points_up == self.owners.len())
            .then(|| (1 << 32, self.circle.positions().iter().map(|&point| point.into()).collect()))
    }
}
