//! Loading the store, and staying equal to it while other processes write.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep};

use super::published::Entry;
use super::{Error, Registry, Result, Snapshot, cores};
use crate::store::{self, Record, Unreadable};

const COMPARE_EVERY: Duration = Duration::from_millis(500);

impl Entry {
    pub(super) fn decode(name: Arc<str>, record: &Record, related: Option<&Snapshot>) -> Entry {
        let snapshot = Snapshot::decode(name.clone(), record, related);
        if let Err(cause) = snapshot {
            tracing::error!(ring = &*name, %cause, "a ring cannot be served");
        }
        Entry { head: record.head, snapshot }
    }
}

impl Registry {
    /// Migrates the store and publishes all its rings at once. Limits do not apply.
    pub async fn load(&self) -> Result<()> {
        self.store.migrate().await?;
        let started = Instant::now();
        let pages = stream::try_unfold(0, async |after| {
            let page = self.store.current_page(after).await?;
            Ok::<_, Error>(page.last().map(|(_, last)| last.head.ring_id).map(|last| (page, last)))
        });
        let build = |page: Vec<(String, Record)>| async {
            let entry = |(name, record): (String, Record)| {
                let name = Arc::<str>::from(name);
                (name.clone(), Entry::decode(name, &record, None))
            };
            // No lookup is waiting yet, so this may take every core.
            let built = tokio::task::spawn_blocking(move || page.into_iter().map(entry).collect::<Vec<_>>());
            built.await.map_err(|_| Error::Interrupted)
        };
        let entries = pages.map_ok(build).try_buffer_unordered(cores()).try_concat().await?;

        if let Some((name, _)) = entries.iter().find(|(_, entry)| matches!(entry.snapshot, Err(Unreadable::Damaged))) {
            let problem =
                format!("the store is damaged: ring {name:?} does not match its digest. It was left untouched");
            return Err(store::Error::Unusable(problem).into());
        }
        self.published.replace(entries.into_iter().map(|(name, entry)| (name, Some(entry))));
        *self.synced_at.lock() = started;
        self.heartbeats.note_outage();
        Ok(())
    }

    /// Notifications make changes arrive quickly. The comparison is what makes them arrive at all.
    pub(super) async fn follow(self: &Arc<Self>) {
        let hints = self.store.listen(|name, digest| {
            if self.published.head(name).map_or(0, |head| head.digest) != digest {
                let (registry, name) = (self.clone(), name.to_owned());
                tokio::spawn(async move { registry.refresh(&name).await });
            }
        });
        tokio::join!(hints, self.keep_comparing());
    }

    async fn keep_comparing(self: &Arc<Self>) {
        let mut failing = false;
        loop {
            sleep(COMPARE_EVERY).await;
            let started = Instant::now();
            let compared = self.compare().await;
            match &compared {
                Ok(()) if failing => tracing::info!("the store is back"),
                Err(error) if !failing => {
                    tracing::warn!(error = error.to_string(), "cannot read the store; lookups go on from memory")
                }
                _ => {}
            }
            failing = compared.is_err();
            if !failing {
                *self.synced_at.lock() = started;
            }
        }
    }

    /// Looks for digests that differ, not versions that are higher: a database can be rewound.
    async fn compare(self: &Arc<Self>) -> Result<()> {
        if self.store.fingerprint().await? == self.published.usage().fingerprint {
            return Ok(());
        }
        let mut stored = self.store.digests().await?;
        let mut only_here = self.published.digests();
        stored.retain(|(name, digest)| only_here.remove(name.as_str()) != Some(*digest));
        let mut differing: Vec<String> = stored.into_iter().map(|(name, _)| name).collect();
        differing.extend(only_here.into_keys().map(|name| name.to_string()));
        let refresh = |name: String| async move { self.refresh(&name).await };
        stream::iter(differing).map(refresh).buffer_unordered(4).try_collect().await
    }
}
