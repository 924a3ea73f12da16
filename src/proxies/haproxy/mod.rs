//! HAProxy's `backend` and `listen` sections.

mod balance;
mod directives;
mod read;
mod server;
mod write;

pub use read::read;
pub use write::write;
