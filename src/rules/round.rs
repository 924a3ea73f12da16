//! Changes that share one version. Each succeeds or fails by itself.

use std::sync::Arc;

use foldhash::HashSet;

use super::doubts::{Scrutiny, at_most_a_few, doubts};
use super::draft::Registered;
use super::handoff::{self, Step};
use super::{Change, Draft, Error, Limits, Outcome, Scope, data};
use crate::ring::{Definition, Invalid, Node, Ring};

pub struct Proposal<'a> {
    pub change: &'a Change,
    pub scope: Scope,
    /// Go ahead in spite of doubts.
    pub force: bool,
}

/// What a change is judged by, besides the ring itself.
#[derive(Default)]
pub struct Circumstances {
    pub limits: Limits,
    /// The nodes whose heartbeats have stopped, whether or not they are marked so.
    pub lapsed: HashSet<String>,
    /// The exports that follow the ring, and the followers of earlier releases that hold it or are about to.
    pub followers: Vec<ListedFollower>,
}

pub struct ListedFollower {
    pub id: String,
    /// The latest format of definitions that it can read.
    pub format: i64,
    /// It keeps a proxy's configuration in step.
    pub is_export: bool,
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
    pub fn of(proposals: &[Proposal], current: Option<&Definition>, circumstances: &Circumstances) -> Round {
        let mut draft = Draft::new(current, circumstances.limits, &circumstances.lapsed);
        let outcomes: Vec<_> = proposals.iter().map(|proposal| draft.apply(proposal.change, proposal.scope)).collect();
        let registered = draft.take_registered();
        let next = if outcomes.iter().any(Result::is_ok) { draft.finish() } else { None };
        let judge = |next| {
            data::check_nothing_moves(current, next)?;
            overruled(proposals, circumstances.doubts(proposals, current, next, &registered))
        };
        match next.as_ref().map_or(Ok(Vec::new()), judge) {
            Ok(doubts) => return Round { next, outcomes, registered: registered.all, doubts },
            Err(refusal) if proposals.len() == 1 => return Round::only(Err(refusal)),
            Err(_) => {}
        }
        // Judging takes the whole ring, so it is done once for all. Halving finds whose the fault is.
        let (earlier, later) = proposals.split_at(proposals.len() / 2);
        let mut round = Round::of(earlier, current, circumstances);
        let rest = Round::of(later, round.next.as_ref().or(current), circumstances);
        round.outcomes.extend(rest.outcomes);
        round.registered.extend(rest.registered);
        round.doubts.extend(rest.doubts);
        Round { next: rest.next.or(round.next), ..round }
    }

    /// One change, made the new side of a handoff.
    pub fn of_handoff(
        proposal: &Proposal,
        old: &Definition,
        settle_seconds: u32,
        circumstances: &Circumstances,
    ) -> Round {
        let proposals = std::slice::from_ref(proposal);
        let begin = || {
            old.mode.ok_or(Error::ModeRequired)?;
            if old.handoff.is_some() {
                return Err(Error::HandoffUnderWay);
            }
            let (new, outcome, registered) = circumstances.new_side(proposal, old)?;
            let new = new.ok_or_else(|| Invalid("this changes nothing, so there is nothing to hand off".to_owned()))?;
            let ring = handoff::begin(old, new.clone(), settle_seconds)?;
            circumstances.limits.admit(old.size(), ring.size())?;
            let mut doubts = circumstances.doubts(proposals, Some(old), &new, &registered);
            if old.is_data() {
                doubts.extend(data::judge_handoff(old, &new, &circumstances.followers)?);
            }
            let doubts = overruled(proposals, doubts)?;
            Ok(Round { next: Some(ring), outcomes: vec![Ok(outcome)], registered: registered.all, doubts })
        };
        begin().unwrap_or_else(|refusal| Round::only(Err(refusal)))
    }

