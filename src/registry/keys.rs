//! The keys that rings remember. They belong to no version, so they do not go through a lane.

use std::sync::Arc;

use super::{Author, Error, Result, Shared};
use crate::catalog::Snapshot;
use crate::rules;
use crate::store::KeyCounts;

pub struct TrackedKeys {
    shared: Arc<Shared>,
}

impl TrackedKeys {
    pub(super) fn new(shared: Arc<Shared>) -> TrackedKeys {
        TrackedKeys { shared }
    }

    /// Up to `limit` of a ring's keys from `first` on, in byte order.
    pub async fn from(&self, snapshot: &Snapshot, first: &[u8], limit: usize) -> Result<Vec<String>> {
        Ok(self.shared.store.keys_from(snapshot.head.ring_id, first, limit).await?)
    }

    /// Returns how many were added and removed, and how many there are.
    pub async fn change(
        &self,
        snapshot: &Snapshot,
        by: &Author,
        add: &[String],
        remove: &[String],
    ) -> Result<[u64; 3]> {
        let limit = self.shared.config.max_tracked_keys;
        match self.shared.store.change_keys(snapshot.head.ring_id, add, remove, limit).await? {
            KeyCounts::Changed { added, removed, total } => {
                tracing::info!(ring = &*snapshot.name, by = &*by.name, added, removed, total, "tracked keys changed");
                Ok([added, removed, total])
            }
            KeyCounts::OverLimit { total } => {
                Err(rules::Error::OverLimit(format!("the ring would track {total} keys; the limit is {limit}")).into())
            }
            KeyCounts::RingDeleted => Err(Error::ring_not_found(&snapshot.name)),
        }
    }
}
