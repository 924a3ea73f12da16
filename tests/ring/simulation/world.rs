//! One run: a storm of faults, and then a calm in which one server may be dead for good.

use std::sync::Arc;

use fastrand::Rng;
use ringway::catalog::Snapshot;
use ringway::ring::Phase;
use ringway::rules::{Change, RingSpec};

use super::follower::{Follower, ReportUnderWay};
use super::operator::{Operator, with_ttl};
use super::service::Service;
use super::store::{History, KEYS, Operation, SERVERS, Server, holders, placed, server_named};
use super::{Event, Fault, Setup};
use crate::{try_change, using_with};

const STORM_TICKS: u64 = 400;
const MOST_CALM_TICKS: u64 = 200;

pub struct World {
    pub setup: Setup,
    pub random: Rng,
    pub now: u64,
    pub events: Vec<Event>,
    pub service: Service,
    /// The version that each replica serves.
    pub replicas: [Arc<Snapshot>; 2],
    pub followers: Vec<Follower>,
    pub reports: Vec<ReportUnderWay>,
    pub servers: [Server; SERVERS.len()],
    pub dead: Option<usize>,
    pub histories: [History; KEYS.len()],
    pub operations: Vec<Operation>,
    pub operator: Operator,
}

impl World {
    pub fn new(setup: Setup, seed: u64) -> World {
        let spec = RingSpec {
            mode: Some(setup.mode),
            placement: using_with("ketama", "points", "8"),
            copies: Some(1 + seed as u32 % 2),
            nodes: Some(SERVERS[..4].iter().copied().map(with_ttl).collect()),
            table: None,
        };
        let service = Service::new(setup, try_change(None, &Change::Define { spec, remap: false }).unwrap().unwrap());
        World {
            setup,
            random: Rng::with_seed(seed),
            now: 0,
            events: Vec::new(),
            replicas: [service.newest(), service.newest()],
            service,
            followers: Vec::new(),
            reports: Vec::new(),
            servers: Default::default(),
            dead: None,
            histories: Default::default(),
            operations: Vec::new(),
            operator: Operator::default(),
        }
    }

    pub fn run(&mut self) -> Result<(), Fault> {
        while !self.is_calm() {
            self.disturb_servers();
            self.disturb_followers();
            self.tick()?;
        }
        self.servers.iter_mut().for_each(|server| server.unreachable_until = 0);
        self.operator.is_aborting = false;
        if !self.one_in(4) {
            // Few servers would otherwise die in `switched`, where the way on is hardest to choose.
            let waits_for_switch = self.one_in(2);
            while waits_for_switch && self.service.ring().phase() != Some(Phase::Switched) {
                self.tick()?;
            }
            self.kill_a_server();
        }
        self.events.extend(self.dead_holder().map(|_| Event::HolderDied));
        while self.service.ring().handoff.is_some() || self.dead_holder().is_some() {
            self.tick()?;
        }
        (0..KEYS.len()).try_for_each(|key| self.check_at_rest(key))
    }

    pub fn is_calm(&self) -> bool {
        self.now >= STORM_TICKS
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    /// Never, once it is calm.
    pub fn goes_wrong_one_in(&mut self, chances: u32) -> bool {
        !self.is_calm() && self.one_in(chances)
    }

    /// Always, once it is calm.
    pub fn goes_well_one_in(&mut self, chances: u32) -> bool {
        self.is_calm() || self.one_in(chances)
    }

    pub fn dead_holder(&self) -> Option<&'static str> {
        let id = SERVERS[self.dead?];
        self.service.ring().nodes.get(id).is_some_and(|node| !node.down).then_some(id)
    }

    fn tick(&mut self) -> Result<(), Fault> {
        self.now += 1;
        if self.now > STORM_TICKS + MOST_CALM_TICKS {
            return Err(Fault::NoWayOn);
        }
        self.check_health();
        self.service.settle(self.now);
        if self.setup.has_operator {
            self.operate()?;
        }
        self.follow();
        self.call();
        if self.service.is_settled && self.operations.iter().any(|operation| self.service.is_behind(operation.version))
        {
            return Err(Fault::OperationOutsideTheSettledPhase);
        }
        self.serve()
    }

    fn disturb_servers(&mut self) {
        if self.one_in(25) {
            self.servers[self.random.usize(..SERVERS.len())].unreachable_until = self.now + self.random.u64(..50);
        }
    }

    /// Nodes expire and come back a while after their servers do.
    fn check_health(&mut self) {
        for node in self.service.newest().definition().members() {
            if node.expired == self.reaches(server_named(&node.id)) && self.goes_well_one_in(3) {
                let ids = vec![node.id.to_string()];
                self.service.write(&if node.expired { Change::Revive(ids) } else { Change::Eject(ids) }).unwrap();
            }
        }
    }

    /// Nothing may be lost if the side that is read has every key twice. Otherwise, the keys that it alone holds may.
    fn kill_a_server(&mut self) {
        let read = self.service.newest();
        let ring = read.definition();
        let dead = server_named(&self.random.choice(Vec::from_iter(ring.members())).unwrap().id);
        (self.dead, self.servers[dead].unreachable_until) = (Some(dead), u64::MAX);
        if ring.copies < 2 || ring.nodes.values().any(|node| node.down) {
            for (key, history) in self.histories.iter_mut().enumerate() {
                history.is_given_up =
                    [&read].into_iter().chain(read.other_side()).any(|side| placed(side, key) == [dead]);
            }
        }
    }

    /// The key can be written again, and every holder has it.
    fn check_at_rest(&self, key: usize) -> Result<(), Fault> {
        let (_, write) = holders(&self.service.newest(), key);
        if write.is_empty() || !write.iter().all(|&server| self.reaches(server)) {
            return Err(Fault::NoWayOn);
        }
        write.into_iter().try_for_each(|server| self.histories[key].check(self.servers[server].records[key]))
    }
}
