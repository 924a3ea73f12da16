//! Keeps a catalog equal to a server's: chooses the server, applies its feed, and falls back on disk.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::copies::{Copies, Copy};
use super::feed::{Feed, lost};
use crate::catalog::{Catalog, Entry, FRESH_FOR, Selection, Snapshot};
use crate::client::server::Server;
use crate::client::{Client, Error, Result};
use crate::ring::{Head, Record, Unreadable};
use crate::wire::{Code, FeedLine, FeedRequest, Problem, RingChange, VersionId, WholeRing};

/// How long the servers get before the copies on disk are used.
const DISK_AFTER: Duration = Duration::from_secs(2);
const LONGEST_LAG: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Progress {
    /// How many of the wanted names have been asked for, with success or from every server.
    pub covered: usize,
    /// Why no server is being followed.
    pub failure: Option<Error>,
}

pub struct Upkeep {
    client: Client,
    catalog: Arc<Catalog>,
    copies: Option<Arc<Copies>>,
    wanted: watch::Receiver<Vec<String>>,
    progress: watch::Sender<Progress>,
    /// Copies from disk, held back while a server may yet have something newer.
    held_back: Mutex<HashMap<Arc<str>, Copy>>,
    /// Rings to ask for whole, since what we have of them leads nowhere.
    mistrusted: Mutex<HashSet<Arc<str>>>,
}

/// The rings of one batch of the feed. They are published together.
type Batch = HashMap<Arc<str>, Option<Entry>>;

impl Upkeep {
    pub fn new(
        client: Client,
        catalog: Arc<Catalog>,
        copies: Option<Arc<Copies>>,
        wanted: watch::Receiver<Vec<String>>,
        progress: watch::Sender<Progress>,
    ) -> Upkeep {
        Upkeep { client, catalog, copies, wanted, progress, held_back: Mutex::default(), mistrusted: Mutex::default() }
    }

    pub async fn run(self) {
        let (mut wanted, mut searched) = (self.wanted.clone(), 0);
        loop {
            let rings = wanted.borrow_and_update().clone();
            if let Some(copies) = &self.copies {
                let found = copies.load(Selection::new(&rings[searched..])).await.into_iter();
                self.held_back.lock().extend(found.filter(|(name, _)| self.catalog.head(name).is_none()));
                searched = rings.len();
            }
            let fall_back = async {
                sleep(DISK_AFTER).await;
                self.use_disk();
            };
            tokio::select! {
                _ = async { tokio::join!(self.follow_any(&rings), fall_back) } => {}
                changed = wanted.changed() => if changed.is_err() { return },
            }
        }
    }

    /// Follows one server after another, for ever.
    async fn follow_any(&self, rings: &[String]) {
        if rings.is_empty() {
            return std::future::pending().await;
        }
        let servers = &self.client.servers;
        let (mut pause, mut failures, mut number) = (FIRST_PAUSE, 0, self.client.preferred.load(Relaxed));
        loop {
            let mut has_worked = false;
            let Err(error) = self.follow(number, rings, &mut has_worked).await else { continue };
            number = (number + 1) % servers.len();
            if has_worked {
                tracing::info!(%error, "lost the feed");
                (pause, failures) = (FIRST_PAUSE, 0);
            } else {
                failures += 1;
                if failures % servers.len() != 0 {
                    continue;
                }
                self.use_disk();
                let last = self.progress.send_replace(Progress { covered: rings.len(), failure: Some(error.clone()) });
                if last.failure.is_none_or(|last| last.code() != error.code()) {
                    tracing::warn!(%error, "no server can be followed; lookups go on from the copies that are held");
                }
                pause = LONGEST_PAUSE.min(2 * pause);
            }
            // At random, so that a whole fleet does not come back at once.
            sleep(pause.mul_f64(fastrand::f64())).await;
        }
    }

