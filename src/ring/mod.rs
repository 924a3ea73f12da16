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
mod mode;
mod moves;
mod node;
mod outage;
mod password;
mod placement;
mod proxy;
mod record;
mod setting;
mod size;
mod stretches;

use std::sync::Arc;

use smallvec::SmallVec;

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
pub use mode::Mode;
pub use node::{Node, State};
use outage::Outage;
pub use password::without_password;
pub use placement::{Placement, PlacementSpec};
pub use proxy::ProxySettings;
pub use record::{Head, LATEST_FORMAT, Record, Unreadable};
pub use setting::{Accepts, Setting, SettingValue, Settings};
pub use size::Size;

/// A node's place in its ring's node list.
pub type NodeIndex = u16;

/// A few nodes, which usually take no allocation.
pub type FewNodes = SmallVec<[NodeIndex; 16]>;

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
    outage: Option<Box<Outage>>,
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
        let outage = Outage::of(&definition);
        let layout = Layout::build(outage.as_ref().map_or(&definition, |outage| &outage.all_up), previous);
        Ring { definition, key_hash, layout, outage }
    }

    /// What the layout was built from.
    fn laid_out(&self) -> &Definition {
        self.outage.as_ref().map_or(&self.definition, |outage| &outage.all_up)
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

    /// How many nodes have a place in the layout. On a cache, those are all up.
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

    /// The node that owns a key, unless no node can answer for it.
    #[inline]
    pub fn owner(&self, key: &[u8]) -> Option<NodeIndex> {
        let first = self.first_at(key, self.position(key))?;
        match &self.outage {
            Some(outage) if outage.state(first) != State::Up => self.owner_in_outage(key),
            _ => Some(first),
        }
    }

    #[inline]
    fn first_at(&self, key: &[u8], position: u64) -> Option<NodeIndex> {
        match &self.layout {
            Layout::Cycle(cycle) => cycle.owner(position),
            Layout::Sequences(sequences) => sequences.owner(self.hashed_part(key), position),
        }
    }

    #[cold]
    fn owner_in_outage(&self, key: &[u8]) -> Option<NodeIndex> {
        self.lister(1).list(self.place(key)).first().copied()
    }

    /// The owner of each key, unless no node can answer for one of them.
    pub fn owners<K: AsRef<[u8]>>(&self, keys: &[K]) -> Option<Vec<NodeIndex>> {
        let mut owners = self.firsts(keys)?;
        if let Some(outage) = &self.outage {
            let mut lister = self.lister(1);
            for (owner, key) in owners.iter_mut().zip(keys).filter(|(owner, _)| outage.state(**owner) != State::Up) {
                *owner = *lister.list(self.place(key.as_ref())).first()?;
            }
        }
        Some(owners)
    }

    /// The first node that the layout gives each key.
    fn firsts<K: AsRef<[u8]>>(&self, keys: &[K]) -> Option<Vec<NodeIndex>> {
        match &self.layout {
            _ if self.answering_count() == 0 => None,
            Layout::Cycle(cycle) => Some(cycle.owners_of(&self.positions(keys))),
            Layout::Sequences(sequences) => {
                let positions = self.positions(keys);
                let one_by_one =
                    |positions| self.places_at(keys, positions).map(|place| self.owner_at(place)).collect();
                Some(sequences.owners_by_position(&positions).unwrap_or_else(|| one_by_one(positions)))
            }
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
        Lister::of_answers(self, n)
    }

    /// Prepares to list the nodes that hold a key: its first `copies`, less those of a data ring that are down.
    pub fn holders(&self) -> Lister<'_> {
        Lister::of_holders(self)
    }

    /// Puts those nodes for one key in an empty list, given the key's position.
    #[inline]
    pub fn find_holders(&self, key: &[u8], position: u64, out: &mut FewNodes) {
        let length = self.answering_count().min(self.definition.copies as usize);
        match (length, &self.layout) {
            (0 | 1, _) => self.first_at(key, position).into_iter().for_each(|node| out.push(node)),
            // So few are quicker to compare than to set up a lister for.
            (2..=4, Layout::Cycle(cycle)) if cycle.find_nearest(position, length, out) => {}
            _ => return out.extend_from_slice(self.holders().list(self.place_at(key, position))),
        }
        if let Some(outage) = &self.outage {
            out.retain(|node| outage.state(*node) != State::Down);
        }
    }

    /// Those of a key's holders that it is read from.
    #[inline]
    pub fn readable<'a>(&'a self, holders: &'a [NodeIndex]) -> impl Iterator<Item = NodeIndex> {
        let outage = self.outage.as_ref().map(|outage| (outage, outage.state_to_read(holders)));
        holders.iter().copied().filter(move |&node| outage.is_none_or(|(outage, read)| outage.state(node) == read))
    }

    /// Roughly the nanoseconds that a list of `n` nodes takes.
    pub fn cost_of_list(&self, n: usize) -> usize {
        let length = self.length_to_walk(n);
        match &self.layout {
            Layout::Cycle(_) => 12 * length,
            Layout::Sequences(sequences) => sequences.cost_of_list(length),
        }
    }

    /// How many of a key's nodes a list of `n` looks at. During an outage, that is at least all its holders.
    fn length_to_walk(&self, n: usize) -> usize {
        let least = if self.outage.is_some() { self.definition.copies as usize } else { 0 };
        n.max(least).min(self.answering_count())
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
