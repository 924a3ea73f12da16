//! A node as a caller describes it, and what it may hold.

use std::collections::BTreeMap;

use super::Error;
use super::text::{check_path_segment, check_text};
use crate::ring::{Node, Placement, Quoted, require};

pub const MAX_META_BYTES: usize = 1024;
const MAX_WEIGHT: f64 = u32::MAX as f64;

#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub id: String,
    /// `None` for a bare id.
    pub fields: Option<NodeFields>,
}

/// The fields that a caller gave.
#[derive(Clone, Debug, Default)]
pub struct NodeFields {
    pub address: Option<String>,
    pub weight: Option<f64>,
    pub zone: Option<String>,
    pub meta: Option<BTreeMap<String, String>>,
    pub down: Option<bool>,
    pub ttl_seconds: Option<u32>,
    pub forget_seconds: Option<u32>,
    pub checked: Option<bool>,
    /// Heeded only in a ring's list, where it marks a node that is there because the ring was read and sent back.
    pub self_registered: bool,
    /// The same for a node that is pending. The list then passes over it.
    pub pending: bool,
}

impl NodeSpec {
    pub fn bare(id: impl Into<String>) -> NodeSpec {
        NodeSpec { id: id.into(), fields: None }
    }

    /// The node as a ring's list makes it.
    pub(super) fn listed(&self, present: Option<&Node>) -> Node {
        let node = match present {
            Some(pending) if pending.pending => self.taking_in(pending),
            _ => self.replacing(present),
        };
        let is_marked = self.fields.as_ref().is_some_and(|fields| fields.self_registered);
        Node { self_registered: is_marked && node.has_ttl(), ..node }
    }

    /// The node as adding it makes it. One with a TTL is registering, and keeps what it leaves out,
    /// which an operator may have set.
    pub(super) fn added(&self, present: Option<&Node>) -> Node {
        let replaced = self.replacing(present);
        let node = match (present, &self.fields) {
            (None, _) => Node { self_registered: replaced.has_ttl(), ..replaced },
            (Some(present), None) => present.clone(),
            (Some(present), Some(fields)) if replaced.has_ttl() => fields.laid_over(present.clone()),
            (Some(_), Some(_)) => replaced,
        };
        Node { expired: false, ..node }
    }

    /// A pending node as a holder: as it registered, but for the fields that are given.
    pub(super) fn taking_in(&self, pending: &Node) -> Node {
        self.laid_over(Node { pending: false, ..pending.clone() })
    }

    /// Whether it has the form of a node's own registration.
    pub(super) fn gives_ttl(&self) -> bool {
        self.fields.as_ref().is_some_and(|fields| fields.ttl_seconds > Some(0))
    }

    /// The node that this describes in full. Of a `present` one, only its state and timers are kept.
    fn replacing(&self, present: Option<&Node>) -> Node {
        self.laid_over(match present {
            Some(old) => {
                Node { address: None, weight: 1.0, zone: None, meta: BTreeMap::new(), id: old.id.clone(), ..*old }
            }
            None => Node::new(&self.id),
        })
    }

    fn laid_over(&self, base: Node) -> Node {
        match &self.fields {
            Some(fields) => fields.laid_over(base),
            None => base,
        }
    }
}

impl NodeFields {
    /// `node` with these fields set. An empty text clears its field.
    pub(super) fn laid_over(&self, mut node: Node) -> Node {
        if let Some(address) = &self.address {
            node.address = (!address.is_empty() && *address != *node.id).then(|| address.clone());
        }
        if let Some(zone) = &self.zone {
            node.zone = (!zone.is_empty()).then(|| zone.clone());
        }
        if let Some(meta) = &self.meta {
            node.meta = meta.clone();
        }
        // Adding zero turns -0 into 0.
        node.weight = self.weight.unwrap_or(node.weight) + 0.0;
        node.down = self.down.unwrap_or(node.down);
        node.ttl_seconds = self.ttl_seconds.unwrap_or(node.ttl_seconds);
        node.forget_seconds = self.forget_seconds.unwrap_or(node.forget_seconds);
        node.checked = self.checked.unwrap_or(node.checked) && node.has_ttl();
        node.expired &= node.has_ttl();
        node.self_registered &= node.has_ttl();
        node
    }
}

pub fn check(node: &Node, placement: &Placement) -> Result<(), Error> {
    check_fields(node)?;
    Ok(placement.check_node(node)?)
}

/// What holds under any algorithm.
pub fn check_fields(node: &Node) -> Result<(), Error> {
    check_path_segment("node id", &node.id)?;
    let id = Quoted(&node.id);
    for (field, text) in [("address", &node.address), ("zone", &node.zone)] {
        if let Some(text) = text {
            check_text(&format!("node {id}: {field}"), text)?;
        }
    }
    let weight = node.weight;
    require!((0.0..=MAX_WEIGHT).contains(&weight), "node {id}: weight {weight:?} must be from 0 to {MAX_WEIGHT}");
    require!(node.ttl_seconds != 1, "node {id}: ttl_seconds 1 is too short; give 2 or more, or 0 for no expiry");
    match node.meta_bytes() {
        0..=MAX_META_BYTES => Ok(()),
        bytes => Err(Error::OverLimit(format!("node {id}: meta is {bytes} bytes; the limit is {MAX_META_BYTES}"))),
    }
}
