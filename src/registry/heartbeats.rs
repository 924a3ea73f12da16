//! Committing heartbeats in batches.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::batcher::Batcher;
use super::{Result, Shared, Write, Writer};
use crate::catalog::Snapshot;
use crate::ring::Node;
use crate::rules::{self, Change, Scope};
use crate::store::{self, Renewed};

/// How long a heartbeat may wait for a lease that a writer has locked.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Heartbeats {
    batcher: Batcher<Beat, Renewed>,
    shared: Arc<Shared>,
    writer: Arc<Writer>,
}

struct Beat {
    ring_id: i64,
    node: Arc<str>,
    arrived: Instant,
}

impl Heartbeats {
    pub(super) fn new(shared: Arc<Shared>, writer: Arc<Writer>) -> Heartbeats {
        Heartbeats { batcher: Batcher::new(usize::MAX), shared, writer }
    }

    /// Records that a node is alive, durably, and brings it back if it had expired.
    pub async fn beat(&self, name: &str, id: &str, scope: Scope) -> Result<()> {
        let node_in = |snapshot: &Snapshot| -> Result<Arc<Node>> {
            let node = snapshot.definition().nodes.get(id).cloned();
            node.ok_or_else(|| rules::Error::NodeNotFound(id.to_owned()).into())
        };
        let mut snapshot = match self.shared.catalog.get(name) {
            Ok(snapshot) if node_in(&snapshot).is_ok_and(|node| node.has_ttl()) => snapshot,
            _ => self.writer.fresh(name).await?,
        };
        let arrived = Instant::now();
        while arrived.elapsed() < BUSY_TIMEOUT {
            let (node, ring_id) = (node_in(&snapshot)?, snapshot.head.ring_id);
            scope.check(Some(&node), Some(&node))?;
            if !node.has_ttl() {
                return Ok(());
            }
            let renewed = self.batcher.submit(Beat { ring_id, node: node.id.clone(), arrived: Instant::now() }).await?;
            // No expiry can commit after the renewal, but one may have just before it.
            snapshot = match self.shared.catalog.get(name) {
                Ok(snapshot) if renewed.digests.get(&ring_id) == Some(&snapshot.head.digest) => snapshot,
                _ => self.writer.fresh(name).await?,
            };
            if renewed.leases.contains(&(snapshot.head.ring_id, id.to_owned())) {
                if node_in(&snapshot)?.expired {
                    self.writer.write(name, Write::by_service(Change::Revive(id.to_owned()))).await?;
                }
                return Ok(());
            }
        }
        Err(store::Error::Unavailable("another writer has kept the node locked".to_owned()).into())
    }

    pub(super) async fn run(&self) {
        self.batcher.run(|batch| self.commit(batch)).await;
    }

    async fn commit(&self, batch: Vec<Beat>) -> Result<Renewed> {
        let Shared { store, listening, .. } = &*self.shared;
        listening.note_committing(batch.first().map(|oldest| oldest.arrived));
        let leases: Vec<_> = batch.iter().map(|beat| (beat.ring_id, &*beat.node)).collect();
        let committed = store.beat(&leases).await;
        listening.note_committing(None);
        Ok(committed.inspect_err(|_| listening.note_outage())?)
    }
}
