//! The queue of each ring's work, and the choice of what goes into one round.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tokio::sync::oneshot;

use super::{Error, Result, Write, Written};

/// A ring has a lane for as long as it has work.
#[derive(Default)]
pub struct Lanes {
    by_ring: HashMap<Arc<str>, Work>,
    queued_writes: usize,
}

/// Work for one ring, each piece with the way to answer it.
#[derive(Default)]
pub struct Work {
    pub refreshes: Vec<oneshot::Sender<Result<()>>>,
    pub writes: VecDeque<(Write, oneshot::Sender<Result<Written>>)>,
}

impl Lanes {
    pub fn queued_writes(&self) -> usize {
        self.queued_writes
    }

    /// Returns true if this opened the lane, which then needs a task to work it.
    pub fn push(&mut self, name: &str, work: Work) -> bool {
        let is_new = !self.by_ring.contains_key(name);
        self.queued_writes += work.writes.len();
        let lane = self.by_ring.entry(name.into()).or_default();
        lane.refreshes.extend(work.refreshes);
        lane.writes.extend(work.writes);
        is_new
    }

    /// The next round's work. If there is none, the lane closes.
    pub fn next_round(&mut self, name: &str) -> Option<Work> {
        self.take(name, Work::split_round)
    }

    /// All the work that waits. If there is none, the lane closes.
    pub fn take_all(&mut self, name: &str) -> Option<Work> {
        self.take(name, std::mem::take)
    }

    fn take(&mut self, name: &str, select: impl FnOnce(&mut Work) -> Work) -> Option<Work> {
        let work = select(self.by_ring.get_mut(name)?);
        self.queued_writes -= work.writes.len();
        if work.refreshes.is_empty() && work.writes.is_empty() {
            self.by_ring.remove(name);
            return None;
        }
        Some(work)
    }
}

impl Work {
    /// Takes every refresh, and the first write with those that can share its version. They are
    /// by the same author, because a version has one.
    fn split_round(&mut self) -> Work {
        let author = self.writes.front().map(|(first, _)| first.author.clone());
        let independent = self.writes.drain(..self.independent_writes());
        let (writes, others): (_, VecDeque<_>) =
            independent.partition(|(write, _)| Some(&write.author) == author.as_ref());
        others.into_iter().rev().for_each(|other| self.writes.push_front(other));
        Work { refreshes: std::mem::take(&mut self.refreshes), writes }
    }

    /// How many writes at the front can go in any order, since no two of them name the same node.
    /// A write that needs a version to itself counts only if it is first.
    fn independent_writes(&self) -> usize {
        let mut named = HashSet::default();
        let names_only_new_nodes = |(write, _): &&(Write, _)| {
            write.foldable_nodes().is_some_and(|ids| ids.into_iter().all(|id| named.insert(id.to_owned())))
        };
        self.writes.iter().take_while(names_only_new_nodes).count().max(1).min(self.writes.len())
    }

    pub fn fail(self, error: &Error) {
        self.refreshes.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
        self.writes.into_iter().for_each(|(_, reply)| _ = reply.send(Err(error.clone())));
    }
}
