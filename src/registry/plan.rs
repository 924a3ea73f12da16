//! Works out everything that some writes would do, and does none of it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::room::Room;
use super::{Operation, Result, Shared, Write, expiry, handoffs, past};
use crate::catalog::{self, Snapshot};
use crate::ring::{Definition, Delta, Node, NodeDelta, Record};
use crate::rules::{self, Change, Limits, Outcome, Proposal, Round};
use crate::store::{LeaseChanges, NewVersion, VersionKind};
use crate::workers::Interrupted;

const REPLACES_A_RING: &str = "that version is of a deleted ring, and bringing it back deletes the ring that has its name now, \
    with that ring's nodes and tracked keys; check the version";

/// A ring as it is, if it exists, and as a write would leave it.
pub struct Preview {
    pub before: Option<Arc<Snapshot>>,
    /// Not built yet, as that takes memory. `None` if nothing would change.
    pub after: Option<Definition>,
    pub doubts: Vec<String>,
    /// What history would say, if a deleted ring comes back. A comparison of the two sides cannot tell.
    pub undeletion: Option<String>,
    pub remaps_table: bool,
}

/// `Next` is a ring's definition, and once built its snapshot.
pub struct Plan<Next = Arc<Snapshot>> {
    pub current: Option<Arc<Snapshot>>,
    /// `None` if the definition stays as it is.
    pub next: Option<(Next, NewVersion)>,
    pub leases: LeaseChanges,
    /// One for each write.
    pub outcomes: Vec<Result<Outcome>>,
    /// The doubts that were overruled.
    pub doubts: Vec<String>,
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
    /// For a step of a handoff: whether its phase has settled.
    is_settled: bool,
    limits: Limits,
}

impl Plan<Definition> {
    pub fn build(self, name: Arc<str>) -> Plan {
        let Plan { current, next, leases, outcomes, doubts } = self;
        let build = |(next, version): (Definition, NewVersion)| {
            (Arc::new(Snapshot::build(name, version.record.head, next, current.as_deref())), version)
        };
        Plan { next: next.map(build), current, leases, outcomes, doubts }
    }

    pub fn into_preview(self) -> Result<Preview> {
        let outcomes = self.outcomes.into_iter().collect::<Result<Vec<_>>>()?;
        let remaps_table = outcomes.iter().any(|outcome| outcome.remaps_table);
        let undeletion =
            self.next.as_ref().filter(|(_, version)| version.undeletes).map(|(_, version)| version.summary.clone());
        let after = self.next.map(|(next, _)| next);
        Ok(Preview { before: self.current, after, doubts: self.doubts, undeletion, remaps_table })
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
        let is_rollback = matches!(writes[0].operation, Operation::Rollback(_));
        let current = match shared.catalog.get(&name) {
            Err(catalog::Error::RingNotFound(_)) if is_rollback || writes[0].may_create() => None,
            found => Some(found?),
        };
        let earlier = match writes[0].operation {
            Operation::Rollback(version) => {
                Some(past::rollback_target(shared, &name, current.as_ref().map(|current| current.head), version).await?)
            }
            _ => None,
        };
        let (taken, max_rings) = (room.taken(shared), shared.config.max_rings);
        let lapsed = match &current {
            Some(current) => expiry::lapsed_while_down(shared, current).await?,
            None if taken.rings < max_rings => HashSet::default(),
            None => {
                Err(rules::Error::OverLimit(format!("there are {} rings, and the limit is {max_rings}", taken.rings)))?
            }
        };
        let memory_elsewhere = taken.memory.saturating_sub(current.as_ref().map_or(0, |current| current.memory));
        let limits = Limits { memory_elsewhere, ..shared.config.limits };
        let is_settled = match (&writes[0].operation, &current) {
            (Operation::Step(_), Some(current)) => handoffs::progress(shared, current).await?.is_settled,
            _ => false,
        };
        Ok(Planner { name, current, next_version, writes, earlier, lapsed, is_settled, limits })
    }

