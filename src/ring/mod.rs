//! Rings as immutable values: a definition, its encoding, and the answers it gives.
//!
//! Nothing here does I/O, reads a clock, or knows who may change what.

pub mod algorithm;
mod assign;
mod balance;
mod decimal;
mod definition;
mod delta;
mod diff;
mod edit;
mod error;
mod handoff;
mod hash;
pub mod layout;
mod list;
mod node;
mod password;
mod placement;
mod record;
mod setting;
mod size;
mod stretches;

use std::sync::Arc;

pub use algorithm::Algorithm;
pub use balance::{Balance, Share};
pub use definition::{Definition, Nodes};
pub use delta::{Delta, FieldChange, NodeDelta};
pub use diff::{Diff, Transfer};
pub use edit::Edit;
pub(crate) use error::require;
pub use error::{Invalid, Quoted};
pub use handoff::{Handoff, Phase};
pub use hash::{HashTag, KeyHash};
use layout::{Layout, Place};
pub use list::Lister;
pub use node::{Node, State};
pub use password::without_password;
pub use placement::{Placement, PlacementSpec};
pub use record::{Head, Record, Unreadable};
pub use setting::{Accepts, Setting, SettingValue, Settings};
pub use size::Size;

/// A node's place in its ring's node list.
pub type NodeIndex = u16;

/// Marks a slot or a stretch that no node owns.
pub(crate) const NOBODY: NodeIndex = NodeIndex::MAX;

/// The most nodes that a [`NodeIndex`] can tell apart.
pub const MAX_NODES: usize = NOBODY as usize;

/// A definition together with the layout that answers lookups for it.
#[derive(Debug)]
pub struct Ring {
    definition: Definition,
    key_hash: KeyHash,
    layout: Layout,
}

