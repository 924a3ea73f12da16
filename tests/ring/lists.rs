use super::*;

/// The documented rule, followed literally.
fn naive_list(ring: &Ring, position: u64) -> Vec<NodeIndex> {
    let circle = cycle(ring);
    let reached = |&point: &u64| point > position || (point == position && !circle.skips_exact_hit());
    let (behind, ahead) = circle.owners().split_at(circle.positions().iter().position(reached).unwrap_or(0));
    spread_over_zones(ring, ahead.iter().chain(behind).copied())
}

pub fn spread_over_zones(ring: &Ring, sequence: impl Iterator<Item = NodeIndex>) -> Vec<NodeIndex> {
    let mut waiting = Vec::new();
    for node in sequence {
        if !waiting.contains(&node) {
            waiting.push(node);
        }
    }
    let mut list: Vec<NodeIndex> = Vec::new();
    while !waiting.is_empty() {
        let entries =
            |node: NodeIndex| list.iter().filter(|&&other| ring.node(other).zone == ring.node(node).zone).count();
        let next = (0..waiting.len()).min_by_key(|&at| entries(waiting[at])).unwrap();
        list.push(waiting.remove(next));
    }
    list
}

#[test]
fn every_list_is_a_prefix_of_the_naive_walk_over_zones() {
    let keys = keys(12);
    check(300, any_ring(), |(settings, nodes)| {
        let ring = create(settings, nodes);
        let mut positions = ring.positions(&keys);
        positions.extend(cycle(&ring).positions().last());
        let full: Vec<_> = positions.iter().map(|&position| naive_list(&ring, position)).collect();
        for n in 1..=IDS.len() + 1 {
            let mut lister = ring.lister(n);
            for (&position, full) in positions.iter().zip(&full) {
                assert_eq!(lister.list(Place::at(cycle(&ring).start(position))), &full[..n.min(full.len())]);
                assert_eq!(cycle(&ring).owner(position), full.first().copied());
                assert!(full.iter().all(|&node| ring.node(node).is_up()));
            }
        }
    });
}

#[test]
fn a_batch_equals_its_single_lookups() {
    let key = prop::collection::vec(prop_oneof![any::<u8>(), Just(b'{'), Just(b'}')], 0..150);
    let batch = prop::collection::vec(key, 0..140);
    check(100, (any_ring(), batch, any::<bool>()), |((settings, nodes), keys, tagged)| {
        let ring = create(PlacementSpec { hash_tag: tagged.then(|| "{}".into()), ..settings }, nodes);
        let singles: Vec<_> = keys.iter().filter_map(|key| ring.owner(key)).collect();
        assert_eq!(ring.owners(&keys).unwrap_or_default(), singles);
    });
}

#[test]
fn a_hash_tag_selects_the_first_enclosed_text() {
    let tag = HashTag { open: b'{', close: b'}' };
    for (key, hashed) in [("a{b}{c}", "b"), ("{}{y}", "{}{y}"), ("}{a", "}{a"), ("{{a}}", "{a")] {
        assert_eq!(tag.select(key.as_bytes()), hashed.as_bytes());
    }
}

#[test]
fn a_light_node_is_in_every_full_list_and_a_weightless_one_in_none() {
    let nodes = vec![weighted("a", 1024.0), weighted("b", 1024.0), weighted("c", 5.0), weighted("d", 0.0)];
    let ring = create(PlacementSpec::default(), nodes);
    for place in ring.places(&keys(50)) {
        let mut list = ring.lister(4).list(place).to_vec();
        list.sort_unstable();
        assert_eq!(list, [0, 1, 2]);
    }
}

#[test]
fn six_nodes_from_three_zones_are_two_from_each() {
    let zoned = |i: usize| NodeSpec {
        id: format!("n{i}"),
        fields: Some(NodeFields { zone: Some(format!("z{}", i.min(4) / 2)), ..Default::default() }),
    };
    let ring = create(PlacementSpec::default(), (0..30).map(zoned).collect());
    for place in ring.places(&keys(50)) {
        let mut zones: Vec<_> =
            ring.lister(6).list(place).iter().map(|&n| ring.node(n).zone.clone().unwrap()).collect();
        zones.sort();
        assert_eq!(zones, ["z0", "z0", "z1", "z1", "z2", "z2"]);
    }
}
