//! The embedded store: one file, in write-ahead mode, synced at every commit.

use std::fs::{self, File};
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, Connection, Executor};

use super::{Error, Location, MIGRATOR, Result, Store};

pub const FILE_NAME: &str = "ringway.db";
const LOG_NAME: &str = "ringway.db-wal";

/// Returns the readers' pool and the writer's.
pub async fn open(folder: &Path) -> Result<(AnyPool, AnyPool)> {
    let file = folder.join(FILE_NAME);
    if file.exists() || folder.join(LOG_NAME).exists() {
        inspect(folder).await?;
    } else {
        let failure = |error| Error::Unusable(format!("cannot create {}: {error}", file.display()));
        create(folder).await.map_err(failure)?;
    }
    let setup = "PRAGMA busy_timeout = 3000; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864";
    // A pool would retry in silence, and report only that it timed out.
    connect(&file, "mode=rw", setup).await.map_err(|error| cannot_open(&file, error))?.close().await?;
    Ok((pool(&file, "mode=rw", 4, setup)?, pool(&file, "mode=rw", 1, setup)?))
}

fn url(file: &Path, options: &str) -> String {
    format!("sqlite:{}?{options}", percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC))
}

async fn connect(file: &Path, options: &str, setup: &'static str) -> sqlx::Result<AnyConnection> {
    let mut connection = AnyConnection::connect(&url(file, options)).await?;
    connection.execute(setup).await?;
    connection.execute("SELECT COUNT(*) FROM sqlite_schema").await?;
    Ok(connection)
}

fn cannot_open(file: &Path, error: sqlx::Error) -> Error {
    const CORRUPT: i32 = 11;
    const NOT_A_DATABASE: i32 = 26;
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<i32>().ok());
    match (code.map(|extended| extended & 0xFF), Error::from(error)) {
        (Some(CORRUPT | NOT_A_DATABASE), cause) => damaged(file, cause),
        (_, cause) => Error::Unusable(format!(
            "cannot open {}: {cause}; check that its disk has room and its folder is writable",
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

fn pool(file: &Path, options: &str, connections: u32, setup: &'static str) -> Result<AnyPool> {
    let pool = AnyPoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .after_connect(move |connection, _| Box::pin(async move { connection.execute(setup).await.map(drop) }));
    Ok(pool.connect_lazy(&url(file, options))?)
}

/// The file appears whole or not at all, so that one without a schema can only be damage.
async fn create(folder: &Path) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    fs::create_dir_all(folder)?;
    let draft = tempfile::Builder::new().prefix("new-").tempfile_in(folder)?;
    let mut connection = AnyConnection::connect(&url(draft.path(), "mode=rw")).await?;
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
    let options = if folder.join(LOG_NAME).exists() { "mode=ro" } else { "mode=ro&immutable=1" };
    let setup = "PRAGMA busy_timeout = 3000";
    let mut connection = connect(&file, options, setup).await.map_err(|error| cannot_open(&file, error))?;
    let pool = pool(&file, options, 1, setup)?;
    let store = Store::over(Location::DataDir(folder.to_owned()), pool.clone(), pool);
    let find_fault = async {
        store.check_schema().await?;
        let pages: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&mut connection).await?;
        if pages != "ok" {
            return Ok(Some(pages.replace('\n', " ")));
        }
        Ok(store.find_damaged(&mut connection).await?.map(|name| format!("ring {name:?} does not match its digest")))
    };
    let fault = find_fault.await;
    store.close().await;
    connection.close().await?;
    match fault {
        Ok(None) => Ok(()),
        Ok(Some(cause)) | Err(Error::Unavailable(cause)) => Err(damaged(&file, cause)),
        Err(other) => Err(other),
    }
}
