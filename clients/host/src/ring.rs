use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use ringway::catalog::Snapshot;
use ringway::client::LookupError;
use ringway::ring::algorithm::dubbo;
use ringway::ring::{NodeIndex, Quoted};
use ringway::wire;

use crate::{Client, Error, Kind, Result, guarded};

/// A followed ring. `V` is what a library keeps for each version, such as its own strings for the ids.
pub struct Ring<V> {
    client: Client,
    name: Arc<str>,
    /// The last that was read. It is replaced by the first call that finds it out of date.
    version: ArcSwap<Version<V>>,
}

pub struct Version<V> {
    snapshot: Arc<Snapshot>,
    pub kept: V,
}

impl<V: Default> Ring<V> {
    pub(crate) fn new(client: Client, snapshot: Arc<Snapshot>) -> Ring<V> {
        Ring {
            client,
            name: snapshot.name.clone(),
            version: ArcSwap::from_pointee(Version { snapshot, kept: V::default() }),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reads the present version, with no lock and no wait. If that is replaced meanwhile, a failure is tried again.
    #[inline]
    pub fn read<T, E: From<Error>>(&self, read: impl Fn(&Version<V>) -> Result<T, E>) -> Result<T, E> {
        guarded(|| {
            self.client.check()?;
            loop {
                let mut version = self.version.load();
                if version.may_be_replaced() {
                    version = arc_swap::Guard::from_inner(self.catch_up()?);
                }
                match read(&version) {
                    Err(_) if version.may_be_replaced() => {}
                    outcome => return outcome,
                }
            }
        })
    }

    /// For a library that keeps the ids on its own side, of the version with this [`Version::stamp`].
    /// `None` means that those are out of date.
    #[inline]
    pub fn read_at<T>(&self, stamp: i64, read: impl Fn(&Version<V>) -> Result<T>) -> Result<Option<T>> {
        self.read(|version| (version.stamp() == stamp).then(|| read(version)).transpose())
    }

    /// Whether this is a forked process that has yet to hear back from its first report, and so has no lease.
    pub fn awaits_lease(&self) -> bool {
        self.read(|version| Ok::<_, Error>(version.lease.is_unreported())).unwrap_or(false)
    }

    /// The time since a server last confirmed the copy.
    pub fn staleness(&self) -> Result<Duration> {
        self.client.check()?;
        Ok(self.client.engine().catalog.staleness_of(&self.name))
    }

    #[cold]
    fn catch_up(&self) -> Result<Arc<Version<V>>> {
        let snapshot = self.client.engine().catalog.get(&self.name).map_err(LookupError::from)?;
        let version = Arc::new(Version { snapshot, kept: V::default() });
        self.version.store(version.clone());
        Ok(version)
    }
}

impl<V> Version<V> {
    /// Differs between any two versions, even after a restore, and is never negative.
    #[inline]
    pub fn stamp(&self) -> i64 {
        self.head.digest
    }

    /// `n` nodes for a key; `None` stands for the ring's `copies`.
    pub fn list_of(&self, key: &[u8], n: Option<i64>) -> Result<Vec<NodeIndex>> {
        match n.unwrap_or(self.definition().copies.into()) {
            n @ ..1 => Err(Kind::InvalidArgument.because(format_args!("n is {n}, and must be 1 or more"))),
            n => Ok(self.list(key, n.try_into().unwrap_or(usize::MAX))?),
        }
    }

    /// Which of a call's arguments make its key. Only a `dubbo` ring has any.
    pub fn call_arguments(&self) -> &[i32] {
        self.definition().placement.recipe().arguments().unwrap_or_default()
    }

    /// The key of a Dubbo call, given each argument as Java prints it.
    pub fn call_key(&self, arguments: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
        if self.call_arguments().is_empty() {
            let name = Quoted(&self.name);
            return Err(
                Kind::InvalidArgument.because(format_args!("ring {name} is not a dubbo ring, so it takes no calls"))
            );
        }
        let parts = || dubbo::key_parts(self.call_arguments(), |index| arguments.get(index).map(AsRef::as_ref));
        match parts().map(<[u8]>::len).sum() {
            ..=wire::MAX_KEY_BYTES => Ok(parts().collect::<Vec<_>>().concat()),
            length => Err(LookupError::KeyTooLong(length).into()),
        }
    }

    /// A node as the API gives it.
    pub fn node_json(&self, index: usize) -> Option<String> {
        let node = (index < self.member_count()).then(|| self.member(index as NodeIndex))?;
        serde_json::to_string(&wire::Node::from(&**node)).ok()
    }
}

impl<V> Deref for Version<V> {
    type Target = Snapshot;

    #[inline]
    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}
