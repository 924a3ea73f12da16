//! What to do about each node.
//!
//! Copies of `sync` have no leader. They stay out of each other's way by three rules: a copy acts at once
//! only on a change that it saw itself; otherwise it waits before it contradicts the ring; and a node that
//! any copy vouches for stays in.

use std::time::Duration;

use tokio::time::Instant;

use super::labels;
use super::source::Candidate;
use super::tracked::{Condition, Tracked};
use crate::ring::Node;
use crate::wire::NodeInput;

#[derive(Clone, Copy)]
pub struct Rules {
    /// Between checks, and between heartbeats.
    pub interval: Duration,
    /// For how long a node that the source no longer lists keeps its place.
    pub keep_place_for: Duration,
    /// For how long the loss of most nodes must last to be believed.
    pub patience: Duration,
    /// It never holds for a data ring, whatever this says.
    pub flushes: bool,
    /// There is time for one check only, so one failure stands for a verdict.
    pub is_dry_run: bool,
}

#[derive(Default)]
pub struct Plan {
    pub alive: Vec<String>,
    /// To expire unless another copy vouches for them.
    pub failing: Vec<String>,
    /// To expire at once.
    pub gone: Vec<String>,
    pub register: Vec<Entry>,
    pub remove: Vec<String>,
    /// They would be expired, were too many not lost at once.
    pub held_back: Vec<String>,
    /// They would be registered, did they pass their checks.
    pub kept_out: Vec<String>,
    /// A file gives each a new address, to which its data would not follow.
    pub stranded: Vec<String>,
    pub unchecked: usize,
    /// How many are fit to take keys, and how many are not.
    pub counts: (usize, usize),
}

/// A node to register.
pub struct Entry {
    pub id: String,
    pub address: String,
    pub node: NodeInput,
    pub reason: Reason,
    pub needs_flush: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Add,
    BringBack,
    /// It was in the ring before `sync` looked after it.
    TakeOver,
    Update,
}

/// What the plan for each node depends on.
pub struct Context<'a> {
    pub rules: Rules,
    pub source: Option<&'a str>,
    pub is_source_well: bool,
    /// A new address in it is somebody's edit, and not a node that has started again with its disk.
    pub is_source_a_file: bool,
    pub is_data: bool,
    pub is_in_handoff: bool,
    pub now: Instant,
    /// How long a node must have been bad to be expired, if it may be at all.
    pub wait_to_eject: Option<Duration>,
}

impl Rules {
    /// A heartbeat can be late or lost, and another copy's vouching still count.
    fn ttl_seconds(self) -> u32 {
        (self.interval.mul_f64(2.5).as_secs_f64().ceil() as u32).max(2)
    }
}

impl Reason {
    pub fn done(self) -> &'static str {
        match self {
            Reason::Add => "added",
            Reason::BringBack => "brought back",
            Reason::TakeOver => "taken over",
            Reason::Update => "updated",
        }
    }
}

