//! Envoy's `RING_HASH`, which Istio and gRPC use too.

use std::sync::Arc;

use super::labels::Labels;
use super::{Algorithm, Loser, Points, Recipe, Shape, Ties, Weights, Winner};
use crate::ring::{Accepts, Invalid, KeyHash, Nodes, Setting, require};

const LARGEST_RING: u32 = 8_388_608;

pub const ENVOY: Algorithm = Algorithm {
    name: "envoy",
    about: "as Envoy's ring hash",
    weights: Weights::Whole,
    settings: &[
        Setting { name: "min_ring_size", about: "its minimum_ring_size", accepts: Accepts::Whole { default: 1024 } },
        Setting {
            name: "max_ring_size",
            about: "its maximum_ring_size",
            accepts: Accepts::Whole { default: LARGEST_RING },
        },
    ],
    recipe: |settings| {
        Arc::new(Envoy { least: settings.whole("min_ring_size"), most: settings.whole("max_ring_size") })
    },
};

#[derive(Debug)]
struct Envoy {
    least: u32,
    most: u32,
}

impl Envoy {
    /// About how many points there are. The peer's rounding decides who owns keys, so this is not to be tidied.
    fn scale(&self, lightest: f64, total: f64) -> f64 {
        let smallest_share = lightest / total;
        ((smallest_share * f64::from(self.least)).ceil() / smallest_share).min(self.most.into())
    }
}

impl Recipe for Envoy {
    fn check_settings(&self) -> Result<(), Invalid> {
        let Envoy { least, most } = *self;
        require!(most <= LARGEST_RING, "max_ring_size {most} must be at most {LARGEST_RING}");
        require!((1..=most).contains(&least), "min_ring_size {least} must be from 1 to max_ring_size, which is {most}");
        Ok(())
    }

    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        doubt_id(id)
    }

    fn shared_points(&self, weights: &mut dyn Iterator<Item = f64>) -> u64 {
        let (lightest, total) =
            weights.fold((f64::MAX, 0.0), |(lightest, total), weight| (weight.min(lightest), total + weight));
        if total > 0.0 { self.scale(lightest, total) as u64 } else { 0 }
    }

    fn check_weights(&self, weights: &mut dyn Iterator<Item = f64>) -> Result<(), Invalid> {
        check_weights(weights)
    }

    fn key_hash(&self) -> KeyHash {
        KeyHash::Xxh64
    }

    fn shape(&self) -> Shape<'_> {
        Shape::WideCircle(self)
    }
}

impl Points<u64> for Envoy {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::EarlierNode, loser: Loser::Follows }
    }

    fn point_count(&self, _: f64) -> u64 {
        0
    }

    fn point_counts(&self, nodes: &Nodes) -> Vec<u64> {
        let weights = || nodes.values().filter(|node| node.is_up()).map(|node| node.weight);
        let total: f64 = weights().sum();
        let (scale, mut goal, mut made) = (self.scale(weights().fold(f64::MAX, f64::min), total), 0.0, 0);
        let count = |weight: f64| {
            goal += scale * (weight / total);
            goal.ceil() as u64 - std::mem::replace(&mut made, goal.ceil() as u64)
        };
        let mut counts = weights().map(count);
        nodes.values().map(|node| if node.is_up() { counts.next().unwrap_or(0) } else { 0 }).collect()
    }

    fn points(&self, id: &str, count: u64) -> Vec<u64> {
        Labels { before: &format!("{id}_"), after: "", count }.mapped(|label| KeyHash::Xxh64.one(label))
    }
}

pub fn doubt_id(id: &str) -> Option<&'static str> {
    id.contains("://").then_some("is a URL, but Envoy hashes only ip:port or a hash_key; give the URL as the address")
}

pub fn check_weights(weights: &mut dyn Iterator<Item = f64>) -> Result<(), Invalid> {
    let total: f64 = weights.sum();
    require!(total <= u32::MAX.into(), "the weights add up to {total}, and Envoy takes at most {}", u32::MAX);
    Ok(())
}
