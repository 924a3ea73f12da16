use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::Args;
use indexmap::IndexMap;

use super::calls::printable;
use crate::files::{ring_text, rings, text};
use crate::proxies::{Format, Pool, Reading};
use crate::ring::Quoted;

/// How many pools an error names, of those refused and of those that work.
const MOST_NAMED: usize = 20;

#[derive(Args)]
pub struct ImportOptions {
    /// A configuration of nginx, HAProxy, twemproxy or Envoy; - for standard input
    file: PathBuf,
    /// Whose it is, if that cannot be seen
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Take only this upstream, backend, pool or cluster. May be repeated
    #[arg(long, value_name = "NAME")]
    pool: Vec<String>,
}

pub fn run(options: &ImportOptions) -> anyhow::Result<()> {
    // The proxies take any bytes in a comment.
    let text = text::read_file_lossily(&options.file)?;
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    let documents = documents(&text, options).with_context(|| format!("cannot import {}", options.file.display()))?;
    Ok(write!(io::stdout(), "{}", documents.join("---\n"))?)
}

fn documents(text: &str, options: &ImportOptions) -> anyhow::Result<Vec<String>> {
    let mut pools = options.format.map_or_else(|| Format::of(text), Ok)?.read(text)?;
    for name in &options.pool {
        ensure!(pools.iter().any(|pool| pool.name == *name), "it has no pool {name:?}");
    }
    pools.retain(|pool| options.pool.is_empty() || options.pool.contains(&pool.name));
    let (mut documents, mut refusals) = (IndexMap::new(), Vec::new());
    for Pool { name, reading } in pools {
        match reading.and_then(|reading| reading.map(|reading| document(&name, reading)).transpose()) {
            Ok(Some(document)) => {
                ensure!(documents.insert(name.clone(), document).is_none(), "two pools are called {name:?}")
            }
            Ok(None) => writeln!(io::stderr(), "note: {} does not hash its keys, and is left out", printable(&name))?,
            Err(error) => refusals.push(format!("pool {}: {error:#}", Quoted(&name))),
        }
    }
    if !refusals.is_empty() {
        let (refused, working) = (first_few(refusals.into_iter(), ". Also "), documents.keys());
        ensure!(
            documents.is_empty(),
            "{refused}. To take the pools that work, pass {}",
            first_few(working.map(|name| format!("--pool {name}")), " ")
        );
        bail!(refused);
    }
    ensure!(!documents.is_empty(), "it has no pool that hashes its keys");
    for (name, (_, warnings)) in &documents {
        warnings.iter().try_for_each(|warning| writeln!(io::stderr(), "note: {name}: {}", printable(warning)))?;
    }
    Ok(documents.into_values().map(|(document, _)| document).collect())
}

/// The ring file, and what to say besides.
fn document(name: &str, reading: Reading) -> anyhow::Result<(String, Vec<String>)> {
    let Reading { ring, notes, mut warnings, left_out } = reading;
    ensure!(!ring.to_string().contains(char::REPLACEMENT_CHARACTER), "it is not in UTF-8; save it as that");
    let ring = rings::define(name, ring)?;
    ensure!(!ring.nodes.is_empty(), "it lists no server; if a script or a module adds them, write them in first");
    let document = ring_text::document(name, &ring, &[notes, warnings.clone()].concat());
    if !left_out.is_empty() {
        let names = Vec::from_iter(left_out).join(", ");
        warnings.push(format!("these settings are not kept with the ring, so give them to `export` again: {names}"));
    }
    Ok((document, warnings))
}

fn first_few(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let more = (items.len() > MOST_NAMED).then(|| format!("{} more", items.len() - MOST_NAMED));
    Vec::from_iter(items.take(MOST_NAMED).chain(more)).join(separator)
}
