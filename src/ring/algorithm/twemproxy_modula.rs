//! twemproxy's `distribution: modula`, which is `modulo` over its live servers in order of name.

use std::sync::Arc;

use super::{Algorithm, Arranger, Recipe, Shape, Weights, modulo, twemproxy, up_by_id};
use crate::ring::hash::twemproxy as hashes;
use crate::ring::layout::Sequencer;
use crate::ring::{KeyHash, Nodes};

pub const TWEMPROXY_MODULA: Algorithm = Algorithm {
    name: "twemproxy-modula",
    about: "as twemproxy with distribution: modula",
    weights: Weights::Whole,
    settings: twemproxy::TWEMPROXY.settings,
    recipe: |settings| Arc::new(Modula(hashes::named(settings.name("hash")))),
};

#[derive(Debug)]
struct Modula(KeyHash);

impl Recipe for Modula {
    fn doubt_id(&self, id: &str) -> Option<&'static str> {
        twemproxy::doubt_id(id)
    }

    fn key_hash(&self) -> KeyHash {
        self.0
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Sequences(self)
    }
}

impl Arranger for Modula {
    fn depends_on_order(&self) -> bool {
        false
    }

    fn point_count(&self, weight: f64) -> u64 {
        weight as u64
    }

    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer> {
        let mut up = up_by_id(nodes);
        // To twemproxy, a shorter name is a smaller one.
        up.sort_by_key(|(_, node)| node.id.len());
        modulo::remainders(up)
    }
}
