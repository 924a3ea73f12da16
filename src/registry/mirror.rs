//! Loading the store, and staying equal to it while other processes write.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep};

use super::{Error, Result, Shared, Writer};
use crate::catalog::{Entry, Snapshot};
use crate::ring::{Record, Unreadable};
use crate::store;
use crate::workers::{Workers, cores};

const COMPARE_EVERY: Duration = Duration::from_millis(500);

pub struct Mirror {
    shared: Arc<Shared>,
    writer: Arc<Writer>,
}

/// `related` is another version of the ring, whose layout is reused.
pub fn entry_of(name: Arc<str>, record: &Record, related: Option<&Snapshot>) -> Entry {
    let snapshot = Snapshot::decode(name.clone(), record, related);
    if let Err(cause) = snapshot {
        tracing::error!(ring = &*name, %cause, "a ring cannot be served");
    }
    Entry { head: record.head, snapshot }
}

impl Mirror {
    pub fn new(shared: Arc<Shared>, writer: Arc<Writer>) -> Mirror {
        Mirror { shared, writer }
    }

    pub async fn load(&self) -> Result<()> {
        let Shared { store, catalog, .. } = &*self.shared;
        store.migrate().await?;
        store.remove_replicas_if_alone().await?;
        let started = Instant::now();
        let pages = stream::try_unfold(0, |after| async move {
            let page = store.current_page(after).await?;
            Ok::<_, Error>(page.last().map(|(_, last)| last.head.ring_id).map(|last| (page, last)))
        });
        let build = |page: Vec<(String, Record)>| async {
            let entry = |(name, record): (String, Record)| {
                let name = Arc::<str>::from(name);
                (name.clone(), entry_of(name, &record, None))
            };
            // No lookup is waiting yet, so this may take every core.
            Ok(Workers::unbounded().run(move || page.into_iter().map(entry).collect::<Vec<_>>()).await?)
        };
        let entries = pages.map_ok(build).try_buffer_unordered(cores()).try_concat().await?;

        if let Some((name, _)) = entries.iter().find(|(_, entry)| matches!(entry.snapshot, Err(Unreadable::Damaged))) {
            let problem =
                format!("the store is damaged: ring {name:?} does not match its digest. It was left untouched");
            return Err(store::Error::Unusable(problem).into());
        }
        catalog.confirm(started.elapsed());
        catalog.publish(entries.into_iter().map(|(name, entry)| (name, Some(entry))));
        Ok(())
    }

    /// Notifications make changes arrive quickly. The comparison is what makes them arrive at all.
    pub async fn run(&self) {
        let hints = self.shared.store.listen(|name, digest| {
            if self.shared.catalog.head(name).map_or(0, |head| head.digest) != digest {
                let (writer, name) = (self.writer.clone(), name.to_owned());
                tokio::spawn(async move { writer.refresh(&name).await });
            }
        });
        tokio::join!(hints, self.keep_comparing());
    }

    async fn keep_comparing(&self) {
        let mut failing = false;
        loop {
            sleep(COMPARE_EVERY).await;
            let compared = self.compare().await;
            match &compared {
                Ok(()) if failing => tracing::info!("the store is back"),
                Err(error) if !failing => {
                    tracing::warn!(error = error.to_string(), "cannot read the store; lookups go on from memory")
                }
                _ => {}
            }
            failing = compared.is_err();
        }
    }

    /// Brings every ring up to date, and notes in the catalog that they are.
    pub async fn compare(&self) -> Result<()> {
        let started = Instant::now();
        self.refresh_differing().await.inspect(|()| self.shared.catalog.confirm(started.elapsed()))
    }

    /// Looks for digests that differ, not versions that are higher: a database can be rewound.
    async fn refresh_differing(&self) -> Result<()> {
        if self.shared.store.fingerprint().await? == self.shared.catalog.totals().fingerprint {
            return Ok(());
        }
        let mut stored = self.shared.store.digests().await?;
        let mut only_here = self.shared.catalog.heads();
        stored.retain(|(name, digest)| only_here.remove(name.as_str()).map(|head| head.digest) != Some(*digest));
        let mut differing: Vec<String> = stored.into_iter().map(|(name, _)| name).collect();
        differing.extend(only_here.into_keys().map(|name| name.to_string()));
        let refresh = |name: String| async move { self.writer.refresh(&name).await };
        stream::iter(differing).map(refresh).buffer_unordered(4).try_collect().await
    }
}
