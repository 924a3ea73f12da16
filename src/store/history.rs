//! Past versions, and how long they are kept.

use std::time::Duration;

use super::{Head, NewVersion, Record, Result, Store, Transaction, query};

/// Who made a version. Each kind is pruned by itself, so that none can push another out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionKind {
    Operator = 0,
    /// Nodes with a TTL registering and leaving.
    Membership = 1,
    /// Expiries and revivals.
    Liveness = 2,
}

/// Of each kind, the last `versions` are kept, and all of the last `age` that fit in `bytes`.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub versions: u32,
    pub age: Duration,
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Retention { versions: 100, age: Duration::from_secs(24 * 3600), bytes: 32 << 20 }
    }
}

#[derive(Debug)]
pub struct HistoryEntry {
    pub version: u64,
    pub unix_millis: i64,
    pub author: String,
    pub summary: String,
    /// The version kept before it, of any kind.
    pub previous: Option<u64>,
}

impl Store {
    /// Up to `limit` versions below `before`, newest first, of one kind or of all.
    pub async fn history(
        &self,
        ring_id: i64,
        kind: Option<VersionKind>,
        before: u64,
        limit: usize,
    ) -> Result<Vec<HistoryEntry>> {
        const ANY_KIND: i64 = -1;
        let sql = "SELECT version, made_at, author, summary,
                     (SELECT MAX(earlier.version) FROM versions earlier
                      WHERE earlier.ring_id = $1 AND earlier.version < versions.version)
                   FROM versions WHERE ring_id = $1 AND version < $2 AND (kind = $3 OR $3 < 0)
                   ORDER BY version DESC LIMIT $4";
        let kind = kind.map_or(ANY_KIND, |kind| kind as i64);
        let statement = query(sql).bind(ring_id).bind(before as i64).bind(kind).bind(limit as i64);
        let rows: Vec<(i64, i64, String, String, Option<i64>)> = self.step(statement.all(&self.readers)).await?;
        let entry = |(version, unix_millis, author, summary, previous): (i64, _, _, _, Option<i64>)| HistoryEntry {
            version: version as u64,
            unix_millis,
            author,
            summary,
            previous: previous.map(|version| version as u64),
        };
        Ok(rows.into_iter().map(entry).collect())
    }

    /// The digest of a version, if it is still kept.
    pub async fn digest_of(&self, ring_id: i64, version: u64) -> Result<Option<i64>> {
        let statement = query("SELECT digest FROM versions WHERE ring_id = $1 AND version = $2");
        Ok(self
            .step(statement.bind(ring_id).bind(version as i64).optional(&self.readers))
            .await?
            .map(|(digest,)| digest))
    }

    pub async fn version(&self, ring_id: i64, version: u64) -> Result<Option<Record>> {
        let sql = "SELECT digest, format, definition, slot_table, has_no_mode FROM versions WHERE ring_id = $1 AND version = $2";
        let row = self.step(query(sql).bind(ring_id).bind(version as i64).optional(&self.readers)).await?;
        Ok(row.map(|(digest, format, definition, slot_table, has_no_mode): (_, _, _, _, i64)| Record {
            head: Head { ring_id, version, digest },
            format,
            definition,
            slot_table,
            has_no_mode: has_no_mode != 0,
        }))
    }

    pub(super) async fn append_version(
        &self,
        transaction: &mut Transaction,
        new: &NewVersion,
        now: i64,
        retention: Option<Retention>,
    ) -> Result<()> {
        const ROW_BYTES: usize = 512;
        let Record { head, format, definition, slot_table, has_no_mode } = &new.record;
        let of_kind = |sql: &'static str| query(sql).bind(head.ring_id).bind(new.kind as i64);

        let latest = of_kind(
            "SELECT serial, running_bytes FROM versions WHERE ring_id = $1 AND kind = $2 ORDER BY serial DESC LIMIT 1",
        );
        let (serial, bytes): (i64, i64) = self.step(latest.optional(transaction.session())).await?.unwrap_or_default();
        let size = (ROW_BYTES + definition.len() + slot_table.len()) as u64;
        let (serial, bytes) = (serial + 1, bytes + size as i64);
        self.allow_sending(transaction, size).await?;
        let insert = of_kind(
            "INSERT INTO versions (ring_id, kind, version, digest, serial, running_bytes, made_at, author, summary, format, definition, slot_table, has_no_mode)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
        );
        let insert = insert.bind(head.version as i64).bind(head.digest).bind(serial).bind(bytes).bind(now);
        let insert =
            insert.bind(&*new.author).bind(&*new.summary).bind(*format).bind(&**definition).bind(&**slot_table);
        let insert = insert.bind(i64::from(*has_no_mode));
        self.step_moving(size, insert.execute(transaction.session())).await?;

        let Some(retention) = retention.filter(|retention| serial > retention.versions.into()) else { return Ok(()) };
        // The oldest version worth keeping. Only those about to go lie before it, so this is short.
        let oldest = of_kind(
            "SELECT serial FROM versions WHERE ring_id = $1 AND kind = $2
             AND (serial > $3 OR (made_at > $4 AND running_bytes > $5)) ORDER BY serial LIMIT 1",
        );
        let oldest = oldest.bind(serial - i64::from(retention.versions.max(1)));
        let oldest = oldest.bind(now - retention.age.as_millis() as i64).bind(bytes - retention.bytes as i64);
        let (oldest,): (i64,) = self.step(oldest.one(transaction.session())).await?;
        // A backlog goes in bounded steps, so that no one write pays for it.
        let prune = of_kind(
            "DELETE FROM versions WHERE ring_id = $1 AND kind = $2 AND serial < $3
             AND serial < 100 + (SELECT MIN(serial) FROM versions WHERE ring_id = $1 AND kind = $2)",
        );
        self.step(prune.bind(oldest).execute(transaction.session())).await.map(drop)
    }
}
