//! An operator who runs handoffs as `handoff run` does. In the storm, they also kill it, abort, and try plain changes.

use std::sync::Arc;

use ringway::catalog::Snapshot;
use ringway::ring::Phase;
use ringway::rules::handoff::{Direction, Step, check_cleaning};
use ringway::rules::{Change, Error, NodeFields, NodeSpec, RingSpec};

use super::service::snapshot;
use super::store::{KEYS, Record, SERVERS, holders, placed, server_named};
use super::world::World;
use super::{Event, Fault, Rule};

const KEYS_PER_TICK: usize = 4;

#[derive(Default)]
pub struct Operator {
    /// A change for which the nodes have been cleaned, and whether it is forced.
    prepared: Option<(Change, bool)>,
    pub is_aborting: bool,
    work: Work,
}

/// How far the command of a phase has got.
#[derive(Default)]
struct Work {
    since: u64,
    keys_done: usize,
    /// Records that have been read and are yet to be saved, each with its server and key.
    carried: Vec<(usize, usize, Record)>,
}

enum Progress {
    UnderWay,
    Done,
    Failed,
}

pub fn with_ttl(id: &str) -> NodeSpec {
    NodeSpec { id: id.to_owned(), fields: Some(NodeFields { ttl_seconds: Some(5), ..NodeFields::default() }) }
}

fn marking(id: &str, down: bool) -> Change {
    Change::PatchNode { id: id.to_owned(), fields: NodeFields { down: Some(down), ..NodeFields::default() } }
}

impl World {
    pub fn operate(&mut self) -> Result<(), Fault> {
        if self.goes_wrong_one_in(12) {
            let change = self.any_change();
            if let Err(Error::HandoffRequired { .. } | Error::HandoffUnderWay) = self.service.write(&change) {
                self.events.push(Event::PlainChangeRefused);
            }
        }
        if self.goes_wrong_one_in(60) {
            // The run is killed, and another takes it up.
            self.operator = Operator::default();
        }
        self.operator.is_aborting |= self.goes_wrong_one_in(80);
        match self.service.ring().phase() {
            None => self.begin(),
            Some(phase) if self.service.may_step() => self.work_in(phase),
            Some(_) => Ok(()),
        }
    }

    fn any_change(&mut self) -> Change {
        let earlier = self.random.choice(&self.service.versions).unwrap().definition().clone();
        let (ring, id) = (self.service.ring(), self.random.choice(SERVERS).unwrap());
        let define = |spec| Change::Define { spec, remap: false };
        let down = ring.nodes.values().find(|node| node.down);
        match (self.random.u8(..9), down) {
            (0, _) => Change::Restore(Arc::new(earlier)),
            (1, _) => {
                let nodes = earlier.nodes.keys().map(|id| with_ttl(id)).collect();
                define(RingSpec { nodes: Some(nodes), ..RingSpec::default() })
            }
            (2, _) => define(RingSpec { copies: Some(3 - ring.copies), ..RingSpec::default() }),
            (3..=5, Some(down)) => marking(&down.id, false),
            _ if ring.pending.contains_key(id) => Change::Nodes { add: vec![NodeSpec::bare(id)], remove: Vec::new() },
            _ if !ring.nodes.contains_key(id) => Change::Nodes { add: vec![with_ttl(id)], remove: Vec::new() },
            (3..=6, _) => marking(id, true),
            (7, _) if ring.nodes.len() > 3 => Change::RemoveNode(id.to_owned()),
            _ => {
                let weight = Some(self.random.u8(1..4).into());
                Change::PatchNode { id: id.to_owned(), fields: NodeFields { weight, ..NodeFields::default() } }
            }
        }
    }

    /// To take it down, or else to remove it by force. Others that are down come up first, if removing needs that.
    fn way_to_take_out(&self, dead: &str) -> Option<(Change, bool)> {
        let down = self.service.ring().nodes.values().filter(|node| node.down);
        let ways = [(marking(dead, true), false), (Change::RemoveNode(dead.to_owned()), true)];
        ways.into_iter()
            .chain(down.map(|node| (marking(&node.id, false), true)))
            .find(|(change, force)| self.service.preview(change, *force).is_ok())
    }

    /// Cleans the nodes that are to gain keys, and in a later tick begins.
    fn begin(&mut self) -> Result<(), Fault> {
        if let Some((change, force)) = std::mem::take(&mut self.operator).prepared {
            self.service.preview(&change, force).into_iter().for_each(|ring| self.service.commit(ring));
            return Ok(());
        }
        let asked = match self.dead_holder() {
            Some(dead) => self.way_to_take_out(dead),
            None => Some((self.any_change(), !self.setup.keeps(Rule::BeginOnlyWithASource))),
        };
        let Some((change, force)) = asked.filter(|_| self.service.may_step()) else { return Ok(()) };
        let (Ok(ring), Some(version)) = (self.service.preview(&change, force), self.movers_version()) else {
            return Ok(());
        };
        let old = snapshot(0, ring, Some(&self.service.newest()));
        let new = old.other_side().unwrap();
        let gaining = Vec::from_iter(new.ring.gaining_over(&old.ring).iter().map(|node| server_named(&node.id)));
        if !gaining.iter().all(|&server| self.reaches(server)) {
            return Ok(());
        }
        if self.setup.keeps(Rule::CleanBeforeBeginning) {
            (0..KEYS.len()).try_for_each(|key| self.clean(key, &gaining, &version, new))?;
        }
        self.operator.prepared = Some((change, force));
        Ok(())
    }

    /// The commands are callers too, and get their holders from a follower.
    fn movers_version(&mut self) -> Option<Arc<Snapshot>> {
        self.followers.iter_mut().find_map(|follower| follower.answering(self.setup, self.now))
    }

