//! The nodes to read a key from and to write it to, over both sides of a handoff.
//!
//! Nodes are numbered as [`crate::ring::Definition::members`] lists them, so those of the side that is read keep their indexes.

use std::sync::Arc;

use super::{Snapshot, Uptime};
use crate::ring::{Definition, FewNodes, Mode, Node, NodeIndex, Ring};

/// Why a version gives no holders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HoldersRefused {
    #[error("{}", Mode::CHOICE)]
    ModeRequired,
    #[error("the ring has been restored or undeleted, and its data may have moved on since")]
    Unconfirmed,
    #[error(
        "this process has not been able to report which version it holds, so a handoff may have gone on without it"
    )]
    LeaseLapsed,
}

/// One key's holders: how many nodes it is written to, then those nodes, and then the ones that it is read from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyHolders(FewNodes);

impl KeyHolders {
    #[inline]
    pub fn write(&self) -> &[NodeIndex] {
        &self.0[1..=usize::from(self.0[0])]
    }

    #[inline]
    pub fn read(&self) -> &[NodeIndex] {
        &self.0[1 + usize::from(self.0[0])..]
    }

    /// In the order that the type's description gives, for a library to pass on in one piece.
    pub fn packed(&self) -> &[NodeIndex] {
        &self.0
    }

    /// From the holders on the side that is read, and on the other if that is written too.
    #[inline]
    fn fill(&mut self, ring: &Ring, own: &[NodeIndex], other: Option<(&OtherSide, &[NodeIndex])>) {
        // Writing to a slice is quicker than pushing, which asks each time whether the list is on the heap.
        self.0.resize(1 + 2 * own.len() + other.map_or(0, |(_, holders)| holders.len()), 0);
        let (slots, mut end) = (&mut self.0[..], 1);
        let mut put = |node| {
            slots[end] = node;
            end += 1;
            end - 1
        };
        let mut written = own.iter().fold(0, |_, &node| put(node));
        if let Some((side, holders)) = other {
            let numbers = holders.iter().map(|&node| side.numbers[usize::from(node)]);
            written = numbers.filter(|number| !own.contains(number)).fold(written, |_, number| put(number));
        }
        let last = ring.readable(own).fold(written, |_, node| put(node));
        slots[0] = written as NodeIndex;
        self.0.truncate(last + 1);
    }
}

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
}

impl Snapshot {
    /// The side of a handoff that is not read, as a ring by itself.
    pub fn other_side(&self) -> Option<&Arc<Snapshot>> {
        self.other.as_ref().map(|other| &other.snapshot)
    }

    /// The node behind a number that this version gave out.
    pub fn member(&self, number: NodeIndex) -> &Arc<Node> {
        let (Definition { nodes, pending, .. }, number) = (self.definition(), usize::from(number));
        match &self.other {
            _ if number >= self.first_pending() => &pending[number - self.first_pending()],
            Some(other) if number >= nodes.len() => other.snapshot.member(other.own[number - nodes.len()]),
            _ => &nodes[number],
        }
    }

    pub fn member_count(&self) -> usize {
        self.first_pending() + self.definition().pending.len()
    }

    pub fn member_number(&self, id: &str) -> Option<NodeIndex> {
        let on_other_side = || {
            let other = self.other.as_ref()?;
            Some(other.numbers[other.snapshot.definition().nodes.get_index_of(id)?].into())
        };
        let pending = || Some(self.first_pending() + self.definition().pending.get_index_of(id)?);
        self.definition()
            .nodes
            .get_index_of(id)
            .or_else(on_other_side)
            .or_else(pending)
            .map(|number| number as NodeIndex)
    }

    fn first_pending(&self) -> usize {
        self.definition().nodes.len() + self.other.as_ref().map_or(0, |other| other.own.len())
    }

    /// Whether this process may answer `holders` from this version.
    ///
    /// One that has been replaced may not, since the lease goes on to whatever phase is reported next.
    #[inline]
    pub fn check_holders(&self, now: Uptime) -> Result<(), HoldersRefused> {
        match self.definition() {
            Definition { mode: None, .. } => Err(HoldersRefused::ModeRequired),
            Definition { is_unconfirmed: true, .. } => Err(HoldersRefused::Unconfirmed),
            _ if self.lease.runs_at(now) && self.outdated_since.get().is_none() && !self.may_be_replaced() => Ok(()),
            _ => Err(HoldersRefused::LeaseLapsed),
        }
    }

    /// `None` if the key has no node to be read from.
    #[inline]
    pub fn holders_of(&self, key: &[u8]) -> Option<KeyHolders> {
        let (position, mut own, mut others) = (self.ring.position(key), FewNodes::new(), FewNodes::new());
        self.ring.find_holders(key, position, &mut own);
        let written = self.written_side().map(|(side, ring)| {
            let position = if ring.hashes_like(&self.ring) { position } else { ring.position(key) };
            ring.find_holders(key, position, &mut others);
            (side, &others[..])
        });
        let mut holders = KeyHolders::default();
        holders.fill(&self.ring, &own, written);
        (!own.is_empty()).then_some(holders)
    }

    /// The same for each key in turn, until `take` fails. Several times cheaper per key.
    pub fn for_holders_of<K: AsRef<[u8]>, E>(
        &self,
        keys: &[K],
        mut take: impl FnMut(Option<&KeyHolders>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (positions, mut read, mut holders) =
            (self.ring.positions(keys), self.ring.holders(), KeyHolders::default());
        let mut written = self.written_side().map(|(side, ring)| {
            let positions = if ring.hashes_like(&self.ring) { positions.clone() } else { ring.positions(keys) };
            (side, ring.holders(), ring.places_at(keys, positions))
        });
        for place in self.ring.places_at(keys, positions) {
            let own = read.list(place);
            let others = written.as_mut().and_then(|(side, lister, places)| Some((*side, lister.list(places.next()?))));
            holders.fill(&self.ring, own, others);
            take((!own.is_empty()).then_some(&holders))?;
        }
        Ok(())
    }

    #[inline]
    fn written_side(&self) -> Option<(&OtherSide, &Ring)> {
        self.other.as_ref().filter(|other| other.is_written).map(|other| (other, &other.snapshot.ring))
    }
}
