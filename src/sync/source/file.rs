//! A list of nodes in a file, as a ring file has them.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use super::{Candidate, Report};
use crate::files::{FileWatch, text, yaml};
use crate::ring::Quoted;
use crate::wire::{self, NodeChanges, NodeEntry, NodeInput, NodeState};

pub async fn watch(path: &PathBuf, report: Report<'_>) -> anyhow::Result<Infallible> {
    let mut file = FileWatch::of([path].into_iter());
    loop {
        report(Ok(read(path)?));
        file.changed().await;
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<Candidate>> {
    parse(&text::read_file(path)?).with_context(|| format!("cannot use {}", path.display()))
}

fn parse(text: &str) -> anyhow::Result<Vec<Candidate>> {
    const ADVICE: &str = "it must hold one list of nodes, with `- ` before each";
    let mut documents = yaml::documents(text).context(ADVICE)?;
    documents.retain(|document| !document.is_null());
    let list = match &mut documents[..] {
        [] => return Ok(Vec::new()),
        [Value::Object(ring)] if ring.get("nodes").is_some_and(Value::is_array) => ring["nodes"].take(),
        [list @ Value::Array(_)] => list.take(),
        _ => bail!(ADVICE),
    };
    let NodeChanges { add, .. } = wire::parse_value(json!({"add": list}))
        .map_err(|problem| anyhow::anyhow!(problem.detail.replacen("add[", "nodes[", 1)))?;
    let mut seen = foldhash::HashSet::default();
    let candidate = |(entry, number): (NodeEntry, usize)| {
        let node = match entry {
            NodeEntry::Id(id) => NodeInput { id: Some(id), ..NodeInput::default() },
            NodeEntry::Fields(node) => *node,
        };
        let id = node.id.with_context(|| format!("node {number} has no `id`"))?;
        ensure!(seen.insert(id.clone()), "node {} is there twice", Quoted(&id));
        Ok(Candidate {
            address: node.address.filter(|address| !address.is_empty()).unwrap_or_else(|| id.clone()),
            id,
            weight: node.weight.unwrap_or(1.0),
            zone: node.zone.filter(|zone| !zone.is_empty()),
            meta: node.meta.unwrap_or_default(),
            is_ready: node.state != Some(NodeState::Down),
        })
    };
    add.into_iter().flatten().zip(1..).map(candidate).collect()
}
