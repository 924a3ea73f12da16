//! Telling the service which version of each ring a catalog holds. Replicas and followers do it alike.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Catalog, Selection};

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

/// Tells the host, and differs from one start to the next.
pub fn new_follower_id() -> String {
    let host =
        gethostname::gethostname().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    format!("{host:.64}-{}-{:04x}", std::process::id(), fastrand::u16(..))
}

impl Catalog {
    /// Reports each change, and renews a lease, for ever. `send` gives `Some(false)` if the service
    /// does not have the report that one adds to, and `None` if it fails.
    pub async fn keep_reporting<F: Future<Output = Option<bool>>>(
        self: &Arc<Self>,
        lease: Duration,
        send: impl Fn(Holdings) -> F,
    ) {
        let (subscription, mut accepted) = (self.subscribe(Selection::new(["*"])), None);
        let random_millis = |range| Duration::from_millis(fastrand::u64(range));
        while !self.is_loaded() {
            // A first load of no rings wakes nobody.
            _ = timeout(Duration::from_secs(1), subscription.changed()).await;
        }
        loop {
            let changed = subscription.take_changed();
            let names: Vec<_> = if accepted.is_some() { changed.collect() } else { self.heads().into_keys().collect() };
            let held =
                |name: Arc<str>| (name.to_string(), self.read(&name, |snapshot| snapshot.head.version).unwrap_or(0));
            let (number, since) = (fastrand::u32(..), accepted);
            let outcome = send(Holdings { number, since, rings: names.into_iter().map(held).collect() }).await;
            accepted = (outcome == Some(true)).then_some(number);
            match outcome {
                Some(true) => {
                    _ = timeout(RENEW_AT_LEAST_EVERY.min(lease / 3), subscription.changed()).await;
                    // Lets a burst of changes make one report, and spreads out those of a whole fleet.
                    sleep(random_millis(50..250)).await;
                }
                Some(false) if since.is_some() => {}
                _ => sleep(random_millis(500..2000)).await,
            }
        }
    }
}
