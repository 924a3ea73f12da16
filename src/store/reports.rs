//! Recording what followers report, in the order in which each sent it.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::Value::{Integer, Text};
use super::{Result, Store, query, statements};

pub(super) const RELEASE: &str =
    "DELETE FROM holdings WHERE (follower, ring) IN (SELECT column1, column2 FROM (VALUES {rows}) AS gone)";
/// Joins each holding to the version that it names.
pub(super) const HELD_VERSION: &str =
    "LEFT JOIN versions ON versions.ring_id = rings.id AND versions.version = holdings.version";
/// The version held, or 0 if its digest is not the ring's: commits were lost, and the number was used again.
pub(super) const PROVEN_VERSION: &str =
    "CASE WHEN holdings.digest IN (0, COALESCE(versions.digest, 0)) THEN holdings.version ELSE 0 END";

pub struct Report {
    /// The key of its row.
    pub key: String,
    /// The id to list it under, if that is not the key. Only such a follower's reports are put in order.
    pub name: Option<String>,
    pub kind: &'static str,
    pub reporter: String,
    pub lease: Duration,
    pub format: i64,
    pub number: u32,
    /// The report that this adds to; `None` if it is complete.
    pub since: Option<u32>,
    /// Each version with its digest. The version is 0 for a ring that is no longer held.
    pub rings: BTreeMap<String, (u64, i64)>,
}

/// What a follower holds of a ring that has had a phase.
pub struct PhasedHolding {
    pub follower: String,
    pub ring: String,
    pub held: u64,
    pub since: u64,
    pub current: u64,
}

impl Store {
    /// Records reports, each from another follower, in one commit.
    ///
    /// Returns the key of each that was accepted, with the rings in it that the store has never had. Those are left out.
    pub async fn report(&self, reports: &[&Report]) -> Result<HashMap<String, Vec<String>>> {
        let mut transaction = self.begin().await?;
        let now = Integer(self.now(transaction.session()).await?);

        let partial = reports.iter().filter_map(|&report| {
            let (since, number) = (Integer(report.since?.into()), Integer(report.number.into()));
            Some([Text(&report.key), Text(&report.reporter), since, number, now, report.lease.into()])
        });
        let renew = "UPDATE followers SET report = sent.column4, seen = sent.column5, lease = sent.column6
                     FROM (VALUES {rows}) AS sent
                     WHERE id = sent.column1 AND reporter = sent.column2 AND report = sent.column3 RETURNING id";
        let renewed: Vec<(String,)> = self.for_rows(&mut transaction, renew, &Vec::from_iter(partial)).await?;

        let complete = reports.iter().filter(|report| report.since.is_none()).map(|&report| {
            let name = report.name.as_deref().unwrap_or_default();
            let [key, name, kind, reporter] = [&report.key, name, report.kind, &report.reporter].map(Text);
            [key, name, kind, reporter, Integer(report.number.into()), now, report.lease.into(), Integer(report.format)]
        });
        let start = "INSERT INTO followers (id, name, kind, reporter, report, seen, lease, format) VALUES {rows}
                     ON CONFLICT (id) DO UPDATE SET kind = excluded.kind, report = excluded.report,
                         seen = excluded.seen, lease = excluded.lease, format = excluded.format
                     WHERE followers.reporter = excluded.reporter
                         AND (followers.name = '' OR followers.report < excluded.report)
                     RETURNING id";
        let started: Vec<(String,)> = self.for_rows(&mut transaction, start, &Vec::from_iter(complete)).await?;
        self.clear_holdings(&mut transaction, &started).await?;

        let mut accepted = HashMap::from_iter(renewed.into_iter().chain(started).map(|(key,)| (key, Vec::new())));
        let holdings = reports.iter().filter(|report| accepted.contains_key(&report.key));
        let holdings = holdings.flat_map(|report| report.rings.iter().map(|(ring, held)| (&report.key, ring, *held)));
        let (held, gone): (Vec<_>, Vec<_>) = holdings.partition(|&(.., (version, _))| version != 0);
        // The `WHERE` keeps SQLite from reading `ON CONFLICT` as part of the join.
        let hold = "INSERT INTO holdings (follower, ring, version, digest)
                    SELECT column1, column2, column3, column4 FROM (VALUES {rows}) AS held JOIN rings ON name = column2 WHERE TRUE
                    ON CONFLICT (follower, ring) DO UPDATE SET version = excluded.version, digest = excluded.digest
                    RETURNING follower, ring";
        let rows = held
            .iter()
            .map(|&(key, ring, (version, digest))| [Text(key), Text(ring), Integer(version as i64), Integer(digest)]);
        let recorded: Vec<(String, String)> = self.for_rows(&mut transaction, hold, &Vec::from_iter(rows)).await?;
        let rows = gone.iter().map(|(key, ring, _)| [Text(key), Text(ring)]);
        self.change_rows(&mut transaction, RELEASE, &Vec::from_iter(rows)).await?;
        self.commit_transaction(transaction).await?;

        let recorded = HashSet::from_iter(recorded.iter().map(|(key, ring)| (key, ring)));
        for (key, ring, _) in held.into_iter().filter(|&(key, ring, _)| !recorded.contains(&(key, ring))) {
            accepted.entry(key.clone()).or_default().push(ring.clone());
        }
        Ok(accepted)
    }

    /// To be read after the followers' reports are committed. A phase that this does not show then waits for them.
    pub async fn phased_holdings(&self, followers: impl Iterator<Item = &str>) -> Result<Vec<PhasedHolding>> {
        let sql = format!(
            "SELECT follower, name, {PROVEN_VERSION}, since, rings.version
             FROM phases CROSS JOIN rings CROSS JOIN holdings {HELD_VERSION}
             WHERE id = phases.ring_id AND deleted = 0 AND ring = name AND follower IN ({{rows}})"
        );
        let mut rows: Vec<(String, String, i64, i64, i64)> = Vec::new();
        for statement in statements(&sql, &Vec::from_iter(followers.map(|key| [Text(key)]))) {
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

    pub async fn rings_held_by(&self, key: &str) -> Result<Vec<String>> {
        let rows =
            self.step(query("SELECT ring FROM holdings WHERE follower = $1").bind(key).all(&self.readers)).await?;
        Ok(rows.into_iter().map(|(ring,)| ring).collect())
    }
}
