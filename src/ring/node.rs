use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::error::{Error, Quoted, require};
use super::limits::{MAX_META_BYTES, check_path_segment, check_text};

const MAX_WEIGHT: f64 = u32::MAX as f64;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The only field that is hashed.
    pub id: Arc<str>,
    /// `None` stands for the id.
    pub address: Option<String>,
    pub weight: f64,
    pub zone: Option<String>,
    pub meta: BTreeMap<String, String>,
    /// Set by an operator. Kept apart from `expired`, so that neither can undo the other.
    pub down: bool,
    /// Set when heartbeats stop.
    pub expired: bool,
    pub ttl_seconds: u32,
    pub forget_seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Up,
    Down,
    Expired,
}

impl State {
    pub const ALL: [State; 3] = [State::Up, State::Down, State::Expired];

    pub fn name(self) -> &'static str {
        match self {
            State::Up => "up",
            State::Down => "down",
            State::Expired => "expired",
        }
    }
}

/// A node as a caller describes it.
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
}

impl NodeSpec {
    pub fn bare(id: impl Into<String>) -> NodeSpec {
        NodeSpec { id: id.into(), fields: None }
    }
}

impl Node {
    pub fn new(id: &str) -> Node {
        Node {
            id: id.into(),
            address: None,
            weight: 1.0,
            zone: None,
            meta: BTreeMap::new(),
            down: false,
            expired: false,
            ttl_seconds: 0,
            forget_seconds: 0,
        }
    }

    pub fn address(&self) -> &str {
        self.address.as_deref().unwrap_or(&self.id)
    }

    pub fn state(&self) -> State {
        match (self.down, self.expired) {
            (true, _) => State::Down,
            (false, true) => State::Expired,
            (false, false) => State::Up,
        }
    }

    pub fn is_up(&self) -> bool {
        self.state() == State::Up
    }

    pub fn has_ttl(&self) -> bool {
        self.ttl_seconds > 0
    }

    pub fn outlived_ttl(&self, silence: Duration) -> bool {
        silence > Duration::from_secs(self.ttl_seconds.into())
    }

    /// What is left of a node when it is replaced: its state and its timers.
    pub(super) fn cleared(&self) -> Node {
        Node { address: None, weight: 1.0, zone: None, meta: BTreeMap::new(), id: self.id.clone(), ..*self }
    }

    /// Sets the given fields. An empty text clears its field.
    pub(super) fn with(mut self, fields: &NodeFields) -> Node {
        if let Some(address) = &fields.address {
            self.address = (!address.is_empty() && *address != *self.id).then(|| address.clone());
        }
        if let Some(zone) = &fields.zone {
            self.zone = (!zone.is_empty()).then(|| zone.clone());
        }
        if let Some(meta) = &fields.meta {
            self.meta = meta.clone();
        }
        // Adding zero turns -0 into 0.
        self.weight = fields.weight.unwrap_or(self.weight) + 0.0;
        self.down = fields.down.unwrap_or(self.down);
        self.ttl_seconds = fields.ttl_seconds.unwrap_or(self.ttl_seconds);
        self.forget_seconds = fields.forget_seconds.unwrap_or(self.forget_seconds);
        self.expired &= self.has_ttl();
        self
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_path_segment("node id", &self.id)?;
        let id = Quoted(&self.id);
        for (field, text) in [("address", &self.address), ("zone", &self.zone)] {
            if let Some(text) = text {
                check_text(&format!("node {id}: {field}"), text)?;
            }
        }
        require!(
            (0.0..=MAX_WEIGHT).contains(&self.weight),
            "node {id}: weight {:?} must be from 0 to {MAX_WEIGHT}",
            self.weight
        );
        require!(self.ttl_seconds != 1, "node {id}: ttl_seconds 1 is too short; give 2 or more, or 0 for no expiry");
        match self.meta_bytes() {
            0..=MAX_META_BYTES => Ok(()),
            bytes => Err(Error::OverLimit(format!("node {id}: meta is {bytes} bytes; the limit is {MAX_META_BYTES}"))),
        }
    }

    fn meta_bytes(&self) -> usize {
        self.meta.iter().map(|(name, value)| name.len() + value.len()).sum()
    }

    /// An estimate of the memory this node takes, with the copies kept ready for answers.
    pub(super) fn memory(&self) -> u64 {
        let text = self.id.len() + self.address().len() + self.zone.as_ref().map_or(0, String::len);
        let meta_map = if self.meta.is_empty() { 0 } else { 500 + 100 * self.meta.len() };
        (400 + 3 * text + 2 * self.meta_bytes() + meta_map) as u64
    }
}
