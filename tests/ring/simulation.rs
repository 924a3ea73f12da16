//! Handoffs among followers that lag, are cut off, restart and join, fed by replicas that lag too.
//!
//! The phases, who is behind and what has settled come from the real rules. One tick is a second.

use std::time::Duration;

use fastrand::Rng;
use ringway::rules::handoff::{Direction, Step, begin, has_settled, is_behind};

use crate::*;

const SETTLE: u64 = 3;
const LEASE: u64 = 12;
const TICKS: u64 = 400;
const SEEDS: u64 = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    StepOnlyOnceSettled,
    WaitForFollowers,
    WaitForOperations,
    AbortOnePhaseAtATime,
    RefuseOnceTheLeaseLapses,
    CountTheLeaseFromTheSending,
    NoLeaseWhileBehind,
    NoLeaseFromDisk,
}

/// The database. A version is an index into `versions`.
struct Service {
    /// Each with its place in the row of all phases so far, in which a step back is a step on.
    versions: Vec<(Definition, u64)>,
    since: u64,
    cleared_at: Option<u64>,
    /// By follower: the version that it reported, and when its lease ends.
    listed: std::collections::BTreeMap<u64, (u64, u64)>,
}

#[derive(Default)]
struct Follower {
    id: u64,
    held: u64,
    lease_ends: u64,
    /// Until when its feed, and its reports, do not get through.
    unfed_until: u64,
    unheard_until: u64,
    report: Option<Report>,
}

struct Report {
    held: u64,
    sent_at: u64,
    /// Whether it earned a lease, once the service has recorded it.
    earned: Option<bool>,
}

struct World {
    without: Option<Rule>,
    random: Rng,
    now: u64,
    service: Service,
    replicas: [u64; 2],
    followers: Vec<Follower>,
    /// Each operation under way: the version that its holders came from, and when it ends.
    operations: Vec<(u64, u64)>,
    steps: u64,
    answers: u64,
}

impl World {
    /// Returns how many steps were taken and answers given.
    fn run(seed: u64, without: Option<Rule>) -> Result<(u64, u64), String> {
        let ring = Ring::new("ketama", ["n0"]).unwrap().definition().clone();
        let service = Service { versions: vec![(ring, 0)], since: 0, cleared_at: None, listed: Default::default() };
        let (random, followers, operations) = (Rng::with_seed(seed), Vec::new(), Vec::new());
        let mut world =
            World { without, random, now: 0, service, replicas: [0; 2], followers, operations, steps: 0, answers: 0 };
        while world.now < TICKS {
            world.now += 1;
            world.operations.retain(|&(_, ends)| ends >= world.now);
            world.operate();
            world.disturb();
            for mut follower in std::mem::take(&mut world.followers) {
                world.follow(&mut follower);
                world.followers.push(follower);
            }
            world.check().map_err(|fault| format!("seed {seed}, tick {}: {fault}", world.now))?;
        }
        Ok((world.steps, world.answers))
    }

