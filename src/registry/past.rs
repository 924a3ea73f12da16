//! Past versions, built on demand and cached within a bound.

use std::sync::Arc;

use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};

use super::{Error, Result, Shared, Writer};
use crate::catalog::{self, Snapshot};
use crate::ring::{Definition, Head, Record, Unreadable};
use crate::store::{DeletedRing, HistoryEntry, Store, VersionKind};
use crate::workers::Workers;

/// Enough for the largest ring that the default limits allow.
const CACHE_BYTES: u64 = 128 << 20;

pub struct Past {
    /// The digest of a past version, as of a given present one. Any change to the ring may have
    /// pruned that version, and a rewound database may have replaced it.
    digests: Cache<(Head, u64), i64>,
    snapshots: Cache<Head, Arc<Snapshot>, ByMemory>,
    shared: Arc<Shared>,
    writer: Arc<Writer>,
    queries: Workers,
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<Head, Arc<Snapshot>> for ByMemory {
    fn weight(&self, _: &Head, snapshot: &Arc<Snapshot>) -> u64 {
        snapshot.memory
    }
}

impl Past {
    pub(super) fn new(shared: Arc<Shared>, writer: Arc<Writer>, queries: Workers) -> Past {
        // One shard, because an entry must fit in its shard.
        let options = OptionsBuilder::new().shards(1).estimated_items_capacity(64).weight_capacity(CACHE_BYTES).build();
        let snapshots = match options {
            Ok(options) => Cache::with_options(options, ByMemory, Default::default(), Default::default()),
            Err(_) => Cache::with_weighter(64, CACHE_BYTES, ByMemory),
        };
        Past { digests: Cache::new(4096), snapshots, shared, writer, queries }
    }

    /// Up to `limit` of a ring's versions below `before`, newest first, of one kind or of all.
    pub async fn history(
        &self,
        current: &Snapshot,
        kind: Option<VersionKind>,
        before: u64,
        limit: usize,
    ) -> Result<Vec<HistoryEntry>> {
        Ok(self.shared.store.history(current.head.ring_id, kind, before, limit).await?)
    }

    /// The deleted rings that a rollback can still bring back.
    pub async fn deleted(&self) -> Result<Vec<DeletedRing>> {
        Ok(self.shared.store.deleted_rings(None, self.shared.config.retention.age).await?)
    }

    /// Whether the store has ever had a ring of this name.
    pub async fn has_had(&self, name: &str) -> Result<bool> {
        Ok(self.shared.store.has_had(name).await?)
    }

    /// A ring as it was at `version`.
    pub async fn version(&self, mut current: Arc<Snapshot>, version: u64) -> Result<Arc<Snapshot>> {
        if version > current.head.version {
            current = self.writer.fresh(&current.name).await?;
        }
        if version == current.head.version {
            return Ok(current);
        }
        let (store, ring_id) = (&self.shared.store, current.head.ring_id);
        let confirm =
            async { store.digest_of(ring_id, version).await?.ok_or_else(|| not_kept(current.head.version, version)) };
        let digest = self.digests.get_or_insert_async(&(current.head, version), confirm).await?;
        let build = async {
            let (record, current) = (record_of(store, &current, version).await?, current.clone());
            let decode = move || {
                Snapshot::decode(current.name.clone(), &record, Some(&current))
                    .map_err(|cause| catalog::Error::Unreadable(current.name.to_string(), cause).into())
            };
            self.queries.run(decode).await?
        };
        self.snapshots.get_or_insert_async(&Head { ring_id, version, digest }, build).await
    }
}

/// The version to roll back to, from the ring that has the name now or from a deleted one that had it.
pub struct RollbackTarget {
    pub record: Record,
    /// A deleted ring's last version, whose mode it comes back with.
    last: Option<Record>,
}

impl RollbackTarget {
    pub fn decode(&self) -> Result<Definition, Unreadable> {
        let mut earlier = self.record.decode()?;
        if let Some(last) = &self.last {
            earlier.set_mode(last.decode()?.mode);
        }
        Ok(earlier)
    }
}

pub async fn rollback_target(
    shared: &Shared,
    name: &str,
    current: Option<Head>,
    version: u64,
) -> Result<RollbackTarget> {
    let store = &shared.store;
    if let Some(head) = current
        && let Some(record) = store.version(head.ring_id, version).await?
    {
        return Ok(RollbackTarget { record, last: None });
    }
    let deleted = store.deleted_rings(Some(name), shared.config.retention.age).await?;
    for ring in deleted.iter().filter(|ring| ring.version >= version) {
        if let Some(record) = store.version(ring.ring_id, version).await? {
            return Ok(RollbackTarget { record, last: store.version(ring.ring_id, ring.version).await? });
        }
    }
    match current.map(|head| head.version).or(deleted.last().map(|ring| ring.version)) {
        Some(last) => Err(not_kept(last, version)),
        None => Err(Error::ring_not_found(name)),
    }
}

async fn record_of(store: &Store, current: &Snapshot, version: u64) -> Result<Record> {
    store.version(current.head.ring_id, version).await?.ok_or_else(|| not_kept(current.head.version, version))
}

fn not_kept(current: u64, asked: u64) -> Error {
    if (1..=current).contains(&asked) { Error::VersionGone(asked) } else { Error::VersionNotFound { asked, current } }
}
