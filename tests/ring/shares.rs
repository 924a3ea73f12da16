use std::collections::HashMap;

use super::*;

const SAMPLES: usize = 20_000;
/// Five standard errors of a share of one half.
const TOLERANCE: f64 = 0.018;

/// `djbx33a-php64` bunches its positions, so its keys do not follow shares of the hash space.
fn spreads_keys(settings: &PlacementSpec) -> bool {
    settings.settings.name("hash") != "djbx33a-php64"
}

/// Sums of shares are exact, but for Envoy's positions, which have more bits than a float.
fn are_equal(ring: &Ring, a: f64, b: f64) -> bool {
    a == b || (ring.definition().placement.algorithm().name == "envoy" && (a - b).abs() < 1e-14)
}

fn scattered_keys() -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..SAMPLES).map(|_| random.u128(..).to_string()).collect()
}

#[test]
fn shares_and_transfers_agree_with_sampled_keys() {
    let keys = scattered_keys();
    check(60, any_memberships(2).prop_filter("", |(settings, _)| spreads_keys(settings)), |(settings, lists)| {
        let before = create(settings, lists[0].clone());
        let after = changed(&before, &listing(lists[1].clone()));
        let (old, new) = (owner_ids(&before, &keys), owner_ids(&after, &keys));

        let balance = before.balance();
        for (id, node) in before.definition().nodes.keys().zip(&balance.shares) {
            let sampled = old.iter().filter(|owner| **owner == Some(id)).count() as f64 / SAMPLES as f64;
            assert!((sampled - node.share).abs() < TOLERANCE, "{id}: {sampled} against {node:?}");
        }
        let total: f64 = balance.shares.iter().map(|node| node.share).sum();
        assert!(are_equal(&before, total, f64::from(before.answering_count() > 0)), "{total}");

        let mut sampled = HashMap::new();
        for pair in old.into_iter().zip(new).filter(|(from, to)| from != to) {
            *sampled.entry(pair).or_insert(0.0) += 1.0 / SAMPLES as f64;
        }
        let diff = before.diff(&after);
        assert!(!diff.sampled);
        assert!(are_equal(&before, diff.moved, diff.transfers.iter().map(|transfer| transfer.share).sum()));
        for Transfer { from, to, share } in diff.transfers {
            let pair = (from.map(|node| &*before.node(node).id), to.map(|node| &*after.node(node).id));
            assert!((sampled.remove(&pair).unwrap_or(0.0) - share).abs() < TOLERANCE);
        }
        assert!(sampled.is_empty(), "keys moved where no transfer says so: {sampled:?}");
    });
}

#[test]
fn what_a_node_gains_less_what_it_loses_is_exactly_its_change_of_share() {
    check(200, any_memberships(2), |(settings, lists)| {
        let before = create(settings, lists[0].clone());
        let after = changed(&before, &listing(lists[1].clone()));
        let mut ledger: HashMap<&str, f64> = HashMap::new();
        for (ring, sign) in [(&before, 1.0), (&after, -1.0)] {
            for (id, node) in ring.definition().nodes.keys().zip(ring.balance().shares) {
                *ledger.entry(id).or_default() += sign * node.share;
            }
        }
        for Transfer { from, to, share } in before.diff(&after).transfers {
            from.inspect(|&node| *ledger.entry(&before.node(node).id).or_default() -= share);
            to.inspect(|&node| *ledger.entry(&after.node(node).id).or_default() += share);
        }
        assert!(ledger.values().all(|&rest| are_equal(&before, rest, 0.0)), "{ledger:?}");
    });
}

#[test]
fn rings_that_hash_keys_differently_are_compared_by_sampling() {
    let dubbo = create(using("dubbo"), equal_nodes(4));
    let tagged = PlacementSpec { hash_tag: Some("{}".into()), ..using("dubbo") };
    let second_argument = using_with("dubbo", "arguments", "[1]");
    for settings in [using("nginx"), tagged, second_argument] {
        let diff = dubbo.diff(&create(settings, equal_nodes(4)));
        assert!(diff.sampled && (diff.moved - 0.75).abs() < 0.02, "{diff:?}");
    }
}
