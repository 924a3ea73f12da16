//! When each ring's handoff last changed phase, and when its followers had all caught up with that.

use std::time::Duration;

use super::{Head, Result, Store, Transaction, Value, query, statements};

/// A follower that is in touch finds a new server and reports to it within this time.
const RELISTING: Duration = Duration::from_secs(10);
/// In `not_before`: the phase was restored, and no server has looked at it since.
const JUST_RESTORED: i64 = -1;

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
        let Some((since, began_at, not_before, cleared_at, now)) = row else { return Ok(None) };
        if not_before == JUST_RESTORED {
            let sql = "UPDATE phases SET began_at = $2, not_before = $2 + $3 WHERE ring_id = $1 AND not_before < 0";
            self.step(query(sql).bind(ring_id).bind(now).bind(RELISTING).execute(&self.writers)).await?;
        }
        let ago = |time: i64| Duration::from_millis(now.abs_diff(time));
        Ok(Some(PhaseRecord {
            since: since as u64,
            age: ago(began_at),
            is_relisting: not_before == JUST_RESTORED || (began_at..not_before).contains(&now),
            // After the clock is set back, the wait starts again.
            clear_for: (1..=now).contains(&cleared_at).then(|| ago(cleared_at)),
        }))
    }

    /// Records that no follower is behind the phase that began with version `since`.
    pub async fn note_cleared(&self, ring_id: i64, since: u64) -> Result<()> {
        let sql = format!(
            "UPDATE phases SET cleared_at = {0} WHERE ring_id = $1 AND since = $2 AND cleared_at NOT BETWEEN 1 AND {0}",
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
        is_restored: bool,
    ) -> Result<()> {
        let sql = "INSERT INTO phases (ring_id, since, began_at, not_before, cleared_at) VALUES ($1, $2, $3, $4, 0)
                   ON CONFLICT (ring_id) DO UPDATE SET since = $2, began_at = $3, not_before = $4, cleared_at = 0";
        let statement = query(sql).bind(head.ring_id).bind(head.version as i64).bind(now).bind(if is_restored {
            JUST_RESTORED
        } else {
            0
        });
        self.step(statement.execute(transaction.session())).await.map(drop)
    }
}
