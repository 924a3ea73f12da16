//! All that a source and the checks have said, compared with a ring as a whole.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use indexmap::IndexMap;
use tokio::time::Instant;

use super::check::Checker;
use super::labels;
use super::plan::{Context, Plan, Reason, Rules};
use super::source::{Candidate, Listing, Source};
use super::tracked::{Condition, Tracked};
use crate::ring::{Definition, Node};

pub struct Fleet {
    pub rules: Rules,
    /// The source's name in labels. `None` if the nodes are the ring's own.
    source: Option<String>,
    weights_are_relative: bool,
    is_source_a_file: bool,
    checker: Option<Arc<Checker>>,
    /// In the source's order.
    nodes: IndexMap<String, Tracked, foldhash::fast::RandomState>,
    is_source_well: bool,
    was_in_handoff: bool,
}

impl Fleet {
    pub fn new(rules: Rules, source: Option<&Source>, checker: Option<Arc<Checker>>) -> Fleet {
        let weights_are_relative = source.is_some_and(Source::has_relative_weights);
        let is_source_a_file = source.is_some_and(Source::is_a_file);
        let (source, nodes) = (source.map(Source::label), IndexMap::default());
        Fleet {
            rules,
            is_source_well: source.is_none(),
            source,
            weights_are_relative,
            is_source_a_file,
            checker,
            nodes,
            was_in_handoff: false,
        }
    }

    pub fn has_source(&self) -> bool {
        self.source.is_some()
    }

    /// `None` means that the source is in trouble. What it last said then stands.
    pub fn hear(&mut self, listing: Option<&Listing>, now: Instant) {
        self.is_source_well = listing.is_some();
        let Some(listing) = listing else { return };
        let mut earlier = std::mem::take(&mut self.nodes);
        for (number, candidate) in listing.iter().enumerate() {
            let mut tracked = earlier.swap_remove(&candidate.id).unwrap_or_else(|| Tracked::new(candidate.clone()));
            if tracked.candidate != *candidate || tracked.absent_since.take().is_some() {
                tracked.absent_since = None;
                tracked.hear(candidate.clone());
            }
            if candidate.is_ready {
                (tracked.left_at, tracked.just_left) = (None, false);
                let place = number as f64 / listing.len() as f64;
                let start = || Some(self.checker.as_ref()?.probe(&candidate.id, &candidate.address, place));
                tracked.probe = tracked.probe.take().or_else(start);
            } else {
                tracked.leave(now);
            }
            self.nodes.insert(candidate.id.clone(), tracked);
        }
        for (id, mut tracked) in earlier {
            tracked.absent_since.get_or_insert(now);
            tracked.leave(now);
            self.nodes.insert(id, tracked);
        }
    }

    pub fn registered(&mut self, id: &str) {
        self.nodes.get_mut(id).into_iter().for_each(Tracked::registered);
    }

    /// Leaves a node that could not be flushed or registered out of the plans for a while.
    pub fn put_off(&mut self, id: &str, now: Instant) {
        self.nodes.get_mut(id).into_iter().for_each(|tracked| tracked.put_off(now));
    }

    pub fn plan(&mut self, ring: &Definition, now: Instant) -> Plan {
        self.take_stock(ring, now);
        let conditions = Vec::from_iter(self.nodes.values().map(|tracked| match tracked.condition(now) {
            Condition::Unsure(since) if self.rules.is_dry_run => Condition::Bad(since),
            condition => condition,
        }));
        let (weights, is_in_handoff) = (self.weights(ring), ring.handoff.is_some());
        if std::mem::replace(&mut self.was_in_handoff, is_in_handoff) && !is_in_handoff {
            // Weights and zones that were held back are now due.
            self.nodes.values_mut().for_each(|tracked| tracked.has_news = true);
        }
        let context = Context {
            rules: Rules { flushes: self.rules.flushes && !ring.is_data(), ..self.rules },
            source: self.source.as_deref(),
            is_source_well: self.is_source_well,
            is_source_a_file: self.is_source_a_file,
            is_data: ring.is_data(),
            is_in_handoff,
            now,
            wait_to_eject: self.wait_to_eject(ring, &conditions, now),
        };
        let mut plan = Plan::default();
        for (((id, tracked), condition), weight) in self.nodes.iter_mut().zip(conditions).zip(weights) {
            match condition {
                Condition::Unchecked => plan.unchecked += 1,
                Condition::Good(_) => plan.counts.0 += 1,
                _ => plan.counts.1 += 1,
            }
            match ring.member(id) {
                Some(node) => context.plan_member(node, tracked, condition, weight, &mut plan),
                None => context.plan_newcomer(id, tracked, condition, weight, &mut plan),
            }
        }
        if plan.unchecked > 0 {
            // So that newcomers join in the source's order, which some algorithms go by.
            plan.register.retain(|entry| entry.reason != Reason::Add);
        }
        // Those that were refused go last, or enough of them would keep the others waiting for ever.
        plan.register.sort_by_cached_key(|entry| self.nodes[&entry.id].put_off_until);
        plan
    }

