//! Reading the files that people write, and noticing when they change.

pub mod text;
mod watch;
pub mod yaml;

pub use watch::FileWatch;
