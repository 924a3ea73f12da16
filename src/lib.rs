//! Consistent hashing as a service, and its Rust client.
//!
//! Start at [`client`]. With [`wire`], it is the part that later releases keep working. Without the
//! default feature `server`, the crate has only those and what they stand on.
//! `docs/architecture.md` is the map of the rest.
#![forbid(unsafe_code)]

pub mod catalog;
mod certificate;
#[cfg(feature = "server")]
pub mod cli;
pub mod client;
#[cfg(feature = "server")]
mod files;
#[cfg(feature = "server")]
pub mod http;
#[cfg(feature = "server")]
mod identify;
#[cfg(feature = "server")]
mod proxies;
#[cfg(feature = "server")]
pub mod registry;
pub mod ring;
pub mod rules;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod store;
#[cfg(feature = "server")]
mod sync;
pub mod wire;
#[cfg(feature = "server")]
pub mod workers;
