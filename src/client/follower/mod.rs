//! A follower keeps its own copies of rings, and answers from them in-process.

mod answers;
mod copies;
mod feed;
mod live_ring;
mod reports;
mod upkeep;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub use answers::{Holders, LookupError};
pub use live_ring::{Answer, LiveRing};

use super::{Client, Error, Result};
use crate::catalog::{self, Catalog, Selection};
use crate::rules::{check_follower_id, check_ring_name, check_ring_pattern};
use crate::wire::{DEFAULT_LEASE_SECONDS, FollowerKind, MAX_LEASE_SECONDS};
use copies::Copies;
use reports::Reports;
use upkeep::{Progress, Upkeep};

/// Follows rings in the background. Lookups never wait for it, and go on while every server is away.
///
/// Dropping it stops the following, and its rings then keep their last versions. [`Follower::close`]
/// also tells the service.
///
/// ```
/// use ringway::client::{Change, Client, WriteOptions};
///
/// # ringway::cli::with_example_server(async |url| {
/// # let folder = tempfile::tempdir()?;
/// let client = Client::builder(url).build()?;
/// let write = async |ids: &[&str]| client.ring("cache").apply(&Change::list(ids.iter().copied()), &WriteOptions::default()).await;
/// write(&["cache-a", "cache-b", "cache-c"]).await?;
///
/// let follower = client.follower().cache_dir(folder.path()).start()?;
/// let cache = follower.ring("cache").await?;
/// assert_eq!(&*cache.lookup(b"user:42")?.nodes.id, "cache-c");
///
/// let version = write(&["cache-a", "cache-b"]).await?;
/// cache.reaching(version).await?;
/// assert_eq!(&*cache.lookup(b"user:42")?.nodes.id, "cache-a");
/// follower.close().await;
/// # Ok(())
/// # }).unwrap();
/// ```
pub struct Follower {
    client: Client,
    catalog: Arc<Catalog>,
    /// `None` if it does not report.
    reports: Option<Reports>,
    /// Names and patterns. It only grows.
    wanted: watch::Sender<Vec<String>>,
    progress: watch::Receiver<Progress>,
    copies: Option<Arc<Copies>>,
    tasks: Vec<AbortOnDropHandle<()>>,
}

/// The settings of a [`Follower`].
pub struct FollowerBuilder {
    client: Client,
    catalog: Arc<Catalog>,
    rings: Vec<String>,
    cache_dir: Option<PathBuf>,
    id: Option<String>,
    kind: FollowerKind,
    lease_seconds: u32,
}

impl Client {
    /// Begins to set up a follower of these servers. A read token is enough.
    pub fn follower(&self) -> FollowerBuilder {
        FollowerBuilder {
            client: self.clone(),
            catalog: Catalog::new(),
            rings: Vec::new(),
            cache_dir: None,
            id: Some(catalog::new_follower_id()),
            kind: FollowerKind::Library,
            lease_seconds: DEFAULT_LEASE_SECONDS,
        }
    }
}

