//! What one copy of `sync` knows of one node.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::check::Probe;
use super::health::Verdict;
use super::source::Candidate;

const RETRY_REFUSED_AFTER: Duration = Duration::from_secs(30);
const MOST_DOUBLINGS: u32 = 6;

pub struct Tracked {
    /// As the source last listed it.
    pub candidate: Candidate,
    /// Since when the source has not listed it at all.
    pub absent_since: Option<Instant>,
    /// Since when it has been absent or not ready.
    pub left_at: Option<Instant>,
    /// Runs while the node is ready, if there is a check.
    pub probe: Option<Probe>,
    /// The source has said something that this copy has yet to tell the ring.
    pub has_news: bool,
    /// This copy saw it leave the source, and has yet to see it expire.
    pub just_left: bool,
    /// This copy has had reason to take it out since it last saw it take keys.
    pub was_out: bool,
    /// It has been in the ring, or was failing before it could join, so what it holds may be stale.
    pub has_a_past: bool,
    /// Everywhere that the ring has had it. A server that it has left holds stale values.
    pub addresses: BTreeSet<String>,
    /// Since when the ring has contradicted this copy, and how often it has been overruled for that.
    dissent: (Option<Instant>, u32),
    pub put_off_until: Option<Instant>,
}

/// Whether a node should take keys, as far as this copy knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Unchecked,
    /// It was last seen to be well at that time.
    Good(Instant),
    /// In doubt since then, and to be left as it is.
    Unsure(Instant),
    Bad(Instant),
}

impl Tracked {
    pub fn new(candidate: Candidate) -> Tracked {
        Tracked {
            candidate,
            absent_since: None,
            left_at: None,
            probe: None,
            has_news: true,
            just_left: false,
            was_out: false,
            has_a_past: false,
            addresses: BTreeSet::new(),
            dissent: (None, 0),
            put_off_until: None,
        }
    }

    pub fn leave(&mut self, now: Instant) {
        self.just_left |= self.left_at.is_none();
        self.left_at.get_or_insert(now);
        self.probe = None;
    }

    pub fn condition(&self, now: Instant) -> Condition {
        match (self.left_at, self.probe.as_ref().map(Probe::verdict)) {
            (Some(since), _) | (_, Some(Verdict::Failing(since))) => Condition::Bad(since),
            (_, None) => Condition::Good(now),
            (_, Some(Verdict::Passing(at))) => Condition::Good(at),
            (_, Some(Verdict::Suspect(since) | Verdict::Recovering(since))) => Condition::Unsure(since),
            (_, Some(Verdict::Unchecked)) => Condition::Unchecked,
        }
    }

    /// Whether the ring has contradicted this copy for long enough to be overruled. Another copy that
    /// wrote it may only be a little ahead. The wait doubles each time, in case the two never agree.
    pub fn may_overrule(&mut self, is_contradicted: bool, wait: Duration, now: Instant) -> bool {
        let (since, times) = &mut self.dissent;
        *since = is_contradicted.then(|| since.unwrap_or(now));
        since.is_some_and(|since| now - since >= wait * (1 << MOST_DOUBLINGS.min(*times)))
    }

    pub fn registered(&mut self) {
        let is_overruling = !self.has_news && !self.was_out && self.dissent.0.is_some();
        self.dissent = (None, if is_overruling { self.dissent.1 + 1 } else { 0 });
        (self.has_news, self.was_out, self.put_off_until) = (false, false, None);
    }

    pub fn put_off(&mut self, now: Instant) {
        self.put_off_until = Some(now + RETRY_REFUSED_AFTER);
    }

    pub fn is_put_off(&self, now: Instant) -> bool {
        self.put_off_until.is_some_and(|until| now < until)
    }

    /// The source says something new of it, so whatever was refused may now do.
    pub fn hear(&mut self, candidate: Candidate) {
        if candidate.address != self.candidate.address {
            self.probe = None;
        }
        (self.candidate, self.has_news, self.put_off_until) = (candidate, true, None);
    }
}