    /// Returns `Ok` to open the feed again at once, for a ring that is needed whole, or to skip a backlog.
    async fn follow(&self, number: usize, rings: &[String], has_worked: &mut bool) -> Result<()> {
        let (server, asked) = (&self.client.servers[number], Instant::now());
        let mut feed =
            Feed::open(server, &FeedRequest { rings: Some(rings.to_vec()), held: Some(self.held()) }).await?;
        // A stale server is worth hearing only if it knows more than we do.
        if let Some(theirs) = feed.staleness().filter(|&theirs| self.staleness().is_some_and(|ours| ours <= theirs)) {
            return Err(stale(server, theirs));
        }
        let (mut batch, opened) = (Batch::default(), Instant::now());
        loop {
            let FeedLine { whole, change, deleted, unreadable, current, open_for } = feed.next().await?;
            if let Some(whole) = whole {
                self.take_whole(server, whole, &mut batch).await?;
            } else if let Some(change) = change {
                if !self.take_change(server, change, &mut batch).await? {
                    return Ok(());
                }
            } else if let Some(name) = deleted {
                tracing::info!(ring = name, "dropping a ring that was deleted, or that the token no longer covers");
                batch.insert(name.into(), None);
            } else if let Some(name) = unreadable {
                self.keep_last(
                    name.into(),
                    Head { ring_id: 0, version: 0, digest: 0 },
                    Unreadable::Unconfirmed,
                    &mut batch,
                );
            } else if let Some(millis) = current {
                let age = Duration::from_millis(millis);
                // The line may have waited in buffers, behind versions that we were slow to build.
                let lag = opened.elapsed().saturating_sub(open_for.map_or(Duration::MAX, Duration::from_millis));
                // A server that merely lags catches up. One whose store was rewound goes on saying the same.
                let may_lag = age > asked.elapsed() && self.goes_back(&batch);
                if !may_lag {
                    self.publish(std::mem::take(&mut batch), age.saturating_add(lag));
                }
                if age > FRESH_FOR {
                    return Err(stale(server, age));
                }
                if may_lag {
                    continue;
                }
                if !std::mem::replace(has_worked, true) {
                    tracing::info!(server = server.name, "following");
                }
                self.client.preferred.store(number, Relaxed);
                self.progress.send_replace(Progress { covered: rings.len(), failure: None });
                if lag > LONGEST_LAG {
                    return Ok(());
                }
            }
        }
    }

    async fn take_whole(&self, server: &Server, whole: WholeRing, batch: &mut Batch) -> Result<()> {
        let (name, head) = (Arc::<str>::from(whole.name.as_str()), whole.id.into());
        let (named, related) = (name.clone(), self.latest(&name, batch));
        match off_thread(server, move || Snapshot::decode(named, &whole.record(), related.as_deref())).await? {
            Ok(snapshot) => drop(batch.insert(name, Some(snapshot.into()))),
            Err(cause) => self.keep_last(name, head, cause, batch),
        }
        Ok(())
    }

    /// Returns false if the change did not lead to the version that it names.
    async fn take_change(
        &self,
        server: &Server,
        RingChange { name, to, edits }: RingChange,
        batch: &mut Batch,
    ) -> Result<bool> {
        let name = Arc::<str>::from(name);
        let base = self.latest(&name, batch);
        let apply = move || {
            let base = base?;
            let definition = edits.iter().try_fold(base.definition().clone(), |before, edit| edit.apply(&before))?;
            let head = Record::encode(to.ring_id, to.version, &definition).ok()?.head;
            (head == to.into()).then(|| Arc::new(Snapshot::build(base.name.clone(), head, definition, Some(&base))))
        };
        let Some(snapshot) = off_thread(server, apply).await? else {
            tracing::debug!(ring = &*name, "a change did not lead to its digest; fetching the whole ring");
            self.mistrusted.lock().insert(name);
            return Ok(false);
        };
        batch.insert(name, Some(snapshot.into()));
        Ok(true)
    }

