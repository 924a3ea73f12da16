//! Where the nodes come from.

mod consul;
mod dns;
mod file;
#[cfg(feature = "kubernetes")]
mod kubernetes;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use tokio::sync::watch;
use tokio::time::sleep;

use super::status::Trouble;
use super::{Names, Status};

const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Source {
    kind: Kind,
    ids_are_addresses: bool,
    /// The ring's, which may need its ids in a form of its own.
    algorithm: &'static str,
}

#[derive(Clone, Debug)]
enum Kind {
    #[cfg(feature = "kubernetes")]
    Kubernetes(kubernetes::Service),
    Srv(String),
    Dns(String, u16),
    Consul(String),
    File(PathBuf),
}

/// A node as a source lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub id: String,
    pub address: String,
    pub weight: f64,
    pub zone: Option<String>,
    pub meta: BTreeMap<String, String>,
    /// One that is not ready takes no keys, but keeps its place for as long as it is listed.
    pub is_ready: bool,
}

/// Never empty, and each id is there once.
pub type Listing = Vec<Candidate>;

/// Takes each answer of a source.
type Report<'a> = &'a (dyn Fn(anyhow::Result<Vec<Candidate>>) + Sync);

impl Candidate {
    pub fn at(id: impl Into<String>, address: impl Into<String>) -> Candidate {
        Candidate {
            id: id.into(),
            address: address.into(),
            weight: 1.0,
            zone: None,
            meta: BTreeMap::new(),
            is_ready: true,
        }
    }
}

impl FromStr for Source {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Source> {
        let name = |name: &str| {
            ensure!(!name.is_empty() && !name.contains(['/', ':', ' ']), "{name:?} is not a name");
            Ok(name.trim_end_matches('.').to_owned())
        };
        let kind = match text.trim().split_once(':') {
            #[cfg(feature = "kubernetes")]
            Some(("kubernetes", service)) => Kind::Kubernetes(service.parse()?),
            #[cfg(not(feature = "kubernetes"))]
            Some(("kubernetes", _)) => {
                bail!("this build has no Kubernetes source; build with --features kubernetes, or use the image")
            }
            Some(("srv", record)) => Kind::Srv(name(record)?.to_lowercase()),
            Some(("dns", rest)) => {
                let (host, port) = rest.rsplit_once(':').context("write dns:NAME:PORT, as an address has no port")?;
                Kind::Dns(name(host)?.to_lowercase(), port.parse().with_context(|| format!("{port:?} is not a port"))?)
            }
            Some(("consul", service)) => Kind::Consul(name(service)?),
            Some(("file", path)) if !["", "-"].contains(&path) => Kind::File(path.into()),
            _ => {
                bail!("give kubernetes:NAMESPACE/SERVICE[:PORT], srv:NAME, dns:NAME:PORT, consul:SERVICE or file:PATH")
            }
        };
        Ok(Source { kind, ids_are_addresses: false, algorithm: "" })
    }
}

impl Source {
    pub fn with_addresses_as_ids(self, ids_are_addresses: bool) -> Source {
        Source { ids_are_addresses, ..self }
    }

    pub(super) fn for_algorithm(self, algorithm: &'static str) -> Source {
        Source { algorithm, ..self }
    }

    /// A node's id, where the algorithm would not take its name or its address as that stands.
    fn respelled(&self, name: Option<&str>, address: &str) -> Option<String> {
        match (self.algorithm, name) {
            ("twemproxy", None) => address.strip_suffix(":11211").map(str::to_owned),
            ("pymemcache" | "dalli", Some(name)) if !name.contains(':') => {
                Some(format!("{name}:{}", address.rsplit_once(':')?.1))
            }
            // A StatefulSet counts its pods from 0, and HAProxy its servers from 1.
            ("haproxy", Some(name)) => {
                let ordinal: u16 = name.split('.').next()?.rsplit_once('-')?.1.parse().ok()?;
                Some((u32::from(ordinal) + 1).to_string())
            }
            _ => None,
        }
    }

    /// Marks its nodes in the ring. It leaves out what may differ between two copies.
    pub(super) fn label(&self) -> String {
        match &self.kind {
            #[cfg(feature = "kubernetes")]
            Kind::Kubernetes(service) => format!("kubernetes:{service}"),
            Kind::Srv(name) => format!("srv:{name}"),
            Kind::Dns(name, port) => format!("dns:{name}:{port}"),
            Kind::Consul(service) => format!("consul:{service}"),
            Kind::File(path) => format!("file:{}", path.file_name().unwrap_or_default().display()),
        }
    }

    pub(super) fn is_a_file(&self) -> bool {
        matches!(self.kind, Kind::File(_))
    }

    pub(super) fn has_relative_weights(&self) -> bool {
        matches!(self.kind, Kind::Srv(_))
    }

    /// Sends each listing, or `None` while there is trouble, for ever.
    pub(super) async fn keep_listing(
        self,
        names: Arc<Names>,
        interval: Duration,
        status: Arc<Status>,
        listings: watch::Sender<Option<Listing>>,
    ) {
        let report = |listed: anyhow::Result<Vec<Candidate>>| {
            let listing = listed.and_then(|candidates| self.tidy(candidates));
            status.note(Trouble::Source, listing.as_ref().map(drop));
            listings.send_replace(listing.ok());
        };
        loop {
            let Err(error) = match &self.kind {
                #[cfg(feature = "kubernetes")]
                Kind::Kubernetes(service) => service.watch(&report).await,
                Kind::Srv(name) => dns::poll(interval, &report, || dns::services(&names, name)).await,
                Kind::Dns(name, port) => dns::poll(interval, &report, || dns::hosts(&names, name, *port)).await,
                Kind::Consul(service) => consul::watch(service, &report).await,
                Kind::File(path) => file::watch(path, &report).await,
            };
            report(Err(error));
            sleep(RETRY_AFTER).await;
        }
    }

    fn tidy(&self, mut candidates: Vec<Candidate>) -> anyhow::Result<Listing> {
        let is_file = matches!(self.kind, Kind::File(_));
        for Candidate { id, address, .. } in &mut candidates {
            if self.ids_are_addresses || !is_file {
                let name = Some(&**id).filter(|name| !self.ids_are_addresses && name != address);
                *id = self.respelled(name, address).unwrap_or_else(|| name.unwrap_or(address).to_owned());
            }
        }
        // Only a file has an order of its own. Of two with one id, the one that is ready counts.
        if !is_file {
            candidates.sort_by(|a, b| {
                natord::compare(&a.id, &b.id).then((b.is_ready, &a.address).cmp(&(a.is_ready, &b.address)))
            });
        }
        let mut seen = foldhash::HashSet::default();
        candidates.retain(|candidate| seen.insert(candidate.id.clone()));
        Some(candidates).filter(|listed| !listed.is_empty()).ok_or_else(|| anyhow!("{} lists no node", self.label()))
    }
}

/// `host:port`, with brackets around an IPv6 address; or just the host if there is no port.
fn address_of(host: &str, port: Option<u16>) -> String {
    match port {
        Some(port) if host.contains(':') => format!("[{host}]:{port}"),
        Some(port) => format!("{host}:{port}"),
        None => host.to_owned(),
    }
}
