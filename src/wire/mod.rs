//! The API's types, which the server writes and the client reads.
//!
//! They are promises to callers, so they stay apart from the core types. Later releases may add fields.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports, reason = "only the server reads requests"))]

mod changes;
mod encoding;
mod feed;
mod followers;
mod handoff;
mod heartbeats;
mod keys;
mod lookups;
mod mode;
mod node;
mod parse;
mod problem;
mod ring;
mod table;
mod values;

pub use changes::*;
pub use encoding::Encoding;
pub use feed::*;
pub use followers::*;
pub use handoff::*;
pub use heartbeats::*;
pub use keys::*;
pub use lookups::*;
pub use mode::Mode;
pub use node::*;
pub(crate) use parse::{malformed, parse, parse_value, unless_malformed};
pub use problem::{Code, Problem};
pub use ring::*;
pub use table::Table;
pub(crate) use values::Whole;

/// The longest key, in bytes. It is fixed, because a longer one would not fit PostgreSQL's index.
pub const MAX_KEY_BYTES: usize = 2048;

/// The header of an answer from a stale copy, with the seconds since it was confirmed.
pub const STALENESS: http::HeaderName = http::HeaderName::from_static("ringway-staleness");

/// The header in which a follower sends its secret, with each report and with its goodbye.
pub const FOLLOWER_SECRET: http::HeaderName = http::HeaderName::from_static("ringway-follower-secret");

type Result<T, E = Problem> = std::result::Result<T, E>;
