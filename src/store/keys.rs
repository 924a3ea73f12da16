//! The keys that a ring remembers. Their holders are derived from the ring and never stored.

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::{Error, ROWS_PER_STATEMENT, Result, Store, Transaction, placeholders};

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
    RingDeleted,
}

impl Store {
    /// Adds and removes keys as one change. Sorted keys go much faster.
    pub async fn change_keys(&self, ring_id: i64, add: &[String], remove: &[String], limit: u64) -> Result<KeyCounts> {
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
        let before: Option<i64> =
            self.step(sqlx::query_scalar(lock).bind(ring_id).fetch_optional(&mut *transaction)).await?;
        let Some(before) = before.map(|count| count as u64) else { return Ok(KeyCounts::RingDeleted) };

        let delete =
            |count| format!("DELETE FROM tracked_keys WHERE ring_id = $1 AND key IN ({})", placeholders("?", count, 2));
        let removed = self.for_keys(&mut transaction, ring_id, remove, delete).await?;
        let insert = |count| {
            format!(
                "INSERT INTO tracked_keys (ring_id, key) VALUES {} ON CONFLICT DO NOTHING",
                placeholders("($1, ?)", count, 2)
            )
        };
        let added = self.for_keys(&mut transaction, ring_id, add, insert).await?;

        let total = (before + added).saturating_sub(removed);
        if total > before.max(limit) {
            return Ok(KeyCounts::OverLimit { total });
        }
        let count =
            sqlx::query("UPDATE incarnations SET key_count = $2 WHERE ring_id = $1").bind(ring_id).bind(total as i64);
        self.step(count.execute(&mut *transaction)).await?;
        self.commit_transaction(transaction).await?;
        Ok(KeyCounts::Changed { added, removed, total })
    }

    async fn for_keys(
        &self,
        transaction: &mut Transaction,
        ring_id: i64,
        keys: &[String],
        sql: impl Fn(usize) -> String,
    ) -> Result<u64> {
        let mut affected = 0;
        for chunk in keys.chunks(ROWS_PER_STATEMENT) {
            let query = sqlx::query(AssertSqlSafe(sql(chunk.len()))).bind(ring_id);
            // As bytes, because PostgreSQL's text holds no NUL and sorts by locale.
            let query = chunk.iter().fold(query, |query, key| query.bind(key.as_bytes()));
            affected += self.step(query.execute(&mut **transaction)).await?.rows_affected();
        }
        Ok(affected)
    }

    /// Up to `limit` keys from `first` on, in byte order.
    pub async fn keys_from(&self, ring_id: i64, first: &[u8], limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT key FROM tracked_keys WHERE ring_id = $1 AND key >= $2 ORDER BY key LIMIT $3";
        let text = |row: AnyRow| String::from_utf8(row.try_get(0)?).map_err(|error| sqlx::Error::Decode(error.into()));
        self.step(sqlx::query(sql).bind(ring_id).bind(first).bind(limit as i64).try_map(text).fetch_all(&self.readers))
            .await
    }
}
