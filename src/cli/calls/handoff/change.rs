//! The change that a handoff is to make, as flags give it.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;

use crate::cli::calls::change::{Caution, Plan};
use crate::cli::calls::failure::{BadUsage, refusal};
use crate::cli::calls::settings::PlacementFlags;
use crate::client::{Change, Error, RingClient, Tagged};
use crate::files::{rings, text};
use crate::rules;
use crate::wire::{self, Code, NodeChanges, NodeInput, NodeState, RingInput};

#[derive(Args)]
pub struct BeginFlags {
    /// Nodes to add. One that is pending is taken as it registered
    #[arg(long, value_name = "NODE", num_args = 1..)]
    add: Vec<String>,
    /// Nodes to remove
    #[arg(long, value_name = "NODE", num_args = 1..)]
    remove: Vec<String>,
    /// Nodes to take down. On a data ring they keep their places, and nothing is copied
    #[arg(long, value_name = "NODE", num_args = 1..)]
    down: Vec<String>,
    /// Nodes to bring back up, which the copying repairs
    #[arg(long, value_name = "NODE", num_args = 1..)]
    up: Vec<String>,
    /// A node's new weight
    #[arg(long, value_name = "NODE=WEIGHT", value_parser = weight)]
    weight: Option<(String, f64)>,
    #[command(flatten)]
    placement: PlacementFlags,
    /// A ring file that has the ring as it is to be; - for standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// A version to return to
    #[arg(long)]
    version: Option<u64>,
    /// The longest that a caller takes over one operation
    #[arg(long, value_name = "N", default_value_t = wire::DEFAULT_SETTLE_SECONDS)]
    settle_seconds: u32,
    /// Allow changes to placement settings, which move nearly every key
    #[arg(long)]
    remap: bool,
    #[command(flatten)]
    caution: Caution,
}

pub enum Asked {
    Change(Box<Change>),
    /// The ring's list as it is, with these nodes down or up.
    States(Vec<(String, NodeState)>),
}

impl BeginFlags {
    pub fn caution(&self) -> Caution {
        let mut caution = self.caution;
        (caution.remap, caution.handoff) = (self.remap, Some(self.settle_seconds));
        caution
    }

    /// `None` if no change is named.
    pub fn asked(&self, ring: &str) -> anyhow::Result<Option<Asked>> {
        let BeginFlags { add, remove, down, up, weight, placement, file, version, .. } = self;
        let nodes =
            NodeChanges { add: Some(add.iter().map(|id| id.as_str().into()).collect()), remove: Some(remove.clone()) };
        let weighted = |(id, weight)| NodeInput { id: Some(id), weight: Some(weight), ..NodeInput::default() };
        let changes = [
            (add.len() + remove.len() > 0).then_some(Change::Nodes(nodes)),
            weight.clone().map(weighted).map(Change::Node),
            (!placement.are_left_out()).then(|| Change::Ring(placement.to_input())),
            file.as_ref().map(|file| ring_in(file, ring)).transpose()?.map(Change::Ring),
            version.map(Change::Rollback),
        ];
        ensure!(down.iter().all(|id| !up.contains(id)), BadUsage("a node is in both --down and --up; keep one"));
        let states =
            down.iter().map(|id| (id.clone(), NodeState::Down)).chain(up.iter().map(|id| (id.clone(), NodeState::Up)));
        let states = Some(Vec::from_iter(states)).filter(|states| !states.is_empty());
        let mut all = changes.into_iter().flatten().map(Box::new).map(Asked::Change).chain(states.map(Asked::States));
        let first = all.next();
        ensure!(
            all.next().is_none(),
            BadUsage(
                "give one kind of change: --add and --remove, --down and --up, --weight, settings, or --version. \
                 For several at once, give the ring as it is to be with --file alone"
            )
        );
        Ok(first)
    }
}

impl Asked {
    /// It holds only for the version that it read.
    pub async fn plan(&self, ring: &RingClient) -> Result<Plan, Error> {
        let Tagged { value: present, etag } = ring.read(None).await?;
        // The server passes over an id that it lacks. A typo would then read as a node that is safe to switch off.
        let named: Vec<&String> = match self {
            Asked::Change(change) if let Change::Nodes(NodeChanges { remove, .. }) = &**change => {
                remove.iter().flatten().collect()
            }
            Asked::States(states) => states.iter().map(|(id, _)| id).collect(),
            Asked::Change(_) => Vec::new(),
        };
        let known = foldhash::HashSet::from_iter(present.members().map(|node| &node.id));
        if let Some(id) = named.into_iter().find(|id| !known.contains(id)) {
            return Err(refusal(Code::NodeNotFound, rules::Error::NodeNotFound(id.clone()).to_string()));
        }
        let change = match self {
            Asked::Change(change) => Change::clone(change),
            Asked::States(states) => {
                let listed = present.nodes.into_iter().map(|mut node| {
                    node.state = states.iter().find(|(id, _)| *id == node.id).map_or(node.state, |&(_, state)| state);
                    NodeInput::from(node).into()
                });
                Change::Ring(RingInput { nodes: Some(listed.collect()), ..RingInput::default() })
            }
        };
        Ok(Plan::after_reading(etag, change))
    }
}

fn ring_in(file: &std::path::Path, name: &str) -> anyhow::Result<RingInput> {
    let rings = rings::parse(&text::read_file(file)?).with_context(|| format!("cannot use {}", file.display()))?;
    let found = rings.into_iter().find(|(found, _)| found == name);
    let (_, ring) = found.with_context(|| format!("{} has no ring {name:?}", file.display()))?;
    Ok(wire::parse_value(ring).map_err(Error::from)?)
}

fn weight(text: &str) -> Result<(String, f64), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(id, weight)| Some((id.to_owned(), weight.parse::<f64>().ok()?)));
    parsed.filter(|(_, weight)| weight.is_finite()).ok_or("write NODE=WEIGHT, such as cache-a=2")
}
