//! What differs between two definitions, and how to say so in a line.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use super::password::{HIDDEN, names_a_password};
use super::{Definition, NOBODY, Node, Quoted, without_password};

/// How many nodes a summary names for each verb, and how many it gives the changed fields of.
const NAMED: usize = 3;
const DETAILED: usize = 10;

/// One field's values before and after. `None` is for no value.
#[derive(Debug, PartialEq, Eq)]
pub struct FieldChange {
    pub field: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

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

    /// Each field that differs. A label is `meta.NAME`.
    pub fn fields(self) -> Vec<FieldChange> {
        let Self::Changed { before, after } = self else { return Vec::new() };
        let fields: [(&str, Reader<Node>); 8] = [
            ("state", |node| Some(node.state().name().to_owned())),
            ("address", |node| Some(node.address().to_owned())),
            ("weight", |node| Some(node.weight.to_string())),
            ("zone", |node| node.zone.clone()),
            ("ttl_seconds", |node| Some(node.ttl_seconds.to_string())),
            ("forget_seconds", |node| Some(node.forget_seconds.to_string())),
            ("self_registered", |node| Some(node.self_registered.to_string())),
            ("checked", |node| Some(node.checked.to_string())),
        ];
        let labels: BTreeSet<_> = before.meta.keys().chain(after.meta.keys()).collect();
        let label =
            |name: &String| FieldChange::of(format!("meta.{name}"), before, after, |node| node.meta.get(name).cloned());
        let fields = fields.into_iter().map(|(field, read)| FieldChange::of(field, before, after, read));
        fields.chain(labels.into_iter().map(label)).flatten().collect()
    }

    /// What happened to the node as a whole, if anything did.
    fn verb(self) -> Option<&'static str> {
        match self {
            Self::Added(node) if node.pending => Some("listed as pending"),
            Self::Added(_) => Some("added"),
            Self::Removed(_) => Some("removed"),
            Self::Changed { before, after } => match () {
                _ if before.pending && !after.pending => Some("added"),
                _ if before.down != after.down => Some(if after.down { "marked down" } else { "marked up" }),
                _ if before.expired == after.expired => None,
                _ => Some(if after.expired { "expired" } else { "revived" }),
            },
        }
    }
}

type Reader<T> = fn(&T) -> Option<String>;

impl FieldChange {
    fn of<T>(
        field: impl Into<String>,
        before: &T,
        after: &T,
        read: impl Fn(&T) -> Option<String>,
    ) -> Option<FieldChange> {
        let (from, to) = (read(before), read(after));
        (from != to).then(|| FieldChange { field: field.into(), from, to })
    }
}

/// Fit for a log: on one line, and with no password.
impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |text: &str| match text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.is_empty() {
            true => text.to_owned(),
            false => Quoted(text).to_string(),
        };
        let value = |value: &Option<String>| match value {
            None => "(none)".to_owned(),
            Some(_) if names_a_password(&self.field) => HIDDEN.to_owned(),
            Some(text) => plain(&without_password(text)),
        };
        write!(f, "{} from {} to {}", plain(&self.field), value(&self.from), value(&self.to))
    }
}

