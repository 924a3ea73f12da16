//! The API's types, which the server writes and the client reads.
//!
//! They are promises to callers, so they stay apart from the core types. Later releases may add fields.

mod changes;
mod keys;
mod lookups;
mod node;
mod parse;
mod problem;
mod ring;
mod values;

pub use changes::*;
pub use keys::*;
pub use lookups::*;
pub use node::*;
pub(crate) use parse::{malformed, parse, unless_malformed};
pub use problem::{Code, Problem};
pub use ring::*;

/// The longest key, in bytes. It is fixed, because a longer one would not fit PostgreSQL's index.
pub const MAX_KEY_BYTES: usize = 2048;

type Result<T, E = Problem> = std::result::Result<T, E>;
