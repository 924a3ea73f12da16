//! Decides which silent nodes to expire or forget, without turning our outage into theirs.

use std::sync::Arc;
use std::time::Duration;

use crate::ring::{Definition, Node};

/// How many TTLs nodes get when most of them fall silent together.
const MASS_LAPSE_TTLS: u32 = 4;
/// The longest that a node which keeps expiring must beat before it is back.
const LONGEST_PROBATION: Duration = Duration::from_secs(300);

/// What is known of the nodes that have been quiet for over half their TTL.
#[derive(Clone, Debug)]
pub struct Silences {
    pub nodes: Vec<Silence>,
    /// How long ago the ring's first node came back, after all had been silent.
    pub since_blackout: Duration,
}

#[derive(Clone, Debug)]
pub struct Silence {
    pub node: String,
    /// The time since its last heartbeat or, if that was later, since it expired.
    pub age: Duration,
    /// The part of that in which a heartbeat would have reached the store.
    pub listened: Duration,
    /// A replica fell silent meanwhile, and its heartbeats may have gone there.
    pub lost_a_replica: bool,
}

#[derive(Debug, Default)]
pub struct Verdict<'a> {
    pub expire: Vec<&'a Arc<Node>>,
    pub forget: Vec<&'a Arc<Node>>,
    /// How many nodes stay up though their TTL has passed.
    pub held_back: usize,
    /// Every node that takes keys has outlived its TTL.
    pub is_blackout: bool,
}

type Silent<'a, 's> = (&'a Arc<Node>, &'s Silence);

impl Silences {
    pub fn judge<'a>(&self, definition: &'a Definition) -> Verdict<'a> {
        let known = self.nodes.iter().filter_map(|silence| Some((definition.member(&silence.node)?, silence)));
        let (expired, mut quiet): (Vec<Silent>, Vec<Silent>) =
            known.filter(|(node, _)| node.has_ttl() && !node.down).partition(|(node, _)| node.expired);
        let late = quiet.iter().filter(|(node, silence)| node.outlived_ttl(silence.age)).count();
        // Their silence may be their checker's.
        quiet.retain(|(node, _)| !node.checked);
        let up = definition.members().filter(|node| !node.down && !node.expired).count();

        let answering = definition.answering();
        let takes_keys = |node: &Node| definition.nodes.get_index_of(&node.id).is_some_and(|index| answering[index]);
        let quiet_takers: Vec<_> = quiet.iter().filter(|(node, _)| takes_keys(node)).collect();
        // A data ring answers even if all its nodes have expired.
        let are_all_takers_quiet =
            !definition.is_data() && quiet_takers.len() == answering.iter().filter(|&&answers| answers).count();
        // Nodes beat out of step, so those cut off together do not lapse in the same instant.
        // Counting all that are half way there sees it coming.
        let ttls = if quiet.len() * 2 > up { MASS_LAPSE_TTLS } else { 1 };
        let expire = if are_all_takers_quiet { Vec::new() } else { self.overdue(&quiet, ttls) };
        let may_forget = |node: &Node| node.pending || (definition.handoff.is_none() && !definition.is_data());
        Verdict {
            is_blackout: are_all_takers_quiet
                && quiet_takers.iter().all(|(node, silence)| node.outlived_ttl(silence.listened)),
            held_back: late.saturating_sub(expire.len()),
            expire,
            forget: expired
                .into_iter()
                .filter(|silent| may_forget(silent.0) && is_long_expired(silent))
                .map(|(node, _)| node)
                .collect(),
        }
    }

    /// The nodes that have been silent for `ttls` times their TTL while we were listening.
    fn overdue<'a>(&self, quiet: &[Silent<'a, '_>], ttls: u32) -> Vec<&'a Arc<Node>> {
        let is_overdue = |&&(node, silence): &&Silent| {
            let ttls = ttls + u32::from(silence.lost_a_replica);
            node.outlived_ttl(silence.listened / ttls) && node.outlived_ttl(self.since_blackout)
        };
        quiet.iter().filter(is_overdue).map(|&(node, _)| node).collect()
    }
}

