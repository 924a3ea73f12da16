use std::sync::Arc;

use super::*;

fn slots_held(ring: &Ring, id: &str) -> usize {
    let index = ring.definition().nodes.get_index_of(id);
    ring.definition().table.owners.iter().filter(|&&owner| Some(usize::from(owner)) == index).count()
}

fn replace(ring: &Ring, leaving: usize, id: String) -> Ring {
    let remove = vec![ring.node(leaving as NodeIndex).id.to_string()];
    changed(ring, &Change::Nodes { add: vec![NodeSpec::bare(id)], remove })
}

#[test]
fn the_busiest_of_a_hundred_equal_nodes_holds_within_a_five_hundredth_of_its_share() {
    assert!(create(using("balanced"), equal_nodes(100)).balance().max_load <= 1.002);
    assert!(create(using("ketama"), equal_nodes(100)).balance().max_load > 1.1);
}

#[test]
fn every_node_is_within_one_slot_of_its_share_and_a_change_moves_the_fewest_slots() {
    const SLOTS: usize = 1024;
    // Weights in tenths, so that the test can work in integers.
    let membership = prop::collection::btree_map(0..14usize, prop_oneof![0..40usize, 1..9000usize], 1..12);
    check(300, prop::collection::vec(membership, 4), |memberships| {
        let mut ring = create(using_with("balanced", "slots", &SLOTS.to_string()), Vec::new());
        for tenths in memberships.into_iter().filter(|tenths| tenths.values().any(|&weight| weight > 0)) {
            let nodes = tenths.iter().map(|(id, &weight)| weighted(id.to_string(), weight as f64 / 10.0));
            let next = changed(&ring, &listing(nodes.collect()));
            let total: usize = tenths.values().sum();

            // The most that can stay: each node's floor, and one more for as many as there are leftovers.
            let (mut can_stay, mut could_keep_one_more, mut leftover) = (0, 0, SLOTS);
            for (id, weight) in &tenths {
                let (floor, ceiling) = (SLOTS * weight / total, (SLOTS * weight).div_ceil(total));
                assert!((floor..=ceiling).contains(&slots_held(&next, &id.to_string())));
                let held = slots_held(&ring, &id.to_string());
                can_stay += held.min(floor);
                could_keep_one_more += usize::from(held > floor && ceiling > floor);
                leftover -= floor;
            }
            let moved = ring.diff(&next).moved * SLOTS as f64;
            assert_eq!(moved as usize, SLOTS - can_stay - could_keep_one_more.min(leftover));
            ring = next;
        }
    });
}

#[test]
fn three_copies_stay_even_after_two_hundred_replacements() {
    check(3, prop::collection::vec((0..100usize, any::<bool>()), 200).no_shrink(), |replacements| {
        let mut ring = create(using("balanced"), equal_nodes(100));
        for (round, (leaving, at_once)) in replacements.into_iter().enumerate() {
            let id = format!("new-{round}");
            ring = if at_once {
                replace(&ring, leaving, id)
            } else {
                let shrunk = changed(&ring, &Change::RemoveNode(ring.node(leaving as NodeIndex).id.to_string()));
                changed(&shrunk, &Change::PutNode { node: NodeSpec::bare(id), create_only: true })
            };
        }
        let (mut copies, mut lister) = ([0; 100], ring.lister(3));
        for slot in 0..65_536 {
            lister.list(Place::at(slot)).iter().for_each(|&node| copies[usize::from(node)] += 1);
        }
        let busiest = f64::from(*copies.iter().max().unwrap()) / (3.0 * 655.36);
        assert!(busiest <= 1.05, "{busiest}");
    });
}

