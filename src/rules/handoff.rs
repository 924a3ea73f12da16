//! How a handoff goes from phase to phase, so that no two callers ever act on phases more than one apart.
//!
//! Three rules give that:
//!
//! 1. A follower answers `holders` only while it has a lease, which it counts from when it sent a report.
//! 2. A report earns a lease only if the follower was not [behind](is_behind) once the report was recorded.
//! 3. A phase is left only once it has [settled](has_settled).

use std::sync::Arc;
use std::time::Duration;

use super::Error;
use crate::ring::{Definition, Handoff, MAX_NODES, Node, Phase, Quoted, require};

pub const MAX_SETTLE_SECONDS: u32 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Advance,
    Back,
}

/// A move of one phase. It names the phase that it leaves, so that repeating it cannot move twice.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub from: Phase,
    pub direction: Direction,
}

/// Whether a follower that holds version `held` is in another phase than the ring, whose phase began
/// with version `since`. A version above the ring's own is from commits that were lost.
pub fn is_behind(held: u64, since: u64, current: u64) -> bool {
    !(since..=current).contains(&held)
}

/// `clear_for` is the time since it was seen that no follower whose lease still ran was behind. None
/// can earn a lease for an earlier phase after that, so what is left is to wait for operations under way.
pub fn has_settled(handoff: &Handoff, clear_for: Option<Duration>) -> bool {
    clear_for.is_some_and(|time| time >= Duration::from_secs(handoff.settle_seconds.into()))
}

/// The ring in the first phase of a handoff from `old` to `new`.
pub fn begin(old: &Definition, new: Definition, settle_seconds: u32) -> Result<Definition, Error> {
    require!(
        settle_seconds <= MAX_SETTLE_SECONDS,
        "settle_seconds {settle_seconds} must be at most {MAX_SETTLE_SECONDS}"
    );
    require!(new.answering().contains(&true), "the new side has no node to answer, so there is nowhere to hand off to");
    let mut ring = old.clone();
    for node in ring.nodes.values_mut() {
        if let Some(shared) = new.nodes.get(&node.id).filter(|shared| *shared != node) {
            *node = Arc::new(on_side(node, shared, node.down));
        }
    }
    ring.handoff = Some(Box::new(Handoff {
        phase: Phase::Copying,
        reads_new: false,
        settle_seconds,
        had_outage: false,
        other: new,
    }));
    require!(ring.members().count() <= MAX_NODES, "the two sides together have over {MAX_NODES} nodes");
    Ok(ring)
}

impl Step {
    pub fn take(self, ring: &Definition, is_settled: bool) -> Result<Definition, Error> {
        let mut read = ring.clone();
        let mut handoff = read.handoff.take().ok_or(Error::NoHandoff)?;
        if handoff.phase != self.from {
            return Err(Error::WrongPhase(format!("the handoff is in {}, not {}", handoff.phase, self.from)));
        }
        let next = match (self.from, self.direction) {
            (Phase::Copying, Direction::Advance) => Some(Phase::Switched),
            (Phase::Switched, Direction::Back) => Some(Phase::Copying),
            (Phase::Switched, Direction::Advance) | (Phase::Copying, Direction::Back) => Some(Phase::Cleaning),
            (Phase::Cleaning, Direction::Advance) => None,
            (Phase::Cleaning, Direction::Back) => {
                return Err(Error::WrongPhase(
                    "there is no way back from cleaning, as the other side has missed writes".into(),
                ));
            }
        };
        if !is_settled {
            return Err(Error::NotSettled(self.from));
        }
        let Some(next) = next else { return Ok(read) };
        if next != Phase::Cleaning {
            if !handoff.other.answering().contains(&true) {
                return Err(Error::NoNodesToRead);
            }
            std::mem::swap(&mut read, &mut handoff.other);
            handoff.reads_new = !handoff.reads_new;
        }
        handoff.phase = next;
        handoff.had_outage &= self.direction == Direction::Back;
        Ok(Definition { handoff: Some(handoff), ..read })
    }

    /// Why going on could lose data. A node that is not up is given no copies, and none are taken from it.
    pub fn doubts(self, ring: &Definition) -> Vec<String> {
        let leads_to_deletes = self.direction == Direction::Advance && self.from != Phase::Cleaning;
        let Some((handoff, (old, new))) = ring.handoff.as_deref().zip(ring.sides()).filter(|_| leads_to_deletes) else {
            return Vec::new();
        };
        // Marking a node down may be the very change that is handed off.
        let is_out = |node: &&Arc<Node>| !node.is_up() && old.nodes.get(&node.id).is_none_or(|old| !old.is_up());
        let out = new.nodes.values().find(is_out).map(|node| {
            format!(
                "node {} is {}, so it has been given no copies; bring it back and copy again",
                Quoted(&node.id),
                node.state().name()
            )
        });
        let outage =
            "a node has gone out or come back during the handoff, so some keys may not have been copied; copy again";
        out.or(handoff.had_outage.then(|| outage.to_owned())).into_iter().collect()
    }

    /// For history.
    pub fn summary(self) -> &'static str {
        match (self.from, self.direction) {
            (Phase::Copying, Direction::Advance) => "handoff: switched to reading the new side",
            (Phase::Switched, Direction::Back) => "handoff: back to copying, and reading the old side",
            (Phase::Switched, Direction::Advance) => "handoff: cleaning, with the new side kept",
            (Phase::Copying, Direction::Back) => "handoff: aborted; cleaning, with the old side kept",
            (Phase::Cleaning, _) => "handoff: ended",
        }
    }
}

/// Refuses a node that would move keys: one that neither side has, or has with this weight and zone.
pub(super) fn check_stays(ring: &Definition, node: &Node) -> Result<(), Error> {
    let mut sides = [ring].into_iter().chain(ring.other_side()).filter_map(|side| side.nodes.get(&node.id));
    match sides.any(|present| present.weight == node.weight && present.zone == node.zone) {
        true => Ok(()),
        false => Err(Error::HandoffUnderWay),
    }
}

/// Gives both sides what was written of a node that they have.
pub(super) fn write_to_both_sides(ring: &mut Definition, written: &Node) {
    // The sides may differ in this, if marking the node down or up is the change being handed off.
    let down = ring.member(&written.id).map(|old| old.down).filter(|&down| down != written.down).map(|_| written.down);
    let changes_state = ring.member(&written.id).is_some_and(|old| old.is_up() != written.is_up());
    let Definition { nodes, handoff, .. } = ring;
    handoff.iter_mut().for_each(|handoff| handoff.had_outage |= changes_state);
    for side in [nodes].into_iter().chain(handoff.as_mut().map(|handoff| &mut handoff.other.nodes)) {
        if let Some(node) = side.get_mut(&written.id) {
            *node = Arc::new(on_side(node, written, down.unwrap_or(node.down)));
        }
    }
}

/// `shared`, but for what is one side's own.
fn on_side(own: &Node, shared: &Node, down: bool) -> Node {
    Node { id: own.id.clone(), weight: own.weight, zone: own.zone.clone(), down, ..shared.clone() }
}
