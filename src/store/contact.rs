//! A replica's regular call to the database. It reads the clock, shows who else is in touch, and
//! decides whether anything else is worth trying.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{Location, Result, Store, query};

/// A replica that has not called for this long is silent. It is well under the shortest TTL.
const SILENT_AFTER: Duration = Duration::from_millis(1250);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(86_400);
/// Only the replica whose commit hangs would otherwise know that no heartbeat can be recorded.
const STALLED_SINCE: &str = "(SELECT CAST(extract(epoch from MIN(query_start)) * 1000 AS BIGINT) FROM pg_stat_activity
    WHERE wait_event = 'SyncRep' AND usename = current_user AND query_start < clock_timestamp() - interval '1 s')";
/// A sign of life must not wait for a standby. The setting ends with its own transaction, because a pooler
/// could hand a session's setting on to a writer.
const WITHOUT_WAITING: &str = "set_config('synchronous_commit', 'off', true)";

/// Times are on the database's clock, in Unix milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Contact {
    pub now: i64,
    /// The last call of the listener that fell silent most recently.
    pub silenced: Option<i64>,
    /// Since when commits have been waiting for a synchronous standby, if that is long.
    pub stalled_since: Option<i64>,
}

impl Store {
    /// A replica that takes heartbeats gives its id as `listener`, with how late its distance may make its
    /// next call. If this fails, everything else is refused at once until it succeeds again.
    pub async fn contact(&self, listener: Option<(&str, Duration)>) -> Result<Contact> {
        let (clock, silent_after) = (self.clock(), SILENT_AFTER.as_millis());
        let stalled = self.dialect("NULL", STALLED_SINCE);
        let answer =
            format!("{clock}, (SELECT MAX(seen) FROM listeners WHERE seen < {clock} - {silent_after}), {stalled}");
        let statement = match (listener, &self.location) {
            (Some((id, delay)), Location::Postgres(_)) => query(format!(
                "INSERT INTO listeners (id, seen) SELECT $1, {clock} + $2 FROM {WITHOUT_WAITING}
                 ON CONFLICT (id) DO UPDATE SET seen = excluded.seen RETURNING {answer}"
            ))
            .bind(id)
            .bind(delay),
            _ => query(format!("SELECT {answer}")),
        };
        let mut was_answered = false;
        let exchange = async {
            let outcome = statement.one(&self.contact).await;
            // A standby that refuses the write is within reach all the same.
            was_answered = outcome.as_ref().map_or_else(|error| error.as_database_error().is_some(), |_| true);
            outcome
        };
        let answered = self.within(self.patience, exchange).await;
        self.is_cut_off.store(!was_answered, Relaxed);
        answered.map(|(now, silenced, stalled_since)| Contact { now, silenced, stalled_since })
    }

    /// For a replica that stops taking heartbeats, so that it is not taken to be cut off. It also
    /// clears the rows of those that crashed long ago.
    pub async fn remove_listener(&self, id: &str) -> Result<()> {
        let sql =
            format!("DELETE FROM listeners WHERE id = $1 OR seen < {} - {}", self.clock(), FORGOTTEN_AFTER.as_millis());
        self.step(query(sql).bind(id).execute(&self.writers)).await.map(drop)
    }
}
