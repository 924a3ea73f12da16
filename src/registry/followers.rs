//! The record of who holds which version, this replica included.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep, timeout};

use super::batcher::Batcher;
use super::places::Places;
use super::{Author, Result, Shared};
use crate::catalog::{Holdings, Receipt};
use crate::ring::LATEST_FORMAT;
use crate::rules::handoff;
use crate::store::{FollowerCount, Holder, LastReport, Place, Report, kind};

/// Under SQLite a batch holds up every other write, so it is kept short.
const MOST_REPORTS: usize = 500;
const SWEEP_EVERY: Duration = Duration::from_millis(500);
/// Longer than a report that its sender has given up on can still be on its way.
const GOODBYE_KEPT_FOR: Duration = Duration::from_secs(60);

/// By the key of each follower whose report was accepted: its number, and the rings in which it is behind.
type Accepted = HashMap<String, (u32, Vec<String>)>;

pub struct Followers {
    shared: Arc<Shared>,
    batcher: Batcher<Report, Accepted>,
    places: Places,
    counts: tokio::sync::Mutex<Option<(Instant, Arc<[FollowerCount]>)>>,
}

/// Who a report or a goodbye is from.
pub struct Sender<'a> {
    pub id: &'a str,
    /// The name of its token.
    pub token: &'a str,
    /// Followers of release 0.2.0 have none.
    pub secret: Option<&'a [u8]>,
    /// The server has other tokens, which must be left some of the places.
    pub shares_places: bool,
}

/// What a follower says of itself in each report.
pub struct Terms {
    pub kind: &'static str,
    pub lease: Duration,
    pub format: i64,
}

impl Sender<'_> {
    /// The key of its row. With a secret, nobody else can name that row, whatever id they give.
    fn key(&self) -> String {
        let digest = |secret| Sha256::new().chain_update(self.id).chain_update([0]).chain_update(secret).finalize();
        self.secret.map_or_else(|| self.id.to_owned(), |secret| hex::encode(&digest(secret)[..16]))
    }

    fn report(&self, Terms { kind, lease, format }: Terms, Holdings { number, since, rings }: Holdings) -> Report {
        let rings = rings.into_iter().map(|(ring, held)| (ring, (held.version, held.digest))).collect();
        let name = self.secret.map(|_| self.id.to_owned());
        Report { key: self.key(), name, kind, reporter: self.token.to_owned(), lease, format, number, since, rings }
    }
}

impl Followers {
    pub(super) fn new(shared: Arc<Shared>) -> Followers {
        let (batcher, places) = (Batcher::new(MOST_REPORTS), Places::new(shared.config.max_followers));
        Followers { shared, batcher, places, counts: tokio::sync::Mutex::default() }
    }

    /// It is not accepted if a complete report is needed, if a later one has come first, or if the id is another token's.
    pub async fn report(&self, sender: &Sender<'_>, terms: Terms, holdings: Holdings) -> Result<Receipt> {
        let report = sender.report(terms, holdings);
        let (key, number) = (report.key.clone(), report.number);
        let (store, wanted) = (&self.shared.store, (report.since.is_none().into(), report.rings.len()));
        let _admission = match report.kind {
            kind::REPLICA => None,
            _ => Some(self.places.admit(store, &key, sender.token, sender.shares_places, wanted).await?),
        };
        Ok(match self.batcher.submit(report).await?.get(&key) {
            Some((accepted, behind)) if *accepted == number => Receipt { is_accepted: true, behind: behind.clone() },
            _ => Receipt::default(),
        })
    }

    /// Unlists a follower that is stopping. Its goodbye is its last report, so none that comes late can list it again.
    pub async fn take_goodbye(&self, sender: &Sender<'_>) -> Result<()> {
        if sender.secret.is_none() || !self.places.admit_goodbye() {
            return Ok(self.shared.store.remove_follower(&sender.key(), sender.token).await?);
        }
        self.batcher.submit(goodbye_of(sender)).await.map(drop)
    }

    /// The same for this replica, once it has stopped taking reports.
    pub(super) async fn leave(&self) -> Result<()> {
        self.commit(vec![goodbye_of(&self.own_sender())]).await.map(drop)
    }

    pub async fn of(&self, ring: &str) -> Result<Vec<Holder>> {
        Ok(self.shared.store.holders(ring).await?)
    }

