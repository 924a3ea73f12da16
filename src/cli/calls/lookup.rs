use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Deserialize, Serialize};

use super::key_format::{Decode, mistaken_format};
use super::keys::{KeyReader, too_long};
use super::{Session, printable};
use crate::client::{Batch, BatchOptions, RingClient};
use crate::files::text;
use crate::ring::Quoted;
use crate::wire::MAX_KEY_BYTES;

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
    /// How the keys are written, if not as they are. They are printed as given
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    decode: Option<Decode>,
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

/// The answer to a batch of either kind.
#[derive(Deserialize)]
struct Answers<'a> {
    #[serde(default, borrow)]
    nodes: Vec<Id<'a>>,
    #[serde(default, borrow)]
    lists: Vec<Vec<Id<'a>>>,
    version: u64,
}

/// serde borrows text only for a field of its own.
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
    ring: RingClient,
    options: &'a LookupOptions,
    json: bool,
    /// Set by the first answer, so that a change to the ring cannot split the output.
    version: Option<u64>,
    /// How many lines have been dealt with.
    done: usize,
    to_terminal: bool,
    progress: ProgressBar,
}

pub async fn run(session: &Session, options: &LookupOptions) -> anyhow::Result<()> {
    let is_piped = options.keys.is_empty() && !io::stdin().is_terminal();
    let mut lookups = Lookups {
        ring: session.client.ring(&options.ring),
        options,
        json: session.json,
        version: options.version,
        done: 0,
        to_terminal: io::stdout().is_terminal(),
        progress: if is_piped { progress_bar()? } else { ProgressBar::hidden() },
    };
    if options.keys.is_empty() {
        return lookups.print_input().await;
    }
    if let Some(name) = options.keys.iter().find(|key| Path::new(key).is_file()) {
        let name = Quoted(name);
        lookups.note(&format!(
            "{name} is a file here, but it is looked up as a key; for the keys in it, write < {name}"
        ))?;
    }
    lookups.print(&options.keys.iter().map(String::as_str).collect::<Vec<_>>()).await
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
    async fn print_input(&mut self) -> anyhow::Result<()> {
        // Reports a wrong name or token before any key is typed, or if none ever comes.
        self.print_batch(&[]).await?;
        if io::stdin().is_terminal() {
            writeln!(io::stderr(), "Type keys, one to a line, and end with Ctrl-D.")?;
        }
        let mut reader = KeyReader::new(text::decoded(self.progress.wrap_read(io::stdin())));
        let (mut has_seen_text, mut has_noted_spaces) = (false, false);
        loop {
            let lines = reader.next_keys()?;
            if lines.is_empty() {
                return if self.done == 0 { self.note("the input is empty, so no key was looked up") } else { Ok(()) };
            }
            if !has_seen_text && let Some(first) = lines.iter().find(|line| !line.is_empty()) {
                has_seen_text = true;
                if let Some(format) = mistaken_format(first, self.options.decode) {
                    bail!("{} looks like {format}; or, if the lines are the keys, pass --decode none", Quoted(first));
                }
            }
            let is_padded = |line: &&&str| line.is_empty() || line.trim().len() < line.len();
            if !has_noted_spaces
                && self.options.decode.is_none()
                && let Some(line) = lines.iter().find(is_padded)
            {
                has_noted_spaces = true;
                self.note(&format!(
                    "keys are not trimmed, so lines such as {} are looked up as they are",
                    Quoted(line)
                ))?;
            }
            self.print(&lines).await?;
        }
    }

    fn note(&self, note: &str) -> anyhow::Result<()> {
        Ok(self.progress.suspend(|| writeln!(io::stderr(), "note: {note}"))?)
    }

    async fn print(&mut self, lines: &[&str]) -> anyhow::Result<()> {
        // Even with the longest ids, an answer of this many stays within the server's limit.
        const MOST_IDS: u32 = 100_000;
        let size = self.options.batch_size.min(MOST_IDS.div_ceil(self.options.n.unwrap_or(1)));
        for batch in lines.chunks(size as usize) {
            self.print_batch(batch).await?;
        }
        Ok(())
    }

    async fn print_batch(&mut self, lines: &[&str]) -> anyhow::Result<()> {
        let decode = self.options.decode.unwrap_or(Decode::None);
        let unit = if self.options.keys.is_empty() { "line" } else { "key" };
        let numbered = lines.iter().zip(self.done + 1..).filter(|(line, _)| !decode.passes_over(line));
        let keys = numbered.clone().map(|(line, number)| match decode.key(line) {
            Ok(key) if key.len() > MAX_KEY_BYTES => Err(anyhow!(too_long(number))),
            key => key.map_err(|expected| anyhow!("{unit} {number} is not {expected}: {}", Quoted(line))),
        });
        let decoded;
        let mut batch = if decode == Decode::None && lines.iter().all(|line| line.len() <= MAX_KEY_BYTES) {
            Batch::of_text(lines.iter().map(|&line| line.into()).collect())
        } else {
            decoded = keys.collect::<anyhow::Result<Vec<_>>>()?;
            Batch::of(&decoded)
        };
        batch.n = self.options.n;
        let route = if batch.n.is_some() { "lookup-list" } else { "lookup" };
        let options = BatchOptions { addresses: self.options.address, version: self.version };
        let answer = self.ring.unparsed_batch(route, batch, options).await?;
        let Answers { nodes: owners, lists, version } = answer.parse()?;
        ensure!(owners.len() + lists.len() == numbered.clone().count(), "the answer does not match the request");
        (self.version, self.done) = (Some(version), self.done + lines.len());

        let mut out = Vec::with_capacity(64 * lines.len());
        let lists = owners.chunks(1).chain(lists.iter().map(Vec::as_slice));
        numbered.zip(lists).try_for_each(|((line, _), nodes)| self.format(line, nodes, version, &mut out))?;
        let write = || io::stdout().write_all(&out);
        Ok(if self.to_terminal { self.progress.suspend(write) } else { write() }?)
    }

    fn format(&self, key: &str, nodes: &[Id], version: u64, out: &mut Vec<u8>) -> serde_json::Result<()> {
        if self.json {
            let (node, nodes) = if self.options.n.is_some() { (None, Some(nodes)) } else { (nodes.first(), None) };
            serde_json::to_writer(&mut *out, &JsonLine { key, node, nodes, version })?;
        } else {
            // For one key on the command line, the nodes alone, one to a line.
            let is_alone = self.options.keys.len() == 1;
            let fields = (!is_alone).then_some(key).into_iter().chain(nodes.iter().map(|Id(id)| &**id));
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
