//! Deleted rings: kept whole for a while, and then cleared a little at a time.

use std::time::Duration;

use super::{Head, Result, RingLock, Store, Transaction, query};

pub struct DeletedRing {
    pub name: String,
    pub ring_id: i64,
    /// Its last.
    pub version: u64,
    pub unix_millis: i64,
}

impl Store {
    /// Returns false, having written nothing, if the ring is no longer as expected.
    pub async fn delete(&self, name: &str, expected: Head, lock: Option<RingLock>) -> Result<bool> {
        let Some(mut transaction) = self.begin_if(name, Some(expected), lock).await? else { return Ok(false) };
        self.set_aside(&mut transaction, expected).await?;
        self.announce(&mut transaction, name, 0).await?;
        self.commit_transaction(transaction).await.map(|()| true)
    }

    pub(super) async fn set_aside(&self, transaction: &mut Transaction, head: Head) -> Result<()> {
        let keep =
            format!("INSERT INTO deleted_rings SELECT id, name, version, {} FROM rings WHERE id = $1", self.clock());
        for sql in [&keep, "UPDATE rings SET deleted = 1 WHERE id = $1", "DELETE FROM leases WHERE ring_id = $1"] {
            self.step(query(sql).bind(head.ring_id).execute(transaction.session())).await?;
        }
        Ok(())
    }

    /// Takes a ring off the list of those that are kept. Returns false if someone else did first.
    pub(super) async fn take_deleted(&self, transaction: &mut Transaction, ring_id: i64) -> Result<bool> {
        let statement = query("DELETE FROM deleted_rings WHERE ring_id = $1").bind(ring_id);
        Ok(self.step(statement.execute(transaction.session())).await? > 0)
    }

    /// The rings deleted within `age`, all or those of one name, by name and then oldest first.
    pub async fn deleted_rings(&self, only: Option<&str>, age: Duration) -> Result<Vec<DeletedRing>> {
        let sql = format!(
            "SELECT name, ring_id, version, deleted_at FROM deleted_rings
             WHERE deleted_at > {} - $1 AND name {} $2 ORDER BY name, version",
            self.clock(),
            if only.is_some() { "=" } else { "<>" }
        );
        let statement = query(sql).bind(age).bind(only.unwrap_or_default());
        let rows: Vec<(String, i64, i64, i64)> = self.step(statement.all(&self.readers)).await?;
        let ring =
            |(name, ring_id, version, unix_millis)| DeletedRing { name, ring_id, version: version as u64, unix_millis };
        Ok(rows.into_iter().map(ring).collect())
    }

    /// Drops the oldest deleted ring if it is older than `age`, or over `most` are kept. Returns whether it was.
    pub async fn drop_oldest_deleted(&self, age: Duration, most: usize) -> Result<bool> {
        let sql = format!(
            "SELECT ring_id FROM deleted_rings WHERE deleted_at <= {} - $1 OR (SELECT COUNT(*) FROM deleted_rings) > $2
             ORDER BY deleted_at LIMIT 1",
            self.clock()
        );
        let oldest = query(sql).bind(age).bind(most as i64);
        let Some((ring_id,)) = self.step::<Option<(i64,)>>(oldest.optional(&self.readers)).await? else {
            return Ok(false);
        };
        let mut transaction = self.begin().await?;
        if self.take_deleted(&mut transaction, ring_id).await? {
            let drop = query("UPDATE incarnations SET dropped = 1 WHERE ring_id = $1").bind(ring_id);
            self.step(drop.execute(transaction.session())).await?;
        }
        self.commit_transaction(transaction).await.map(|()| true)
    }

    /// Clears a little of what dropped rings left behind. Returns false once nothing is left.
    pub async fn sweep_dropped(&self) -> Result<bool> {
        let sql = "SELECT ring_id FROM incarnations WHERE dropped = 1 LIMIT 1";
        let dropped: Option<(i64,)> = self.step(query(sql).optional(&self.readers)).await?;
        let Some((ring_id,)) = dropped else { return Ok(false) };
        let mut transaction = self.begin().await?;
        // The lock, and the second look, keep this away from a restore that brings the id back.
        let sql = "UPDATE incarnations SET key_count = 0 WHERE ring_id = $1 AND dropped = 1";
        if self.step(query(sql).bind(ring_id).execute(transaction.session())).await? == 0 {
            return Ok(true);
        }
        for sql in [
            "DELETE FROM tracked_keys WHERE ring_id = $1 AND key <= (SELECT key FROM
                (SELECT key FROM tracked_keys WHERE ring_id = $1 ORDER BY key LIMIT 5000) AS first ORDER BY key DESC LIMIT 1)",
            "DELETE FROM versions WHERE ring_id = $1 AND version IN (SELECT version FROM versions WHERE ring_id = $1 LIMIT 25)",
            "DELETE FROM phases WHERE ring_id = $1",
            "DELETE FROM incarnations WHERE ring_id = $1",
        ] {
            if self.step(query(sql).bind(ring_id).execute(transaction.session())).await? > 0 {
                break;
            }
        }
        self.commit_transaction(transaction).await.map(|()| true)
    }
}
