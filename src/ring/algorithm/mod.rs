//! Each algorithm is a short recipe for the one kind of circle. Its answers never change.

pub(super) mod balanced;
mod dubbo;
mod flexihash;
mod groupcache;
mod ketama;
mod labels;
mod libmemcached;
mod nginx;
mod twemproxy;

use std::cmp::Ordering;

use super::error::{Error, Quoted, require};
use super::hash::{HashName, KeyHash};
use super::{Definition, Node, NodeIndex, Nodes, Placement};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    #[default]
    Ketama,
    Dubbo,
    Flexihash,
    Libmemcached,
    Twemproxy,
    Nginx,
    Groupcache,
    Balanced,
}

impl Algorithm {
    pub const ALL: [Algorithm; 8] = [
        Self::Ketama,
        Self::Dubbo,
        Self::Flexihash,
        Self::Libmemcached,
        Self::Twemproxy,
        Self::Nginx,
        Self::Groupcache,
        Self::Balanced,
    ];

    pub fn name(self) -> &'static str {
        self.recipe().name()
    }

    pub fn named(name: &str) -> Option<Algorithm> {
        Self::ALL.into_iter().find(|algorithm| algorithm.name().eq_ignore_ascii_case(name))
    }

    pub(super) fn recipe(self) -> &'static dyn Recipe {
        match self {
            Self::Ketama => &ketama::Ketama,
            Self::Dubbo => &dubbo::Dubbo,
            Self::Flexihash => &flexihash::Flexihash,
            Self::Libmemcached => &libmemcached::Libmemcached,
            Self::Twemproxy => &twemproxy::Twemproxy,
            Self::Nginx => &nginx::Nginx,
            Self::Groupcache => &groupcache::Groupcache,
            Self::Balanced => &balanced::Balanced,
        }
    }
}

pub(super) trait Recipe {
    fn name(&self) -> &'static str;

    /// The settings that the algorithm takes, each with its default.
    fn defaults(&self) -> Placement {
        Placement::default()
    }

    /// The values that the `hash` setting may have.
    fn hashes(&self) -> &'static [HashName] {
        &[]
    }

    fn check_settings(&self, _: &Placement) -> Result<(), Error> {
        Ok(())
    }

    /// Refuses a node that the algorithm cannot honour.
    fn check_node(&self, _: &Node) -> Result<(), Error> {
        Ok(())
    }

    fn key_hash(&self, _: &Placement) -> KeyHash {
        KeyHash::Md5
    }

    /// Whether a key that hits a point exactly goes on to the next one.
    fn skips_exact_hit(&self) -> bool {
        false
    }

    fn ties(&self) -> Ties;

    /// How many points a node of this weight has; the average, if other nodes have a say.
    fn point_count(&self, placement: &Placement, weight: f64) -> u64;

    /// How many points each node has. One that is not up normally has none.
    fn point_counts(&self, Definition { placement, nodes, .. }: &Definition) -> Vec<u64> {
        let keeps_points = |node: &Node| node.is_up() || self.ties().loser == Loser::Dropped;
        let count = |node: &Node| if keeps_points(node) { self.point_count(placement, node.weight) } else { 0 };
        nodes.values().map(|node| count(node)).collect()
    }

    /// The positions of a node's `count` points.
    fn points(&self, placement: &Placement, id: &str, count: u64) -> Vec<u32>;
}

/// What happens when points share a position.
#[derive(Clone, Copy)]
pub(super) struct Ties {
    pub winner: Winner,
    pub loser: Loser,
}

#[derive(Clone, Copy)]
pub(super) enum Winner {
    SmallerId,
    ShorterId,
    EarlierNode,
    LaterNode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loser {
    /// It comes next in lists.
    Follows,
    /// It is not seen until the winner is removed or goes down.
    Hidden,
    /// It is not seen until the winner is removed.
    Dropped,
}

impl Winner {
    pub fn depends_on_order(self) -> bool {
        matches!(self, Self::EarlierNode | Self::LaterNode)
    }

    /// Sorts the winner first.
    pub fn compare(self, nodes: &Nodes, a: NodeIndex, b: NodeIndex) -> Ordering {
        let id = |index: NodeIndex| &*nodes[usize::from(index)].id;
        match self {
            Self::SmallerId => id(a).cmp(id(b)),
            Self::ShorterId => (id(a).len(), id(a)).cmp(&(id(b).len(), id(b))),
            Self::EarlierNode => a.cmp(&b),
            Self::LaterNode => b.cmp(&a),
        }
    }
}

fn require_no_weight(recipe: &dyn Recipe, node: &Node) -> Result<(), Error> {
    require!(
        node.weight == 1.0,
        "node {}: {} has no weights, so weight {:?} cannot be honoured; leave it out",
        Quoted(&node.id),
        recipe.name(),
        node.weight
    );
    Ok(())
}

fn require_whole_weight(recipe: &dyn Recipe, node: &Node) -> Result<(), Error> {
    require!(
        node.weight >= 1.0 && node.weight.fract() == 0.0,
        "node {}: {} takes whole weights of 1 or more, not weight {:?}",
        Quoted(&node.id),
        recipe.name(),
        node.weight
    );
    Ok(())
}