impl Context<'_> {
    pub fn plan_newcomer(&self, id: &str, tracked: &mut Tracked, condition: Condition, weight: f64, plan: &mut Plan) {
        match condition {
            Condition::Good(_) if self.is_source_well && (self.is_data || !self.is_in_handoff) => {
                let node = self.differences(&Node { pending: self.is_data, ..Node::new(id) }, tracked, weight);
                self.register(node, tracked, Reason::Add, plan);
            }
            Condition::Bad(_) if tracked.left_at.is_none() => {
                tracked.has_a_past = true;
                plan.kept_out.push(id.to_owned());
            }
            _ => {}
        }
    }

    pub fn plan_member(&self, node: &Node, tracked: &mut Tracked, condition: Condition, weight: f64, plan: &mut Plan) {
        let is_ours = node.checked && (self.source.is_none() || labels::source_of(node).is_some());
        let is_at_our_address = node.address() == tracked.candidate.address;
        // It could be marked up at any moment, and must not take keys before it is flushed.
        let must_stay_out = node.down && self.rules.flushes;
        tracked.has_a_past = true;
        if !tracked.addresses.contains(node.address()) {
            tracked.addresses.insert(node.address().to_owned());
        }
        tracked.just_left &= !node.expired;
        let is_good = matches!(condition, Condition::Good(_)) && !must_stay_out;
        let is_contradicted = is_good && self.is_source_well && (node.expired || !is_at_our_address);
        let may_overrule = tracked.may_overrule(is_contradicted, 5 * self.rules.interval, self.now);

        if self.is_data && !node.pending && !is_at_our_address && is_good {
            if self.is_source_a_file {
                return plan.stranded.push(node.id.to_string());
            }
            // Only an expired holder may come back at another address.
            if node.checked && !node.expired {
                return plan.gone.extend((tracked.has_news || may_overrule).then(|| node.id.to_string()));
            }
        }
        if !is_ours && !node.expired && tracked.absent_since.is_none() && condition != Condition::Unchecked {
            // A real run expires it in its next pass, which a dry run does not have.
            if self.rules.is_dry_run && matches!(condition, Condition::Bad(_)) {
                let is_at_once = self.wait_to_eject.is_some_and(|wait| wait.is_zero());
                if is_at_once { &mut plan.failing } else { &mut plan.held_back }.push(node.id.to_string());
            }
            return self.register(self.differences(node, tracked, weight), tracked, Reason::TakeOver, plan);
        }
        match condition {
            Condition::Bad(since) => {
                tracked.was_out = true;
                self.plan_departure(node, tracked, since, plan);
            }
            _ if must_stay_out => {
                tracked.was_out = true;
                plan.gone.extend((node.checked && !node.expired).then(|| node.id.to_string()));
            }
            Condition::Good(_) if node.expired => {
                if tracked.was_out || tracked.has_news || may_overrule {
                    self.register(self.differences(node, tracked, weight), tracked, Reason::BringBack, plan);
                }
            }
            Condition::Good(seen) => {
                tracked.was_out = false;
                if is_at_our_address && node.checked && self.now - seen < self.rules.interval.mul_f64(1.25) {
                    plan.alive.push(node.id.to_string());
                }
                if tracked.has_news || may_overrule {
                    let fields = self.differences(node, tracked, weight);
                    let differs = fields.address.is_some() || fields.weight.is_some() || fields.zone.is_some();
                    match differs || fields.meta.is_some() || node.ttl_seconds != self.rules.ttl_seconds() {
                        true => self.register(fields, tracked, Reason::Update, plan),
                        false => tracked.has_news = false,
                    }
                }
            }
            Condition::Unchecked | Condition::Unsure(_) => {}
        }
    }

    fn plan_departure(&self, node: &Node, tracked: &Tracked, since: Instant, plan: &mut Plan) {
        let is_long_absent = tracked.absent_since.is_some_and(|since| self.now - since >= self.rules.keep_place_for);
        // Removing it would lose what an operator has set.
        let may_remove =
            self.is_source_well && !self.keeps_its_place(node) && !node.down && !labels::is_reweighted(node);
        let has_waited = |wait: Duration| {
            wait.is_zero() || (self.now - since >= wait && (self.is_source_well || tracked.left_at.is_none()))
        };
        let list = match node.expired {
            _ if !node.checked => return,
            true if is_long_absent && may_remove && labels::source_of(node) == self.source => &mut plan.remove,
            true => return,
            false if !self.wait_to_eject.is_some_and(has_waited) => &mut plan.held_back,
            // At another address, it has already come back by another copy's word.
            false if tracked.just_left && node.address() == tracked.candidate.address => &mut plan.gone,
            false => &mut plan.failing,
        };
        list.push(node.id.to_string());
    }

    /// Whether the node may not leave, or change its weight or zone.
    fn keeps_its_place(&self, node: &Node) -> bool {
        (self.is_data || self.is_in_handoff) && !node.pending
    }

    fn differences(&self, node: &Node, tracked: &Tracked, weight: f64) -> NodeInput {
        let weight = if self.keeps_its_place(node) { labels::source_weight(node) } else { weight };
        let fields =
            self.source.map(|source| labels::differences(node, source, &tracked.candidate, weight)).unwrap_or_default();
        match self.keeps_its_place(node) {
            true => NodeInput { weight: None, zone: None, ..fields },
            false => fields,
        }
    }

    fn register(&self, fields: NodeInput, tracked: &Tracked, reason: Reason, plan: &mut Plan) {
        if tracked.is_put_off(self.now) {
            return;
        }
        let Candidate { id, address, .. } = tracked.candidate.clone();
        let may_be_stale = match reason {
            Reason::Add | Reason::BringBack => tracked.has_a_past,
            Reason::Update => fields.address.is_some() && tracked.addresses.contains(&address),
            Reason::TakeOver => false,
        };
        let node = NodeInput {
            id: Some(id.clone()),
            ttl_seconds: Some(self.rules.ttl_seconds()),
            checked: Some(true),
            ..fields
        };
        plan.register.push(Entry { id, address, node, reason, needs_flush: self.rules.flushes && may_be_stale });
    }
}
