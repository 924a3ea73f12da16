//! Apache Dubbo's `ConsistentHashLoadBalance`.

use std::sync::Arc;

use super::labels::Labels;
use super::{Algorithm, Loser, Points, Recipe, Shape, Ties, Weights, Winner};
use crate::ring::{Accepts, Invalid, KeyHash, Quoted, Setting, require};

const MAX_ARGUMENTS: usize = 255;

pub const DUBBO: Algorithm = Algorithm {
    name: "dubbo",
    about: "as Apache Dubbo",
    weights: Weights::None,
    settings: &[
        Setting { name: "points", about: "its hash.nodes", accepts: Accepts::Whole { default: 160 } },
        Setting {
            name: "arguments",
            about: "its hash.arguments, the indexes of the arguments that make a call's key",
            accepts: Accepts::Indexes { default: &[0] },
        },
    ],
    recipe: |settings| {
        Arc::new(Dubbo { points: settings.whole("points"), arguments: settings.indexes("arguments").to_vec() })
    },
};

/// The parts of a call's key, in order: the arguments that `indexes` names and the call has.
pub fn key_parts<'a>(indexes: &[i32], argument: impl Fn(usize) -> Option<&'a [u8]>) -> impl Iterator<Item = &'a [u8]> {
    indexes.iter().filter_map(move |&index| argument(index.try_into().ok()?))
}

#[derive(Debug)]
struct Dubbo {
    points: u32,
    arguments: Vec<i32>,
}

impl Recipe for Dubbo {
    fn check_settings(&self) -> Result<(), Invalid> {
        let (points, count) = (self.points, self.arguments.len());
        require!(points >= 4, "dubbo makes points in fours, so points {points} must be at least 4");
        require!(
            (1..=MAX_ARGUMENTS).contains(&count),
            "arguments lists {count} indexes; give from 1 to {MAX_ARGUMENTS}, such as [0]"
        );
        Ok(())
    }

    fn check_id(&self, id: &str) -> Result<(), Invalid> {
        require!(
            !id.contains("://"),
            "node id {} is a URL, but Dubbo hashes only host:port; use that as the id, and the URL as the address",
            Quoted(id)
        );
        Ok(())
    }

    fn arguments(&self) -> Option<&[i32]> {
        Some(&self.arguments)
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Md5
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Circle(self)
    }
}

impl Points<u32> for Dubbo {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::LaterNode, loser: Loser::Hidden }
    }

    fn point_count(&self, _: f64) -> u64 {
        u64::from(self.points / 4 * 4)
    }

    fn points(&self, id: &str, count: u64) -> Vec<u32> {
        Labels { before: id, after: "", count: count / 4 }.md5_words()
    }
}
