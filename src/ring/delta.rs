//! What differs between two definitions, and how to say so in a line.

use super::{Definition, NOBODY, Node, State};

pub struct Delta<'a> {
    /// `None` for a new ring.
    before: Option<&'a Definition>,
    after: &'a Definition,
    pub nodes: Vec<NodeDelta<'a>>,
}

#[derive(Clone, Copy)]
pub enum NodeDelta<'a> {
    Added(&'a Node),
    Removed(&'a Node),
    Changed { before: &'a Node, after: &'a Node },
}

impl<'a> NodeDelta<'a> {
    /// The node as it is now, or as it last was.
    pub fn node(self) -> &'a Node {
        let (Self::Added(node) | Self::Removed(node) | Self::Changed { after: node, .. }) = self;
        node
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Added(_) => "added",
            Self::Removed(_) => "removed",
            Self::Changed { before, after } => match (before.state(), after.state()) {
                (State::Up | State::Expired, State::Down) => "marked down",
                (State::Down, State::Up | State::Expired) => "marked up",
                (State::Up, State::Expired) => "expired",
                (State::Expired, State::Up) => "revived",
                _ if before.weight != after.weight => "reweighted",
                _ => "changed",
            },
        }
    }
}

impl<'a> Delta<'a> {
    pub fn between(before: Option<&'a Definition>, after: &'a Definition) -> Delta<'a> {
        let Some(before) = before else {
            return Delta { before, after, nodes: after.nodes.values().map(|node| NodeDelta::Added(node)).collect() };
        };
        let mut nodes = Vec::new();
        for (node, index) in after.nodes.values().zip(after.indexes_in(before)) {
            match before.nodes.get_index(index.into()) {
                None => nodes.push(NodeDelta::Added(node)),
                Some((_, old)) if std::sync::Arc::ptr_eq(old, node) || old == node => {}
                Some((_, old)) => nodes.push(NodeDelta::Changed { before: old, after: node }),
            }
        }
        let gone = before.nodes.values().zip(before.indexes_in(after)).filter(|&(_, index)| index == NOBODY);
        nodes.extend(gone.map(|(node, _)| NodeDelta::Removed(node)));
        Delta { before: Some(before), after, nodes }
    }

    /// Whether this is only nodes with a TTL coming and going, as they do by themselves.
    pub fn is_churn(&self) -> bool {
        self.nodes.iter().all(|delta| match *delta {
            NodeDelta::Added(node) | NodeDelta::Removed(node) => node.has_ttl(),
            NodeDelta::Changed { before, after } => before.has_ttl() && after.has_ttl() && before.down == after.down,
        })
    }

    /// Such as `added c, d; marked down a`.
    pub fn summary(&self) -> String {
        const NAMED: usize = 3;
        let Some(before) = self.before else {
            let (algorithm, count) = (self.after.placement.algorithm().name, self.nodes.len());
            return format!("created as {algorithm} with {count} node{}", if count == 1 { "" } else { "s" });
        };
        let mut parts = Vec::new();
        let settings = before.placement.differences(&self.after.placement);
        if !settings.is_empty() {
            parts.push(format!("changed {}", settings.join(", ")));
        }
        if before.copies != self.after.copies {
            parts.push(format!("set copies to {}", self.after.copies));
        }
        let mut by_verb = indexmap::IndexMap::<_, Vec<&str>>::new();
        for delta in &self.nodes {
            by_verb.entry(delta.verb()).or_default().push(&delta.node().id);
        }
        parts.extend(by_verb.into_iter().map(|(verb, ids)| match ids.len().checked_sub(NAMED) {
            Some(more @ 1..) => format!("{verb} {} and {more} more", ids[..NAMED].join(", ")),
            _ => format!("{verb} {}", ids.join(", ")),
        }));
        match parts.is_empty() {
            true if self.after.table.owners.is_empty() => "reordered nodes".to_owned(),
            true => "reassigned slots".to_owned(),
            false => parts.join("; "),
        }
    }
}