    /// Goes on answering from the last version that could be read, and has those answers say that they are stale.
    fn keep_last(&self, name: Arc<str>, head: Head, cause: Unreadable, batch: &mut Batch) {
        let last = self.latest(&name, batch);
        if last.as_ref().is_none_or(|last| last.outdated_since.set(Instant::now()).is_ok()) {
            let kept = last.as_ref().map(|last| last.head.version);
            tracing::error!(ring = &*name, %cause, kept, "cannot keep the ring current");
        }
        batch.insert(name, Some(last.map_or(Entry { head, snapshot: Err(cause) }, Entry::from)));
    }

    /// Whether a batch would take away a ring that is being answered from, or lower its version.
    fn goes_back(&self, batch: &Batch) -> bool {
        batch.iter().any(|(name, entry)| {
            self.catalog
                .head(name)
                .is_some_and(|held| entry.as_ref().is_none_or(|entry| entry.head.version < held.version))
        })
    }

    fn publish(&self, batch: Batch, age: Duration) {
        let mut mistrusted = self.mistrusted.lock();
        for (name, entry) in &batch {
            let is_current =
                |entry: &Entry| entry.snapshot.as_ref().is_ok_and(|snapshot| snapshot.outdated_since.get().is_none());
            if entry.as_ref().is_none_or(is_current) {
                mistrusted.remove(name)
            } else {
                mistrusted.insert(name.clone())
            };
        }
        // The server has said nothing of the other copies from disk, so they are current.
        let mut rings: Batch =
            self.held_back.lock().drain().map(|(name, copy)| (name, Some(copy.snapshot.into()))).collect();
        rings.extend(batch);
        // Before the rings, so that whoever they wake finds them confirmed.
        self.catalog.confirm(age);
        self.catalog.set_partial(false);
        if !rings.is_empty() || !self.catalog.is_loaded() {
            self.catalog.publish(rings);
        }
    }

    fn use_disk(&self) {
        let Some(age) = self.staleness().filter(|_| !self.held_back.lock().is_empty()) else { return };
        let copies = std::mem::take(&mut *self.held_back.lock());
        tracing::warn!(rings = copies.len(), age_seconds = age.as_secs(), "answering from the copies on disk");
        self.catalog.set_partial(true);
        self.catalog.confirm(age);
        self.catalog.publish(copies.into_iter().map(|(name, copy)| (name, Some(copy.snapshot.into()))));
        self.progress.send_modify(|_| {});
    }

    /// The age of the oldest thing that we hold, if we hold anything.
    fn staleness(&self) -> Option<Duration> {
        let published = self.catalog.is_loaded().then(|| self.catalog.staleness(Instant::now()));
        self.held_back.lock().values().map(Copy::age).chain(published).max()
    }

    fn latest(&self, name: &str, batch: &Batch) -> Option<Arc<Snapshot>> {
        match batch.get(name) {
            Some(entry) => entry.clone()?.snapshot.ok(),
            None => self.catalog.get(name).ok().or_else(|| Some(self.held_back.lock().get(name)?.snapshot.clone())),
        }
    }

    fn held(&self) -> std::collections::BTreeMap<String, VersionId> {
        let mut heads = self.catalog.heads();
        heads.extend(self.held_back.lock().iter().map(|(name, copy)| (name.clone(), copy.snapshot.head)));
        // Named with no digest, a ring is sent whole, or else said to be deleted.
        let mistrusted = self.mistrusted.lock();
        let id = |name: &str, head: Head| if mistrusted.contains(name) { Head { digest: 0, ..head } } else { head };
        heads.into_iter().map(|(name, head)| (name.to_string(), id(&name, head).into())).collect()
    }
}

fn stale(server: &Server, age: Duration) -> Error {
    Problem::new(Code::ReplicaBehind, format!("{} has itself been stale for {} s", server.name, age.as_secs())).into()
}

/// A build can take long, and lookups may share this thread.
async fn off_thread<T: Send + 'static>(server: &Server, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| lost(server, &format!("its ring could not be built: {error}")))
}
