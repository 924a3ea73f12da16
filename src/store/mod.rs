//! Versions, tracked keys and leases in SQL.
//!
//! Each query is written once for SQLite and PostgreSQL. Only connecting, `BEGIN`, the clock and
//! notifications differ.

mod backup;
mod contact;
mod database_url;
mod deleted;
mod followers;
mod history;
mod keys;
mod leases;
mod phases;
mod postgres;
mod reports;
mod rings;
mod sql;
mod sqlite;

use std::cell::LazyCell;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use include_dir::{Dir, File, include_dir};
use sqlx::SqlSafeStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};

pub use backup::BackupCounts;
pub use contact::Contact;
pub use database_url::DatabaseUrl;
pub use deleted::DeletedRing;
pub use followers::{FollowerCount, Holder, LastReport, Place, kind};
pub use history::{HistoryEntry, Retention, VersionKind};
pub use keys::{KeyChange, KeyCounts};
pub use leases::{AgeingLeases, LeaseChanges, Renewal, Renewed, Steadiness};
pub use phases::{PhaseId, PhaseRecord};
pub use reports::{PhasedHolding, Report};
pub use rings::{Commit, NewVersion, RingLock, StoredHead};

use sql::{Columns, Either, On, Pool, Query, Session, Transaction, Value, query};

use crate::certificate;
use crate::ring::{Head, Record, Unreadable};

/// sqlx's own macro would have a whole second copy of sqlx, TLS and SQLite compiled, to run at build time.
static MIGRATOR: LazyLock<Migrator> = LazyLock::new(|| {
    static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/migrations");
    let migration = |file: &'static File| {
        let (version, description) = file.path().file_stem()?.to_str()?.split_once('_')?;
        let (description, sql) = (description.replace('_', " ").into(), file.contents_utf8()?.into_sql_str());
        Some(Migration::new(version.parse().ok()?, description, MigrationType::Simple, sql, false))
    };
    Migrator::with_migrations(FILES.files().filter_map(migration).collect())
});

/// A frozen database never fails a query, so each step gets this long and no more.
const STEP_TIMEOUT: Duration = Duration::from_millis(3500);
/// For work that no request waits for, such as a backup.
const LONG_PATIENCE: Duration = Duration::from_secs(600);
/// A step that moves many bytes is given up on only if it is slower than this.
const SLOWEST_BYTES_PER_SECOND: u64 = 100_000;
/// SQLite parses longer statements in quadratic time.
const ROWS_PER_STATEMENT: usize = 100;

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Nothing was written, and trying again may work.
    #[error("{0}")]
    Unavailable(String),
    /// A commit was sent and not confirmed. It may have been applied.
    #[error("{0}")]
    Unconfirmed(String),
    /// The store is damaged, too new or wrongly configured. Trying again will not help.
    #[error("{0}")]
    Unusable(String),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Error {
        match error.as_database_error() {
            Some(refusal) if sqlite::is_damage(refusal) => Error::Unusable(refusal.message().to_owned()),
            Some(refusal) => Error::Unavailable(refusal.message().to_owned()),
            None => Error::Unavailable(certificate::explained(error)),
        }
    }
}

/// Where a store is.
#[derive(Clone, Debug)]
pub enum Location {
    DataDir(PathBuf),
    Postgres(Box<DatabaseUrl>),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::DataDir(folder) => folder.join(sqlite::FILE_NAME).display().fmt(f),
            Location::Postgres(url) => url.fmt(f),
        }
    }
}

pub struct Store {
    location: Location,
    readers: Pool,
    /// Apart from the readers, so that a transaction never waits for a connection it holds itself.
    writers: Pool,
    /// For [`Store::contact`], so that slow reads do not look like being cut off.
    contact: Pool,
    /// Lets one long write in at a time, so that short ones wait for one of them at most.
    bulk_writer: tokio::sync::Semaphore,
    /// How long a step may take.
    patience: Duration,
    failures: AtomicU64,
    /// Whether the last [`Store::contact`] failed.
    is_cut_off: AtomicBool,
    /// Each server on a SQLite file holds its folder, so that the next can tell when there is none.
    folder_lock: OnceLock<std::fs::File>,
}

impl Store {
    /// Opens a store. A SQLite file is created if missing, and otherwise checked before anything
    /// can write to it. PostgreSQL is not reached until [`Store::migrate`].
    pub async fn open(location: Location) -> Result<Store> {
        let pools = match &location {
            Location::DataDir(folder) => sqlite::open(folder).await?,
            Location::Postgres(url) => postgres::open(url),
        };
        Ok(Store::over(location, pools))
    }

    fn over(location: Location, [readers, writers, contact]: [Pool; 3]) -> Store {
        Store {
            location,
            readers,
            writers,
            contact,
            bulk_writer: tokio::sync::Semaphore::new(1),
            patience: STEP_TIMEOUT,
            failures: AtomicU64::new(0),
            is_cut_off: AtomicBool::new(false),
            folder_lock: OnceLock::new(),
        }
    }

    fn patient(self) -> Store {
        Store { patience: LONG_PATIENCE, ..self }
    }

    /// Brings the schema up to date. Any number of processes may do so at once.
    pub async fn migrate(&self) -> Result<()> {
        match &self.writers {
            Either::Sqlite(pool) => self.migrate_sqlite(pool).await,
            Either::Postgres(pool) => self.migrate_postgres(pool).await,
        }
    }

    /// How many steps have failed or timed out.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    /// Closes the connections, which folds SQLite's log into its file.
    pub async fn close(&self) {
        let close = async {
            self.readers.close().await;
            self.writers.close().await;
            self.contact.close().await;
        };
        if tokio::time::timeout(Duration::from_secs(1), close).await.is_err() {
            tracing::warn!("the store did not close in time");
        }
    }