impl Ring {
    /// A ring of equal nodes, under an algorithm's default settings.
    ///
    /// ```
    /// let ring = ringway::ring::Ring::new("ketama", ["cache-a", "cache-b", "cache-c"])?;
    /// assert_eq!(ring.owner(b"user:42").map(|node| &*ring.node(node).id), Some("cache-c"));
    /// # Ok::<(), ringway::ring::Invalid>(())
    /// ```
    pub fn new(algorithm: &str, ids: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Ring, Invalid> {
        let nodes = ids.into_iter().map(|id| Node::new(id.as_ref())).map(|node| (node.id.clone(), Arc::new(node)));
        let placement = Placement::defaults(Algorithm::named(algorithm)?);
        let mut definition = Definition { placement, nodes: nodes.collect(), ..Definition::default() };
        require!(definition.nodes.len() <= MAX_NODES, "a ring holds at most {MAX_NODES} nodes");
        definition.nodes.values().try_for_each(|node| definition.placement.check_node(node))?;
        definition.deal_from(&Definition::default());
        Ok(Ring::build(definition, None))
    }

    /// Builds a ring, reusing the layout of `previous` where it still holds.
    pub fn build(definition: Definition, previous: Option<&Ring>) -> Ring {
        let key_hash = definition.placement.recipe().key_hash();
        Ring { layout: Layout::build(&definition, previous), definition, key_hash }
    }

    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn key_hash(&self) -> KeyHash {
        self.key_hash
    }

    /// The node behind an index that this ring gave out.
    pub fn node(&self, index: NodeIndex) -> &Node {
        &self.definition.nodes[usize::from(index)]
    }

    /// How many nodes can be an answer: those that are up and have a place in the layout.
    pub fn answering_count(&self) -> usize {
        self.layout.answering().len()
    }

    /// Where a key falls in the hash space.
    #[inline]
    pub fn position(&self, key: &[u8]) -> u64 {
        self.key_hash.one(self.hashed_part(key))
    }

    /// Where each key falls. Several times cheaper per key than [`Ring::position`].
    pub fn positions<K: AsRef<[u8]>>(&self, keys: &[K]) -> Vec<u64> {
        match self.definition.placement.hash_tag {
            None => self.key_hash.many(keys),
            Some(_) => self.key_hash.many(&keys.iter().map(|key| self.hashed_part(key.as_ref())).collect::<Vec<_>>()),
        }
    }

    /// The node that owns a key, unless no node can answer.
    #[inline]
    pub fn owner(&self, key: &[u8]) -> Option<NodeIndex> {
        match &self.layout {
            Layout::Cycle(cycle) => cycle.owner(self.position(key)),
            Layout::Sequences(sequences) => sequences.owner(self.hashed_part(key), self.position(key)),
        }
    }

    /// The owner of each key, unless no node can answer.
    pub fn owners<K: AsRef<[u8]>>(&self, keys: &[K]) -> Option<Vec<NodeIndex>> {
        match &self.layout {
            _ if self.answering_count() == 0 => None,
            Layout::Cycle(cycle) => Some(cycle.owners_of(&self.positions(keys))),
            Layout::Sequences(_) => Some(self.places(keys).map(|place| self.owner_at(place)).collect()),
        }
    }

    /// Where a key's list starts.
    #[inline]
    pub fn place<'k>(&self, key: &'k [u8]) -> Place<'k> {
        self.place_at(key, self.position(key))
    }

    #[inline]
    fn place_at<'k>(&self, key: &'k [u8], position: u64) -> Place<'k> {
        Place {
            key: self.hashed_part(key),
            position,
            point: self.layout.cycle().map_or(0, |cycle| cycle.start(position)),
        }
    }

    /// Where each key's list starts. Several times cheaper per key than [`Ring::place`].
    pub fn places<'k, K: AsRef<[u8]>>(&self, keys: &'k [K]) -> impl Iterator<Item = Place<'k>> {
        self.places_at(keys, self.positions(keys))
    }

    /// The same, given the keys' positions.
    pub fn places_at<'r, 'k, K: AsRef<[u8]>>(
        &'r self,
        keys: &'k [K],
        positions: Vec<u64>,
    ) -> impl Iterator<Item = Place<'k>> + use<'r, 'k, K> {
        let points = self.layout.cycle().map_or_else(|| vec![0; keys.len()], |cycle| cycle.starts(&positions));
        let place =
            |((key, position), point): ((&'k K, _), _)| Place { key: self.hashed_part(key.as_ref()), position, point };
        keys.iter().zip(positions).zip(points).map(place)
    }

    /// Prepares to list `n` nodes for any number of keys.
    pub fn lister(&self, n: usize) -> Lister<'_> {
        Lister::new(self, n)
    }

    /// Prepares to list the `copies` nodes that hold a key.
    pub fn holders(&self) -> Lister<'_> {
        self.lister(self.definition.copies as usize)
    }

    /// Those nodes for one key, given its position.
    #[inline]
    pub fn holders_at(&self, key: &[u8], position: u64) -> Vec<NodeIndex> {
        match (self.definition.copies, &self.layout) {
            (1, Layout::Cycle(cycle)) => cycle.owner(position).into_iter().collect(),
            // So few are quicker to compare than to set up a lister for.
            (copies @ 2..=4, Layout::Cycle(cycle)) if cycle.tracks.is_none() && self.answering_count() > 0 => {
                let length = self.answering_count().min(copies as usize);
                let (behind, ahead) = cycle.owners().split_at(cycle.start(position) as usize);
                let mut holders = Vec::with_capacity(2 * length);
                for &node in ahead.iter().chain(behind) {
                    holders.extend(Some(node).filter(|node| !holders.contains(node)));
                    if holders.len() == length {
                        break;
                    }
                }
                holders
            }
            _ => self.holders().into_list(self.place_at(key, position)),
        }
    }

    /// Roughly the nanoseconds that a list of `n` nodes takes.
    pub fn cost_of_list(&self, n: usize) -> usize {
        let length = n.min(self.answering_count());
        match &self.layout {
            Layout::Cycle(_) => 12 * length,
            Layout::Sequences(sequences) => sequences.cost_of_list(length),
        }
    }

    /// Whether every key has the same position in both.
    #[inline]
    pub fn hashes_like(&self, other: &Ring) -> bool {
        self.key_hash == other.key_hash && self.definition.placement.hash_tag == other.definition.placement.hash_tag
    }

    #[inline]
    fn hashed_part<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        self.definition.placement.hash_tag.map_or(key, |tag| tag.select(key))
    }
}
