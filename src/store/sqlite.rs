//! The embedded store: one file, in write-ahead mode, synced at every commit.

use std::fs::{self, File};
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, Connection, Executor};

use super::{Error, Location, MIGRATOR, Result, Store, Unreadable};

pub const FILE_NAME: &str = "ringway.db";
const LOG_NAME: &str = "ringway.db-wal";

/// Returns the readers' pool and the writer's.
pub async fn open(folder: &Path) -> Result<(AnyPool, AnyPool)> {
    let file = folder.join(FILE_NAME);
    if file.exists() || folder.join(LOG_NAME).exists() {
        inspect(folder).await.map_err(|error| match error {
            Error::Unusable(_) => error,
            cause => Error::Unusable(format!(
                "{} is damaged or cannot be read: {cause}. It was left untouched; to go on, restore a backup into an empty folder",
                file.display()
            )),
        })?;
    } else {
        let failure = |error| Error::Unusable(format!("cannot create {}: {error}", file.display()));
        create(folder).await.map_err(failure)?;
    }
    let setup = "PRAGMA busy_timeout = 3000; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864";
    Ok((pool(&file, "mode=rw", 4, setup)?, pool(&file, "mode=rw", 1, setup)?))
}

fn url(file: &Path, options: &str) -> String {
    format!("sqlite:{}?{options}", percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC))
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
    if fs::metadata(&file).map_err(|error| Error::Unavailable(error.to_string()))?.len() == 0 {
        // SQLite would take this for a new database, and discard the log beside it.
        return Err(Error::Unavailable("the file is empty".to_owned()));
    }
    // With no log to replay, `immutable` keeps SQLite from creating one.
    let options = if folder.join(LOG_NAME).exists() { "mode=ro" } else { "mode=ro&immutable=1" };
    let pool = pool(&file, options, 1, "PRAGMA busy_timeout = 3000")?;
    let store = Store::over(Location::DataDir(folder.to_owned()), pool.clone(), pool);
    let verdict = async {
        store.check_schema().await?;
        let pages: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&store.readers).await?;
        if pages != "ok" {
            return Err(Error::Unavailable(pages.replace('\n', " ")));
        }
        let mut after = 0;
        loop {
            let page = store.current_page(after).await?;
            let Some((_, last)) = page.last() else { return Ok(()) };
            after = last.head.ring_id;
            if let Some((name, _)) = page.iter().find(|(_, record)| record.verify() == Err(Unreadable::Damaged)) {
                return Err(Error::Unavailable(format!("ring {name:?} does not match its digest")));
            }
        }
    }
    .await;
    store.close().await;
    verdict
}
