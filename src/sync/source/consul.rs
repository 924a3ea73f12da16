//! The instances of a service in Consul, found by the variables that its own command line reads.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::env;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use reqwest::{Certificate, Client, Url};
use serde::Deserialize;
use tokio::time::sleep;

use super::{Candidate, Report, address_of};
use crate::ring::Quoted;

/// How long Consul holds a query when nothing changes, and how long we wait for it.
const WAIT: &str = "10s";
const TIMEOUT: Duration = Duration::from_secs(15);
/// So that a service that never stops changing costs a bounded number of queries.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Instance {
    node: Host,
    service: Service,
    checks: Option<Vec<Check>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Host {
    node: String,
    address: String,
    meta: Option<BTreeMap<String, String>>,
    locality: Option<Locality>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Service {
    #[serde(rename = "ID")]
    id: String,
    address: String,
    port: u16,
    weights: Option<Weights>,
    meta: Option<BTreeMap<String, String>>,
    locality: Option<Locality>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Locality {
    zone: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Weights {
    passing: u32,
    warning: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Check {
    status: String,
}

pub async fn watch(service: &str, report: Report<'_>) -> anyhow::Result<Infallible> {
    let ((client, url), mut index) = (connect(service)?, 0);
    loop {
        let mut request = client.get(url.clone()).query(&(("index", index), ("wait", WAIT)));
        if let Some(token) = variable("CONSUL_HTTP_TOKEN") {
            request = request.bearer_auth(token);
        }
        let response = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .context("cannot reach Consul; see CONSUL_HTTP_ADDR")?;
        let (status, header) =
            (response.status(), |name| response.headers().get(name).and_then(|value| value.to_str().ok()));
        let is_partial = header("x-consul-results-filtered-by-acls") == Some("true");
        ensure!(!is_partial, "CONSUL_HTTP_TOKEN may not read all of the service and its nodes");
        // After a restart the index can fall, and the old one would then wait through changes.
        index = header("x-consul-index")
            .and_then(|next| next.parse::<u64>().ok())
            .filter(|&next| next >= index)
            .unwrap_or(0);
        ensure!(status.is_success(), "Consul answered {status}: {}", Quoted(response.text().await?.trim()));
        let instances: Vec<Instance> = response.json().await.map_err(reqwest::Error::without_url)?;
        report(match instances.is_empty() {
            true => Err(anyhow!("Consul has no service {service}, or CONSUL_HTTP_TOKEN may not read it and its nodes")),
            false => Ok(instances.into_iter().map(Instance::into_candidate).collect()),
        });
        sleep(PAUSE).await;
    }
}

fn connect(service: &str) -> anyhow::Result<(Client, Url)> {
    let address = variable("CONSUL_HTTP_ADDR").unwrap_or_else(|| "127.0.0.1:8500".to_owned());
    let scheme =
        if variable("CONSUL_HTTP_SSL").is_some_and(|ssl| ssl == "true" || ssl == "1") { "https" } else { "http" };
    let address = if address.contains("://") { address } else { format!("{scheme}://{address}") };
    let mut url = Url::parse(&address).context("CONSUL_HTTP_ADDR is not valid")?;
    url.path_segments_mut()
        .ok()
        .context("CONSUL_HTTP_ADDR is not valid")?
        .pop_if_empty()
        .extend(["v1", "health", "service", service]);
    let mut client = Client::builder().timeout(TIMEOUT).no_proxy().redirect(reqwest::redirect::Policy::none());
    if let Some(file) = variable("CONSUL_CACERT") {
        let pem = std::fs::read(&file).with_context(|| format!("cannot read CONSUL_CACERT {file}"))?;
        client = client.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
    } else if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    Ok((client.build()?, url))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Instance {
    fn into_candidate(self) -> Candidate {
        let Instance { node, service, checks } = self;
        let has = |status: &str| checks.iter().flatten().any(|check| check.status == status);
        let Weights { passing, warning } = service.weights.unwrap_or(Weights { passing: 1, warning: 1 });
        let zone = |meta: Option<BTreeMap<String, String>>, locality: Option<Locality>| {
            meta.and_then(|mut meta| meta.remove("zone"))
                .or(locality.and_then(|locality| locality.zone))
                .filter(|zone| !zone.is_empty())
        };
        let host = if service.address.is_empty() { &node.address } else { &service.address };
        let address = address_of(host, Some(service.port).filter(|&port| port != 0));
        Candidate {
            // A weight that followed each warning would move keys back and forth.
            weight: passing.max(1).into(),
            is_ready: !(has("critical") || has("maintenance") || (has("warning") && warning == 0)),
            zone: zone(service.meta, service.locality).or(zone(node.meta, node.locality)),
            ..Candidate::at(format!("{}/{}", node.node, service.id), address)
        }
    }
}
