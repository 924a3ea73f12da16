//! The followers that are listed, and taking them off the list.
//!
//! A follower counts until its row is removed. The database's clock never decides that, since it can jump.

use std::time::Duration;

use super::Value::{Integer, Text};
use super::reports::{HELD_VERSION, PROVEN_VERSION, RELEASE};
use super::{Location, Query, Result, Store, Transaction, query};
use crate::ring::LATEST_FORMAT;

/// The kinds of follower that the service itself treats apart.
pub mod kind {
    pub const REPLICA: &str = "replica";
    pub const EXPORT: &str = "export";
    /// One that has said goodbye. Its row stays for a while, so that a late report cannot list it again.
    pub const LEFT: &str = "left";
    /// Stands for the followers of a store that was backed up, whose leases may still run.
    pub const RESTORE: &str = "restore";
}
use kind::{EXPORT, LEFT, REPLICA, RESTORE};

const LISTED_ID: &str = "COALESCE(NULLIF(followers.name, ''), followers.id)";

/// A follower of one ring.
pub struct Holder {
    pub key: String,
    pub id: String,
    pub kind: String,
    /// As it was reported.
    pub version: u64,
    /// The same, or 0 if the ring has no such version with the digest that was reported.
    pub proven_version: u64,
    pub silence: Duration,
}

/// A follower of any rings.
pub struct Place {
    pub id: String,
    pub kind: String,
    pub reporter: String,
    pub rings: u64,
    pub lease: Duration,
    pub silence: Duration,
}

/// The followers of one kind of one ring.
pub struct FollowerCount {
    pub ring: String,
    pub kind: String,
    pub all: i64,
    /// Those that hold another version than the present one.
    pub behind: i64,
}

/// A follower's key, with the number and the time of its last report.
pub type LastReport = (String, i64, i64);

fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.max(0) as u64)
}

impl Store {
    /// The followers of a ring, by id.
    pub async fn holders(&self, ring: &str) -> Result<Vec<Holder>> {
        let sql = format!(
            "SELECT followers.id, {LISTED_ID}, followers.kind, holdings.version, {PROVEN_VERSION}, {} - seen
             FROM holdings JOIN followers ON followers.id = follower JOIN rings ON rings.name = ring {HELD_VERSION}
             WHERE ring = $1 ORDER BY 2",
            self.clock()
        );
        let rows: Vec<(String, String, String, i64, i64, i64)> =
            self.step(query(sql).bind(ring).all(&self.readers)).await?;
        let holder = |(key, id, kind, version, proven, silence)| Holder {
            key,
            id,
            kind,
            version: version as u64,
            proven_version: proven as u64,
            silence: duration(silence),
        };
        Ok(rows.into_iter().map(holder).collect())
    }

    /// The id, kind and format of a ring's exports and of its followers of earlier releases. For a ring that is
    /// to be created, those are the replicas and sidecars, which take up new rings by themselves.
    pub async fn followers_to_heed(&self, ring: &str, is_new: bool) -> Result<Vec<(String, String, i64)>> {
        let sql = format!(
            "SELECT {LISTED_ID}, kind, format FROM followers WHERE (format < {LATEST_FORMAT} OR kind = '{EXPORT}')
             AND (id IN (SELECT follower FROM holdings WHERE ring = $1) OR ($2 = 1 AND kind IN ('{REPLICA}', 'sidecar')))
             ORDER BY 1"
        );
        self.step(query(sql).bind(ring).bind(i64::from(is_new)).all(&self.readers)).await
    }

    /// Every follower, by token and then by id.
    pub async fn places(&self) -> Result<Vec<Place>> {
        let sql = format!(
            "SELECT {LISTED_ID}, kind, reporter, (SELECT COUNT(*) FROM holdings WHERE follower = id), lease, {} - seen
             FROM followers WHERE kind <> '{LEFT}' ORDER BY 3, 1",
            self.clock()
        );
        let rows: Vec<(String, String, String, i64, i64, i64)> = self.step(query(sql).all(&self.readers)).await?;
        let place = |(id, kind, reporter, rings, lease, silence)| Place {
            id,
            kind,
            reporter,
            rings: rings as u64,
            lease: duration(lease),
            silence: duration(silence),
        };
        Ok(rows.into_iter().map(place).collect())
    }

    pub async fn follower_counts(&self) -> Result<Vec<FollowerCount>> {
        let sql = "SELECT ring, kind, COUNT(*), COUNT(NULLIF(holdings.version, rings.version))
                   FROM holdings JOIN followers ON followers.id = follower JOIN rings ON rings.name = ring
                   WHERE deleted = 0 GROUP BY ring, kind";
        let rows: Vec<_> = self.step(query(sql).all(&self.readers)).await?;
        Ok(rows.into_iter().map(|(ring, kind, all, behind)| FollowerCount { ring, kind, all, behind }).collect())
    }

    /// By the name of their token: how many followers there are, and how many rings they hold between them.
    /// Those that have left are counted under no name.
    pub async fn follower_totals(&self) -> Result<Vec<(String, i64, i64)>> {
        let sql = format!(
            "SELECT CASE WHEN kind = '{LEFT}' THEN '' ELSE reporter END, COUNT(*),
                 CAST(SUM((SELECT COUNT(*) FROM holdings WHERE follower = id)) AS BIGINT)
             FROM followers GROUP BY 1"
        );
        self.step(query(sql).all(&self.readers)).await
    }

