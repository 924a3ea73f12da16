//! The command line.

mod backend;
mod backup;
mod calls;
mod example;
mod health;
mod identify;
mod import;
mod logging;
mod options;
mod serve;
mod signals;
mod trust;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::store::Location;
use calls::{apply, export, failure, followers, handoff, lookup, nodes, rings, sync, watch};
pub use example::with_example_server;

const EXIT_CODES: &str = "Exit codes: 0 done, 1 other failure, 2 bad usage, 3 not found, 4 refused by the server, \
    5 token missing or too weak, 6 server unreachable or busy, 7 the server differs from the file.";

#[derive(Parser)]
#[command(name = "ringway", version, about, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Calling a server")]
    client: calls::ClientOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Serve(Box<options::ServeOptions>),
    /// Create, inspect, change, roll back and delete rings
    #[command(subcommand)]
    Ring(rings::RingCommand),
    /// Add, change and remove nodes, and see what that moves
    #[command(subcommand)]
    Node(nodes::NodeCommand),
    /// Make rings match a file, and see what that moves
    Apply(apply::ApplyOptions),
    /// Print rings as a ring file, or one as a proxy's configuration
    Export(export::ExportOptions),
    /// Print the ring file for a configuration of nginx, HAProxy or twemproxy
    Import(import::ImportOptions),
    /// Find the ring that your software uses now, from lines of "key<TAB>server" on standard input
    Identify(identify::IdentifyOptions),
    /// Change a ring in phases, so that its data can move with no lost write
    #[command(subcommand)]
    Handoff(handoff::HandoffCommand),
    /// Find the nodes for keys
    Lookup(lookup::LookupOptions),
    /// Print each change to a ring as it happens
    Watch { ring: String },
    /// List the replicas, sidecars and libraries that hold a ring, and their versions
    Followers(followers::FollowersOptions),
    /// Keep a ring's nodes in step with a fleet, by discovery and health checks
    Sync(Box<sync::SyncOptions>),
    /// Write a store to a file. Servers may keep running
    Backup(backup::BackupOptions),
    /// Fill an empty store from a backup
    Restore(backup::BackupOptions),
    /// Exit with 0 if the server on this machine is ready
    Health(health::HealthOptions),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| without_passwords(error).exit());
    let Err(error) = cli.run() else { return ExitCode::SUCCESS };
    // The reader has had enough, as `head` does.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    _ = writeln!(io::stderr(), "error: {}", calls::printable(&failure::explain(&error)));
    ExitCode::from(failure::exit_code(&error))
}

/// clap repeats an argument that it does not expect, such as a database URL given without its flag.
fn without_passwords(error: clap::Error) -> clap::Error {
    let shows_url = |word: &str| word.contains("://") && word.contains('@');
    if error.use_stderr() && error.to_string().lines().any(shows_url) {
        return clap::Error::raw(
            error.kind(),
            "a database URL goes in RINGWAY_DATABASE_URL, or after --database-url\n",
        );
    }
    error
}

impl Cli {
    fn run(&self) -> anyhow::Result<()> {
        let store = match &self.command {
            Command::Serve(options) => Some(&options.store),
            Command::Backup(options) | Command::Restore(options) => Some(&options.store),
            _ => None,
        };
        if store.is_some_and(|store| matches!(store.location(), Ok(Location::Postgres(url)) if url.names_authority())) {
            trust::drop_system_authorities()?;
        }
        match &self.command {
            Command::Serve(options) => serve::run(options, &self.client),
            Command::Ring(command) => self.client.call(async |session| rings::run(session, command).await),
            Command::Node(command) => self.client.call(async |session| nodes::run(session, command).await),
            Command::Apply(options) => self.client.call(async |session| apply::run(session, options).await),
            Command::Export(options) => self.client.call(async |session| export::run(session, options).await),
            Command::Import(options) => import::run(options),
            Command::Identify(options) => identify::run(options),
            Command::Handoff(command) => self.client.call(async |session| handoff::run(session, command).await),
            Command::Lookup(options) => self.client.call(async |session| lookup::run(session, options).await),
            Command::Watch { ring } => self.client.call(async |session| watch::run(session, ring).await),
            Command::Followers(options) => self.client.call(async |session| followers::run(session, options).await),
            Command::Sync(options) => self.client.call(async |session| sync::run(session, options).await),
            Command::Backup(options) => block_on(backup::backup(options)),
            Command::Restore(options) => block_on(backup::restore(options)),
            Command::Health(options) => block_on(health::check(options)),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Cli::command(), "ringway", &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
        }
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_of_serve_has_a_documented_variable() {
        let (command, manual) = (Cli::command(), include_str!("../../docs/configuration.md"));
        for flag in command.find_subcommand("serve").unwrap().get_arguments() {
            let name = flag.get_long().unwrap();
            assert_eq!(
                flag.get_env().unwrap().to_str().unwrap(),
                format!("RINGWAY_{}", name.replace('-', "_").to_uppercase())
            );
            assert!(manual.contains(&format!("`--{name}")), "docs/configuration.md does not cover --{name}");
        }
        command.debug_assert();
    }
}
