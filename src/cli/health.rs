//! `ringway health`: a readiness check for images that have no shell or curl.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::options::DEFAULT_LISTEN;
use crate::client::Client;

#[derive(Args)]
pub struct HealthOptions {
    /// Where the server on this machine listens. Of several places, the first is asked
    #[arg(long, env = "RINGWAY_LISTEN", value_name = "ADDRESS", default_value = DEFAULT_LISTEN)]
    listen: String,
    /// Set if that server speaks HTTPS
    #[arg(long, env = "RINGWAY_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
}

pub async fn check(options: &HealthOptions) -> anyhow::Result<()> {
    let listen = options.listen.split(',').next().unwrap_or_default().trim();
    let scheme = if options.tls_cert.is_some() { "https" } else { "http" };
    let url = match listen.rsplit_once(':') {
        _ if listen.starts_with("unix:") => listen.to_owned(),
        Some(("0.0.0.0", port)) => format!("{scheme}://127.0.0.1:{port}"),
        // A container often has no IPv6 loopback, and on some systems `[::]` takes no IPv4.
        Some(("[::]", port)) => format!("{scheme}://127.0.0.1:{port},{scheme}://[::1]:{port}"),
        _ => format!("{scheme}://{listen}"),
    };
    let client = Client::builder(&url).for_probing().build()?;
    let ready = tokio::time::timeout(Duration::from_secs(3), client.ready()).await;
    // Made into text, since a container's health check may exit only with 0 or 1.
    ready.map_err(|_| anyhow::anyhow!("no answer from {url} in time"))?.map_err(|error| anyhow::anyhow!("{error}"))
}
