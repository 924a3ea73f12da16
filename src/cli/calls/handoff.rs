//! Handoffs, with what to do next in each phase.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Subcommand};
use tokio::time::{Instant, sleep};

use super::Session;
use super::change::Caution;
use super::failure::refusal;
use super::output::{printable, some_of};
use super::settings::SettingFlags;
use crate::client::{Change, Error, RingClient};
use crate::files::{rings, text};
use crate::ring::Algorithm;
use crate::wire::{self, Code, Handoff, NodeChanges, NodeInput, NodeState, Phase, RingInput, Side};

const POLL_EVERY: Duration = Duration::from_millis(200);

#[derive(Subcommand)]
pub enum HandoffCommand {
    /// Begin a change in phases, so that the ring's data can move while it serves
    Begin {
        ring: String,
        #[command(flatten)]
        change: Box<ChangeFlags>,
        /// The longest that a caller takes over one operation
        #[arg(long, value_name = "N", default_value_t = wire::DEFAULT_SETTLE_SECONDS)]
        settle_seconds: u32,
        /// Allow changes to placement settings, which move nearly every key
        #[arg(long)]
        remap: bool,
        #[command(flatten)]
        caution: Caution,
    },
    /// Show the phase, whom it waits for, and what to do next
    Status {
        ring: String,
        /// First wait for the phase to settle
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        patience: Patience,
    },
    /// List the tracked keys to copy or, in cleaning, to delete: each with its nodes, split by tabs
    Moves { ring: String },
    /// Go on to the next phase, waiting for this one and that one to settle
    Advance {
        ring: String,
        /// Only if it is in this phase, so that a script which runs twice does not move twice
        #[arg(long, value_name = "PHASE", ignore_case = true, value_parser = phase())]
        from: Option<Phase>,
        /// Go on although a node has been out. Copy again first
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        patience: Patience,
    },
    /// Go back, phase by phase, to cleaning with the old side kept
    Abort {
        ring: String,
        #[command(flatten)]
        patience: Patience,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("change").args(["add", "remove", "weight", "algorithm", "copies", "file", "version"]).required(true).multiple(true))]
pub struct ChangeFlags {
    /// Nodes to add
    #[arg(long, value_name = "NODE", num_args = 1.., conflicts_with_all = ["weight", "algorithm", "copies", "file", "version"])]
    add: Vec<String>,
    /// Nodes to remove
    #[arg(long, value_name = "NODE", num_args = 1.., conflicts_with_all = ["weight", "algorithm", "copies", "file", "version"])]
    remove: Vec<String>,
    /// A node's new weight
    #[arg(long, value_name = "NODE=WEIGHT", value_parser = weight, conflicts_with_all = ["algorithm", "copies", "file", "version"])]
    weight: Option<(String, f64)>,
    /// The algorithm to change to, or whose settings to change
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Algorithm::names()), conflicts_with_all = ["file", "version"])]
    algorithm: Option<String>,
    /// How many nodes are to hold a key
    #[arg(long, value_name = "N", conflicts_with_all = ["file", "version"])]
    copies: Option<u32>,
    #[command(flatten)]
    settings: SettingFlags,
    /// A ring file that has the ring as it is to be; - for standard input
    #[arg(long, conflicts_with = "version")]
    file: Option<PathBuf>,
    /// A version to return to
    #[arg(long)]
    version: Option<u64>,
}

#[derive(Args, Clone, Copy)]
pub struct Patience {
    /// Give up waiting for a phase to settle after this long
    #[arg(long, value_name = "N")]
    timeout_seconds: Option<u64>,
}

