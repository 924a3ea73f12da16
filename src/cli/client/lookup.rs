use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use anyhow::{Context, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::keys::KeyReader;
use super::{Client, printable};
use crate::cli::text;
use crate::ring::Quoted;

#[derive(Args)]
pub struct LookupOptions {
    ring: String,
    /// With none, keys come from standard input, one to a line, and each is printed with its nodes after tabs.
    /// Lines are not trimmed, and an empty one is the empty key
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// List this many nodes for each key, the owner first
    #[arg(short, long = "nodes", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    n: Option<u32>,
    /// Print addresses in place of ids
    #[arg(long)]
    address: bool,
    /// Answer as this past version did
    #[arg(long)]
    version: Option<u64>,
    /// The most keys to send in one request
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..))]
    batch_size: u32,
}

#[derive(Serialize)]
struct Request<'a> {
    keys: &'a [&'a str],
    #[serde(skip_serializing_if = "Option::is_none")]
    n: Option<u32>,
}

#[derive(Deserialize)]
struct Answer<'a> {
    #[serde(default, borrow)]
    nodes: Vec<Id<'a>>,
    #[serde(default, borrow)]
    lists: Vec<Vec<Id<'a>>>,
    version: u64,
}

/// serde borrows a `Cow` only when it is a field by itself.
#[derive(Serialize, Deserialize)]
struct Id<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Serialize)]
struct JsonLine<'a> {
    key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<&'a Id<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<&'a [Id<'a>]>,
    version: u64,
}

struct Lookups<'a> {
    client: &'a Client,
    options: &'a LookupOptions,
    /// Set by the first answer, so that a change to the ring cannot split the output.
    version: Option<u64>,
    to_terminal: bool,
    progress: ProgressBar,
}

pub fn run(client: &Client, options: &LookupOptions) -> anyhow::Result<()> {
    let progress =
        if options.keys.is_empty() && !io::stdin().is_terminal() { progress_bar()? } else { ProgressBar::hidden() };
    let mut lookups =
        Lookups { client, options, version: options.version, to_terminal: io::stdout().is_terminal(), progress };
    if !options.keys.is_empty() {
        return lookups.print(&options.keys.iter().map(String::as_str).collect::<Vec<_>>());
    }
    // Reports a wrong name or token before any key is typed, or if none ever comes.
    lookups.print_batch(&[])?;
    if io::stdin().is_terminal() {
        writeln!(io::stderr(), "Type keys, one to a line, and end with Ctrl-D.")?;
    }
    let mut reader = KeyReader::new(text::decoded(lookups.progress.wrap_read(io::stdin())));
    let mut warned = false;
    loop {
        let keys = reader.next_keys()?;
        if keys.is_empty() {
            return Ok(());
        }
        if !warned && let Some(key) = keys.iter().find(|key| key.is_empty() || key.trim().len() < key.len()) {
            let note =
                format!("note: keys are not trimmed, so lines such as {} are looked up as they are", Quoted(key));
            lookups.progress.suspend(|| writeln!(io::stderr(), "{note}"))?;
            warned = true;
        }
        lookups.print(&keys)?;
    }
}

/// Drawn on standard error, and only if that is a terminal.
fn progress_bar() -> anyhow::Result<ProgressBar> {
    let file = std::fs::metadata("/dev/stdin").ok().filter(std::fs::Metadata::is_file);
    let (bar, template) = match file {
        Some(file) => (ProgressBar::new(file.len()), "{wide_bar} {percent}% {bytes_per_sec} {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {bytes} {bytes_per_sec}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear))
}

impl Lookups<'_> {
    fn print(&mut self, keys: &[&str]) -> anyhow::Result<()> {
        // Even with the longest ids, an answer of this many stays within the server's limit.
        const MOST_IDS: u32 = 100_000;
        let size = self.options.batch_size.min(MOST_IDS.div_ceil(self.options.n.unwrap_or(1)));
        keys.chunks(size as usize).try_for_each(|batch| self.print_batch(batch))
    }

    fn print_batch(&mut self, keys: &[&str]) -> anyhow::Result<()> {
        let LookupOptions { ring, n, address, .. } = self.options;
        let request = self.client.request(Method::POST, &[ring, if n.is_some() { "lookup-list" } else { "lookup" }])?;
        let request = request.query(&[("as", address.then_some("address"))]).query(&[("version", self.version)]);
        let body = self.client.read(request.json(&Request { keys, n: *n }))?.bytes()?;
        let answer: Answer = serde_json::from_str(str::from_utf8(&body)?).context("the answer is not ringway's")?;
        ensure!(answer.nodes.len() + answer.lists.len() == keys.len(), "the answer does not match the request");
        self.version = Some(answer.version);

        let mut out = Vec::with_capacity(2 * body.len());
        let lists = answer.nodes.chunks(1).chain(answer.lists.iter().map(Vec::as_slice));
        keys.iter().zip(lists).try_for_each(|(key, nodes)| self.format(key, nodes, answer.version, &mut out))?;
        let write = || io::stdout().write_all(&out);
        Ok(if self.to_terminal { self.progress.suspend(write) } else { write() }?)
    }

    fn format(&self, key: &str, nodes: &[Id], version: u64, out: &mut Vec<u8>) -> serde_json::Result<()> {
        if self.client.json {
            let (node, nodes) = if self.options.n.is_some() { (None, Some(nodes)) } else { (nodes.first(), None) };
            serde_json::to_writer(&mut *out, &JsonLine { key, node, nodes, version })?;
        } else {
            // For one key on the command line, the nodes alone, one to a line.
            let is_alone = self.options.keys.len() == 1;
            let fields = (!is_alone).then_some(key).into_iter().chain(nodes.iter().map(|id| &*id.0));
            for field in fields {
                out.extend_from_slice(if self.to_terminal { printable(field) } else { field.into() }.as_bytes());
                out.push(if is_alone { b'\n' } else { b'\t' });
            }
            out.pop();
        }
        out.push(b'\n');
        Ok(())
    }
}
