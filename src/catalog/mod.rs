//! The rings that this process answers from, how fresh they are, and who waits for them to change.
//!
//! It does not know where versions come from: a registry fills it from a store, and a follower from a server.

mod holders;
mod holdings;
mod json_strings;
mod lease;
mod snapshot;
mod subscription;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed, Ordering::SeqCst};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use tokio::time::Instant;

pub use holders::{HoldersRefused, KeyHolders};
pub use holdings::{Held, Holdings, Receipt, Reporter, new_follower_id};
pub use json_strings::JsonStrings;
pub use lease::{FIRST_REPORT_TIMEOUT, Lease, Uptime};
pub use snapshot::Snapshot;
pub use subscription::{Selection, Subscription};

use crate::ring::{Head, Quoted, Unreadable};

/// A persistent map, so that replacing one ring copies a few nodes and not the other 10,000 rings.
type Rings = rpds::HashTrieMap<Arc<str>, Entry, archery::ArcTK, RandomState>;

/// A copy that has not been confirmed for longer than this is stale.
pub const FRESH_FOR: Duration = Duration::from_secs(5);

/// Why a ring cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the rings are not loaded yet")]
    NotLoaded,
    #[error("there is no ring {}", Quoted(.0))]
    RingNotFound(String),
    #[error("ring {} cannot be served: {}", Quoted(.0), .1)]
    Unreadable(String, Unreadable),
}

#[derive(Clone)]
pub struct Entry {
    pub head: Head,
    pub snapshot: Result<Arc<Snapshot>, Unreadable>,
}

pub struct Catalog {
    /// `None` until the first load.
    rings: ArcSwapOption<Rings>,
    /// Its lock also puts replacements of `rings` in order.
    totals: Mutex<Totals>,
    subscribers: Mutex<subscription::Subscribers>,
    /// The rings are only those that were found on disk, so one that is missing may yet exist.
    is_partial: AtomicBool,
    created: Instant,
    /// When the rings were last known to be current, in milliseconds from `created`.
    confirmed_at: AtomicI64,
}

/// Sums over all the rings.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub rings: usize,
    pub memory: u64,
    pub fingerprint: i64,
}

impl From<Arc<Snapshot>> for Entry {
    fn from(snapshot: Arc<Snapshot>) -> Entry {
        Entry { head: snapshot.head, snapshot: Ok(snapshot) }
    }
}

impl Entry {
    fn memory(&self) -> u64 {
        self.snapshot.as_ref().map_or(0, |snapshot| snapshot.memory)
    }
}

impl Catalog {
    pub fn new() -> Arc<Catalog> {
        Arc::new(Catalog {
            rings: ArcSwapOption::empty(),
            totals: Mutex::default(),
            subscribers: Mutex::default(),
            is_partial: AtomicBool::new(false),
            created: Instant::now(),
            confirmed_at: AtomicI64::new(0),
        })
    }

    /// The same rings, as stale as these, for a forked process to go on from. It takes none of this
    /// one's locks, which the fork may have left held.
    pub fn inherited(&self) -> Arc<Catalog> {
        let copy = Catalog::new();
        if let Some(rings) = self.rings.load_full() {
            // The parent's leases speak for the parent alone.
            rings.values().flat_map(|entry| &entry.snapshot).for_each(|snapshot| snapshot.lease.start_over());
            copy.confirm(self.staleness(Instant::now()));
            copy.set_partial(self.is_partial());
            copy.publish(rings.iter().map(|(name, entry)| (name.clone(), Some(entry.clone()))));
        }
        copy
    }

    /// Reads a ring without a lock or a reference count: the path of every lookup.
    #[inline]
    pub fn read<T>(&self, name: &str, read: impl FnOnce(&Arc<Snapshot>) -> T) -> Result<T, Error> {
        let rings = self.rings.load();
        match rings.as_ref().ok_or(Error::NotLoaded)?.get(name).map(|entry| &entry.snapshot) {
            Some(Ok(snapshot)) => Ok(read(snapshot)),
            Some(Err(cause)) => Err(Error::Unreadable(name.to_owned(), *cause)),
            None if self.is_partial.load(Relaxed) => Err(Error::NotLoaded),
            None => Err(Error::RingNotFound(name.to_owned())),
        }
    }

    /// A ring, for work that takes longer than [`Catalog::read`] allows.
    pub fn get(&self, name: &str) -> Result<Arc<Snapshot>, Error> {
        self.read(name, Arc::clone)
    }

