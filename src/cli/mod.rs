//! The command line.

mod backup;
mod health;
mod options;
mod serve;
mod signals;
mod text;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "ringway", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Serve(Box<options::ServeOptions>),
    /// Write a store to a file. Servers may keep running
    Backup(backup::BackupOptions),
    /// Fill an empty store from a backup
    Restore(backup::BackupOptions),
    /// Exit with 0 if the server on this machine is ready
    Health(health::HealthOptions),
}

pub fn run() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(options) => serve::run(&options),
        Command::Backup(options) => backup::backup(&options),
        Command::Restore(options) => backup::restore(&options),
        Command::Health(options) => health::check(&options),
    };
    outcome.map_or_else(
        |error| {
            _ = writeln!(std::io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
