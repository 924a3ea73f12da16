//! pymemcache's `HashClient`, and so Django's: every node scores the key, and the highest wins.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Algorithm, Arranger, Recipe, Shape, Weights, up_by_id};
use crate::ring::layout::{Sequencer, Visit, by_score};
use crate::ring::{Invalid, KeyHash, NodeIndex, Nodes, require};

/// A lookup hashes the key once for each node.
const MOST_NODES: usize = 2000;

pub const PYMEMCACHE: Algorithm = Algorithm {
    name: "pymemcache",
    about: "as pymemcache and Django",
    weights: Weights::None,
    settings: &[],
    recipe: |_| Arc::new(Pymemcache),
};

#[derive(Debug)]
struct Pymemcache;

/// The nodes that are up, the larger id first.
#[derive(Debug)]
struct Scores {
    /// Each id, and the dash that follows it.
    prefixes: Vec<Vec<u8>>,
    longest: usize,
    nodes: Vec<NodeIndex>,
}

impl Recipe for Pymemcache {
    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        if id.contains("://") || id.starts_with("unix:") {
            return Some(
                "has a scheme, but pymemcache hashes only host:port or a socket's path; give it as the address",
            );
        }
        (!id.contains([':', '/'])).then_some("has no port, but pymemcache always hashes one; add :11211")
    }

    fn check_weights(&self, weights: &mut dyn Iterator<Item = f64>) -> Result<(), Invalid> {
        require!(
            weights.count() <= MOST_NODES,
            "a pymemcache ring has at most {MOST_NODES} nodes, as each lookup tries them all"
        );
        Ok(())
    }

    /// It decides nothing, and only gives `detail` a position to show.
    fn key_hash(&self) -> KeyHash {
        KeyHash::Xxh64
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Sequences(self)
    }
}

impl Arranger for Pymemcache {
    fn depends_on_order(&self) -> bool {
        false
    }

    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer> {
        let prefixed = up_by_id(nodes)
            .into_iter()
            .rev()
            .map(|(index, node)| ([&low_bytes(node.id.as_bytes()), &b"-"[..]].concat(), index));
        let (prefixes, nodes): (Vec<_>, _) = prefixed.unzip();
        Box::new(Scores { longest: prefixes.iter().map(Vec::len).max().unwrap_or(0), prefixes, nodes })
    }
}

impl Scores {
    fn of(&self, key: &[u8]) -> impl Iterator<Item = u64> {
        // The key is written once, and each prefix in turn just before it.
        let mut text = [&vec![0; self.longest], &*low_bytes(key)].concat();
        self.prefixes.iter().map(move |prefix| {
            let start = self.longest - prefix.len();
            text[start..self.longest].copy_from_slice(prefix);
            murmur3::murmur3_32_of_slice(&text[start..], 0).into()
        })
    }
}

impl Sequencer for Scores {
    fn sequence(&self, key: &[u8], _: u64, visit: Visit) -> ControlFlow<()> {
        by_score(self.of(key), &self.nodes, visit)
    }

    fn cost(&self) -> (usize, usize) {
        (50 + 15 * self.nodes.len(), 30)
    }
}

/// The peer hashes the low byte of each character, which is not UTF-8.
fn low_bytes(text: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(text) {
        Ok(text) if !text.is_ascii() => text.chars().map(|character| character as u8).collect(),
        _ => text.into(),
    }
}
