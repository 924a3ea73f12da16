use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;

use super::calls::printable;
use crate::files::{ring_text, rings, text};
use crate::proxies::{Format, Pool};

#[derive(Args)]
pub struct ImportOptions {
    /// A configuration of nginx, HAProxy or twemproxy; - for standard input
    file: PathBuf,
    /// Whose it is, if that cannot be seen
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Take only this upstream, backend or pool. May be repeated
    #[arg(long, value_name = "NAME")]
    pool: Vec<String>,
}

pub fn run(options: &ImportOptions) -> anyhow::Result<()> {
    let text = text::read_file(&options.file)?;
    let documents = documents(&text, options).with_context(|| format!("cannot import {}", options.file.display()))?;
    Ok(write!(io::stdout(), "{}", documents.join("---\n"))?)
}

fn documents(text: &str, options: &ImportOptions) -> anyhow::Result<Vec<String>> {
    let mut pools = options.format.map_or_else(|| Format::of(text), Ok)?.read(text)?;
    for name in &options.pool {
        ensure!(pools.iter().any(|pool| pool.name == *name), "it has no pool {name:?}");
    }
    pools.retain(|pool| options.pool.is_empty() || options.pool.contains(&pool.name));
    let advice = if pools.len() > 1 { " (--pool takes the others without it)" } else { "" };
    let mut documents = indexmap::IndexMap::new();
    for Pool { name, ring, notes } in pools {
        let ring = ring.and_then(|ring| ring.map(|ring| rings::define(&name, ring)).transpose());
        match ring.with_context(|| format!("pool {name:?}{advice}"))? {
            Some(ring) => {
                let document = ring_text::document(&name, &ring, &notes);
                ensure!(documents.insert(name.clone(), document).is_none(), "two pools are called {name:?}");
            }
            None => writeln!(io::stderr(), "note: {} does not hash its keys, and is left out", printable(&name))?,
        }
    }
    ensure!(!documents.is_empty(), "it has no pool that hashes its keys");
    Ok(documents.into_values().collect())
}
