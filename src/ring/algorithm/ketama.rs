//! The memcached clients' ring. A node's points depend on nothing but its own id and weight.

use std::sync::Arc;

use super::labels::Labels;
use super::{Algorithm, Loser, Points, Recipe, Shape, Ties, Weights, Winner};
use crate::ring::{Accepts, Invalid, KeyHash, Setting, decimal, require};

pub const KETAMA: Algorithm = Algorithm {
    name: "ketama",
    about: "the usual choice, as spymemcached and uhashring",
    weights: Weights::Any,
    settings: &[Setting {
        name: "points",
        about: "how many points a node of weight 1 has",
        accepts: Accepts::Whole { default: 160 },
    }],
    recipe: |settings| Arc::new(Ketama { points: settings.whole("points") }),
};

#[derive(Debug)]
struct Ketama {
    points: u32,
}

impl Recipe for Ketama {
    fn check_settings(&self) -> Result<(), Invalid> {
        let points = self.points;
        require!(points > 0, "points must be at least 1");
        require!(points.is_multiple_of(4), "ketama makes points in fours, so points {points} must be a multiple of 4");
        Ok(())
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Md5
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Circle(self)
    }
}

impl Points<u32> for Ketama {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::SmallerId, loser: Loser::Follows }
    }

    fn point_count(&self, weight: f64) -> u64 {
        let digests = decimal::round_product(self.points / 4, weight);
        digests.max(u64::from(weight > 0.0)).saturating_mul(4)
    }

    fn points(&self, id: &str, count: u64) -> Vec<u32> {
        points(id, count)
    }
}

/// The MD5 words of `{stem}-{i}`.
pub fn points(stem: &str, count: u64) -> Vec<u32> {
    Labels { before: &format!("{stem}-"), after: "", count: count / 4 }.md5_words()
}
