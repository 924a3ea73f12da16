//! Calls a ringway server, or follows its rings to answer in-process.
//!
//! A [`Client`] makes typed calls, and starts a [`Follower`]. Both need a tokio runtime.
//!
//! ```
//! use ringway::client::{Change, Client, WriteOptions};
//! use ringway::wire::NodeChanges;
//!
//! # ringway::cli::with_example_server(async |url| {
//! let client = Client::builder(url).build()?;
//! let cache = client.ring("cache");
//! cache.apply(&Change::list(["cache-a", "cache-b", "cache-c"]), &WriteOptions::default()).await?;
//! assert_eq!(cache.lookup(b"user:42").await?.node, "cache-c");
//!
//! // Apply exactly what was previewed, or nothing.
//! let change = Change::Nodes(NodeChanges { add: Some(vec!["cache-d".into()]), remove: None });
//! let preview = cache.preview(&change, None).await?;
//! assert!(preview.value.moved < 0.3);
//! assert_eq!(cache.apply(&change, &WriteOptions::as_previewed(&preview)).await?, 2);
//! # Ok(())
//! # }).unwrap();
//! ```
#![warn(missing_docs)]

mod error;
mod follower;
mod handoff;
mod registration;
mod ring;
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use reqwest::header::ETAG;
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;

pub use error::Error;
pub use follower::{Answer, Follower, FollowerBuilder, Holders, LiveRing, LookupError};
pub use handoff::Step;
pub use registration::{DEFAULT_TTL_SECONDS, Registration};
#[cfg(feature = "server")]
pub(crate) use ring::Batch;
pub use ring::{BatchOptions, Change, Condition, Etag, RingClient, Tagged, WriteOptions};

use crate::wire::{AlgorithmList, AllFollowers, Code, Forgotten, RingList, STALENESS};
use server::Server;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How often a request is sent to a server that says that it is overloaded.
const BUSY_ATTEMPTS: usize = 4;

/// Calls any of several replicas, keeping to the last that answered unless it was stale. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    servers: Arc<[Server]>,
    preferred: Arc<AtomicUsize>,
    /// In seconds; 0 for none.
    greatest_staleness: Arc<AtomicU64>,
}

/// The settings of a [`Client`].
pub struct Builder {
    urls: String,
    token: Option<String>,
    certificates: Option<Vec<u8>>,
    is_probe: bool,
}

impl Builder {
    /// Sends this token with every request.
    pub fn token(self, token: impl Into<String>) -> Builder {
        Builder { token: Some(token.into()), ..self }
    }

    /// Trusts the certificates in this PEM text, in place of the system's.
    pub fn trust(self, pem: impl Into<Vec<u8>>) -> Builder {
        Builder { certificates: Some(pem.into()), ..self }
    }

    /// For asking the server on this machine whether it is ready. Its certificate is for its public
    /// name, and is not checked, since nothing secret is sent or trusted.
    #[cfg(feature = "server")]
    pub(crate) fn for_probing(self) -> Builder {
        Builder { is_probe: true, token: None, ..self }
    }

    /// Checks the settings. No server is called yet.
    pub fn build(self) -> Result<Client> {
        let urls = self.urls.trim().trim_end_matches(',').split(',');
        Ok(Client {
            servers: urls.map(|url| Server::new(url.trim(), &self)).collect::<Result<_>>()?,
            preferred: Arc::default(),
            greatest_staleness: Arc::default(),
        })
    }
}

impl Client {
    /// Takes replicas of one service, separated by commas: each `http://HOST:PORT`, `https://HOST:PORT` or `unix:PATH`.
    pub fn builder(urls: &str) -> Builder {
        Builder { urls: urls.to_owned(), token: None, certificates: None, is_probe: false }
    }

