//! What the libraries for Python, Node and Java share: a follower on a thread of its own, which
//! survives a fork, and errors sorted as their callers need them. Each library only converts types.

mod client;
mod engine;
mod error;
mod events;
mod fork;
mod packed;
mod reply;
mod ring;

pub use client::{Client, Registration};
pub use error::{Error, Kind, Result, guarded};
pub use events::{Event, Events};
pub use packed::unpack;
pub use reply::{Pending, Reply};
pub use ring::{Ring, Version};
pub use ringway::catalog::{FIRST_REPORT_TIMEOUT, KeyHolders};
pub use ringway::client::LookupError;
pub use ringway::ring::{Node, NodeIndex};
pub use ringway::wire::MAX_KEY_BYTES;
