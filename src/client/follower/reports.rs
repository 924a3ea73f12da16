//! What a follower tells the service: the versions that it holds, and at last that it has gone.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use tokio::time::timeout;

use crate::catalog::{Catalog, Holdings, Receipt};
use crate::client::{Client, Error, Result};
use crate::ring::LATEST_FORMAT;
use crate::wire::{FOLLOWER_SECRET, FollowerKind, FollowerReport, ReportOutcome};

const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Reports {
    client: Client,
    id: String,
    /// Others may share its token and know its id. Only this process can speak for it.
    secret: String,
    kind: FollowerKind,
    lease_seconds: u32,
}

impl Reports {
    pub fn new(client: Client, id: String, kind: FollowerKind, lease_seconds: u32) -> Result<Reports> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| Error::Setup(format!("cannot get random bytes: {error}")))?;
        Ok(Reports { client, id, secret: hex::encode(secret), kind, lease_seconds })
    }

    pub async fn keep_sending(self, catalog: Arc<Catalog>) {
        catalog.keep_reporting(Duration::from_secs(self.lease_seconds.into()), |holdings| self.send(holdings)).await;
    }

    pub async fn say_goodbye(self) {
        let path = self.path();
        _ = timeout(GOODBYE_TIMEOUT, self.client.send(Method::DELETE, &path, |request| self.signed(request))).await;
    }

    async fn send(&self, Holdings { number, since, rings }: Holdings) -> Option<Receipt> {
        let report = FollowerReport {
            kind: self.kind,
            lease_seconds: self.lease_seconds,
            number,
            since,
            digests: Some(rings.iter().map(|(name, held)| (name.clone(), held.digest)).collect()),
            rings: rings.into_iter().map(|(name, held)| (name, held.version)).collect(),
            format: Some(LATEST_FORMAT),
        };
        let path = self.path();
        let sent = self.client.call(Method::PUT, &path, |request| self.signed(request).json(&report));
        let outcome = self.client.within(REPORT_TIMEOUT, sent).await;
        let ReportOutcome { accepted, behind } =
            outcome.inspect_err(|error| tracing::debug!(%error, "cannot report")).ok()?.value;
        Some(Receipt { is_accepted: accepted, behind })
    }

    fn path(&self) -> [&str; 3] {
        ["v1", "followers", &self.id]
    }

    fn signed(&self, request: RequestBuilder) -> RequestBuilder {
        request.header(FOLLOWER_SECRET, &self.secret)
    }
}
