//! Keeping a file in step with a ring, and the program that reads it in step with the file.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::time::{sleep, timeout};

use super::{printable, shell};
use crate::catalog::{Selection, Snapshot};
use crate::client::Follower;
use crate::files;

/// Changes that come within this time of the first make one reload. A proxy keeps its old workers for a while after each.
const FOLD: Duration = Duration::from_millis(100);
const BETWEEN_RELOADS: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs until interrupted. Once it has started, no trouble ends it or touches the last good file.
pub async fn run(
    follower: &Follower,
    name: &str,
    render: impl Fn(&Snapshot) -> anyhow::Result<String>,
    file: &Path,
    command: Option<&str>,
) -> anyhow::Result<()> {
    let changes = follower.catalog().subscribe(Selection::new([name]));
    let (mut installed, mut told) = (None, String::new());
    let mut tell = |news: String| {
        if std::mem::replace(&mut told, news) != told {
            _ = writeln!(io::stderr(), "{}", printable(&told));
        }
    };
    while let Err(error) = follower.ring(name).await {
        ensure!(error.is_temporary(), error);
        tell(format!("Waiting: {error}"));
        sleep(BETWEEN_RELOADS).await;
    }
    // A ring that has nodes and cannot be written is a mistake to stop for. One with none up may yet get some.
    let first = follower.catalog().get(name)?;
    if first.definition().answering().contains(&true) {
        render(&first)?;
    }
    loop {
        drop(changes.take_changed());
        let mut update = async || {
            let snapshot = follower.catalog().get(name)?;
            let text = Some(render(&snapshot)?);
            if let Some(new) = text.as_deref().filter(|_| text != installed) {
                // A command that fails may leave the proxy stopped, so it must run again even if the change is undone.
                installed = None;
                install(file, new, command).await?;
                tell(format!("{name} version {}: wrote {}", snapshot.head.version, file.display()));
                installed = text;
                sleep(BETWEEN_RELOADS).await;
            }
            follower.failure().map_or(anyhow::Ok(()), |failure| Err(failure.into()))
        };
        if let Err(error) = update().await {
            tell(format!("Keeping {} as it is: {error:#}", file.display()));
            sleep(BETWEEN_RELOADS).await;
        }
        if timeout(RETRY_AFTER, changes.changed()).await.is_ok() {
            sleep(FOLD).await;
        }
    }
}

async fn install(file: &Path, text: &str, command: Option<&str>) -> anyhow::Result<()> {
    let earlier = std::fs::read(file);
    files::replace(file, text.as_bytes()).context("cannot write it")?;
    let Some(command) = command else { return Ok(()) };
    let outcome = execute(command).await;
    if let (Err(_), Ok(earlier)) = (&outcome, earlier) {
        files::replace(file, &earlier).context("the command failed, and the last good file cannot be put back")?;
    }
    outcome
}

/// Nothing of the ring is given to the shell.
async fn execute(line: &str) -> anyhow::Result<()> {
    let status = timeout(COMMAND_TIMEOUT, shell::command(line).env_remove("RINGWAY_TOKEN").status()).await;
    let status =
        status.ok().with_context(|| format!("the command did not end within {} s", COMMAND_TIMEOUT.as_secs()))?;
    let status = status.context("cannot run a shell")?;
    ensure!(status.success(), "the command failed ({status})");
    Ok(())
}
