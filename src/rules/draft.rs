//! The one way from a definition to the next. Writes, previews, rollbacks and expiries all take it.

use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexSet;

use super::table::Start;
use super::{Change, Error, Limits, NodeSpec, Outcome, RingSpec, Scope, handoff, listing, node};
use crate::ring::{Definition, Mode, Node, Nodes, Quoted, Size, require};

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
    registered: Registered,
    /// It is to be the new side of a handoff, so a data ring's nodes do join and leave.
    is_new_side: bool,
}

/// The nodes with a TTL that were added or added again.
#[derive(Default)]
pub struct Registered {
    /// For each of these, it counts as a heartbeat.
    pub all: Vec<Arc<str>>,
    /// Those that had expired, and registered by themselves.
    pub returned: HashSet<Arc<str>>,
}

impl<'a> Draft<'a> {
    pub fn new(current: Option<&'a Definition>, limits: Limits, lapsed: &'a HashSet<String>) -> Draft<'a> {
        let next = current.cloned().unwrap_or_default();
        let size = current.map(Definition::size).unwrap_or_default();
        Draft {
            current,
            next,
            size,
            limits,
            restored: None,
            lapsed,
            registered: Registered::default(),
            is_new_side: false,
        }
    }

    pub(super) fn for_a_handoff(self) -> Draft<'a> {
        Draft { is_new_side: true, ..self }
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
                let node = self.unless_dead(fields.laid_over(self.node(id)?.clone()));
                self.edit(vec![node], &[], scope)
            }
            Change::RemoveNode(id) => {
                self.node(id)?;
                self.register(&[], std::slice::from_ref(id), scope)
            }
            Change::Revive(ids) => self.edit(self.with_expired(ids, false), &[], scope),
            Change::Eject(ids) => {
                let ejected: HashSet<&str> = ids.iter().map(String::as_str).collect();
                let mut nodes = self.next.nodes.keys().zip(self.next.answering());
                let leaves_one = self.next.is_data() || nodes.any(|(id, answers)| answers && !ejected.contains(&**id));
                self.edit(if leaves_one { self.with_expired(ids, true) } else { Vec::new() }, &[], scope)
            }
            Change::Lapse(silences) => {
                let verdict = silences.judge(&self.next);
                let expired = verdict.expire.iter().map(|node| Node { expired: true, ..Node::clone(node) }).collect();
                let forgotten: Vec<String> = verdict.forget.iter().map(|node| node.id.to_string()).collect();
                self.edit(expired, &forgotten, scope)
            }
            Change::Confirm => {
                self.next.is_unconfirmed = false;
                Ok(Outcome::default())
            }
        }
    }

    pub(super) fn take_registered(&mut self) -> Registered {
        std::mem::take(&mut self.registered)
    }

    /// The next definition, or `None` if it is the current one.
    pub fn finish(self) -> Option<Definition> {
        let mut next = self.next;
        if next.handoff.is_none() {
            next.deal_from(self.restored.as_deref().or(self.current).unwrap_or(&Definition::default()));
        }
        (Some(&next) != self.current).then_some(next)
    }

    fn node(&self, id: &str) -> Result<&Node, Error> {
        self.next.member(id).map(|node| &**node).ok_or_else(|| Error::NodeNotFound(id.to_owned()))
    }

    /// Those of the nodes that are still there and have a TTL.
    fn with_expired(&self, ids: &[String], expired: bool) -> Vec<Node> {
        let nodes = ids.iter().filter_map(|id| self.node(id).ok()).filter(|node| node.has_ttl());
        nodes.map(|node| Node { expired, ..node.clone() }).collect()
    }

    /// A node that died while marked down must not take keys when it is marked up.
    fn unless_dead(&self, mut node: Node) -> Node {
        let was_down = self.node(&node.id).is_ok_and(|old| old.down);
        node.expired |= was_down && !node.down && node.has_ttl() && self.lapsed.contains(&*node.id);
        node
    }

    fn define(&mut self, spec: &RingSpec, remap: bool) -> Result<Outcome, Error> {
        let placement = self.next.placement.with(&spec.placement)?;
        let remapped = placement.differences(&self.next.placement);
        if !remapped.is_empty() {
            placement.recipe().check_settings()?;
            self.limits.admit_placement(&placement)?;
        }
        let copies = spec.copies.unwrap_or(self.next.copies);
        require!(copies >= 1, "copies must be at least 1");
        let nodes = match &spec.nodes {
            Some(listed) => self.listed(listed)?,
            None => self.next.nodes.clone(),
        };
        let next = self.carried_over(Definition { placement, copies, nodes, ..Definition::default() }, spec.mode);
        if self.next.handoff.is_some() {
            return self.define_within_handoff(next);
        }
        let is_stored = |node: &Arc<Node>| remapped.is_empty() && self.next.nodes.get(&node.id) == Some(node);
        next.nodes.values().filter(|node| !is_stored(node)).try_for_each(|node| node::check(node, &next.placement))?;
        next.placement.recipe().check_weights(&mut next.weights())?;
        self.limits.admit(self.size, next.size())?;
        if self.current.is_some() && !remapped.is_empty() && !remap {
            return Err(Error::RemapRequired(remapped));
        }
        let start = spec.table.as_ref().map_or(Ok(Start::Own), |table| table.start(self.current, &next))?;
        let remaps_table = matches!(start, Start::Remap(_));
        match start {
            Start::Own => {}
            Start::Remap(_) if !remap => return Err(Error::OtherTable),
            Start::Given(given) | Start::Remap(given) => self.restored = Some(Arc::new(given)),
        }
        (self.size, self.next) = (next.size(), next);
        Ok(Outcome { remaps_table, ..Outcome::default() })
    }

    /// `next`, with what a whole definition leaves as it is: the pending nodes that it does not take, and by default the mode.
    fn carried_over(&self, mut next: Definition, mode: Option<Mode>) -> Definition {
        (next.pending, next.is_unconfirmed) = (self.next.pending.clone(), self.next.is_unconfirmed);
        next.pending.retain(|id, _| !next.nodes.contains_key(id));
        next.set_mode(mode.or(self.next.mode));
        next
    }

    /// The nodes once `listed` has replaced the list.
    fn listed(&self, listed: &[NodeSpec]) -> Result<Nodes, Error> {
        distinct(listed.iter().map(|spec| spec.id.as_str()))?;
        let written = |spec: &NodeSpec| self.shared(self.unless_dead(spec.listed(self.node(&spec.id).ok())));
        let is_taken = |spec: &&NodeSpec| {
            self.next.nodes.contains_key(spec.id.as_str()) || spec.fields.as_ref().is_none_or(|fields| !fields.pending)
        };
        let listed = listed.iter().filter(is_taken).map(written).map(|node| (node.id.clone(), node)).collect();
        Ok(listing::with_unlisted(listed, &self.next.nodes))
    }

    fn restore(&mut self, earlier: &Arc<Definition>) -> Result<Outcome, Error> {
        let mut next = Definition::clone(earlier);
        // A deleted ring's data is still where its handoff left it. Any other has moved on.
        next.handoff = next.handoff.filter(|_| self.current.is_none());
        for entry in next.nodes.values_mut() {
            // Whether a node is alive is a fact of the present, which no rollback changes.
            let mut node = Node::clone(entry);
            match self.node(&node.id) {
                Ok(now) if now.pending => {
                    (node.expired, node.address) = (now.expired && node.has_ttl(), now.address.clone())
                }
                Ok(now) if now.expired && !node.has_ttl() => {
                    (node.expired, node.ttl_seconds, node.checked) = (true, now.ttl_seconds, now.checked)
                }
                Ok(now) => node.expired = now.expired,
                // A deleted ring comes back as it was.
                Err(_) if self.current.is_none() => {}
                Err(_) => node.expired = node.has_ttl(),
            }
            *entry = self.shared(self.unless_dead(node));
        }
        // If the whole fleet has turned over since, removing today's nodes would be an outage.
        let has_one_up = |definition: &Definition| definition.nodes.values().any(|node| node.is_up());
        if has_one_up(earlier) && !has_one_up(&next) && !self.next.is_data() {
            let fits = |node: &&Arc<Node>| node.has_ttl() && node.is_up() && earlier.placement.check_node(node).is_ok();
            for node in self.next.nodes.values().filter(fits) {
                next.nodes.entry(node.id.clone()).or_insert_with(|| node.clone());
            }
        }
        match self.current {
            Some(_) => next = self.carried_over(next, None),
            None => next.is_unconfirmed = next.is_data(),
        }
        if self.next.handoff.is_some() {
            return self.define_within_handoff(next);
        }
        self.limits.admit(self.size, next.size())?;
        (self.size, self.next, self.restored) = (next.size(), next, Some(earlier.clone()));
        Ok(Outcome::default())
    }

    /// On a data ring, a node that registers is only pending, and a holder that leaves only expires.
    fn register(&mut self, add: &[NodeSpec], remove: &[String], scope: Scope) -> Result<Outcome, Error> {
        let keeps_holders = self.next.is_data() && !self.is_new_side;
        let (mut nodes, mut returned) = (Vec::new(), Vec::new());
        for spec in add {
            let present = self.node(&spec.id).ok();
            let is_by_itself = spec.gives_ttl() || scope == Scope::NodesWithTtl;
            returned.extend(present.filter(|old| old.expired && is_by_itself).map(|old| old.id.clone()));
            let is_pending = keeps_holders && is_by_itself && present.is_none_or(|old| old.pending);
            nodes.push(match present {
                Some(old) if old.pending && !is_pending => spec.taking_in(old),
                _ => Node { pending: is_pending, ..spec.added(present) },
            });
        }
        let beating: Vec<_> = nodes.iter().filter(|node| node.has_ttl()).map(|node| node.id.clone()).collect();
        let only_expires = |id: &String| keeps_holders && self.node(id).is_ok_and(|old| old.has_ttl() && !old.pending);
        let (expiring, remove): (Vec<_>, Vec<_>) =
            IndexSet::<_>::from_iter(remove).into_iter().cloned().partition(only_expires);
        nodes.extend(self.with_expired(&expiring, true));
        let outcome = self.edit(nodes, &remove, scope)?;
        self.registered.all.extend(beating);
        self.registered.returned.extend(returned);
        Ok(outcome)
    }

    /// Checks everything first and then changes the nodes, at a cost that follows the size of the edit.
    fn edit(&mut self, write: Vec<Node>, remove: &[String], scope: Scope) -> Result<Outcome, Error> {
        let written_ids = distinct(write.iter().map(|node| &*node.id))?;
        if self.next.handoff.is_some() {
            return self.edit_within_handoff(&write, remove, scope);
        }
        let (mut outcome, mut size, mut leaving) = (Outcome::default(), self.size, HashSet::default());
        for id in remove {
            leaving.insert(id.as_str());
            require!(!written_ids.contains(id.as_str()), "node {} is in both add and remove; keep one", Quoted(id));
            let Some(old) = self.next.member(id) else {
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
            node::check(node, &self.next.placement)?;
            size = size - old.map(|old| self.next.size_of(old)).unwrap_or_default() + self.next.size_of(node);
        }
        let stays = |node: &&Arc<Node>| !leaving.contains(&*node.id) && !written_ids.contains(&*node.id);
        let weights = || {
            let placed = write.iter().filter(|node| !node.pending).map(|node| node.weight);
            self.next.nodes.values().filter(stays).map(|node| node.weight).chain(placed)
        };
        self.next.placement.recipe().check_weights(&mut weights())?;
        size = size - self.next.shared_size(self.next.weights()) + self.next.shared_size(weights());
        self.limits.admit(self.size, size)?;

        self.size = size;
        match outcome.removed.as_slice() {
            [] => {}
            [only] => drop(self.next.nodes.shift_remove(&only.id)),
            _ => self.next.nodes.retain(|id, _| !leaving.contains(&**id)),
        }
        self.next.pending.retain(|id, _| !leaving.contains(&**id));
        for node in write {
            let node = self.shared(node);
            if !node.pending {
                self.next.pending.shift_remove(&node.id);
            }
            let list = if node.pending { &mut self.next.pending } else { &mut self.next.nodes };
            if list.insert(node.id.clone(), node.clone()).is_none() {
                outcome.added.push(node);
            }
        }
        Ok(outcome)
    }

    /// A whole definition is taken only if it places every key as the side that is read does.
    fn define_within_handoff(&mut self, given: Definition) -> Result<Outcome, Error> {
        let read = &self.next;
        let has_same_nodes = match read.placement.recipe().shape().depends_on_order() {
            true => given.nodes.keys().eq(read.nodes.keys()),
            false => given.nodes.len() == read.nodes.len() && given.nodes.keys().all(|id| read.nodes.contains_key(id)),
        };
        if !has_same_nodes
            || given.placement != read.placement
            || (given.copies, given.mode) != (read.copies, read.mode)
        {
            return Err(Error::HandoffUnderWay);
        }
        let changed = given.nodes.values().filter(|node| read.nodes.get(&node.id) != Some(node));
        self.edit_within_handoff(&Vec::from_iter(changed.map(|node| Node::clone(node))), &[], Scope::AllNodes)
    }

    /// Only pending nodes can come and go.
    fn edit_within_handoff(&mut self, write: &[Node], remove: &[String], scope: Scope) -> Result<Outcome, Error> {
        let (mut next, mut outcome) = (self.next.clone(), Outcome::default());
        for id in remove {
            match next.pending.shift_remove(id.as_str()) {
                Some(old) => scope.check(Some(&old), None).map(|()| outcome.removed.push(old))?,
                None if self.node(id).is_ok() => return Err(Error::HandoffUnderWay),
                None => outcome.missing.push(id.clone()),
            }
        }
        for node in write {
            scope.check(self.node(&node.id).ok(), Some(node))?;
            if node.pending {
                node::check(node, &next.placement)?;
                let node = Arc::new(node.clone());
                outcome.added.extend(next.pending.insert(node.id.clone(), node.clone()).is_none().then_some(node));
            } else {
                handoff::check_stays(&next, node)?;
                node::check_fields(node)?;
                handoff::write_to_both_sides(&mut next, node);
            }
        }
        self.limits.admit(self.size, next.size())?;
        (self.size, self.next) = (next.size(), next);
        Ok(outcome)
    }

    /// Reuses the present node if it is equal, so that versions share it.
    fn shared(&self, node: Node) -> Arc<Node> {
        self.next.nodes.get(&node.id).filter(|old| ***old == node).cloned().unwrap_or_else(|| Arc::new(node))
    }
}

fn distinct<'a>(ids: impl Iterator<Item = &'a str>) -> Result<HashSet<&'a str>, Error> {
    let mut seen = HashSet::default();
    for id in ids {
        require!(seen.insert(id), "node id {} is a duplicate; list each node once", Quoted(id));
    }
    Ok(seen)
}
