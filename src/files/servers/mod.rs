//! Lists of servers as people keep and paste them: in YAML or JSON, or as lines of text.
//!
//! Every command and form that takes such a list reads it here. What has two likely meanings is refused.

mod line;
mod plain;
#[cfg(test)]
mod tests;

use std::net::Ipv6Addr;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{text, yaml};
use crate::ring::Quoted;
use crate::rules::pasted;
use crate::wire::{self, NodeChanges, NodeEntry, NodeInput, NodeState};

#[derive(Clone, Debug, Default)]
pub struct Server {
    pub address: String,
    pub name: Option<String>,
    /// HAProxy's `id`.
    pub number: Option<String>,
    /// All that the list says of it but its id and address.
    pub fields: NodeInput,
}

/// `-` is standard input.
pub fn read_file(path: &Path) -> anyhow::Result<Vec<Server>> {
    parse(&text::read_file(path)?).with_context(|| format!("cannot use {}", path.display()))
}

/// The servers, in their order.
pub fn parse(text: &str) -> anyhow::Result<Vec<Server>> {
    let servers = if is_yaml(text) { from_yaml(text)? } else { plain::servers(text)? };
    let mut seen = foldhash::HashSet::default();
    for id in servers.iter().map(Server::id) {
        ensure!(seen.insert(id), "server {} is there twice", Quoted(id));
    }
    Ok(servers)
}

impl Server {
    fn at(address: &str) -> Server {
        Server { address: address.to_owned(), ..Server::default() }
    }

    /// Its name if it has one, and otherwise its address.
    pub fn id(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.address)
    }

    pub fn weight(&self) -> f64 {
        self.fields.weight.unwrap_or(1.0)
    }

    pub fn is_down(&self) -> bool {
        self.fields.state == Some(NodeState::Down)
    }

    /// Its address without a scheme.
    pub fn authority(&self) -> &str {
        self.address.split_once("://").map_or(&*self.address, |(_, rest)| rest.trim_end_matches('/'))
    }

    pub fn host_and_port(&self) -> (&str, Option<&str>) {
        line::split_port(self.authority()).map_or((self.authority(), None), |(host, port)| (host, Some(port)))
    }
}

/// The first word decides, so that a file of YAML that is cut short is not taken for lines of text.
fn is_yaml(text: &str) -> bool {
    let mut words = text.lines().filter_map(|line| line.split_whitespace().next());
    let Some(word) = words.find(|word| !word.starts_with('#')) else { return false };
    let in_brackets = word.strip_prefix('[').and_then(|rest| rest.split([']', '%']).next());
    let is_ipv6 = in_brackets.unwrap_or(word).parse::<Ipv6Addr>().is_ok();
    !is_ipv6 && (word.starts_with(['-', '[', '{', '%', '&']) || word.ends_with(':') || ["null", "~"].contains(&word))
}

fn from_yaml(text: &str) -> anyhow::Result<Vec<Server>> {
    const ADVICE: &str = "it must hold one list, in YAML or JSON or with a server on each line";
    let mut documents = yaml::documents(text).context(ADVICE)?;
    documents.retain(|document| !document.is_null());
    let list = match &mut documents[..] {
        [] => return Ok(Vec::new()),
        [Value::Object(fields)] => fields.remove("nodes").or_else(|| fields.remove("servers")),
        [list] => Some(list.take()),
        _ => None,
    };
    let Some(list @ Value::Array(_)) = list else { bail!(ADVICE) };
    let NodeChanges { add, .. } = wire::parse_value(json!({"add": list}))
        .map_err(|problem| anyhow!(problem.detail.replacen("add[", "nodes[", 1)))?;

    let mut servers = Vec::new();
    for (entry, number) in add.into_iter().flatten().zip(1..) {
        match entry {
            NodeEntry::Id(text) if pasted::mistake_in(&text).is_none() => servers.push(Server::at(&text)),
            // As in twemproxy's list, whose items are `host:port:weight name`.
            NodeEntry::Id(text) => servers.extend(line::servers(&text).with_context(|| format!("item {number}"))?),
            NodeEntry::Fields(mut fields) => {
                let id = fields.id.take().with_context(|| format!("item {number} has no `id`"))?;
                let (address, name) = match fields.address.take().filter(|address| !address.is_empty()) {
                    Some(address) => (address, Some(id)),
                    None => (id, None),
                };
                servers.push(Server { address, name, number: None, fields: *fields });
            }
        }
    }
    Ok(servers)
}
