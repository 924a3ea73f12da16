use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use serde::Serialize;

use crate::client::Client;

#[derive(Args)]
pub struct ClientOptions {
    /// The server to call, or several with commas between; unix:PATH for a socket. The token comes from RINGWAY_TOKEN
    #[arg(long, global = true, env = "RINGWAY_URL", hide_env_values = true, default_value = "http://127.0.0.1:7464")]
    url: String,
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, global = true, env = "RINGWAY_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

/// What every command that calls a server has.
pub struct Session {
    pub client: Client,
    pub json: bool,
    /// What tells another program the same server. The token is in the environment already.
    pub variables: Vec<(&'static str, OsString)>,
}

impl ClientOptions {
    /// A client of `urls`, with the token that a variable holds.
    pub fn client_of(&self, urls: &str, token_variable: &str) -> anyhow::Result<Client> {
        let mut builder = Client::builder(urls).token(std::env::var(token_variable).unwrap_or_default());
        if let Some(file) = &self.ca_cert {
            builder = builder.trust(std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?);
        }
        Ok(builder.build()?)
    }

    /// Runs a command against the server, and warns if what it showed was stale.
    pub fn call(&self, command: impl AsyncFnOnce(&Session) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let client = self
            .client_of(&self.url, "RINGWAY_TOKEN")
            .context("cannot use --url or RINGWAY_URL, with RINGWAY_TOKEN")?;
        let ca_cert = self.ca_cert.clone().map(|file| ("RINGWAY_CA_CERT", file.into()));
        let variables = [("RINGWAY_URL", self.url.clone().into())].into_iter().chain(ca_cert).collect();
        let session = Session { client, json: self.json, variables };
        let outcome = crate::cli::block_on(command(&session));
        if let Some(seconds) = session.client.take_staleness().map(|age| age.as_secs()) {
            writeln!(
                io::stderr(),
                "warning: the server has been cut off for {seconds} s, so its rings may have changed since"
            )?;
        }
        outcome
    }
}

impl Session {
    /// Prints `value` with `--json`, and otherwise the text.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        Ok(writeln!(io::stdout(), "{}", if self.json { serde_json::to_string(value)? } else { text() })?)
    }
}
