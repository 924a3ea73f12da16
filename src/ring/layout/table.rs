//! Equal slots, each with its owner. A key's slot is the top bits of its 32-bit hash.

use std::sync::Arc;

use super::cycle::{Cycle, Index, SPACE};
use crate::ring::{Definition, NodeIndex};

/// The owners of a ring's slots, as they are stored.
#[derive(Clone, Debug, Default)]
pub struct SlotTable {
    pub owners: Arc<[NodeIndex]>,
    /// The table's last changes, newest first. They decide no answer, only how later tables are dealt.
    pub changes: Vec<Arc<TableChange>>,
}

/// Each node that gave up slots in one change, with those slots in ascending order.
pub type TableChange = Vec<(Arc<str>, Vec<u32>)>;

/// Its points are the slots whose owners are up.
#[derive(Debug)]
pub struct Table {
    slot_bits: u32,
    /// `None` if every slot is a point.
    gaps: Option<Gaps>,
}

#[derive(Debug)]
struct Gaps {
    /// For each slot, the first point at or after it.
    point_of_slot: Vec<u32>,
    slot_of_point: Vec<u32>,
}

pub fn build(definition: &Definition) -> Cycle {
    let slots = &definition.table.owners;
    let up: Vec<bool> = definition.nodes.values().map(|node| node.is_up()).collect();
    let answers = |owner: NodeIndex| up.get(usize::from(owner)) == Some(&true);
    let owners: Vec<NodeIndex> = slots.iter().copied().filter(|&owner| answers(owner)).collect();
    let gaps = (owners.len() < slots.len()).then(|| {
        let (mut point_of_slot, mut slot_of_point) =
            (Vec::with_capacity(slots.len()), Vec::with_capacity(owners.len()));
        for (slot, &owner) in (0..).zip(slots.iter()) {
            point_of_slot.push(if slot_of_point.len() < owners.len() { slot_of_point.len() as u32 } else { 0 });
            slot_of_point.extend(answers(owner).then_some(slot));
        }
        Gaps { point_of_slot, slot_of_point }
    });
    let mut point_counts = vec![0; up.len()];
    owners.iter().for_each(|&owner| point_counts[usize::from(owner)] += 1);
    let slot_bits = slots.len().checked_ilog2().unwrap_or(0);
    Cycle::new(definition, Index::Table(Table { slot_bits, gaps }), owners, &point_counts)
}

impl Table {
    #[inline]
    pub fn start(&self, position: u64, _owners: &[NodeIndex]) -> u32 {
        let slot = (position >> (32 - self.slot_bits)) as u32;
        self.gaps.as_ref().map_or(slot, |gaps| gaps.point_of_slot[slot as usize])
    }

    pub fn starts(&self, positions: &[u64]) -> Vec<u32> {
        positions.iter().map(|&position| self.start(position, &[])).collect()
    }

    #[inline]
    pub fn end(&self, point: usize) -> u64 {
        let slot = self.gaps.as_ref().map_or(point as u64, |gaps| gaps.slot_of_point[point].into());
        (slot + 1) * (SPACE >> self.slot_bits)
    }

    pub fn positions(&self) -> Vec<u32> {
        let count = self.gaps.as_ref().map_or(1 << self.slot_bits, |gaps| gaps.slot_of_point.len());
        (0..count).map(|point| (self.end(point) / (SPACE >> 32) - 1) as u32).collect()
    }

    pub fn skips_exact_hit(&self) -> bool {
        false
    }
}
