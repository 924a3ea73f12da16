//! Works out everything that some writes would do, and does none of it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::past::RollbackTarget;
use super::room::Room;
use super::{Operation, Progress, Result, Shared, Write, expiry, handoffs, past};
use crate::catalog::{self, Snapshot};
use crate::ring::{Definition, Delta, Invalid, Node, NodeDelta, Record};
use crate::rules::{self, Change, Circumstances, Limits, ListedFollower, Outcome, Proposal, Round, handoff};
use crate::store::{LeaseChanges, NewVersion, VersionKind, kind};
use crate::workers::Interrupted;

const REPLACES_A_RING: &str = "that version is of a deleted ring, and bringing it back deletes the ring that has its name now, \
    with that ring's nodes and tracked keys; check the version";

/// A ring as it is, if it exists, and as a write would leave it.
pub struct Preview {
    pub before: Option<Arc<Snapshot>>,
    /// Not built yet, as that takes memory. `None` if nothing would change. For a handoff, it is the ring at the end.
    pub after: Option<Definition>,
    pub is_handoff: bool,
    /// Only a handoff can make the change.
    pub needs_handoff: bool,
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
    earlier: Option<RollbackTarget>,
    /// For a step of a handoff.
    progress: Progress,
    circumstances: Circumstances,
}

impl Plan<Definition> {
    pub fn build(self, name: Arc<str>) -> Plan {
        let Plan { current, next, leases, outcomes, doubts } = self;
        let build = |(next, version): (Definition, NewVersion)| {
            (Arc::new(Snapshot::build(name, version.record.head, next, current.as_deref())), version)
        };
        Plan { next: next.map(build), current, leases, outcomes, doubts }
    }
}

impl Planner {
    pub async fn gather(
        shared: &Shared,
        room: &Room,
        name: Arc<str>,
        next_version: u64,
        writes: Arc<[Write]>,
        is_preview: bool,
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
        let progress = match (&writes[0].operation, &current) {
            (Operation::Step(..), Some(current)) => handoffs::progress(shared, current).await?,
            _ => Progress::default(),
        };
        // Registrations and expiries are frequent, and no follower has a say in them.
        let is_about_the_ring = is_rollback || writes[0].may_create() || writes[0].handoff.is_some() || is_preview;
        let followers = match is_about_the_ring {
            true => shared.store.followers_to_heed(&name, current.is_none()).await?,
            false => Vec::new(),
        };
        let listed =
            |(id, kind, format): (_, String, _)| ListedFollower { id, format, is_export: kind == kind::EXPORT };
        let circumstances = Circumstances { limits, lapsed, followers: followers.into_iter().map(listed).collect() };
        Ok(Planner { name, current, next_version, writes, earlier, progress, circumstances })
    }

    pub fn plan(&self) -> Result<Plan<Definition>> {
        self.plan_with(self.rollback()?.as_ref(), self.writes[0].handoff)
    }

    /// A change that only a handoff can make is previewed as that handoff.
    pub fn preview(&self) -> Result<Preview> {
        let (rollback, before, is_asked_as_handoff) =
            (self.rollback()?, self.current.clone(), self.writes[0].handoff.is_some());
        let proposal = proposal_of(&self.writes[0], rollback.as_ref())?;
        let needs_handoff = self.before().is_some_and(|ring| self.circumstances.needs_handoff(&proposal, ring));
        let is_handoff = needs_handoff || is_asked_as_handoff;
        let unchanged = Preview {
            before,
            after: None,
            is_handoff,
            needs_handoff,
            doubts: Vec::new(),
            undeletion: None,
            remaps_table: false,
        };
        if is_asked_as_handoff && self.before().is_some_and(|ring| self.circumstances.is_handed_off(&proposal, ring)) {
            self.writes[0].condition.check(self.current.as_ref().map(|current| current.head))?;
            return Ok(unchanged);
        }
        let Plan { next, outcomes, doubts, .. } = match self.plan_with(rollback.as_ref(), is_handoff.then_some(0))? {
            // Not even a handoff could make it. The refusal is then that of the write which was asked about.
            Plan { next: None, .. } if needs_handoff && !is_asked_as_handoff => {
                self.plan_with(rollback.as_ref(), None)?
            }
            plan => plan,
        };
        let remaps_table = outcomes.into_iter().collect::<Result<Vec<_>>>()?.iter().any(|outcome| outcome.remaps_table);
        let (after, version) = next.unzip();
        let undeletion = version.filter(|version| version.undeletes).map(|version| version.summary);
        let at_the_end = |mut ring: Definition| match ring.handoff.take_if(|_| is_handoff) {
            Some(handoff) => Definition { pending: ring.pending, is_unconfirmed: ring.is_unconfirmed, ..handoff.other },
            None => ring,
        };
        Ok(Preview { after: after.map(at_the_end), doubts, undeletion, remaps_table, ..unchanged })
    }

