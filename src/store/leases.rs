//! When each node with a TTL was last heard from, on the database's clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Value::{self, Integer, Text};
use super::{Head, Result, Store, Transaction, query};
use foldhash::{HashMap, HashSet};

/// The span of a lease that never runs out. Adding a time to it cannot overflow.
const FOREVER: i64 = 1 << 60;
/// A node that has not expired for this long, and four of its TTLs, starts again with no lapses.
const FORGIVEN_AFTER: Duration = Duration::from_secs(900);

/// What a commit does to a ring's leases.
#[derive(Debug, Default)]
pub struct LeaseChanges {
    /// Leases that must have run out, or the commit does not happen.
    pub require_lapsed: Vec<Arc<str>>,
    /// Leases to start from now, with their spans; `None` is for ever.
    pub start: BTreeMap<Arc<str>, Option<Duration>>,
    pub end: Vec<Arc<str>>,
}

/// A heartbeat for one lease.
pub struct Renewal<'a> {
    pub ring_id: i64,
    pub node: &'a str,
    pub ttl: Duration,
}

/// What became of a batch of heartbeats.
#[derive(Debug, Default)]
pub struct Renewed {
    /// By ring id and node. A lease that is missing here does not exist, or a writer is changing it.
    pub leases: HashMap<(i64, String), Steadiness>,
    /// The digest of each ring, by id, as of the renewal.
    pub digests: HashMap<i64, i64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Steadiness {
    /// How many times in a row the node has expired, each soon after the last.
    pub lapses: u32,
    /// For how long it has beaten since, never more than a TTL apart.
    pub steady_for: Duration,
}

/// The nodes whose leases are over half spent, each with the time at which it began, by ring name.
pub type AgeingLeases = BTreeMap<String, Vec<(String, i64)>>;

impl Store {
    /// Renews leases in one commit. It waits for no row, so a stalled writer cannot hold it up and it cannot deadlock.
    pub async fn beat(&self, renewals: &[Renewal<'_>]) -> Result<Renewed> {
        let (clock, skipping) = (self.clock(), self.dialect("", "FOR UPDATE OF leases SKIP LOCKED"));
        let renew = format!(
            "UPDATE leases SET since = {clock},
                 steady_since = CASE WHEN steady_since > 0 AND since + free.ttl >= {clock} THEN steady_since ELSE {clock} END
             FROM (SELECT column1 AS ring, column2 AS id, column3 AS ttl FROM (VALUES {{rows}}) AS beat
                   JOIN leases ON ring_id = column1 AND node = column2 {skipping}) AS free
             WHERE ring_id = free.ring AND node = free.id RETURNING ring_id, node, lapses, since - steady_since"
        );
        let rows =
            Vec::from_iter(renewals.iter().map(|beat| [Integer(beat.ring_id), Text(beat.node), beat.ttl.into()]));
        let mut transaction = self.begin().await?;
        let renewed: Vec<(i64, String, i64, i64)> = self.for_rows(&mut transaction, &renew, &rows).await?;

        // Read second: an expiry either shows here, or finds its lease renewed and does not commit.
        let rings: HashSet<i64> = renewals.iter().map(|beat| beat.ring_id).collect();
        let read =
            "SELECT id, digest FROM rings WHERE deleted = 0 AND id IN (SELECT column1 FROM (VALUES {rows}) AS given)";
        let digests =
            self.for_rows(&mut transaction, read, &Vec::from_iter(rings.into_iter().map(|id| [Integer(id)]))).await?;
        self.commit_transaction(transaction).await?;
        let leases = renewed.into_iter().map(|(ring_id, node, lapses, steady): (_, _, i64, i64)| {
            let steady_for = Duration::from_millis(steady.max(0).unsigned_abs());
            ((ring_id, node), Steadiness { lapses: lapses as u32, steady_for })
        });
        Ok(Renewed { leases: leases.collect(), digests: digests.into_iter().collect() })
    }

    /// The ageing leases, as of `now`, of each ring in which one has run out; or of `only` that ring.
    pub async fn ageing_leases(&self, now: i64, only: Option<Head>) -> Result<AgeingLeases> {
        let select =
            "SELECT name, node, since FROM leases JOIN rings ON id = ring_id WHERE since + span / 2 < $1 AND ring_id";
        let statement = match only {
            Some(head) => query(format!("{select} = $2")).bind(now).bind(head.ring_id),
            None => query(format!("{select} IN (SELECT ring_id FROM leases WHERE since + span < $1)")).bind(now),
        };
        let rows: Vec<(String, String, i64)> = self.step(statement.all(&self.readers)).await?;
        let mut rings = AgeingLeases::new();
        for (ring, node, since) in rows {
            rings.entry(ring).or_default().push((node, since));
        }
        Ok(rings)
    }

    /// Starts again the leases that a clock which was set back has left in the future.
    pub async fn restart_future_leases(&self) -> Result<()> {
        let clock = self.clock();
        let any = query(format!("SELECT 1 FROM leases WHERE since > {clock} LIMIT 1"));
        if !self.step(any.exists(&self.readers)).await? {
            return Ok(());
        }
        let sql = format!("UPDATE leases SET since = {clock}, steady_since = 0, lapses = 0 WHERE since > {clock}");
        self.step(query(sql).execute(&self.writers)).await.map(drop)
    }

    /// Returns false if a heartbeat has renewed a lease that had to be lapsed.
    pub(super) async fn change_leases(
        &self,
        transaction: &mut Transaction,
        ring_id: i64,
        changes: &LeaseChanges,
        now: i64,
    ) -> Result<bool> {
        let these = "(ring_id, node) IN (SELECT column1, column2 FROM (VALUES {rows}) AS given)";
        let clock = self.clock();
        let lapse = format!(
            "UPDATE leases SET lapses = CASE WHEN lapsed_at + 4 * span + {} > {clock} THEN lapses + 1 ELSE 1 END,
                 lapsed_at = {clock}, steady_since = 0 WHERE {these} AND since + span < {clock}",
            FORGIVEN_AFTER.as_millis()
        );
        let lapsed = self.change_rows(transaction, &lapse, &keys(ring_id, &changes.require_lapsed)).await?;
        if lapsed < changes.require_lapsed.len() as u64 {
            return Ok(false);
        }
        self.change_rows(transaction, &format!("DELETE FROM leases WHERE {these}"), &keys(ring_id, &changes.end))
            .await?;
        let start = "INSERT INTO leases (ring_id, since, node, span) VALUES {rows}
                     ON CONFLICT (ring_id, node) DO UPDATE SET since = excluded.since, span = excluded.span";
        let rows = changes.start.iter().map(|(node, span)| {
            [Integer(ring_id), Integer(now), Text(node), span.map_or(Integer(FOREVER), Value::from)]
        });
        self.change_rows(transaction, start, &Vec::from_iter(rows)).await?;
        Ok(true)
    }
}

fn keys(ring_id: i64, nodes: &[Arc<str>]) -> Vec<[Value<'_>; 2]> {
    nodes.iter().map(|node| [Integer(ring_id), Text(node)]).collect()
}
