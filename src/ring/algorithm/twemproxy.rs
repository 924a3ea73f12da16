//! twemproxy's `distribution: ketama`.

use super::{Loser, Recipe, Ties, Winner, ketama, libmemcached, require_whole_weight};
use crate::ring::{Definition, Error, HashName, KeyHash, Node, Placement};

pub struct Twemproxy;

impl Recipe for Twemproxy {
    fn name(&self) -> &'static str {
        "twemproxy"
    }

    fn defaults(&self) -> Placement {
        Placement { hash: Some(HashName::Fnv1a64), ..Placement::default() }
    }

    fn hashes(&self) -> &'static [HashName] {
        &[HashName::Fnv1a64, HashName::Md5]
    }

    fn check_node(&self, node: &Node) -> Result<(), Error> {
        require_whole_weight(self, node)
    }

    fn key_hash(&self, placement: &Placement) -> KeyHash {
        match placement.hash {
            Some(HashName::Md5) => KeyHash::TwemproxyMd5,
            _ => KeyHash::TwemproxyFnv,
        }
    }

    fn ties(&self) -> Ties {
        Ties { winner: Winner::ShorterId, loser: Loser::Follows }
    }

    fn point_count(&self, _: &Placement, _: f64) -> u64 {
        libmemcached::AVERAGE_POINTS
    }

    fn point_counts(&self, definition: &Definition) -> Vec<u64> {
        libmemcached::relative_point_counts(&definition.nodes)
    }

    fn points(&self, _: &Placement, id: &str, count: u64) -> Vec<u32> {
        ketama::points(id, count)
    }
}
