//! When each ring's handoff last changed phase, and when its followers had all caught up with that.

use std::time::Duration;

use super::{Head, Result, Store, Transaction, Value, query, statements};

/// A follower that is in touch finds a new server and reports to it within this time.
pub(super) const RELISTING: Duration = Duration::from_secs(10);

pub struct PhaseRecord {
    /// The version that began it.
    pub since: u64,
    pub age: Duration,
    /// Whether followers may still be missing from the list, after a restore.
    pub is_relisting: bool,
    /// The time since [`Store::note_cleared`] was first called for it.
    pub clear_for: Option<Duration>,
}

/// What a follower holds of a ring that has had a handoff.
pub struct PhasedHolding {
    pub follower: String,
    pub ring: String,
    pub held: u64,
    pub since: u64,
    pub current: u64,
}

impl Store {
    pub async fn phase(&self, ring_id: i64) -> Result<Option<PhaseRecord>> {
        let sql =
            format!("SELECT since, began_at, not_before, cleared_at, {} FROM phases WHERE ring_id = $1", self.clock());
        let row: Option<(i64, i64, i64, i64, i64)> =
            self.step(query(sql).bind(ring_id).optional(&self.readers)).await?;
        Ok(row.map(|(since, began_at, not_before, cleared_at, now)| {
            // A clock that was set back counts as the distance to it, so that it holds nothing up for long.
            let ago = |time: i64| Duration::from_millis(now.abs_diff(time));
            PhaseRecord {
                since: since as u64,
                age: ago(began_at),
                is_relisting: (began_at..not_before).contains(&now),
                clear_for: (cleared_at != 0).then(|| ago(cleared_at)),
            }
        }))
    }

    /// Records that no follower is behind the phase that began with version `since`.
    pub async fn note_cleared(&self, ring_id: i64, since: u64) -> Result<()> {
        let sql = format!(
            "UPDATE phases SET cleared_at = {} WHERE ring_id = $1 AND since = $2 AND cleared_at = 0",
            self.clock()
        );
        self.step(query(sql).bind(ring_id).bind(since as i64).execute(&self.writers)).await.map(drop)
    }

    /// To be read after the followers' reports are committed. A phase that this does not show then waits for them.
    pub async fn phased_holdings(&self, followers: impl Iterator<Item = &str>) -> Result<Vec<PhasedHolding>> {
        let sql = "SELECT follower, name, holdings.version, since, rings.version
                   FROM phases CROSS JOIN rings CROSS JOIN holdings
                   WHERE id = ring_id AND deleted = 0 AND ring = name AND follower IN ({rows})";
        let mut rows: Vec<(String, String, i64, i64, i64)> = Vec::new();
        for statement in statements(sql, &Vec::from_iter(followers.map(|id| [Value::Text(id)]))) {
            rows.extend(self.step(statement.all(&self.readers)).await?);
        }
        let holding = |(follower, ring, held, since, current)| PhasedHolding {
            follower,
            ring,
            held: held as u64,
            since: since as u64,
            current: current as u64,
        };
        Ok(rows.into_iter().map(holding).collect())
    }

    pub(super) async fn begin_phase(
        &self,
        transaction: &mut Transaction,
        head: Head,
        now: i64,
        wait: Duration,
    ) -> Result<()> {
        let sql =
            "INSERT INTO phases (ring_id, since, began_at, not_before, cleared_at) VALUES ($1, $2, $3, $3 + $4, 0)
                   ON CONFLICT (ring_id) DO UPDATE SET since = $2, began_at = $3, not_before = $3 + $4, cleared_at = 0";
        let statement = query(sql).bind(head.ring_id).bind(head.version as i64).bind(now).bind(wait);
        self.step(statement.execute(transaction.session())).await.map(drop)
    }
}
