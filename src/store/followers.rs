//! Which version of each ring each follower holds, and when it last said so.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Location, Result, Store, Transaction, Value, query};
use foldhash::HashSet;

const RELEASE: &str =
    "DELETE FROM holdings WHERE (follower, ring) IN (SELECT column1, column2 FROM (VALUES {rows}) AS gone)";

pub struct Report {
    pub id: String,
    pub kind: &'static str,
    pub reporter: String,
    pub lease: Duration,
    pub number: u32,
    /// The report that this adds to; `None` if it is complete.
    pub since: Option<u32>,
    /// 0 for a ring that is no longer held.
    pub rings: BTreeMap<String, u64>,
}

pub struct Holder {
    pub id: String,
    pub kind: String,
    pub version: u64,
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

impl Store {
    /// Records reports, each from another follower, in one commit. Returns the ids of those that were accepted.
    pub async fn report(&self, reports: &[&Report]) -> Result<HashSet<String>> {
        let mut transaction = self.begin().await?;
        let now = self.now(transaction.session()).await?;
        let lease = |report: &Report| Value::from(report.lease);

        let partial = reports.iter().filter_map(|&report| {
            let (since, number) = (Value::Integer(report.since?.into()), Value::Integer(report.number.into()));
            Some([
                Value::Text(&report.id),
                Value::Text(&report.reporter),
                since,
                number,
                Value::Integer(now),
                lease(report),
            ])
        });
        let renew = "UPDATE followers SET report = sent.column4, seen = sent.column5, lease = sent.column6
                     FROM (VALUES {rows}) AS sent
                     WHERE id = sent.column1 AND reporter = sent.column2 AND report = sent.column3 RETURNING id";
        let renewed: Vec<(String,)> = self.for_rows(&mut transaction, renew, &Vec::from_iter(partial)).await?;

        let complete = reports.iter().filter(|report| report.since.is_none()).map(|&report| {
            let [id, kind, reporter] = [&report.id, report.kind, &report.reporter].map(Value::Text);
            [id, kind, reporter, Value::Integer(report.number.into()), Value::Integer(now), lease(report)]
        });
        let start =
            "INSERT INTO followers (id, kind, reporter, report, seen, lease) VALUES {rows} ON CONFLICT (id) DO UPDATE
                     SET report = excluded.report, seen = excluded.seen, lease = excluded.lease
                     WHERE followers.reporter = excluded.reporter RETURNING id";
        let started: Vec<(String,)> = self.for_rows(&mut transaction, start, &Vec::from_iter(complete)).await?;
        self.clear_holdings(&mut transaction, &started).await?;

        let accepted: HashSet<String> = renewed.into_iter().chain(started).map(|(id,)| id).collect();
        let holdings = reports.iter().filter(|report| accepted.contains(&report.id)).flat_map(|report| {
            report.rings.iter().map(|(ring, &version)| (Value::Text(&report.id), Value::Text(ring), version as i64))
        });
        let (held, gone): (Vec<_>, Vec<_>) = holdings.partition(|&(.., version)| version != 0);
        let hold = "INSERT INTO holdings (follower, ring, version) VALUES {rows}
                    ON CONFLICT (follower, ring) DO UPDATE SET version = excluded.version";
        let held = held.into_iter().map(|(id, ring, version)| [id, ring, Value::Integer(version)]);
        self.change_rows(&mut transaction, hold, &Vec::from_iter(held)).await?;
        self.change_rows(&mut transaction, RELEASE, &Vec::from_iter(gone.into_iter().map(|(id, ring, _)| [id, ring])))
            .await?;
        self.commit_transaction(transaction).await.map(|()| accepted)
    }

    /// The followers of a ring whose leases still run, by id.
    pub async fn holders(&self, ring: &str) -> Result<Vec<Holder>> {
        let clock = self.clock();
        let sql = format!(
            "SELECT id, kind, version, {clock} - seen FROM holdings JOIN followers ON id = follower
             WHERE ring = $1 AND seen + lease > {clock} ORDER BY id"
        );
        let rows: Vec<(String, String, i64, i64)> = self.step(query(sql).bind(ring).all(&self.readers)).await?;
        let holder = |(id, kind, version, millis): (_, _, i64, i64)| Holder {
            id,
            kind,
            version: version as u64,
            silence: Duration::from_millis(millis.max(0) as u64),
        };
        Ok(rows.into_iter().map(holder).collect())
    }