    /// `read` is the ring itself, and `other` the other side of its handoff.
    pub fn of_step(step: Step, read: &Ring, other: Option<&Ring>, is_settled: bool, force: bool) -> Round {
        let check =
            |next| other.filter(|_| !force).map_or(Ok(()), |other| step.check_sides(read, other)).map(|()| next);
        Round::only(step.take(read.definition(), is_settled).and_then(check))
    }

    fn only(next: Result<Definition, Error>) -> Round {
        let outcome = next.as_ref().map(|_| Outcome::default()).map_err(Clone::clone);
        Round { next: next.ok(), outcomes: vec![outcome], registered: Vec::new(), doubts: Vec::new() }
    }
}

impl Circumstances {
    /// Whether only a handoff can make this change to a ring that has none under way.
    pub fn needs_handoff(&self, proposal: &Proposal, ring: &Definition) -> bool {
        let moves = |new: Definition| new.is_data() && data::check_nothing_moves(Some(ring), &new).is_err();
        ring.is_data()
            && ring.handoff.is_none()
            && self.new_side(proposal, ring).is_ok_and(|(new, ..)| new.is_some_and(moves))
    }

    /// Whether a handoff of this change has nothing left to begin: the ring has it already, or is handing it off.
    pub fn is_handed_off(&self, proposal: &Proposal, ring: &Definition) -> bool {
        let Some((old, new)) = ring.sides() else {
            return self.new_side(proposal, ring).is_ok_and(|(new, ..)| new.is_none());
        };
        let mut old = old.own_side();
        // These may have been pending, and been added as they registered.
        let joining =
            new.nodes.values().filter(|node| new.is_data() && node.has_ttl() && !old.nodes.contains_key(&node.id));
        old.pending =
            joining.map(|node| (node.id.clone(), Arc::new(Node { pending: true, ..Node::clone(node) }))).collect();
        let is_same = |asked: Definition| {
            asked.mode == new.mode
                && asked.holds_like(new)
                && asked.nodes.values().all(|node| node.address() == new.nodes[&node.id].address())
        };
        self.new_side(proposal, &old).is_ok_and(|(asked, ..)| asked.is_some_and(is_same))
    }

    fn new_side(
        &self,
        proposal: &Proposal,
        old: &Definition,
    ) -> Result<(Option<Definition>, Outcome, Registered), Error> {
        let mut draft = Draft::new(Some(old), self.limits, &self.lapsed).for_a_handoff();
        let outcome = draft.apply(proposal.change, proposal.scope)?;
        let registered = draft.take_registered();
        Ok((draft.finish(), outcome, registered))
    }

    fn doubts(
        &self,
        proposals: &[Proposal],
        before: Option<&Definition>,
        after: &Definition,
        registered: &Registered,
    ) -> Vec<String> {
        let mut all = Vec::from_iter(self.about_older_followers(before, after));
        all.extend(data::doubts(before, after, &registered.returned));
        all.extend(doubts(before, after, Scrutiny::of(proposals.iter().map(|proposal| proposal.change), before)));
        at_most_a_few(all)
    }

    fn about_older_followers(&self, before: Option<&Definition>, after: &Definition) -> Option<String> {
        self.followers.first()?;
        let newly_unreadable = before.map_or(1, Definition::format)..after.format();
        let older = self.followers.iter().filter(|follower| newly_unreadable.contains(&follower.format));
        let ids = Vec::from_iter(older.map(|follower| &*follower.id));
        (!ids.is_empty()).then(|| {
            format!(
                "some followers are of an earlier release ({}), and could not read the ring any more; upgrade them first",
                data::some_of(&ids)
            )
        })
    }
}

/// The doubts, if every proposal is forced or there are none.
fn overruled(proposals: &[Proposal], doubts: Vec<String>) -> Result<Vec<String>, Error> {
    match doubts.is_empty() || proposals.iter().all(|proposal| proposal.force) {
        true => Ok(doubts),
        false => Err(Error::Doubtful(doubts)),
    }
}
