//! Decides which silent nodes to expire or forget, without turning our outage into theirs.

use std::sync::Arc;
use std::time::Duration;

use crate::ring::{Definition, Node};

/// How many TTLs nodes get when most of them fall silent together.
const MASS_LAPSE_TTLS: u32 = 4;

/// What is known of the nodes that have been quiet for over half their TTL.
#[derive(Clone, Debug)]
pub struct Silences {
    /// Each id, with the time since its last heartbeat or, if it is expired, since it expired.
    pub nodes: Vec<(String, Duration)>,
    /// For how long heartbeats have been getting through to the store without a break.
    pub listened: Duration,
    /// How long ago the ring's first node came back, after all had been silent.
    pub since_blackout: Duration,
}

#[derive(Debug, Default)]
pub struct Verdict<'a> {
    pub expire: Vec<&'a Arc<Node>>,
    pub forget: Vec<&'a Arc<Node>>,
    /// Every node that takes keys has outlived its TTL.
    pub is_blackout: bool,
}

/// A node, and for how long it has been silent.
type Silent<'a> = (&'a Arc<Node>, Duration);

impl Silences {
    pub fn judge<'a>(&self, definition: &'a Definition) -> Verdict<'a> {
        let known = self.nodes.iter().filter_map(|(id, silence)| Some((definition.nodes.get(id.as_str())?, *silence)));
        let (expired, quiet): (Vec<Silent>, Vec<Silent>) =
            known.filter(|(node, _)| node.has_ttl() && !node.down).partition(|(node, _)| node.expired);
        let up: Vec<&Node> = definition.nodes.values().map(|node| &**node).filter(|node| node.is_up()).collect();

        let takes_keys = |node: &Node| node.weight > 0.0;
        let takers = up.iter().filter(|node| takes_keys(node)).count();
        let quiet_takers: Vec<_> = quiet.iter().filter(|(node, _)| takes_keys(node)).collect();
        let are_all_takers_quiet = quiet_takers.len() == takers;
        // Nodes beat out of step, so those cut off together do not lapse in the same instant.
        // Counting all that are half way there sees it coming.
        let ttls = if quiet.len() * 2 > up.len() { MASS_LAPSE_TTLS } else { 1 };
        Verdict {
            is_blackout: are_all_takers_quiet && quiet_takers.iter().all(|(node, silence)| node.outlived_ttl(*silence)),
            expire: if are_all_takers_quiet { Vec::new() } else { self.overdue(&quiet, ttls) },
            forget: self.long_expired(&expired),
        }
    }

    /// The nodes that have been silent for `ttls` times their TTL while we were listening.
    fn overdue<'a>(&self, quiet: &[Silent<'a>], ttls: u32) -> Vec<&'a Arc<Node>> {
        let is_overdue = |&&(node, silence): &&Silent| {
            node.outlived_ttl(silence.min(self.listened) / ttls) && node.outlived_ttl(self.since_blackout)
        };
        quiet.iter().filter(is_overdue).map(|&(node, _)| node).collect()
    }

    /// The nodes that are due to be forgotten, and have had a whole TTL in which to come back.
    fn long_expired<'a>(&self, expired: &[Silent<'a>]) -> Vec<&'a Arc<Node>> {
        let is_due = |&&(node, since): &&Silent| {
            let allowed = Duration::from_secs(node.forget_seconds.into());
            !allowed.is_zero() && since > allowed && node.outlived_ttl(self.listened)
        };
        expired.iter().filter(is_due).map(|&(node, _)| node).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges nodes a to d, which have a TTL of 10 s and are forgotten after 60.
    fn judge(silent: &[(&str, u64)], listened: u64, adjust: impl Fn(&mut Node)) -> (String, String) {
        let mut definition = Definition::default();
        for id in ["a", "b", "c", "d"] {
            let mut node = Node { ttl_seconds: 10, forget_seconds: 60, ..Node::new(id) };
            adjust(&mut node);
            definition.nodes.insert(node.id.clone(), Arc::new(node));
        }
        let nodes = silent.iter().map(|&(id, seconds)| (id.to_owned(), Duration::from_secs(seconds))).collect();
        let verdict = Silences { nodes, listened: Duration::from_secs(listened), since_blackout: Duration::MAX }
            .judge(&definition);
        let ids = |nodes: Vec<&Arc<Node>>| nodes.iter().map(|node| &*node.id).collect();
        (ids(verdict.expire), ids(verdict.forget))
    }

    fn expired(silent: &[(&str, u64)], listened: u64) -> String {
        judge(silent, listened, |_| {}).0
    }

    #[test]
    fn a_node_expires_after_its_ttl() {
        assert_eq!(expired(&[("a", 11), ("b", 9)], 100), "a");
    }

    #[test]
    fn silence_counts_only_while_we_listened() {
        assert_eq!(expired(&[("a", 500)], 9), "");
        assert_eq!(expired(&[("a", 500)], 11), "a");
    }

    #[test]
    fn a_majority_gets_three_more_ttls_even_when_it_lapses_out_of_step() {
        assert_eq!(expired(&[("a", 11), ("b", 8), ("c", 6)], 100), "");
        assert_eq!(expired(&[("a", 41), ("b", 41), ("c", 39)], 100), "ab");
    }

    #[test]
    fn the_last_nodes_that_can_take_keys_never_expire() {
        assert_eq!(expired(&[("a", 999), ("b", 999), ("c", 999), ("d", 999)], 999), "");
        let only_a_has_weight = |node: &mut Node| node.weight = f64::from(&*node.id == "a");
        assert_eq!(judge(&[("a", 999)], 999, only_a_has_weight).0, "");
    }

    #[test]
    fn an_expired_node_is_forgotten_unless_it_is_down() {
        let adjust = |node: &mut Node| (node.expired, node.down) = (true, &*node.id == "c");
        assert_eq!(judge(&[("a", 61), ("b", 59), ("c", 61)], 100, adjust), (String::new(), "a".into()));
    }
}
