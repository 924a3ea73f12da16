//! The one way from a definition to the next. Writes, previews, rollbacks and expiries all take it.

use std::sync::Arc;

use foldhash::HashSet;

use super::algorithm::balanced;
use super::error::{Error, Quoted, require};
use super::limits::Size;
use super::{Definition, Limits, Node, NodeFields, NodeSpec, Nodes, Settings, Silences};

#[derive(Clone, Debug)]
pub enum Change {
    /// Sets the fields of the ring that are given.
    Define {
        spec: RingSpec,
        remap: bool,
    },
    /// Returns to an earlier definition.
    Restore(Arc<Definition>),
    Nodes {
        add: Vec<NodeSpec>,
        remove: Vec<String>,
    },
    PutNode {
        node: NodeSpec,
        create_only: bool,
    },
    PatchNode {
        id: String,
        fields: NodeFields,
    },
    RemoveNode(String),
    /// Brings back a node that sent a heartbeat.
    Revive(String),
    /// Expires and forgets nodes that did not.
    Lapse(Silences),
}

impl Change {
    /// The nodes that a change names, or `None` if it is about the ring as a whole.
    pub fn named_nodes(&self) -> Option<Vec<&str>> {
        match self {
            Self::Define { .. } | Self::Restore(_) | Self::Lapse(_) => None,
            Self::Nodes { add, remove } => {
                Some(add.iter().map(|node| &node.id).chain(remove).map(String::as_str).collect())
            }
            Self::PutNode { node: NodeSpec { id, .. }, .. }
            | Self::PatchNode { id, .. }
            | Self::RemoveNode(id)
            | Self::Revive(id) => Some(vec![id]),
        }
    }
}

/// The fields of a ring that a caller gave.
#[derive(Clone, Debug, Default)]
pub struct RingSpec {
    pub settings: Settings,
    pub copies: Option<u32>,
    pub nodes: Option<Vec<NodeSpec>>,
}

/// Which nodes the author of a change may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    AllNodes,
    NodesWithTtl,
}

/// What became of the nodes that a change named.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub added: Vec<Arc<Node>>,
    pub removed: Vec<Arc<Node>>,
    /// Ids to remove that the ring did not have.
    pub missing: Vec<String>,
}

/// A definition being changed. A change that fails leaves it as it was, so that many can share one.
pub struct Draft<'a> {
    current: Option<&'a Definition>,
    next: Definition,
    size: Size,
    limits: Limits,
    /// The definition whose slot table the next one starts from, if not the current one.
    restored: Option<Arc<Definition>>,
    /// Nodes whose heartbeats have stopped, whether or not they are marked so.
    lapsed: &'a HashSet<String>,
    registered: Vec<Arc<str>>,
}