    pub async fn follower_counts(&self) -> Result<Vec<FollowerCount>> {
        let sql = format!(
            "SELECT ring, kind, COUNT(*), COUNT(NULLIF(holdings.version, rings.version))
             FROM holdings JOIN followers ON followers.id = follower JOIN rings ON name = ring
             WHERE deleted = 0 AND seen + lease > {} GROUP BY ring, kind",
            self.clock()
        );
        let rows: Vec<_> = self.step(query(sql).all(&self.readers)).await?;
        Ok(rows.into_iter().map(|(ring, kind, all, behind)| FollowerCount { ring, kind, all, behind }).collect())
    }

    /// How many followers there are, and how many rings they hold between them.
    pub async fn follower_totals(&self) -> Result<(i64, i64)> {
        let sql = "SELECT (SELECT COUNT(*) FROM followers), (SELECT COUNT(*) FROM holdings)";
        self.step(query(sql).one(&self.readers)).await
    }

    pub async fn rings_held_by(&self, id: &str) -> Result<Vec<String>> {
        let rows =
            self.step(query("SELECT ring FROM holdings WHERE follower = $1").bind(id).all(&self.readers)).await?;
        Ok(rows.into_iter().map(|(ring,)| ring).collect())
    }

    /// Forgets that a follower holds these rings. If it is alive, its next report is refused, and it sends a complete one.
    pub async fn forget_holdings(&self, id: &str, rings: &[String]) -> Result<()> {
        let mut transaction = self.begin().await?;
        self.step(query("UPDATE followers SET report = -1 WHERE id = $1").bind(id).execute(transaction.session()))
            .await?;
        self.change_rows(
            &mut transaction,
            RELEASE,
            &Vec::from_iter(rings.iter().map(|ring| [id, ring].map(Value::Text))),
        )
        .await?;
        self.commit_transaction(transaction).await
    }

    /// Removes a follower that has stopped, if it is `reporter`'s.
    pub async fn remove_follower(&self, id: &str, reporter: &str) -> Result<()> {
        let mut transaction = self.begin().await?;
        let statement =
            query("DELETE FROM followers WHERE id = $1 AND reporter = $2 RETURNING id").bind(id).bind(reporter);
        let removed = self.step(statement.all(transaction.session())).await?;
        self.clear_holdings(&mut transaction, &removed).await?;
        self.commit_transaction(transaction).await
    }

    /// Removes the followers of this `kind` if no other server has this SQLite file open. One that was killed would
    /// otherwise hold up handoffs for its whole lease.
    pub async fn remove_followers_if_alone(&self, kind: &str) -> Result<()> {
        let Location::DataDir(folder) = &self.location else { return Ok(()) };
        let Ok(folder) = std::fs::File::open(folder) else { return Ok(()) };
        if folder.try_lock().is_ok() {
            let mut transaction = self.begin().await?;
            let statement = query("DELETE FROM followers WHERE kind = $1 RETURNING id").bind(kind);
            let removed = self.step(statement.all(transaction.session())).await?;
            self.clear_holdings(&mut transaction, &removed).await?;
            self.commit_transaction(transaction).await?;
        }
        if folder.lock_shared().is_ok() {
            _ = self.folder_lock.set(folder);
        }
        Ok(())
    }

    /// Removes some of the followers whose leases have run out. Returns false if there were none.
    pub async fn sweep_followers(&self) -> Result<bool> {
        let lapsed = format!("FROM followers WHERE seen + lease <= {}", self.clock());
        let any = query(format!("SELECT 1 {lapsed} LIMIT 1"));
        if !self.step(any.exists(&self.readers)).await? {
            return Ok(false);
        }
        let mut transaction = self.begin().await?;
        let sql = format!("DELETE {lapsed} AND id IN (SELECT id {lapsed} LIMIT 20) RETURNING id");
        let removed = self.step(query(sql).all(transaction.session())).await?;
        self.clear_holdings(&mut transaction, &removed).await?;
        self.commit_transaction(transaction).await.map(|()| true)
    }

    async fn clear_holdings(&self, transaction: &mut Transaction, ids: &[(String,)]) -> Result<()> {
        let sql = "DELETE FROM holdings WHERE follower IN (SELECT column1 FROM (VALUES {rows}) AS gone)";
        self.change_rows(transaction, sql, &Vec::from_iter(ids.iter().map(|(id,)| [Value::Text(id)]))).await.map(drop)
    }
}
