//! What a change does to a ring, and whether it may.
//!
//! Nothing here does I/O or reads a clock, and no message speaks of headers or flags.

mod change;
pub mod data;
mod doubts;
mod draft;
mod error;
mod expiry;
pub mod handoff;
mod limits;
mod listing;
mod node;
pub mod pasted;
mod round;
mod scope;
mod table;
mod text;

pub use change::{Change, Outcome, RingSpec};
pub use doubts::{Scrutiny, doubts};
pub use draft::Draft;
pub use error::Error;
pub use expiry::{Silence, Silences, probation};
pub use limits::Limits;
pub use node::{MAX_META_BYTES, NodeFields, NodeSpec};
pub use round::{Circumstances, ListedFollower, Proposal, Round};
pub use scope::Scope;
pub use table::TableSpec;
pub use text::{check_follower_id, check_ring_name, check_ring_pattern};
