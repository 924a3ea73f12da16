use std::io::{self, IsTerminal, Write};

use anyhow::ensure;
use clap::Subcommand;
use serde_json::json;

use super::change::{Caution, Plan};
use super::failure::{BadUsage, refusal};
use super::output::{percent, printable, table};
use super::settings::RingFlags;
use super::{Session, settling};
use crate::client::{Change, Condition, Error, RingClient, WriteOptions};
use crate::wire::{Balance, Code, Node, NodeShare, Ring, RingInput, RingList};

#[derive(Subcommand)]
pub enum RingCommand {
    /// Create a ring
    Create {
        ring: String,
        /// The ids of its nodes
        #[arg(value_name = "NODE")]
        nodes: Vec<String>,
        #[command(flatten)]
        settings: RingFlags,
        #[command(flatten)]
        caution: Caution,
    },
    /// Change a ring's mode, or its other settings
    Set {
        ring: String,
        #[command(flatten)]
        settings: RingFlags,
        /// Allow changes to placement settings, which move nearly every key
        #[arg(long)]
        remap: bool,
        #[command(flatten)]
        caution: Caution,
    },
    /// Say that a restored or undeleted data ring's keys are where it places them, so that it gives holders again
    Confirm { ring: String },
    /// List the rings
    List {
        /// Also list the deleted rings that a rollback can still bring back
        #[arg(long)]
        deleted: bool,
    },
    /// Show a ring's settings and nodes, with each node's share of the keys
    Show {
        ring: String,
        /// Show this past version
        #[arg(long)]
        version: Option<u64>,
    },
    /// Delete a ring. A rollback brings it back while the server keeps it, which is a day by default
    Delete {
        ring: String,
        /// Do not ask first. Without a terminal, it is required
        #[arg(long, short)]
        yes: bool,
        /// Delete it although it holds data
        #[arg(long)]
        force: bool,
    },
    /// List a ring's versions, newest first
    History {
        ring: String,
        /// How many to list
        #[arg(long, default_value_t = 100)]
        limit: u64,
    },
    /// Return a ring to an earlier version's definition, or bring back a deleted one
    Rollback {
        ring: String,
        version: u64,
        #[command(flatten)]
        caution: Caution,
    },
}

pub async fn run(session: &Session, command: &RingCommand) -> anyhow::Result<()> {
    let client = &session.client;
    match command {
        RingCommand::Create { ring, nodes, settings, caution } => {
            let ring = client.ring(ring);
            let report = caution.make(&ring, async || plan_creation(&ring, nodes, settings).await).await?;
            session.print(&report, || report.describe())
        }
        RingCommand::Set { ring, settings, remap, caution } => {
            ensure!(!settings.are_left_out(), BadUsage("say what to set, such as --mode data or --copies 2"));
            let (ring, mut caution) = (client.ring(ring), *caution);
            caution.remap = *remap;
            // Reading it first keeps a mistyped name from creating a ring.
            let plan = async || Ok(Plan::after_reading(ring.read(None).await?.etag, Change::Ring(settings.to_input())));
            let report = caution.make(&ring, plan).await?;
            session.print(&report, || report.describe())?;
            if report.made_it_data() {
                settling::await_mode(&ring).await?;
            }
            Ok(())
        }
        RingCommand::Confirm { ring } => {
            let version = client.ring(ring).confirm(&Condition::None).await?;
            session
                .print(&json!({"ring": ring, "version": version}), || format!("{ring}: confirmed (version {version})"))
        }
        RingCommand::List { deleted } => {
            let list = client.rings(*deleted).await?;
            session.print(&list, || describe_list(&list))
        }
        RingCommand::Show { ring, version } => {
            let ring = client.ring(ring);
            let shown = ring.read(*version).await?.value;
            let balance = if session.json { None } else { Some(ring.balance(Some(shown.version)).await?) };
            session.print(&shown, || balance.map(|balance| describe_ring(&shown, &balance)).unwrap_or_default())
        }
        RingCommand::Delete { ring, yes, force } => delete(session, &client.ring(ring), *yes, *force).await,
        RingCommand::History { ring, limit } => {
            let history = client.ring(ring).history(*limit, None).await?;
            let rows = history
                .versions
                .iter()
                .cloned()
                .map(|entry| [entry.version.to_string(), entry.at, entry.by, entry.summary]);
            session.print(&history, || table(["VERSION", "AT", "BY", "SUMMARY"], rows))
        }
        RingCommand::Rollback { ring, version, caution } => {
            let report = caution.make(&client.ring(ring), async || Ok(Change::Rollback(*version).into())).await?;
            session.print(&report, || report.describe())
        }
    }
}

