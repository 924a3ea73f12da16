//! A slot table that a caller gave, so that a `balanced` ring answers alike on any server.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Error;
use crate::ring::layout::SlotTable;
use crate::ring::{Definition, Node, NodeIndex};

#[derive(Clone, Debug)]
pub struct TableSpec {
    pub nodes: IndexSet<String>,
    /// Indexes into `nodes`. A few past the last slot are padding.
    pub owners: Arc<[NodeIndex]>,
}

/// The table that a ring's next one is dealt from.
pub(super) enum Start {
    Own,
    Given(Definition),
    /// It moves more keys than the change of nodes does.
    Remap(Definition),
}

impl TableSpec {
    /// Whether `ring` has exactly this table.
    pub fn is_that_of(&self, ring: &Definition) -> bool {
        let ids = self.owners.iter().map(|&owner| self.nodes.get_index(owner.into()).map(String::as_str));
        ids.zip(ring.slot_owner_ids()).all(|(given, own)| given == own)
    }

    pub(super) fn start(&self, current: Option<&Definition>, next: &Definition) -> Result<Start, Error> {
        let slots = next.placement.recipe().shape().slot_count();
        let Some(slots) = slots.filter(|&slots| (slots..slots + 8).contains(&self.owners.len())) else {
            return Err(crate::ring::Invalid(
                "table: it is for another algorithm or number of slots; leave it out".into(),
            )
            .into());
        };
        let node = |id: &String| next.nodes.get(id.as_str()).cloned().unwrap_or_else(|| Arc::new(Node::new(id)));
        let nodes = self.nodes.iter().map(node).map(|node| (node.id.clone(), node)).collect();
        let table = SlotTable { owners: self.owners[..slots].into(), changes: Vec::new() };
        let given = Definition { nodes, table, ..next.clone() };
        let Some(current) = current.filter(|current| current.table.owners.len() == slots) else {
            return Ok(Start::Given(given));
        };

        let dealt_from = |start: &Definition| {
            let mut dealt = next.clone();
            dealt.deal_from(start);
            dealt
        };
        let own = dealt_from(current);
        // If the nodes were edited since the table was written, the ring's own table moves the fewest keys.
        if own == given || dealt_from(&given) != given {
            return Ok(Start::Own);
        }
        let moved = |to: &Definition| current.slot_owner_ids().zip(to.slot_owner_ids()).filter(|(a, b)| a != b).count();
        // Several changes round differently from the same made at once.
        Ok(if moved(&given) <= moved(&own) * 101 / 100 { Start::Given(given) } else { Start::Remap(given) })
    }
}
