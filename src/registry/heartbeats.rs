//! Committing heartbeats in batches, and knowing for how long that has gone well.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};

use super::{Error, Registry, Result, Snapshot, Write};
use crate::ring::{self, Change, Node, Scope};
use crate::store::{self, Head, Renewal};

/// A gap this long in reaching the store counts as an outage. It is half the shortest TTL.
pub const STALL: Duration = Duration::from_secs(1);
/// Lets heartbeats gather, so that a large fleet costs a bounded number of commits.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(10);
/// How long a heartbeat may wait for a ring that a writer has locked.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

type Batch = BTreeMap<Arc<str>, Vec<Beat>>;

pub struct Heartbeats {
    waiting: Mutex<Batch>,
    arrived: Notify,
    /// Since when nothing has kept heartbeats from the store. Silence before then is not held against a node.
    listening_since: Mutex<Instant>,
    /// When the oldest heartbeat that is being committed arrived.
    committing_since: Mutex<Option<Instant>>,
}

struct Beat {
    node: Arc<str>,
    arrived: Instant,
    /// Gets the ring's head as of the commit.
    reply: oneshot::Sender<Result<Option<Head>>>,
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

    fn queue(&self, ring: Arc<str>, beat: Beat) {
        self.waiting.lock().entry(ring).or_default().push(beat);
        self.arrived.notify_one();
    }

    fn take_waiting(&self) -> Batch {
        std::mem::take(&mut *self.waiting.lock())
    }

    fn settle(&self, ring: &Arc<str>, beat: Beat, renewal: Renewal) {
        let answer = match renewal {
            Renewal::Done(head) => Ok(Some(head)),
            Renewal::RingDeleted => Ok(None),
            Renewal::Busy if beat.arrived.elapsed() < BUSY_TIMEOUT => return self.queue(ring.clone(), beat),
            Renewal::Busy => {
                Err(store::Error::Unavailable("another writer has kept the ring locked".to_owned()).into())
            }
        };
        _ = beat.reply.send(answer);
    }
}

impl Registry {
    /// Records that a node is alive, durably, and brings it back if it had expired.
    pub async fn heartbeat(self: &Arc<Self>, name: &str, id: &str, scope: Scope) -> Result<()> {
        let node_in = |ring: &Snapshot| -> Result<Arc<Node>> {
            let node = ring.ring.definition().nodes.get(id).cloned();
            node.ok_or_else(|| ring::Error::NodeNotFound(id.to_owned()).into())
        };
        let ring = match self.get(name) {
            Ok(ring) if node_in(&ring).is_ok_and(|node| node.has_ttl()) => ring,
            _ => self.fresh(name).await?,
        };
        let node = node_in(&ring)?;
        scope.check(Some(&node), Some(&node))?;
        if !node.has_ttl() {
            return Ok(());
        }

        let (reply, committed) = oneshot::channel();
        self.heartbeats.queue(ring.name.clone(), Beat { node: node.id.clone(), arrived: Instant::now(), reply });
        let stored = committed.await.map_err(|_| Error::Interrupted)??;

        // No expiry can commit after the renewal, but one may have just before it.
        let ring = match self.get(name) {
            Ok(ring) if Some(ring.head) == stored => ring,
            _ => self.fresh(name).await?,
        };
        if node_in(&ring)?.expired {
            self.write(name, Write::by_service(Change::Revive(id.to_owned()))).await?;
        }
        Ok(())
    }

    pub(super) async fn commit_heartbeats(&self) {
        let heartbeats = &self.heartbeats;
        loop {
            heartbeats.arrived.notified().await;
            let batch = heartbeats.take_waiting();
            let Some(oldest) = batch.values().flatten().map(|beat| beat.arrived).min() else { continue };
            *heartbeats.committing_since.lock() = Some(oldest);
            let rings =
                batch.iter().map(|(name, beats)| (&**name, beats.iter().map(|beat| &*beat.node).collect())).collect();
            let committed = self.store.beat(&rings).await;
            heartbeats.note_if_stalled();
            *heartbeats.committing_since.lock() = None;
            match committed {
                Ok(renewals) => {
                    for ((ring, beats), renewal) in batch.into_iter().zip(renewals) {
                        beats.into_iter().for_each(|beat| heartbeats.settle(&ring, beat, renewal));
                    }
                }
                Err(error) => {
                    heartbeats.note_outage();
                    // Those that came meanwhile would sit out a second time-out.
                    let beats = batch.into_values().chain(heartbeats.take_waiting().into_values()).flatten();
                    beats.for_each(|beat| _ = beat.reply.send(Err(error.clone().into())));
                }
            }
            sleep(PAUSE_BETWEEN_BATCHES).await;
        }
    }
}