    /// [`Catalog::read`], asking again if the answer is a failure from a version that has just been replaced.
    #[inline]
    pub fn read_newest<T, E>(
        &self,
        name: &str,
        read: impl Fn(&Arc<Snapshot>) -> Result<T, E>,
    ) -> Result<Result<T, E>, Error> {
        loop {
            let unless_overtaken = |snapshot: &Arc<Snapshot>| {
                Some(read(snapshot)).filter(|outcome| outcome.is_ok() || !snapshot.may_be_replaced())
            };
            if let Some(outcome) = self.read(name, unless_overtaken)? {
                return Ok(outcome);
            }
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.rings.load().is_some()
    }

    /// The version of a ring, even if it cannot be read.
    pub fn head(&self, name: &str) -> Option<Head> {
        Some(self.rings.load().as_ref()?.get(name)?.head)
    }

    pub fn heads(&self) -> foldhash::HashMap<Arc<str>, Head> {
        let rings = self.rings.load_full();
        rings.iter().flat_map(|rings| rings.iter()).map(|(name, entry)| (name.clone(), entry.head)).collect()
    }

    /// The rings that can be read, by name.
    pub fn list(&self) -> Result<Vec<Arc<Snapshot>>, Error> {
        let rings = self.rings.load_full().ok_or(Error::NotLoaded)?;
        let mut list: Vec<_> = rings.values().filter_map(|entry| entry.snapshot.clone().ok()).collect();
        list.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(list)
    }

    pub fn totals(&self) -> Totals {
        *self.totals.lock()
    }

    /// Sets or removes rings, all in one step as readers see it, and then wakes their subscribers.
    pub fn publish(&self, changes: impl IntoIterator<Item = (Arc<str>, Option<Entry>)>) {
        let mut totals = self.totals.lock();
        let before = self.rings.load_full();
        let empty = || Rings::new_with_hasher_and_ptr_kind(RandomState::default());
        let (mut rings, mut names) = (before.as_deref().cloned().unwrap_or_else(empty), Vec::new());
        let (mut replaced, mut published) = (Vec::new(), Vec::new());
        for (name, entry) in changes {
            if let Some(old) = rings.get(&name) {
                totals.memory -= old.memory();
                totals.fingerprint -= old.head.fingerprint();
                replaced.extend(old.snapshot.clone());
            }
            match entry {
                Some(new) => {
                    published.extend(new.snapshot.clone());
                    totals.memory += new.memory();
                    totals.fingerprint += new.head.fingerprint();
                    rings.insert_mut(name.clone(), new);
                }
                None => drop(rings.remove_mut(&name)),
            }
            names.push(name);
        }
        totals.rings = rings.size();
        // Before the new versions can be reported, and as late as that allows, since a reader may wait for the store.
        replaced.iter().for_each(|snapshot| snapshot.is_replaced.store(true, SeqCst));
        published.iter().for_each(|snapshot| snapshot.is_replaced.store(false, SeqCst));
        self.rings.store(Some(Arc::new(rings)));
        // The old ring is freed as `before` goes, and that needs no lock.
        drop(totals);
        let subscribers = self.subscribers.lock();
        names.iter().for_each(|name| subscribers.wake(name));
    }

    pub fn is_partial(&self) -> bool {
        self.is_partial.load(Relaxed)
    }

    pub fn set_partial(&self, is_partial: bool) {
        self.is_partial.store(is_partial, Relaxed);
    }

    /// Records that the rings were current this long ago.
    pub fn confirm(&self, age: Duration) {
        let millis = |duration: Duration| i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
        self.confirmed_at.store(millis(self.created.elapsed()) - millis(age), Relaxed);
    }

    /// How far behind its source one ring may be now.
    pub fn staleness_of(&self, name: &str) -> Duration {
        let outdated = self.read(name, |snapshot| snapshot.outdated_since.get().map(Instant::elapsed));
        self.staleness(Instant::now()).max(outdated.ok().flatten().unwrap_or_default())
    }

    /// How far behind their source the rings may be at `now`.
    #[inline]
    pub fn staleness(&self, now: Instant) -> Duration {
        let now = now.duration_since(self.created).as_millis() as i64;
        Duration::from_millis(now.saturating_sub(self.confirmed_at.load(Relaxed)).max(0) as u64)
    }
}
