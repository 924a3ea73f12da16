//! The algorithms that work out a sequence for each key. The vectors pin their owners; this holds the rest to those.

use super::lists::spread_over_zones;
use super::*;

/// A ring that has been through a change, and the ring before it.
fn any_pair() -> impl Strategy<Value = (Ring, Ring)> {
    let mut all = Vec::from(["pymemcache", "dalli", "modulo", "kafka", "rendezvous", "jump", "haproxy"].map(using));
    all.push(using("twemproxy-modula"));
    all.extend(["7", "251"].map(|size| using_with("maglev", "table_size", size)));
    let lists = prop::sample::select(all)
        .prop_flat_map(|settings| (prop::collection::vec(any_nodes(&settings), 2), Just(settings)));
    lists.prop_map(|(mut lists, settings)| {
        for node in lists.iter_mut().flatten().filter(|_| name_of(&settings) == "haproxy") {
            // Numbers that are 2^20 apart tie.
            let number = IDS.iter().position(|id| *id == node.id).unwrap();
            node.id = (1 + number / 2 + ((number % 2) << 20)).to_string();
        }
        let before = create(settings, lists.remove(0));
        (changed(&before, &listing(lists.remove(0))), before)
    })
}

/// Every answering node, in the order of the key's sequence: its list once there are no zones.
fn sequence(ring: &Ring, key: &str) -> Vec<NodeIndex> {
    let mut plain = ring.definition().clone();
    plain.nodes.values_mut().for_each(|node| std::sync::Arc::make_mut(node).zone = None);
    let plain = Ring::build(plain, None);
    plain.lister(usize::MAX).into_list(plain.place(key.as_bytes()))
}

#[test]
fn owners_lists_and_assignments_follow_each_keys_sequence() {
    let keys = keys(30);
    check(200, any_pair(), |(ring, _)| {
        let sequences: Vec<_> = keys.iter().map(|key| sequence(&ring, key)).collect();
        assert_eq!(ring.owners(&keys), sequences.iter().map(|sequence| sequence.first().copied()).collect());
        for (place, sequence) in ring.places(&keys).zip(&sequences) {
            assert!(sequence.len() == ring.answering_count() && sequence.iter().all(|&node| ring.node(node).is_up()));
            let full = spread_over_zones(&ring, sequence.iter().copied());
            (1..=IDS.len()).for_each(|n| assert_eq!(ring.lister(n).list(place), &full[..n.min(full.len())]));
        }

        let Some(assigned) = ring.assign(&keys, 1.0).unwrap() else { return assert!(sequences[0].is_empty()) };
        let total: f64 = sequences[0].iter().map(|&node| ring.node(node).weight).sum();
        let room = |node: NodeIndex| {
            let load = assigned.iter().filter(|&&other| other == node).count();
            (30.0 * ring.node(node).weight / total - 1e-9).ceil() - load as f64
        };
        for (sequence, &node) in sequences.iter().zip(&assigned) {
            assert!(room(node) >= 0.0);
            assert!(sequence.iter().take_while(|&&other| other != node).all(|&passed| room(passed) == 0.0));
        }
    });
}

#[test]
fn a_key_of_a_node_that_goes_down_goes_to_the_next_of_its_sequence_and_no_other_moves() {
    let keys = keys(60);
    check(200, any_pair(), |(ring, _)| {
        let Some(&victim) = ring.layout().answering().first() else { return };
        let fields = NodeFields { down: Some(true), ..NodeFields::default() };
        let after = changed(&ring, &Change::PatchNode { id: ring.node(victim).id.to_string(), fields });
        // These fill their tables again.
        let refills = ["maglev", "twemproxy-modula"].contains(&ring.definition().placement.algorithm().name);
        for key in keys.iter().filter(|_| !refills) {
            assert_eq!(after.owner(key.as_bytes()), sequence(&ring, key).into_iter().find(|&node| node != victim));
        }
    });
}

#[test]
fn shares_and_diffs_agree_with_keys_and_are_exact_where_they_can_be() {
    let mut random = fastrand::Rng::with_seed(3);
    let keys = Vec::from_iter((0..20_000).map(|_| random.u128(..).to_string()));
    check(40, any_pair(), |(after, before)| {
        let (old, new) = (owner_ids(&before, &keys), owner_ids(&after, &keys));
        let is_near = |share: f64, count: usize| (share - count as f64 / 20_000.0).abs() < 0.02;
        let diff = before.diff(&after);
        assert!(!(diff.sampled && ["haproxy", "maglev"].contains(&before.definition().placement.algorithm().name)));
        assert!(is_near(diff.moved, old.iter().zip(&new).filter(|(from, to)| from != to).count()));
        for (id, node) in before.definition().nodes.keys().zip(before.balance().shares) {
            assert!(is_near(node.share, old.iter().filter(|owner| **owner == Some(id)).count()));
        }
    });
}

#[test]
fn limits_count_the_points_that_a_ring_shares_out() {
    let ring = create(using("envoy"), vec![weighted("a", 1e9), weighted("b", 1e9)]);
    let add = |node| try_change(Some(ring.definition()), &Change::Nodes { add: vec![node], remove: Vec::new() });
    assert!(matches!(add(weighted("light", 1.0)), Err(Error::OverLimit(_))));
    assert!(matches!(add(weighted("heavy", 3e9)), Err(Error::Invalid(_))));
    let many = RingSpec {
        mode: None,
        placement: using("pymemcache"),
        copies: None,
        table: None,
        nodes: Some(equal_nodes(2001)),
    };
    assert!(try_change(None, &Change::Define { spec: many, remap: false }).is_err());
}
