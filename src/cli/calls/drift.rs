//! How a server differs from a ring file.

use anyhow::{Context, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::failure::Drifted;
use super::{Session, percent, printable};
use crate::client::{Change, Error};
use crate::wire::{self, Diff, FieldChange, NodeState};

#[derive(Serialize)]
struct Drift {
    ring: String,
    exists: bool,
    /// The nodes that are down on the server, and that applying the file would leave so without saying it.
    down: Vec<String>,
    #[serde(flatten)]
    diff: Diff,
}

pub async fn check(session: &Session, definitions: Vec<(String, Value)>) -> anyhow::Result<()> {
    let mut drifts = Vec::new();
    for (name, definition) in definitions {
        drifts.push(Drift::of(session, &name, definition).await.with_context(|| format!("ring {name:?}"))?);
    }
    let on_server = session.client.rings(false).await?.rings.into_iter().map(|ring| ring.name);
    let others = Vec::from_iter(on_server.filter(|name| drifts.iter().all(|drift| drift.ring != *name)));
    session.print(&json!({"rings": drifts, "other_rings": others}), || {
        let note =
            (!others.is_empty()).then(|| format!("Note: the file does not cover these rings: {}.", others.join(", ")));
        let lines = drifts.iter().flat_map(Drift::describe).chain(note);
        Vec::from_iter(lines.map(|line| printable(&line).into_owned())).join("\n")
    })?;
    ensure!(drifts.iter().all(|drift| !drift.diff.changed), Drifted);
    Ok(())
}

impl Drift {
    async fn of(session: &Session, name: &str, definition: Value) -> Result<Drift, Error> {
        let listed = definition["nodes"].as_array().into_iter().flatten();
        let stated = Vec::from_iter(listed.filter(|node| !node["state"].is_null()).map(|node| node["id"].clone()));
        let ring = session.client.ring(name);
        let preview = ring.preview(&Change::Ring(wire::parse_value(definition)?), None).await?;
        let (exists, diff) = (preview.etag.is_some(), preview.value);
        let nodes = if exists { ring.read(None).await?.value.nodes } else { Vec::new() };
        let down = nodes.into_iter().filter(|node| node.state == NodeState::Down).map(|node| node.id);
        let down = down.filter(|id| stated.iter().all(|stated| stated != id) && !diff.removed.contains(id)).collect();
        Ok(Drift { ring: name.to_owned(), exists, down, diff })
    }

    fn describe(&self) -> Vec<String> {
        let Drift { ring, diff, .. } = self;
        if !self.exists {
            return vec![format!("{ring}: is not on the server")];
        }
        let field = |FieldChange { node, field, from, to }: &FieldChange| {
            let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("(none)"));
            let node = node.as_ref().map(|id| format!("node {id}: ")).unwrap_or_default();
            format!("  {node}{field} is {from} on the server, and {to} in the file")
        };
        let mut lines = Vec::from_iter(diff.changes.iter().map(field));
        lines.extend(diff.added.iter().map(|id| format!("  node {id} is only in the file")));
        lines.extend(diff.removed.iter().map(|id| format!("  node {id} is only on the server")));
        if diff.changed && lines.is_empty() {
            lines.push(format!("  the file has {}", diff.summary));
        }
        let moved = percent(diff.holders_moved.max(diff.moved));
        let verdict = if diff.changed {
            format!("differs; applying the file would move {moved} of the keys")
        } else {
            "matches".to_owned()
        };
        lines.insert(0, format!("{ring}: {verdict}"));
        lines.extend(
            self.down
                .iter()
                .map(|id| format!("  Note: node {id} is down, which the file does not say, and would stay down.")),
        );
        lines
    }
}
