//! Changes that share one version. Each succeeds or fails by itself.

use std::sync::Arc;

use foldhash::HashSet;

use super::doubts::{Scrutiny, doubts};
use super::handoff::{self, Step};
use super::{Change, Draft, Error, Limits, Outcome, Scope};
use crate::ring::{Definition, Invalid};

pub struct Proposal<'a> {
    pub change: &'a Change,
    pub scope: Scope,
    /// Go ahead in spite of doubts.
    pub force: bool,
}

pub struct Round {
    /// `None` if the definition stays as it is.
    pub next: Option<Definition>,
    /// One for each proposal.
    pub outcomes: Vec<Result<Outcome, Error>>,
    /// The ids of the nodes with a TTL that registered, which counts as a heartbeat.
    pub registered: Vec<Arc<str>>,
    /// The doubts that were overruled.
    pub doubts: Vec<String>,
}

impl Round {
    /// `lapsed` holds the nodes whose heartbeats have stopped, whether or not they are marked so.
    pub fn of(proposals: &[Proposal], current: Option<&Definition>, limits: Limits, lapsed: &HashSet<String>) -> Round {
        let mut draft = Draft::new(current, limits, lapsed);
        let outcomes: Vec<_> = proposals.iter().map(|proposal| draft.apply(proposal.change, proposal.scope)).collect();
        let registered = draft.registered().to_vec();
        let next = if outcomes.iter().any(Result::is_ok) { draft.finish() } else { None };
        let scrutiny = Scrutiny::of(proposals.iter().map(|proposal| proposal.change), current);
        let doubts = next.as_ref().map(|next| doubts(current, next, scrutiny)).unwrap_or_default();
        if doubts.is_empty() || proposals.iter().all(|proposal| proposal.force) {
            return Round { next, outcomes, registered, doubts };
        }
        if proposals.len() == 1 {
            let outcomes = vec![Err(Error::Doubtful(doubts))];
            return Round { next: None, outcomes, registered: Vec::new(), doubts: Vec::new() };
        }
        // Judging takes the whole ring, so it is done once for all. Halving finds whose the doubts are.
        let (earlier, later) = proposals.split_at(proposals.len() / 2);
        let mut round = Round::of(earlier, current, limits, lapsed);
        let rest = Round::of(later, round.next.as_ref().or(current), limits, lapsed);
        round.outcomes.extend(rest.outcomes);
        round.registered.extend(rest.registered);
        round.doubts.extend(rest.doubts);
        Round { next: rest.next.or(round.next), ..round }
    }

    pub fn of_step(step: Step, current: Option<&Definition>, is_settled: bool, force: bool) -> Round {
        let take = |current| match (step.take(current, is_settled)?, step.doubts(current)) {
            (next, doubts) if force || doubts.is_empty() => Ok(next),
            (_, doubts) => Err(Error::Doubtful(doubts)),
        };
        Round::only(current.ok_or(Error::NoHandoff).and_then(take))
    }

    /// The same single change, made the new side of a handoff.
    pub fn handed_off(self, current: Option<&Definition>, settle_seconds: u32, limits: Limits) -> Round {
        let Round { next, mut outcomes, registered, doubts } = self;
        let invalid = |cause: &str| Error::from(Invalid(cause.to_owned()));
        let begin = || {
            let old = current.ok_or_else(|| invalid("that version is of a deleted ring; roll back to it instead"))?;
            if old.handoff.is_some() {
                return Err(Error::HandoffUnderWay);
            }
            outcomes.pop().transpose()?;
            let new = next.ok_or_else(|| invalid("this changes nothing, so there is nothing to hand off"))?;
            let ring = handoff::begin(old, new, settle_seconds)?;
            limits.admit(old.size(), ring.size()).map(|()| ring)
        };
        match Round::only(begin()) {
            refused @ Round { next: None, .. } => refused,
            begun => Round { registered, doubts, ..begun },
        }
    }

    fn only(next: Result<Definition, Error>) -> Round {
        let outcome = next.as_ref().map(|_| Outcome::default()).map_err(Clone::clone);
        Round { next: next.ok(), outcomes: vec![outcome], registered: Vec::new(), doubts: Vec::new() }
    }
}
