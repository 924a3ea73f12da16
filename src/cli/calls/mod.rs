//! The commands that call a server. They use [`crate::client`], as any program can.

pub mod apply;
mod change;
pub mod failure;
pub mod followers;
pub mod handoff;
mod key_format;
mod keys;
pub mod lookup;
pub mod nodes;
mod output;
mod ring_file;
pub mod rings;
mod session;
mod settings;
pub mod sync;
pub mod watch;

pub use output::printable;
pub use session::{ClientOptions, Session};
