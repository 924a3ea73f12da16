//! nginx's `hash $key consistent`.

use std::sync::Arc;

use super::{Algorithm, Loser, Points, Recipe, Shape, Ties, Weights, Winner};
use crate::ring::KeyHash;

pub const NGINX: Algorithm =
    Algorithm { name: "nginx", about: "as nginx", weights: Weights::Whole, settings: &[], recipe: |_| Arc::new(Nginx) };

#[derive(Debug)]
struct Nginx;

impl Recipe for Nginx {
    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        id.contains("://")
            .then_some("is a URL, but nginx hashes only the server's address; give the URL as the address")
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Crc32
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Circle(self)
    }
}

impl Points<u32> for Nginx {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::EarlierNode, loser: Loser::Dropped }
    }

    fn point_count(&self, weight: f64) -> u64 {
        160 * weight as u64
    }

    /// A chain: each point is hashed from the address and the point before it.
    fn points(&self, id: &str, count: u64) -> Vec<u32> {
        let (host, port) = host_and_port(id);
        let mut address = crc32fast::Hasher::new();
        address.update(format!("{host}\0{port}").as_bytes());
        let mut point = 0u32;
        let next = |_| {
            let mut hasher = address.clone();
            hasher.update(&point.to_le_bytes());
            point = hasher.finalize();
            point
        };
        (0..count).map(next).collect()
    }
}

fn host_and_port(id: &str) -> (&str, &str) {
    if let Some((scheme, path)) = id.split_once(':')
        && scheme.eq_ignore_ascii_case("unix")
    {
        return (path, "");
    }
    id.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or((id, ""))
}
