//! The keys that a ring remembers. Their holders are derived from the ring and never stored.

use super::{Error, Head, Result, Store, Value, query};

#[derive(Debug, PartialEq, Eq)]
pub enum KeyCounts {
    Changed {
        added: u64,
        removed: u64,
        total: u64,
    },
    /// Nothing was written.
    OverLimit {
        total: u64,
    },
    /// Nothing was written. It holds the ring's version, unless the ring was deleted.
    NotAsExpected(Option<Head>),
}

pub struct KeyChange<'a> {
    pub name: &'a str,
    pub ring_id: i64,
    /// Sorted keys go much faster.
    pub add: &'a [Vec<u8>],
    pub remove: &'a [Vec<u8>],
    /// The most keys that the ring may grow to.
    pub limit: u64,
}

impl Store {
    /// Adds and removes keys as one change, if the ring is at a version that `is_expected` when it commits.
    pub async fn change_keys(&self, change: KeyChange<'_>, is_expected: impl Fn(Head) -> bool) -> Result<KeyCounts> {
        let KeyChange { name, ring_id, add, remove, limit } = change;
        let waited = tokio::time::timeout(super::STEP_TIMEOUT * 8, self.bulk_writer.acquire());
        // Behind a database that is away, each batch in the queue would otherwise time out in turn.
        let failures = self.failures();
        let _turn =
            waited.await.map_err(|_| Error::Unavailable("other batches of keys are taking too long".to_owned()))?;
        if self.failures() != failures {
            return Err(Error::Unavailable("the database failed while this batch waited".to_owned()));
        }

        let mut transaction = self.begin().await?;
        let lock =
            "UPDATE incarnations SET key_count = key_count WHERE ring_id = $1 AND dropped = 0 RETURNING key_count";
        let before: Option<(i64,)> = self.step(query(lock).bind(ring_id).optional(transaction.session())).await?;
        let Some(before) = before.map(|(count,)| count as u64) else { return Ok(KeyCounts::NotAsExpected(None)) };

        let delete = format!("DELETE FROM tracked_keys WHERE ring_id = {ring_id} AND key IN ({{rows}})");
        let rows = Vec::from_iter(remove.iter().map(|key| [Value::Bytes(key)]));
        let removed = self.change_rows(&mut transaction, &delete, &rows).await?;
        let insert = "INSERT INTO tracked_keys (ring_id, key) VALUES {rows} ON CONFLICT DO NOTHING";
        let rows = Vec::from_iter(add.iter().map(|key| [Value::Integer(ring_id), Value::Bytes(key)]));
        let added = self.change_rows(&mut transaction, insert, &rows).await?;

        let total = (before + added).saturating_sub(removed);
        if total > before.max(limit) {
            return Ok(KeyCounts::OverLimit { total });
        }
        let count = query("UPDATE incarnations SET key_count = $2 WHERE ring_id = $1").bind(ring_id).bind(total as i64);
        self.step(count.execute(transaction.session())).await?;
        // Locked last, so that a long batch holds up no change to the ring.
        let head = self.lock_ring(&mut transaction, name).await?.filter(|head| head.ring_id == ring_id);
        if !head.is_some_and(is_expected) {
            return Ok(KeyCounts::NotAsExpected(head));
        }
        self.commit_transaction(transaction).await?;
        Ok(KeyCounts::Changed { added, removed, total })
    }

    /// Up to `limit` keys from `first` on, in byte order.
    pub async fn keys_from(&self, ring_id: i64, first: &[u8], limit: usize) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT key FROM tracked_keys WHERE ring_id = $1 AND key >= $2 ORDER BY key LIMIT $3";
        let rows = self.step(query(sql).bind(ring_id).bind(first).bind(limit as i64).all(&self.readers)).await?;
        Ok(rows.into_iter().map(|(key,)| key).collect())
    }
}
