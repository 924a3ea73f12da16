//! The rings that this process serves: a snapshot for readers, and one path for writes.

mod expiry;
mod follow;
mod heartbeats;
mod lane;
mod past;
mod plan;
mod published;
mod snapshot;
mod watch;
mod workers;
mod write;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

pub use snapshot::{JsonStrings, Snapshot};
pub use watch::Watch;
pub use workers::{Workers, cores};
pub use write::{Author, Condition, Operation, Write, Written};

use crate::ring::{self, Quoted};
use crate::store::{self, HistoryEntry, KeyCounts, Retention, Store, Unreadable};

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ring(#[from] ring::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("there is no ring {}; create it with PUT", Quoted(.0))]
    RingNotFound(String),
    #[error("ring {} cannot be served: {}", Quoted(.0), .1)]
    Unreadable(String, Unreadable),
    #[error("the ring has no version {asked}; it is at version {current}")]
    VersionNotFound { asked: u64, current: u64 },
    #[error("version {0} is no longer kept; the ring's history lists those that are")]
    VersionGone(u64),
    #[error("this replica is at version {current}, and did not reach min_version {asked} in time")]
    Behind { asked: u64, current: u64 },
    #[error("{0}")]
    PreconditionFailed(String),
    #[error("{0} writes are queued already; nothing was changed")]
    QueueFull(usize),
    #[error("this replica has not loaded its rings from the database yet")]
    NotLoaded,
    #[error("the work stopped unexpectedly; the server's log has the cause")]
    Interrupted,
}

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub limits: ring::Limits,
    pub max_rings: usize,
    pub max_tracked_keys: u64,
    pub max_queued_writes: usize,
    pub retention: Retention,
}

pub struct Registry {
    config: Config,
    store: Store,
    published: published::Published,
    lanes: Mutex<lane::Lanes>,
    signals: watch::Signals,
    past: past::Past,
    heartbeats: heartbeats::Heartbeats,
    /// When the snapshot was last known to match the store.
    synced_at: Mutex<Instant>,
    /// Builds and queries have separate workers, so that neither can starve the other.
    builds: Workers,
    queries: Workers,
    /// For builds made while holding a ring's lock in the store, which must not wait in a queue.
    urgent_builds: Workers,
    tasks: TaskTracker,
}

impl Registry {
    /// A registry that answers [`Error::NotLoaded`] until [`Registry::load`] succeeds.
    pub fn new(store: Store, config: Config) -> Arc<Registry> {
        Arc::new(Registry {
            config,
            store,
            published: published::Published::default(),
            lanes: Mutex::default(),
            signals: watch::Signals::default(),
            past: past::Past::new(),
            heartbeats: heartbeats::Heartbeats::new(),
            synced_at: Mutex::new(Instant::now()),
            builds: Workers::new(),
            queries: Workers::new(),
            urgent_builds: Workers::unbounded(),
            tasks: TaskTracker::new(),
        })
    }

    /// Follows the store, commits heartbeats, expires nodes and clears deleted rings, for ever.
    pub async fn maintain(self: &Arc<Self>) {
        tokio::join!(self.follow(), self.commit_heartbeats(), self.expire_silent_nodes(), self.sweep_deleted());
    }

    /// Lets the writes under way finish, then closes the store.
    pub async fn close(&self) {
        self.tasks.close();
        if tokio::time::timeout(Duration::from_secs(1), self.tasks.wait()).await.is_err() {
            tracing::warn!("stopping with unacknowledged writes still queued");
        }
        self.store.close().await;
    }

    /// Reads a ring without a lock or a reference count: the path of every lookup.
    #[inline]
    pub fn read<T>(&self, name: &str, read: impl FnOnce(&Arc<Snapshot>) -> T) -> Result<T> {
        self.published.read(name, read)
    }

    /// A ring as this process has it, for work that takes longer than [`Registry::read`] allows.
    pub fn get(&self, name: &str) -> Result<Arc<Snapshot>> {
        self.read(name, Arc::clone)
    }

    /// A ring as the store has it now.
    pub async fn fresh(self: &Arc<Self>, name: &str) -> Result<Arc<Snapshot>> {
        self.refresh(name).await?;
        self.get(name)
    }

    /// The rings that can be served, by name.
    pub fn list(&self) -> Result<Vec<Arc<Snapshot>>> {
        self.published.list()
    }

    pub fn ring_count(&self) -> usize {
        self.published.usage().rings
    }

    pub fn is_loaded(&self) -> bool {
        self.published.is_loaded()
    }

    /// Where long work on snapshots runs.
    pub fn queries(&self) -> &Workers {
        &self.queries
    }

    pub fn vitals(&self) -> Vitals {
        Vitals {
            staleness: self.synced_at.lock().elapsed(),
            store_failures: self.store.failures(),
            queued_writes: self.lanes.lock().queued_writes(),
            memory_used: self.published.usage().memory as f64 / self.config.limits.memory as f64,
        }
    }

    /// Up to `limit` of a ring's versions below `before`, newest first.
    pub async fn history(&self, ring: &Snapshot, before: u64, limit: usize) -> Result<Vec<HistoryEntry>> {
        Ok(self.store.history(ring.head.ring_id, before, limit).await?)
    }

    /// Up to `limit` of a ring's tracked keys from `first` on, in byte order.
    pub async fn keys_from(&self, ring: &Snapshot, first: &[u8], limit: usize) -> Result<Vec<String>> {
        Ok(self.store.keys_from(ring.head.ring_id, first, limit).await?)
    }

    /// Adds and removes tracked keys. Returns how many were added and removed, and how many there are.
    pub async fn change_keys(
        &self,
        ring: &Snapshot,
        by: &Author,
        add: &[String],
        remove: &[String],
    ) -> Result<[u64; 3]> {
        let limit = self.config.max_tracked_keys;
        match self.store.change_keys(ring.head.ring_id, add, remove, limit).await? {
            KeyCounts::Changed { added, removed, total } => {
                tracing::info!(ring = &*ring.name, by = &*by.name, added, removed, total, "tracked keys changed");
                Ok([added, removed, total])
            }
            KeyCounts::OverLimit { total } => {
                Err(ring::Error::OverLimit(format!("the ring would track {total} keys; the limit is {limit}")).into())
            }
            KeyCounts::RingDeleted => Err(Error::RingNotFound(ring.name.to_string())),
        }
    }

    async fn sweep_deleted(&self) {
        loop {
            let more = self.store.sweep_dropped().await.unwrap_or(false);
            tokio::time::sleep(if more { Duration::from_millis(5) } else { Duration::from_secs(5) }).await;
        }
    }
}

/// Figures for monitoring.
pub struct Vitals {
    /// How far behind the store the snapshot may be.
    pub staleness: Duration,
    pub store_failures: u64,
    pub queued_writes: usize,
    /// The part of the memory budget that the rings take.
    pub memory_used: f64,
}