    /// Tracks the ring's nodes that are ours, and forgets those that are nowhere any more.
    fn take_stock(&mut self, ring: &Definition, now: Instant) {
        let ours = ring.members().filter(|node| labels::source_of(node) == self.source.as_deref());
        let candidate = |node: &Node| Candidate::at(&*node.id, node.address());
        if self.source.is_none() {
            let listing: Listing = ours.map(|node| candidate(node)).collect();
            let is_known =
                |listed: &Candidate| self.nodes.get(&listed.id).is_some_and(|known| known.candidate == *listed);
            if listing.len() != self.nodes.len() || !listing.iter().all(is_known) {
                self.hear(Some(&listing), now);
                self.nodes.retain(|_, tracked| tracked.absent_since.is_none());
            }
        } else if self.is_source_well {
            // They left while no copy was running, or another copy's source still lists them.
            for node in ours.filter(|node| !self.nodes.contains_key(&*node.id)).collect::<Vec<_>>() {
                let mut tracked = Tracked::new(candidate(node));
                (tracked.absent_since, tracked.left_at) = (Some(now), Some(now));
                self.nodes.insert(node.id.to_string(), tracked);
            }
        }
        // A cache that returns within a day of its removal is still known to need a flush.
        let memory =
            if self.rules.flushes { self.rules.keep_place_for + Duration::from_secs(86_400) } else { Duration::ZERO };
        self.nodes.retain(|id, tracked| {
            tracked.absent_since.is_none_or(|since| now - since < memory) || ring.member(id).is_some()
        });
    }

    /// Each node's weight, as the ring's algorithm can honour it.
    fn weights(&self, ring: &Definition) -> Vec<f64> {
        let listed = || self.nodes.values().filter(|tracked| tracked.absent_since.is_none());
        let is_weighted = |id: &String| ring.member(id).is_some_and(|node| labels::source_weight(node) != 1.0);
        // Kubernetes' DNS shares 100 out equally, so its weights change with the number of pods.
        let mean_nothing = self.weights_are_relative
            && HashSet::from_iter(listed().map(|tracked| tracked.candidate.weight.to_bits())).len() == 1
            && !self.nodes.keys().any(is_weighted);
        // Rounding 0 up would give keys to a node that is meant to have none. The ring says why it cannot take it.
        let weight = |tracked: &Tracked| match tracked.candidate.weight {
            weight if weight > 0.0 => ring.placement.weights().nearest(weight),
            weight => weight,
        };
        self.nodes.values().map(|tracked| if mean_nothing { 1.0 } else { weight(tracked) }).collect()
    }

    /// When most nodes are lost together, the fault is more likely with the source or with this prober.
    fn wait_to_eject(&self, ring: &Definition, conditions: &[Condition], now: Instant) -> Option<Duration> {
        // Expiring moves none of a data ring's keys, so there is no harm to wait out.
        if ring.is_data() {
            return Some(Duration::ZERO);
        }
        let (mut lost, mut well, mut ours_up) = (0, 0, 0);
        for (id, &condition) in self.nodes.keys().zip(conditions) {
            let Some(node) = ring.member(id).filter(|node| !node.down) else { continue };
            ours_up += usize::from(node.is_up());
            match condition {
                // Checks are staggered, so those in doubt count, and so do those that have only just gone.
                Condition::Bad(since) if node.is_up() || now - since < self.rules.patience => lost += 1,
                Condition::Unsure(_) if node.is_up() => lost += 1,
                _ => well += usize::from(node.is_up()),
            }
        }
        let has_others = ring.members().filter(|node| node.is_up()).count() > ours_up;
        (well > 0 || has_others).then_some(if lost > well.max(1) { self.rules.patience } else { Duration::ZERO })
    }
}

#[cfg(test)]
mod tests;
