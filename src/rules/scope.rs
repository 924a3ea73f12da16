use super::Error;
use crate::ring::{Node, Quoted};

/// Which nodes the author of a change may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    AllNodes,
    NodesWithTtl,
}

impl Scope {
    /// Whether a node may go from `before` to `after`.
    pub fn check(self, before: Option<&Node>, after: Option<&Node>) -> Result<(), Error> {
        if self == Scope::AllNodes {
            return Ok(());
        }
        if let Some(node) = before.into_iter().chain(after).find(|node| !node.has_ttl()) {
            let id = Quoted(&node.id);
            return Err(Error::OutOfScope(format!(
                "node {id} has no ttl_seconds; a member token touches only nodes that do"
            )));
        }
        // Removing it and registering again would undo it too.
        match before.filter(|before| before.down && !after.is_some_and(|after| after.down)) {
            Some(node) => Err(Error::OutOfScope(format!(
                "node {} is marked down, so a member token can neither mark it up nor remove it",
                Quoted(&node.id)
            ))),
            None => Ok(()),
        }
    }
}
