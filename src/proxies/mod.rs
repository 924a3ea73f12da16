//! Proxies' configurations: the rings that they describe, and the ones under which they place keys as a ring does.

mod choices;
mod endpoint;
mod envoy;
mod haproxy;
mod harmless;
mod nginx;
mod twemproxy;

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use indexmap::IndexSet;
use serde_json::Value;

use crate::ring::{Definition, Node};
pub use choices::Choices;

/// The context of an error in the file of further settings.
const WITH_EXTRA: &str = "with --extra";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Nginx,
    Haproxy,
    Twemproxy,
    Envoy,
}

/// An upstream, a backend, a pool or a cluster.
pub struct Pool {
    pub name: String,
    /// `None` if it does not hash, and an error if it may place keys in a way that no ring does.
    pub reading: anyhow::Result<Option<Reading>>,
}

/// What a pool that hashes its keys comes to.
#[derive(Default)]
pub struct Reading {
    /// As in a ring file.
    pub ring: Value,
    /// Comments for that file.
    pub notes: Vec<String>,
    /// What only the operator can check.
    pub warnings: Vec<String>,
    /// The names of the harmless settings, which the ring does not keep.
    pub left_out: IndexSet<String>,
}

impl Format {
    /// By the word that each starts its pools, or their lists of servers, with.
    pub fn of(text: &str) -> anyhow::Result<Format> {
        let lines = || text.lines().map(|line| line.split('#').next().unwrap_or(line));
        let starts = |words: &[&str]| {
            lines().any(|line| line.split_whitespace().next().is_some_and(|word| words.contains(&word)))
        };
        let holds = |parts: &[&str]| lines().any(|line| parts.iter().any(|part| line.contains(part)));
        Ok(match () {
            _ if starts(&["servers:"]) => Format::Twemproxy,
            _ if holds(&["static_resources", "staticResources", "envoy.config.cluster"]) => Format::Envoy,
            _ if starts(&["upstream"]) => Format::Nginx,
            _ if starts(&["backend", "defaults", "balance"]) => Format::Haproxy,
            _ if holds(&["upstream "]) => Format::Nginx,
            _ => bail!(
                "it has no nginx upstream, HAProxy backend, twemproxy pool or Envoy cluster; if it does, name its --format"
            ),
        })
    }

    pub fn read(self, text: &str) -> anyhow::Result<Vec<Pool>> {
        match self {
            Format::Nginx => nginx::read(text),
            Format::Haproxy => haproxy::read(text),
            Format::Twemproxy => twemproxy::read(text),
            Format::Envoy => envoy::read(text),
        }
    }

    /// The text does not name the version, so that it changes only when the proxy must. With no node up, it is a pool
    /// that the proxy can start with, and that fails every request.
    pub fn write(self, name: &str, ring: &Definition, choices: &Choices) -> anyhow::Result<String> {
        let (proxy, algorithms): (_, &[_]) = match self {
            Format::Nginx => ("nginx", &["nginx"]),
            Format::Haproxy => ("HAProxy", &["haproxy"]),
            Format::Twemproxy => ("twemproxy", &["twemproxy", "twemproxy-modula"]),
            Format::Envoy => ("Envoy", &["envoy", "maglev"]),
        };
        let write = || {
            let algorithm = ring.placement.algorithm().name;
            ensure!(algorithms.contains(&algorithm), "its algorithm is {algorithm}, not {}", algorithms.join(" or "));
            ensure!(
                self == Format::Twemproxy || ring.placement.hash_tag.is_none(),
                "it has a hash_tag, which {proxy} does not"
            );
            // Ring names may hold a slash or a colon, which not every proxy takes.
            self.pool(&name.replace(['/', ':'], "_"), ring, choices)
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
}

/// What to hash. A flag may not overrule the ring, as every proxy must hash the same.
fn key<'a>(ring: &'a Definition, flag: Option<&'a str>, default: &'a str) -> anyhow::Result<&'a str> {
    match (ring.placement.proxy.key.as_deref(), flag) {
        (Some(kept), Some(flag)) if kept != flag => {
            bail!("its proxy.key is {kept:?}, and another would move every key; leave out --key, or change the ring")
        }
        (kept, flag) => Ok(kept.or(flag).unwrap_or(default)),
    }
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