/// Whether a node is due to be forgotten, and has had its chance to come back. That need not be the
/// whole time, or regular restarts would keep it for ever.
fn is_long_expired(&(node, silence): &Silent) -> bool {
    let allowed = Duration::from_secs(node.forget_seconds.into());
    !allowed.is_zero() && silence.age > allowed && silence.listened > allowed.min(node.ttl())
}

/// For how long a node must beat steadily to be back, after expiring `lapses` times in a row: not at
/// all the first time, then for a TTL, and twice as long each time after that.
pub fn probation(node: &Node, lapses: u32) -> Duration {
    let doubled = |times| node.ttl().saturating_mul(2u32.saturating_pow(times));
    lapses.checked_sub(2).map_or(Duration::ZERO, doubled).min(LONGEST_PROBATION)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ring::{Algorithm, Placement};

    /// Judges nodes a to d, which have a TTL of 10 s and are forgotten after 60. A `*` marks one that lost a replica.
    fn judge(silent: &[(&str, u64)], listened: u64, adjust: impl Fn(&mut Node)) -> (String, String) {
        let mut definition = Definition::default();
        for id in ["a", "b", "c", "d"] {
            let mut node = Node { ttl_seconds: 10, forget_seconds: 60, ..Node::new(id) };
            adjust(&mut node);
            definition.nodes.insert(node.id.clone(), Arc::new(node));
        }
        let silence = |&(id, age): &(&str, u64)| Silence {
            node: id.trim_end_matches('*').to_owned(),
            age: Duration::from_secs(age),
            listened: Duration::from_secs(listened.min(age)),
            lost_a_replica: id.ends_with('*'),
        };
        let silences = Silences { nodes: silent.iter().map(silence).collect(), since_blackout: Duration::MAX };
        let verdict = silences.judge(&definition);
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
    fn a_node_too_light_for_a_point_does_not_stand_in_for_the_last() {
        let placement = Placement::defaults(Algorithm::named("twemproxy").unwrap());
        let mut definition = Definition { placement, ..Definition::default() };
        for node in [Node { weight: 1024.0, ttl_seconds: 10, ..Node::new("a") }, Node::new("light")] {
            definition.nodes.insert(node.id.clone(), Arc::new(node));
        }
        let long = Duration::from_secs(999);
        let nodes = vec![Silence { node: "a".into(), age: long, listened: long, lost_a_replica: false }];
        let verdict = Silences { nodes, since_blackout: long }.judge(&definition);
        assert_eq!((verdict.expire.len(), verdict.held_back), (0, 1));
    }

    #[test]
    fn silence_alone_never_expires_a_checked_node() {
        assert_eq!(judge(&[("a", 999), ("b", 11)], 999, |node| node.checked = &*node.id == "a").0, "b");
    }

    #[test]
    fn a_lost_replica_is_worth_one_more_ttl() {
        assert_eq!([19, 21].map(|age| expired(&[("a*", age)], 100)), ["", "a"]);
    }

    #[test]
    fn probation_doubles_up_to_its_limit() {
        let node = Node { ttl_seconds: 10, ..Node::new("a") };
        assert_eq!(
            [0, 1, 2, 3, 4, 7, u32::MAX].map(|lapses| probation(&node, lapses).as_secs()),
            [0, 0, 10, 20, 40, 300, 300]
        );
    }

    #[test]
    fn an_expired_node_is_forgotten_unless_it_is_down() {
        let adjust = |node: &mut Node| (node.expired, node.down) = (true, &*node.id == "c");
        assert_eq!(judge(&[("a", 61), ("b", 59), ("c", 61)], 100, adjust), (String::new(), "a".into()));
    }
}
