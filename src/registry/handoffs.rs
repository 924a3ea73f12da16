//! How far each handoff's phase is from settling. Every replica keeps looking; the store remembers.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{Result, Shared};
use crate::catalog::{Selection, Snapshot};
use crate::rules::{self, handoff};

const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct Handoffs {
    shared: Arc<Shared>,
    /// For each ring in a handoff: what was last seen, of which version, and when.
    seen: Mutex<HashMap<Arc<str>, (Progress, u64, Instant)>>,
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub is_settled: bool,
    /// The followers whose leases still run, and that have not reported the phase.
    pub waiting_for: Vec<String>,
    /// The version that began the phase.
    pub since: u64,
    pub age: Duration,
}

impl Handoffs {
    pub(super) fn new(shared: Arc<Shared>) -> Handoffs {
        Handoffs { shared, seen: Mutex::default() }
    }

    /// Fails if the ring has no handoff.
    pub async fn progress(&self, snapshot: &Snapshot) -> Result<Progress> {
        progress(&self.shared, snapshot).await
    }

    /// The same as it was a moment ago, without asking the store.
    pub fn last_seen(&self, ring: &str) -> Option<Progress> {
        let (progress, _, at) = self.seen.lock().get(ring)?.clone();
        Some(Progress { age: progress.age + at.elapsed(), ..progress })
    }

    /// The time to settle counts from when someone sees that no follower is behind, so this looks for ever.
    pub(super) async fn run(&self) {
        let catalog = &self.shared.catalog;
        let changes = catalog.subscribe(Selection::new(["*"]));
        let mut rings: HashSet<Arc<str>> = catalog.heads().into_keys().collect();
        loop {
            rings.extend(changes.take_changed());
            let in_handoff =
                |name: &Arc<str>| catalog.get(name).ok().filter(|ring| ring.definition().handoff.is_some());
            let snapshots: Vec<_> = rings.iter().filter_map(in_handoff).collect();
            rings = snapshots.iter().map(|snapshot| snapshot.name.clone()).collect();
            self.seen.lock().retain(|name, _| rings.contains(name));
            for snapshot in snapshots {
                let version = snapshot.head.version;
                let is_known =
                    self.seen.lock().get(&snapshot.name).is_some_and(|(seen, of, _)| seen.is_settled && *of == version);
                if !is_known && let Ok(progress) = self.progress(&snapshot).await {
                    self.seen.lock().insert(snapshot.name.clone(), (progress, version, Instant::now()));
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }
}

pub(super) async fn progress(shared: &Shared, snapshot: &Snapshot) -> Result<Progress> {
    let (store, head) = (&shared.store, snapshot.head);
    let handoff = snapshot.definition().handoff.as_ref().ok_or(rules::Error::NoHandoff)?;
    // The store may have moved on since the snapshot.
    let Some(mut phase) = store.phase(head.ring_id).await?.filter(|phase| phase.since <= head.version) else {
        return Ok(Progress::default());
    };
    let mut waiting_for = Vec::new();
    if phase.clear_for.is_none() {
        let followers = store.holders(&snapshot.name).await?.into_iter();
        let behind = followers.filter(|follower| handoff::is_behind(follower.version, phase.since, head.version));
        waiting_for.extend(behind.map(|follower| follower.id));
        if waiting_for.is_empty() && !phase.is_relisting {
            store.note_cleared(head.ring_id, phase.since).await?;
            phase.clear_for = Some(Duration::ZERO);
        }
    }
    Ok(Progress {
        is_settled: handoff::has_settled(handoff, phase.clear_for),
        waiting_for,
        since: phase.since,
        age: phase.age,
    })
}
