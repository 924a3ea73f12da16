//! The one path of every write: catch up, plan, commit if nothing else has, publish.
//!
//! One task works each ring's lane, and no client's disconnect can cancel it. Only that task
//! publishes the ring, so versions appear in the order in which they were read or written.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::lane::{Lanes, Work};
use super::mirror::entry_of;
use super::plan::{Plan, Planner, Preview};
use super::room::Room;
use super::{Error, Operation, Result, Shared, Write, Written};
use crate::catalog::{self, Snapshot};
use crate::rules::{self, Change, Outcome, check_ring_name};
use crate::store::{self, Commit, RingLock, StoredHead};
use crate::workers::{Interrupted, Workers};

/// After the first lost race a writer locks the ring, so only odd luck needs more than two.
const MAX_ATTEMPTS: usize = 8;

/// An answer for each write of a round, or `None` if its plan went out of date.
type Attempt = Option<Vec<Result<Written>>>;

pub struct Writer {
    shared: Arc<Shared>,
    lanes: Mutex<Lanes>,
    tasks: TaskTracker,
    room: Room,
    /// Builds and previews have separate workers, so that neither can starve the other.
    builds: Workers,
    queries: Workers,
}

impl Writer {
    pub(super) fn new(shared: Arc<Shared>, queries: Workers) -> Arc<Writer> {
        let (lanes, tasks, room) = Default::default();
        Arc::new(Writer { shared, lanes, tasks, room, builds: Workers::bounded(), queries })
    }

    /// Makes a change, durably. Dropping the future does not stop it.
    pub async fn write(self: &Arc<Self>, name: &str, write: Write) -> Result<Written> {
        write.check_name(name)?;
        let (reply, answer) = oneshot::channel();
        self.enqueue(name, Work { writes: [(write, reply)].into(), ..Work::default() })?;
        answer.await.map_err(|_| Interrupted)?
    }

    /// What a write would do, worked out as the write itself would.
    pub async fn preview(self: &Arc<Self>, name: &str, write: Write) -> Result<Preview> {
        write.check_name(name)?;
        self.refresh(name).await?;
        let next_version = self.shared.catalog.head(name).map_or(1, |head| head.version + 1);
        let planner =
            Planner::gather(&self.shared, &self.room, name.into(), next_version, [write].into(), true).await?;
        self.queries.run(move || planner.preview()).await?
    }

