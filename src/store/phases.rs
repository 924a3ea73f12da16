//! When each ring last began a phase, and whether that has settled.

use std::time::Duration;

use super::{Head, Result, Store, Transaction, query};

/// Tells one phase from any other, even after commits were lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhaseId {
    ring_id: i64,
    /// The version that began it.
    pub since: u64,
    began_at: i64,
}

pub struct PhaseRecord {
    pub id: PhaseId,
    pub age: Duration,
    pub is_settled: bool,
}

impl Store {
    pub async fn phase(&self, ring_id: i64) -> Result<Option<PhaseRecord>> {
        let sql = format!("SELECT since, began_at, settled, {} FROM phases WHERE ring_id = $1", self.clock());
        let row: Option<(i64, i64, i64, i64)> = self.step(query(sql).bind(ring_id).optional(&self.readers)).await?;
        Ok(row.map(|(since, began_at, settled, now)| PhaseRecord {
            id: PhaseId { ring_id, since: since as u64, began_at },
            age: Duration::from_millis(now.abs_diff(began_at)),
            is_settled: settled == began_at,
        }))
    }

    /// It does nothing if the ring has begun another phase.
    pub async fn note_settled(&self, phase: PhaseId) -> Result<()> {
        let sql = "UPDATE phases SET settled = $3 WHERE ring_id = $1 AND since = $2 AND began_at = $3";
        let statement = query(sql).bind(phase.ring_id).bind(phase.since as i64).bind(phase.began_at);
        self.step(statement.execute(&self.writers)).await.map(drop)
    }

    pub(super) async fn begin_phase(&self, transaction: &mut Transaction, head: Head, now: i64) -> Result<()> {
        let sql = "INSERT INTO phases (ring_id, since, began_at, not_before, cleared_at) VALUES ($1, $2, $3, 0, 0)
                   ON CONFLICT (ring_id) DO UPDATE SET since = $2, began_at = $3, not_before = 0, cleared_at = 0, settled = 0";
        let statement = query(sql).bind(head.ring_id).bind(head.version as i64).bind(now);
        self.step(statement.execute(transaction.session())).await.map(drop)
    }
}
