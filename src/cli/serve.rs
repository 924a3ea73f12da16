//! `ringway serve`: puts the rings' source, the API and the server together.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::runtime;
use tokio::time::sleep;

use super::backend::{Backend, Opened};
use super::calls::ClientOptions;
use super::logging::LogFormat;
use super::options::{AccessOptions, ServeOptions};
use super::signals::{Signal, Signals};
use crate::files::{FileWatch, text};
use crate::http::{Api, Role, Tokens, WebGuard};
use crate::server::{self, Address, Listener, Server, Tls, TlsFiles};
use crate::workers::{self, Workers};

pub fn run(options: &ServeOptions, calling: &ClientOptions) -> anyhow::Result<()> {
    let _flush_logs = options.logging.start();
    // With one core, a scheduler that shares out work is only overhead.
    let mut builder = match workers::cores() {
        1 => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let served = runtime.block_on(serve(options, calling));
    // A long build on a worker has nobody left to answer.
    runtime.shutdown_background();
    served
}

async fn serve(options: &ServeOptions, calling: &ClientOptions) -> anyhow::Result<()> {
    let access = &options.access;
    let addresses = options.listen.iter().map(|text| text.trim().parse()).collect::<anyhow::Result<Vec<Address>>>()?;
    // Before they are read, so that no change is missed.
    let mut files = FileWatch::of([&access.tokens_file, &access.tls_cert, &access.tls_key].into_iter().flatten());
    let tokens = read_tokens(access)?;
    let exposed = addresses.iter().find(|address| !address.is_local());
    if let Some(address) = exposed.filter(|_| !access.no_auth) {
        require_token(address, &tokens, options.following.follow.is_some())?;
    }
    let tls_files =
        access.tls_cert.clone().zip(access.tls_key.clone()).map(|(certificate, key)| TlsFiles { certificate, key });
    let tls = tls_files.map(Tls::load).transpose()?.map(Arc::new);
    let mut signals = Signals::listen()?;
    let bind =
        |address: &Address| address.bind(options.socket_mode).with_context(|| format!("cannot listen on {address}"));
    let listeners = addresses.iter().map(bind).collect::<anyhow::Result<Vec<_>>>()?;

    let workers = Workers::bounded();
    let Opened { backend, source, origin } = Backend::open(options, calling, &workers).await?;
    announce(options, &listeners, &origin)?;
    if tokens.is_open() && exposed.is_some() {
        tracing::warn!("no token is set: anyone who can connect can do all that this server can");
    }

    // A browser can reach a port on loopback under any name, but no socket at all.
    let has_only_loopback = exposed.is_none() && addresses.iter().any(|address| matches!(address, Address::Tcp(_)));
    let web_guard = WebGuard { allowed_hosts: has_only_loopback.then(|| access.allow_host.clone()) };
    let api = Api::new(source, workers, options.limits.for_http(), tokens, web_guard);
    let max_connections = connections_within_file_limit(options.limits.max_connections);
    let server = Server {
        api: api.clone(),
        tls: tls.clone(),
        max_connections,
        idle_timeout: Duration::from_secs(options.idle_seconds),
    };
    let shutdown = async {
        loop {
            let signal = tokio::select! {
                signal = signals.next() => signal,
                () = files.changed() => Signal::Reload,
            };
            match signal {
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
    let outcome = tokio::select! {
        () = server.serve(listeners, shutdown) => Ok(()),
        failed = backend.maintain() => failed,
    };
    backend.close().await;
    outcome
}

fn require_token(address: &Address, tokens: &Tokens, is_follower: bool) -> anyhow::Result<()> {
    ensure!(
        !is_follower || !tokens.is_open(),
        "refusing to listen on {address} without a token for callers; set RINGWAY_READ_TOKEN, \
         or pass --no-auth to let anyone who can connect read every ring"
    );
    ensure!(
        is_follower || tokens.has_role(Role::Write),
        "refusing to listen on {address} without an admin token; set RINGWAY_ADMIN_TOKEN, \
         or pass --no-auth to let anyone who can connect change every ring"
    );
    Ok(())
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

fn announce(options: &ServeOptions, listeners: &[Listener], origin: &str) -> anyhow::Result<()> {
    let scheme = if options.access.tls_cert.is_some() { "https" } else { "http" };
    let (version, mut banner) = (env!("CARGO_PKG_VERSION"), String::new());
    for listener in listeners {
        let address = listener.address()?;
        let (url, details) = match address {
            Address::Tcp(_) => {
                let url = format!("{scheme}://{address}");
                (url.clone(), format!("  Dashboard   {url}/\n  Swagger UI  {url}/docs"))
            }
            Address::Unix(_) => (address.to_string(), format!("  Mode        {:o}", options.socket_mode)),
        };
        banner += &format!("ringway {version} is listening on {url}\n{details}\n");
        if options.logging.log_format == LogFormat::Json {
            let docs = matches!(address, Address::Tcp(_)).then(|| format!("{url}/docs"));
            tracing::info!(url, docs, data = origin, "listening");
        }
    }
    if options.logging.log_format == LogFormat::Text {
        _ = writeln!(std::io::stdout(), "{banner}  Data        {origin}");
    }
    Ok(())
}
