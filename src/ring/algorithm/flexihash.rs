//! PHP's Flexihash, and a fork with a hash of its own.

use std::sync::Arc;

use super::labels::Labels;
use super::{Algorithm, Loser, Points, Recipe, Shape, Ties, Weights, Winner};
use crate::ring::{Accepts, Invalid, KeyHash, Setting, decimal, require};

pub const FLEXIHASH: Algorithm = Algorithm {
    name: "flexihash",
    about: "as PHP's Flexihash",
    weights: Weights::Any,
    settings: &[
        Setting { name: "points", about: "its replicas", accepts: Accepts::Whole { default: 64 } },
        Setting {
            name: "hash",
            about: "its hasher",
            accepts: Accepts::OneOf(&["crc32", "md5", "djbx33a", "djbx33a-php64"]),
        },
    ],
    recipe: |settings| {
        let hash = match settings.name("hash") {
            "md5" => KeyHash::Md5BigEndian,
            "djbx33a" => KeyHash::Djbx33a,
            "djbx33a-php64" => KeyHash::Djbx33aPhp64,
            _ => KeyHash::Crc32,
        };
        Arc::new(Flexihash { points: settings.whole("points"), hash })
    },
};

#[derive(Debug)]
struct Flexihash {
    points: u32,
    hash: KeyHash,
}

impl Recipe for Flexihash {
    fn check_settings(&self) -> Result<(), Invalid> {
        require!(self.points > 0, "points must be at least 1");
        Ok(())
    }

    fn key_hash(&self) -> KeyHash {
        self.hash
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Circle(self)
    }
}

impl Points<u32> for Flexihash {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::LaterNode, loser: Loser::Hidden }
    }

    fn skips_exact_hit(&self) -> bool {
        true
    }

    fn point_count(&self, weight: f64) -> u64 {
        decimal::round_product(self.points, weight)
    }

    fn points(&self, id: &str, count: u64) -> Vec<u32> {
        Labels { before: id, after: "", count }.hashed(self.hash)
    }
}
