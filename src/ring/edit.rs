//! The step from one definition to the next, in far fewer bytes than the definition.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::record::{StoredNode, nodes_from};
use super::{Definition, Delta, MAX_NODES, NOBODY, Node, NodeDelta};

/// A larger step is not worth telling apart from a whole definition.
const MOST_NODES: usize = 1000;

/// A step, as JSON. It holds no slot table, since whoever applies it deals the table again. That
/// nearly always gives the same one, and the version's digest shows when it does not.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Edit(Box<RawValue>);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Step<'a> {
    copies: u32,
    removed: Vec<String>,
    /// The nodes that are new or different, each with its index, in ascending order.
    #[serde(borrow)]
    written: Vec<(usize, StoredNode<'a>)>,
    /// The step of the other side of a handoff.
    #[serde(default, borrow, skip_serializing_if = "Option::is_none")]
    other: Option<Box<Step<'a>>>,
    /// All the pending nodes, if any of them has changed.
    #[serde(default, borrow, skip_serializing_if = "Option::is_none")]
    pending: Option<Vec<StoredNode<'a>>>,
}

impl Edit {
    /// `None` if the placement, the order of the nodes, the mode or the phase changes, or too many nodes do.
    pub fn between(before: &Definition, after: &Definition) -> Option<Edit> {
        serde_json::value::to_raw_value(&Step::between(before, after)?).ok().map(Edit)
    }

    /// `None` if the step does not fit `before`, or is from a later release.
    pub fn apply(&self, before: &Definition) -> Option<Definition> {
        let mut after = before.clone();
        serde_json::from_str::<Step>(self.0.get()).ok()?.apply(&mut after)?;
        // No slot moves during a handoff.
        if after.handoff.is_none() {
            after.deal_from(before);
        }
        after.is_whole().then_some(after)
    }

    /// Its length as JSON.
    pub fn bytes(&self) -> usize {
        self.0.get().len()
    }
}

impl<'a> Step<'a> {
    fn between(before: &'a Definition, after: &'a Definition) -> Option<Step<'a>> {
        let other = match (&before.handoff, &after.handoff) {
            (None, None) => None,
            (Some(old), Some(new))
                if (old.phase, old.reads_new, old.settle_seconds, old.stored_outage)
                    == (new.phase, new.reads_new, new.settle_seconds, new.stored_outage) =>
            {
                Some(Box::new(Step::between(&old.other, &new.other)?))
            }
            _ => return None,
        };
        let keeps_order = || before.indexes_in(after).into_iter().filter(|&index| index != NOBODY).is_sorted();
        let keeps_mode = (before.mode, before.is_unconfirmed) == (after.mode, after.is_unconfirmed);
        let fits = keeps_mode && before.placement == after.placement && keeps_order();
        let changes = fits.then(|| Delta::of_one_side(before, after))?;
        let pending = (!before.pending.iter().eq(&after.pending))
            .then(|| Vec::from_iter(after.pending.values().map(|node| StoredNode::from(&**node))));
        if changes.len() + pending.as_ref().map_or(0, Vec::len) > MOST_NODES {
            return None;
        }
        let mut step = Step { copies: after.copies, removed: Vec::new(), written: Vec::new(), other, pending };
        for change in changes {
            match change {
                NodeDelta::Removed(node) => step.removed.push(node.id.to_string()),
                _ => step.written.push((after.nodes.get_index_of(&change.node().id)?, change.node().into())),
            }
        }
        Some(step)
    }

    fn apply(self, side: &mut Definition) -> Option<()> {
        side.copies = self.copies;
        if let Some(pending) = self.pending {
            side.pending = nodes_from(pending, true);
        }
        for id in &self.removed {
            side.nodes.shift_remove(id.as_str())?;
        }
        for (index, node) in self.written {
            let (node, count) = (Arc::new(Node::from(node)), side.nodes.len());
            match side.nodes.get_mut(&node.id) {
                Some(present) => *present = node,
                None if index <= count && count < MAX_NODES => {
                    drop(side.nodes.shift_insert(index, node.id.clone(), node))
                }
                None => return None,
            }
        }
        self.other.map_or(Some(()), |step| step.apply(&mut side.handoff.as_mut()?.other))
    }
}
