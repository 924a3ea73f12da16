//! The one path of every write: catch up, plan, commit if nothing else has, publish.

use std::sync::Arc;

use super::plan::Plan;
use super::published::Entry;
use super::{Error, Registry, Result, Snapshot, Workers};
use crate::ring::{Change, Outcome, Scope, check_ring_name};
use crate::store::{self, Commit, Head, Standing, Turn};

/// After the first lost race a writer takes a turn, so only odd luck needs more than two.
const MAX_ATTEMPTS: usize = 8;

#[derive(Debug)]
pub struct Write {
    pub operation: Operation,
    pub condition: Condition,
    pub author: Author,
}

#[derive(Debug)]
pub enum Operation {
    Change(Change),
    Rollback(u64),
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
        let problem = match (self, head) {
            (Self::None, _) | (Self::Absent, None) | (Self::Present, Some(_)) => return Ok(()),
            (Self::At(tags), Some(head)) if tags.contains(&(head.version, head.digest)) => return Ok(()),
            (Self::Absent, Some(_)) => "the ring exists already; leave out If-None-Match to change it".to_owned(),
            (_, None) => "the ring does not exist, so If-Match cannot hold; leave it out to create the ring".to_owned(),
            (_, Some(head)) => format!(
                "If-Match is not the ring's ETag; it is now at version {}: read or preview it again, and send that ETag",
                head.version
            ),
        };
        Err(Error::PreconditionFailed(problem))
    }
}

#[derive(Clone, Debug)]
pub struct Written {
    /// The ring after the write; for a deletion, as it last was.
    pub ring: Arc<Snapshot>,
    pub created: bool,
    pub outcome: Outcome,
}

impl Write {
    pub(super) fn by_service(change: Change) -> Write {
        Write { operation: Operation::Change(change), condition: Condition::None, author: Author::service() }
    }

    pub(super) fn check_name(&self, name: &str) -> Result<()> {
        if self.may_create() { Ok(check_ring_name(name)?) } else { Ok(()) }
    }

    fn may_create(&self) -> bool {
        matches!(self.operation, Operation::Change(Change::Define { .. }))
    }

    /// The nodes that the write names, unless it needs a version to itself.
    pub(super) fn foldable_nodes(&self) -> Option<Vec<&str>> {
        match &self.operation {
            Operation::Change(change) if self.condition == Condition::None => change.named_nodes(),
            _ => None,
        }
    }
}

impl Registry {
    /// Makes the snapshot of a ring equal to what the store holds, be that newer or older.
    pub(super) async fn catch_up(&self, name: &Arc<str>, workers: &Workers) -> Result<Standing> {
        let standing = self.store.standing(name).await?;
        if standing.head == self.published.head(name) {
            return Ok(standing);
        }
        let entry = match self.store.current(name).await? {
            Some(record) => {
                let (name, related) = (name.clone(), self.get(name).ok());
                Some(workers.run(move || Entry::decode(name, &record, related.as_deref())).await?)
            }
            None => None,
        };
        let head = entry.as_ref().map(|entry| entry.head);
        self.publish(name, entry);
        Ok(Standing { head, next_version: standing.next_version.max(head.map_or(0, |head| head.version + 1)) })
    }

    /// The ring that a write would change, or `None` if it would create it.
    pub(super) fn target_of(&self, name: &str, write: &Write) -> Result<Option<Arc<Snapshot>>> {
        match self.get(name) {
            Err(Error::RingNotFound(_)) if write.may_create() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Applies writes as one version. The outer error is everyone's; an inner one is that write's alone.
    pub(super) async fn apply(
        self: &Arc<Self>,
        name: &Arc<str>,
        mut standing: Standing,
        writes: Arc<[Write]>,
    ) -> Result<Vec<Result<Written>>> {
        let (mut turn, mut workers) = (None, &self.builds);
        for _ in 0..MAX_ATTEMPTS {
            let answers = match (&writes[0].operation, self.target_of(name, &writes[0])?) {
                (Operation::Delete, Some(current)) => self.delete(current, &writes[0], turn).await?,
                (_, current) => {
                    let plan = self.plan(name, current, standing.next_version, writes.clone(), workers).await?;
                    self.commit(name, plan, turn).await?
                }
            };
            if let Some(answers) = answers {
                return Ok(answers);
            }
            if matches!(writes[0].operation, Operation::Change(Change::Lapse(_))) {
                // Its evidence is out of date. The next sweep looks again.
                return Err(Error::PreconditionFailed("a heartbeat came in time".to_owned()));
            }
            (turn, workers) = (Some(self.store.take_turn(name).await?), &self.urgent_builds);
            standing = self.catch_up(name, workers).await?;
        }
        Err(store::Error::Unavailable("other writers kept winning".to_owned()).into())
    }

    /// Returns `None` if the plan is out of date.
    async fn commit(&self, name: &Arc<str>, plan: Plan, turn: Option<Turn>) -> Result<Option<Vec<Result<Written>>>> {
        let Plan { current, next, leases, outcomes } = plan;
        let (snapshot, version) = next.unzip();
        let memory = |ring: &Option<Arc<Snapshot>>| ring.as_ref().map_or(0, |ring| ring.memory);
        let created = current.is_none() && snapshot.is_some();
        let most = (self.config.max_rings, self.config.limits.memory);
        let Some(_room) =
            self.published.reserve(created.into(), memory(&snapshot).saturating_sub(memory(&current)), most)
        else {
            return Ok(None);
        };
        let expected = current.as_ref().map(|ring| ring.head);
        let commit =
            Commit { name, expected, version: version.as_ref(), leases: &leases, retention: self.config.retention };
        if !self.store.commit(commit, turn).await? {
            return Ok(None);
        }
        if let (Some(ring), Some(version)) = (&snapshot, &version) {
            self.publish(name, Some(Entry { head: ring.head, snapshot: Ok(ring.clone()) }));
            tracing::info!(
                ring = &**name,
                version = ring.head.version,
                by = version.author,
                summary = version.summary,
                "ring changed"
            );
        }
        let ring = snapshot.or(current);
        let answer = |outcome: Result<Outcome>| {
            Ok(Written { outcome: outcome?, ring: ring.clone().ok_or(Error::Interrupted)?, created })
        };
        Ok(Some(outcomes.into_iter().map(answer).collect()))
    }

    /// Returns `None` if `ring` is out of date.
    async fn delete(
        &self,
        ring: Arc<Snapshot>,
        write: &Write,
        turn: Option<Turn>,
    ) -> Result<Option<Vec<Result<Written>>>> {
        write.condition.check(Some(ring.head))?;
        if !self.store.delete(&ring.name, ring.head, turn).await? {
            return Ok(None);
        }
        self.publish(&ring.name, None);
        tracing::info!(ring = &*ring.name, by = &*write.author.name, "ring deleted");
        Ok(Some(vec![Ok(Written { ring, created: false, outcome: Outcome::default() })]))
    }
}
