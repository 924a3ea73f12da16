//! A sharded store that goes through handoffs, while its servers fail and its callers lag, restart and are cut off.
//!
//! Changes are judged by the real rules, and callers get their holders from the real catalog and its leases. The
//! database, the network, the servers and `handoff run` are modelled. One tick is a second.

mod follower;
mod operator;
mod service;
mod store;
mod world;

use std::collections::BTreeMap;

use ringway::ring::Mode;
use world::World;

/// The longest that an operation takes.
const SETTLE: u64 = 3;
const LEASE: u64 = 12;
const SEEDS: u64 = 200;
/// How far to look for a run that fails.
const MOST_SEEDS: u64 = 1000;

/// What a run can be made to do without.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    MoveKeysOnlyByHandoff,
    CleanBeforeBeginning,
    BeginOnlyWithASource,
    DeleteOnlyWhileTheKeptSideIsThere,
    KeepTheSideThatHasEveryKey,
    KeepTheNewestStamp,
    StepOnlyOnceSettled,
    WaitForFollowers,
    WaitForOperations,
    AbortOnePhaseAtATime,
    RefuseOnceTheLeaseLapses,
    CountTheLeaseFromTheSending,
    NoLeaseWhileBehind,
    NoLeaseFromDisk,
    NoHoldersFromAReplacedVersion,
    PassOverLateReports,
}

#[derive(Clone, Copy)]
struct Setup {
    mode: Mode,
    has_operator: bool,
    without: Option<Rule>,
}

const DATA_RING: Setup = Setup { mode: Mode::Data, has_operator: true, without: None };

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    ReadMissedAWrite,
    ReadFoundADeletedKey,
    /// A node was cleaned of a key that moves, and only expired nodes have it now.
    LastCopyDeleted,
    OperationOutsideTheSettledPhase,
    NoWayOn,
}

/// What a run must have been through to prove anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Read,
    WriteAcknowledged,
    WriteFailed,
    HoldersRefused,
    LateReport,
    PlainChangeRefused,
    RecordCopied,
    RecordCleaned,
    HolderOut,
    HandoffMade,
    HandoffAborted,
    HolderDied,
}

impl Setup {
    fn keeps(self, rule: Rule) -> bool {
        self.without != Some(rule)
    }

    fn faults(self) -> impl Iterator<Item = Fault> {
        (0..MOST_SEEDS).filter_map(move |seed| World::new(self, seed).run().err())
    }
}

#[test]
fn a_data_ring_loses_nothing_and_always_has_a_way_on() {
    let mut counts = BTreeMap::new();
    for seed in 0..SEEDS {
        let mut world = World::new(DATA_RING, seed);
        world.run().unwrap_or_else(|fault| panic!("seed {seed}, tick {}: {fault:?}\n{}", world.now, world.service));
        world.events.into_iter().for_each(|event| *counts.entry(event).or_insert(0) += 1);
    }
    let kinds = Event::HolderDied as usize + 1;
    assert!(counts.len() == kinds && counts.values().all(|&count| count >= SEEDS / 2), "{counts:?} proves little");
}

#[test]
fn a_cache_loses_data_in_the_same_world_and_by_outages_alone() {
    for has_operator in [true, false] {
        for loss in [Fault::ReadMissedAWrite, Fault::ReadFoundADeletedKey] {
            let cache = Setup { mode: Mode::Cache, has_operator, without: None };
            assert!(cache.faults().any(|fault| fault == loss), "no {loss:?}; has an operator: {has_operator}");
        }
    }
}

#[test]
fn every_rule_is_needed() {
    use Fault::*;
    use Rule::*;
    for (rule, harm) in [
        (MoveKeysOnlyByHandoff, ReadMissedAWrite),
        (CleanBeforeBeginning, ReadFoundADeletedKey),
        (BeginOnlyWithASource, LastCopyDeleted),
        (DeleteOnlyWhileTheKeptSideIsThere, LastCopyDeleted),
        (KeepTheSideThatHasEveryKey, NoWayOn),
        (KeepTheNewestStamp, ReadMissedAWrite),
        (StepOnlyOnceSettled, ReadMissedAWrite),
        (AbortOnePhaseAtATime, ReadMissedAWrite),
        (WaitForFollowers, OperationOutsideTheSettledPhase),
        (WaitForOperations, OperationOutsideTheSettledPhase),
        (RefuseOnceTheLeaseLapses, OperationOutsideTheSettledPhase),
        (CountTheLeaseFromTheSending, OperationOutsideTheSettledPhase),
        (NoLeaseWhileBehind, OperationOutsideTheSettledPhase),
        (NoLeaseFromDisk, OperationOutsideTheSettledPhase),
        (NoHoldersFromAReplacedVersion, OperationOutsideTheSettledPhase),
        (PassOverLateReports, OperationOutsideTheSettledPhase),
    ] {
        let mut faults = Setup { without: Some(rule), ..DATA_RING }.faults();
        assert!(faults.any(|fault| fault == harm), "no {harm:?} without {rule:?}");
    }
}
