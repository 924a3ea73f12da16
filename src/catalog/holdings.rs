//! Telling the service which version of each ring a catalog holds, which earns its leases. Replicas and
//! followers do it alike.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::time::{sleep, timeout};

use super::{Catalog, Lease, Selection, Uptime};

const RENEW_AT_LEAST_EVERY: Duration = Duration::from_secs(5);

/// One report. Most give only what has changed since the one before.
#[derive(Clone, Debug)]
pub struct Holdings {
    /// It rises with each report, so that the service can pass over one that comes late.
    pub number: u32,
    /// The number of the report that this adds to; `None` if it is complete.
    pub since: Option<u32>,
    pub rings: BTreeMap<String, Held>,
}

/// The version of a ring that a follower answers from, or 0 if it no longer has the ring.
#[derive(Clone, Copy, Debug, Default)]
pub struct Held {
    pub version: u64,
    /// 0 from a follower that gives none.
    pub digest: i64,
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

/// Makes a catalog's reports, one at a time, and renews its leases by the answers.
pub struct Reporter {
    lease: Duration,
    /// Of the last report.
    number: u32,
    sent_at: Uptime,
    is_from_disk: bool,
    /// Whether the service has the last report, so that the next need only add to it.
    is_accepted: bool,
    /// The rings that the next report must name.
    due: HashSet<Arc<str>>,
    /// The lease of each version that the service has been told of.
    leases: HashMap<Arc<str>, Arc<Lease>>,
}

impl Reporter {
    pub fn new(lease: Duration) -> Reporter {
        let (sent_at, due, leases) = Default::default();
        Reporter { lease, number: 0, sent_at, is_from_disk: false, is_accepted: false, due, leases }
    }

    pub fn note_changed(&mut self, rings: impl IntoIterator<Item = Arc<str>>) {
        self.due.extend(rings);
    }

    /// The report to send now. The service counts from when it gets it, so it never thinks a lease over before we do.
    pub fn report(&mut self, catalog: &Catalog, now: Uptime) -> Holdings {
        let since = std::mem::take(&mut self.is_accepted).then_some(self.number);
        if since.is_none() {
            self.leases.clear();
            self.due = catalog.heads().into_keys().collect();
        }
        (self.number, self.sent_at, self.is_from_disk) = (self.number.saturating_add(1), now, catalog.is_partial());
        let held = |name: Arc<str>| {
            self.leases.remove(&name);
            let held = catalog.read(&name, |snapshot| {
                self.leases.insert(name.clone(), snapshot.lease.clone());
                Held { version: snapshot.head.version, digest: snapshot.head.digest }
            });
            (name.to_string(), held.unwrap_or_default())
        };
        Holdings { number: self.number, since, rings: self.due.drain().map(held).collect() }
    }

    /// Takes the answer to the last report, and returns whether that renewed the leases.
    pub fn take(&mut self, receipt: Receipt) -> bool {
        self.is_accepted = receipt.is_accepted && !self.is_from_disk;
        if self.is_accepted {
            let behind = HashSet::<Arc<str>>::from_iter(receipt.behind.into_iter().map(Arc::from));
            let earned = self.leases.iter().filter(|(name, _)| !behind.contains(*name));
            earned.for_each(|(_, lease)| lease.renew(self.sent_at, self.lease));
            self.due.extend(behind);
        }
        self.is_accepted
    }
}

impl Catalog {
    /// Reports each change, and renews the leases, for ever. `send` gives `None` if it fails.
    pub async fn keep_reporting<F: Future<Output = Option<Receipt>>>(
        self: &Arc<Self>,
        lease: Duration,
        send: impl Fn(Holdings) -> F,
    ) {
        let (subscription, mut reporter) = (self.subscribe(Selection::new(["*"])), Reporter::new(lease));
        let random_millis = |range| Duration::from_millis(fastrand::u64(range));
        while !self.is_loaded() {
            // A first load of no rings wakes nobody.
            _ = timeout(Duration::from_secs(1), subscription.changed()).await;
        }
        loop {
            reporter.note_changed(subscription.take_changed());
            let report = reporter.report(self, Uptime::now());
            let (is_partial, receipt) = (report.since.is_some(), send(report).await);
            let needs_whole = is_partial && receipt.as_ref().is_some_and(|receipt| !receipt.is_accepted);
            if reporter.take(receipt.unwrap_or_default()) {
                _ = timeout(RENEW_AT_LEAST_EVERY.min(lease / 3), subscription.changed()).await;
                let changed = Vec::from_iter(subscription.take_changed());
                let is_awaited =
                    |name: &Arc<str>| self.read(name, |snapshot| snapshot.lease.is_unreported()).unwrap_or(false);
                if !changed.iter().any(is_awaited) {
                    // Lets a burst of changes make one report, and spreads out those of a whole fleet.
                    sleep(random_millis(50..250).min(lease / 6)).await;
                }
                reporter.note_changed(changed);
            } else if !needs_whole {
                reporter.leases.values().for_each(|lease| lease.note_failed_report());
                sleep(random_millis(500..2000)).await;
            }
        }
    }

    /// For a process that is about to take itself off the lists of followers, and reports no more.
    pub fn end_leases(&self) {
        self.list().into_iter().flatten().for_each(|snapshot| snapshot.lease.end());
    }
}
