use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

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
    /// It joined with a TTL, and not through the ring's list, so a list that leaves it out does not remove it.
    pub self_registered: bool,
    /// A checker speaks for it. Silence may then be the checker's, so only its word expires the node.
    pub checked: bool,
    /// It is among a data ring's `pending`, and not its `nodes`.
    pub pending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Up,
    Down,
    Expired,
    Pending,
}

impl State {
    pub const ALL: [State; 4] = [State::Up, State::Down, State::Expired, State::Pending];

    pub fn name(self) -> &'static str {
        match self {
            State::Up => "up",
            State::Down => "down",
            State::Expired => "expired",
            State::Pending => "pending",
        }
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
            self_registered: false,
            checked: false,
            pending: false,
        }
    }

    pub fn address(&self) -> &str {
        self.address.as_deref().unwrap_or(&self.id)
    }

    pub fn state(&self) -> State {
        match (self.down, self.expired) {
            (true, _) => State::Down,
            (false, true) => State::Expired,
            (false, false) if self.pending => State::Pending,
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
        silence > self.ttl()
    }

    pub fn ttl(&self) -> Duration {
        Duration::from_secs(self.ttl_seconds.into())
    }

    /// The length of all its labels' names and values.
    pub fn meta_bytes(&self) -> usize {
        self.meta.iter().map(|(name, value)| name.len() + value.len()).sum()
    }
}
