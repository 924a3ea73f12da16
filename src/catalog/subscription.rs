//! Waking those who wait for rings to change.
//!
//! A subscriber is told only names, and reads each ring as it is by then. So a slow one skips
//! versions, and has no backlog.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use parking_lot::Mutex;
use tokio::sync::Notify;
use wildmatch::WildMatch;

use super::{Catalog, Error, Snapshot};

/// A set of rings, whether or not they exist: names, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    names: IndexSet<Arc<str>, RandomState>,
    patterns: Vec<WildMatch>,
}

impl Selection {
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Selection {
        let mut selection = Selection::default();
        for name in names {
            match name.as_ref() {
                pattern if pattern.contains('*') => selection.patterns.push(WildMatch::new(pattern)),
                name => drop(selection.names.insert(name.into())),
            }
        }
        selection
    }

    #[inline]
    pub fn contains(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(name)) || self.names.contains(name)
    }

    /// The rings that are named in full.
    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.names.iter()
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }
}

struct Inbox {
    selection: Selection,
    changed: Mutex<IndexSet<Arc<str>, RandomState>>,
    arrived: Notify,
}

type Inboxes = HashMap<u64, Arc<Inbox>>;

#[derive(Default)]
pub struct Subscribers {
    by_name: HashMap<Arc<str>, Inboxes>,
    with_patterns: Inboxes,
    last_number: u64,
}

impl Subscribers {
    pub fn wake(&self, name: &Arc<str>) {
        let named = self.by_name.get(name).into_iter().flat_map(HashMap::values);
        for inbox in named.chain(self.with_patterns.values().filter(|inbox| inbox.selection.contains(name))) {
            inbox.changed.lock().insert(name.clone());
            inbox.arrived.notify_one();
        }
    }
}

/// Hears of every change to a selection of rings, deletions and creations included.
pub struct Subscription {
    catalog: Arc<Catalog>,
    inbox: Arc<Inbox>,
    number: u64,
}

impl Subscription {
    pub fn selection(&self) -> &Selection {
        &self.inbox.selection
    }

    /// The rings that have changed since the last call.
    pub fn take_changed(&self) -> impl Iterator<Item = Arc<str>> + use<> {
        std::mem::take(&mut *self.inbox.changed.lock()).into_iter()
    }

    /// Returns once a ring has changed since this last returned.
    pub async fn changed(&self) {
        self.inbox.arrived.notified().await;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut subscribers = self.catalog.subscribers.lock();
        subscribers.with_patterns.remove(&self.number);
        for name in self.inbox.selection.names() {
            let Some(inboxes) = subscribers.by_name.get_mut(name) else { continue };
            inboxes.remove(&self.number);
            if inboxes.is_empty() {
                subscribers.by_name.remove(name);
            }
        }
    }
}

impl Catalog {
    pub fn subscribe(self: &Arc<Self>, selection: Selection) -> Subscription {
        let inbox = Arc::new(Inbox { selection, changed: Mutex::default(), arrived: Notify::new() });
        let mut subscribers = self.subscribers.lock();
        subscribers.last_number += 1;
        let number = subscribers.last_number;
        for name in inbox.selection.names() {
            subscribers.by_name.entry(name.clone()).or_default().insert(number, inbox.clone());
        }
        if inbox.selection.has_patterns() {
            subscribers.with_patterns.insert(number, inbox.clone());
        }
        Subscription { catalog: self.clone(), inbox, number }
    }

    /// Waits, for as long as it takes, until a ring is at `version` or later.
    pub async fn reaching(self: &Arc<Self>, name: &str, version: u64) -> Result<Arc<Snapshot>, Error> {
        let subscription = self.subscribe(Selection::new([name]));
        loop {
            match self.get(name) {
                Ok(snapshot) if snapshot.head.version >= version => return Ok(snapshot),
                Err(Error::NotLoaded) if self.is_partial() => subscription.changed().await,
                Ok(_) | Err(Error::RingNotFound(_)) => subscription.changed().await,
                Err(error) => return Err(error),
            }
        }
    }
}
