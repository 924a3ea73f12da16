//! Telling the service which version of each ring a catalog holds, which earns its leases. Replicas and
//! followers do it alike.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use tokio::time::{sleep, timeout};

use super::{Catalog, Lease, Selection};

const RENEW_AT_LEAST_EVERY: Duration = Duration::from_secs(5);

/// One report. Most give only what has changed since the one before.
#[derive(Clone, Debug)]
pub struct Holdings {
    pub number: u32,
    /// The number of the report that this adds to; `None` if it is complete.
    pub since: Option<u32>,
    /// Each ring's version, or 0 if it is no longer held.
    pub rings: BTreeMap<String, u64>,
}

/// The service's answer to a report.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    /// False if it does not have the report that this one adds to.
    pub is_accepted: bool,
    /// The rings whose leases it does not renew.
    pub behind: Vec<String>,
}

/// Tells the host, and differs from one start to the next.
pub fn new_follower_id() -> String {
    let host =
        gethostname::gethostname().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    format!("{host:.64}-{}-{:04x}", std::process::id(), fastrand::u16(..))
}

impl Catalog {
    /// Reports each change, and renews the leases, for ever. `send` gives `None` if it fails.
    pub async fn keep_reporting<F: Future<Output = Option<Receipt>>>(
        self: &Arc<Self>,
        lease: Duration,
        send: impl Fn(Holdings) -> F,
    ) {
        let subscription = self.subscribe(Selection::new(["*"]));
        let (mut accepted, mut due, mut leases) = (None, HashSet::default(), HashMap::default());
        let random_millis = |range| Duration::from_millis(fastrand::u64(range));
        while !self.is_loaded() {
            // A first load of no rings wakes nobody.
            _ = timeout(Duration::from_secs(1), subscription.changed()).await;
        }
        loop {
            due.extend(subscription.take_changed());
            if accepted.is_none() {
                leases.clear();
                due = self.heads().into_keys().collect();
            }
            // The service counts from when it gets the report, so it never thinks a lease over before we do.
            let (sent_at, is_from_disk) = (Instant::now(), self.is_partial());
            let (number, since) = (fastrand::u32(..), accepted);
            let receipt = send(Holdings { number, since, rings: self.versions_of(due.drain(), &mut leases) }).await;
            accepted = receipt.as_ref().is_some_and(|receipt| receipt.is_accepted).then_some(number);
            match receipt {
                Some(Receipt { is_accepted: true, behind }) if !is_from_disk => {
                    due.extend(behind.into_iter().map(Arc::from));
                    leases
                        .iter()
                        .filter(|(name, _)| !due.contains(*name))
                        .for_each(|(_, held)| held.extend_to(sent_at + lease));
                    _ = timeout(RENEW_AT_LEAST_EVERY.min(lease / 3), subscription.changed()).await;
                    let changed = Vec::from_iter(subscription.take_changed());
                    let is_awaited =
                        |name: &Arc<str>| self.read(name, |snapshot| snapshot.lease.is_unreported()).unwrap_or(false);
                    if !changed.iter().any(is_awaited) {
                        // Lets a burst of changes make one report, and spreads out those of a whole fleet.
                        sleep(random_millis(50..250).min(lease / 6)).await;
                    }
                    due.extend(changed);
                }
                Some(Receipt { is_accepted: false, .. }) if since.is_some() => {}
                _ => {
                    accepted = None;
                    leases.values().for_each(|held| held.note_failed_report());
                    sleep(random_millis(500..2000)).await;
                }
            }
        }
    }

    /// For a process that is about to take itself off the lists of followers, and reports no more.
    pub fn end_leases(&self) {
        self.list().into_iter().flatten().for_each(|snapshot| snapshot.lease.end());
    }

    /// It also notes the lease that goes with each version.
    fn versions_of(
        &self,
        names: impl Iterator<Item = Arc<str>>,
        leases: &mut HashMap<Arc<str>, Arc<Lease>>,
    ) -> BTreeMap<String, u64> {
        let version_of = |name: Arc<str>| {
            leases.remove(&name);
            let held = self.read(&name, |snapshot| {
                leases.insert(name.clone(), snapshot.lease.clone());
                snapshot.head.version
            });
            (name.to_string(), held.unwrap_or(0))
        };
        names.map(version_of).collect()
    }
}
