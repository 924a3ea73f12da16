//! A write as it is asked for, and what came of it.

use std::sync::Arc;

use super::{Error, Result};
use crate::catalog::Snapshot;
use crate::ring::Head;
use crate::rules::handoff::Step;
use crate::rules::{Change, Outcome, Scope, check_ring_name};

#[derive(Debug)]
pub struct Write {
    pub operation: Operation,
    pub condition: Condition,
    pub author: Author,
    /// Go ahead in spite of doubts.
    pub force: bool,
    /// Make the change the new side of a handoff, with this many seconds to settle.
    pub handoff: Option<u32>,
}

#[derive(Debug)]
pub enum Operation {
    Change(Change),
    Rollback(u64),
    /// With the version that began the phase to leave, if the caller gave it.
    Step(Step, Option<u64>),
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    pub name: Arc<str>,
    pub scope: Scope,
}

impl Author {
    /// Who makes expiries and revivals.
    pub const SERVICE: &str = "ringway";

    pub(super) fn service() -> Author {
        Author { name: Self::SERVICE.into(), scope: Scope::AllNodes }
    }
}

/// What must be true of the ring for a write to go ahead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    #[default]
    None,
    Absent,
    Present,
    /// It is at one of these versions, each with its digest.
    At(Vec<(u64, i64)>),
}

impl Condition {
    pub fn check(&self, head: Option<Head>) -> Result<()> {
        match (self, head) {
            (Self::None, _) | (Self::Absent, None) | (Self::Present, Some(_)) => Ok(()),
            (Self::At(tags), Some(head)) if tags.contains(&(head.version, head.digest)) => Ok(()),
            (Self::Absent, Some(_)) => Err(Error::RingExists),
            _ => Err(Error::NotAsExpected(head.map(|head| head.version))),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Written {
    /// The ring after the write; for a deletion, as it last was.
    pub snapshot: Arc<Snapshot>,
    pub created: bool,
    pub outcome: Outcome,
}

impl Write {
    pub(super) fn by_service(change: Change) -> Write {
        Write {
            operation: Operation::Change(change),
            condition: Condition::None,
            author: Author::service(),
            force: true,
            handoff: None,
        }
    }

    pub(super) fn check_name(&self, name: &str) -> Result<()> {
        if self.may_create() { Ok(check_ring_name(name)?) } else { Ok(()) }
    }

    pub(super) fn may_create(&self) -> bool {
        matches!(self.operation, Operation::Change(Change::Define { .. })) && self.handoff.is_none()
    }

    /// The nodes that the write names, unless it needs a version to itself.
    pub(super) fn foldable_nodes(&self) -> Option<Vec<&str>> {
        match &self.operation {
            Operation::Change(change) if self.condition == Condition::None && self.handoff.is_none() => {
                change.named_nodes()
            }
            _ => None,
        }
    }
}
