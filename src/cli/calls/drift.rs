//! How a server differs from a ring file.

use anyhow::{Context, ensure};
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde_json::{Value, json};

use super::Session;
use super::failure::Drifted;
use super::output::{percent, printable, some_of};
use crate::client::{Change, Error};
use crate::files::rings;
use crate::wire::{self, Code, Diff, FieldChange, Node, NodeState};

#[derive(Serialize)]
struct Drift {
    ring: String,
    exists: bool,
    /// The nodes that are down on the server, and that applying the file would leave so without saying it.
    down: Vec<String>,
    /// All that the file does not cover, in words.
    notes: Vec<String>,
    /// Why the file cannot be applied, if there is no `diff`.
    #[serde(skip)]
    obstacle: String,
    #[serde(flatten)]
    diff: Option<Diff>,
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
    ensure!(drifts.iter().all(|drift| drift.diff.as_ref().is_some_and(|diff| !diff.changed)), Drifted);
    Ok(())
}

impl Drift {
    async fn of(session: &Session, name: &str, definition: Value) -> Result<Drift, Error> {
        let ring = session.client.ring(name);
        let mut obstacle = String::new();
        let (exists, diff) = match ring.preview(&Change::Ring(wire::parse_value(definition.clone())?), None).await {
            Ok(preview) => (preview.etag.is_some(), Some(preview.value)),
            Err(Error::Refused(problem)) if matches!(problem.code, Code::HandoffUnderWay | Code::HandoffRequired) => {
                obstacle = problem.cause.unwrap_or(problem.detail);
                (true, None)
            }
            Err(error) => return Err(error),
        };
        let notes = Vec::from_iter(rings::outdated_table(name, &definition));
        let mut drift = Drift { ring: name.to_owned(), exists, down: Vec::new(), notes, obstacle, diff };
        if exists {
            drift.note_uncovered(ring.read(None).await?.value, &definition);
        }
        Ok(drift)
    }

    /// What holds on the server, and would go on holding, without the file's saying so.
    fn note_uncovered(&mut self, present: wire::Ring, definition: &Value) {
        let Some(diff) = &self.diff else { return };
        let listed = definition["nodes"].as_array().into_iter().flatten();
        let listed = HashMap::from_iter(listed.filter_map(|node| Some((node.as_str().or(node["id"].as_str())?, node))));
        let is_silent_on = |node: &Node, field| listed.get(&*node.id).is_none_or(|listed| listed[field].is_null());
        let is_unlisted = |node: &Node| (node.self_registered || node.pending) && !listed.contains_key(&*node.id);
        let keeps_ttl = |node: &Node| node.ttl_seconds.is_some() && is_silent_on(node, "ttl_seconds");
        let removed = HashSet::from_iter(&diff.removed);
        let ids = |is_meant: &dyn Fn(&Node) -> bool| {
            let meant = present.nodes.iter().filter(|node| !removed.contains(&node.id) && is_meant(node));
            Vec::from_iter(meant.map(|node| node.id.clone()))
        };
        self.down = ids(&|node| node.state == NodeState::Down && is_silent_on(node, "state"));
        for (fact, ids) in [
            ("are down", self.down.clone()),
            ("have expired", ids(&|node| node.state == NodeState::Expired)),
            ("registered themselves", ids(&is_unlisted)),
            ("have a TTL", ids(&|node| keeps_ttl(node) && !is_unlisted(node))),
        ] {
            if !ids.is_empty() {
                self.notes.push(format!("Note: the file does not say that these nodes {fact}: {}.", some_of(&ids)));
            }
        }
        self.notes
            .extend(present.handoff.map(|_| "Note: a handoff is under way. This is the side that is read.".into()));
    }

    fn describe(&self) -> Vec<String> {
        let (verdict, differences) = match &self.diff {
            _ if !self.exists => ("is not on the server".to_owned(), Vec::new()),
            None => (format!("differs, and the file cannot be applied: {}", self.obstacle), Vec::new()),
            Some(diff) if !diff.changed => ("matches".to_owned(), Vec::new()),
            Some(diff) => {
                let moved = percent(diff.holders_moved.max(diff.moved));
                let how = if diff.handoff_required { "handing off to the file" } else { "applying the file" };
                (format!("differs; {how} would move {moved} of the keys"), differences(diff))
            }
        };
        let details = differences.iter().chain(&self.notes).map(|line| format!("  {line}"));
        [format!("{}: {verdict}", self.ring)].into_iter().chain(details).collect()
    }
}

fn differences(diff: &Diff) -> Vec<String> {
    let field = |change @ FieldChange { node, field, from, to }: &FieldChange| {
        if *change == FieldChange::of_table() {
            return "the table differs; export the ring to keep the server's, or apply with --remap".to_owned();
        }
        let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("(none)"));
        let node = node.as_ref().map(|id| format!("node {id}: ")).unwrap_or_default();
        format!("{node}{field} is {from} on the server, and {to} in the file")
    };
    let added = diff.added.iter().map(|id| format!("node {id} is only in the file"));
    let removed = diff.removed.iter().map(|id| format!("node {id} is only on the server"));
    diff.changes.iter().map(field).chain(added).chain(removed).collect()
}