#[test]
fn a_rollback_restores_the_table_and_a_down_node_keeps_its_slots() {
    let first = create(using("balanced"), equal_nodes(7));
    let rebuilt = changed(&create(using("balanced"), equal_nodes(9)), &listing(equal_nodes(7)));
    assert!(first.diff(&rebuilt).moved > 0.0, "the table depends on history");
    let restored = changed(&rebuilt, &Change::Restore(Arc::new(first.definition().clone())));
    assert!(points(&restored) == points(&first));

    let fields = NodeFields { down: Some(true), ..NodeFields::default() };
    let down = changed(&first, &Change::PatchNode { id: "cache-3".into(), fields });
    assert_eq!(down.definition().table.owners, first.definition().table.owners);
    assert!(first.diff(&down).transfers.iter().all(|transfer| transfer.from == Some(3)));
}

#[test]
fn nodes_that_leave_and_return_in_turn_get_their_own_slots_back() {
    for count in [5, 7, 100] {
        let first = create(using("balanced"), equal_nodes(count));
        let mut ring = changed(&first, &listing(equal_nodes(count)));
        for node in equal_nodes(count).into_iter().take(40) {
            let share = slots_held(&ring, &node.id) as f64 / 65_536.0;
            let without = changed(&ring, &Change::RemoveNode(node.id.clone()));
            let back = changed(&without, &Change::PutNode { node, create_only: true });
            assert_eq!([ring.diff(&without).moved, without.diff(&back).moved], [share; 2]);
            ring = back;
            assert_eq!(first.diff(&ring).moved, 0.0);
        }
    }
}

#[test]
fn a_rolling_restart_with_overlapping_absences_leaves_few_slots_astray() {
    for (count, away, most) in [(5, 2, 0.0), (20, 2, 0.0), (20, 5, 0.001), (100, 2, 0.03), (100, 25, 0.04)] {
        let first = create(using("balanced"), equal_nodes(count));
        let mut ring = changed(&first, &listing(equal_nodes(count)));
        for step in 0..count + away - 1 {
            if step < count {
                ring = changed(&ring, &Change::RemoveNode(format!("cache-{step}")));
            }
            if let Some(back) = (step + 1).checked_sub(away) {
                ring = changed(
                    &ring,
                    &Change::PutNode { node: NodeSpec::bare(format!("cache-{back}")), create_only: true },
                );
            }
        }
        let astray = first.diff(&ring).moved;
        assert!(astray <= most, "{count} nodes, {away} away: {astray}");
    }
}

#[test]
fn changes_undone_in_reverse_lead_back_to_each_earlier_table() {
    let step = (0..12usize, prop_oneof![Just(None), (1..4u8).prop_map(Some)]);
    check(100, prop::collection::vec(step, 1..4), |steps| {
        let mut weights: std::collections::BTreeMap<_, _> = (0..8).map(|id| (id, 1)).collect();
        let file = |weights: &std::collections::BTreeMap<usize, u8>| -> Vec<_> {
            weights.iter().map(|(id, &weight)| weighted(id.to_string(), weight.into())).collect()
        };
        let mut ring = create(using_with("balanced", "slots", "4096"), file(&weights));
        let mut earlier = Vec::new();
        for (id, weight) in steps {
            let before = file(&weights);
            match weight {
                Some(weight) => weights.insert(id, weight),
                None => weights.remove(&id),
            };
            let next = changed(&ring, &listing(file(&weights)));
            earlier.push((before, std::mem::replace(&mut ring, next)));
        }
        for (file, then) in earlier.into_iter().rev() {
            ring = changed(&ring, &listing(file));
            assert_eq!(then.diff(&ring).moved, 0.0);
        }
    });
}

/// Recorded from the first release. Replicas of different releases must deal alike.
#[test]
fn the_deal_never_changes() {
    let ring = create(using_with("balanced", "slots", "16"), equal_nodes(3));
    let grown = changed(&ring, &listing(equal_nodes(4)));
    let table = |ring: &Ring| ring.definition().table.owners.iter().map(u16::to_string).collect::<String>();
    assert_eq!([table(&ring), table(&grown)], ["1001012202101202", "1301012202301332"]);
}
