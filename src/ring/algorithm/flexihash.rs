//! PHP's Flexihash, and a fork with a hash of its own.

use super::labels::Labels;
use super::{Loser, Recipe, Ties, Winner};
use crate::ring::{HashName, KeyHash, Placement, decimal};

pub struct Flexihash;

impl Recipe for Flexihash {
    fn name(&self) -> &'static str {
        "flexihash"
    }

    fn defaults(&self) -> Placement {
        Placement { points: Some(64), hash: Some(HashName::Crc32), ..Placement::default() }
    }

    fn hashes(&self) -> &'static [HashName] {
        &[HashName::Crc32, HashName::Md5, HashName::Djbx33a, HashName::Djbx33aPhp64]
    }

    fn key_hash(&self, placement: &Placement) -> KeyHash {
        match placement.hash {
            Some(HashName::Md5) => KeyHash::Md5BigEndian,
            Some(HashName::Djbx33a) => KeyHash::Djbx33a,
            Some(HashName::Djbx33aPhp64) => KeyHash::Djbx33aPhp64,
            _ => KeyHash::Crc32,
        }
    }

    fn skips_exact_hit(&self) -> bool {
        true
    }

    fn ties(&self) -> Ties {
        Ties { winner: Winner::LaterNode, loser: Loser::Hidden }
    }

    fn point_count(&self, placement: &Placement, weight: f64) -> u64 {
        decimal::round_product(placement.points(), weight)
    }

    fn points(&self, placement: &Placement, id: &str, count: u64) -> Vec<u32> {
        Labels { before: id, after: "", count }.hashed(self.key_hash(placement))
    }
}