impl<'a> Draft<'a> {
    pub fn new(current: Option<&'a Definition>, limits: Limits, lapsed: &'a HashSet<String>) -> Draft<'a> {
        let next = current.cloned().unwrap_or_default();
        let size = current.map(Definition::size).unwrap_or_default();
        Draft { current, next, size, limits, restored: None, lapsed, registered: Vec::new() }
    }

    pub fn apply(&mut self, change: &Change, scope: Scope) -> Result<Outcome, Error> {
        match change {
            Change::Define { spec, remap } => self.define(spec, *remap),
            Change::Restore(earlier) => self.restore(earlier),
            Change::Nodes { add, remove } => self.register(add, remove, scope),
            Change::PutNode { node, create_only: true } if self.node(&node.id).is_ok() => {
                Err(Error::NodeExists(node.id.clone()))
            }
            Change::PutNode { node, .. } => self.register(std::slice::from_ref(node), &[], scope),
            Change::PatchNode { id, fields } => {
                let node = self.unless_dead(self.node(id)?.clone().with(fields));
                self.edit(vec![node], &[], scope)
            }
            Change::RemoveNode(id) => {
                self.node(id)?;
                self.edit(Vec::new(), std::slice::from_ref(id), scope)
            }
            Change::Revive(id) => {
                let node = Node { expired: false, ..self.node(id)?.clone() };
                self.edit(vec![node], &[], scope)
            }
            Change::Lapse(silences) => {
                let verdict = silences.judge(&self.next);
                let expired = verdict.expire.iter().map(|node| Node { expired: true, ..Node::clone(node) }).collect();
                let forgotten: Vec<String> = verdict.forget.iter().map(|node| node.id.to_string()).collect();
                self.edit(expired, &forgotten, scope)
            }
        }
    }

    /// The ids of the nodes with a TTL that registered, which counts as a heartbeat.
    pub fn registered(&self) -> &[Arc<str>] {
        &self.registered
    }

    /// The next definition, or `None` if it is the current one.
    pub fn finish(self) -> Option<Definition> {
        let mut next = self.next;
        next.slot_owners = match (next.placement.slots, self.restored.as_deref().or(self.current)) {
            (None, _) => Arc::default(),
            (Some(_), Some(base)) => balanced::deal(base, &next).into(),
            (Some(_), None) => balanced::deal(&Definition::default(), &next).into(),
        };
        (Some(&next) != self.current).then_some(next)
    }

    fn node(&self, id: &str) -> Result<&Node, Error> {
        self.next.nodes.get(id).map(|node| &**node).ok_or_else(|| Error::NodeNotFound(id.to_owned()))
    }

    /// The node that results from writing `spec` in full.
    fn replaced(&self, spec: &NodeSpec) -> Node {
        let base = self.node(&spec.id).map_or_else(|_| Node::new(&spec.id), Node::cleared);
        match &spec.fields {
            Some(fields) => base.with(fields),
            None => base,
        }
    }

    /// A node that died while marked down must not take keys when it is marked up.
    fn unless_dead(&self, mut node: Node) -> Node {
        let was_down = self.node(&node.id).is_ok_and(|old| old.down);
        node.expired |= was_down && !node.down && node.has_ttl() && self.lapsed.contains(&*node.id);
        node
    }

    fn define(&mut self, spec: &RingSpec, remap: bool) -> Result<Outcome, Error> {
        let placement = self.next.placement.with(&spec.settings)?;
        let remapped = placement.differences(&self.next.placement);
        if let Some(points) = spec.settings.points.filter(|&points| u64::from(points) > self.limits.points)
            && !remapped.is_empty()
        {
            return Err(Error::OverLimit(format!(
                "points {points} is over the limit of {} a ring",
                self.limits.points
            )));
        }
        let copies = spec.copies.unwrap_or(self.next.copies);
        require!(copies >= 1, "copies must be at least 1");
        let nodes = match &spec.nodes {
            Some(listed) => self.listed_and_self_registered(listed)?,
            None => self.next.nodes.clone(),
        };
        let next = Definition { placement, copies, nodes, slot_owners: Arc::default() };
        next.nodes.values().try_for_each(|node| next.placement.recipe().check_node(node))?;
        self.limits.admit(self.size, next.size())?;
        if self.current.is_some() && !remapped.is_empty() && !remap {
            return Err(Error::RemapRequired(remapped.join(" and ")));
        }
        (self.size, self.next) = (next.size(), next);
        Ok(Outcome::default())
    }

    /// Unlisted nodes with a TTL stay, and in their places, so that sending a list again changes nothing.
    fn listed_and_self_registered(&self, listed: &[NodeSpec]) -> Result<Nodes, Error> {
        let listed_ids = distinct(listed.iter().map(|spec| spec.id.as_str()))?;
        let mut incoming = listed.iter().map(|spec| self.unless_dead(self.replaced(spec)));
        let mut nodes = Nodes::default();
        let mut keep = |node: Node| node.check().map(|()| nodes.insert(node.id.clone(), self.shared(node)));
        for old in self.next.nodes.values() {
            if listed_ids.contains(&*old.id) {
                // Its place goes to the next listed node that had one.
                for node in incoming.by_ref() {
                    let had_a_place = self.node(&node.id).is_ok();
                    keep(node)?;
                    if had_a_place {
                        break;
                    }
                }
            } else if old.has_ttl() {
                keep(Node::clone(old))?;
            }
        }
        incoming.try_for_each(|node| keep(node).map(drop))?;
        Ok(nodes)
    }

    fn restore(&mut self, earlier: &Arc<Definition>) -> Result<Outcome, Error> {
        let mut next = Definition::clone(earlier);
        for entry in next.nodes.values_mut() {
            // Whether a node is alive is a fact of the present, which no rollback changes.
            let mut node = Node::clone(entry);
            match self.node(&node.id) {
                Ok(now) if now.expired && !node.has_ttl() => (node.expired, node.ttl_seconds) = (true, now.ttl_seconds),
                Ok(now) => node.expired = now.expired,
                Err(_) => node.expired = node.has_ttl(),
            }
            *entry = self.shared(self.unless_dead(node));
        }
        // If the whole fleet has turned over since, removing today's nodes would be an outage.
        let has_one_up = |definition: &Definition| definition.nodes.values().any(|node| node.is_up());
        if has_one_up(earlier) && !has_one_up(&next) {
            let fits = |node: &&Arc<Node>| {
                node.has_ttl() && node.is_up() && earlier.placement.recipe().check_node(node).is_ok()
            };
            for node in self.next.nodes.values().filter(fits) {
                next.nodes.entry(node.id.clone()).or_insert_with(|| node.clone());
            }
        }
        self.limits.admit(self.size, next.size())?;
        (self.size, self.next, self.restored) = (next.size(), next, Some(earlier.clone()));
        Ok(Outcome::default())
    }

    fn register(&mut self, add: &[NodeSpec], remove: &[String], scope: Scope) -> Result<Outcome, Error> {
        let written = |spec: &NodeSpec| match (self.node(&spec.id), &spec.fields) {
            (Ok(present), None) => Node { expired: false, ..present.clone() },
            _ => Node { expired: false, ..self.replaced(spec) },
        };
        let nodes: Vec<Node> = add.iter().map(written).collect();
        let beating: Vec<_> = nodes.iter().filter(|node| node.has_ttl()).map(|node| node.id.clone()).collect();
        let outcome = self.edit(nodes, remove, scope)?;
        self.registered.extend(beating);
        Ok(outcome)
    }

    /// Checks everything first and then changes the nodes, at a cost that follows the size of the edit.
    fn edit(&mut self, write: Vec<Node>, remove: &[String], scope: Scope) -> Result<Outcome, Error> {
        let written_ids = distinct(write.iter().map(|node| &*node.id))?;
        let (mut outcome, mut size, mut leaving) = (Outcome::default(), self.size, HashSet::default());
        for id in remove.iter().filter(|id| leaving.insert(id.as_str())) {
            require!(!written_ids.contains(id.as_str()), "node {} is in both add and remove; keep one", Quoted(id));
            let Some(old) = self.next.nodes.get(id.as_str()) else {
                outcome.missing.push(id.clone());
                continue;
            };
            scope.check(Some(old), None)?;
            size = size - self.next.size_of(old);
            outcome.removed.push(old.clone());
        }
        for node in &write {
            let old = self.node(&node.id).ok();
            scope.check(old, Some(node))?;
            node.check()?;
            self.next.placement.recipe().check_node(node)?;
            size = size - old.map(|old| self.next.size_of(old)).unwrap_or_default() + self.next.size_of(node);
        }
        self.limits.admit(self.size, size)?;

        self.size = size;
        match outcome.removed.as_slice() {
            [] => {}
            [only] => drop(self.next.nodes.shift_remove(&only.id)),
            _ => self.next.nodes.retain(|id, _| !leaving.contains(&**id)),
        }
        for node in write {
            let node = self.shared(node);
            if self.next.nodes.insert(node.id.clone(), node.clone()).is_none() {
                outcome.added.push(node);
            }
        }
        Ok(outcome)
    }

    /// Reuses the present node if it is equal, so that versions share it.
    fn shared(&self, node: Node) -> Arc<Node> {
        self.next.nodes.get(&node.id).filter(|old| ***old == node).cloned().unwrap_or_else(|| Arc::new(node))
    }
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

fn distinct<'a>(ids: impl Iterator<Item = &'a str>) -> Result<HashSet<&'a str>, Error> {
    let mut seen = HashSet::default();
    for id in ids {
        require!(seen.insert(id), "node id {} is a duplicate; list each node once", Quoted(id));
    }
    Ok(seen)
}