async fn plan_creation(ring: &RingClient, nodes: &[String], settings: &RingFlags) -> Result<Plan, Error> {
    match ring.read(None).await {
        Err(error) if error.code() == Some(Code::RingNotFound) => {}
        Err(error) => return Err(error),
        Ok(_) => {
            let name = ring.name();
            let cause = format!("ring {name:?} exists already; change it with `ringway ring set`, `node` or `apply`");
            return Err(refusal(Code::PreconditionFailed, cause));
        }
    }
    let nodes = Some(nodes.iter().map(|id| id.as_str().into()).collect());
    Ok(Plan { change: Change::Ring(RingInput { nodes, ..settings.to_input() }), based_on: Condition::Absent })
}

fn describe_list(RingList { rings, deleted }: &RingList) -> String {
    let live = rings.iter().cloned().map(|ring| {
        let mode = ring.mode.map(|mode| mode.to_string()).unwrap_or_default();
        [ring.name, mode, ring.algorithm, ring.version.to_string(), ring.node_count.to_string(), String::new()]
    });
    let deleted = deleted.iter().flatten().cloned();
    let rows: Vec<_> = live
        .chain(
            deleted.map(|ring| {
                [ring.name, String::new(), String::new(), ring.version.to_string(), String::new(), ring.at]
            }),
        )
        .collect();
    match rows.is_empty() {
        true => "No rings. Create one with `ringway ring create`.".to_owned(),
        false => table(["NAME", "MODE", "ALGORITHM", "VERSION", "NODES", "DELETED"], rows),
    }
}

fn describe_ring(ring: &Ring, balance: &Balance) -> String {
    let mut settings = vec![format!("version {}", ring.version)];
    settings.extend(
        ring.mode.map(|mode| format!("mode {mode}")).into_iter().chain([format!("algorithm {}", ring.algorithm)]),
    );
    settings.extend(ring.settings.0.iter().map(|(name, value)| format!("{name} {value}")));
    settings.extend(ring.hash_tag.iter().map(|tag| format!("hash_tag {tag}")));
    settings.extend(ring.proxy.iter().map(|proxy| format!("proxy {proxy}")));
    let headline = format!("{}: {}, copies {}", ring.name, settings.join(", "), ring.copies);
    let row = |(index, node): (usize, &Node)| {
        // The pending nodes come last, and have no share.
        let share = |part: fn(&NodeShare) -> f64| balance.nodes.get(index).map(part).map(percent).unwrap_or_default();
        [
            node.id.clone(),
            if node.address == node.id { String::new() } else { node.address.clone() },
            node.state.to_string(),
            node.weight.to_string(),
            if ring.copies > 1 { share(|share| share.holds) } else { String::new() },
            share(|share| share.share),
            share(|share| share.ideal),
            node.zone.clone().unwrap_or_default(),
            node.ttl_seconds.map(|seconds| seconds.to_string()).unwrap_or_default(),
            node.meta.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "),
        ]
    };
    let headings = ["ID", "ADDRESS", "STATE", "WEIGHT", "HOLDS", "SHARE", "IDEAL", "ZONE", "TTL", "META"];
    let nodes = match ring.nodes.len() {
        0 => "No nodes. Add one with `ringway node add`.".to_owned(),
        _ => table(headings, ring.nodes.iter().enumerate().map(row)),
    };
    let skew = balance.zone_skew.as_ref().map(|skew| format!("\nNote: {}", printable(skew))).unwrap_or_default();
    let handoff = ring.handoff.as_ref().map(|handoff| {
        format!(
            "\nA handoff is in {}; this is the side being read. See `ringway handoff status {}`.",
            handoff.phase, ring.name
        )
    });
    let unconfirmed = ring.unconfirmed.then(|| {
        format!("\nIt was restored or undeleted, and gives no holders until `ringway ring confirm {}`.", ring.name)
    });
    format!("{}\n{nodes}{skew}{}{}", printable(&headline), handoff.unwrap_or_default(), unconfirmed.unwrap_or_default())
}

async fn delete(session: &Session, ring: &RingClient, yes: bool, force: bool) -> anyhow::Result<()> {
    let name = ring.name();
    if !yes {
        ensure!(
            io::stdin().is_terminal(),
            BadUsage("nothing was deleted: there is no terminal to ask on, so pass --yes")
        );
        let nodes = ring.read(None).await?.value.nodes.len();
        write!(io::stderr(), "Delete ring {name:?}, with its {nodes} nodes? Its lookups will fail. [y/N] ")?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was deleted");
    }
    let version = ring.delete_with(&WriteOptions { force, ..WriteOptions::default() }).await?;
    session.print(&json!({"ring": name, "deleted": true, "version": version}), || {
        let undo = |last| format!("; `ringway ring rollback {name} {last}` brings it back while the server keeps it");
        format!("{name}: deleted{}", version.map(undo).unwrap_or_default())
    })
}
