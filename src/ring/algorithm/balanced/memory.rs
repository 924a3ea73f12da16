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
pub fn changes_until(previous: &Definition, next: &Definition, table: &[NodeIndex]) -> Vec<Arc<TableChange>> {
    let renumbered = previous.indexes_in(next);
    let mut lost = BTreeMap::<_, Vec<u32>>::new();
    for (slot, (&before, &after)) in (0..).zip(previous.table.owners.iter().zip(table)) {
        if before != NOBODY && (after == NOBODY || after != renumbered[usize::from(before)]) {
            lost.entry(&previous.nodes[usize::from(before)].id).or_default().push(slot);
        }
    }
    let newest: TableChange = lost.into_iter().map(|(id, slots)| (id.clone(), slots)).collect();
    let changes = (!newest.is_empty()).then(|| Arc::new(newest)).into_iter().chain(previous.table.changes.iter().cloned());
    let mut remembered = 0;
    let fits = |change: &Arc<TableChange>| {
        remembered += change.iter().map(|(_, slots)| slots.len()).sum::<usize>();
        remembered <= MOST_TABLES * table.len()
    };
    changes.take(MOST_CHANGES).take_while(fits).collect()
}

/// The remembered table that comes closest to the shares, if it is closer than `present`.
/// Both are numbered as the nodes of `next`, and a node that is gone is [`NOBODY`].
pub fn closest_table(
    changes: &[Arc<TableChange>],
    present: &[NodeIndex],
    next: &Definition,
    shares: &Shares,
) -> Option<Vec<NodeIndex>> {
    let distance = |held: &[usize]| (!shares.are_met_by(held), shares.shortfall(held));
    let (mut table, mut held) = (present.to_vec(), shares.count(present));
    let (mut closest, mut least) = (None, distance(&held));
    for change in changes {
        if shares.are_met_by(&held) {
            break;
        }
        for (id, slots) in change.iter() {
            let former = next.index_of(id);
            for &slot in slots {
                let later = std::mem::replace(&mut table[slot as usize], former);
                held.get_mut(usize::from(later)).into_iter().for_each(|count| *count -= 1);
                held.get_mut(usize::from(former)).into_iter().for_each(|count| *count += 1);
            }
        }
        if distance(&held) < least {
            (closest, least) = (Some(table.clone()), distance(&held));
        }
    }
    closest
}
