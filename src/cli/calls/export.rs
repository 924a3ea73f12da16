//! Rings as a ring file, or as a proxy's configuration.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;

use super::failure::BadUsage;
use super::{Session, mirror};
use crate::catalog::Snapshot;
use crate::cli::signals::Signals;
use crate::files::{self, ring_text};
use crate::proxies::{Choices, Format};
use crate::wire::FollowerKind;

/// For how long a watch that was killed stays listed.
const LEASE_SECONDS: u32 = 30;

#[derive(Args)]
pub struct ExportOptions {
    /// All of them if left out
    rings: Vec<String>,
    /// Write one ring as this proxy's configuration, in place of a ring file
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    choices: Choices,
    /// Write to this file, all at once
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Keep running, and write the file again at each change
    #[arg(long, requires_all = ["out", "format"])]
    watch: bool,
    /// A shell command to run after each write. If it fails, the last good file is put back
    #[arg(long, value_name = "COMMAND", requires = "watch")]
    exec: Option<String>,
}

pub async fn run(session: &Session, options: &ExportOptions) -> anyhow::Result<()> {
    let follower = session.client.follower().id(None);
    let text = match (options.format, &options.rings[..]) {
        (Some(format), [name]) => {
            format.check(&options.choices).map_err(BadUsage)?;
            let render = |snapshot: &Snapshot| {
                let ring = snapshot.ring.for_a_proxy()?;
                let text = format.write(name, &ring, &options.choices)?;
                // A pool with no server lets a proxy start before its nodes do, but must not replace one that works.
                let replaces_nothing =
                    |file| !fs::read(file).is_ok_and(|old| !old.is_empty() && old != text.as_bytes());
                ensure!(
                    ring.answering().contains(&true)
                        || options.out.as_ref().map_or(ring.nodes.is_empty(), replaces_nothing),
                    "ring {name:?} has no node that is up"
                );
                Ok(text)
            };
            if let Some(file) = options.out.as_deref().filter(|_| options.watch) {
                // It is listed, so that whoever begins a data ring's handoff hears that a proxy would miss it.
                let follower =
                    session.client.follower().kind(FollowerKind::Export).lease_seconds(LEASE_SECONDS).start()?;
                let mut signals = Signals::listen()?;
                let outcome = tokio::select! {
                    failed = mirror::run(&follower, name, render, file, options.exec.as_deref()) => failed,
                    _ = signals.next() => Ok(()),
                };
                follower.close().await;
                return outcome;
            }
            let follower = follower.start()?;
            follower.ring(name).await?;
            render(&*follower.catalog().get(name)?)?
        }
        (Some(_), _) => return Err(BadUsage("--format takes exactly one ring").into()),
        (None, named) => {
            let names = match named {
                [] => session.client.rings(false).await?.rings.into_iter().map(|ring| ring.name).collect(),
                _ => indexmap::IndexSet::<_>::from_iter(named.iter().cloned()),
            };
            ensure!(!names.is_empty(), "there are no rings to export");
            let follower =
                follower.rings(if named.is_empty() { vec!["*".to_owned()] } else { named.to_vec() }).start()?;
            let mut documents = Vec::new();
            for name in &names {
                follower.ring(name).await?;
                documents.push(document(&*follower.catalog().get(name)?));
            }
            documents.join("---\n")
        }
    };
    match &options.out {
        Some(file) => files::replace(file, text.as_bytes()).with_context(|| format!("cannot write {}", file.display())),
        None => Ok(io::stdout().write_all(text.as_bytes())?),
    }
}

fn document(snapshot: &Snapshot) -> String {
    let ring = snapshot.definition();
    let notes = [
        (ring.handoff.is_some(), "A handoff is under way. This is the side that is read."),
        (!ring.pending.is_empty(), "Some nodes are pending. They hold nothing, and are left out."),
        (
            ring.nodes.values().any(|node| node.expired),
            "Some nodes have expired, which this file does not say. On another server they start as up.",
        ),
        (
            !ring.is_data() && ring.nodes.values().any(|node| node.self_registered),
            "The self_registered nodes come and go. Delete them here, unless the file must give today's answers.",
        ),
    ];
    let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned());
    ring_text::document(&snapshot.name, ring, &Vec::from_iter(notes))
}