    fn work_in(&mut self, phase: Phase) -> Result<(), Fault> {
        if self.operator.work.since != self.service.since {
            self.operator.work = Work { since: self.service.since, ..Work::default() };
        }
        match phase {
            Phase::Cleaning => return self.clean_some(),
            _ if self.operator.is_aborting => self.step(Direction::Back, false),
            // `--verify` fails.
            Phase::Switched if self.goes_wrong_one_in(8) => self.step(Direction::Back, false),
            Phase::Switched => self.step(Direction::Advance, false),
            Phase::Copying => match self.copy_some() {
                Progress::UnderWay => {}
                Progress::Done => self.step(Direction::Advance, false),
                Progress::Failed => {
                    self.operator = Operator { is_aborting: self.goes_well_one_in(6), ..Operator::default() };
                }
            },
        }
        Ok(())
    }

    fn step(&mut self, direction: Direction, force: bool) {
        let before = self.service.ring().handoff.clone().unwrap();
        if let Err(refusal) = self.service.step(direction, force) {
            return self.follow_advice(&refusal);
        }
        match (before.phase, direction) {
            (Phase::Cleaning, _) if before.reads_new => self.events.push(Event::HandoffMade),
            (Phase::Cleaning, _) => self.events.push(Event::HandoffAborted),
            (Phase::Switched, Direction::Back) if !self.setup.keeps(Rule::AbortOnePhaseAtATime) => {
                self.service.commit(Step { from: Phase::Copying, direction }.take(self.service.ring(), true).unwrap());
            }
            _ => {}
        }
    }

    /// Does what the refusal says to do about a holder that is gone for good. In the storm, it often waits instead.
    fn follow_advice(&mut self, refusal: &Error) {
        let Error::HolderOut(message) = refusal else { return };
        self.events.push(Event::HolderOut);
        if !self.goes_well_one_in(4) {
            return;
        }
        let (_, advice) = message.split_once("If it is gone for good, ").unwrap();
        match advice.split(',').next().unwrap() {
            "abort the handoff" => self.operator.is_aborting = true,
            "abort by force" => self.step(Direction::Back, true),
            "advance by force" if !self.setup.keeps(Rule::KeepTheSideThatHasEveryKey) => {
                self.operator.is_aborting = true
            }
            "advance by force" => self.step(Direction::Advance, true),
            "end the cleaning without deleting anything" => self.step(Direction::Advance, false),
            other => panic!("the operator does not know how to {other}"),
        }
    }

    fn next_keys(&mut self) -> std::ops::Range<usize> {
        let first = self.operator.work.keys_done;
        self.operator.work.keys_done = KEYS.len().min(first + KEYS_PER_TICK);
        first..self.operator.work.keys_done
    }

    fn copy_some(&mut self) -> Progress {
        for (server, key, record) in std::mem::take(&mut self.operator.work.carried) {
            if !self.reaches(server) {
                return Progress::Failed;
            }
            self.save(server, key, record);
            self.events.push(Event::RecordCopied);
        }
        if self.operator.work.keys_done == KEYS.len() {
            return Progress::Done;
        }
        let Some(old) = self.movers_version() else { return Progress::UnderWay };
        let Some(new) = old.other_side() else { return Progress::UnderWay };
        for key in self.next_keys() {
            let (mut gaining, held) = (placed(new, key), placed(&old, key));
            gaining.retain(|server| !held.contains(server));
            match holders(&old, key).0.into_iter().find(|&source| self.reaches(source)) {
                Some(source) => {
                    let record = self.servers[source].records[key];
                    self.operator
                        .work
                        .carried
                        .extend(gaining.iter().filter_map(|&server| Some((server, key, record?))));
                }
                None if gaining.is_empty() || self.histories[key].is_given_up => {}
                None => return Progress::Failed,
            }
        }
        Progress::UnderWay
    }

    /// It passes over the nodes that are out, or that only the dropped side has.
    fn clean_some(&mut self) -> Result<(), Fault> {
        let kept = self.service.newest();
        let dropped = kept.other_side().unwrap();
        match check_cleaning(&kept.ring, &dropped.ring) {
            Err(refusal) if self.setup.keeps(Rule::DeleteOnlyWhileTheKeptSideIsThere) => self.follow_advice(&refusal),
            _ if self.operator.work.keys_done == KEYS.len() => self.step(Direction::Advance, false),
            _ => {
                let Some(version) = self.movers_version() else { return Ok(()) };
                let up = kept.definition().nodes.values().filter(|node| node.is_up());
                let servers = Vec::from_iter(up.map(|node| server_named(&node.id)).filter(|&up| self.reaches(up)));
                self.next_keys().try_for_each(|key| self.clean(key, &servers, &version, dropped))?;
            }
        }
        Ok(())
    }

    /// Deletes the key from those of the servers that its `write` omits. `other` is the side that is not read.
    fn clean(&mut self, key: usize, servers: &[usize], version: &Snapshot, other: &Snapshot) -> Result<(), Fault> {
        let (_, write) = holders(version, key);
        for &server in servers.iter().filter(|server| !write.contains(server)) {
            let had_a_copy = self.has_a_copy_within_reach(key);
            if self.servers[server].records[key].take().is_some() {
                self.events.push(Event::RecordCleaned);
                if had_a_copy && !self.has_a_copy_within_reach(key) && placed(other, key).contains(&server) {
                    return Err(Fault::LastCopyDeleted);
                }
            }
        }
        Ok(())
    }

    /// As far as the ring knows.
    fn has_a_copy_within_reach(&self, key: usize) -> bool {
        let mut nodes = self.service.ring().members().filter(|node| !node.expired);
        nodes.any(|node| self.histories[key].check(self.servers[server_named(&node.id)].records[key]).is_ok())
    }
}
