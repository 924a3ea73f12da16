//! Committing heartbeats in batches.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};

use super::{Error, Result, Shared, Write, Writer};
use crate::catalog::Snapshot;
use crate::ring::Node;
use crate::rules::{self, Change, Scope};
use crate::store::{self, Renewed};
use crate::workers::Interrupted;

/// Lets heartbeats gather, so that a large fleet costs a bounded number of commits.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(10);
/// How long a heartbeat may wait for a lease that a writer has locked.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Heartbeats {
    waiting: Mutex<Vec<Beat>>,
    arrived: Notify,
    shared: Arc<Shared>,
    writer: Arc<Writer>,
}

struct Beat {
    ring_id: i64,
    node: Arc<str>,
    arrived: Instant,
    reply: oneshot::Sender<Result<Arc<Renewed>>>,
}

impl Heartbeats {
    pub(super) fn new(shared: Arc<Shared>, writer: Arc<Writer>) -> Heartbeats {
        Heartbeats { waiting: Mutex::default(), arrived: Notify::new(), shared, writer }
    }

    async fn renew(&self, ring_id: i64, node: Arc<str>) -> Result<Arc<Renewed>> {
        let (reply, committed) = oneshot::channel();
        self.waiting.lock().push(Beat { ring_id, node, arrived: Instant::now(), reply });
        self.arrived.notify_one();
        committed.await.map_err(|_| Interrupted)?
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
            let renewed = self.renew(ring_id, node.id.clone()).await?;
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
        let Shared { store, listening, .. } = &*self.shared;
        loop {
            self.arrived.notified().await;
            let mut batch = std::mem::take(&mut *self.waiting.lock());
            let Some(oldest) = batch.first() else { continue };
            listening.note_committing(Some(oldest.arrived));
            let leases: Vec<_> = batch.iter().map(|beat| (beat.ring_id, &*beat.node)).collect();
            let committed = store.beat(&leases).await.map(Arc::new).map_err(Error::from);
            listening.note_committing(None);
            if committed.is_err() {
                listening.note_outage();
                // Those that came meanwhile would sit out a second time-out.
                batch.append(&mut self.waiting.lock());
            }
            batch.into_iter().for_each(|beat| _ = beat.reply.send(committed.clone()));
            sleep(PAUSE_BETWEEN_BATCHES).await;
        }
    }
}
