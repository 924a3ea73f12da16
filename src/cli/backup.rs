//! `ringway backup` and `ringway restore`, which go to the store itself and not through a server.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use clap::Args;

use super::options::StoreOptions;
use crate::files::text;
use crate::store::{self, BackupCounts, Store};

#[derive(Args)]
pub struct BackupOptions {
    /// The backup file; - for standard output or input
    file: PathBuf,
    #[command(flatten)]
    pub store: StoreOptions,
}

pub async fn backup(BackupOptions { file, store }: &BackupOptions) -> anyhow::Result<()> {
    let (location, shown) = (store.location()?, file.display());
    if file == "-" {
        // Made into text, so that a reader that stops early is a failure here.
        let saved = Store::backup(location, BufWriter::new(io::stdout())).await;
        return report("Saved", saved.map_err(|error| anyhow!("the backup is incomplete: {error:#}"))?);
    }
    ensure!(may_replace(file), "{shown} exists and is not a ringway backup; choose another name");
    // An earlier backup stays whole until this one is.
    let path = std::path::absolute(file)?;
    let folder = path.parent().unwrap_or(&path);
    let draft = tempfile::NamedTempFile::new_in(folder).with_context(|| format!("cannot write {shown}"))?;
    let counts = Store::backup(location, BufWriter::new(draft.as_file())).await?;
    draft.as_file().sync_all()?;
    draft.persist(file).with_context(|| format!("cannot write {shown}"))?;
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    report("Saved", counts)
}

pub async fn restore(BackupOptions { file, store }: &BackupOptions) -> anyhow::Result<()> {
    let input: Box<dyn Read> = match file == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(file).with_context(|| format!("cannot read {}", file.display()))?),
    };
    let restored = Store::restore(store.location()?, BufReader::new(text::decoded(input))).await;
    let outcome = match restored.as_ref().err().and_then(|error| error.downcast_ref()) {
        Some(store::Error::Unconfirmed(_)) => "the backup may have been restored; restoring it again is safe",
        _ => "nothing was restored",
    };
    report("Restored", restored.context(outcome)?)
}

fn may_replace(file: &Path) -> bool {
    let mut start = Vec::new();
    let is_backup = |existing: File| {
        existing.take(BackupCounts::MAGIC.len() as u64).read_to_end(&mut start).is_ok()
            && BackupCounts::MAGIC.starts_with(&start)
    };
    !file.exists() || (file.is_file() && File::open(file).is_ok_and(is_backup))
}

fn report(verb: &str, BackupCounts { rings, versions, keys, discarded }: BackupCounts) -> anyhow::Result<()> {
    if discarded > 0 {
        writeln!(io::stderr(), "note: deleted rings that the store was keeping were discarded: {discarded}")?;
    }
    Ok(writeln!(io::stderr(), "{verb}. Rings: {rings}, versions: {versions}, tracked keys: {keys}.")?)
}