pub async fn run(session: &Session, command: &HandoffCommand) -> anyhow::Result<()> {
    let (HandoffCommand::Begin { ring, .. }
    | HandoffCommand::Status { ring, .. }
    | HandoffCommand::Moves { ring }
    | HandoffCommand::Advance { ring, .. }
    | HandoffCommand::Abort { ring, .. }) = command;
    let ring = &session.client.ring(ring);
    let handoff = match *command {
        HandoffCommand::Begin { ref change, settle_seconds, remap, mut caution, .. } => {
            (caution.remap, caution.handoff) = (remap, Some(settle_seconds));
            let change = change.to_change(ring.name())?;
            let report = caution.make(ring, async || Ok(change.clone().into())).await?;
            if caution.dry_run {
                return session.print(&report, || report.describe());
            }
            if !session.json {
                writeln!(io::stdout(), "{}", report.describe())?;
            }
            ring.handoff().await?
        }
        HandoffCommand::Status { wait: false, .. } => ring.handoff().await?,
        HandoffCommand::Status { patience, .. } => patience.until_settled(ring).await?,
        HandoffCommand::Moves { .. } => return print_moves(session, ring).await,
        HandoffCommand::Advance { from, force, patience, .. } => {
            let phase = ring.handoff().await?.phase;
            let from = from.unwrap_or(phase);
            ensure!(from == phase, refusal(Code::WrongPhase, format!("the handoff is in {phase}, not {from}")));
            patience.until_settled(ring).await?;
            match ring.advance_handoff(from, force).await? {
                ended @ Handoff { phase: Phase::Ended, .. } => ended,
                _ => patience.until_settled(ring).await?,
            }
        }
        HandoffCommand::Abort { patience, .. } => {
            let mut handoff = ring.handoff().await?;
            while (handoff.phase, handoff.reading) != (Phase::Cleaning, Side::Old) {
                if handoff.phase != Phase::Cleaning {
                    patience.until_settled(ring).await?;
                }
                handoff = ring.back_handoff(handoff.phase).await?;
            }
            patience.until_settled(ring).await?
        }
    };
    let absent = if session.json { Vec::new() } else { nodes_not_up(ring, &handoff).await? };
    session.print(&handoff, || describe(ring.name(), &handoff, &absent))
}

impl ChangeFlags {
    fn to_change(&self, name: &str) -> anyhow::Result<Change> {
        let settings = self.settings.0.clone();
        let is_about_settings = self.algorithm.is_some() || self.copies.is_some();
        ensure!(
            settings.0.is_empty() || is_about_settings,
            super::failure::BadUsage("give --algorithm with its settings")
        );
        Ok(match self {
            ChangeFlags { version: Some(version), .. } => Change::Rollback(*version),
            ChangeFlags { file: Some(file), .. } => {
                let rings =
                    rings::parse(&text::read_file(file)?).with_context(|| format!("cannot use {}", file.display()))?;
                let found = rings.into_iter().find(|(found, _)| found == name);
                let (_, ring) = found.with_context(|| format!("{} has no ring {name:?}", file.display()))?;
                Change::Ring(wire::parse_value(ring).map_err(Error::from)?)
            }
            ChangeFlags { weight: Some((id, weight)), .. } => {
                Change::Node(NodeInput { id: Some(id.clone()), weight: Some(*weight), ..NodeInput::default() })
            }
            ChangeFlags { algorithm, copies, .. } if is_about_settings => Change::Ring(RingInput {
                algorithm: algorithm.clone(),
                copies: *copies,
                settings,
                ..RingInput::default()
            }),
            ChangeFlags { add, remove, .. } => Change::Nodes(NodeChanges {
                add: Some(add.iter().map(|id| id.as_str().into()).collect()),
                remove: Some(remove.clone()),
            }),
        })
    }
}

impl Patience {
    /// Says whom it waits for whenever that changes, once the wait is long enough to wonder about.
    async fn until_settled(self, ring: &RingClient) -> anyhow::Result<Handoff> {
        let (began, mut told) = (Instant::now(), String::new());
        loop {
            let waiting = match ring.handoff().await {
                Ok(handoff) if handoff.settled => return Ok(handoff),
                Ok(handoff) => format!("{} has not settled: {}", handoff.phase, waiting_for(&handoff)),
                // A restart or a failover is no reason to give up.
                Err(error) if error.is_temporary() && began.elapsed() > POLL_EVERY => error.to_string(),
                Err(error) => return Err(error.into()),
            };
            let has_timed_out = self.timeout_seconds.is_some_and(|limit| began.elapsed().as_secs() >= limit);
            ensure!(!has_timed_out, refusal(Code::NotSettled, waiting));
            if waiting != told && began.elapsed() > 3 * POLL_EVERY {
                writeln!(io::stderr(), "{}: {}", ring.name(), printable(&waiting))?;
                told = waiting;
            }
            sleep(POLL_EVERY).await;
        }
    }
}

