//! What a server answers from: a store, or other servers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::time::{sleep, timeout};

use super::calls::ClientOptions;
use super::options::ServeOptions;
use crate::catalog::Selection;
use crate::client::Follower;
use crate::http::Source;
use crate::registry::{self, Registry};
use crate::store::{self, Location, Store};
use crate::wire::{Code, FollowerKind};
use crate::workers::Workers;

/// A server is usually ready from its first request, but a source that is away must not keep the probes down.
const START_TIMEOUT: Duration = Duration::from_millis(2500);

pub enum Backend {
    Registry(Arc<Registry>),
    Follower(Follower),
}

pub struct Opened {
    pub backend: Backend,
    pub source: Source,
    /// Where the rings come from, for the banner.
    pub origin: String,
}

impl Backend {
    pub async fn open(options: &ServeOptions, calling: &ClientOptions, workers: &Workers) -> anyhow::Result<Opened> {
        match &options.following.follow {
            None => open_store(options, workers).await,
            Some(urls) => follow(urls, options, calling).await,
        }
    }

    /// Keeps the rings current. It returns only if waiting would not help.
    pub async fn maintain(&self) -> anyhow::Result<()> {
        if let Backend::Registry(registry) = self {
            load_when_reachable(registry).await?;
            registry.maintain().await;
        }
        std::future::pending().await
    }

    pub async fn close(self) {
        match self {
            Backend::Registry(registry) => registry.close().await,
            Backend::Follower(follower) => follower.close().await,
        }
    }
}

async fn open_store(options: &ServeOptions, workers: &Workers) -> anyhow::Result<Opened> {
    let location = options.store.location()?;
    let config = options.limits.for_registry(Duration::from_secs(options.following.lease_seconds));
    let registry = Registry::new(Store::open(location.clone()).await?, config, workers.clone());
    match location {
        Location::DataDir(_) => registry.load().await?,
        Location::Postgres(_) => timeout(START_TIMEOUT, load_when_reachable(&registry)).await.unwrap_or(Ok(()))?,
    }
    Ok(Opened {
        source: Source::Registry(registry.clone()),
        backend: Backend::Registry(registry),
        origin: location.to_string(),
    })
}

async fn follow(urls: &str, options: &ServeOptions, calling: &ClientOptions) -> anyhow::Result<Opened> {
    let client =
        calling.client_of(urls, "RINGWAY_FOLLOW_TOKEN").context("cannot use --follow, with RINGWAY_FOLLOW_TOKEN")?;
    let mut rings: Vec<&str> = options.following.rings.iter().map(|pattern| pattern.trim()).collect();
    if rings.is_empty() {
        rings.push("*");
    }
    let folder = options.store.folder()?.join("copies");
    let builder = client.follower().rings(rings.iter().copied()).cache_dir(&folder).kind(FollowerKind::Sidecar);
    let follower = builder.lease_seconds(options.following.lease_seconds as u32).start()?;
    // With copies to answer from, even a refusal must not stop the start.
    if let Ok(Err(refusal)) = timeout(START_TIMEOUT, follower.first_attempt()).await
        && matches!(refusal.code(), Some(Code::Unauthorized | Code::Forbidden))
        && !follower.catalog().is_loaded()
    {
        anyhow::bail!("cannot follow: the token was refused; set RINGWAY_FOLLOW_TOKEN to one that may read");
    }
    let servers = client.urls().collect::<Vec<_>>().join(", ");
    let origin = format!("{servers}, with copies in {}", folder.display());
    let source = Source::Follower { catalog: follower.catalog().clone(), servers, rings: Selection::new(rings) };
    Ok(Opened { backend: Backend::Follower(follower), source, origin })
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
