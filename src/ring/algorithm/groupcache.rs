//! The `consistenthash` package of Go's groupcache.

use std::sync::Arc;

use super::labels::Labels;
use super::{Algorithm, Loser, Points, Recipe, Shape, Ties, Weights, Winner};
use crate::ring::{Accepts, Invalid, KeyHash, Setting, require};

pub const GROUPCACHE: Algorithm = Algorithm {
    name: "groupcache",
    about: "as Go's groupcache",
    weights: Weights::None,
    settings: &[Setting { name: "points", about: "its replicas", accepts: Accepts::Whole { default: 50 } }],
    recipe: |settings| Arc::new(Groupcache { points: settings.whole("points") }),
};

#[derive(Debug)]
struct Groupcache {
    points: u32,
}

impl Recipe for Groupcache {
    fn check_settings(&self) -> Result<(), Invalid> {
        require!(self.points > 0, "points must be at least 1");
        Ok(())
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Crc32
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Circle(self)
    }
}

impl Points<u32> for Groupcache {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::LaterNode, loser: Loser::Follows }
    }

    fn point_count(&self, _: f64) -> u64 {
        self.points.into()
    }

    fn points(&self, id: &str, count: u64) -> Vec<u32> {
        Labels { before: "", after: id, count }.hashed(KeyHash::Crc32)
    }
}
