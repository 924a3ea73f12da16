//! Consistent hashing as a service. The REST API is the product; this library is its inside, and
//! makes no promise of stability. `docs/architecture.md` is the map.

pub mod catalog;
pub mod cli;
pub mod http;
pub mod registry;
pub mod ring;
pub mod rules;
pub mod server;
pub mod store;
pub mod wire;
pub mod workers;
