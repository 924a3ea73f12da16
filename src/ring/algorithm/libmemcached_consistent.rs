//! libmemcached's plain consistent distribution, which PHP's sessions use by default.

use std::sync::Arc;

use super::labels::Labels;
use super::libmemcached::{self, AVERAGE_POINTS, Libmemcached};
use super::{Algorithm, Points, Recipe, Shape, Ties, Weights};
use crate::ring::hash::ONE_AT_A_TIME;
use crate::ring::{Accepts, KeyHash, Nodes, Setting};

const POINTS: u64 = 100;

pub const LIBMEMCACHED_CONSISTENT: Algorithm = Algorithm {
    name: "libmemcached-consistent",
    about: "as PHP's sessions, or pylibmc's ketama",
    weights: Weights::Whole,
    settings: &[Setting { name: "hash", about: "its hash", accepts: Accepts::OneOf(&["one_at_a_time", "md5"]) }],
    recipe: |settings| Arc::new(Consistent(if settings.name("hash") == "md5" { KeyHash::Md5 } else { ONE_AT_A_TIME })),
};

#[derive(Debug)]
struct Consistent(KeyHash);

impl Recipe for Consistent {
    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        Libmemcached.doubt_id(id)
    }

    fn key_hash(&self) -> KeyHash {
        self.0
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Circle(self)
    }
}

impl Points<u32> for Consistent {
    /// One weight above 1, even of a node that is down, switches the peer to its weighted points.
    fn stand_in(&self, nodes: &Nodes) -> Option<&dyn Points<u32>> {
        nodes.values().any(|node| node.weight > 1.0).then_some(&Libmemcached)
    }

    fn ties(&self) -> Ties {
        Libmemcached.ties()
    }

    fn point_count(&self, _: f64) -> u64 {
        AVERAGE_POINTS
    }

    fn point_counts(&self, nodes: &Nodes) -> Vec<u64> {
        nodes.values().map(|node| if node.is_up() { POINTS } else { 0 }).collect()
    }

    fn points(&self, id: &str, count: u64) -> Vec<u32> {
        Labels { before: &format!("{}-", libmemcached::stem(id)), after: "", count }.hashed(self.0)
    }
}
