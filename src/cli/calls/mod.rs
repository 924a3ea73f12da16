//! The commands that call a server. They use [`crate::client`], as any program can.

pub mod apply;
mod change;
mod drift;
pub mod export;
pub mod failure;
pub mod followers;
pub mod handoff;
mod key_format;
mod keys;
pub mod lookup;
mod mirror;
pub mod nodes;
mod output;
pub mod rings;
mod session;
mod settings;
mod settling;
mod shell;
pub mod sync;
pub mod watch;

pub use output::{percent, printable, printable_json};
pub use session::{ClientOptions, Session};
