//! A server for the examples in the documentation to call.

use std::time::Duration;

use anyhow::Context;
use clap::Parser;

use super::backend::{Backend, Opened};
use super::{Cli, Command};
use crate::http::{Api, Tokens, WebGuard};
use crate::server::{Address, Server};
use crate::workers::Workers;

/// Runs `example` with the URL of an empty server on loopback.
#[doc(hidden)]
#[tokio::main]
pub async fn with_example_server(example: impl AsyncFnOnce(&str) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let cli = Cli::try_parse_from(["ringway".as_ref(), "serve".as_ref(), "--data-dir".as_ref(), folder.path()])?;
    let Command::Serve(options) = &cli.command else { anyhow::bail!("that was not `serve`") };
    let (listener, workers) = ("127.0.0.1:0".parse::<Address>()?.bind(0)?, Workers::bounded());
    let url = format!("http://{}", listener.address()?);
    let Opened { backend, source, .. } = Backend::open(options, &cli.client, &workers).await?;
    let (tokens, guard) = (Tokens::new(None, None, None)?, WebGuard { allowed_hosts: None });
    let api = Api::new(source, workers, options.limits.for_http(), tokens, guard);
    let server = Server { api, tls: None, max_connections: 100, idle_timeout: Duration::MAX };
    let mut outcome = None;
    let run = async {
        outcome = Some(tokio::select! {
            done = example(&url) => done,
            failed = backend.maintain() => failed,
        });
    };
    server.serve(vec![listener], run).await;
    outcome.context("the server stopped early")?
}