    pub async fn all(&self) -> Result<Vec<Place>> {
        Ok(self.shared.store.places().await?)
    }

    /// Forgets a follower of `ring`, in that and each other ring that `may_touch`. Returns false if there is none.
    pub async fn forget(&self, ring: &str, id: &str, by: &Author, may_touch: impl Fn(&str) -> bool) -> Result<bool> {
        let store = &self.shared.store;
        let mut namesakes = store.holders(ring).await?;
        namesakes.retain(|follower| follower.id == id);
        for Holder { key, .. } in &namesakes {
            let mut rings = store.rings_held_by(key).await?;
            rings.retain(|ring| may_touch(ring));
            store.forget_holdings(key, &rings).await?;
            tracing::info!(ring, follower = id, by = &*by.name, "follower forgotten");
        }
        Ok(!namesakes.is_empty())
    }

    /// Forgets the followers that have the id and the token, where those are given, and frees their places.
    pub async fn purge(&self, id: Option<&str>, token: Option<&str>, by: &Author) -> Result<usize> {
        let count = self.shared.store.purge_followers(id, token).await?;
        tracing::info!(follower = id, token, count, by = &*by.name, "followers purged");
        Ok(count)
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

    /// Commits reports, makes this replica's own, and removes the followers whose leases have run out, for ever.
    pub(super) async fn run(&self) {
        let lease = self.shared.config.lease;
        let report_own = |holdings| async {
            let terms = Terms { kind: kind::REPLICA, lease, format: LATEST_FORMAT };
            self.report(&self.own_sender(), terms, holdings).await.ok()
        };
        tokio::join!(
            self.batcher.run(|batch| self.commit(batch)),
            self.shared.catalog.keep_reporting(lease, report_own),
            self.keep_sweeping()
        );
    }

    pub(super) async fn recount(&self) -> Result<()> {
        self.places.recount(&self.shared.store).await
    }

    fn own_sender(&self) -> Sender<'_> {
        // No caller can give the empty secret. It puts the reports in order.
        Sender { id: &self.shared.id, token: Author::SERVICE, secret: Some(&[]), shares_places: false }
    }

    /// A lease has run out once this replica has seen the same last report for that long, on its own clock.
    async fn keep_sweeping(&self) {
        let mut first_seen = HashMap::<LastReport, Instant>::default();
        loop {
            sleep(SWEEP_EVERY).await;
            let Ok(quiet) = self.shared.store.quiet_followers().await else { continue };
            let (earlier, mut lapsed) = (std::mem::take(&mut first_seen), Vec::new());
            for (report, lease) in quiet {
                let since = earlier.get(&report).copied().unwrap_or_else(Instant::now);
                lapsed.extend((since.elapsed() > lease && lapsed.len() < MOST_REPORTS).then(|| report.clone()));
                first_seen.insert(report, since);
            }
            if !lapsed.is_empty() {
                _ = self.shared.store.remove_silent_followers(&lapsed).await;
            }
        }
    }

    async fn commit(&self, mut batch: Vec<Report>) -> Result<Accepted> {
        // Of two from one follower, the later counts. Only those that have a name number them in order.
        batch.sort_by_key(|report| report.name.as_ref().map(|_| report.number));
        let latest: HashMap<&str, &Report> = batch.iter().map(|report| (report.key.as_str(), report)).collect();
        let accepted = self.shared.store.report(&Vec::from_iter(latest.values().copied())).await?;
        let holdings = self.shared.store.phased_holdings(accepted.keys().map(String::as_str)).await?;
        let numbered =
            |(key, unknown): (String, _)| latest.get(key.as_str()).map(|report| (key, (report.number, unknown)));
        let mut accepted: Accepted = accepted.into_iter().filter_map(numbered).collect();
        for holding in holdings.into_iter().filter(|ring| handoff::is_behind(ring.held, ring.since, ring.current)) {
            accepted.entry(holding.follower).and_modify(|(_, behind)| behind.push(holding.ring));
        }
        Ok(accepted)
    }
}

fn goodbye_of(sender: &Sender) -> Report {
    let terms = Terms { kind: kind::LEFT, lease: GOODBYE_KEPT_FOR, format: LATEST_FORMAT };
    sender.report(terms, Holdings { number: u32::MAX, since: None, rings: Default::default() })
}
