//! Works out everything that some writes would do, and does none of it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::room::Room;
use super::{Error, Operation, Result, Shared, Write, expiry, past};
use crate::catalog::{self, Snapshot};
use crate::ring::{Definition, Delta, Node, NodeDelta, Record};
use crate::rules::{self, Change, Draft, Limits, Outcome};
use crate::store::{LeaseChanges, NewVersion, VersionKind};
use crate::workers::Interrupted;

/// A ring as it is, if it exists, and as a write would leave it.
pub struct Preview {
    pub before: Option<Arc<Snapshot>>,
    pub after: Arc<Snapshot>,
}

pub struct Plan {
    pub current: Option<Arc<Snapshot>>,
    /// `None` if the definition stays as it is.
    pub next: Option<(Arc<Snapshot>, NewVersion)>,
    pub leases: LeaseChanges,
    /// One for each write.
    pub outcomes: Vec<Result<Outcome>>,
}

/// What planning needs from the registry and the store, gathered so that the rest is pure.
pub struct Planner {
    name: Arc<str>,
    current: Option<Arc<Snapshot>>,
    next_version: u64,
    writes: Arc<[Write]>,
    /// The version that a rollback returns to.
    earlier: Option<Record>,
    lapsed: HashSet<String>,
    limits: Limits,
}

impl Plan {
    pub fn into_preview(self) -> Result<Preview> {
        self.outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        let after = self.next.map(|(next, _)| next).or_else(|| self.current.clone()).ok_or(Interrupted)?;
        Ok(Preview { before: self.current, after })
    }
}

impl Planner {
    pub async fn gather(
        shared: &Shared,
        room: &Room,
        name: Arc<str>,
        next_version: u64,
        writes: Arc<[Write]>,
    ) -> Result<Planner> {
        let current = match shared.catalog.get(&name) {
            Err(catalog::Error::RingNotFound(_)) if writes[0].may_create() => None,
            found => Some(found?),
        };
        let (taken, max_rings) = (room.taken(shared), shared.config.max_rings);
        let (mut earlier, mut lapsed) = (None, HashSet::default());
        if let Some(current) = &current {
            if let Operation::Rollback(version) = writes[0].operation {
                earlier = Some(past::record_of(&shared.store, current, version).await?);
            }
            lapsed = expiry::lapsed_while_down(shared, current).await?;
        } else if taken.rings >= max_rings {
            let problem = format!("there are {} rings, and the limit is {max_rings}", taken.rings);
            return Err(rules::Error::OverLimit(problem).into());
        }
        let memory_elsewhere = taken.memory.saturating_sub(current.as_ref().map_or(0, |current| current.memory));
        let limits = Limits { memory_elsewhere, ..shared.config.limits };
        Ok(Planner { name, current, next_version, writes, earlier, lapsed, limits })
    }

    pub fn plan(self) -> Result<Plan> {
        let earlier = self.earlier.as_ref().map(Record::decode).transpose();
        let earlier = earlier.map_err(|cause| catalog::Error::Unreadable(self.name.to_string(), cause))?;
        let rollback = earlier.map(|earlier| Change::Restore(Arc::new(earlier)));
        let before = self.current.as_ref().map(|current| current.definition());
        let mut draft = Draft::new(before, self.limits, &self.lapsed);
        let mut outcomes = Vec::with_capacity(self.writes.len());
        for write in self.writes.iter() {
            let change = match &write.operation {
                Operation::Change(change) => change,
                _ => rollback.as_ref().ok_or(Interrupted)?,
            };
            let outcome = draft.apply(change, write.author.scope);
            // A conditional write is alone in its draft. A missing node outranks a failed condition.
            if !matches!(outcome, Err(rules::Error::NodeNotFound(_))) {
                write.condition.check(self.current.as_ref().map(|current| current.head))?;
            }
            outcomes.push(outcome.map_err(Error::from));
        }

        let registered = draft.registered().to_vec();
        let after = if outcomes.iter().any(Result::is_ok) { draft.finish() } else { None };
        let mut leases = LeaseChanges::default();
        for node in registered.iter().filter_map(|id| after.as_ref().or(before)?.nodes.get(id)) {
            leases.start.insert(node.id.clone(), span_of(node));
        }
        let next = after.map(|after| self.version(before, after, &mut leases)).transpose()?;
        Ok(Plan { current: self.current, next, leases, outcomes })
    }

    fn version(
        &self,
        before: Option<&Definition>,
        after: Definition,
        leases: &mut LeaseChanges,
    ) -> Result<(Arc<Snapshot>, NewVersion)> {
        let delta = Delta::between(before, &after);
        let write = &self.writes[0];
        delta.nodes.iter().for_each(|&node| follow_lease(node, leases));
        let kind = match &write.operation {
            Operation::Change(Change::Lapse(_)) => {
                leases.require_lapsed = delta.nodes.iter().map(|delta| delta.node().id.clone()).collect();
                VersionKind::Liveness
            }
            Operation::Change(Change::Revive(_)) => VersionKind::Liveness,
            Operation::Change(Change::Nodes { .. } | Change::PutNode { .. } | Change::RemoveNode(_))
                if delta.is_churn() =>
            {
                VersionKind::Membership
            }
            _ => VersionKind::Operator,
        };
        let summary = match &write.operation {
            Operation::Rollback(version) => format!("rolled back to version {version}: {}", delta.summary()),
            _ => delta.summary(),
        };

        let ring_id = self.current.as_ref().map_or_else(|| fastrand::i64(1..), |current| current.head.ring_id);
        let record = Record::encode(ring_id, self.next_version, &after).map_err(|_| Interrupted)?;
        let snapshot = Snapshot::build(self.name.clone(), record.head, after, self.current.as_deref());
        Ok((Arc::new(snapshot), NewVersion { record, kind, author: write.author.name.to_string(), summary }))
    }
}

/// How long until a node is due to expire or, once expired, to be forgotten.
fn span_of(node: &Node) -> Option<Duration> {
    let seconds = if node.expired { node.forget_seconds } else { node.ttl_seconds };
    (seconds > 0).then(|| Duration::from_secs(seconds.into()))
}

/// Keeps one lease for each node with a TTL, and restarts it when what it times has changed.
fn follow_lease(delta: NodeDelta, leases: &mut LeaseChanges) {
    let timing = |node: &Node| node.has_ttl().then(|| (span_of(node), node.expired, node.expired && node.down));
    let (before, after) = match delta {
        NodeDelta::Added(node) => (None, timing(node)),
        NodeDelta::Removed(node) => (timing(node), None),
        NodeDelta::Changed { before, after } => (timing(before), timing(after)),
    };
    match after {
        _ if before == after => {}
        Some((span, ..)) => drop(leases.start.insert(delta.node().id.clone(), span)),
        None => leases.end.push(delta.node().id.clone()),
    }
}