    /// The servers' URLs.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().map(|server| server.name.as_str())
    }

    /// The age of the stalest answer since this was last called, if any said that it was stale.
    pub fn take_staleness(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.greatest_staleness.swap(0, Relaxed))).filter(|age| !age.is_zero())
    }

    /// The calls about one ring, which need not exist.
    pub fn ring(&self, name: &str) -> RingClient {
        RingClient::new(self.clone(), name)
    }

    /// The rings that the token covers and, if asked, the deleted ones that are still kept.
    pub async fn rings(&self, with_deleted: bool) -> Result<RingList> {
        let query = [("deleted", with_deleted.then_some(true))];
        Ok(self.call(Method::GET, &["v1", "rings"], |request| request.query(&query)).await?.value)
    }

    /// The algorithms that the server has, with their settings.
    pub async fn algorithms(&self) -> Result<AlgorithmList> {
        Ok(self.call(Method::GET, &["v1", "algorithms"], |request| request).await?.value)
    }

    /// Every follower of any ring. It needs a `write` token that covers all rings.
    pub async fn followers(&self) -> Result<AllFollowers> {
        Ok(self.call(Method::GET, &["v1", "followers"], |request| request).await?.value)
    }

    /// Forgets the followers that have this id, that report with the token of this name, or both.
    pub async fn forget_followers(&self, id: Option<&str>, token: Option<&str>) -> Result<Forgotten> {
        let query = [("id", id), ("token", token)];
        Ok(self.call(Method::DELETE, &["v1", "followers"], |request| request.query(&query)).await?.value)
    }

    /// Succeeds if a server is ready.
    pub async fn ready(&self) -> Result<()> {
        self.send(Method::GET, &["readyz"], |request| request).await.map(drop)
    }

    /// Gives up on a call after `limit`, and has the next one start at another server.
    pub(crate) async fn within<T>(&self, limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
        let first = self.preferred.load(Relaxed);
        tokio::time::timeout(limit, call).await.unwrap_or_else(|_| {
            self.preferred.store((first + 1) % self.servers.len(), Relaxed);
            let (server, cause) = (self.servers[first].name.clone(), format!("it was silent for {limit:?}"));
            Err(Error::Unreachable { server, cause, was_sent: true })
        })
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Tagged<T>> {
        let (server, response) = self.send(method, path, complete).await?;
        Ok(Tagged { etag: etag_of(&response), value: server.receive(response).await?.parse()? })
    }

    /// Tries each server in turn, for as long as the request is known to have changed nothing.
    async fn send(
        &self,
        method: Method,
        path: &[&str],
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<(&Server, Response)> {
        let (first, count) = (self.preferred.load(Relaxed), self.servers.len());
        let mut attempts = 0;
        loop {
            let number = (first + attempts) % count;
            let server = &self.servers[number];
            let error = match server.send(complete(server.request(method.clone(), path)?)).await {
                Ok(response) => {
                    let staleness = staleness_of(&response).map_or(0, |age| age.as_secs());
                    self.greatest_staleness.fetch_max(staleness, Relaxed);
                    self.preferred.store((number + usize::from(staleness > 0)) % count, Relaxed);
                    return Ok((server, response));
                }
                Err(error) => error,
            };
            attempts += 1;
            let changed_nothing = match &error {
                Error::Refused(problem) => problem.code != Code::Other && problem.may_have_applied != Some(true),
                _ => matches!(error, Error::Unreachable { was_sent: false, .. }),
            };
            if error.is_temporary() {
                // The next call starts elsewhere, even if this one cannot go on.
                self.preferred.store((number + 1) % count, Relaxed);
            }
            if !error.is_temporary() || !(changed_nothing || method == Method::GET) {
                return Err(error);
            }
            if attempts >= count {
                if error.code() != Some(Code::Overloaded) || attempts >= count.max(BUSY_ATTEMPTS) {
                    return Err(error);
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

fn staleness_of(response: &Response) -> Option<Duration> {
    response.headers().get(STALENESS)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

fn etag_of(response: &Response) -> Option<Etag> {
    // A proxy that compresses weakens an ETag, and a weak one never matches.
    Some(Etag(response.headers().get(ETAG)?.to_str().ok()?.trim_start_matches("W/").to_owned()))
}