    pub fn plan(self) -> Result<Plan<Definition>> {
        // A deleted ring that comes back takes nothing from the one that has its name now.
        let before = self.current.as_ref().filter(|_| self.undeleted().is_none()).map(|current| current.definition());
        let Round { next: mut after, mut outcomes, registered, mut doubts } = self.round(before)?;
        if after.is_some() && self.replaces_a_ring() {
            doubts.push(REPLACES_A_RING.to_owned());
            if !self.writes[0].force {
                (after, outcomes) = (None, vec![Err(rules::Error::Doubtful(std::mem::take(&mut doubts)))]);
            }
        }
        // A conditional write is alone in its round. A missing node outranks a failed condition.
        if !matches!(outcomes[0], Err(rules::Error::NodeNotFound(_))) {
            self.writes[0].condition.check(self.current.as_ref().map(|current| current.head))?;
        }

        let mut leases = LeaseChanges::default();
        for node in registered.iter().filter_map(|id| after.as_ref().or(before)?.member(id)) {
            leases.start.insert(node.id.clone(), span_of(node));
        }
        let next = after.map(|after| self.version(before, after, &mut leases)).transpose()?;
        let outcomes = outcomes.into_iter().map(|outcome| Ok(outcome?)).collect();
        Ok(Plan { current: self.current, next, leases, outcomes, doubts })
    }

    fn round(&self, before: Option<&Definition>) -> Result<Round> {
        if let Operation::Step(step) = self.writes[0].operation {
            return Ok(Round::of_step(step, before, self.is_settled, self.writes[0].force));
        }
        let earlier = self.earlier.as_ref().map(Record::decode).transpose();
        let earlier = earlier.map_err(|cause| catalog::Error::Unreadable(self.name.to_string(), cause))?;
        let rollback = earlier.map(|earlier| Change::Restore(Arc::new(earlier)));
        let proposals = self.writes.iter().map(|write| {
            let change = match &write.operation {
                Operation::Change(change) => change,
                _ => rollback.as_ref().ok_or(Interrupted)?,
            };
            Ok(Proposal { change, scope: write.author.scope, force: write.force })
        });
        let round = Round::of(&proposals.collect::<Result<Vec<_>>>()?, before, self.limits, &self.lapsed);
        Ok(match self.writes[0].handoff {
            Some(settle_seconds) => round.handed_off(before, settle_seconds, self.limits),
            None => round,
        })
    }

    /// The id of the deleted ring that a rollback brings back, if it does.
    fn undeleted(&self) -> Option<i64> {
        let present = self.current.as_ref().map(|current| current.head.ring_id);
        self.earlier.as_ref().map(|earlier| earlier.head.ring_id).filter(|&ring_id| Some(ring_id) != present)
    }

    fn replaces_a_ring(&self) -> bool {
        self.current.is_some() && self.undeleted().is_some()
    }

    fn version(
        &self,
        before: Option<&Definition>,
        after: Definition,
        leases: &mut LeaseChanges,
    ) -> Result<(Definition, NewVersion)> {
        let (all_before, all_after) = (before.map(Definition::with_all_members), after.with_all_members());
        let delta = Delta::between(all_before.as_deref(), &all_after);
        let write = &self.writes[0];
        delta.nodes.iter().for_each(|&node| follow_lease(node, leases));
        let kind = match &write.operation {
            Operation::Change(Change::Lapse(_)) => {
                leases.require_lapsed = delta.nodes.iter().map(|delta| delta.node().id.clone()).collect();
                VersionKind::Liveness
            }
            Operation::Change(Change::Revive(_) | Change::Eject(_)) => VersionKind::Liveness,
            Operation::Change(Change::Nodes { .. } | Change::PutNode { .. } | Change::RemoveNode(_))
                if delta.is_churn() && write.handoff.is_none() =>
            {
                VersionKind::Membership
            }
            _ => VersionKind::Operator,
        };
        let summary = match &write.operation {
            Operation::Step(step) => step.summary().to_owned(),
            _ if let Some(new) = after.other_side().filter(|_| write.handoff.is_some()) => {
                format!("handoff: began, in copying: {}", Delta::between(before, new).summary())
            }
            Operation::Rollback(version) if before.is_none() => {
                let cost = if self.replaces_a_ring() { ", and deleted the ring that had its name" } else { "" };
                format!("brought back version {version} of the deleted ring{cost}")
            }
            Operation::Rollback(version) => format!("rolled back to version {version}: {}", delta.summary()),
            _ => delta.summary(),
        };

        let present = self.current.as_ref().map(|current| current.head.ring_id);
        let ring_id = self.undeleted().or(present).unwrap_or_else(|| fastrand::i64(1..));
        let record = Record::encode(ring_id, self.next_version, &after).map_err(|_| Interrupted)?;
        let (author, undeletes) = (write.author.name.to_string(), self.undeleted().is_some());
        let begins_phase = before.and_then(Definition::phase) != after.phase();
        Ok((after, NewVersion { record, kind, author, summary, undeletes, begins_phase }))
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
