use std::io::{self, IsTerminal, Write};

use anyhow::{bail, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Args, Subcommand};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::change::DryRun;
use super::connection::json_of;
use super::output::{items, percent, plain, table};
use super::{Client, Refusal};
use crate::ring::Algorithm;

#[derive(Subcommand)]
pub enum RingCommand {
    /// Create a ring
    Create {
        ring: String,
        #[command(flatten)]
        definition: Definition,
        #[command(flatten)]
        when: DryRun,
    },
    /// List the rings
    List,
    /// Show a ring's settings and nodes, with each node's share of the keys
    Show {
        ring: String,
        /// Show this past version
        #[arg(long)]
        version: Option<u64>,
    },
    /// Delete a ring, with its history and tracked keys
    Delete {
        ring: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// List a ring's versions, newest first
    History {
        ring: String,
        /// How many to list
        #[arg(long, default_value_t = 100)]
        limit: u64,
    },
    /// Return a ring to an earlier version's definition
    Rollback {
        ring: String,
        version: u64,
        #[command(flatten)]
        when: DryRun,
    },
}

#[derive(Args, Serialize)]
pub struct Definition {
    /// The ids of its nodes
    #[arg(value_name = "NODE", value_parser = super::nodes::new_id)]
    nodes: Vec<String>,
    /// How keys are placed [default: ketama]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Algorithm::names()))]
    algorithm: Option<String>,
    /// How many nodes hold a key [default: 1]
    #[arg(long, value_name = "N")]
    copies: Option<u32>,
    #[command(flatten)]
    #[serde(flatten)]
    settings: super::settings::SettingFlags,
    /// Two characters, such as {}, that enclose the part of a key to hash
    #[arg(long, value_name = "TAG")]
    hash_tag: Option<String>,
}

pub fn run(client: &Client, command: &RingCommand) -> anyhow::Result<()> {
    match command {
        RingCommand::Create { ring, definition, when } => client.print_change(&client.change(*when, || {
            let preview = client.preview(ring, &json!({"ring": definition}))?;
            if !preview.creates() {
                let detail = format!("ring {ring:?} exists already; change it with `ringway node` or `ringway apply`");
                bail!(Refusal { status: 412, code: "precondition_failed".into(), detail });
            }
            Ok((preview, client.request(Method::PUT, &[ring])?.json(definition)))
        })?),
        RingCommand::List => {
            let list = client.get(&[])?;
            client.print(&list, || match items(&list["rings"]) {
                [] => "No rings. Create one with `ringway ring create`.".to_owned(),
                rings => listing(
                    ["NAME", "ALGORITHM", "VERSION", "NODES"],
                    ["name", "algorithm", "version", "node_count"],
                    rings,
                ),
            })
        }
        RingCommand::Show { ring, version } => show(client, ring, *version),
        RingCommand::Delete { ring, yes } => delete(client, ring, *yes),
        RingCommand::History { ring, limit } => {
            let history =
                json_of(client.read(client.request(Method::GET, &[ring, "history"])?.query(&[("limit", limit)]))?)?;
            client.print(&history, || {
                listing(
                    ["VERSION", "AT", "BY", "SUMMARY"],
                    ["version", "at", "by", "summary"],
                    items(&history["versions"]),
                )
            })
        }
        RingCommand::Rollback { ring, version, when } => client.print_change(&client.change(*when, || {
            let target = json!({"version": version});
            Ok((client.preview(ring, &target)?, client.request(Method::POST, &[ring, "rollback"])?.json(&target)))
        })?),
    }
}

fn listing<const N: usize>(headings: [&str; N], fields: [&str; N], entries: &[Value]) -> String {
    table(headings, entries.iter().map(|entry| fields.map(|field| plain(&entry[field]))))
}

fn show(client: &Client, name: &str, version: Option<u64>) -> anyhow::Result<()> {
    let at = |segments: &[&str], version| {
        json_of(client.read(client.request(Method::GET, segments)?.query(&[("version", version)]))?)
    };
    let ring = at(&[name], version)?;
    let balance = if client.json { Value::Null } else { at(&[name, "balance"], ring["version"].as_u64())? };
    client.print(&ring, || {
        let settings = ["version", "algorithm", "points", "hash", "hash_tag", "arguments", "slots", "copies"];
        let settings =
            settings.into_iter().filter_map(|setting| Some(format!("{setting} {}", plain(ring.get(setting)?))));
        let headline = format!("{}: {}", plain(&ring["name"]), settings.collect::<Vec<_>>().join(", "));
        let row = |(node, share): (&Value, &Value)| {
            let [id, address, state, weight, zone, ttl, meta] =
                ["id", "address", "state", "weight", "zone", "ttl_seconds", "meta"].map(|field| plain(&node[field]));
            let address = if address == id { String::new() } else { address };
            [id, address, state, weight, percent(&share["share"]), percent(&share["ideal"]), zone, ttl, meta]
        };
        let rows = items(&ring["nodes"]).iter().zip(items(&balance["nodes"])).map(row);
        match rows.len() {
            0 => format!("{headline}\nNo nodes. Add one with `ringway node add`."),
            _ => format!(
                "{headline}\n{}",
                table(["ID", "ADDRESS", "STATE", "WEIGHT", "SHARE", "IDEAL", "ZONE", "TTL", "META"], rows)
            ),
        }
    })
}

fn delete(client: &Client, ring: &str, yes: bool) -> anyhow::Result<()> {
    if !yes && io::stdin().is_terminal() {
        client.get(&[ring])?;
        write!(io::stderr(), "Delete ring {ring:?} with its history and tracked keys? This cannot be undone. [y/N] ")?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was deleted");
    }
    client.send(client.request(Method::DELETE, &[ring])?)?;
    client.print(&json!({"ring": ring, "deleted": true}), || format!("{ring}: deleted"))
}
