//! The files that people write and keep: reading them, writing them, and noticing when they change.

mod replace;
pub mod ring_text;
pub mod rings;
pub mod servers;
pub mod text;
mod watch;
pub mod yaml;

pub use replace::replace;
pub use watch::FileWatch;
