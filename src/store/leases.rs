//! When each node with a TTL was last heard from, on the database's clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use sqlx::AssertSqlSafe;

use super::{Head, ROWS_PER_STATEMENT, Result, Store, Transaction, placeholders};

/// The span of a lease that never runs out. Adding a time to it cannot overflow.
const FOREVER: i64 = 1 << 60;

/// What a commit does to a ring's leases.
#[derive(Debug, Default)]
pub struct LeaseChanges {
    /// Leases that must have run out, or the commit does not happen.
    pub require_lapsed: Vec<Arc<str>>,
    /// Leases to start from now, with their spans; `None` is for ever.
    pub start: BTreeMap<Arc<str>, Option<Duration>>,
    pub end: Vec<Arc<str>>,
}

/// What became of a batch of heartbeats.
#[derive(Debug, Default)]
pub struct Renewed {
    /// By ring id and node. A lease that is missing here does not exist, or a writer is changing it.
    pub leases: HashSet<(i64, String)>,
    /// The digest of each ring, by id, as of the renewal.
    pub digests: HashMap<i64, i64>,
}

/// Leases that are over half spent, each with its age, by ring name.
pub type AgeingLeases = BTreeMap<String, Vec<(String, Duration)>>;

impl Store {
    /// Renews leases, by ring id and node, in one commit. It waits for no row, so a stalled writer
    /// cannot hold it up and it cannot deadlock.
    pub async fn beat(&self, leases: &[(i64, &str)]) -> Result<Renewed> {
        let (mut transaction, mut renewed) = (self.begin().await?, Renewed::default());
        for chunk in leases.chunks(ROWS_PER_STATEMENT) {
            let sql = format!(
                "UPDATE leases SET since = {} WHERE (ring_id, node) IN (SELECT ring_id, node FROM (VALUES {}) AS beat
                 JOIN leases ON ring_id = beat.column1 AND node = beat.column2 {}) RETURNING ring_id, node",
                self.clock(),
                placeholders("(?, ?)", chunk.len(), 1),
                self.dialect("", "FOR UPDATE OF leases SKIP LOCKED"),
            );
            let query = chunk
                .iter()
                .fold(sqlx::query_as(AssertSqlSafe(sql)), |query, &(ring_id, node)| query.bind(ring_id).bind(node));
            let rows: Vec<(i64, String)> = self.step(query.fetch_all(&mut *transaction)).await?;
            renewed.leases.extend(rows);
        }
        // Read second: an expiry either shows here, or finds its lease renewed and does not commit.
        let rings: HashSet<i64> = leases.iter().map(|&(ring_id, _)| ring_id).collect();
        for chunk in Vec::from_iter(rings).chunks(ROWS_PER_STATEMENT) {
            let sql = format!(
                "SELECT id, digest FROM rings WHERE deleted = 0 AND id IN ({})",
                placeholders("?", chunk.len(), 1)
            );
            let query = chunk.iter().fold(sqlx::query_as(AssertSqlSafe(sql)), |query, &ring_id| query.bind(ring_id));
            let rows: Vec<(i64, i64)> = self.step(query.fetch_all(&mut *transaction)).await?;
            renewed.digests.extend(rows);
        }
        self.commit_transaction(transaction).await.map(|()| renewed)
    }

    /// The database's clock, in Unix milliseconds.
    pub async fn time(&self) -> Result<i64> {
        self.now(&self.readers).await
    }

    /// The ageing leases, as of `now`, of each ring in which one has run out; or of `only` that ring.
    pub async fn ageing_leases(&self, now: i64, only: Option<Head>) -> Result<AgeingLeases> {
        let select = "SELECT name, node, $1 - since FROM leases JOIN rings ON id = ring_id WHERE since + span / 2 < $1 AND ring_id";
        let query = match only {
            Some(head) => sqlx::query_as(AssertSqlSafe(format!("{select} = $2"))).bind(now).bind(head.ring_id),
            None => sqlx::query_as(AssertSqlSafe(format!(
                "{select} IN (SELECT ring_id FROM leases WHERE since + span < $1)"
            )))
            .bind(now),
        };
        let rows: Vec<(String, String, i64)> = self.step(query.fetch_all(&self.readers)).await?;
        let mut rings = AgeingLeases::new();
        for (ring, node, age) in rows {
            rings.entry(ring).or_default().push((node, Duration::from_millis(age.unsigned_abs())));
        }
        Ok(rings)
    }

    /// Returns false if a heartbeat has renewed a lease that had to be lapsed.
    pub(super) async fn change_leases(
        &self,
        transaction: &mut Transaction,
        ring_id: i64,
        changes: &LeaseChanges,
        now: i64,
    ) -> Result<bool> {
        let lapsed = format!("AND since + span < {}", self.clock());
        let confirmed = self
            .for_leases(transaction, "UPDATE leases SET span = span", &lapsed, ring_id, &changes.require_lapsed)
            .await?;
        if confirmed < changes.require_lapsed.len() as u64 {
            return Ok(false);
        }
        self.for_leases(transaction, "DELETE FROM leases", "", ring_id, &changes.end).await?;
        for chunk in Vec::from_iter(&changes.start).chunks(ROWS_PER_STATEMENT) {
            let sql = format!(
                "INSERT INTO leases (ring_id, since, node, span) VALUES {}
                 ON CONFLICT (ring_id, node) DO UPDATE SET since = excluded.since, span = excluded.span",
                placeholders("($1, $2, ?, ?)", chunk.len(), 3)
            );
            let mut query = sqlx::query(AssertSqlSafe(sql)).bind(ring_id).bind(now);
            for &(node, span) in chunk {
                query = query.bind(&**node).bind(span.map_or(FOREVER, |span| span.as_millis() as i64));
            }
            self.step(query.execute(&mut **transaction)).await?;
        }
        Ok(true)
    }

    async fn for_leases(
        &self,
        transaction: &mut Transaction,
        statement: &str,
        condition: &str,
        ring_id: i64,
        nodes: &[Arc<str>],
    ) -> Result<u64> {
        let mut affected = 0;
        for chunk in nodes.chunks(ROWS_PER_STATEMENT) {
            let sql = format!(
                "{statement} WHERE ring_id = $1 AND node IN ({}) {condition}",
                placeholders("?", chunk.len(), 2)
            );
            let query =
                chunk.iter().fold(sqlx::query(AssertSqlSafe(sql)).bind(ring_id), |query, node| query.bind(&**node));
            affected += self.step(query.execute(&mut **transaction)).await?.rows_affected();
        }
        Ok(affected)
    }
}
