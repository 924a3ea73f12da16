//! The step from one definition to the next, in far fewer bytes than the definition.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::record::StoredNode;
use super::{Definition, Delta, NOBODY, Node, NodeDelta};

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
}

impl Edit {
    /// `None` if the placement or the order of the nodes changes, or too many nodes do.
    pub fn between(before: &Definition, after: &Definition) -> Option<Edit> {
        let keeps_order = || before.indexes_in(after).into_iter().filter(|&index| index != NOBODY).is_sorted();
        let delta = (before.placement == after.placement && keeps_order()).then(|| Delta::between(Some(before), after));
        let mut step = Step { copies: after.copies, removed: Vec::new(), written: Vec::new() };
        for change in delta.filter(|delta| delta.nodes.len() <= MOST_NODES)?.nodes {
            match change {
                NodeDelta::Removed(node) => step.removed.push(node.id.to_string()),
                _ => step.written.push((after.nodes.get_index_of(&change.node().id)?, change.node().into())),
            }
        }
        serde_json::value::to_raw_value(&step).ok().map(Edit)
    }

    /// `None` if the step does not fit `before`, or is from a later release.
    pub fn apply(&self, before: &Definition) -> Option<Definition> {
        let step: Step = serde_json::from_str(self.0.get()).ok()?;
        let mut after = Definition { copies: step.copies, ..before.clone() };
        for id in &step.removed {
            after.nodes.shift_remove(id.as_str())?;
        }
        for (index, node) in step.written {
            let (node, count) = (Arc::new(Node::from(node)), after.nodes.len());
            match after.nodes.get_mut(&node.id) {
                Some(present) => *present = node,
                None if index <= count => drop(after.nodes.shift_insert(index, node.id.clone(), node)),
                None => return None,
            }
        }
        (after.nodes.len() <= super::MAX_NODES).then(|| {
            after.deal_from(before);
            after
        })
    }

    /// Its length as JSON.
    pub fn bytes(&self) -> usize {
        self.0.get().len()
    }
}