    /// Runs one exchange with the database, unless that is known to be away. A caller is better off
    /// trying another replica at once.
    async fn step<T>(&self, exchange: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        self.step_moving(0, exchange).await
    }

    async fn step_moving<T>(&self, bytes: u64, exchange: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        match self.is_cut_off.load(Ordering::Relaxed) {
            true => Err(Error::Unavailable("this replica is cut off from the database".to_owned())),
            false => self.within(self.patience + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND), exchange).await,
        }
    }

    async fn within<T>(&self, limit: Duration, exchange: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let result = match tokio::time::timeout(limit, exchange).await {
            // A standby refuses every write, and is none the worse for it.
            Ok(Err(refusal)) if postgres::is_read_only(&refusal) => return Err(refusal.into()),
            Ok(result) => result.map_err(Error::from),
            Err(_) => Err(Error::Unavailable(format!("the database did not answer within {limit:?}"))),
        };
        result.inspect_err(|_| _ = self.failures.fetch_add(1, Ordering::Relaxed))
    }

    /// Runs a statement for any number of rows, which take the place of `{rows}`, and gathers what it returns.
    async fn for_rows<'a, T: Columns>(
        &self,
        transaction: &mut Transaction,
        sql: &str,
        rows: &[impl AsRef<[Value<'a>]>],
    ) -> Result<Vec<T>> {
        let mut returned = Vec::new();
        for statement in statements(sql, rows) {
            returned.extend(self.step(statement.all(transaction.session())).await?);
        }
        Ok(returned)
    }

    /// The same for a statement that returns nothing. It counts the rows that were changed.
    async fn change_rows<'a>(
        &self,
        transaction: &mut Transaction,
        sql: &str,
        rows: &[impl AsRef<[Value<'a>]>],
    ) -> Result<u64> {
        let mut changed = 0;
        for statement in statements(sql, rows) {
            changed += self.step(statement.execute(transaction.session())).await?;
        }
        Ok(changed)
    }

    async fn begin(&self) -> Result<Transaction> {
        // SQLite fails a reader that turns into a writer at once, where it makes a writer wait.
        self.step(self.writers.begin(self.dialect("BEGIN IMMEDIATE", "BEGIN ISOLATION LEVEL READ COMMITTED"))).await
    }

    async fn commit_transaction(&self, transaction: Transaction) -> Result<()> {
        let mut commit = tokio::spawn(transaction.commit());
        let outcome = self.within(self.patience, async { (&mut commit).await.map_err(std::io::Error::other)? }).await;
        if matches!(self.location, Location::Postgres(_)) && !commit.is_finished() {
            tokio::spawn(postgres::see_through(commit, self.readers.clone()));
        }
        outcome.map_err(|error| Error::Unconfirmed(error.to_string()))
    }

    /// The database's clock in Unix milliseconds, as an expression.
    fn clock(&self) -> &'static str {
        self.dialect(
            "CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            "(SELECT CAST(extract(epoch from clock_timestamp()) * 1000 AS BIGINT))",
        )
    }

    async fn now<'c>(&self, on: impl Into<On<'c>>) -> Result<i64> {
        let sql = format!("SELECT {}", self.clock());
        self.step(query(sql).one(on)).await.map(|(now,)| now)
    }

    fn dialect(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        match self.location {
            Location::DataDir(_) => sqlite,
            Location::Postgres(_) => postgres,
        }
    }

    /// Fails unless the schema is one that this release has a migration for.
    async fn check_schema(&self) -> Result<i64> {
        let sql = "SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations";
        match self.step::<(i64,)>(query(sql).one(&self.readers)).await?.0 {
            0 => Err(Error::Unavailable("it has no schema".to_owned())),
            version if MIGRATOR.version_exists(version) => Ok(version),
            version => Err(self.migration_error(MigrateError::VersionMissing(version))),
        }
    }

    fn migration_error(&self, error: MigrateError) -> Error {
        let store = &self.location;
        match error {
            MigrateError::VersionMissing(version) => Error::Unusable(format!(
                "{store} has schema version {version}, from a newer release of ringway; run that release or a later one"
            )),
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => self.setup_error(error),
            other => Error::Unusable(format!("cannot set up {store}: {other}")),
        }
    }

    /// Tells a database that is away from one that refuses us.
    fn setup_error(&self, error: sqlx::Error) -> Error {
        match (postgres::is_temporary(&error), Error::from(error)) {
            (true, error) => error,
            (false, error) => {
                let verb = if certificate::explain(&error.to_string()).is_some() { "trust" } else { "set up" };
                Error::Unusable(format!("cannot {verb} {}: {error}", self.location))
            }
        }
    }
}

/// As many statements as it takes to put all the rows in the place of `{rows}`.
fn statements<'a>(sql: &str, rows: &[impl AsRef<[Value<'a>]>]) -> Vec<Query<'a>> {
    let width = rows.first().map_or(0, |row| row.as_ref().len());
    let text_for = |count: usize| {
        let row = |row| Vec::from_iter((1..=width).map(|column| format!("${}", row * width + column))).join(", ");
        sql.replace("{rows}", &format!("({})", Vec::from_iter((0..count).map(row)).join("), (")))
    };
    let full = LazyCell::new(|| text_for(ROWS_PER_STATEMENT));
    let statement = |chunk: &[_]| {
        let text = if chunk.len() == ROWS_PER_STATEMENT { full.clone() } else { text_for(chunk.len()) };
        query(text).bind_all(chunk.iter().flat_map(AsRef::as_ref).copied())
    };
    rows.chunks(ROWS_PER_STATEMENT).map(statement).collect()
}
