use std::ops::{Add, Sub};

use super::error::{Error, Quoted, require};

/// The most nodes that a [`super::NodeIndex`] can tell apart.
pub const MAX_NODES: usize = super::NOBODY as usize;
pub(super) const MAX_TEXT_BYTES: usize = 255;
pub const MAX_META_BYTES: usize = 1024;

/// How large a change may make one ring.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub nodes: u64,
    pub points: u64,
    /// The memory that all rings may take together.
    pub memory: u64,
    /// The part of `memory` that other rings hold.
    pub memory_elsewhere: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { nodes: 10_000, points: 8_000_000, memory: 512 << 20, memory_elsewhere: 0 }
    }
}

impl Limits {
    /// Refuses growth past a limit. A ring that is already past one may stay so, or shrink.
    pub(super) fn admit(&self, before: Size, after: Size) -> Result<(), Error> {
        let nodes = self.nodes.min(MAX_NODES as u64);
        let room = self.memory.saturating_sub(self.memory_elsewhere);
        let problem = if after.nodes > before.nodes.max(nodes) {
            format!("the ring would have {} nodes; the limit is {nodes}", after.nodes)
        } else if after.points > before.points.max(self.points) {
            format!(
                "the ring would have {} points; the limit is {}: lower `points` or the weights",
                after.points, self.points
            )
        } else if after.memory() > before.memory().max(room) {
            format!(
                "the ring would need {} bytes, and {room} are left of the memory budget of {} MiB for all rings: \
                 delete or shrink a ring, or raise --memory-budget-mib",
                after.memory(),
                self.memory >> 20
            )
        } else {
            return Ok(());
        };
        Err(Error::OverLimit(problem))
    }
}

/// What a ring, or one node of it, counts towards the limits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub nodes: u64,
    pub points: u64,
    pub other_bytes: u64,
}

impl Size {
    pub fn memory(self) -> u64 {
        // A position, an owner, and a share of the search and zone indexes.
        const POINT_BYTES: u64 = 12;
        self.points.saturating_mul(POINT_BYTES).saturating_add(self.other_bytes)
    }

    fn combine(self, other: Size, operation: fn(u64, u64) -> u64) -> Size {
        Size {
            nodes: operation(self.nodes, other.nodes),
            points: operation(self.points, other.points),
            other_bytes: operation(self.other_bytes, other.other_bytes),
        }
    }
}

impl Add for Size {
    type Output = Size;

    fn add(self, other: Size) -> Size {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Size {
    type Output = Size;

    fn sub(self, other: Size) -> Size {
        self.combine(other, u64::saturating_sub)
    }
}

pub fn check_ring_name(name: &str) -> Result<(), Error> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._:/-".contains(c);
    require!(name.chars().all(allowed), "ring name {} may hold only letters, digits and . _ : / -", Quoted(name));
    check_path_segment("ring name", name)
}

/// Text that names something in a URL.
pub(super) fn check_path_segment(field: &str, text: &str) -> Result<(), Error> {
    require!(!text.is_empty(), "{field} is empty");
    require!(!matches!(text, "." | ".."), "{field} cannot be {text:?}, which clients drop from a URL's path");
    check_text(field, text)
}

/// Text that ends up in headers, logs and terminals.
pub(super) fn check_text(field: &str, text: &str) -> Result<(), Error> {
    let shown = Quoted(text);
    if text.len() > MAX_TEXT_BYTES {
        let length = text.len();
        return Err(Error::OverLimit(format!("{field} {shown} is {length} bytes; the limit is {MAX_TEXT_BYTES}")));
    }
    require!(!text.contains(char::is_control), "{field} {shown} holds a control character; remove it");
    let blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    require!(text.trim_matches(blank) == text, "{field} {shown} has a space at one end; remove it");
    Ok(())
}
