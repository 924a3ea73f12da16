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
        // Removing a down node and registering it again would mark it up too.
        let is_down = |node: Option<&Node>| node.is_some_and(|node| node.down);
        match before.or(after).filter(|_| is_down(before) != is_down(after)) {
            Some(node) => Err(Error::OutOfScope(format!(
                "node {}: a member token can neither mark a node down or up, nor remove one that is down",
                Quoted(&node.id)
            ))),
            None => Ok(()),
        }
    }
}
