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

impl TableSpec {
    /// What to deal the slots of `next` from, unless that is best left to be `current`.
    pub(super) fn start(
        &self,
        current: Option<&Definition>,
        next: &Definition,
        remap: bool,
    ) -> Result<Option<Definition>, Error> {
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
            return Ok(Some(given));
        };

        let is_dealt_from = |start: &Definition| {
            let mut dealt = next.clone();
            dealt.deal_from(start);
            dealt == given
        };
        // If the nodes were edited since the table was written, the ring's own table moves the fewest keys.
        if is_dealt_from(current) || !is_dealt_from(&given) {
            return Ok(None);
        }
        if remap { Ok(Some(given)) } else { Err(Error::RemapRequired(vec!["table"])) }
    }
}
