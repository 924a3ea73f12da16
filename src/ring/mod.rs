//! Rings as immutable values: definitions, changes to them, and the answers they give.
//!
//! Nothing here does I/O or reads a clock.

mod algorithm;
mod assign;
mod build;
mod change;
mod circle;
mod decimal;
mod definition;
mod delta;
mod diff;
mod error;
mod expiry;
mod hash;
mod limits;
mod node;
mod placement;
mod walk;

pub use algorithm::Algorithm;
pub use change::{Change, Draft, Outcome, RingSpec, Scope};
pub use circle::Circle;
pub use definition::{Definition, Nodes};
pub use delta::{Delta, NodeDelta};
pub use diff::{Balance, Diff, Share, Transfer};
pub use error::{Error, Quoted};
pub use expiry::Silences;
pub use hash::{HashName, HashTag, KeyHash};
pub use limits::{Limits, MAX_META_BYTES, MAX_NODES, check_ring_name};
pub use node::{Node, NodeFields, NodeSpec, State};
pub use placement::{Placement, Settings};
pub use walk::Lister;

/// A node's place in its ring's node list.
pub type NodeIndex = u16;

/// Marks a slot or an arc that no node owns.
const NOBODY: NodeIndex = NodeIndex::MAX;

/// A definition together with the circle that answers lookups for it.
#[derive(Debug)]
pub struct Ring {
    definition: Definition,
    key_hash: KeyHash,
    circle: Circle,
    /// What a later build needs in order to reuse this circle.
    spare: build::Spare,
    /// The nodes that own at least one point of the circle.
    answering: Vec<NodeIndex>,
    /// Present when the answering nodes differ in zone, or widely in size.
    tracks: Option<walk::Tracks>,
}

impl Ring {
    /// Builds a ring, reusing the points of `previous` where they still hold.
    pub fn build(definition: Definition, previous: Option<&Ring>) -> Ring {
        let placement = &definition.placement;
        let key_hash = placement.recipe().key_hash(placement);
        let build::Built { circle, spare, on_circle } = build::build(&definition, key_hash, previous);
        let answering = (0..NOBODY).zip(&on_circle).filter_map(|(node, &count)| (count > 0).then_some(node)).collect();
        let tracks = walk::Tracks::of(&definition, &circle, &on_circle);
        Ring { definition, key_hash, circle, spare, answering, tracks }
    }

    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    pub fn circle(&self) -> &Circle {
        &self.circle
    }

    pub fn key_hash(&self) -> KeyHash {
        self.key_hash
    }

    /// The node behind an index that this ring gave out.
    pub fn node(&self, index: NodeIndex) -> &Node {
        &self.definition.nodes[usize::from(index)]
    }

    /// How many nodes can be an answer: those that are up and own a point.
    pub fn answering_count(&self) -> usize {
        self.answering.len()
    }

    /// Where a key falls on the circle.
    pub fn position(&self, key: &[u8]) -> u32 {
        let tag = self.definition.placement.hash_tag;
        self.key_hash.one(tag.map_or(key, |tag| tag.select(key)))
    }

    /// Where each key falls. Several times cheaper per key than [`Ring::position`].
    pub fn positions<K: AsRef<[u8]>>(&self, keys: &[K]) -> Vec<u32> {
        match self.definition.placement.hash_tag {
            None => self.key_hash.many(keys),
            Some(tag) => {
                let tagged: Vec<&[u8]> = keys.iter().map(|key| tag.select(key.as_ref())).collect();
                self.key_hash.many(&tagged)
            }
        }
    }

    /// The node that owns a key, unless no node can answer.
    pub fn owner(&self, key: &[u8]) -> Option<NodeIndex> {
        self.circle.owner(self.position(key))
    }

    /// The owner of each key, unless no node can answer.
    pub fn owners<K: AsRef<[u8]>>(&self, keys: &[K]) -> Option<Vec<NodeIndex>> {
        self.circle.owners_of(&self.positions(keys))
    }

    /// Prepares to list `n` nodes for any number of positions.
    pub fn lister(&self, n: usize) -> Lister<'_> {
        Lister::new(self, n)
    }

    /// Prepares to list the `copies` nodes that hold a key.
    pub fn holders(&self) -> Lister<'_> {
        self.lister(self.definition.copies as usize)
    }
}
