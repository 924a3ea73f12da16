//! Past versions, built on demand and cached within a bound.

use std::sync::Arc;

use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};

use super::{Error, Registry, Result, Snapshot};
use crate::store::{Head, Record};

/// Enough for the largest ring that the default limits allow.
const CACHE_BYTES: u64 = 128 << 20;

pub struct Past {
    /// The digest of a past version, as of a given present one. Any change to the ring may have
    /// pruned that version, and a rewound database may have replaced it.
    digests: Cache<(Head, u64), i64>,
    snapshots: Cache<Head, Arc<Snapshot>, ByMemory>,
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<Head, Arc<Snapshot>> for ByMemory {
    fn weight(&self, _: &Head, snapshot: &Arc<Snapshot>) -> u64 {
        snapshot.memory
    }
}

impl Past {
    pub fn new() -> Past {
        // One shard, because an entry must fit in its shard.
        let options = OptionsBuilder::new().shards(1).estimated_items_capacity(64).weight_capacity(CACHE_BYTES).build();
        let snapshots = match options {
            Ok(options) => Cache::with_options(options, ByMemory, Default::default(), Default::default()),
            Err(_) => Cache::with_weighter(64, CACHE_BYTES, ByMemory),
        };
        Past { digests: Cache::new(4096), snapshots }
    }
}

impl Registry {
    /// `ring` as it was at `version`.
    pub async fn at_version(self: &Arc<Self>, mut ring: Arc<Snapshot>, version: u64) -> Result<Arc<Snapshot>> {
        if version > ring.head.version {
            ring = self.fresh(&ring.name).await?;
        }
        if version == ring.head.version {
            return Ok(ring);
        }
        let ring_id = ring.head.ring_id;
        let confirm = async { self.store.digest_of(ring_id, version).await?.ok_or_else(|| not_kept(&ring, version)) };
        let digest = self.past.digests.get_or_insert_async(&(ring.head, version), confirm).await?;
        let build = async {
            let (record, ring) = (self.record_of(&ring, version).await?, ring.clone());
            let decode = move || {
                Snapshot::decode(ring.name.clone(), &record, Some(&ring))
                    .map_err(|cause| Error::Unreadable(ring.name.to_string(), cause))
            };
            self.queries.run(decode).await?
        };
        self.past.snapshots.get_or_insert_async(&Head { ring_id, version, digest }, build).await
    }

    pub(super) async fn record_of(&self, ring: &Snapshot, version: u64) -> Result<Record> {
        self.store.version(ring.head.ring_id, version).await?.ok_or_else(|| not_kept(ring, version))
    }
}

fn not_kept(ring: &Snapshot, version: u64) -> Error {
    match ring.head.version {
        current if (1..=current).contains(&version) => Error::VersionGone(version),
        current => Error::VersionNotFound { asked: version, current },
    }
}