impl<'a> Delta<'a> {
    /// It covers the side that is read, the pending nodes, and changes to the nodes that only the other side has.
    pub fn between(before: Option<&'a Definition>, after: &'a Definition) -> Delta<'a> {
        let Some(before) = before else {
            return Delta { before, after, nodes: after.nodes.values().map(|node| NodeDelta::Added(node)).collect() };
        };
        let aside = |node: &'a Arc<Node>| match before.member(&node.id) {
            Some(old) if old == node || before.nodes.contains_key(&node.id) => None,
            Some(old) => Some(NodeDelta::Changed { before: old, after: node }),
            None => node.pending.then_some(NodeDelta::Added(node)),
        };
        let mut nodes = Delta::of_one_side(before, after);
        nodes.extend(after.others_only().chain(after.pending.values()).filter_map(aside));
        let gone = before.pending.values().filter(|node| after.member(&node.id).is_none());
        nodes.extend(gone.map(|node| NodeDelta::Removed(node)));
        Delta { before: Some(before), after, nodes }
    }

    pub(super) fn of_one_side(before: &'a Definition, after: &'a Definition) -> Vec<NodeDelta<'a>> {
        let mut nodes = Vec::new();
        for (node, index) in after.nodes.values().zip(after.indexes_in(before)) {
            match before.nodes.get_index(index.into()) {
                None => nodes.push(NodeDelta::Added(node)),
                Some((_, old)) if Arc::ptr_eq(old, node) || old == node => {}
                Some((_, old)) => nodes.push(NodeDelta::Changed { before: old, after: node }),
            }
        }
        let gone = before.nodes.values().zip(before.indexes_in(after)).filter(|&(_, index)| index == NOBODY);
        nodes.extend(gone.map(|(node, _)| NodeDelta::Removed(node)));
        nodes
    }

    /// Whether this is only nodes with a TTL coming and going, as they do by themselves.
    pub fn is_churn(&self) -> bool {
        self.nodes.iter().all(|delta| match *delta {
            NodeDelta::Added(node) | NodeDelta::Removed(node) => node.has_ttl(),
            NodeDelta::Changed { before, after } => {
                before.has_ttl() && after.has_ttl() && (before.down, before.pending) == (after.down, after.pending)
            }
        })
    }

    /// Each of the ring's own fields that differs.
    pub fn fields(&self) -> Vec<FieldChange> {
        let (Some(before), after) = (self.before, self.after) else { return Vec::new() };
        let mut names = before.placement.differences(&after.placement);
        if names == ["algorithm"] {
            let settings = [before, after].map(|side| side.placement.settings().0.keys().copied());
            names.extend(
                settings.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().chain(["hash_tag", "proxy"]),
            );
        }
        let read = |name: &str, side @ Definition { placement, copies, .. }: &Definition| match name {
            "handoff" => side.phase().map(|phase| phase.to_string()),
            "mode" => side.mode.map(|mode| mode.name().to_owned()),
            "unconfirmed" => Some(side.is_unconfirmed.to_string()),
            "algorithm" => Some(placement.algorithm().name.to_owned()),
            "hash_tag" => placement.hash_tag.map(|tag| tag.to_string()),
            "proxy" => (!placement.proxy.is_empty()).then(|| placement.proxy.to_string()),
            "copies" => Some(copies.to_string()),
            setting => placement.settings().0.get(setting).map(ToString::to_string),
        };
        let change = |name| FieldChange::of(name, before, after, |side| read(name, side));
        names.into_iter().chain(["copies", "mode", "unconfirmed", "handoff"]).filter_map(change).collect()
    }

    /// The first two nodes that have changed places, if the algorithm goes by their order.
    pub fn reordering(&self) -> Option<FieldChange> {
        let before = self.before.filter(|_| self.after.placement.recipe().shape().depends_on_order())?;
        let staying = self.after.nodes.keys().zip(self.after.indexes_in(before)).filter(|&(_, index)| index != NOBODY);
        let ((first, _), (second, _)) =
            staying.clone().zip(staying.skip(1)).find(|(first, second)| first.1 > second.1)?;
        let order = |first, second| Some(format!("{first} before {second}"));
        Some(FieldChange { field: "order".to_owned(), from: order(second, first), to: order(first, second) })
    }

    /// Such as `added c, d; marked down a; changed b: weight from 1 to 2`. It shows no password.
    pub fn summary(&self) -> String {
        if self.before.is_none() {
            let (algorithm, count) = (self.after.placement.algorithm().name, self.nodes.len());
            return format!("created as {algorithm} with {count} node{}", if count == 1 { "" } else { "s" });
        }
        let list = |changes: Vec<FieldChange>| {
            let shown: Vec<_> =
                changes.iter().filter(|change| change.field != "state").map(ToString::to_string).collect();
            (!shown.is_empty()).then(|| shown.join(", "))
        };
        let mut parts = Vec::from_iter(list(self.fields()).map(|fields| format!("changed {fields}")));

        let mut by_verb = IndexMap::<_, Vec<&str>>::new();
        for (verb, delta) in self.nodes.iter().filter_map(|delta| Some((delta.verb()?, delta))) {
            by_verb.entry(verb).or_default().push(&delta.node().id);
        }
        parts.extend(by_verb.into_iter().map(|(verb, ids)| {
            let named = ids.iter().take(NAMED).map(|id| without_password(id)).collect::<Vec<_>>().join(", ");
            match ids.len().saturating_sub(NAMED) {
                0 => format!("{verb} {named}"),
                more => format!("{verb} {named} and {more} more"),
            }
        }));

        let detail = |delta: &NodeDelta| {
            Some(format!("changed {}: {}", without_password(&delta.node().id), list(delta.fields())?))
        };
        let mut details = self.nodes.iter().filter_map(detail);
        parts.extend(details.by_ref().take(DETAILED));
        parts.extend(Some(details.count()).filter(|&more| more > 0).map(|more| format!("changed {more} more")));
        parts.extend(self.reordering().map(|_| "reordered nodes".to_owned()));
        if parts.is_empty() { "reassigned slots".to_owned() } else { parts.join("; ") }
    }
}
