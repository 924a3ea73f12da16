//! The log of a command that keeps running.

use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::calls::printable_json;

#[derive(Args)]
pub struct LogOptions {
    /// How to write logs, which go to standard error
    #[arg(long, env = "RINGWAY_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
    /// The least severe level to log: error, warn, info or debug
    #[arg(long, env = "RINGWAY_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogOptions {
    /// Logs are written by a thread of their own, so that a full pipe cannot stall lookups.
    pub fn start(&self) -> impl Drop + use<> {
        let builder = tracing_appender::non_blocking::NonBlockingBuilder::default();
        let (writer, guard) = builder.buffered_lines_limit(8192).finish(PrintableStderr);
        let format = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
        let format = match self.log_format {
            LogFormat::Text => format.with_ansi(io::stderr().is_terminal()).boxed(),
            LogFormat::Json => format.json().flatten_event(true).boxed(),
        };
        // Libraries stay silent: some would log headers, or parts of the database's URL.
        let ours = Targets::new().with_target("ringway", self.log_level).with_default(LevelFilter::OFF);
        tracing_subscriber::registry().with(format).with(ours).init();
        guard
    }
}

/// Takes whole lines, which may hold callers' text.
struct PrintableStderr;

impl Write for PrintableStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(printable_json(&String::from_utf8_lossy(line)).as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
