//! Fills a catalog from the store, and makes every change to both.

mod batcher;
mod error;
mod expiry;
mod followers;
mod handoffs;
mod heartbeats;
mod keys;
mod lane;
mod listening;
mod mirror;
mod past;
mod places;
mod plan;
mod room;
mod write;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

pub use error::Error;
pub use followers::{Followers, Sender, Terms};
pub use handoffs::{Handoffs, Progress};
pub use heartbeats::Heartbeats;
pub use keys::TrackedKeys;
pub use past::Past;
pub use plan::Preview;
pub use write::{Author, Condition, Operation, Write, Written};
pub use writer::Writer;

use crate::catalog::{self, Catalog};
use crate::rules::Limits;
pub use crate::store::FollowerCount;
use crate::store::{Retention, Store};
use crate::workers::Workers;

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub limits: Limits,
    pub max_rings: usize,
    pub max_tracked_keys: u64,
    pub max_queued_writes: usize,
    pub max_followers: usize,
    pub retention: Retention,
    /// For how long this replica is listed as a follower after it last reported.
    pub lease: Duration,
}

/// What all the parts of a registry work on.
struct Shared {
    /// This replica's, among the followers and the listeners.
    id: String,
    config: Config,
    store: Store,
    catalog: Arc<Catalog>,
    listening: parking_lot::Mutex<listening::Listening>,
    expiries_held_back: AtomicUsize,
    clearings: handoffs::Clearings,
}

/// The parts, put together.
pub struct Registry {
    pub writer: Arc<Writer>,
    pub heartbeats: Heartbeats,
    pub followers: Followers,
    pub handoffs: Handoffs,
    pub past: Past,
    pub keys: TrackedKeys,
    mirror: mirror::Mirror,
    shared: Arc<Shared>,
}

/// Figures for monitoring.
pub struct Vitals {
    pub store_failures: u64,
    pub queued_writes: usize,
    /// Nodes that stay up though their TTL has passed.
    pub expiries_held_back: usize,
    /// The part of the memory budget that the rings take.
    pub memory_used: f64,
}

impl Registry {
    /// Its catalog is empty until [`Registry::load`] succeeds. Reads that take long run on `queries`.
    pub fn new(store: Store, config: Config, queries: Workers) -> Arc<Registry> {
        let shared = Arc::new(Shared {
            id: catalog::new_follower_id(),
            config,
            store,
            catalog: Catalog::new(),
            listening: Default::default(),
            expiries_held_back: AtomicUsize::new(0),
            clearings: Default::default(),
        });
        let writer = Writer::new(shared.clone(), queries.clone());
        Arc::new(Registry {
            heartbeats: Heartbeats::new(shared.clone(), writer.clone()),
            past: Past::new(shared.clone(), writer.clone(), queries),
            followers: Followers::new(shared.clone()),
            handoffs: Handoffs::new(shared.clone()),
            keys: TrackedKeys::new(shared.clone()),
            mirror: mirror::Mirror::new(shared.clone(), writer.clone()),
            writer,
            shared,
        })
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.shared.catalog
    }

    /// Migrates the store and publishes all its rings at once. Limits do not apply.
    pub async fn load(&self) -> Result<()> {
        self.mirror.load().await
    }

    /// Brings every ring up to date with the store.
    pub async fn catch_up(&self) -> Result<()> {
        self.mirror.compare().await
    }

    /// Follows the store, commits heartbeats and reports, expires nodes and clears what has lapsed, for ever.
    pub async fn maintain(&self) {
        let expiry = expiry::Expiry::new(self.shared.clone(), self.writer.clone());
        tokio::join!(
            self.mirror.run(),
            self.heartbeats.run(),
            self.followers.run(),
            self.handoffs.run(),
            expiry.run(),
            self.sweep()
        );
    }

    /// Lets the writes under way finish, then closes the store.
    pub async fn close(&self) {
        self.writer.finish().await;
        let Shared { id, store, .. } = &*self.shared;
        self.shared.catalog.end_leases();
        let leave = async { tokio::join!(self.followers.leave(), store.remove_listener(id)) };
        _ = tokio::time::timeout(Duration::from_secs(1), leave).await;
        store.close().await;
    }

    pub fn vitals(&self) -> Vitals {
        let Shared { config, store, catalog, .. } = &*self.shared;
        Vitals {
            store_failures: store.failures(),
            queued_writes: self.writer.queued_writes(),
            expiries_held_back: self.shared.expiries_held_back.load(Relaxed),
            memory_used: catalog.totals().memory as f64 / config.limits.memory as f64,
        }
    }

    async fn sweep(&self) {
        loop {
            let Shared { store, config, .. } = &*self.shared;
            let dropped = store.drop_oldest_deleted(config.retention.age, config.max_rings).await.unwrap_or(false);
            let cleared = store.sweep_dropped().await.unwrap_or(false);
            let shrank = store.shrink().await.unwrap_or(false);
            let more = cleared || dropped || shrank;
            if !more {
                _ = self.followers.recount().await;
            }
            tokio::time::sleep(if more { Duration::from_millis(5) } else { Duration::from_secs(5) }).await;
        }
    }
}
