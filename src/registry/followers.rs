//! The record of who holds which version, this replica included.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::batcher::Batcher;
use super::{Author, Error, Result, Shared};
use crate::catalog::{Holdings, Receipt};
use crate::rules::handoff;
use crate::store::{FollowerCount, Holder, Report};

/// Under SQLite a batch holds up every other write, so it is kept short.
const MOST_REPORTS: usize = 500;
/// On average. It bounds the rows that followers of very many rings can make.
const RINGS_PER_FOLLOWER: usize = 50;
pub const REPLICA: &str = "replica";

/// By the id of each follower whose report was accepted: its number, and the rings in which it is behind.
type Accepted = HashMap<String, (u32, Vec<String>)>;

pub struct Followers {
    shared: Arc<Shared>,
    batcher: Batcher<Report, Accepted>,
    /// At least how many followers and holdings the store has, but for what other replicas have
    /// added since the last count.
    totals: Mutex<(usize, usize)>,
    counts: tokio::sync::Mutex<Option<(Instant, Arc<[FollowerCount]>)>>,
}

impl Followers {
    pub(super) fn new(shared: Arc<Shared>) -> Followers {
        let batcher = Batcher::new(MOST_REPORTS);
        Followers { shared, batcher, totals: Mutex::default(), counts: tokio::sync::Mutex::default() }
    }

    /// It is not accepted if a complete report is needed, or the id is another token's.
    pub async fn report(
        &self,
        id: &str,
        kind: &'static str,
        by: &Author,
        lease: Duration,
        holdings: Holdings,
    ) -> Result<Receipt> {
        let Holdings { number, since, rings } = holdings;
        if kind != REPLICA {
            self.admit(id, since.is_none(), rings.len()).await?;
        }
        let report = Report { id: id.to_owned(), kind, reporter: by.name.to_string(), lease, number, since, rings };
        Ok(match self.batcher.submit(report).await?.get(id) {
            Some((accepted, behind)) if *accepted == number => Receipt { is_accepted: true, behind: behind.clone() },
            _ => Receipt::default(),
        })
    }

    /// The followers of a ring whose leases still run.
    pub async fn of(&self, ring: &str) -> Result<Vec<Holder>> {
        Ok(self.shared.store.holders(ring).await?)
    }

    /// Forgets a follower of `ring`, in that and each other ring that `may_touch`. Returns false if there is none.
    pub async fn forget(&self, ring: &str, id: &str, by: &Author, may_touch: impl Fn(&str) -> bool) -> Result<bool> {
        let mut rings = self.shared.store.rings_held_by(id).await?;
        if !rings.iter().any(|held| held == ring) {
            return Ok(false);
        }
        rings.retain(|ring| may_touch(ring));
        self.shared.store.forget_holdings(id, &rings).await?;
        tracing::info!(ring, follower = id, by = &*by.name, "follower forgotten");
        Ok(true)
    }

    /// Removes a follower that is stopping.
    pub async fn remove(&self, id: &str, by: &Author) -> Result<()> {
        Ok(self.shared.store.remove_follower(id, &by.name).await?)
    }

    /// The followers of all rings, counted at most a second ago. A scrape must not wait for a store
    /// that is away, so there are then none.
    pub async fn counts(&self) -> Arc<[FollowerCount]> {
        let count = async {
            let mut cached = self.counts.lock().await;
            if cached.as_ref().is_none_or(|(at, _)| at.elapsed() > Duration::from_secs(1)) {
                *cached = Some((Instant::now(), self.shared.store.follower_counts().await.ok()?.into()));
            }
            cached.as_ref().map(|(_, counts)| counts.clone())
        };
        if self.shared.catalog.staleness(Instant::now()) > Duration::from_secs(2) {
            return Arc::default();
        }
        timeout(Duration::from_millis(500), count).await.ok().flatten().unwrap_or_default()
    }

    /// Commits reports, and makes this replica's own, for ever.
    pub(super) async fn run(&self) {
        let (lease, service) = (self.shared.config.lease, Author::service());
        let report_own =
            |holdings| async { self.report(&self.shared.id, REPLICA, &service, lease, holdings).await.ok() };
        tokio::join!(
            self.batcher.run(|batch| self.commit(batch)),
            self.shared.catalog.keep_reporting(lease, report_own)
        );
    }

    pub(super) async fn recount(&self) -> Result<()> {
        let (followers, holdings) = self.shared.store.follower_totals().await?;
        *self.totals.lock() = (followers as usize, holdings as usize);
        Ok(())
    }

    /// Counting takes a while, so each report is taken to be all new until that would pass a limit.
    async fn admit(&self, id: &str, is_complete: bool, rings: usize) -> Result<()> {
        let most = self.shared.config.max_followers;
        let try_adding = |followers: usize, holdings: usize| {
            let mut totals = self.totals.lock();
            let sum = (totals.0 + followers, totals.1 + holdings);
            let fits = (followers == 0 || sum.0 <= most) && (holdings == 0 || sum.1 <= most * RINGS_PER_FOLLOWER);
            fits.then(|| *totals = sum).is_some()
        };
        if try_adding(is_complete.into(), rings) {
            return Ok(());
        }
        self.recount().await?;
        // One that is listed already may go on reporting what it holds.
        let held = self.shared.store.rings_held_by(id).await?.len();
        let (new_followers, new_rings) =
            if is_complete { (usize::from(held == 0), rings.saturating_sub(held)) } else { (0, rings) };
        try_adding(new_followers, new_rings).then_some(()).ok_or(Error::TooManyFollowers(most))
    }

    async fn commit(&self, batch: Vec<Report>) -> Result<Accepted> {
        // Of two from one follower, the later counts.
        let latest: HashMap<&str, &Report> = batch.iter().map(|report| (report.id.as_str(), report)).collect();
        let accepted = self.shared.store.report(&Vec::from_iter(latest.values().copied())).await?;
        let numbered = |id: String| latest.get(id.as_str()).map(|report| (id, (report.number, Vec::new())));
        let holdings = self.shared.store.phased_holdings(accepted.iter().map(String::as_str)).await?;
        let mut accepted: Accepted = accepted.into_iter().filter_map(numbered).collect();
        for holding in holdings.into_iter().filter(|ring| handoff::is_behind(ring.held, ring.since, ring.current)) {
            accepted.entry(holding.follower).and_modify(|(_, behind)| behind.push(holding.ring));
        }
        Ok(accepted)
    }
}
