//! A caller's process: a real catalog and reporter, behind a network that delays and loses what they send.

use std::sync::Arc;
use std::time::Duration;

use ringway::catalog::{Catalog, Holdings, Receipt, Reporter, Snapshot, Uptime};

use super::service::{RING, snapshot};
use super::world::World;
use super::{Event, LEASE, Rule, Setup};

const REPORT_TIMEOUT: u64 = 6;

pub struct Follower {
    id: u64,
    catalog: Arc<Catalog>,
    reporter: Reporter,
    started_at: u64,
    /// A version that the caller holds on to, and tries before the newest.
    kept: Option<Arc<Snapshot>>,
    /// Until when its feed, and its reports, do not get through.
    unfed_until: u64,
    unheard_until: u64,
    report_due: u64,
    awaited: Option<Awaited>,
    /// How long the last report that renewed the lease took.
    round_trip: u64,
}

struct Awaited {
    number: u32,
    sent_at: u64,
    /// With when it arrives.
    receipt: Option<(Receipt, u64)>,
}

pub struct ReportUnderWay {
    follower: u64,
    holdings: Holdings,
    arrives_at: u64,
}

fn uptime(tick: u64) -> Uptime {
    Uptime(tick * 1000)
}

impl Follower {
    fn new(id: u64, now: u64) -> Follower {
        Follower {
            id,
            catalog: Catalog::new(),
            reporter: Reporter::new(Duration::from_secs(LEASE)),
            started_at: now,
            kept: None,
            unfed_until: now + 1,
            unheard_until: now,
            report_due: now,
            awaited: None,
            round_trip: 0,
        }
    }

    fn take_up(&mut self, offered: &Snapshot) {
        let held = self.catalog.get(RING).ok();
        if held.as_ref().is_none_or(|held| held.head.version < offered.head.version) {
            let next = snapshot(offered.head.version, offered.definition().clone(), held.as_deref());
            self.catalog.publish([(RING.into(), Some(next.into()))]);
            self.reporter.note_changed([RING.into()]);
            self.report_due = 0;
        }
    }

    /// The version that it gives holders from, if any.
    pub fn answering(&mut self, setup: Setup, now: u64) -> Option<Arc<Snapshot>> {
        let newest = self.catalog.get(RING).ok()?;
        let head_start = if setup.keeps(Rule::CountTheLeaseFromTheSending) { 0 } else { self.round_trip };
        let may_answer = |version: &Arc<Snapshot>| {
            let judged = if setup.keeps(Rule::NoHoldersFromAReplacedVersion) { version } else { &newest };
            match setup.without {
                Some(Rule::RefuseOnceTheLeaseLapses) => judged.check_holders(uptime(0)).is_ok(),
                Some(Rule::NoLeaseFromDisk) if self.catalog.is_partial() => now < self.started_at + LEASE,
                _ => judged.check_holders(uptime(now - head_start)).is_ok(),
            }
        };
        self.kept = [self.kept.clone(), Some(newest.clone())].into_iter().flatten().find(may_answer);
        self.kept.clone()
    }
}

impl World {
    pub fn disturb_followers(&mut self) {
        if self.followers.is_empty() || !self.one_in(10) {
            return;
        }
        let mut victim = self.followers.swap_remove(self.random.usize(..self.followers.len()));
        let until = self.now + self.random.u64(..3 * LEASE);
        match self.random.u8(..5) {
            0 => victim.unfed_until = until,
            1 => (victim.unfed_until, victim.unheard_until) = (until, until),
            // It is killed, and starts again from its disk while it gets no feed.
            2 => {
                let on_disk = victim.catalog.get(RING);
                victim = Follower { unfed_until: until, ..Follower::new(self.random.u64(..), self.now) };
                victim.catalog.set_partial(true);
                on_disk.iter().for_each(|version| victim.take_up(version));
            }
            3 => return self.service.take_goodbye(victim.id, self.now),
            // It is killed for good.
            _ => return,
        }
        self.followers.push(victim);
    }

    pub fn follow(&mut self) {
        for (replica, slowness) in [(0, 2), (1, 25)] {
            if self.goes_well_one_in(slowness) {
                self.replicas[replica] = self.service.newest();
            }
        }
        if self.followers.len() < 3 && self.goes_well_one_in(3) {
            self.followers.push(Follower::new(self.random.u64(..), self.now));
        }
        let mut followers = std::mem::take(&mut self.followers);
        for follower in &mut followers {
            if self.now >= follower.unfed_until {
                follower.take_up(&self.replicas[self.random.usize(..2)]);
                follower.catalog.set_partial(false);
            }
            self.take_receipt(follower);
            self.send_report(follower);
        }
        self.followers = followers;
        self.deliver_reports();
    }

    fn send_report(&mut self, follower: &mut Follower) {
        if follower.awaited.is_some() || self.now < follower.report_due {
            return;
        }
        let holdings = follower.reporter.report(&follower.catalog, uptime(self.now));
        follower.awaited = Some(Awaited { number: holdings.number, sent_at: self.now, receipt: None });
        follower.report_due = self.now + LEASE / 3;
        if self.now >= follower.unheard_until && !self.goes_wrong_one_in(20) {
            let delay = if self.goes_wrong_one_in(6) { self.random.u64(..2 * LEASE) } else { 0 };
            self.reports.push(ReportUnderWay { follower: follower.id, holdings, arrives_at: self.now + delay });
        }
    }

    fn deliver_reports(&mut self) {
        for report in Vec::from_iter(self.reports.extract_if(.., |report| report.arrives_at <= self.now)) {
            let receipt = self.service.take_report(report.follower, &report.holdings, self.now);
            let delay = if self.goes_wrong_one_in(4) { self.random.u64(..=REPORT_TIMEOUT) } else { 0 };
            let sender = self.followers.iter_mut().find(|follower| follower.id == report.follower);
            match sender.and_then(|sender| sender.awaited.as_mut()) {
                Some(awaited) if awaited.number == report.holdings.number => {
                    awaited.receipt = Some((receipt, self.now + delay));
                }
                _ => self.events.push(Event::LateReport),
            }
        }
    }

    fn take_receipt(&self, follower: &mut Follower) {
        let Some(Awaited { sent_at, receipt, .. }) = &mut follower.awaited else { return };
        let (receipt, waited) = (receipt.take_if(|(_, arrives_at)| *arrives_at <= self.now), self.now - *sent_at);
        if receipt.is_none() && waited < REPORT_TIMEOUT {
            return;
        }
        let receipt = receipt.map(|(receipt, _)| receipt).unwrap_or_default();
        if receipt.is_accepted && receipt.behind.is_empty() {
            follower.round_trip = waited;
        }
        if !follower.reporter.take(receipt) {
            follower.report_due = self.now;
        }
        follower.awaited = None;
    }
}