async fn print_moves(session: &Session, ring: &RingClient) -> anyhow::Result<()> {
    let mut after = None;
    loop {
        let page = ring.handoff_moves(after.as_deref()).await?;
        for moved in &page.moves {
            session.print(moved, || {
                let key =
                    moved.encoding.map_or_else(|| moved.key.clone(), |encoding| format!("{encoding}:{}", moved.key));
                let nodes =
                    if moved.copy_to.is_empty() { vec![&moved.delete_from] } else { vec![&moved.from, &moved.copy_to] };
                let columns = [key].into_iter().chain(nodes.into_iter().map(|nodes| nodes.join(",")));
                columns.map(|column| printable(&column).into_owned()).collect::<Vec<_>>().join("\t")
            })?;
        }
        after = page.next;
        if after.is_none() {
            return Ok(());
        }
    }
}

/// They are left out of the holders, and so of the moves.
async fn nodes_not_up(ring: &RingClient, handoff: &Handoff) -> Result<Vec<String>, Error> {
    if handoff.phase != Phase::Copying {
        return Ok(Vec::new());
    }
    let ring = ring.read(None).await?.value;
    let nodes = ring.nodes.into_iter().chain(ring.handoff.into_iter().flat_map(|handoff| handoff.other_nodes));
    Ok(nodes.filter(|node| node.state != NodeState::Up).map(|node| node.id).collect())
}

fn describe(ring: &str, handoff: &Handoff, not_up: &[String]) -> String {
    let (kept, other) = if handoff.reading == Side::New { ("new", "old") } else { ("old", "new") };
    let (state, work) = match handoff.phase {
        Phase::Ended => {
            return format!("{ring}: the handoff has ended, with the {kept} side kept (version {})", handoff.version);
        }
        Phase::Copying => (
            "reading the old side, writing both".to_owned(),
            format!(
                "copy the keys that move (`ringway handoff moves {ring}` lists the tracked ones), never over a newer write"
            ),
        ),
        Phase::Switched => {
            ("reading the new side, writing both".to_owned(), "check the result, or let a cache warm".to_owned())
        }
        Phase::Cleaning => (
            format!("using only the {kept} side"),
            format!("delete the {other} side's copies (`ringway handoff moves {ring}` lists the tracked ones)"),
        ),
    };
    let mut lines = vec![format!("{ring}: {}; {state} (version {})", handoff.phase, handoff.version)];
    lines.push(format!("The change: {}.", handoff.change));
    if handoff.settled {
        let undo = if handoff.phase == Phase::Cleaning { " to end it" } else { ", or `abort` to go back" };
        lines.push(format!("Settled. Next: {work}. Then run `ringway handoff advance {ring}`{undo}."));
    } else {
        lines.push(format!("Not settled: {}.", waiting_for(handoff)));
        lines.push(format!("Next: `ringway handoff status {ring} --wait`, and only then {work}."));
        if handoff.phase_seconds > 10 && !handoff.waiting_for.is_empty() {
            lines.push(format!(
                "If a follower is dead, `ringway followers {ring} --forget ID` saves waiting for its lease."
            ));
        }
    }
    if !not_up.is_empty() {
        lines.push(format!("Note: nothing is copied to or from a node that is not up: {}.", some_of(not_up)));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn waiting_for(handoff: &Handoff) -> String {
    match &handoff.waiting_for[..] {
        [] => format!("waiting {} s for operations under way", handoff.settle_seconds),
        followers => format!("waiting for {}", some_of(followers)),
    }
}

fn phase() -> impl TypedValueParser<Value = Phase> {
    PossibleValuesParser::new(["copying", "switched", "cleaning"])
        .try_map(|name| serde_json::from_value::<Phase>(name.into()))
}

fn weight(text: &str) -> Result<(String, f64), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(id, weight)| Some((id.to_owned(), weight.parse::<f64>().ok()?)));
    parsed.filter(|(_, weight)| weight.is_finite()).ok_or("write NODE=WEIGHT, such as cache-a=2")
}