    /// Brings a ring up to date with the store.
    pub async fn refresh(self: &Arc<Self>, name: &str) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.enqueue(name, Work { refreshes: vec![reply], ..Work::default() })?;
        answer.await.map_err(|_| Interrupted)?
    }

    /// A ring as the store has it now.
    pub async fn fresh(self: &Arc<Self>, name: &str) -> Result<Arc<Snapshot>> {
        self.refresh(name).await?;
        Ok(self.shared.catalog.get(name)?)
    }

    pub(super) fn queued_writes(&self) -> usize {
        self.lanes.lock().queued_writes()
    }

    /// Gives the writes under way a moment to finish.
    pub(super) async fn finish(&self) {
        self.tasks.close();
        if tokio::time::timeout(Duration::from_secs(1), self.tasks.wait()).await.is_err() {
            tracing::warn!("stopping with unacknowledged writes still queued");
        }
    }

    fn enqueue(self: &Arc<Self>, name: &str, work: Work) -> Result<()> {
        check_ring_name(name).map_err(|_| Error::ring_not_found(name))?;
        if !self.shared.catalog.is_loaded() {
            return Err(catalog::Error::NotLoaded.into());
        }
        let mut lanes = self.lanes.lock();
        if lanes.queued_writes() + work.writes.len() > self.shared.config.max_queued_writes {
            return Err(Error::QueueFull(lanes.queued_writes()));
        }
        if lanes.push(name, work) {
            self.tasks.spawn(self.clone().work_lane(name.into()));
        }
        Ok(())
    }

    async fn work_lane(self: Arc<Self>, name: Arc<str>) {
        loop {
            let Some(round) = self.lanes.lock().next_round(&name) else { return };
            let Err(error) = self.work_round(&name, round).await else { continue };
            // Those still waiting would each sit out the same time-out, one after another.
            let Some(waiting) = self.lanes.lock().take_all(&name) else { return };
            waiting.fail(&store::Error::Unavailable(error.to_string()).into());
        }
    }

    /// Answers everyone in the round. Returns an error if the store failed.
    async fn work_round(&self, name: &Arc<str>, mut round: Work) -> Result<()> {
        let stored = match self.catch_up(name, &self.builds, None).await {
            Ok(stored) => stored,
            Err(error) => {
                round.fail(&error);
                return Err(error);
            }
        };
        round.refreshes.drain(..).for_each(|reply| _ = reply.send(Ok(())));
        if round.writes.is_empty() {
            return Ok(());
        }
        let (writes, replies): (Vec<_>, Vec<_>) = round.writes.into_iter().unzip();
        let outcome = self.apply(name, stored, writes.into()).await;
        let answers = outcome.clone().unwrap_or_else(|error| vec![Err(error); replies.len()]);
        replies.into_iter().zip(answers).for_each(|(reply, answer)| _ = reply.send(answer));
        match outcome {
            Err(error @ Error::Store(_)) => {
                tracing::warn!(ring = &**name, error = error.to_string(), "a write failed in the store");
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Makes the snapshot of a ring equal to what the store holds, be that newer or older.
    async fn catch_up(&self, name: &Arc<str>, workers: &Workers, lock: Option<&mut RingLock>) -> Result<StoredHead> {
        let Shared { store, catalog, .. } = &*self.shared;
        let known = catalog.head(name);
        let (stored, record) = store.read(name, known, lock).await?;
        let entry = match record {
            Some(record) => {
                let (name, related) = (name.clone(), catalog.get(name).ok());
                Some(workers.run(move || entry_of(name, &record, related.as_deref())).await?)
            }
            None if stored.head == known => return Ok(stored),
            None => None,
        };
        catalog.publish([(name.clone(), entry)]);
        Ok(stored)
    }

    /// Applies writes as one version. The outer error is everyone's; an inner one is that write's alone.
    async fn apply(
        &self,
        name: &Arc<str>,
        mut stored: StoredHead,
        writes: Arc<[Write]>,
    ) -> Result<Vec<Result<Written>>> {
        let (mut lock, mut workers) = (None, self.builds.clone());
        for _ in 0..MAX_ATTEMPTS {
            let attempt = if let Operation::Delete = writes[0].operation {
                self.delete(name, &writes[0], lock).await?
            } else {
                let planner =
                    Planner::gather(&self.shared, &self.room, name.clone(), stored.next_version, writes.clone(), false)
                        .await?;
                let named = name.clone();
                self.commit(name, workers.run(move || planner.plan().map(|plan| plan.build(named))).await??, lock)
                    .await?
            };
            if let Some(answers) = attempt {
                return Ok(answers);
            }
            if matches!(writes[0].operation, Operation::Change(Change::Lapse(_))) {
                // Its evidence is out of date. The next sweep looks again.
                return Err(Error::NotAsExpected(None));
            }
            // While the lock is held, a build must not wait in a queue.
            (lock, workers) = (Some(self.shared.store.lock(name).await?), Workers::unbounded());
            stored = self.catch_up(name, &workers, lock.as_mut()).await?;
        }
        Err(store::Error::Unavailable("other writers kept winning".to_owned()).into())
    }

    async fn commit(&self, name: &Arc<str>, plan: Plan, lock: Option<RingLock>) -> Result<Attempt> {
        let Shared { store, catalog, config, .. } = &*self.shared;
        let Plan { current, next, leases, outcomes, .. } = plan;
        let (next, version) = next.unzip();
        let memory = |snapshot: &Option<Arc<Snapshot>>| snapshot.as_ref().map_or(0, |snapshot| snapshot.memory);
        let (created, growth) = (current.is_none() && next.is_some(), memory(&next).saturating_sub(memory(&current)));
        let Some(reservation) = self.room.reserve(&self.shared, created.into(), growth) else { return Ok(None) };
        let expected = current.as_ref().map(|current| current.head);
        let commit = Commit { name, expected, version: version.as_ref(), leases: &leases, retention: config.retention };
        if !store.commit(commit, lock).await? {
            return Ok(None);
        }
        if let (Some(next), Some(version)) = (&next, &version) {
            catalog.publish([(name.clone(), Some(next.clone().into()))]);
            let (by, summary) = (&version.author, &version.summary);
            tracing::info!(ring = &**name, version = next.head.version, by, summary, "ring changed");
        }
        drop(reservation);
        let snapshot = next.or(current);
        let answer = |outcome: Result<Outcome>| {
            Ok(Written { outcome: outcome?, snapshot: snapshot.clone().ok_or(Interrupted)?, created })
        };
        Ok(Some(outcomes.into_iter().map(answer).collect()))
    }

    async fn delete(&self, name: &Arc<str>, write: &Write, lock: Option<RingLock>) -> Result<Attempt> {
        let Shared { store, catalog, .. } = &*self.shared;
        let snapshot = catalog.get(name)?;
        write.condition.check(Some(snapshot.head))?;
        rules::data::check_deletion(snapshot.definition(), write.force)?;
        if !store.delete(name, snapshot.head, lock).await? {
            return Ok(None);
        }
        catalog.publish([(name.clone(), None)]);
        tracing::info!(ring = &**name, by = &*write.author.name, "ring deleted");
        Ok(Some(vec![Ok(Written { snapshot, created: false, outcome: Outcome::default() })]))
    }
}
