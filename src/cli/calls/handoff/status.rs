//! A handoff in words, with what to do next.

use std::time::Duration;

use crate::cli::calls::output::{printable, some_of};
use crate::cli::calls::settling::{forgetting, waiting_for};
use crate::client::{Error, RingClient};
use crate::wire::{Handoff, Mode, NodeState, Phase, Side};

/// What the nodes that are out mean for the work of the phase.
pub async fn notes(ring: &RingClient, handoff: &Handoff) -> Result<Vec<String>, Error> {
    let ring = ring.read(None).await?.value;
    let (states, note): (&[_], _) = match ring.mode {
        Some(Mode::Data) => (&[NodeState::Expired], "these nodes are expired, and writes to their keys fail"),
        _ if handoff.phase == Phase::Copying => {
            (&[NodeState::Down, NodeState::Expired], "nothing is copied to or from a node that is not up")
        }
        _ => return Ok(Vec::new()),
    };
    let out = ring.members().filter(|node| states.contains(&node.state) && !node.pending);
    let ids = Vec::from_iter(out.map(|node| node.id.clone()));
    Ok(Vec::from_iter((!ids.is_empty()).then(|| format!("{note}: {}", some_of(&ids)))))
}

pub fn describe(ring: &str, handoff: &Handoff, notes: &[String]) -> String {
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
        lines.push(format!("Not settled: {}.", waiting_for(&handoff.waiting_for, handoff.settle_seconds)));
        lines.push(format!("Next: `ringway handoff status {ring} --wait`, and only then {work}."));
        let advice = forgetting(ring, &handoff.waiting_for, Duration::from_secs(handoff.phase_seconds));
        lines.extend(advice.map(|advice| format!("{advice}.")));
    }
    lines.extend(notes.iter().map(|note| format!("Note: {note}.")));
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
