//! How a handoff goes from phase to phase, so that no two callers ever act on phases more than one apart.
//!
//! Three rules give that:
//!
//! 1. A follower answers `holders` only from its newest version, and only while it has a lease, which it counts from
//!    when it sent a report.
//! 2. A report earns a lease only if the follower was not [behind](is_behind) once the report was recorded.
//! 3. A phase is left only once it has [settled](has_settled).

use std::sync::Arc;
use std::time::Duration;

use super::doubts::shown;
use super::{Error, data};
use crate::ring::{Definition, Handoff, MAX_NODES, Node, Phase, Ring, require};

/// How long a caller may take over one operation, unless a handoff says otherwise.
pub const DEFAULT_SETTLE_SECONDS: u32 = 5;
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

/// Whether `after` begins a phase, so that a follower of an earlier version is behind. Becoming a data ring is one.
///
/// The end of a handoff is none, since the ring then answers as it did in `cleaning`.
pub fn begins_phase(before: Option<&Definition>, after: &Definition) -> bool {
    let Some(before) = before else { return after.is_data() || after.handoff.is_some() };
    // On a cache, a node that goes out or comes back changes where the work of the phase goes.
    let holding = |ring: &Definition| {
        let sides = [ring].into_iter().chain(ring.other_side());
        Vec::from_iter(sides.flat_map(|side| side.nodes.values().map(|node| side.holds_keys(node))))
    };
    match after.handoff {
        Some(_) => before.phase() != after.phase() || holding(before) != holding(after),
        None => after.is_data() && !before.is_data(),
    }
}

/// `clear_for` is the time since it was seen that no follower whose lease still ran was behind. None
/// can earn a lease for an earlier phase after that, so what is left is to wait for operations under way.
pub fn has_settled(ring: &Definition, clear_for: Duration) -> bool {
    let seconds = ring.handoff.as_ref().map_or(DEFAULT_SETTLE_SECONDS, |handoff| handoff.settle_seconds);
    clear_for >= Duration::from_secs(seconds.into())
}

/// The ring in the first phase of a handoff from `old` to `new`.
pub fn begin(old: &Definition, new: Definition, settle_seconds: u32) -> Result<Definition, Error> {
    require!(
        settle_seconds <= MAX_SETTLE_SECONDS,
        "settle_seconds {settle_seconds} must be at most {MAX_SETTLE_SECONDS}"
    );
    require!(new.mode == old.mode, "a handoff cannot change the ring's mode; set that first, in a write of its own");
    if !new.answering().contains(&true) {
        require!(old.is_data(), "the new side has no node to answer, so there is nowhere to hand off to");
        return Err(Error::KeyWithoutHolder);
    }
    let mut ring = old.clone();
    for node in ring.nodes.values_mut() {
        let Some(shared) = new.nodes.get(&node.id).filter(|shared| *shared != node) else { continue };
        require!(
            shared.address() == node.address(),
            "a handoff cannot change the address of node {}, since both sides share it and nothing would be copied; \
             add the new server under another id, and remove the old one",
            shown(&node.id)
        );
        *node = Arc::new(on_side(node, shared, node.down));
    }
    let other = new.own_side();
    ring.pending = new.pending;
    ring.handoff = Some(Box::new(Handoff {
        phase: Phase::Copying,
        reads_new: false,
        settle_seconds,
        stored_outage: false,
        other,
    }));
    require!(ring.members().count() <= MAX_NODES, "the two sides together have over {MAX_NODES} nodes");
    Ok(ring)
}

/// Refuses the work of `cleaning` on a data ring while the side that is kept, which is `read`, is not all there.
pub fn check_cleaning(read: &Ring, other: &Ring) -> Result<(), Error> {
    match read.definition().handoff.as_deref() {
        Some(handoff) if handoff.phase == Phase::Cleaning && read.definition().is_data() => {
            data::check_kept_side(read, other, handoff.phase, !handoff.reads_new)
        }
        _ => Ok(()),
    }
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
            let other = std::mem::replace(&mut handoff.other, read.own_side());
            read = Definition { pending: read.pending, is_unconfirmed: read.is_unconfirmed, ..other };
            handoff.reads_new = !handoff.reads_new;
        }
        handoff.phase = next;
        handoff.stored_outage &= self.direction == Direction::Back;
        Ok(Definition { handoff: Some(handoff), ..read })
    }

    /// Refuses a step that leads to deleting one side while the other is not all there. Only force lifts this.
    pub fn check_sides(self, read: &Ring, other: &Ring) -> Result<(), Error> {
        let ring = read.definition();
        let (kept, dropped) = match (self.from, self.direction) {
            (Phase::Copying, Direction::Advance) => (other, read),
            (Phase::Copying, Direction::Back) | (Phase::Switched, Direction::Advance) => (read, other),
            _ => return Ok(()),
        };
        let keeps_old = self.direction == Direction::Back;
        match ring.handoff.as_deref() {
            _ if ring.is_data() => data::check_kept_side(kept, dropped, self.from, keeps_old),
            Some(handoff) if handoff.stored_outage && !keeps_old => Err(Error::Doubtful(vec![
                "a node has gone out or come back during the handoff, so some keys may not have been copied; copy again"
                    .to_owned(),
            ])),
            _ => Ok(()),
        }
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
    let Definition { nodes, handoff, .. } = ring;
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
