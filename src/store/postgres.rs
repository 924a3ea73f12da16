//! The shared store: connecting to PostgreSQL, and hearing of other replicas' writes.

use std::time::Duration;

use futures_util::TryFutureExt;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{Connection, Executor, PgConnection, PgPool, Row};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    DatabaseUrl, Error, Location, MIGRATOR, Pool, Result, SLOWEST_BYTES_PER_SECOND, STEP_TIMEOUT, Session, Store,
    Transaction, query,
};

const CHANNEL: &str = "ringway";
/// Between attempts to listen.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The time-outs stop a stalled replica from holding up the others. The planner settings keep
/// paging on the index while a table's statistics lag behind an import.
const SESSION_SETUP: &str = "SET lock_timeout = '3s'; SET idle_in_transaction_session_timeout = '2s';
    SET enable_bitmapscan = off; SET enable_seqscan = off; SET jit = off";

/// After a failover, an old connection may lead to a server that is no longer the primary. Dropping
/// each at once would have a replica that stays on a standby connect for every statement.
const READ_ONLY_KEPT_FOR: Duration = Duration::from_secs(3);

/// Returns the pools for readers, for writers and for contact.
///
/// With the listener, a replica has six connections. Three replicas then fit PgBouncer's default pool
/// of 20, with room for a migration and a backup.
pub fn open(url: &DatabaseUrl) -> [Pool; 3] {
    [2, 2, 1].map(|connections| pool(url, connections))
}

fn pool(url: &DatabaseUrl, connections: u32) -> Pool {
    let pool = PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(STEP_TIMEOUT)
        .after_connect(|connection, _| Box::pin(connection.execute(SESSION_SETUP).map_ok(drop)))
        .test_before_acquire(false)
        .before_acquire(|connection, about| Box::pin(is_usable(connection, about.age)))
        // A query that timed out would otherwise keep its place in the pool for ever.
        .after_release(|connection, _| Box::pin(briefly(connection.ping()).map_ok(|()| true)));
    Pool::Postgres(pool.connect_lazy_with(url.options.clone()))
}

async fn is_usable(connection: &mut PgConnection, age: Duration) -> sqlx::Result<bool> {
    // Not prepared, which would take a second round trip.
    let row = briefly(connection.fetch_one("SELECT current_setting('transaction_read_only')")).await?;
    row.try_get(0).map(|read_only: String| read_only == "off" || age < READ_ONLY_KEPT_FOR)
}

/// Keeps a commit's place in the pool while it waits for a synchronous standby. The server does not
/// notice when such a connection is dropped, so replacing each would use up all that it allows.
pub async fn see_through(commit: JoinHandle<sqlx::Result<()>>, readers: Pool) {
    let waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND usename = current_user LIMIT 1";
    let stops_waiting = async {
        while let Ok(Ok(true)) = timeout(STEP_TIMEOUT, query(waiting).exists(&readers)).await {
            sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::select! {
        _ = AbortOnDropHandle::new(commit) => {}
        () = stops_waiting => {}
    }
}

/// Whether a statement gave up waiting for a lock, which shows that the database itself is well.
pub fn is_lock_timeout(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.code().as_deref() == Some("55P03"))
}

pub fn is_read_only(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.code().as_deref() == Some("25006"))
}

/// Short enough that one step can get through a whole pool of dead connections.
async fn briefly<T>(probe: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(Duration::from_millis(500), probe).await.map_err(|_| sqlx::Error::PoolTimedOut)?
}

/// Whether an error is of a kind that goes away without anyone changing ringway's settings.
pub fn is_temporary(error: &sqlx::Error) -> bool {
    // Connection, read-only standby, resources, locks, and starting or stopping.
    const CLASSES: [&str; 5] = ["08", "25", "53", "55", "57"];
    match error {
        // rustls reports a bad certificate as invalid data.
        sqlx::Error::Io(error) => error.kind() != std::io::ErrorKind::InvalidData,
        // A pooler's refusal of a setting has the class of a connection that failed.
        _ if error.to_string().contains("unsupported startup parameter") => false,
        sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_) => true,
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| code.len() == 5 && CLASSES.iter().any(|class| code.starts_with(class)))
        }
        _ => false,
    }
}