    /// Forgets that a follower holds these rings. If it is alive, its next report is refused, and it sends a complete one.
    pub async fn forget_holdings(&self, key: &str, rings: &[String]) -> Result<()> {
        let mut transaction = self.begin().await?;
        let unsettle = query(format!("UPDATE followers SET report = -1 WHERE id = $1 AND kind <> '{LEFT}'")).bind(key);
        self.step(unsettle.execute(transaction.session())).await?;
        let rows = Vec::from_iter(rings.iter().map(|ring| [key, ring].map(Text)));
        self.change_rows(&mut transaction, RELEASE, &rows).await?;
        self.commit_transaction(transaction).await
    }

    /// Removes a follower that has stopped, if it is `reporter`'s.
    pub async fn remove_follower(&self, key: &str, reporter: &str) -> Result<()> {
        let statement = query("DELETE FROM followers WHERE id = $1 AND reporter = $2 RETURNING id");
        self.remove_followers(statement.bind(key).bind(reporter)).await.map(drop)
    }

    /// Removes the followers that have the id and the reporter, where those are given. Returns how many.
    pub async fn purge_followers(&self, id: Option<&str>, reporter: Option<&str>) -> Result<usize> {
        let sql = format!(
            "DELETE FROM followers WHERE kind <> '{LEFT}' AND $1 IN ('', {LISTED_ID}) AND $2 IN ('', reporter) RETURNING id"
        );
        self.remove_followers(query(sql).bind(id.unwrap_or_default()).bind(reporter.unwrap_or_default())).await
    }

    /// Removes the replicas if no other server has this SQLite file open. One that was killed would
    /// otherwise hold up handoffs for its whole lease.
    pub async fn remove_replicas_if_alone(&self) -> Result<()> {
        let Location::DataDir(folder) = &self.location else { return Ok(()) };
        let Ok(folder) = std::fs::File::open(folder) else { return Ok(()) };
        if folder.try_lock().is_ok() {
            self.remove_followers(query("DELETE FROM followers WHERE kind = $1 RETURNING id").bind(REPLICA)).await?;
        }
        if folder.lock_shared().is_ok() {
            _ = self.folder_lock.set(folder);
        }
        Ok(())
    }

    /// The followers that seem to have missed a report, each with its lease.
    pub async fn quiet_followers(&self) -> Result<Vec<(LastReport, Duration)>> {
        let sql = format!(
            "SELECT id, report, seen, lease FROM followers, (SELECT {} AS now) AS clock
             WHERE seen + lease / 2 < now OR seen + 6000 < now OR seen > now",
            self.clock()
        );
        let rows: Vec<(String, i64, i64, i64)> = self.step(query(sql).all(&self.readers)).await?;
        Ok(rows.into_iter().map(|(key, number, seen, lease)| ((key, number, seen), duration(lease))).collect())
    }

    /// Removes those of the followers that have not reported again.
    pub async fn remove_silent_followers(&self, silent: &[LastReport]) -> Result<()> {
        let sql = "DELETE FROM followers WHERE (id, report, seen) IN
                   (SELECT column1, column2, column3 FROM (VALUES {rows}) AS silent) RETURNING id";
        let rows =
            Vec::from_iter(silent.iter().map(|(key, number, seen)| [Text(key), Integer(*number), Integer(*seen)]));
        let mut transaction = self.begin().await?;
        let removed = self.for_rows(&mut transaction, sql, &rows).await?;
        self.clear_holdings(&mut transaction, &removed).await?;
        self.commit_transaction(transaction).await
    }

    /// The longest lease that any follower has, in milliseconds.
    pub(super) async fn longest_lease(&self, transaction: &mut Transaction) -> Result<Option<i64>> {
        let sql = format!("SELECT MAX(lease) FROM followers WHERE kind NOT IN ('{LEFT}', '{EXPORT}')");
        self.step(query(sql).one(transaction.session())).await.map(|(longest,)| longest)
    }

    /// Lists one follower, behind in every ring, in place of those that a restored store knows nothing of.
    pub(super) async fn list_earlier_followers(
        &self,
        transaction: &mut Transaction,
        lease: i64,
        now: i64,
    ) -> Result<()> {
        let key = "before-restore";
        self.clear_holdings(transaction, &[(key.to_owned(),)]).await?;
        let list = format!(
            "INSERT INTO followers (id, kind, reporter, report, seen, lease, format)
             VALUES ($1, '{RESTORE}', 'ringway', -1, $2, $3, {LATEST_FORMAT}) ON CONFLICT (id) DO UPDATE SET seen = $2, lease = $3"
        );
        self.step(query(list).bind(key).bind(now).bind(lease).execute(transaction.session())).await?;
        let hold = "INSERT INTO holdings (follower, ring, version) SELECT $1, name, 0 FROM rings";
        self.step(query(hold).bind(key).execute(transaction.session())).await.map(drop)
    }

    /// `statement` deletes them, and returns their keys.
    async fn remove_followers(&self, statement: Query<'_>) -> Result<usize> {
        let mut transaction = self.begin().await?;
        let removed = self.step(statement.all(transaction.session())).await?;
        self.clear_holdings(&mut transaction, &removed).await?;
        self.commit_transaction(transaction).await.map(|()| removed.len())
    }

    pub(super) async fn clear_holdings(&self, transaction: &mut Transaction, keys: &[(String,)]) -> Result<()> {
        let sql = "DELETE FROM holdings WHERE follower IN (SELECT column1 FROM (VALUES {rows}) AS gone)";
        self.change_rows(transaction, sql, &Vec::from_iter(keys.iter().map(|(key,)| [Text(key)]))).await.map(drop)
    }
}
