//! Proxies' configurations: the rings that they describe, and the ones under which they place keys as a ring does.

mod endpoint;
mod envoy;
mod haproxy;
mod nginx;
mod twemproxy;

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueEnum};
use serde_json::Value;

use crate::ring::{Definition, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Nginx,
    Haproxy,
    Twemproxy,
    Envoy,
}

/// An upstream, a backend or a pool.
pub struct Pool {
    pub name: String,
    /// As in a ring file. `None` if it does not hash, and an error if it hashes in a way that no ring does.
    pub ring: anyhow::Result<Option<Value>>,
    pub notes: Vec<String>,
}

/// What a configuration needs that a ring does not say.
#[derive(Args, Clone)]
pub struct Choices {
    /// For nginx and HAProxy: what to hash, in the proxy's own terms [default: $request_uri, or pathq]
    #[arg(long, requires = "format")]
    key: Option<String>,
    /// For twemproxy: where the pool listens [default: 127.0.0.1:22121]
    #[arg(long, value_name = "ADDRESS", requires = "format")]
    listen: Option<String>,
    /// For twemproxy: the servers speak Redis, not memcached
    #[arg(long, requires = "format")]
    redis: bool,
    /// A file of further settings for the pool, in the proxy's own syntax, such as keepalive or timeout
    #[arg(long, value_name = "FILE", requires = "format", value_parser = read_extra)]
    extra: Option<String>,
}

impl Format {
    /// By the word that each starts its pools, or their lists of servers, with.
    pub fn of(text: &str) -> anyhow::Result<Format> {
        let lines = || text.lines().map(|line| line.split('#').next().unwrap_or(line));
        let starts = |words: &[&str]| {
            lines().any(|line| line.split_whitespace().next().is_some_and(|word| words.contains(&word)))
        };
        Ok(match () {
            _ if starts(&["servers:"]) => Format::Twemproxy,
            _ if starts(&["upstream"]) => Format::Nginx,
            _ if starts(&["backend", "defaults", "balance"]) => Format::Haproxy,
            _ if lines().any(|line| line.contains("upstream ")) => Format::Nginx,
            _ => bail!("it has no nginx upstream, HAProxy backend or twemproxy pool; if it does, name its --format"),
        })
    }

    pub fn read(self, text: &str) -> anyhow::Result<Vec<Pool>> {
        match self {
            Format::Nginx => nginx::read(text),
            Format::Haproxy => haproxy::read(text),
            Format::Twemproxy => twemproxy::read(text),
            Format::Envoy => bail!("Envoy's configuration cannot be imported; `ringway identify` finds its ring"),
        }
    }

    /// Refuses flags that the format has no place for, and a key that would not stay one word.
    pub fn check(self, choices: &Choices) -> Result<(), &'static str> {
        let is_word =
            |key: &String| !key.is_empty() && key.chars().all(|c| c.is_ascii_graphic() && !"\"'\\#;".contains(c));
        match self {
            Format::Twemproxy | Format::Envoy if choices.key.is_some() => Err("--key is only for nginx and HAProxy"),
            _ if self != Format::Twemproxy && (choices.redis || choices.listen.is_some()) => {
                Err("--listen and --redis are only for twemproxy")
            }
            _ if !choices.key.iter().all(is_word) => Err("--key must be one word, with no quotes, backslash, # or ;"),
            _ => Ok(()),
        }
    }

    /// The text does not name the version, so that it changes only when the proxy must.
    pub fn write(self, name: &str, ring: &Definition, choices: &Choices) -> anyhow::Result<String> {
        let (proxy, algorithms): (_, &[_]) = match self {
            Format::Nginx => ("nginx", &["nginx"]),
            Format::Haproxy => ("HAProxy", &["haproxy"]),
            Format::Twemproxy => ("twemproxy", &["twemproxy"]),
            Format::Envoy => ("Envoy", &["envoy", "maglev"]),
        };
        let write = || {
            let algorithm = ring.placement.algorithm().name;
            ensure!(algorithms.contains(&algorithm), "its algorithm is {algorithm}, not {}", algorithms.join(" or "));
            ensure!(
                self == Format::Twemproxy || ring.placement.hash_tag.is_none(),
                "it has a hash_tag, which {proxy} does not"
            );
            ensure!(ring.answering().contains(&true), "it has no node that is up");
            // Ring names may hold a slash or a colon, which not every proxy takes.
            let name = &name.replace(['/', ':'], "_");
            let text = self.pool(name, ring, choices)?;
            if choices.extra.is_some() && self != Format::Envoy {
                let plain = self.pool(name, ring, &Choices { extra: None, ..choices.clone() })?;
                let is_same =
                    self.rings_in(&text).context("in the pool as written with --extra")? == self.rings_in(&plain)?;
                ensure!(is_same, "--extra would change where keys go");
            }
            Ok(text)
        };
        write().with_context(|| format!("ring {name:?} cannot be written for {proxy}"))
    }

    fn pool(self, name: &str, ring: &Definition, choices: &Choices) -> anyhow::Result<String> {
        let lines = match self {
            Format::Nginx => nginx::write(name, ring, choices)?,
            Format::Haproxy => haproxy::write(name, ring, choices)?,
            Format::Twemproxy => twemproxy::write(name, ring, choices)?,
            Format::Envoy => return envoy::write(name, ring, choices),
        };
        Ok(format!("# Written by `ringway export`. Change the ring, not this file.\n{}\n", lines.join("\n")))
    }

    fn rings_in(self, text: &str) -> anyhow::Result<Vec<Option<Value>>> {
        self.read(text)?.into_iter().map(|pool| pool.ring).collect()
    }
}

impl Choices {
    fn extra_lines(&self, indent: &str) -> Vec<String> {
        let lines = self.extra.iter().flat_map(|extra| extra.split(['\r', '\n'])).map(str::trim);
        // A YAML file may start with a marker, which has no place in the middle of a pool.
        lines.filter(|line| !matches!(*line, "" | "---")).map(|line| format!("{indent}{line}")).collect()
    }
}

fn read_extra(path: &str) -> anyhow::Result<String> {
    crate::files::text::read_file(path.as_ref())
}

/// What `write` makes of each node, with a failure naming the node.
fn each<'a, T>(
    nodes: impl Iterator<Item = &'a Node>,
    write: impl Fn(&Node) -> anyhow::Result<T>,
) -> anyhow::Result<Vec<T>> {
    let shown = |node: &Node| crate::ring::Quoted(&crate::ring::without_password(&node.id)).to_string();
    nodes.map(|node| write(node).with_context(|| format!("node {}", shown(node)))).collect()
}

/// To these proxies, a server that is down is the same as none.
fn up(ring: &Definition) -> impl Iterator<Item = &Node> {
    ring.nodes.values().map(|node| &**node).filter(|node| node.is_up())
}

fn whole(what: &str, text: &str) -> anyhow::Result<u32> {
    text.parse().ok().with_context(|| format!("{what} {} is not a whole number", crate::ring::Quoted(text)))
}