impl Store {
    pub(super) async fn migrate_postgres(&self, pool: &PgPool) -> Result<()> {
        // Outside the pool, so that the migration lock goes with the connection whatever happens.
        let options = pool.connect_options();
        let connected = self.step(async { Ok(PgConnection::connect_with(&options).await) }).await?;
        let mut connection = connected.map_err(|error| self.setup_error(error))?;
        let encoding = query("SELECT current_setting('server_encoding')").one(Session::Postgres(&mut connection));
        let (encoding,): (String,) = self.step(encoding).await?;
        // SQL_ASCII stores bytes as they come.
        if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            let fix = "create one with ENCODING 'UTF8', and move any rings with `ringway backup` and `restore`";
            return Err(Error::Unusable(format!(
                "{} is in {encoding}, which cannot hold every id; {fix}",
                self.location
            )));
        }
        // The migrator needs the right to create tables, and a primary, even when it has nothing to do.
        if self.check_schema().await.ok() == MIGRATOR.iter().map(|migration| migration.version).max() {
            return Ok(());
        }
        let migrated = timeout(Duration::from_secs(60), MIGRATOR.run_direct(None, &mut connection, false)).await;
        let migrated =
            migrated.map_err(|_| Error::Unavailable("the migration did not finish in a minute".to_owned()))?;
        _ = self.step(connection.close()).await;
        migrated.map_err(|error| self.migration_error(error))
    }

    /// PostgreSQL takes the time that a statement spends arriving for idleness.
    pub(super) async fn allow_sending(&self, transaction: &mut Transaction, bytes: u64) -> Result<()> {
        if let (Location::Postgres(_), seconds @ 1..) = (&self.location, bytes / SLOWEST_BYTES_PER_SECOND) {
            let allow = format!(
                "SELECT set_config(name, '{}s', true) FROM pg_settings
                 WHERE name = 'idle_in_transaction_session_timeout' AND setting <> '0'",
                2 + seconds
            );
            self.step(query(allow).execute(transaction.session())).await?;
        }
        Ok(())
    }

    /// Tells the other replicas, once the transaction commits, to look at a ring.
    pub(super) async fn announce(&self, transaction: &mut Transaction, name: &str, digest: i64) -> Result<()> {
        if let Location::Postgres(_) = self.location {
            let hint = format!("{name} {digest}");
            let statement = query("SELECT 1 FROM pg_notify($1, $2)").bind(CHANNEL).bind(&*hint);
            self.step(statement.execute(transaction.session())).await?;
        }
        Ok(())
    }

    /// Calls `hint` with the name and new digest of each ring that a replica changes. Hints can
    /// be lost. Runs for ever on PostgreSQL; SQLite has none to give.
    pub async fn listen(&self, hint: impl Fn(&str, i64)) {
        let Location::Postgres(url) = &self.location else { return };
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            let Err(error) = self.listen_until_broken(url, &hint).await;
            tracing::debug!(%error, "not hearing from other replicas");
            // A standby refuses for as long as it is one.
            pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
            sleep(pause).await;
        }
    }

    async fn listen_until_broken(
        &self,
        url: &DatabaseUrl,
        hint: impl Fn(&str, i64),
    ) -> Result<std::convert::Infallible> {
        let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(url.options.clone());
        let mut listener = self.step(PgListener::connect_with(&pool)).await?;
        self.step(listener.listen(CHANNEL)).await?;
        loop {
            let Ok(received) = timeout(Duration::from_secs(5), listener.recv()).await else {
                // A connection that was cut off looks just like a quiet one.
                self.step(listener.execute("SELECT 1")).await?;
                continue;
            };
            if let Some((name, digest)) = received?.payload().split_once(' ') {
                hint(name, digest.parse().unwrap_or_default());
            }
        }
    }
}
