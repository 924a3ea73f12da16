//! A change that is under way: a ring with two sides, the old and the new.
//!
//! A definition's own fields are always the side that is read, so that lookups know nothing of this.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Definition, Delta, Node, Nodes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// The old side is read, and both are written.
    Copying,
    /// The new side is read, and both are written.
    Switched,
    /// The side that is kept is read and written.
    Cleaning,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Handoff {
    pub phase: Phase,
    /// Whether the side that is read is the new one.
    pub reads_new: bool,
    /// How long a caller may take over one operation.
    pub settle_seconds: u32,
    /// Release 0.2.0 stored this once a node had gone out. Nothing sets it now, but a version must keep its digest.
    pub stored_outage: bool,
    /// The side that is not read. It has no handoff of its own.
    pub other: Definition,
}

impl Handoff {
    pub fn writes_both(&self) -> bool {
        self.phase != Phase::Cleaning
    }
}

impl Definition {
    pub fn phase(&self) -> Option<Phase> {
        self.handoff.as_ref().map(|handoff| handoff.phase)
    }

    pub fn other_side(&self) -> Option<&Definition> {
        self.handoff.as_ref().map(|handoff| &handoff.other)
    }

    /// The old side and the new. The one that is read still has its `handoff`.
    pub fn sides(&self) -> Option<(&Definition, &Definition)> {
        let handoff = self.handoff.as_deref()?;
        Some(if handoff.reads_new { (&handoff.other, self) } else { (self, &handoff.other) })
    }

    /// Only the side that is read, without what belongs to the ring as a whole.
    pub fn own_side(&self) -> Definition {
        Definition { handoff: None, pending: Nodes::default(), is_unconfirmed: false, ..self.clone() }
    }

    /// What its handoff changes, in a line.
    pub fn handoff_summary(&self) -> Option<String> {
        let (old, new) = self.sides()?;
        Some(Delta::between(Some(&old.own_side()), &new.own_side()).summary())
    }

    /// Any node that it lists. One of both sides is given as the side that is read has it.
    pub fn member(&self, id: &str) -> Option<&Arc<Node>> {
        self.nodes.get(id).or_else(|| self.other_side()?.nodes.get(id)).or_else(|| self.pending.get(id))
    }

    /// The nodes of the side that is read, then those that only the other has, and then the pending ones.
    pub fn members(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.nodes.values().chain(self.others_only()).chain(self.pending.values())
    }

    pub fn others_only(&self) -> impl Iterator<Item = &Arc<Node>> {
        let others = self.other_side().into_iter().flat_map(|other| other.nodes.values());
        others.filter(|node| !self.nodes.contains_key(&node.id))
    }

    /// With all its members as its nodes, for telling what became of each. It cannot be built.
    pub fn with_all_members(&self) -> Cow<'_, Definition> {
        if self.handoff.is_none() && self.pending.is_empty() {
            return Cow::Borrowed(self);
        }
        let nodes = self.members().map(|node| (node.id.clone(), node.clone())).collect();
        Cow::Owned(Definition { nodes, pending: Nodes::default(), ..self.clone() })
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
