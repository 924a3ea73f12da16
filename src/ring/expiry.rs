//! Decides which silent nodes to expire or forget, without turning our outage into theirs.

use std::sync::Arc;
use std::time::Duration;

use super::{Definition, Node};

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

impl Silences {
    pub fn judge<'a>(&self, definition: &'a Definition) -> Verdict<'a> {
        let seconds = |count: u32| Duration::from_secs(count.into());
        let known = self.nodes.iter().filter_map(|(id, silence)| Some((definition.nodes.get(id.as_str())?, *silence)));
        let (expired, quiet): (Vec<_>, Vec<_>) =
            known.filter(|(node, _)| node.has_ttl() && !node.down).partition(|(node, _)| node.expired);

        let forgotten = |&(node, since): &(&Arc<Node>, Duration)| {
            node.forget_seconds > 0 && since > seconds(node.forget_seconds) && node.outlived_ttl(self.listened)
        };
        let forget = expired.into_iter().filter(forgotten).map(|(node, _)| node).collect();

        // Nodes beat out of step, so those cut off together do not lapse in the same instant.
        // Counting all that are half way there sees it coming.
        let up = || definition.nodes.values().filter(|node| node.is_up());
        let ttls = if quiet.len() * 2 > up().count() { MASS_LAPSE_TTLS } else { 1 };
        let takes_keys = |node: &Node| node.weight > 0.0;
        let takers = up().filter(|node| takes_keys(node)).count();
        let quiet_takers = || quiet.iter().filter(|(node, _)| takes_keys(node));
        let someone_remains = takers > quiet_takers().count();
        let is_blackout = takers == quiet_takers().filter(|(node, silence)| node.outlived_ttl(*silence)).count();
        let lapsed = |&(node, silence): &(&Arc<Node>, Duration)| {
            someone_remains && node.outlived_ttl(self.since_blackout.min(silence.min(self.listened) / ttls))
        };
        Verdict { expire: quiet.into_iter().filter(lapsed).map(|(node, _)| node).collect(), forget, is_blackout }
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
