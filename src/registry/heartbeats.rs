//! Committing heartbeats in batches.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use tokio::time::Instant;

use super::batcher::Batcher;
use super::{Author, Result, Shared, Write, Writer, expiry};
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
    nodes: Vec<Arc<Node>>,
    arrived: Instant,
}

impl Heartbeats {
    pub(super) fn new(shared: Arc<Shared>, writer: Arc<Writer>) -> Heartbeats {
        Heartbeats { batcher: Batcher::new(usize::MAX), shared, writer }
    }

    /// Records that nodes are alive, durably, and brings back those that had expired and have beaten for
    /// long enough. Returns the ids that the ring does not have.
    pub async fn beat(&self, name: &str, ids: &[String], scope: Scope) -> Result<Vec<String>> {
        let is_known = |snapshot: &Snapshot, id: &String| node_in(snapshot, id).is_some_and(|node| node.has_ttl());
        let mut snapshot = match self.shared.catalog.get(name) {
            Ok(snapshot) if !ids.is_empty() && ids.iter().all(|id| is_known(&snapshot, id)) => snapshot,
            _ => self.writer.fresh(name).await?,
        };
        let (arrived, mut missing, mut returning) = (Instant::now(), Vec::new(), Vec::new());
        let mut waiting: Vec<&String> = indexmap::IndexSet::<_>::from_iter(ids).into_iter().collect();
        loop {
            missing.extend(waiting.iter().filter(|id| node_in(&snapshot, id).is_none()).map(|&id| id.clone()));
            let nodes = with_ttl(&snapshot, waiting.iter().copied(), scope)?;
            if nodes.is_empty() {
                break;
            }
            if arrived.elapsed() > BUSY_TIMEOUT {
                return Err(store::Error::Unavailable("another writer has kept the node locked".to_owned()).into());
            }
            waiting.retain(|id| is_known(&snapshot, id));
            let ring_id = snapshot.head.ring_id;
            let renewed = self.batcher.submit(Beat { ring_id, nodes, arrived: Instant::now() }).await?;
            // No expiry can commit after the renewal, but one may have just before it.
            snapshot = match self.shared.catalog.get(name) {
                Ok(snapshot) if renewed.digests.get(&ring_id) == Some(&snapshot.head.digest) => snapshot,
                _ => self.writer.fresh(name).await?,
            };
            waiting.retain(|&id| {
                let lease = renewed.leases.get(&(snapshot.head.ring_id, id.clone()));
                let Some((lease, node)) = lease.zip(node_in(&snapshot, id)) else { return true };
                // An unsteady node is better than none.
                let is_steady =
                    lease.steady_for >= rules::probation(node, lease.lapses) || snapshot.ring.answering_count() == 0;
                returning.extend((node.expired && !node.checked && is_steady).then(|| id.clone()));
                false
            });
        }
        if !returning.is_empty() {
            self.writer.write(name, Write::by_service(Change::Revive(returning))).await?;
        }
        Ok(missing)
    }

    /// Expires the nodes that are `gone`, and those that are `failing` and that nobody has vouched for in their TTL.
    pub async fn eject(&self, name: &str, failing: &[String], gone: &[String], by: Author) -> Result<()> {
        let snapshot = self.shared.catalog.get(name)?;
        let still_in = |ids: &[String]| -> Result<HashSet<String>> {
            let nodes = with_ttl(&snapshot, ids.iter(), by.scope)?.into_iter();
            Ok(nodes.filter(|node| !node.expired).map(|node| node.id.to_string()).collect())
        };
        let (failing, mut ejected) = (still_in(failing)?, still_in(gone)?);
        ejected.extend(expiry::lapsed(&self.shared, &snapshot, |node| failing.contains(&*node.id)).await?);
        if !ejected.is_empty() {
            let write = Write { author: by, ..Write::by_service(Change::Eject(ejected.into_iter().collect())) };
            self.writer.write(name, write).await?;
        }
        Ok(())
    }

    pub(super) async fn run(&self) {
        self.batcher.run(|batch| self.commit(batch)).await;
    }

    async fn commit(&self, batch: Vec<Beat>) -> Result<Renewed> {
        let Shared { store, listening, .. } = &*self.shared;
        let oldest = batch.first().map_or_else(Instant::now, |oldest| oldest.arrived);
        listening.lock().note_committing(Some(oldest));
        let renewals = batch.iter().flat_map(|beat| {
            beat.nodes.iter().map(|node| Renewal { ring_id: beat.ring_id, node: &node.id, ttl: node.ttl() })
        });
        let committed = store.beat(&Vec::from_iter(renewals)).await;
        listening.lock().note_committing(None);
        let committed = committed.inspect(|_| listening.lock().note_committed());
        Ok(committed.inspect_err(|_| listening.lock().note_outage(oldest))?)
    }
}

fn node_in<'a>(snapshot: &'a Snapshot, id: &str) -> Option<&'a Arc<Node>> {
    snapshot.definition().member(id)
}

/// The named nodes that the ring has and that have a TTL. It fails if any is out of scope.
fn with_ttl<'a>(snapshot: &Snapshot, ids: impl Iterator<Item = &'a String>, scope: Scope) -> Result<Vec<Arc<Node>>> {
    let mut nodes: Vec<_> = ids.filter_map(|id| node_in(snapshot, id).cloned()).collect();
    nodes.iter().try_for_each(|node| scope.check(Some(node), Some(node)))?;
    nodes.retain(|node| node.has_ttl());
    Ok(nodes)
}
