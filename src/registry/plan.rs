//! Works out everything that some writes would do, and does none of it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::{Error, Operation, Registry, Result, Snapshot, Workers, Write};
use crate::ring::{self, Change, Definition, Delta, Draft, Limits, Node, NodeDelta, Outcome};
use crate::store::{Kind, LeaseChanges, NewVersion, Record};

pub struct Plan {
    pub current: Option<Arc<Snapshot>>,
    /// `None` if the definition stays as it is.
    pub next: Option<(Arc<Snapshot>, NewVersion)>,
    pub leases: LeaseChanges,
    /// One for each write.
    pub outcomes: Vec<Result<Outcome>>,
}

/// What planning needs from the registry and the store, gathered so that the rest is pure.
struct Planner {
    name: Arc<str>,
    current: Option<Arc<Snapshot>>,
    next_version: u64,
    writes: Arc<[Write]>,
    /// The change that a rollback stands for.
    rollback: Option<Change>,
    lapsed: HashSet<String>,
    limits: Limits,
}

impl Registry {
    /// A ring as it is, if it exists, and as a write would leave it.
    pub async fn preview(self: &Arc<Self>, name: &str, write: Write) -> Result<(Option<Arc<Snapshot>>, Arc<Snapshot>)> {
        write.check_name(name)?;
        self.refresh(name).await?;
        let current = self.target_of(name, &write)?;
        let next_version = current.as_ref().map_or(1, |ring| ring.head.version + 1);
        let Plan { current, next, outcomes, .. } =
            self.plan(&name.into(), current, next_version, [write].into(), &self.queries).await?;
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        let after = next.map(|(next, _)| next).or_else(|| current.clone()).ok_or(Error::Interrupted)?;
        Ok((current, after))
    }

    pub(super) async fn plan(
        &self,
        name: &Arc<str>,
        current: Option<Arc<Snapshot>>,
        next_version: u64,
        writes: Arc<[Write]>,
        workers: &Workers,
    ) -> Result<Plan> {
        let usage = self.published.usage();
        let (mut rollback, mut lapsed) = (None, HashSet::default());
        if let Some(ring) = &current {
            if let Operation::Rollback(version) = writes[0].operation {
                let record = self.record_of(ring, version).await?;
                let earlier = workers.run(move || record.decode()).await?;
                rollback = Some(Change::Restore(Arc::new(
                    earlier.map_err(|cause| Error::Unreadable(name.to_string(), cause))?,
                )));
            }
            lapsed = self.lapsed_while_down(ring).await?;
        } else if usage.rings >= self.config.max_rings {
            let limit = self.config.max_rings;
            return Err(
                ring::Error::OverLimit(format!("there are {} rings, and the limit is {limit}", usage.rings)).into()
            );
        }
        let memory_elsewhere = usage.memory.saturating_sub(current.as_ref().map_or(0, |ring| ring.memory));
        let limits = Limits { memory_elsewhere, ..self.config.limits };
        let planner = Planner { name: name.clone(), current, next_version, writes, rollback, lapsed, limits };
        workers.run(move || planner.plan()).await?
    }
}

impl Planner {
    fn plan(self) -> Result<Plan> {
        let before = self.current.as_ref().map(|current| current.ring.definition());
        let mut draft = Draft::new(before, self.limits, &self.lapsed);
        let mut outcomes = Vec::with_capacity(self.writes.len());
        for write in self.writes.iter() {
            let change = match &write.operation {
                Operation::Change(change) => change,
                _ => self.rollback.as_ref().ok_or(Error::Interrupted)?,
            };
            let outcome = draft.apply(change, write.author.scope);
            // A conditional write is alone in its draft. A missing node outranks a failed condition.
            if !matches!(outcome, Err(ring::Error::NodeNotFound(_))) {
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
                Kind::Liveness
            }
            Operation::Change(Change::Revive(_)) => Kind::Liveness,
            Operation::Change(Change::Nodes { .. } | Change::PutNode { .. } | Change::RemoveNode(_))
                if delta.is_churn() =>
            {
                Kind::Membership
            }
            _ => Kind::Operator,
        };
        let summary = match &write.operation {
            Operation::Rollback(version) => format!("rolled back to version {version}: {}", delta.summary()),
            _ => delta.summary(),
        };

        let ring_id = self.current.as_ref().map_or_else(|| fastrand::i64(1..), |current| current.head.ring_id);
        let record = Record::encode(ring_id, self.next_version, &after).map_err(|_| Error::Interrupted)?;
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
