//! The keys that rings remember. They belong to no version, so they do not go through a lane.

use std::sync::Arc;

use super::{Author, Condition, Error, Result, Shared};
use crate::catalog::Snapshot;
use crate::rules;
use crate::store::{KeyChange, KeyCounts};

pub struct TrackedKeys {
    shared: Arc<Shared>,
}

impl TrackedKeys {
    pub(super) fn new(shared: Arc<Shared>) -> TrackedKeys {
        TrackedKeys { shared }
    }

    /// Up to `limit` of a ring's keys from `first` on, in byte order.
    pub async fn from(&self, snapshot: &Snapshot, first: &[u8], limit: usize) -> Result<Vec<Vec<u8>>> {
        Ok(self.shared.store.keys_from(snapshot.head.ring_id, first, limit).await?)
    }

    /// Returns how many were added and removed, and how many there are.
    pub async fn change(
        &self,
        snapshot: &Snapshot,
        by: &Author,
        condition: &Condition,
        add: &[Vec<u8>],
        remove: &[Vec<u8>],
    ) -> Result<[u64; 3]> {
        let limit = self.shared.config.max_tracked_keys;
        // The store checks it again, but this saves the work.
        condition.check(Some(snapshot.head))?;
        let change = KeyChange { name: &snapshot.name, ring_id: snapshot.head.ring_id, add, remove, limit };
        match self.shared.store.change_keys(change, |head| condition.check(Some(head)).is_ok()).await? {
            KeyCounts::Changed { added, removed, total } => {
                tracing::info!(ring = &*snapshot.name, by = &*by.name, added, removed, total, "tracked keys changed");
                Ok([added, removed, total])
            }
            KeyCounts::OverLimit { total } => {
                Err(rules::Error::OverLimit(format!("the ring would track {total} keys; the limit is {limit}")).into())
            }
            KeyCounts::NotAsExpected(Some(head)) => Err(Error::NotAsExpected(Some(head.version))),
            KeyCounts::NotAsExpected(None) => Err(Error::ring_not_found(&snapshot.name)),
        }
    }
}
