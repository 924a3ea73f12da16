//! The memcached clients' ring. A node's points depend on nothing but its own id and weight.

use super::labels::Labels;
use super::{Loser, Recipe, Ties, Winner};
use crate::ring::error::require;
use crate::ring::{Error, Placement, decimal};

pub struct Ketama;

impl Recipe for Ketama {
    fn name(&self) -> &'static str {
        "ketama"
    }

    fn defaults(&self) -> Placement {
        Placement { points: Some(160), ..Placement::default() }
    }

    fn check_settings(&self, placement: &Placement) -> Result<(), Error> {
        let points = placement.points();
        require!(points.is_multiple_of(4), "ketama makes points in fours, so points {points} must be a multiple of 4");
        Ok(())
    }

    fn ties(&self) -> Ties {
        Ties { winner: Winner::SmallerId, loser: Loser::Follows }
    }

    fn point_count(&self, placement: &Placement, weight: f64) -> u64 {
        let digests = decimal::round_product(placement.points() / 4, weight);
        digests.max(u64::from(weight > 0.0)).saturating_mul(4)
    }

    fn points(&self, _: &Placement, id: &str, count: u64) -> Vec<u32> {
        points(id, count)
    }
}

/// The MD5 words of `{stem}-{i}`.
pub fn points(stem: &str, count: u64) -> Vec<u32> {
    Labels { before: &format!("{stem}-"), after: "", count: count / 4 }.md5_words()
}