impl FollowerBuilder {
    /// Follows these rings from the start, whenever they exist. In a name, `*` stands for any text.
    pub fn rings(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        FollowerBuilder { rings: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Keeps each version in this folder, and starts from there if no server answers.
    pub fn cache_dir(self, folder: impl Into<PathBuf>) -> Self {
        FollowerBuilder { cache_dir: Some(folder.into()), ..self }
    }

    /// The id to be listed under among a ring's followers, or `None` not to be listed, and so not to answer
    /// `holders`. By default it is made of the host, the process and a random part.
    pub fn id(self, id: Option<String>) -> Self {
        FollowerBuilder { id, ..self }
    }

    /// What it is listed as; a library by default.
    pub fn kind(self, kind: FollowerKind) -> Self {
        FollowerBuilder { kind, ..self }
    }

    /// For how long it stays listed after its last report; 300 by default.
    pub fn lease_seconds(self, lease_seconds: u32) -> Self {
        FollowerBuilder { lease_seconds, ..self }
    }

    /// Keeps this catalog current, going on from the rings that it has.
    #[doc(hidden)]
    pub fn filling(self, catalog: Arc<Catalog>) -> Self {
        FollowerBuilder { catalog, ..self }
    }

    /// Starts following, on the present tokio runtime.
    pub fn start(self) -> Result<Follower> {
        let FollowerBuilder { client, catalog, rings, cache_dir, id, kind, lease_seconds } = self;
        let runtime = tokio::runtime::Handle::try_current().map_err(setup)?;
        rings.iter().try_for_each(|pattern| check_ring_pattern(pattern)).map_err(setup)?;
        id.as_deref().map(check_follower_id).transpose().map_err(setup)?;
        if !(1..=MAX_LEASE_SECONDS).contains(&lease_seconds) {
            return Err(setup(format!("the lease must be from 1 to {MAX_LEASE_SECONDS} seconds")));
        }
        let reports = id.map(|id| Reports::new(client.clone(), id, kind, lease_seconds)).transpose()?;
        let copies = cache_dir.map(|folder| Copies::open(folder, &client, catalog.clone())).transpose()?;
        let ((wanted, wanted_seen), (progress, progress_seen)) =
            (watch::channel(rings), watch::channel(Progress::default()));

        let upkeep = Upkeep::new(client.clone(), catalog.clone(), copies.clone(), wanted_seen, progress);
        let mut tasks = vec![runtime.spawn(upkeep.run())];
        tasks.extend(copies.clone().map(|copies| runtime.spawn(copies.keep_saving())));
        tasks.extend(reports.clone().map(|reports| runtime.spawn(reports.keep_sending(catalog.clone()))));
        let tasks = tasks.into_iter().map(AbortOnDropHandle::new).collect();
        Ok(Follower { client, catalog, reports, wanted, progress: progress_seen, copies, tasks })
    }
}

impl Follower {
    /// A ring, which is followed from now on. This waits for its first copy, from a server or else from disk.
    ///
    /// It fails if the ring does not exist, or if there is no copy and every server has failed. The
    /// ring is followed all the same, so a later call may succeed.
    pub async fn ring(&self, name: &str) -> Result<LiveRing> {
        check_ring_name(name).map_err(setup)?;
        self.wanted.send_if_modified(|wanted| {
            let is_new = !Selection::new(&*wanted).contains(name);
            wanted.extend(is_new.then(|| name.to_owned()));
            is_new
        });
        self.first_copy(name).await?;
        // A short program may exit before the copy would otherwise be saved.
        if let Some(copies) = &self.copies {
            copies.save_one(name).await;
        }
        // So that `holders` answers from the first call.
        if let Ok(snapshot) = self.catalog.get(name)
            && self.reports.is_some()
            && !self.catalog.is_partial()
        {
            snapshot.lease.first_report().await;
        }
        Ok(LiveRing::new(self.catalog.clone(), name))
    }

    async fn first_copy(&self, name: &str) -> Result<()> {
        let needed = self.wanted.borrow().len();
        let mut progress = self.progress.clone();
        loop {
            let Progress { covered, failure } = progress.borrow_and_update().clone();
            match (self.catalog.get(name), failure) {
                (Ok(_), _) => return Ok(()),
                (Err(unreadable @ catalog::Error::Unreadable(..)), _) => return Err(setup(unreadable)),
                _ if covered < needed => {}
                (_, Some(failure)) => return Err(failure),
                // The feed leaves out a ring that is missing and one that is forbidden alike. Asking tells which.
                (_, None) => drop(self.client.ring(name).read(None).await?),
            }
            progress.changed().await.map_err(setup)?;
        }
    }

    /// Waits for the first copies of the rings that it was started with, from a server or else from
    /// disk. It fails if every server has failed, even if there are copies to answer from meanwhile.
    pub async fn first_attempt(&self) -> Result<()> {
        let needed = self.wanted.borrow().len();
        let mut progress = self.progress.clone();
        let attempted = progress.wait_for(|progress| progress.covered >= needed).await.map_err(setup)?;
        attempted.failure.clone().map_or(Ok(()), Err)
    }

    /// All its rings, for serving them or for subscribing to their changes.
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// Why no server is being followed, if none is.
    pub fn failure(&self) -> Option<Error> {
        self.progress.borrow().failure.clone()
    }

    /// Stops following, saves its copies, and takes itself off the lists of followers.
    pub async fn close(self) {
        for task in self.tasks {
            task.abort();
            _ = task.await;
        }
        self.catalog.end_leases();
        if let Some(copies) = self.copies {
            copies.save().await;
        }
        if let Some(reports) = self.reports {
            reports.say_goodbye().await;
        }
    }
}

fn setup(problem: impl ToString) -> Error {
    Error::Setup(problem.to_string())
}
