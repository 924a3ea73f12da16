//! What a handoff does to a definition, and the holders that it gives.

use std::sync::Arc;

use ringway::catalog::Snapshot;
use ringway::rules::handoff::{Direction, Step, begin};

use crate::*;

pub fn stepped(ring: &Definition, direction: Direction) -> Definition {
    Step { from: ring.phase().unwrap(), direction }.take(ring, true).unwrap()
}

/// Built from the stored form, and from another version's layouts.
fn snapshot(ring: &Definition, related: Option<&Snapshot>) -> Arc<Snapshot> {
    let snapshot = Snapshot::decode("r".into(), &Record::encode(1, 1, ring).unwrap(), related).unwrap();
    assert_eq!(snapshot.definition(), ring);
    snapshot
}

fn lists(ring: &Definition, keys: &[String]) -> Vec<Vec<Arc<str>>> {
    let ring = Ring::build(ring.clone(), None);
    let mut holders = ring.holders();
    ring.places(keys)
        .map(|place| holders.list(place).iter().map(|&node| ring.node(node).id.clone()).collect())
        .collect()
}

#[test]
fn each_phase_reads_one_side_and_writes_the_sides_it_should_across_any_change() {
    check(150, (any_ring(), any_ring(), 1..4u32, 1..4u32), |(old, new, old_copies, new_copies)| {
        let side = |(settings, nodes), copies| Definition { copies, ..create(settings, nodes).definition().clone() };
        let (old, new, keys) = (side(old, old_copies), side(new, new_copies), keys(70));
        let Ok(copying) = begin(&old, new.clone(), 5) else { return assert!(!new.answering().contains(&true)) };
        let switched = stepped(&copying, Direction::Advance);
        let (cleaning, aborted) = (stepped(&switched, Direction::Advance), stepped(&copying, Direction::Back));
        assert_eq!([&cleaning, &aborted].map(|ring| stepped(ring, Direction::Advance)), [new.clone(), old.clone()]);

        let (old, new, mut last) = (lists(&old, &keys), lists(&new, &keys), None);
        for (ring, read, also) in
            [(copying, &old, &new), (switched, &new, &old), (cleaning, &new, &new), (aborted, &old, &old)]
        {
            let (snapshot, mut batch) = (snapshot(&ring, last.as_deref()), Vec::new());
            snapshot
                .for_holders_of(&keys, |holders| {
                    batch.push(holders.cloned());
                    Ok::<_, ()>(())
                })
                .unwrap();
            for (number, key) in keys.iter().enumerate() {
                let holders = snapshot.holders_of(key.as_bytes());
                assert_eq!((&batch[number], holders.is_none()), (&holders, read[number].is_empty()));
                let Some(holders) = holders else { continue };
                let (write, count) = (holders.write(), holders.read().len());
                let ids = Vec::from_iter(write.iter().map(|&node| snapshot.member(node).id.clone()));
                let expected = indexmap::IndexSet::<_>::from_iter(read[number].iter().chain(&also[number]).cloned());
                assert_eq!((ids, count), (Vec::from_iter(expected), read[number].len()));
            }
            last = Some(snapshot);
        }
    });
}

#[test]
fn states_and_addresses_reach_both_sides_and_the_feed_and_nothing_else_changes() {
    let old = create(using_with("balanced", "slots", "64"), equal_nodes(3));
    let change =
        Change::Nodes { add: vec![weighted("cache-0", 2.0), NodeSpec::bare("new")], remove: vec!["cache-2".into()] };
    let new = changed(&old, &change);
    let mut ring = begin(old.definition(), new.definition().clone(), 5).unwrap();
    let patch = |id: &str, fields| Change::PatchNode { id: id.into(), fields };
    let moved = NodeFields { address: Some("elsewhere".into()), down: Some(true), ..NodeFields::default() };
    for id in ["cache-0", "cache-2", "new"] {
        let next = try_change(Some(&ring), &patch(id, moved.clone())).unwrap().unwrap();
        let edited = Edit::between(&ring, &next).map(|edit| edit.apply(&ring).unwrap());
        assert_eq!(edited.as_ref(), Some(&next));
        ring = next;
    }
    let shown = |side: &Definition| {
        Vec::from_iter(side.nodes.values().map(|node| (node.down, node.address().to_owned(), node.weight)))
    };
    let (untouched, touched) = ((false, "cache-1".to_owned(), 1.0), |weight| (true, "elsewhere".to_owned(), weight));
    assert_eq!(shown(&ring), [touched(1.0), untouched.clone(), touched(1.0)]);
    assert_eq!(shown(ring.other_side().unwrap()), [touched(2.0), untouched, touched(1.0)]);
    assert_eq!(
        [&ring, ring.other_side().unwrap()].map(|side| &side.table.owners),
        [&old, &new].map(|side| &side.definition().table.owners)
    );

    for change in [
        Change::Nodes { add: vec![NodeSpec::bare("late")], remove: Vec::new() },
        Change::RemoveNode("new".into()),
        patch("cache-1", NodeFields { weight: Some(3.0), ..NodeFields::default() }),
        patch("cache-1", NodeFields { zone: Some("east".into()), ..NodeFields::default() }),
        Change::Define { spec: RingSpec { copies: Some(2), ..RingSpec::default() }, remap: false },
        Change::Define { spec: RingSpec { placement: using("ketama"), ..RingSpec::default() }, remap: true },
        listing(equal_nodes(2)),
        Change::Restore(Arc::new(new.definition().clone())),
    ] {
        assert_eq!(try_change(Some(&ring), &change), Err(Error::HandoffUnderWay), "{change:?}");
    }
}
