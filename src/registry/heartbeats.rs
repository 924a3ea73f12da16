//! Committing heartbeats in batches.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::batcher::Batcher;
use super::{Result, Shared, Write, Writer};
use crate::catalog::Snapshot;
use crate::ring::Node;
use crate::rules::{self, Change, Scope};
use crate::store::{self, Renewal, Renewed};

/// How long a heartbeat may wait for a lease that a writer has locked.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Heartbeats {
    batcher: Batcher<Beat, Renewed>,
    shared: Arc<Shared>,
    writer: Arc<Writer>,
}

struct Beat {
    ring_id: i64,
    node: Arc<Node>,
    arrived: Instant,
}

impl Heartbeats {
    pub(super) fn new(shared: Arc<Shared>, writer: Arc<Writer>) -> Heartbeats {
        Heartbeats { batcher: Batcher::new(usize::MAX), shared, writer }
    }

    /// Records that a node is alive, durably, and brings it back if it had expired and has beaten for long enough.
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
            let renewed = self.batcher.submit(Beat { ring_id, node: node.clone(), arrived: Instant::now() }).await?;
            // No expiry can commit after the renewal, but one may have just before it.
            snapshot = match self.shared.catalog.get(name) {
                Ok(snapshot) if renewed.digests.get(&ring_id) == Some(&snapshot.head.digest) => snapshot,
                _ => self.writer.fresh(name).await?,
            };
            if let Some(lease) = renewed.leases.get(&(snapshot.head.ring_id, id.to_owned())) {
                // An unsteady node is better than none.
                let may_return =
                    lease.steady_for >= rules::probation(&node, lease.lapses) || snapshot.ring.answering_count() == 0;
                if node_in(&snapshot)?.expired && may_return {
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
        let oldest = batch.first().map_or_else(Instant::now, |oldest| oldest.arrived);
        listening.lock().note_committing(Some(oldest));
        let renewals = batch.iter().map(|Beat { ring_id, node, .. }| Renewal {
            ring_id: *ring_id,
            node: &node.id,
            ttl: node.ttl(),
        });
        let committed = store.beat(&Vec::from_iter(renewals)).await;
        listening.lock().note_committing(None);
        let committed = committed.inspect(|_| listening.lock().note_committed());
        Ok(committed.inspect_err(|_| listening.lock().note_outage(oldest))?)
    }
}
