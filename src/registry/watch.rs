//! Waking those who wait for a ring to change.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::published::Entry;
use super::{Error, Registry, Result, Snapshot};

const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

/// A signal for each name that someone watches. It carries no value, so no backlog can form:
/// whoever wakes reads the ring as it is then.
#[derive(Default)]
pub struct Signals(Mutex<HashMap<Arc<str>, Signal>>);

#[derive(Default)]
struct Signal {
    sender: watch::Sender<()>,
    watchers: usize,
}

/// A subscription to one name, across deletions and re-creations.
pub struct Watch {
    registry: Arc<Registry>,
    name: Arc<str>,
    signal: watch::Receiver<()>,
}

impl Watch {
    pub fn current(&mut self) -> Result<Arc<Snapshot>> {
        self.signal.mark_unchanged();
        self.registry.get(&self.name)
    }

    /// Returns once the ring may differ from what [`Watch::current`] last gave.
    pub async fn changed(&mut self) {
        // The sender outlives every `Watch` of its name.
        _ = self.signal.changed().await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut signals = self.registry.signals.0.lock();
        match signals.get_mut(&self.name) {
            Some(signal) if signal.watchers > 1 => signal.watchers -= 1,
            _ => drop(signals.remove(&self.name)),
        }
    }
}

impl Registry {
    pub fn watch(self: &Arc<Self>, name: &str) -> Watch {
        let name: Arc<str> = name.into();
        let mut signals = self.signals.0.lock();
        let Signal { sender, watchers } = signals.entry(name.clone()).or_default();
        *watchers += 1;
        Watch { registry: self.clone(), name, signal: sender.subscribe() }
    }

    /// A ring at `version` or later, after a short wait if this replica is behind.
    pub async fn at_least(self: &Arc<Self>, name: &str, version: u64) -> Result<Arc<Snapshot>> {
        match self.get(name) {
            Ok(ring) if ring.head.version >= version => return Ok(ring),
            Ok(_) | Err(Error::RingNotFound(_)) => {}
            Err(error) => return Err(error),
        }
        let mut watch = self.watch(name);
        let caught_up = async {
            let confirmed = matches!(self.refresh(name).await, Ok(()) | Err(Error::RingNotFound(_)));
            loop {
                match watch.current() {
                    Ok(ring) if ring.head.version >= version => return Ok(ring),
                    Err(error) if confirmed => return Err(error),
                    _ => watch.changed().await,
                }
            }
        };
        tokio::time::timeout(CATCH_UP_TIMEOUT, caught_up).await.unwrap_or_else(|_| {
            Err(Error::Behind { asked: version, current: self.published.head(name).map_or(0, |head| head.version) })
        })
    }

    /// Only a ring's lane calls this, so versions are published in the order they were read or written.
    pub(super) fn publish(&self, name: &Arc<str>, entry: Option<Entry>) {
        self.published.replace([(name.clone(), entry)]);
        let sender = self.signals.0.lock().get(name).map(|signal| signal.sender.clone());
        if let Some(sender) = sender {
            sender.send_replace(());
        }
    }
}
