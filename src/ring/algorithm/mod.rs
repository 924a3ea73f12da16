//! The algorithms. Each is one file that says how to make a layout, and its answers never change.

mod labels;
mod recipe;

use std::sync::Arc;

pub use recipe::{Arranger, Dealer, Loser, Points, Recipe, Shape, Ties, Winner};

use super::{Accepts, Invalid, Node, NodeIndex, Nodes, Quoted, Setting, Settings};

/// The one list of algorithms. The API, the command line and the dashboard learn of them from it.
macro_rules! algorithms {
    ($($file:ident::$algorithm:ident,)*) => {
        $(pub mod $file;)*

        impl Algorithm {
            pub const ALL: &[&Algorithm] = &[$(&$file::$algorithm),*];
        }
    };
}
algorithms! {
    ketama::KETAMA,
    dubbo::DUBBO,
    flexihash::FLEXIHASH,
    libmemcached::LIBMEMCACHED,
    twemproxy::TWEMPROXY,
    nginx::NGINX,
    groupcache::GROUPCACHE,
    balanced::BALANCED,
    libmemcached_consistent::LIBMEMCACHED_CONSISTENT,
    pymemcache::PYMEMCACHE,
    dalli::DALLI,
    modulo::MODULO,
    kafka::KAFKA,
    rendezvous::RENDEZVOUS,
    jump::JUMP,
    envoy::ENVOY,
    maglev::MAGLEV,
    haproxy::HAPROXY,
    twemproxy_modula::TWEMPROXY_MODULA,
}

/// A way of placing keys.
#[derive(Debug)]
pub struct Algorithm {
    pub name: &'static str,
    /// When to choose it, in a few words.
    pub about: &'static str,
    pub weights: Weights,
    pub settings: &'static [Setting],
    /// Turns a value for each setting into the algorithm's own type.
    pub recipe: fn(&Settings) -> Arc<dyn Recipe>,
}

/// The weights that an algorithm can honour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// Only 1.
    None,
    /// Whole numbers from 1.
    Whole,
    /// Whole numbers from 0 to 256.
    UpTo256,
    Any,
}

impl Weights {
    /// The closest to a weight that can be honoured.
    pub fn nearest(self, weight: f64) -> f64 {
        match self {
            Weights::None => 1.0,
            Weights::Whole => weight.round().max(1.0),
            Weights::UpTo256 => weight.ceil().min(256.0),
            Weights::Any => weight,
        }
    }
}

/// The nodes that are up, with their indexes, in order of id.
fn up_by_id(nodes: &Nodes) -> Vec<(NodeIndex, &Node)> {
    let mut up =
        Vec::from_iter(nodes.values().zip(0..).filter(|(node, _)| node.is_up()).map(|(node, index)| (index, &**node)));
    up.sort_unstable_by_key(|(_, node)| &node.id);
    up
}

impl Algorithm {
    /// Takes the name in any letter case.
    pub fn named(name: &str) -> Result<&'static Algorithm, Invalid> {
        let found = Self::ALL.iter().copied().find(|algorithm| algorithm.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Invalid(format!("{} is not one of {}", Quoted(name), Self::names().join(", "))))
    }

    pub fn names() -> Vec<&'static str> {
        Self::ALL.iter().map(|algorithm| algorithm.name).collect()
    }
}

impl PartialEq for Algorithm {
    fn eq(&self, other: &Algorithm) -> bool {
        self.name == other.name
    }
}

impl Setting {
    /// The settings of all algorithms, each name once.
    pub fn all() -> Vec<&'static Setting> {
        let mut seen = foldhash::HashSet::default();
        Algorithm::ALL
            .iter()
            .flat_map(|algorithm| algorithm.settings)
            .filter(|setting| seen.insert(setting.name))
            .collect()
    }

    /// The first setting of this name in any algorithm.
    pub fn named(name: &str) -> Option<&'static Setting> {
        Algorithm::ALL.iter().flat_map(|algorithm| algorithm.settings).find(|setting| setting.name == name)
    }

    /// The names that a setting of this name takes, in any algorithm.
    pub fn all_choices(&self) -> Vec<&'static str> {
        let namesakes =
            Algorithm::ALL.iter().flat_map(|algorithm| algorithm.settings).filter(|other| other.name == self.name);
        indexmap::IndexSet::<_>::from_iter(namesakes.flat_map(Setting::choices).copied()).into_iter().collect()
    }

    /// What this name means and starts at, in each algorithm that takes it.
    pub fn description(&self) -> String {
        let describe = |algorithm: &&Algorithm| {
            let setting = algorithm.settings.iter().find(|setting| setting.name == self.name)?;
            let values = match setting.accepts {
                Accepts::OneOf(names) => format!("{}; the first is the default", names.join(", ")),
                _ => format!("{} by default", setting.default()),
            };
            Some(format!("For {}: {} ({values}).", algorithm.name, setting.about))
        };
        Algorithm::ALL.iter().filter_map(describe).collect::<Vec<_>>().join(" ")
    }
}
