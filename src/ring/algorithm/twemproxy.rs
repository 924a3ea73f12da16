//! twemproxy's `distribution: ketama`.

use std::sync::Arc;

use super::{Algorithm, Loser, Points, Recipe, Shape, Ties, Weights, Winner, ketama, libmemcached};
use crate::ring::hash::twemproxy as hashes;
use crate::ring::{Accepts, KeyHash, Nodes, Setting};

pub const TWEMPROXY: Algorithm = Algorithm {
    name: "twemproxy",
    about: "as twemproxy",
    weights: Weights::Whole,
    settings: &[Setting { name: "hash", about: "its hash", accepts: Accepts::OneOf(hashes::NAMES) }],
    recipe: |settings| Arc::new(Twemproxy { hash: hashes::named(settings.name("hash")) }),
};

#[derive(Debug)]
struct Twemproxy {
    hash: KeyHash,
}

impl Recipe for Twemproxy {
    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        doubt_id(id)
    }

    fn key_hash(&self) -> KeyHash {
        self.hash
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Circle(self)
    }
}

impl Points<u32> for Twemproxy {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::ShorterId, loser: Loser::Follows }
    }

    fn point_count(&self, _: f64) -> u64 {
        libmemcached::AVERAGE_POINTS
    }

    fn point_counts(&self, nodes: &Nodes) -> Vec<u64> {
        libmemcached::relative_point_counts(nodes)
    }

    fn points(&self, id: &str, count: u64) -> Vec<u32> {
        ketama::points(id, count)
    }
}

pub(super) fn doubt_id(id: &str) -> Option<&'static str> {
    if id.contains("://") {
        return Some("is a URL, but twemproxy hashes a server's name or host:port; give the URL as the address");
    }
    id.ends_with(":11211").then_some(
        "ends in :11211, but twemproxy hashes an unnamed server on that port by its host alone; \
             give the host as the id, and host:11211 as the address",
    )
}
