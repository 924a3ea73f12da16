//! Committing heartbeats in batches, and knowing for how long that has gone well.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};

use super::{Error, Registry, Result, Snapshot, Write};
use crate::ring::{self, Change, Node, Scope};
use crate::store::{self, Renewed};

/// A gap this long in reaching the store counts as an outage. It is half the shortest TTL.
pub const STALL: Duration = Duration::from_secs(1);
/// Lets heartbeats gather, so that a large fleet costs a bounded number of commits.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(10);
/// How long a heartbeat may wait for a lease that a writer has locked.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Heartbeats {
    waiting: Mutex<Vec<Beat>>,
    arrived: Notify,
    /// Since when nothing has kept heartbeats from the store. Silence before then is not held against a node.
    listening_since: Mutex<Instant>,
    /// When the oldest heartbeat that is being committed arrived.
    committing_since: Mutex<Option<Instant>>,
}

struct Beat {
    ring_id: i64,
    node: Arc<str>,
    arrived: Instant,
    reply: oneshot::Sender<Result<Arc<Renewed>>>,
}

impl Heartbeats {
    pub fn new() -> Heartbeats {
        let listening_since = Mutex::new(Instant::now());
        Heartbeats {
            waiting: Mutex::default(),
            arrived: Notify::new(),
            listening_since,
            committing_since: Mutex::default(),
        }
    }

    /// Gives every node a full TTL from now.
    pub fn note_outage(&self) {
        *self.listening_since.lock() = Instant::now();
    }

    pub fn listened(&self) -> Duration {
        self.note_if_stalled();
        self.listening_since.lock().elapsed()
    }

    fn note_if_stalled(&self) {
        if self.committing_since.lock().is_some_and(|since| since.elapsed() > STALL) {
            self.note_outage();
        }
    }

    async fn renew(&self, ring_id: i64, node: Arc<str>) -> Result<Arc<Renewed>> {
        let (reply, committed) = oneshot::channel();
        self.waiting.lock().push(Beat { ring_id, node, arrived: Instant::now(), reply });
        self.arrived.notify_one();
        committed.await.map_err(|_| Error::Interrupted)?
    }
}

impl Registry {
    /// Records that a node is alive, durably, and brings it back if it had expired.
    pub async fn heartbeat(self: &Arc<Self>, name: &str, id: &str, scope: Scope) -> Result<()> {
        let node_in = |ring: &Snapshot| -> Result<Arc<Node>> {
            let node = ring.ring.definition().nodes.get(id).cloned();
            node.ok_or_else(|| ring::Error::NodeNotFound(id.to_owned()).into())
        };
        let mut ring = match self.get(name) {
            Ok(ring) if node_in(&ring).is_ok_and(|node| node.has_ttl()) => ring,
            _ => self.fresh(name).await?,
        };
        let arrived = Instant::now();
        while arrived.elapsed() < BUSY_TIMEOUT {
            let (node, ring_id) = (node_in(&ring)?, ring.head.ring_id);
            scope.check(Some(&node), Some(&node))?;
            if !node.has_ttl() {
                return Ok(());
            }
            let renewed = self.heartbeats.renew(ring_id, node.id.clone()).await?;
            // No expiry can commit after the renewal, but one may have just before it.
            ring = match self.get(name) {
                Ok(ring) if renewed.digests.get(&ring_id) == Some(&ring.head.digest) => ring,
                _ => self.fresh(name).await?,
            };
            if renewed.leases.contains(&(ring.head.ring_id, id.to_owned())) {
                if node_in(&ring)?.expired {
                    self.write(name, Write::by_service(Change::Revive(id.to_owned()))).await?;
                }
                return Ok(());
            }
        }
        Err(store::Error::Unavailable("another writer has kept the node locked".to_owned()).into())
    }

    pub(super) async fn commit_heartbeats(&self) {
        let heartbeats = &self.heartbeats;
        loop {
            heartbeats.arrived.notified().await;
            let mut batch = std::mem::take(&mut *heartbeats.waiting.lock());
            let Some(oldest) = batch.first() else { continue };
            *heartbeats.committing_since.lock() = Some(oldest.arrived);
            let leases: Vec<_> = batch.iter().map(|beat| (beat.ring_id, &*beat.node)).collect();
            let committed = self.store.beat(&leases).await.map(Arc::new).map_err(Error::from);
            heartbeats.note_if_stalled();
            *heartbeats.committing_since.lock() = None;
            if committed.is_err() {
                heartbeats.note_outage();
                // Those that came meanwhile would sit out a second time-out.
                batch.append(&mut heartbeats.waiting.lock());
            }
            batch.into_iter().for_each(|beat| _ = beat.reply.send(committed.clone()));
            sleep(PAUSE_BETWEEN_BATCHES).await;
        }
    }
}
