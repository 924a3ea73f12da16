//! A name's addresses, or its SRV records.

use std::convert::Infallible;
use std::time::Duration;

use hickory_resolver::proto::rr::{RData, RecordType};
use tokio::time::sleep;

use super::{Candidate, Names, Report, address_of};

/// So that a node is out within a second of the server saying so.
const LONGEST_PAUSE: Duration = Duration::from_millis(750);

pub async fn poll<F: Future<Output = anyhow::Result<Vec<Candidate>>>>(
    interval: Duration,
    report: Report<'_>,
    look_up: impl Fn() -> F,
) -> anyhow::Result<Infallible> {
    loop {
        report(Ok(look_up().await?));
        sleep(interval.min(LONGEST_PAUSE)).await;
    }
}

pub async fn hosts(names: &Names, name: &str, port: u16) -> anyhow::Result<Vec<Candidate>> {
    let addresses = names.addresses(name, port).await?;
    Ok(addresses.iter().map(|address| Candidate::at(address.to_string(), address.to_string())).collect())
}

/// Those of the best priority. The others are fallbacks, which a ring has no place for.
pub async fn services(names: &Names, name: &str) -> anyhow::Result<Vec<Candidate>> {
    let records = names.records(name, RecordType::SRV).await?;
    let services =
        || records.iter().filter_map(|record| if let RData::SRV(service) = record { Some(service) } else { None });
    let services = || services().filter(|service| !service.target.is_root());
    let best = services().map(|service| service.priority).min();
    let candidates = services().filter(|service| Some(service.priority) == best).map(|service| {
        let address = address_of(service.target.to_lowercase().to_ascii().trim_end_matches('.'), Some(service.port));
        Candidate { weight: service.weight.max(1).into(), ..Candidate::at(&address, &address) }
    });
    Ok(candidates.collect())
}
