//! How far each ring's phase is from settling. Every replica keeps looking, and the first to see it settle says so in the store.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{Result, Shared};
use crate::catalog::{Selection, Snapshot};
use crate::rules::handoff;
use crate::store::{PhaseId, kind};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// By ring: since when this replica has known that no follower is behind a phase. It is timed here, and not by the
/// database's clock, which can jump.
pub type Clearings = Mutex<HashMap<Arc<str>, (PhaseId, Instant)>>;

pub struct Handoffs {
    shared: Arc<Shared>,
    /// For each ring that is being looked at: what was last seen, of which version, and when.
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

    /// Of the phase that the ring is in: its handoff's, or else the last that it began.
    pub async fn progress(&self, snapshot: &Snapshot) -> Result<Progress> {
        progress(&self.shared, snapshot).await
    }

    /// The version that began that phase, or 0 if the ring has had none.
    pub async fn phase_began(&self, snapshot: &Snapshot) -> Result<u64> {
        Ok(self.shared.store.phase(snapshot.head.ring_id).await?.map_or(0, |phase| phase.id.since))
    }

    /// A handoff's progress as it was a moment ago, without asking the store.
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
            for snapshot in Vec::from_iter(rings.drain().filter_map(|name| catalog.get(&name).ok())) {
                let is_in_handoff = snapshot.definition().handoff.is_some();
                let is_unsettled = (is_in_handoff || snapshot.definition().is_data()) && !self.look_at(&snapshot).await;
                rings.extend((is_in_handoff || is_unsettled).then(|| snapshot.name.clone()));
            }
            self.seen.lock().retain(|name, _| rings.contains(name));
            self.shared.clearings.lock().retain(|name, _| rings.contains(name));
            sleep(LOOK_EVERY).await;
        }
    }

    /// Returns whether its phase has settled.
    async fn look_at(&self, snapshot: &Snapshot) -> bool {
        let version = snapshot.head.version;
        if self.seen.lock().get(&snapshot.name).is_some_and(|(seen, of, _)| seen.is_settled && *of == version) {
            return true;
        }
        let Ok(progress) = self.progress(snapshot).await else { return false };
        let is_settled = progress.is_settled;
        self.seen.lock().insert(snapshot.name.clone(), (progress, version, Instant::now()));
        is_settled
    }
}

pub(super) async fn progress(shared: &Shared, snapshot: &Snapshot) -> Result<Progress> {
    let (store, name, head) = (&shared.store, &snapshot.name, snapshot.head);
    // The store may have moved on since the snapshot.
    let Some(phase) = store.phase(head.ring_id).await?.filter(|phase| phase.id.since <= head.version) else {
        return Ok(Progress::default());
    };
    let mut progress =
        Progress { is_settled: phase.is_settled, waiting_for: Vec::new(), since: phase.id.since, age: phase.age };
    if phase.is_settled {
        return Ok(progress);
    }
    let cleared = shared.clearings.lock().get(name).filter(|(cleared, _)| *cleared == phase.id).map(|&(_, at)| at);
    let clear_for = match cleared {
        Some(at) => at.elapsed(),
        None => {
            let mut followers = store.holders(name).await?;
            followers.retain(|follower| {
                follower.kind != kind::EXPORT
                    && handoff::is_behind(follower.proven_version, phase.id.since, head.version)
            });
            if !followers.is_empty() {
                return Ok(Progress {
                    waiting_for: followers.into_iter().map(|follower| follower.id).collect(),
                    ..progress
                });
            }
            shared.clearings.lock().insert(name.clone(), (phase.id, Instant::now()));
            Duration::ZERO
        }
    };
    if handoff::has_settled(snapshot.definition(), clear_for) {
        store.note_settled(phase.id).await?;
        progress.is_settled = true;
    }
    Ok(progress)
}
