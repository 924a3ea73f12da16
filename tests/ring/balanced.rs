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
    let without = changed(&first, &Change::RemoveNode("cache-3".into()));
    let rebuilt = changed(&changed(&without, &listing(equal_nodes(9))), &listing(equal_nodes(7)));
    assert!(first.diff(&rebuilt).moved > 0.0, "the table depends on history");
    let restored = changed(&rebuilt, &Change::Restore(Arc::new(first.definition().clone())));
    assert!(points(&restored) == points(&first));

    let fields = NodeFields { down: Some(true), ..NodeFields::default() };
    let down = changed(&first, &Change::PatchNode { id: "cache-3".into(), fields });
    assert_eq!(down.definition().table.owners, first.definition().table.owners);
    assert!(first.diff(&down).transfers.iter().all(|transfer| transfer.from == Some(3)));
}

/// Recorded from the first release. Replicas of different releases must deal alike.
#[test]
fn the_deal_never_changes() {
    let ring = create(using_with("balanced", "slots", "16"), equal_nodes(3));
    let grown = changed(&ring, &listing(equal_nodes(4)));
    let table = |ring: &Ring| ring.definition().table.owners.iter().map(u16::to_string).collect::<String>();
    assert_eq!([table(&ring), table(&grown)], ["1001012202101202", "1301012202301332"]);
}
