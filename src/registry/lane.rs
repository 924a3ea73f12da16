//! One queue for each ring, worked by one task, which no client's disconnect can cancel.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tokio::sync::oneshot;

use super::{Error, Registry, Result, Write, Written};
use crate::ring::check_ring_name;
use crate::store;

/// A ring has a lane for as long as it has work.
#[derive(Default)]
pub struct Lanes {
    by_ring: HashMap<Arc<str>, Lane>,
    queued_writes: usize,
}

#[derive(Default)]
struct Lane {
    refreshes: Vec<oneshot::Sender<Result<()>>>,
    writes: VecDeque<(Write, oneshot::Sender<Result<Written>>)>,
}

impl Lanes {
    pub fn queued_writes(&self) -> usize {
        self.queued_writes
    }

    /// Takes the work that `select` picks from a lane, or closes the lane if it has none.
    fn take(&mut self, name: &str, select: impl FnOnce(&mut Lane) -> Lane) -> Option<Lane> {
        let work = select(self.by_ring.get_mut(name)?);
        self.queued_writes -= work.writes.len();
        if work.refreshes.is_empty() && work.writes.is_empty() {
            self.by_ring.remove(name);
            return None;
        }
        Some(work)
    }
}

impl Lane {
    /// Every refresh, and the first write with those that can share its version.
    fn next_round(&mut self) -> Lane {
        let chosen = self.foldable();
        let mut round = Lane { refreshes: std::mem::take(&mut self.refreshes), writes: VecDeque::new() };
        let mut passed_over = Vec::new();
        for (is_chosen, write) in chosen.iter().zip(self.writes.drain(..chosen.len())) {
            if *is_chosen { round.writes.push_back(write) } else { passed_over.push(write) }
        }
        passed_over.into_iter().rev().for_each(|write| self.writes.push_front(write));
        round
    }

    /// For a run of writes at the front of the queue, whether each goes in this round.
    ///
    /// The run ends before a node is named twice, so each answer is true of the shared version.
    fn foldable(&self) -> Vec<bool> {
        let Some((first, _)) = self.writes.front() else { return Vec::new() };
        let mut named = HashSet::default();
        let run = self.writes.iter().map_while(|(write, _)| {
            let all_new = write.foldable_nodes()?.into_iter().all(|id| named.insert(id));
            all_new.then(|| write.author == first.author)
        });
        Some(run.collect::<Vec<_>>()).filter(|run| !run.is_empty()).unwrap_or_else(|| vec![true])
    }

    fn fail(self, error: &Error) {
        self.refreshes.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
        self.writes.into_iter().for_each(|(_, reply)| _ = reply.send(Err(error.clone())));
    }
}

impl Registry {
    /// Makes a change, durably. Dropping the future does not stop it.
    pub async fn write(self: &Arc<Self>, name: &str, write: Write) -> Result<Written> {
        write.check_name(name)?;
        let (reply, answer) = oneshot::channel();
        self.enqueue(name, 1, |lane| lane.writes.push_back((write, reply)))?;
        answer.await.map_err(|_| Error::Interrupted)?
    }

    /// Brings a ring up to date with the store.
    pub(super) async fn refresh(self: &Arc<Self>, name: &str) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.enqueue(name, 0, |lane| lane.refreshes.push(reply))?;
        answer.await.map_err(|_| Error::Interrupted)?
    }

    fn enqueue(self: &Arc<Self>, name: &str, writes: usize, push: impl FnOnce(&mut Lane)) -> Result<()> {
        check_ring_name(name).map_err(|_| Error::RingNotFound(name.to_owned()))?;
        if !self.is_loaded() {
            return Err(Error::NotLoaded);
        }
        let mut lanes = self.lanes.lock();
        if lanes.queued_writes + writes > self.config.max_queued_writes {
            return Err(Error::QueueFull(lanes.queued_writes));
        }
        lanes.queued_writes += writes;
        push(lanes.by_ring.entry(name.into()).or_insert_with_key(|name| {
            self.tasks.spawn(self.clone().work_lane(name.clone()));
            Lane::default()
        }));
        Ok(())
    }

    async fn work_lane(self: Arc<Self>, name: Arc<str>) {
        loop {
            let Some(round) = self.lanes.lock().take(&name, Lane::next_round) else { return };
            let Err(error) = self.work_round(&name, round).await else { continue };
            // Those still waiting would each sit out the same time-out, one after another.
            let Some(waiting) = self.lanes.lock().take(&name, std::mem::take) else { return };
            waiting.fail(&store::Error::Unavailable(error.to_string()).into());
        }
    }

    /// Answers everyone in the round. Returns an error if the store failed.
    async fn work_round(self: &Arc<Self>, name: &Arc<str>, mut round: Lane) -> Result<()> {
        let standing = match self.catch_up(name, &self.builds).await {
            Ok(standing) => standing,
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
        let outcome = self.apply(name, standing, writes.into()).await;
        let answers = outcome.clone().unwrap_or_else(|error| vec![Err(error); replies.len()]);
        replies.into_iter().zip(answers).for_each(|(reply, answer)| _ = reply.send(answer));
        match outcome {
            Err(error @ Error::Store(_)) => {
                tracing::warn!(ring = &**name, error = error.to_string(), "a write failed in the store");
                self.heartbeats.note_outage();
                Err(error)
            }
            _ => Ok(()),
        }
    }
}
