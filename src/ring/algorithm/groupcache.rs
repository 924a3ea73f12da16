//! The `consistenthash` package of Go's groupcache.

use super::labels::Labels;
use super::{Loser, Recipe, Ties, Winner, require_no_weight};
use crate::ring::{Error, KeyHash, Node, Placement};

pub struct Groupcache;

impl Recipe for Groupcache {
    fn name(&self) -> &'static str {
        "groupcache"
    }

    fn defaults(&self) -> Placement {
        Placement { points: Some(50), ..Placement::default() }
    }

    fn check_node(&self, node: &Node) -> Result<(), Error> {
        require_no_weight(self, node)
    }

    fn key_hash(&self, _: &Placement) -> KeyHash {
        KeyHash::Crc32
    }

    fn ties(&self) -> Ties {
        Ties { winner: Winner::LaterNode, loser: Loser::Follows }
    }

    fn point_count(&self, placement: &Placement, _: f64) -> u64 {
        placement.points().into()
    }

    fn points(&self, _: &Placement, id: &str, count: u64) -> Vec<u32> {
        Labels { before: "", after: id, count }.hashed(KeyHash::Crc32)
    }
}