    /// A deleted ring that comes back takes nothing from the one that has its name now.
    fn before(&self) -> Option<&Definition> {
        self.current.as_ref().filter(|_| self.undeleted().is_none()).map(|current| current.definition())
    }

    fn rollback(&self) -> Result<Option<Change>> {
        let earlier = self.earlier.as_ref().map(RollbackTarget::decode).transpose();
        let earlier = earlier.map_err(|cause| catalog::Error::Unreadable(self.name.to_string(), cause))?;
        Ok(earlier.map(|earlier| Change::Restore(Arc::new(earlier))))
    }

    /// `handoff` is the seconds to settle, if the write is to begin one.
    fn plan_with(&self, rollback: Option<&Change>, handoff: Option<u32>) -> Result<Plan<Definition>> {
        let before = self.before();
        let Round { next: mut after, mut outcomes, registered, mut doubts } = self.round(rollback, handoff)?;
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
        Ok(Plan { current: self.current.clone(), next, leases, outcomes, doubts })
    }

    fn round(&self, rollback: Option<&Change>, handoff: Option<u32>) -> Result<Round> {
        if let (&Operation::Step(step, since), Some(current)) = (&self.writes[0].operation, &self.current) {
            if current.definition().phase() == Some(step.from)
                && since.is_some_and(|since| since != self.progress.since)
            {
                Err(rules::Error::WrongPhase(format!("{} has begun again since that version", step.from)))?;
            }
            let other = current.other_side().map(|other| &other.ring);
            return Ok(Round::of_step(step, &current.ring, other, self.progress.is_settled, self.writes[0].force));
        }
        let proposals = self.writes.iter().map(|write| proposal_of(write, rollback)).collect::<Result<Vec<_>>>()?;
        Ok(match (handoff, self.before()) {
            (None, before) => Round::of(&proposals, before, &self.circumstances),
            (Some(settle_seconds), Some(old)) => {
                Round::of_handoff(&proposals[0], old, settle_seconds, &self.circumstances)
            }
            (Some(_), None) => Err(rules::Error::from(Invalid(
                "that version is of a deleted ring; roll back to it instead".to_owned(),
            )))?,
        })
    }

    /// The id of the deleted ring that a rollback brings back, if it does.
    fn undeleted(&self) -> Option<i64> {
        let present = self.current.as_ref().map(|current| current.head.ring_id);
        self.earlier.as_ref().map(|earlier| earlier.record.head.ring_id).filter(|&ring_id| Some(ring_id) != present)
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
            Operation::Step(step, _) => step.summary().to_owned(),
            Operation::Change(Change::Confirm) => "confirmed".to_owned(),
            _ if let Some(new) = after.other_side().filter(|_| write.handoff.is_some()) => {
                format!(
                    "handoff: began, in copying: {}",
                    Delta::between(before.map(Definition::own_side).as_ref(), new).summary()
                )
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
        let begins_phase = handoff::begins_phase(before, &after);
        Ok((after, NewVersion { record, kind, author, summary, undeletes, begins_phase }))
    }
}

fn proposal_of<'a>(write: &'a Write, rollback: Option<&'a Change>) -> Result<Proposal<'a>> {
    let change = match &write.operation {
        Operation::Change(change) => change,
        _ => rollback.ok_or(Interrupted)?,
    };
    Ok(Proposal { change, scope: write.author.scope, force: write.force })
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
