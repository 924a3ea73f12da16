//! The nodes to read a key from and to write it to, over both sides of a handoff.
//!
//! Nodes are numbered as [`crate::ring::Definition::members`] lists them, so those of the side that is read keep their indexes.

use std::sync::Arc;

use super::Snapshot;
use crate::ring::{Definition, Node, NodeIndex, Ring};

/// The side of a handoff that is not read.
#[derive(Debug)]
pub(super) struct OtherSide {
    pub snapshot: Arc<Snapshot>,
    /// For each of its nodes, the number among the members.
    numbers: Vec<NodeIndex>,
    /// The members that only it has, each as its index here.
    own: Vec<NodeIndex>,
    is_written: bool,
}

impl OtherSide {
    pub fn new(read: &Definition, snapshot: Arc<Snapshot>) -> OtherSide {
        let mut own = Vec::new();
        let number = |(id, index): (&Arc<str>, usize)| {
            read.nodes.get_index_of(id).unwrap_or_else(|| {
                own.push(index as NodeIndex);
                read.nodes.len() + own.len() - 1
            }) as NodeIndex
        };
        let numbers = snapshot.definition().nodes.keys().zip(0..).map(number).collect();
        OtherSide {
            snapshot,
            numbers,
            own,
            is_written: read.handoff.as_ref().is_some_and(|handoff| handoff.writes_both()),
        }
    }

    /// Adds those of its `holders` that the list lacks.
    #[inline]
    fn add_to(&self, list: &mut Vec<NodeIndex>, holders: &[NodeIndex]) {
        let read = list.len();
        for number in holders.iter().map(|&node| self.numbers[usize::from(node)]) {
            if !list[..read].contains(&number) {
                list.push(number);
            }
        }
    }
}

impl Snapshot {
    /// The side of a handoff that is not read, as a ring by itself.
    pub fn other_side(&self) -> Option<&Arc<Snapshot>> {
        self.other.as_ref().map(|other| &other.snapshot)
    }

    /// The node behind a number that this version gave out.
    pub fn member(&self, number: NodeIndex) -> &Arc<Node> {
        let nodes = &self.definition().nodes;
        match (usize::from(number).checked_sub(nodes.len()), &self.other) {
            (Some(beyond), Some(other)) => other.snapshot.member(other.own[beyond]),
            _ => &nodes[usize::from(number)],
        }
    }

    pub fn member_count(&self) -> usize {
        self.definition().nodes.len() + self.other.as_ref().map_or(0, |other| other.own.len())
    }

    pub fn member_number(&self, id: &str) -> Option<NodeIndex> {
        let on_other_side = || {
            let other = self.other.as_ref()?;
            Some(other.numbers[other.snapshot.definition().nodes.get_index_of(id)?])
        };
        self.definition().nodes.get_index_of(id).map(|index| index as NodeIndex).or_else(on_other_side)
    }

    /// Whether this process may answer `holders`. If not, a handoff may have gone on without it.
    #[inline]
    pub fn has_lease(&self) -> bool {
        self.outdated_since.get().is_none() && self.lease.runs()
    }

    /// The nodes to write a key to, and how many of them, from the first, it can be read from.
    #[inline]
    pub fn holders_of(&self, key: &[u8]) -> (Vec<NodeIndex>, usize) {
        let position = self.ring.position(key);
        let mut list = self.ring.holders_at(key, position);
        let read = list.len();
        if let Some((other, ring)) = self.written_side() {
            let position = if ring.hashes_like(&self.ring) { position } else { ring.position(key) };
            other.add_to(&mut list, &ring.holders_at(key, position));
        }
        (list, read)
    }

    /// The same for each key in turn, until `take` fails. Several times cheaper per key.
    pub fn for_holders_of<K: AsRef<[u8]>, E>(
        &self,
        keys: &[K],
        mut take: impl FnMut(&[NodeIndex], usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let (positions, mut read, mut list) = (self.ring.positions(keys), self.ring.holders(), Vec::new());
        let mut written = self.written_side().map(|(other, ring)| {
            let positions = if ring.hashes_like(&self.ring) { positions.clone() } else { ring.positions(keys) };
            (other, ring.holders(), ring.places_at(keys, positions))
        });
        for place in self.ring.places_at(keys, positions) {
            list.clear();
            list.extend_from_slice(read.list(place));
            let count = list.len();
            if let Some((other, lister, places)) = &mut written {
                places.next().into_iter().for_each(|place| other.add_to(&mut list, lister.list(place)));
            }
            take(&list, count)?;
        }
        Ok(())
    }

    #[inline]
    fn written_side(&self) -> Option<(&OtherSide, &Ring)> {
        self.other.as_ref().filter(|other| other.is_written).map(|other| (other, &other.snapshot.ring))
    }
}
