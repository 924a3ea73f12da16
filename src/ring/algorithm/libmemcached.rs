//! libmemcached's weighted ketama, which PHP's `OPT_LIBKETAMA_COMPATIBLE` selects.

use std::sync::Arc;

use super::{Algorithm, Loser, Points, Recipe, Shape, Ties, Weights, Winner, ketama};
use crate::ring::{KeyHash, Node, Nodes};

pub const AVERAGE_POINTS: u64 = 160;

pub const LIBMEMCACHED: Algorithm = Algorithm {
    name: "libmemcached",
    about: "as libmemcached, or PHP's libketama mode",
    weights: Weights::Whole,
    settings: &[],
    recipe: |_| Arc::new(Libmemcached),
};

#[derive(Debug)]
pub(super) struct Libmemcached;

impl Recipe for Libmemcached {
    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        id.contains("://").then_some("is a URL, but libmemcached hashes only host:port; give the URL as the address")
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Md5
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Circle(self)
    }
}

impl Points<u32> for Libmemcached {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::EarlierNode, loser: Loser::Follows }
    }

    fn point_count(&self, _: f64) -> u64 {
        AVERAGE_POINTS
    }

    fn point_counts(&self, nodes: &Nodes) -> Vec<u64> {
        relative_point_counts(nodes)
    }

    fn points(&self, id: &str, count: u64) -> Vec<u32> {
        ketama::points(stem(id), count)
    }
}

/// The peer leaves the default port out of what it hashes.
pub fn stem(id: &str) -> &str {
    id.strip_suffix(":11211").unwrap_or(id)
}

/// Shares the points out by weight among the nodes that are up.
///
/// The peer works in `f32`, in this order, and its rounding decides who owns keys: 25 equal
/// nodes get 39 digests each, not 40.
pub fn relative_point_counts(nodes: &Nodes) -> Vec<u64> {
    let up = || nodes.values().filter(|node| node.is_up());
    let total = up().map(|node| node.weight as u64).sum::<u64>() as f32;
    let up_count = up().count() as f32;
    let digests = |node: &Node| (node.weight as f32 / total * AVERAGE_POINTS as f32 / 4.0 * up_count) as u64;
    nodes.values().map(|node| if node.is_up() { 4 * digests(node) } else { 0 }).collect()
}
