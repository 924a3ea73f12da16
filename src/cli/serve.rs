//! `ringway serve`: puts the store, the registry, the API and the server together.

use std::io::{IsTerminal, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::runtime;
use tokio::time::sleep;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::options::{AccessOptions, LogFormat, ServeOptions};
use super::signals::{Signal, Signals};
use super::text;
use crate::http::{Api, Role, Tokens, WebGuard};
use crate::registry::{self, Registry};
use crate::server::{self, Server, Tls, TlsFiles};
use crate::store::{self, Location, Store};
use crate::workers::{self, Workers};

pub fn run(options: &ServeOptions) -> anyhow::Result<()> {
    let _flush_logs = start_logging(options);
    // With one core, a scheduler that shares out work is only overhead.
    let mut builder = match workers::cores() {
        1 => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let served = runtime.block_on(serve(options));
    // A long build on a worker has nobody left to answer.
    runtime.shutdown_background();
    served
}

async fn serve(options: &ServeOptions) -> anyhow::Result<()> {
    let access = &options.access;
    let address = resolve(&options.listen)?;
    let is_loopback = address.ip().to_canonical().is_loopback();
    let tokens = read_tokens(access)?;
    ensure!(
        is_loopback || access.no_auth || tokens.has_role(Role::Write),
        "refusing to listen on {address} without an admin token; set RINGWAY_ADMIN_TOKEN, \
         or pass --no-auth to let anyone who can connect change every ring"
    );
    let tls_files =
        access.tls_cert.clone().zip(access.tls_key.clone()).map(|(certificate, key)| TlsFiles { certificate, key });
    let tls = tls_files.map(Tls::load).transpose()?.map(Arc::new);
    let location = options.store.location()?;
    let mut signals = Signals::listen()?;
    let listener = server::bind(address).with_context(|| format!("cannot listen on {address}"))?;

    let workers = Workers::bounded();
    let registry = Registry::new(Store::open(location.clone()).await?, options.limits.for_registry(), workers.clone());
    if let Location::DataDir(_) = location {
        registry.load().await?;
    } else {
        // Usually ready from the first request, but a database that is away must not keep the probes down.
        tokio::time::timeout(Duration::from_secs(2), load_when_reachable(&registry)).await.unwrap_or(Ok(()))?;
    }
    announce(options, listener.local_addr()?, &location, tokens.is_open());

    let web_guard = WebGuard { allowed_hosts: is_loopback.then(|| access.allow_host.clone()) };
    let api = Api::new(registry.clone(), workers, options.limits.for_http(), tokens, web_guard);
    let max_connections = connections_within_file_limit(options.limits.max_connections);
    let server = Server { api: api.clone(), tls: tls.clone(), max_connections };
    let shutdown = async {
        loop {
            match signals.next().await {
                Signal::Reload => reload(access, &api, tls.as_deref()),
                Signal::Interrupt => return,
                Signal::Terminate => {
                    tracing::info!("stopping");
                    api.begin_stopping();
                    return sleep(Duration::from_secs(options.drain_seconds)).await;
                }
            }
        }
    };
    let upkeep = async {
        load_when_reachable(&registry).await?;
        registry.maintain().await;
        Ok(())
    };
    let outcome = tokio::select! {
        () = server.serve(listener, shutdown) => Ok(()),
        failed = upkeep => failed,
    };
    registry.close().await;
    outcome
}

fn resolve(listen: &str) -> anyhow::Result<SocketAddr> {
    let advice =
        || format!("cannot listen on {listen:?}; give an address and a port, such as 127.0.0.1:7464 or 0.0.0.0:7464");
    // `localhost` is both families, and clients more often fall back to IPv4 than from it.
    listen.to_socket_addrs().with_context(advice)?.min_by_key(SocketAddr::is_ipv6).with_context(advice)
}

fn read_tokens(access: &AccessOptions) -> anyhow::Result<Tokens> {
    let variable = |name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    let (admin, read) = (variable("RINGWAY_ADMIN_TOKEN"), variable("RINGWAY_READ_TOKEN"));
    let file = access.tokens_file.as_deref().map(text::read_file).transpose()?;
    Ok(Tokens::new(admin.as_deref(), read.as_deref(), file.as_deref())?)
}

fn reload(access: &AccessOptions, api: &Api, tls: Option<&Tls>) {
    let tokens = access.tokens_file.as_ref().map(|_| read_tokens(access).map(|tokens| api.set_tokens(tokens)));
    for (what, outcome) in [("tokens", tokens), ("certificate", tls.map(Tls::reload))] {
        match outcome {
            Some(Ok(())) => tracing::info!(what, "reloaded"),
            Some(Err(error)) => {
                tracing::error!(what, error = format!("{error:#}"), "not reloaded; the old stays in force")
            }
            None => {}
        }
    }
}

/// Fails only if waiting would not help.
async fn load_when_reachable(registry: &Registry) -> anyhow::Result<()> {
    let mut pause = Duration::from_millis(100);
    while !registry.catalog().is_loaded() {
        match registry.load().await {
            Err(registry::Error::Store(store::Error::Unavailable(error))) => {
                tracing::warn!(error, "waiting for the database");
                sleep(pause).await;
                pause = Duration::from_secs(1).min(2 * pause);
            }
            loaded => loaded?,
        }
    }
    Ok(())
}

fn connections_within_file_limit(wanted: u64) -> usize {
    // The store, the logs and connections that are being turned away need files too.
    let others = server::OVERFLOW_CONNECTIONS as u64 + 64;
    let files = rlimit::increase_nofile_limit(wanted + others).unwrap_or(u64::MAX);
    let allowed = wanted.min(files.saturating_sub(others).max(files / 2));
    if allowed < wanted {
        tracing::warn!(files, max_connections = allowed, "the limit on open files lowers the limit on connections");
    }
    allowed as usize
}

fn announce(options: &ServeOptions, address: SocketAddr, location: &Location, is_open: bool) {
    let url = format!("{}://{address}", if options.access.tls_cert.is_some() { "https" } else { "http" });
    if options.log_format == LogFormat::Json {
        tracing::info!(url, docs = format!("{url}/docs"), data = %location, "listening");
    } else {
        let version = env!("CARGO_PKG_VERSION");
        let banner = format!(
            "ringway {version} is listening on {url}\n  Dashboard   {url}/\n  Swagger UI  {url}/docs\n  Data        {location}"
        );
        _ = writeln!(std::io::stdout(), "{banner}");
    }
    if is_open && !address.ip().is_loopback() {
        tracing::warn!("no token is set: anyone who can connect can change every ring");
    }
}

/// Logs are written by a thread of their own, so that a full pipe cannot stall lookups.
fn start_logging(options: &ServeOptions) -> impl Drop + use<> {
    let builder = tracing_appender::non_blocking::NonBlockingBuilder::default();
    let (writer, guard) = builder.buffered_lines_limit(8192).finish(std::io::stderr());
    let format = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let format = match options.log_format {
        LogFormat::Text => format.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => format.json().flatten_event(true).boxed(),
    };
    // Libraries stay silent: some would log headers, or parts of the database's URL.
    let ours = Targets::new().with_target("ringway", options.log_level).with_default(LevelFilter::OFF);
    tracing_subscriber::registry().with(format).with(ours).init();
    guard
}
