//! The shared store: connecting to PostgreSQL, and hearing of other replicas' writes.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use futures_util::TryFutureExt;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::postgres::{PgConnectOptions, PgListener};
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Connection, Executor};
use tokio::time::{sleep, timeout};

use super::{Error, Location, MIGRATOR, Result, STEP_TIMEOUT, Store, Transaction};

const CHANNEL: &str = "ringway";

/// The time-outs stop a stalled replica from holding up the others. The planner settings keep
/// paging on the index while a table's statistics lag behind an import.
const SESSION_SETUP: &str = "SET lock_timeout = '3s'; SET idle_in_transaction_session_timeout = '2s';
    SET enable_bitmapscan = off; SET enable_seqscan = off; SET jit = off";

/// A `postgres://` URL. However it is printed, it shows no password.
#[derive(Clone)]
pub struct DatabaseUrl(AnyConnectOptions);

impl FromStr for DatabaseUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<DatabaseUrl> {
        let invalid = |cause: &dyn fmt::Display| {
            Error::Unusable(format!(
                "the database URL is not valid ({cause}); write postgres://USER:PASSWORD@HOST/DATABASE, \
                 with any of / ? # @ % in the password percent-encoded"
            ))
        };
        let options = AnyConnectOptions::from_str(text).map_err(|error| invalid(&error))?;
        let url = &options.database_url;
        if !matches!(url.scheme(), "postgres" | "postgresql") {
            return Err(invalid(&"it does not start with postgres://"));
        }
        // Part of a password has then been taken for something that gets printed.
        if url.path().contains('@') || url.fragment().is_some() || url.query_pairs().any(|(name, _)| name.contains('@'))
        {
            return Err(invalid(&"it has a misplaced @ or #"));
        }
        PgConnectOptions::from_url(url).map_err(|error| invalid(&error))?;
        Ok(DatabaseUrl(options))
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = &self.0.database_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        write!(f, "postgres://{}{port}{}", url.host_str().unwrap_or_default(), url.path())
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub fn pool(url: &DatabaseUrl) -> Result<AnyPool> {
    let pool = AnyPoolOptions::new()
        .max_connections(5)
        .acquire_timeout(STEP_TIMEOUT)
        .after_connect(|connection, _| Box::pin(async move { connection.execute(SESSION_SETUP).await.map(drop) }))
        .test_before_acquire(false)
        .before_acquire(|connection, _| Box::pin(check(connection)))
        // A query that timed out would otherwise keep its place in the pool for ever.
        .after_release(|connection, _| Box::pin(briefly(connection.ping()).map_ok(|()| true)));
    Ok(pool.connect_lazy_with(url.0.clone()))
}

/// After a failover, an old connection leads nowhere, or to a server that is no longer the primary.
async fn check(connection: &mut AnyConnection) -> sqlx::Result<bool> {
    let read_only = sqlx::query_scalar("SELECT current_setting('transaction_read_only')").fetch_one(connection);
    briefly(read_only).await.map(|read_only: String| read_only == "off")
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
        sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_) => true,
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| code.len() == 5 && CLASSES.iter().any(|class| code.starts_with(class)))
        }
        _ => false,
    }
}

impl Store {
    pub(super) async fn migrate_postgres(&self) -> Result<()> {
        // Outside the pool, so that the migration lock goes with the connection whatever happens.
        let options = self.writers.connect_options();
        let connected = self.step(async { Ok(AnyConnection::connect_with(&options).await) }).await?;
        let mut connection = connected.map_err(|error| self.setup_error(error))?;
        let migrated = timeout(Duration::from_secs(60), MIGRATOR.run_direct(None, &mut connection, false)).await;
        let migrated =
            migrated.map_err(|_| Error::Unavailable("the migration did not finish in a minute".to_owned()))?;
        _ = self.step(connection.close()).await;
        migrated.map_err(|error| self.migration_error(error))
    }

    /// Tells the other replicas, once the transaction commits, to look at a ring.
    pub(super) async fn announce(&self, transaction: &mut Transaction, name: &str, digest: i64) -> Result<()> {
        if let Location::Postgres(_) = self.location {
            let query = sqlx::query("SELECT 1 FROM pg_notify($1, $2)").bind(CHANNEL).bind(format!("{name} {digest}"));
            self.step(query.execute(&mut **transaction)).await?;
        }
        Ok(())
    }

    /// Calls `hint` with the name and new digest of each ring that a replica changes. Hints can
    /// be lost. Runs for ever on PostgreSQL; SQLite has none to give.
    pub async fn listen(&self, hint: impl Fn(&str, i64)) {
        let Location::Postgres(url) = &self.location else { return };
        loop {
            let Err(error) = self.listen_until_broken(url, &hint).await;
            tracing::debug!(%error, "not hearing from other replicas");
            sleep(Duration::from_millis(500)).await;
        }
    }

    async fn listen_until_broken(
        &self,
        url: &DatabaseUrl,
        hint: impl Fn(&str, i64),
    ) -> Result<std::convert::Infallible> {
        let mut listener = self.step(PgListener::connect(url.0.database_url.as_str())).await?;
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
