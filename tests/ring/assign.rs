use std::collections::BTreeSet;

use super::*;

#[test]
fn keys_go_on_round_the_circle_to_the_first_node_with_room_whatever_their_order() {
    let keys = prop::collection::vec((0..400u32).prop_map(|i| format!("tenant-{i}")), 0..300);
    check(300, (any_ring(), keys, 100..200u64), |((settings, nodes), keys, load_percent)| {
        let ring = create(settings, nodes);
        let max_load = load_percent as f64 / 100.0;
        let Some(assigned) = ring.assign(&keys, max_load).unwrap() else {
            return assert_eq!(ring.answering_count(), 0);
        };

        let distinct: Vec<&String> = keys.iter().collect::<BTreeSet<_>>().into_iter().rev().collect();
        let once = ring.assign(&distinct, max_load).unwrap().unwrap();
        for (key, node) in keys.iter().zip(assigned) {
            assert_eq!(node, once[distinct.iter().position(|other| *other == key).unwrap()]);
        }

        let owners = cycle(&ring).owners();
        let hundredths = |node: NodeIndex| (ring.node(node).weight * 100.0).round() as u64;
        let total: u64 = owners.iter().copied().collect::<BTreeSet<_>>().into_iter().map(hundredths).sum();
        let cap = |node| (load_percent * distinct.len() as u64 * hundredths(node)).div_ceil(100 * total);
        let load = |node| once.iter().filter(|&&other| other == node).count() as u64;
        for (key, &node) in distinct.iter().zip(&once) {
            assert!(load(node) <= cap(node));
            let (behind, ahead) = owners.split_at(cycle(&ring).start(ring.position(key.as_bytes())) as usize);
            let mut passed = ahead.iter().chain(behind).take_while(|&&other| other != node);
            assert!(passed.all(|&other| load(other) == cap(other)), "{key} passed a node with room");
        }
    });
}

#[test]
fn a_cap_has_no_rounding_error() {
    // The tag sends every key to one point, so the first node fills to its cap: 1.1 x 100.
    let ring = create(PlacementSpec { hash_tag: Some("{}".into()), ..PlacementSpec::default() }, equal_nodes(10));
    let keys: Vec<String> = (0..1000).map(|i| format!("{{hot}}{i}")).collect();
    let owner = ring.owner(b"hot").unwrap();
    assert_eq!(ring.assign(&keys, 1.1).unwrap().unwrap().into_iter().filter(|&node| node == owner).count(), 110);
}

#[test]
fn a_loose_bound_gives_the_plain_owners_and_one_below_1_is_refused() {
    let (ring, keys) = (create(PlacementSpec::default(), equal_nodes(10)), keys(500));
    assert_eq!(ring.assign(&keys, 1e300).unwrap(), ring.owners(&keys));
    assert!(ring.assign(&keys, 0.99).is_err());
}
