//! The real binary, over real sockets, on real databases.
//!
//! The tests that need PostgreSQL are ignored by default. Each starts a private instance, so
//! `cargo test -- --include-ignored` needs only its programs to be installed.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic)]

#[macro_use]
mod support;

mod access;
mod backup;
mod bad_input;
mod chaos;
mod command_line;
mod concurrency;
mod data_rings;
mod database;
mod deletion;
mod doubts;
mod durability;
mod feed;
mod handoff;
mod handoff_run;
mod heartbeats;
mod history;
mod identify;
mod leases;
mod limits;
mod lookups;
mod openapi;
mod preview;
mod process;
mod proxy_settings;
mod replicas;
mod ring_files;
mod rings;
mod sidecar;
mod tracked_keys;
mod vectors;
mod watch;
