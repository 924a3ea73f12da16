use anyhow::bail;
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::change::DryRun;
use super::output::items;
use super::{Client, Refusal};

#[derive(Subcommand)]
pub enum NodeCommand {
    /// Add nodes to a ring
    Add {
        ring: String,
        #[arg(required = true, value_name = "NODE", value_parser = new_id)]
        ids: Vec<String>,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        when: DryRun,
    },
    /// Remove nodes from a ring
    Remove {
        ring: String,
        #[arg(required = true, value_name = "NODE")]
        ids: Vec<String>,
        #[command(flatten)]
        when: DryRun,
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
        when: DryRun,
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
    #[arg(long, ignore_case = true, value_parser = ["up", "down"])]
    state: Option<String>,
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

/// `a,b,c` is a valid id, but hardly ever meant as one.
pub fn new_id(text: &str) -> Result<String, &'static str> {
    match text.contains(',') {
        true => Err("separate nodes with spaces; for an id that holds a comma, use `ringway apply`"),
        false => Ok(text.to_owned()),
    }
}

/// JSON has no NaN or infinity, so they would reach the server as "left out".
fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("give a number such as 2 or 0.5")
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

impl Fields {
    /// The fields that were given. Labels are laid over those that `node` has.
    fn for_node(&self, node: &Value) -> Map<String, Value> {
        let mut meta = node["meta"].as_object().cloned().unwrap_or_default();
        for (name, value) in &self.meta {
            if value.is_empty() {
                meta.remove(name)
            } else {
                meta.insert(name.clone(), value.as_str().into())
            };
        }
        let fields = [
            ("address", json!(self.address)),
            ("weight", json!(self.weight)),
            ("zone", json!(self.zone)),
            ("state", json!(self.state.as_deref().map(str::to_lowercase))),
            ("meta", json!((!self.meta.is_empty()).then_some(meta))),
            ("ttl_seconds", json!(self.ttl_seconds)),
            ("forget_seconds", json!(self.forget_seconds)),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

pub fn run(client: &Client, command: &NodeCommand) -> anyhow::Result<()> {
    let edit = |ring: &str, change: Value| {
        Ok((client.preview(ring, &change)?, client.request(Method::PATCH, &[ring, "nodes"])?.json(&change)))
    };
    let report = match command {
        NodeCommand::Add { ring, ids, fields, when } => client.change(*when, || {
            let nodes = ids.iter().map(|id| node_to_add(client, ring, id, fields));
            edit(ring, json!({"add": nodes.collect::<anyhow::Result<Vec<_>>>()?}))
        }),
        NodeCommand::Remove { ring, ids, when } => client.change(*when, || {
            // The server passes over a missing id, and here that is most likely a typo.
            ids.iter().try_for_each(|id| client.get(&[ring, "nodes", id]).map(drop))?;
            edit(ring, json!({"remove": ids}))
        }),
        NodeCommand::Set { ring, id, fields, when } => client.change(*when, || {
            let patch = fields.for_node(&client.get(&[ring, "nodes", id])?);
            let patched = |node: &Value| match node.as_object() {
                Some(fields) if node["id"] == **id => {
                    Value::Object(fields.clone().into_iter().chain(patch.clone()).collect())
                }
                _ => node.clone(),
            };
            let nodes: Vec<Value> = items(&client.get(&[ring, "nodes"])?["nodes"]).iter().map(patched).collect();
            let preview = client.preview(ring, &json!({"ring": {"nodes": nodes}}))?;
            Ok((preview, client.request(Method::PATCH, &[ring, "nodes", id])?.json(&patch)))
        }),
    };
    client.print_change(&report?)
}

/// Adding a node that is present changes nothing, so that the command can be repeated and wipes no field.
fn node_to_add(client: &Client, ring: &str, id: &str, fields: &Fields) -> anyhow::Result<Value> {
    let present = match client.get(&[ring, "nodes", id]) {
        Err(error) if Refusal::code_of(&error) == Some("node_not_found") => {
            let mut node = fields.for_node(&Value::Null);
            node.insert("id".to_owned(), id.into());
            return Ok(node.into());
        }
        found => found?,
    };
    // The server leaves out a field that is 0 or empty, and writes a whole weight without a fraction.
    let differs = |(name, given): (String, Value)| match given.as_f64() {
        Some(number) => present[&name].as_f64().unwrap_or(0.0) != number,
        None => *present.get(&name).unwrap_or(&json!("")) != given,
    };
    if fields.for_node(&present).into_iter().any(differs) {
        let detail =
            format!("node {id:?} is in the ring already, with other fields; change them with `ringway node set`");
        bail!(Refusal { status: 412, code: "precondition_failed".into(), detail });
    }
    Ok(id.into())
}
