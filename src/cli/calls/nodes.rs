use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};

use super::Session;
use super::change::{Caution, Plan};
use super::failure::refusal;
use crate::client::{Change, Error, RingClient, Tagged};
use crate::rules;
use crate::wire::{Code, Node, NodeChanges, NodeEntry, NodeInput, NodeState};

#[derive(Subcommand)]
pub enum NodeCommand {
    /// Add nodes to a ring
    Add {
        ring: String,
        #[arg(required = true, value_name = "NODE")]
        ids: Vec<String>,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        caution: Caution,
    },
    /// Remove nodes from a ring
    Remove {
        ring: String,
        #[arg(required = true, value_name = "NODE")]
        ids: Vec<String>,
        #[command(flatten)]
        caution: Caution,
    },
    /// Change some of a node's fields
    #[command(mut_group("Fields", |group| group.required(true)))]
    Set {
        ring: String,
        #[arg(value_name = "NODE")]
        id: String,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        caution: Caution,
    },
}

#[derive(Args)]
pub struct Fields {
    /// Where to reach the node [default: its id]
    #[arg(long)]
    address: Option<String>,
    /// Its share of the keys, relative to the other nodes
    #[arg(long, value_parser = finite, allow_negative_numbers = true)]
    weight: Option<f64>,
    /// Its failure domain
    #[arg(long)]
    zone: Option<String>,
    /// Whether it takes keys
    #[arg(long, ignore_case = true, value_parser = state())]
    state: Option<NodeState>,
    /// Set a label, or with no value remove it. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    meta: Vec<(String, String)>,
    /// It expires after this long without a heartbeat; 0 for never
    #[arg(long, value_name = "N")]
    ttl_seconds: Option<u32>,
    /// It is removed once expired for this long; 0 for never
    #[arg(long, value_name = "N")]
    forget_seconds: Option<u32>,
}

fn state() -> impl TypedValueParser<Value = NodeState> {
    let named = |name: String| if name.eq_ignore_ascii_case("up") { NodeState::Up } else { NodeState::Down };
    PossibleValuesParser::new(["up", "down"]).map(named)
}

/// JSON has no NaN or infinity, so they would reach the server as "left out".
fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("give a number such as 2 or 0.5")
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

impl Fields {
    /// The fields that were given. Labels are laid over those that the node has.
    fn for_node(&self, id: &str, present: Option<&Node>) -> NodeInput {
        let mut meta = present.map(|node| node.meta.clone()).unwrap_or_default();
        for (name, value) in &self.meta {
            if value.is_empty() {
                meta.remove(name)
            } else {
                meta.insert(name.clone(), value.clone())
            };
        }
        NodeInput {
            id: Some(id.to_owned()),
            address: self.address.clone(),
            weight: self.weight,
            zone: self.zone.clone(),
            state: self.state,
            meta: (!self.meta.is_empty()).then_some(meta),
            ttl_seconds: self.ttl_seconds,
            forget_seconds: self.forget_seconds,
            ..NodeInput::default()
        }
    }

    /// Adding a node that is present changes nothing, so that the command can be repeated and wipes no field.
    fn to_add(&self, id: &str, present: Option<&Node>) -> Result<NodeEntry, Error> {
        let given = self.for_node(id, present);
        let Some(node) = present else { return Ok(given.into()) };
        let agrees = given.address.is_none_or(|address| address == node.address)
            && given.weight.is_none_or(|weight| weight == node.weight)
            && given.zone.is_none_or(|zone| zone == node.zone.as_deref().unwrap_or_default())
            && given.state.is_none_or(|state| state == node.state)
            && given.meta.is_none_or(|meta| meta == node.meta)
            && given.ttl_seconds.is_none_or(|seconds| seconds == node.ttl_seconds.unwrap_or(0))
            && given.forget_seconds.is_none_or(|seconds| seconds == node.forget_seconds.unwrap_or(0));
        if !agrees {
            let cause =
                format!("node {id:?} is in the ring already, with other fields; change them with `ringway node set`");
            return Err(refusal(Code::PreconditionFailed, cause));
        }
        Ok(id.into())
    }
}

pub async fn run(session: &Session, command: &NodeCommand) -> anyhow::Result<()> {
    let (NodeCommand::Add { ring, caution, .. }
    | NodeCommand::Remove { ring, caution, .. }
    | NodeCommand::Set { ring, caution, .. }) = command;
    let ring = session.client.ring(ring);
    let report = caution.make(&ring, async || command.plan(&ring).await).await?;
    session.print(&report, || report.describe())
}

impl NodeCommand {
    /// Each plan rests on what it read, so it holds only for that version.
    async fn plan(&self, ring: &RingClient) -> Result<Plan, Error> {
        let Tagged { value: ring, etag } = ring.read(None).await?;
        let nodes: foldhash::HashMap<&str, &Node> = ring.members().map(|node| (node.id.as_str(), node)).collect();
        let find = |id: &String| nodes.get(id.as_str()).copied();
        let change = match self {
            NodeCommand::Add { ids, fields, .. } => {
                let add = ids.iter().map(|id| fields.to_add(id, find(id))).collect::<Result<_, _>>()?;
                Change::Nodes(NodeChanges { add: Some(add), remove: None })
            }
            // The server passes over a missing id, and here that is most likely a typo.
            NodeCommand::Remove { ids, .. } => match ids.iter().find(|id| find(id).is_none()) {
                Some(id) => {
                    return Err(refusal(Code::NodeNotFound, rules::Error::NodeNotFound(id.clone()).to_string()));
                }
                None => Change::Nodes(NodeChanges { add: None, remove: Some(ids.clone()) }),
            },
            NodeCommand::Set { id, fields, .. } => Change::Node(fields.for_node(id, find(id))),
        };
        Ok(Plan::after_reading(etag, change))
    }
}
