//! A table remembers its last changes, so that undoing one puts the slots back where they were.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::shares::Shares;
use crate::ring::layout::TableChange;
use crate::ring::{Definition, NOBODY, NodeIndex};

const MOST_CHANGES: usize = 32;
/// The changes together hold at most this many times the table's slots.
const MOST_TABLES: usize = 2;

/// The changes to remember once `table`, which is for `next`, has replaced that of `previous`.
pub fn changes_until(
    previous: &Definition,
    next: &Definition,
    table: &[NodeIndex],
    shares: &Shares,
) -> Vec<Arc<TableChange>> {
    let renumbered = previous.indexes_in(next);
    let lost = (0..).zip(previous.table.owners.iter().zip(table)).filter_map(|(slot, (&before, &after))| {
        let has_moved = before != NOBODY && (after == NOBODY || after != renumbered[usize::from(before)]);
        has_moved.then(|| (slot, &previous.nodes[usize::from(before)].id))
    });
    let newest = Some(by_node(lost)).filter(|change| !change.is_empty());
    let mut changes: Vec<_> = newest.into_iter().chain(previous.table.changes.iter().cloned()).collect();
    let slots_in = |changes: &[Arc<TableChange>]| {
        changes.iter().flat_map(|change| change.iter()).map(|(_, slots)| slots.len()).sum::<usize>()
    };
    while changes.len() > MOST_CHANGES || slots_in(&changes) > MOST_TABLES * table.len() {
        forget_one(&mut changes, table, next, shares);
    }
    changes
}

/// A table from a node's absence goes before an older one that has the node, which a long rolling
/// restart still has to return to. Otherwise the oldest goes.
fn forget_one(changes: &mut Vec<Arc<TableChange>>, present: &[NodeIndex], next: &Definition, shares: &Shares) {
    let mut rewind = Rewind::from(present, next, shares);
    let absences: Vec<usize> = changes.iter().map(|change| shares.left_out_by(rewind.undo(change))).collect();
    match absences.windows(2).rposition(|pair| pair[0] > pair[1]) {
        Some(newer) => {
            let both = changes[newer..][..2].iter().flat_map(|change| change.iter());
            let owners: BTreeMap<_, _> =
                both.flat_map(|(id, slots)| slots.iter().map(move |&slot| (slot, id))).collect();
            changes[newer] = by_node(owners);
            changes.remove(newer + 1);
        }
        None => drop(changes.pop()),
    }
}

/// Takes slots in ascending order, each with its former owner.
fn by_node<'a>(slots: impl IntoIterator<Item = (u32, &'a Arc<str>)>) -> Arc<TableChange> {
    let mut lost = BTreeMap::<_, Vec<u32>>::new();
    slots.into_iter().for_each(|(slot, id)| lost.entry(id).or_default().push(slot));
    Arc::new(lost.into_iter().map(|(id, slots)| (id.clone(), slots)).collect())
}

/// The remembered table to head for: the latest that meets the shares, or else the oldest of those
/// that have the most of the nodes. The newer ones hold slots on loan, and heading for them would drift.
pub fn table_to_return_to(
    changes: &[Arc<TableChange>],
    present: &[NodeIndex],
    next: &Definition,
    shares: &Shares,
) -> Option<Vec<NodeIndex>> {
    let mut rewind = Rewind::from(present, next, shares);
    let (mut best, mut fewest) = (None, shares.left_out_by(&rewind.held));
    for change in changes {
        let held = rewind.undo(change);
        let left_out = shares.left_out_by(held);
        if shares.are_met_by(held) {
            return Some(rewind.table);
        } else if left_out <= fewest {
            (best, fewest) = (Some(rewind.table.clone()), left_out);
        }
    }
    best
}

/// A table going back through its changes. It is numbered as the nodes of `next`, and a node that is gone is [`NOBODY`].
struct Rewind<'a> {
    next: &'a Definition,
    table: Vec<NodeIndex>,
    held: Vec<usize>,
}

impl<'a> Rewind<'a> {
    fn from(present: &[NodeIndex], next: &'a Definition, shares: &Shares) -> Rewind<'a> {
        Rewind { next, table: present.to_vec(), held: shares.count(present) }
    }

    /// Returns how many slots each node then held.
    fn undo(&mut self, change: &TableChange) -> &[usize] {
        for (id, slots) in change {
            let former = self.next.index_of(id);
            for &slot in slots {
                let later = std::mem::replace(&mut self.table[slot as usize], former);
                self.held.get_mut(usize::from(later)).into_iter().for_each(|count| *count -= 1);
                self.held.get_mut(usize::from(former)).into_iter().for_each(|count| *count += 1);
            }
        }
        &self.held
    }
}
