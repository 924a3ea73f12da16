//! The one value that readers see, and the account of what it holds.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use foldhash::fast::RandomState;
use parking_lot::Mutex;

use super::{Error, Result, Snapshot};
use crate::store::{Head, Unreadable};

/// A persistent map, so that replacing one ring copies a few nodes and not the other 10,000 rings.
type Rings = rpds::HashTrieMap<Arc<str>, Entry, archery::ArcTK, RandomState>;

#[derive(Clone)]
pub struct Entry {
    pub head: Head,
    pub snapshot: Result<Arc<Snapshot>, Unreadable>,
}

#[derive(Default)]
pub struct Published {
    /// `None` until the first load.
    rings: ArcSwapOption<Rings>,
    /// Its lock also puts replacements of `rings` in order.
    usage: Mutex<Usage>,
}

/// What the published rings take, and those about to be published.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub rings: usize,
    pub memory: u64,
    /// Equals [`crate::store::Store::fingerprint`] when every ring is current.
    pub fingerprint: i64,
}

impl Usage {
    fn of(entry: &Entry) -> Usage {
        let memory = entry.snapshot.as_ref().map_or(0, |snapshot| snapshot.memory);
        Usage { rings: 1, memory, fingerprint: entry.head.fingerprint() }
    }

    fn add(&mut self, other: Usage) {
        self.rings += other.rings;
        self.memory += other.memory;
        self.fingerprint += other.fingerprint;
    }

    fn subtract(&mut self, other: Usage) {
        self.rings -= other.rings;
        self.memory -= other.memory;
        self.fingerprint -= other.fingerprint;
    }
}

/// Room held for a write while it commits, so that writes to other rings cannot take it too.
pub struct Reservation<'a> {
    published: &'a Published,
    held: Usage,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.published.usage.lock().subtract(self.held);
    }
}

impl Published {
    #[inline]
    pub fn read<T>(&self, name: &str, read: impl FnOnce(&Arc<Snapshot>) -> T) -> Result<T> {
        let rings = self.rings.load();
        match rings.as_ref().ok_or(Error::NotLoaded)?.get(name).map(|entry| &entry.snapshot) {
            Some(Ok(snapshot)) => Ok(read(snapshot)),
            Some(Err(cause)) => Err(Error::Unreadable(name.to_owned(), *cause)),
            None => Err(Error::RingNotFound(name.to_owned())),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.rings.load().is_some()
    }

    pub fn head(&self, name: &str) -> Option<Head> {
        Some(self.rings.load().as_ref()?.get(name)?.head)
    }

    pub fn digests(&self) -> foldhash::HashMap<Arc<str>, i64> {
        let rings = self.rings.load_full();
        rings.iter().flat_map(|rings| rings.iter()).map(|(name, entry)| (name.clone(), entry.head.digest)).collect()
    }

    pub fn list(&self) -> Result<Vec<Arc<Snapshot>>> {
        let rings = self.rings.load_full().ok_or(Error::NotLoaded)?;
        let mut list: Vec<_> = rings.values().filter_map(|entry| entry.snapshot.clone().ok()).collect();
        list.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(list)
    }

    pub fn usage(&self) -> Usage {
        *self.usage.lock()
    }

    /// Holds room for `rings` more rings and `memory` more bytes, if the totals stay within `most`.
    pub fn reserve(&self, rings: usize, memory: u64, most: (usize, u64)) -> Option<Reservation<'_>> {
        let mut usage = self.usage.lock();
        if (rings > 0 && usage.rings + rings > most.0) || (memory > 0 && usage.memory + memory > most.1) {
            return None;
        }
        let held = Usage { rings, memory, fingerprint: 0 };
        usage.add(held);
        Some(Reservation { published: self, held })
    }

    /// Sets or removes rings, all in one step as readers see it.
    pub fn replace(&self, changes: impl IntoIterator<Item = (Arc<str>, Option<Entry>)>) {
        let mut usage = self.usage.lock();
        let before = self.rings.load_full();
        let empty = || Rings::new_with_hasher_and_ptr_kind(RandomState::default());
        let mut rings = before.as_deref().cloned().unwrap_or_else(empty);
        for (name, entry) in changes {
            usage.subtract(rings.get(&name).map(Usage::of).unwrap_or_default());
            match entry {
                Some(entry) => {
                    usage.add(Usage::of(&entry));
                    rings.insert_mut(name, entry);
                }
                None => drop(rings.remove_mut(&name)),
            }
        }
        self.rings.store(Some(Arc::new(rings)));
        // The old ring is freed as `before` goes, and that needs no lock.
        drop(usage);
    }
}
