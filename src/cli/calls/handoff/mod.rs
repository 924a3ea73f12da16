//! Handoffs: run whole, or step by step with what to do next in each phase.

mod change;
mod run;
mod status;

use std::io::{self, Write};

use anyhow::{Context, ensure};
use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Session;
use super::failure::{BadUsage, refusal};
use super::output::printable;
use super::settling::Patience;
use crate::client::{RingClient, Step};
use crate::wire::{Code, Handoff, Phase, Side};
use change::BeginFlags;

#[derive(Subcommand)]
pub enum HandoffCommand {
    /// Make a change in phases, running your commands for each. With no change, take up the handoff under way
    Run(Box<run::RunOptions>),
    /// Begin a change in phases, to take each step yourself
    Begin {
        ring: String,
        #[command(flatten)]
        flags: Box<BeginFlags>,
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
    Moves {
        ring: String,
        /// List what to delete although the side that is kept has an expired holder
        #[arg(long)]
        force: bool,
    },
    /// Go on to the next phase, waiting for this one and that one to settle
    Advance {
        ring: String,
        /// Only if it is in this phase, so that a script which runs twice does not move twice
        #[arg(long, value_name = "PHASE", ignore_case = true, value_parser = phase())]
        from: Option<Phase>,
        /// Go on although the side to be kept has an expired holder
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        patience: Patience,
    },
    /// Go back, phase by phase, to cleaning with the old side kept
    Abort {
        ring: String,
        /// Go back although the old side has an expired holder
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        patience: Patience,
    },
}

pub async fn run(session: &Session, command: &HandoffCommand) -> anyhow::Result<()> {
    let name = match command {
        HandoffCommand::Run(options) => &options.ring,
        HandoffCommand::Begin { ring, .. }
        | HandoffCommand::Status { ring, .. }
        | HandoffCommand::Moves { ring, .. }
        | HandoffCommand::Advance { ring, .. }
        | HandoffCommand::Abort { ring, .. } => ring,
    };
    let ring = &session.client.ring(name);
    let handoff = match *command {
        HandoffCommand::Run(ref options) => return run::run(session, ring, options).await,
        HandoffCommand::Begin { ref flags, .. } => {
            let asked = flags.asked(name)?.context(BadUsage("name a change, such as --add NODE or --down NODE"))?;
            let report = flags.caution().make(ring, async || asked.plan(ring).await).await?;
            if flags.caution().dry_run {
                return session.print(&report, || report.describe());
            }
            if !session.json {
                writeln!(io::stdout(), "{}", report.describe())?;
            }
            ring.handoff().await?
        }
        HandoffCommand::Status { wait: false, .. } => ring.handoff().await?,
        HandoffCommand::Status { patience, .. } => patience.until_settled(ring).await?,
        HandoffCommand::Moves { force, .. } => return print_moves(session, ring, force).await,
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
        HandoffCommand::Abort { force, patience, .. } => {
            let mut handoff = ring.handoff().await?;
            while (handoff.phase, handoff.reading) != (Phase::Cleaning, Side::Old) {
                if handoff.phase != Phase::Cleaning {
                    handoff = patience.until_settled(ring).await?;
                }
                handoff = ring.step_handoff(Step { force, ..Step::back_from(&handoff) }).await?;
            }
            patience.until_settled(ring).await?
        }
    };
    let notes = if session.json { Vec::new() } else { status::notes(ring, &handoff).await? };
    session.print(&handoff, || status::describe(name, &handoff, &notes))
}

async fn print_moves(session: &Session, ring: &RingClient, force: bool) -> anyhow::Result<()> {
    let mut after = None;
    loop {
        let page = ring.forced_handoff_moves(after.as_deref(), force).await?;
        ensure!(
            !page.tracks_no_keys,
            "the ring tracks no keys, so it cannot list those that move; list the keys on the nodes, and ask for their holders"
        );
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

fn phase() -> impl TypedValueParser<Value = Phase> {
    PossibleValuesParser::new(["copying", "switched", "cleaning"])
        .try_map(|name| serde_json::from_value::<Phase>(name.into()))
}
