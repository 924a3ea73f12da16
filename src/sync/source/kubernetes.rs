//! The pods of a Kubernetes Service, from its EndpointSlices.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::fmt;
use std::pin::pin;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::StreamExt;
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Config, ResourceExt};

use super::{Candidate, Report, address_of};

/// A watch that has been cut off without a word is noticed about this soon.
const WATCH_SECONDS: u32 = 20;
/// After a quiet watch has ended, but before the watcher starts another by itself and hides the trouble.
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Service {
    namespace: String,
    name: String,
    /// The pods' port by number, or the Service's by name.
    port: Option<String>,
}

impl FromStr for Service {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Service> {
        let (service, port) = text.split_once(':').map_or((text, None), |(service, port)| (service, Some(port)));
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        let names = service
            .split_once('/')
            .filter(|&(namespace, name)| [namespace, name].into_iter().chain(port).all(is_label));
        let (namespace, name) = names.context("write kubernetes:NAMESPACE/SERVICE, with :PORT if it has several")?;
        Ok(Service { namespace: namespace.to_owned(), name: name.to_owned(), port: port.map(str::to_owned) })
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Service {
    /// It ends at any error, since only a new list shows that the trouble is over.
    pub async fn watch(&self, report: Report<'_>) -> anyhow::Result<Infallible> {
        let mut config = Config::infer().await.map_err(|error| anyhow!("cannot find the cluster: {error}"))?;
        // By default it would wait for ever, and retry for minutes without a word.
        (config.connect_timeout, config.read_timeout) = (Some(CONNECT_TIMEOUT), Some(SILENCE));
        config.default_retry = false;
        let client = Client::try_from(config).map_err(|error| anyhow!("cannot use the cluster: {error}"))?;
        let selection = watcher::Config::default().labels(&format!("kubernetes.io/service-name={}", self.name));
        let api = Api::<EndpointSlice>::namespaced(client, &self.namespace);
        let (mut events, mut slices) = (pin!(watcher::watcher(api, selection.timeout(WATCH_SECONDS))), BTreeMap::new());
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| anyhow!("cannot watch the EndpointSlices of {self}: {error}"))?;
            let is_complete = !matches!(event, Event::Init | Event::InitApply(_));
            match event {
                Event::Init => slices.clear(),
                Event::InitApply(slice) | Event::Apply(slice) => drop(slices.insert(slice.name_any(), slice)),
                Event::Delete(slice) => drop(slices.remove(&slice.name_any())),
                Event::InitDone => {}
            }
            if is_complete {
                report(self.candidates(slices.values().collect()));
            }
        }
        bail!("the watch ended")
    }

    fn candidates(&self, mut slices: Vec<&EndpointSlice>) -> anyhow::Result<Vec<Candidate>> {
        ensure!(!slices.is_empty(), "there is no Service {self}, or it has no selector");
        // With two families, each pod is listed in both.
        if slices.iter().any(|slice| slice.address_type == "IPv4") {
            slices.retain(|slice| slice.address_type == "IPv4");
        }
        let names: BTreeSet<&str> = slices.iter().flat_map(|slice| ports_of(slice)).map(|(name, _)| name).collect();
        let number = self.port.as_ref().and_then(|port| port.parse::<u16>().ok());
        let name = match self.port.as_deref() {
            Some(name) if number.is_some() || names.contains(name) || names.is_empty() => Some(name),
            None if names.len() <= 1 => names.first().copied(),
            _ => bail!("name one of the ports of {self}, as kubernetes:{self}:PORT; it has {names:?}"),
        };
        let in_slice = |slice: &&EndpointSlice| {
            let port = number.or_else(|| ports_of(slice).find(|&(found, _)| Some(found) == name)?.1);
            // Pods that lack the port are in a slice of their own.
            let endpoints = slice.endpoints.iter().filter(|_| port.is_some() || name.is_none());
            endpoints.filter_map(|endpoint| candidate(endpoint, port)).collect::<Vec<_>>()
        };
        Ok(slices.iter().flat_map(in_slice).collect())
    }
}

fn ports_of(slice: &EndpointSlice) -> impl Iterator<Item = (&str, Option<u16>)> {
    let ports = slice.ports.iter().flatten();
    ports.map(|port| (port.name.as_deref().unwrap_or_default(), port.port.and_then(|number| number.try_into().ok())))
}

fn candidate(endpoint: &Endpoint, port: Option<u16>) -> Option<Candidate> {
    let address = address_of(endpoint.addresses.first()?, port);
    let pod = endpoint.target_ref.as_ref().and_then(|pod| pod.name.as_ref());
    // `publishNotReadyAddresses` makes `ready` always true, but leaves the other two honest.
    let is_ready = endpoint.conditions.as_ref().is_none_or(|state| {
        state.ready != Some(false) && state.serving != Some(false) && state.terminating != Some(true)
    });
    let id = pod.or(endpoint.hostname.as_ref()).unwrap_or(&address);
    Some(Candidate {
        is_ready,
        zone: endpoint.zone.clone().filter(|zone| !zone.is_empty()),
        ..Candidate::at(id, &address)
    })
}
