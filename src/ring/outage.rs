//! A data ring while some of its nodes are out.
//!
//! Its layout is built as if they were up, so that no outage moves a key. They are taken out of each list afterwards.

use std::borrow::Cow;

use super::{Definition, Invalid, NodeIndex, Ring, State, require};

#[derive(Debug)]
pub(super) struct Outage {
    /// What the layout is built from.
    pub all_up: Definition,
    states: Vec<State>,
    copies: usize,
}

impl Outage {
    /// `None` for a cache, and while every node is up.
    pub fn of(definition: &Definition) -> Option<Box<Outage>> {
        let Cow::Owned(all_up) = definition.is_data().then(|| definition.as_if_all_up())? else { return None };
        let states = definition.nodes.values().map(|node| node.state()).collect();
        Some(Box::new(Outage { all_up, states, copies: definition.copies as usize }))
    }

    #[inline]
    pub fn state(&self, node: NodeIndex) -> State {
        self.states[usize::from(node)]
    }

    pub fn has_down(&self) -> bool {
        self.states.contains(&State::Down)
    }

    /// The state of those of a key's holders that are read: the expired ones only if none is up.
    #[inline]
    pub fn state_to_read(&self, holders: &[NodeIndex]) -> State {
        if holders.iter().any(|&node| self.state(node) == State::Up) { State::Up } else { State::Expired }
    }

    /// Leaves the holders that are read, and then the further nodes that are up. A key with no holder gets none.
    pub fn keep_answers(&self, list: &mut Vec<NodeIndex>) {
        let holders = &list[..self.copies.min(list.len())];
        let read = self.state_to_read(holders);
        let has_holder = holders.iter().any(|&node| self.state(node) == read);
        let mut wanted = std::iter::repeat_n(read, holders.len());
        list.retain(|&node| has_holder && self.state(node) == wanted.next().unwrap_or(State::Up));
    }
}

impl Ring {
    /// The ring for a router that has one node for each key, and that passes a node over only by leaving it out.
    ///
    /// A data ring keeps its expired nodes. It fails if leaving out those that are down would move a key off its holders.
    pub fn for_a_proxy(&self) -> Result<Cow<'_, Definition>, Invalid> {
        let Some(outage) = &self.outage else { return Ok(Cow::Borrowed(&self.definition)) };
        let routed = self.definition.with_nodes_up(|node| !node.down);
        if outage.has_down() {
            let diff = self.diff(&Ring::build(Definition { mode: None, ..Definition::clone(&routed) }, Some(self)));
            require!(
                diff.moved == 0.0 && !diff.sampled,
                "it holds data, and without the nodes that are down a proxy would send keys to nodes that do not hold \
                 them; bring those nodes up or remove them, by a handoff"
            );
        }
        Ok(routed)
    }
}
