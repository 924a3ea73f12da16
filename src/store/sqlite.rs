//! The embedded store: one file, in write-ahead mode, synced at every commit.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, Executor, SqliteConnection, SqlitePool};

use super::{Error, Location, MIGRATOR, Pool, Result, Session, Store, Transaction, query};

pub const FILE_NAME: &str = "ringway.db";
const LOG_NAME: &str = "ringway.db-wal";

/// Returns the pools for readers, for the writer and for contact.
pub async fn open(folder: &Path) -> Result<[Pool; 3]> {
    let file = folder.join(FILE_NAME);
    if file.exists() || folder.join(LOG_NAME).exists() {
        inspect(folder).await?;
    } else {
        let failure = |error| Error::Unusable(format!("cannot create {}: {error}", file.display()));
        create(folder).await.map_err(failure)?;
    }
    let options = options(&file).synchronous(SqliteSynchronous::Full).pragma("journal_size_limit", "67108864");
    // A pool would retry in silence, and report only that it timed out.
    connect(&options).await.map_err(|error| cannot_open(&file, error))?.close().await?;
    Ok([4, 1, 1].map(|connections| pool(options.clone(), connections)))
}

fn options(file: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(file).busy_timeout(Duration::from_secs(3))
}

async fn connect(options: &SqliteConnectOptions) -> sqlx::Result<SqliteConnection> {
    let mut connection = options.connect().await?;
    connection.execute("SELECT COUNT(*) FROM sqlite_schema").await?;
    Ok(connection)
}

pub fn is_damage(error: &(dyn sqlx::error::DatabaseError + 'static)) -> bool {
    const CORRUPT: i32 = 11;
    const NOT_A_DATABASE: i32 = 26;
    let code = error
        .try_downcast_ref::<sqlx::sqlite::SqliteError>()
        .and(error.code())
        .and_then(|code| code.parse::<i32>().ok());
    matches!(code.map(|extended| extended & 0xFF), Some(CORRUPT | NOT_A_DATABASE))
}

fn cannot_open(file: &Path, error: impl Into<Error>) -> Error {
    match error.into() {
        Error::Unusable(cause) => damaged(file, cause),
        cause => Error::Unusable(format!(
            "cannot open {}: {cause}; check that its disk works and has room, and that its folder is writable",
            file.display()
        )),
    }
}

fn damaged(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unusable(format!(
        "{} is damaged: {cause}. It was left untouched; to go on, restore a backup into an empty folder",
        file.display()
    ))
}

fn pool(options: SqliteConnectOptions, connections: u32) -> Pool {
    Pool::Sqlite(
        SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false).connect_lazy_with(options),
    )
}

/// The file appears whole or not at all, so that one without a schema can only be damage.
async fn create(folder: &Path) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    fs::create_dir_all(folder)?;
    let draft = tempfile::Builder::new().prefix("new-").tempfile_in(folder)?;
    let mut connection = options(draft.path()).connect().await?;
    connection.execute("PRAGMA auto_vacuum = INCREMENTAL").await?;
    MIGRATOR.run_direct(None, &mut connection, false).await?;
    connection.execute("PRAGMA journal_mode = WAL").await?;
    connection.close().await?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(folder.join(FILE_NAME)) {
        // Another process got there first.
        Err(lost) if lost.error.kind() == std::io::ErrorKind::AlreadyExists => {}
        result => drop(result?),
    }
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

/// Checks the pages, the schema and every ring's digest, through a connection that cannot write.
async fn inspect(folder: &Path) -> Result<()> {
    let file = folder.join(FILE_NAME);
    if !fs::metadata(&file).is_ok_and(|file| file.len() > 0) {
        // SQLite would take this for a new database, and discard the log beside it.
        return Err(damaged(&file, "the file is empty or missing"));
    }
    // With no log to replay, `immutable` keeps SQLite from creating one.
    let options = options(&file).read_only(true).immutable(!folder.join(LOG_NAME).exists());
    let mut connection = connect(&options).await.map_err(|error| cannot_open(&file, error))?;
    let pool = pool(options, 1);
    let store = Store::over(Location::DataDir(folder.to_owned()), [pool.clone(), pool.clone(), pool]).patient();
    let outcome = async {
        check_pages(&mut connection).await.map_err(|error| cannot_open(&file, error))?;
        store.check_schema().await?;
        match store.find_damaged(Session::Sqlite(&mut connection)).await.map_err(|error| cannot_open(&file, error))? {
            Some(name) => Err(damaged(&file, format!("ring {name:?} does not match its digest"))),
            None => Ok(()),
        }
    };
    let outcome = outcome.await;
    store.close().await;
    connection.close().await?;
    outcome
}

async fn check_pages(connection: &mut SqliteConnection) -> Result<()> {
    let (pages,): (String,) = query("PRAGMA quick_check(1)").one(Session::Sqlite(connection)).await?;
    let schema =
        query("SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations'").exists(Session::Sqlite(connection));
    match pages.as_str() {
        "ok" => schema.await?.then_some(()).ok_or_else(|| Error::Unusable("it has no schema".to_owned())),
        fault => Err(Error::Unusable(fault.replace('\n', " "))),
    }
}

impl Store {
    pub(super) async fn migrate_sqlite(&self, pool: &SqlitePool) -> Result<()> {
        let mut transaction = self.step(pool.begin_with("BEGIN IMMEDIATE")).await?;
        MIGRATOR.run_direct(None, &mut *transaction, false).await.map_err(|error| self.migration_error(error))?;
        self.commit_transaction(Transaction::Sqlite(transaction)).await?;
        self.enable_shrinking().await;
        Ok(())
    }

    /// Gives a little of a SQLite file's free space back to the disk. Returns false once no more is worth it.
    pub async fn shrink(&self) -> Result<bool> {
        if !self.has_much_free_space("auto_vacuum > 0").await? {
            return Ok(false);
        }
        self.step(query("PRAGMA incremental_vacuum(1000)").execute(&self.writers)).await.map(|_| true)
    }

    /// A file that 0.1.0 made can shrink only once it has been rewritten, which holds up all writes.
    async fn enable_shrinking(&self) {
        if self.has_much_free_space("auto_vacuum = 0").await.unwrap_or(false)
            && let Err(error) = query("PRAGMA auto_vacuum = INCREMENTAL; VACUUM").execute(&self.writers).await
        {
            tracing::warn!(%error, "cannot give the store's free space back");
        }
    }

    /// Over 1,000 pages and a tenth of the file. Less is soon used again.
    async fn has_much_free_space(&self, condition: &str) -> Result<bool> {
        let Location::DataDir(_) = self.location else { return Ok(false) };
        let sql = format!(
            "SELECT 1 FROM pragma_freelist_count, pragma_page_count, pragma_auto_vacuum
             WHERE freelist_count > MAX(1000, page_count / 10) AND {condition}"
        );
        self.step(query(sql).exists(&self.readers)).await
    }
}
