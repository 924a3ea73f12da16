//! The database: the ring's versions, its phase, and what each follower last reported.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ringway::catalog::{Holdings, Receipt, Snapshot};
use ringway::ring::{Definition, Head};
use ringway::rules::handoff::{Direction, Step, begins_phase, has_settled, is_behind};
use ringway::rules::{Change, Circumstances, Error, Proposal, Round, Scope};

use super::{LEASE, Rule, SETTLE, Setup};
use crate::try_change;

pub const RING: &str = "store";

pub struct Service {
    setup: Setup,
    /// From version 1 on.
    pub versions: Vec<Arc<Snapshot>>,
    /// The version that began the phase.
    pub since: u64,
    cleared_at: Option<u64>,
    pub is_settled: bool,
    listed: BTreeMap<u64, Listing>,
}

struct Listing {
    report: u32,
    held: Option<u64>,
    lease_ends: u64,
}

pub fn snapshot(version: u64, definition: Definition, related: Option<&Snapshot>) -> Arc<Snapshot> {
    Arc::new(Snapshot::build(RING.into(), Head { ring_id: 1, version, digest: 1 }, definition, related))
}

fn next_of(mut round: Round) -> Result<Option<Definition>, Error> {
    round.outcomes.remove(0).map(|_| round.next)
}

impl Service {
    pub fn new(setup: Setup, first: Definition) -> Service {
        let versions = vec![snapshot(1, first, None)];
        Service { setup, versions, since: 1, cleared_at: None, is_settled: false, listed: BTreeMap::new() }
    }

    pub fn newest(&self) -> Arc<Snapshot> {
        self.versions.last().unwrap().clone()
    }

    pub fn ring(&self) -> &Definition {
        self.versions.last().unwrap().definition()
    }

    pub fn is_behind(&self, held: u64) -> bool {
        is_behind(held, self.since, self.versions.len() as u64)
    }

    pub fn commit(&mut self, next: Definition) {
        let version = self.versions.len() as u64 + 1;
        if begins_phase(Some(self.ring()), &next) {
            (self.since, self.cleared_at, self.is_settled) = (version, None, false);
        }
        self.versions.push(snapshot(version, next, Some(&self.newest())));
    }

    /// A plain write. It is forced, since not even that may move a key.
    pub fn write(&mut self, change: &Change) -> Result<(), Error> {
        let proposal = Proposal { change, scope: Scope::AllNodes, force: true };
        let next = match self.setup.keeps(Rule::MoveKeysOnlyByHandoff) {
            true => next_of(Round::of(&[proposal], Some(self.ring()), &Circumstances::default()))?,
            false => try_change(Some(self.ring()), change)?,
        };
        next.into_iter().for_each(|next| self.commit(next));
        Ok(())
    }

    /// The ring as it would be once a handoff of the change had begun.
    pub fn preview(&self, change: &Change, force: bool) -> Result<Definition, Error> {
        let proposal = Proposal { change, scope: Scope::AllNodes, force };
        next_of(Round::of_handoff(&proposal, self.ring(), SETTLE as u32, &Circumstances::default())).map(Option::unwrap)
    }

    pub fn may_step(&self) -> bool {
        self.is_settled || !self.setup.keeps(Rule::StepOnlyOnceSettled)
    }

    pub fn step(&mut self, direction: Direction, force: bool) -> Result<(), Error> {
        let read = self.newest();
        let step = Step { from: self.ring().phase().unwrap(), direction };
        let other = read.other_side().map(|other| &other.ring);
        let force = force || !self.setup.keeps(Rule::DeleteOnlyWhileTheKeptSideIsThere);
        self.commit(next_of(Round::of_step(step, &read.ring, other, self.may_step(), force))?.unwrap());
        Ok(())
    }

    pub fn take_report(&mut self, follower: u64, report: &Holdings, now: u64) -> Receipt {
        let last = self.listed.get(&follower);
        let is_accepted = match report.since {
            Some(since) => last.is_some_and(|last| last.report == since),
            None => last.is_none_or(|last| last.report < report.number) || !self.setup.keeps(Rule::PassOverLateReports),
        };
        if !is_accepted {
            return Receipt::default();
        }
        let held_before = report.since.and(last).and_then(|last| last.held);
        let held = report.rings.get(RING).map(|held| held.version).or(held_before);
        self.listed.insert(follower, Listing { report: report.number, held, lease_ends: now + LEASE });
        let is_behind = self.setup.keeps(Rule::NoLeaseWhileBehind) && held.is_some_and(|held| self.is_behind(held));
        Receipt { is_accepted, behind: Vec::from_iter(is_behind.then(|| RING.to_owned())) }
    }

    pub fn take_goodbye(&mut self, follower: u64, now: u64) {
        self.listed.insert(follower, Listing { report: u32::MAX, held: None, lease_ends: now + LEASE });
    }

    pub fn settle(&mut self, now: u64) {
        self.listed.retain(|_, listing| listing.lease_ends > now);
        let waits = self.listed.values().filter_map(|listing| listing.held).any(|held| self.is_behind(held));
        if !(waits && self.setup.keeps(Rule::WaitForFollowers)) {
            self.cleared_at.get_or_insert(now);
        }
        let skipped = if self.setup.keeps(Rule::WaitForOperations) { 0 } else { SETTLE };
        let clear_for = self.cleared_at.map(|at| Duration::from_secs(now - at + skipped));
        self.is_settled |= clear_for.is_some_and(|clear_for| has_settled(self.ring(), clear_for));
    }
}

/// The history, for making sense of a run that fails.
impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = |side: &Definition| {
            let nodes = side.nodes.values().map(|node| format!("{}*{} {:?}", node.id, node.weight, node.state()));
            format!("{} of [{}]", side.copies, Vec::from_iter(nodes).join(", "))
        };
        self.versions.iter().try_for_each(|version| {
            let ring = version.definition();
            let handoff = ring.handoff.as_ref().map(|handoff| format!("{}, {}", handoff.phase, side(&handoff.other)));
            writeln!(f, "{}: {} {}", version.head.version, side(ring), handoff.unwrap_or_default())
        })
    }
}
