//! When each node with a TTL was last heard from, on the database's clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sqlx::{AssertSqlSafe, Row};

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

impl Store {
    /// Renews the leases of these nodes of these rings in one commit, and returns each ring's head.
    pub async fn beat(&self, rings: &BTreeMap<Arc<str>, Vec<Arc<str>>>) -> Result<Vec<Option<Head>>> {
        let mut transaction = self.begin().await?;
        let mut heads = Vec::with_capacity(rings.len());
        let renew = format!("UPDATE leases SET since = {}", self.clock());
        for (name, nodes) in rings {
            let head = self.lock_ring(&mut transaction, name).await?;
            if let Some(head) = head {
                self.for_leases(&mut transaction, &renew, "", head.ring_id, nodes).await?;
            }
            heads.push(head);
        }
        self.commit_transaction(transaction).await.map(|()| heads)
    }

    /// The rings in which a lease has run out.
    pub async fn rings_with_lapses(&self) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT name FROM rings WHERE id IN (SELECT ring_id FROM leases WHERE since + span < {})",
            self.clock()
        );
        self.step(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&self.readers)).await
    }

    /// A ring's leases that are over half spent, each with its age.
    pub async fn ageing_leases(&self, ring_id: i64) -> Result<Vec<(String, Duration)>> {
        let now = self.clock();
        let sql = format!("SELECT node, {now} - since FROM leases WHERE ring_id = $1 AND since + span / 2 < {now}");
        let rows = self.step(sqlx::query(AssertSqlSafe(sql)).bind(ring_id).fetch_all(&self.readers)).await?;
        let lease = |row: sqlx::any::AnyRow| {
            Ok((row.try_get(0)?, Duration::from_millis(row.try_get::<i64, _>(1)?.unsigned_abs())))
        };
        rows.into_iter().map(lease).collect()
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
