use std::sync::Arc;

use super::*;

#[test]
fn a_changed_circle_equals_one_built_from_nothing() {
    check(300, any_memberships(5), |(settings, lists)| {
        let mut ring = create(settings, Vec::new());
        for nodes in lists {
            let mut changes = vec![listing(nodes.clone())];
            for node in nodes.iter().take(3) {
                let toggle = |down| Change::PatchNode {
                    id: node.id.clone(),
                    fields: NodeFields { down: Some(down), ..NodeFields::default() },
                };
                let add = Change::PutNode { node: node.clone(), create_only: true };
                changes.extend([toggle(true), toggle(false), Change::RemoveNode(node.id.clone()), add]);
            }
            for change in changes {
                ring = changed(&ring, &change);
                let fresh = Ring::build(ring.definition().clone(), None);
                assert!(points(&ring) == points(&fresh), "after {change:?}");
                let mut owners = cycle(&ring).owners().to_vec();
                owners.sort_unstable();
                owners.dedup();
                assert_eq!(ring.answering_count(), owners.len());
            }
        }
    });
}

#[test]
fn adding_removing_or_marking_down_a_node_moves_only_its_keys() {
    let keys = keys(500);
    let recounts = ["libmemcached", "libmemcached-consistent", "twemproxy", "balanced", "envoy"];
    let rings = any_ring()
        .prop_filter("", move |(settings, nodes)| !nodes.is_empty() && !recounts.contains(&name_of(settings)));
    check(200, rings, |(settings, nodes)| {
        let id = nodes[nodes.len() / 2].id.clone();
        let keeps_ties = name_of(&settings) == "nginx";
        let with = create(settings, nodes);
        if keeps_ties && !with.definition().nodes[id.as_str()].is_up() {
            // Under nginx a down node still shadows the points it ties with.
            return;
        }
        let down = Change::PatchNode { id: id.clone(), fields: NodeFields { down: Some(true), ..Default::default() } };
        for without in [changed(&with, &Change::RemoveNode(id.clone())), changed(&with, &down)] {
            for (before, after) in owner_ids(&with, &keys).into_iter().zip(owner_ids(&without, &keys)) {
                assert_ne!(after, Some(id.as_str()));
                assert!(before == after || before == Some(id.as_str()), "{before:?} -> {after:?}");
            }
        }
    });
}

#[test]
fn the_same_members_change_nothing_and_order_counts_only_where_it_breaks_ties() {
    check(200, any_ring(), |(settings, nodes)| {
        let ordered = !["ketama", "twemproxy", "balanced"].contains(&name_of(&settings));
        let ring = create(settings.clone(), nodes.clone());
        assert!(try_change(Some(ring.definition()), &listing(nodes.clone())).unwrap().is_none());

        let reversed: Vec<_> = nodes.iter().rev().cloned().collect();
        let next = try_change(Some(ring.definition()), &listing(reversed.clone())).unwrap();
        assert_eq!(next.is_some(), ordered && nodes.len() > 1);
        if !ordered {
            assert_eq!(ring.diff(&create(settings, reversed)).moved, 0.0);
        }
    });
}

#[test]
fn the_default_algorithm_keeps_id_and_counter_apart() {
    let ring = create(PlacementSpec::default(), vec![NodeSpec::bare("s1:1"), NodeSpec::bare("s1:11")]);
    assert!(cycle(&ring).positions().windows(2).all(|pair| pair[0] < pair[1]));
}

#[test]
fn a_failed_change_leaves_the_draft_as_it_was() {
    let ring = create(PlacementSpec::default(), equal_nodes(3));
    let lapsed = Default::default();
    let mut draft = Draft::new(Some(ring.definition()), Limits::default(), &lapsed);
    let half_valid =
        Change::Nodes { add: vec![NodeSpec::bare("x"), weighted("y", -1.0)], remove: vec!["cache-0".into()] };
    assert!(matches!(draft.apply(&half_valid, Scope::AllNodes), Err(Error::Invalid(_))));
    assert!(draft.finish().is_none());
}

#[test]
fn a_ring_over_a_limit_may_shrink_but_not_grow() {
    let ring = create(PlacementSpec::default(), equal_nodes(10));
    let lapsed = Default::default();
    let tight = [
        Limits { nodes: 2, ..Limits::default() },
        Limits { points: 100, ..Limits::default() },
        Limits { memory: 100, ..Limits::default() },
    ];
    for limits in tight {
        let mut draft = Draft::new(Some(ring.definition()), limits, &lapsed);
        assert!(matches!(
            draft.apply(&listing(equal_nodes(11)), Scope::AllNodes),
            Err(Error::OverLimit(_) | Error::OverMemory { .. })
        ));
        draft.apply(&Change::RemoveNode("cache-0".into()), Scope::AllNodes).unwrap();
        draft.apply(&listing(equal_nodes(8)), Scope::AllNodes).unwrap();
    }
}

#[test]
fn a_self_registered_node_keeps_its_place_and_no_definition_revives_it() {
    let beating = NodeSpec { id: "t".into(), fields: Some(NodeFields { ttl_seconds: Some(5), ..Default::default() }) };
    let joining = Change::Nodes { add: vec![beating.clone(), NodeSpec::bare("b")], remove: Vec::new() };
    let alive = changed(&create(using("dubbo"), vec![NodeSpec::bare("a")]), &joining);
    let file = listing(vec![NodeSpec::bare("a"), NodeSpec::bare("b")]);
    assert!(try_change(Some(alive.definition()), &file).unwrap().is_none());

    let long = std::time::Duration::from_secs(60);
    let dead = changed(
        &alive,
        &Change::Lapse(Silences {
            nodes: vec![Silence { node: "t".into(), age: long, listened: long, lost_a_replica: false }],
            since_blackout: long,
        }),
    );
    let forgotten = changed(&dead, &Change::RemoveNode("t".into()));
    let rollback = Change::Restore(Arc::new(alive.definition().clone()));
    for ring in [changed(&dead, &listing(vec![beating])), changed(&dead, &rollback), changed(&forgotten, &rollback)] {
        assert_eq!(ring.definition().nodes["t"].state(), State::Expired);
    }
    assert_eq!(changed(&dead, &Change::Revive(vec!["t".into()])).definition(), alive.definition());
}

#[test]
fn a_rollback_keeps_todays_fleet_if_none_of_the_old_one_is_alive() {
    let beating =
        |id: &str| NodeSpec { id: id.into(), fields: Some(NodeFields { ttl_seconds: Some(5), ..Default::default() }) };
    let old = create(using("balanced"), vec![beating("old")]);
    let new = changed(&old, &Change::Nodes { add: vec![beating("new")], remove: vec!["old".into()] });
    let rolled_back = changed(&new, &Change::Restore(Arc::new(old.definition().clone())));
    assert_eq!(owner_ids(&rolled_back, &keys(1)), [Some("new")]);
}
