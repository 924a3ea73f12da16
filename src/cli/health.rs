//! `ringway health`: a readiness check for images that have no shell or curl.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;

use super::options::DEFAULT_LISTEN;

#[derive(Args)]
pub struct HealthOptions {
    /// The address that the server on this machine listens on
    #[arg(long, env = "RINGWAY_LISTEN", value_name = "ADDRESS", default_value = DEFAULT_LISTEN)]
    listen: String,
    /// Set if that server speaks HTTPS
    #[arg(long, env = "RINGWAY_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
}

pub fn check(options: &HealthOptions) -> anyhow::Result<()> {
    let address = match options.listen.rsplit_once(':') {
        Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
        Some(("[::]", port)) => format!("[::1]:{port}"),
        _ => options.listen.clone(),
    };
    let url = format!("{}://{address}/readyz", if options.tls_cert.is_some() { "https" } else { "http" });
    // The certificate is for the server's public name, and nothing secret is sent or trusted.
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_danger_accept_invalid_certs(true)
        .timeout(Duration::from_secs(3));
    let status = client.build()?.get(&url).send().with_context(|| format!("no answer from {url}"))?.status();
    ensure!(status.is_success(), "{url} answered {status}");
    Ok(())
}
