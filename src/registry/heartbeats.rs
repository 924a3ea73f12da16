//! Committing heartbeats in batches, and expiring the nodes that stop sending them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};

use super::{Error, Registry, Result, Snapshot, Write};
use crate::ring::{self, Change, Node, Scope, Silences};
use crate::store::Head;

/// Lets heartbeats gather, so that a large fleet costs a bounded number of commits.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(10);
const SWEEP_EVERY: Duration = Duration::from_millis(200);
/// A gap this long in reaching the store counts as an outage. It is half the shortest TTL.
const STALL: Duration = Duration::from_secs(1);

pub struct Heartbeats {
    waiting: Mutex<BTreeMap<Arc<str>, Vec<Beat>>>,
    arrived: Notify,
    /// Since when nothing has kept heartbeats from the store. Silence before then is not held against a node.
    listening_since: Mutex<Instant>,
    /// The rings with an expiry on its way.
    expiring: Mutex<HashSet<String>>,
}

struct Beat {
    node: Arc<str>,
    /// Gets the ring's head as of the commit.
    reply: oneshot::Sender<Result<Option<Head>>>,
}

impl Heartbeats {
    pub fn new() -> Heartbeats {
        let listening_since = Mutex::new(Instant::now());
        Heartbeats { waiting: Mutex::default(), arrived: Notify::new(), listening_since, expiring: Mutex::default() }
    }

    /// Gives every node a full TTL from now.
    pub fn note_outage(&self) {
        *self.listening_since.lock() = Instant::now();
    }

    fn listened(&self) -> Duration {
        self.listening_since.lock().elapsed()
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
        scope.check(Some(&node), None)?;
        if !node.has_ttl() {
            return Ok(());
        }

        let (reply, committed) = oneshot::channel();
        self.heartbeats
            .waiting
            .lock()
            .entry(ring.name.clone())
            .or_default()
            .push(Beat { node: node.id.clone(), reply });
        self.heartbeats.arrived.notify_one();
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
        let take_waiting = || std::mem::take(&mut *self.heartbeats.waiting.lock());
        loop {
            self.heartbeats.arrived.notified().await;
            let batch = take_waiting();
            if batch.is_empty() {
                continue;
            }
            let nodes = |beats: &[Beat]| beats.iter().map(|beat| beat.node.clone()).collect();
            let rings = batch.iter().map(|(name, beats)| (name.clone(), nodes(beats))).collect();
            let started = Instant::now();
            let committed = self.store.beat(&rings).await;
            if committed.is_err() || started.elapsed() > STALL {
                self.heartbeats.note_outage();
            }
            match committed {
                Ok(heads) => {
                    for (beats, head) in batch.into_values().zip(heads) {
                        beats.into_iter().for_each(|beat| _ = beat.reply.send(Ok(head)));
                    }
                }
                Err(error) => {
                    let beats = batch.into_values().chain(take_waiting().into_values()).flatten();
                    beats.for_each(|beat| _ = beat.reply.send(Err(error.clone().into())));
                }
            }
            sleep(PAUSE_BETWEEN_BATCHES).await;
        }
    }

    pub(super) async fn expire_silent_nodes(self: &Arc<Self>) {
        loop {
            let started = Instant::now();
            sleep(SWEEP_EVERY).await;
            let lapsed = self.store.rings_with_lapses().await;
            // The gap shows a paused process as well as a frozen database.
            if lapsed.is_err() || started.elapsed() > STALL {
                self.heartbeats.note_outage();
                continue;
            }
            for name in lapsed.into_iter().flatten() {
                if self.heartbeats.expiring.lock().insert(name.clone()) {
                    let registry = self.clone();
                    tokio::spawn(async move {
                        // The lane reports a failure, and the next sweep tries again.
                        _ = registry.expire_in(&name).await;
                        sleep(SWEEP_EVERY).await;
                        registry.heartbeats.expiring.lock().remove(&name);
                    });
                }
            }
        }
    }

    async fn expire_in(self: &Arc<Self>, name: &str) -> Result<()> {
        // Read first, so that a pause from here on does not count as listening.
        let listened = self.heartbeats.listened();
        let ring = self.get(name)?;
        let silences = Silences { nodes: self.store.ageing_leases(ring.head.ring_id).await?, listened };
        if silences.call_for_change(ring.ring.definition()) {
            self.write(name, Write::by_service(Change::Lapse(silences))).await?;
        }
        Ok(())
    }

    /// The down nodes whose heartbeats have stopped. They are not marked expired, which would
    /// make a version in which nothing looks different.
    pub(super) async fn lapsed_while_down(&self, ring: &Snapshot) -> Result<HashSet<String>> {
        let nodes = &ring.ring.definition().nodes;
        if !nodes.values().any(|node| node.down && node.has_ttl()) {
            return Ok(HashSet::default());
        }
        let listened = self.heartbeats.listened();
        let lapsed = |(id, silence): &(String, Duration)| {
            nodes.get(id.as_str()).is_some_and(|node| node.down && node.outlived_ttl(listened.min(*silence)))
        };
        Ok(self.store.ageing_leases(ring.head.ring_id).await?.into_iter().filter(lapsed).map(|(id, _)| id).collect())
    }
}