    fn keeps(&self, rule: Rule) -> bool {
        self.without != Some(rule)
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    fn current(&self) -> u64 {
        self.service.versions.len() as u64 - 1
    }

    fn ring(&self) -> &Definition {
        &self.service.versions[self.current() as usize].0
    }

    fn is_settled(&self) -> bool {
        let waited = if self.keeps(Rule::WaitForOperations) { 0 } else { SETTLE };
        let clear_for = self.service.cleared_at.map(|at| Duration::from_secs(self.now - at + waited));
        self.ring().handoff.as_ref().is_some_and(|handoff| has_settled(handoff, clear_for))
    }

    /// An operator with no patience, who changes course now and then.
    fn operate(&mut self) {
        let waits_for =
            |&(held, ends): &(u64, u64)| ends > self.now && is_behind(held, self.service.since, self.current());
        if !(self.keeps(Rule::WaitForFollowers) && self.service.listed.values().any(waits_for)) {
            self.service.cleared_at.get_or_insert(self.now);
        }
        if self.one_in(2) {
            return;
        }
        let direction = if self.one_in(3) { Direction::Back } else { Direction::Advance };
        let is_settled = self.is_settled() || !self.keeps(Rule::StepOnlyOnceSettled);
        let (ring, place) = self.service.versions.last().unwrap();
        let next = match ring.phase() {
            None => begin(
                ring,
                Ring::new("ketama", [format!("n{}", self.now)]).unwrap().definition().clone(),
                SETTLE as u32,
            ),
            Some(from) => Step { from, direction }.take(ring, is_settled),
        };
        let Ok(mut next) = next else { return };
        if !self.keeps(Rule::AbortOnePhaseAtATime)
            && (ring.phase(), direction) == (Some(Phase::Switched), Direction::Back)
        {
            next = handoff::stepped(&next, Direction::Back);
        }
        // Once it has ended, a ring answers as it did while cleaning.
        let place = place + u64::from(next.handoff.is_some());
        self.service.versions.push((next, place));
        (self.service.since, self.service.cleared_at, self.steps) = (self.current(), None, self.steps + 1);
    }

    fn disturb(&mut self) {
        for (replica, slowness) in [(0, 2), (1, 25)] {
            if self.one_in(slowness) {
                self.replicas[replica] = self.current();
            }
        }
        if self.followers.len() < 4 && self.one_in(6) {
            let held = self.replicas[self.random.usize(..2)];
            self.followers.push(Follower { id: self.random.u64(..), held, ..Follower::default() });
        }
        if self.followers.is_empty() || !self.one_in(8) {
            return;
        }
        let (victim, until) = (self.random.usize(..self.followers.len()), self.now + self.random.u64(..4 * LEASE));
        let trusts_its_disk = !self.keeps(Rule::NoLeaseFromDisk);
        let follower = &mut self.followers[victim];
        match self.random.u8(..5) {
            0 => follower.unfed_until = until,
            1 => (follower.unfed_until, follower.unheard_until) = (until, until),
            // It is killed, and starts again from its disk while it is cut off.
            2 => {
                let lease_ends = if trusts_its_disk { self.now + LEASE } else { 0 };
                *follower = Follower {
                    id: self.random.u64(..),
                    lease_ends,
                    unfed_until: until,
                    unheard_until: until,
                    report: None,
                    ..*follower
                };
            }
            // It stops cleanly.
            3 => drop(self.service.listed.remove(&self.followers.swap_remove(victim).id)),
            _ => drop(self.followers.swap_remove(victim)),
        }
    }

    fn follow(&mut self, follower: &mut Follower) {
        if self.now >= follower.unfed_until && self.one_in(2) {
            follower.held = follower.held.max(self.replicas[self.random.usize(..2)]);
        }
        // A report takes a while to arrive, and so does its answer.
        if self.now >= follower.unheard_until && !self.one_in(3) {
            match &mut follower.report {
                None => follower.report = Some(Report { held: follower.held, sent_at: self.now, earned: None }),
                Some(Report { held, earned: earned @ None, .. }) => {
                    self.service.listed.insert(follower.id, (*held, self.now + LEASE));
                    *earned = Some(
                        !(self.keeps(Rule::NoLeaseWhileBehind) && is_behind(*held, self.service.since, self.current())),
                    );
                }
                Some(Report { sent_at, earned, .. }) => {
                    if *earned == Some(true) {
                        follower.lease_ends =
                            LEASE + if self.keeps(Rule::CountTheLeaseFromTheSending) { *sent_at } else { self.now };
                    }
                    follower.report = None;
                }
            }
        }
        if self.now < follower.lease_ends || (follower.lease_ends > 0 && !self.keeps(Rule::RefuseOnceTheLeaseLapses)) {
            self.operations.push((follower.held, self.now + self.random.u64(..SETTLE)));
            self.answers += 1;
        }
    }

    fn check(&self) -> Result<(), String> {
        let acted_on = || self.operations.iter().map(|&(version, _)| &self.service.versions[version as usize]);
        let (_, present) = self.service.versions.last().unwrap();
        if self.is_settled() && acted_on().any(|(_, place)| place != present) {
            return Err("the phase has settled, and an operation is in another".into());
        }
        for ((reader, here), (writer, there)) in acted_on().flat_map(|one| acted_on().map(move |other| (one, other))) {
            // Each side is one node.
            let written = writer.handoff.as_ref().filter(|handoff| handoff.writes_both()).map(|handoff| &handoff.other);
            if here.abs_diff(*there) > 1 || ![writer].into_iter().chain(written).any(|side| side.nodes == reader.nodes)
            {
                return Err(format!("a read in {:?} misses a write in {:?}", reader.phase(), writer.phase()));
            }
        }
        Ok(())
    }
}

#[test]
fn no_two_callers_act_on_phases_more_than_one_apart() {
    let runs = Vec::from_iter((0..SEEDS).map(|seed| World::run(seed, None).unwrap()));
    let (steps, answers) = runs.iter().fold((0, 0), |sum, run| (sum.0 + run.0, sum.1 + run.1));
    assert!(steps > 10 * SEEDS && answers > 100 * SEEDS, "{steps} steps and {answers} answers prove little");
}

#[test]
fn every_rule_is_needed() {
    use Rule::*;
    for rule in [
        StepOnlyOnceSettled,
        WaitForFollowers,
        WaitForOperations,
        AbortOnePhaseAtATime,
        RefuseOnceTheLeaseLapses,
        CountTheLeaseFromTheSending,
        NoLeaseWhileBehind,
        NoLeaseFromDisk,
    ] {
        assert!((0..SEEDS).any(|seed| World::run(seed, Some(rule)).is_err()), "nothing fails without {rule:?}");
    }
}
