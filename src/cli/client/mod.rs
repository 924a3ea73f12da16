//! The commands that call a server. They speak HTTP like any other client.

pub mod apply;
mod change;
mod connection;
mod keys;
pub mod lookup;
pub mod nodes;
mod output;
mod ring_file;
pub mod rings;
mod settings;
pub mod watch;

pub use connection::{Client, ClientOptions, Refusal};
pub use output::printable;
