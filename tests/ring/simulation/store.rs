//! The servers, the callers' reads and writes, and what a read may find.
//!
//! Each record has a stamp, and a server keeps the newest. A delete is a write of a tombstone.

use ringway::catalog::Snapshot;
use ringway::ring::NodeIndex;

use super::world::World;
use super::{Event, Fault, Rule, SETTLE};

/// Servers and keys go by their indexes here.
pub const SERVERS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
pub const KEYS: [&str; 12] = ["k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7", "k8", "k9", "k10", "k11"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    /// The tick, and a number that orders the writes within it.
    stamp: (u64, usize),
    is_tombstone: bool,
}

#[derive(Default)]
pub struct Server {
    pub records: [Option<Record>; KEYS.len()],
    pub unreachable_until: u64,
}

/// What the callers know of one key.
#[derive(Clone, Copy, Default)]
pub struct History {
    acknowledged: Option<Record>,
    /// Acknowledged or not, since a delete that failed may still have taken effect.
    last_delete: Option<Record>,
    /// Its only holder has died for good.
    pub is_given_up: bool,
}

pub struct Operation {
    key: usize,
    /// The version that gave its holders.
    pub version: u64,
    /// The servers that it has yet to reach, and when it does.
    visits: Vec<(usize, u64)>,
    action: Action,
}

enum Action {
    /// With the newest write that had been acknowledged when it began.
    Read(Option<Record>),
    Write(Record),
}

impl History {
    pub fn check(self, found: Option<Record>) -> Result<(), Fault> {
        let found = found.filter(|record| !record.is_tombstone);
        match self.acknowledged {
            _ if self.is_given_up || found.or(self.last_delete) >= self.acknowledged => Ok(()),
            Some(Record { is_tombstone: true, .. }) => Err(Fault::ReadFoundADeletedKey),
            _ => Err(Fault::ReadMissedAWrite),
        }
    }
}

pub fn server_named(id: &str) -> usize {
    SERVERS.iter().position(|name| *name == id).unwrap()
}

fn servers_of(version: &Snapshot, nodes: &[NodeIndex]) -> Vec<usize> {
    nodes.iter().map(|&node| server_named(&version.member(node).id)).collect()
}

/// A key's `read` and `write`.
pub fn holders(version: &Snapshot, key: usize) -> (Vec<usize>, Vec<usize>) {
    let holders = version.holders_of(KEYS[key].as_bytes());
    holders
        .map(|holders| (servers_of(version, holders.read()), servers_of(version, holders.write())))
        .unwrap_or_default()
}

/// A key's holders on one side alone.
pub fn placed(side: &Snapshot, key: usize) -> Vec<usize> {
    servers_of(side, side.ring.holders().list(side.ring.place(KEYS[key].as_bytes())))
}

impl World {
    pub fn reaches(&self, server: usize) -> bool {
        self.servers[server].unreachable_until <= self.now
    }

    pub fn save(&mut self, server: usize, key: usize, record: Record) {
        let held = &mut self.servers[server].records[key];
        if *held < Some(record) || !self.setup.keeps(Rule::KeepTheNewestStamp) {
            *held = Some(record);
        }
    }

    /// Each follower begins an operation. A read goes to all of `read`, since a caller may pick any.
    pub fn call(&mut self) {
        for index in 0..self.followers.len() {
            let Some(version) = self.followers[index].answering(self.setup, self.now) else {
                self.events.push(Event::HoldersRefused);
                continue;
            };
            // The first keys are busy, so that operations race, and the last keep their values through handoffs.
            let busy = self.random.usize(1..=KEYS.len());
            let is_write = self.one_in(3);
            let key = self.random.usize(..if is_write { busy } else { KEYS.len() });
            let (read, write) = holders(&version, key);
            let (servers, action) = if is_write {
                let record = Record { stamp: (self.now, index), is_tombstone: self.one_in(3) };
                if record.is_tombstone {
                    self.histories[key].last_delete = Some(record);
                }
                (write, Action::Write(record))
            } else {
                (read, Action::Read(self.histories[key].acknowledged))
            };
            let visits =
                Vec::from_iter(servers.into_iter().map(|server| (server, self.now + self.random.u64(..SETTLE))));
            if !visits.is_empty() {
                self.operations.push(Operation { key, version: version.head.version, visits, action });
            }
        }
    }

    pub fn serve(&mut self) -> Result<(), Fault> {
        for mut operation in std::mem::take(&mut self.operations) {
            if self.carry_on(&mut operation)? {
                self.operations.push(operation);
            }
        }
        // Until a handoff has copied a tombstone, the new side may have the value that it deletes.
        if self.service.ring().handoff.is_none() {
            for held in self.servers.iter_mut().flat_map(|server| &mut server.records) {
                held.take_if(|record| record.is_tombstone && record.stamp.0 + SETTLE < self.now);
            }
        }
        Ok(())
    }

    /// Returns whether the operation is still under way.
    fn carry_on(&mut self, Operation { key, visits, action, .. }: &mut Operation) -> Result<bool, Fault> {
        let (key, now) = (*key, self.now);
        for (server, _) in Vec::from_iter(visits.extract_if(.., |(_, at)| *at <= now)) {
            match *action {
                Action::Read(_) if !self.reaches(server) => {}
                Action::Read(acknowledged) => {
                    History { acknowledged, ..self.histories[key] }.check(self.servers[server].records[key])?;
                    self.events.push(Event::Read);
                }
                Action::Write(record) if self.reaches(server) => self.save(server, key, record),
                Action::Write(_) => {
                    self.events.push(Event::WriteFailed);
                    return Ok(false);
                }
            }
        }
        if let (Action::Write(record), []) = (action, &visits[..]) {
            self.histories[key].acknowledged = self.histories[key].acknowledged.max(Some(*record));
            self.events.push(Event::WriteAcknowledged);
        }
        Ok(!visits.is_empty())
    }
}
