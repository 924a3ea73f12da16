use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::catalog::{self, Catalog, Snapshot};
use crate::ring::{Node, NodeIndex, Quoted};
use crate::wire::MAX_KEY_BYTES;

/// One ring of a [`super::Follower`]. Each call answers from the newest version, with no lock and no wait.
///
/// ```
/// # use ringway::client::{Change, Client, WriteOptions};
/// # ringway::cli::with_example_server(async |url| {
/// # let client = Client::builder(url).build()?;
/// # client.ring("cache").apply(&Change::list(["cache-a", "cache-b", "cache-c"]), &WriteOptions::default()).await?;
/// # let follower = client.follower().start()?;
/// let cache = follower.ring("cache").await?;
/// let list = cache.lookup_list(b"user:42", 2)?;
/// assert_eq!(list.nodes.iter().map(|node| node.address()).collect::<Vec<_>>(), ["cache-c", "cache-a"]);
///
/// // The quickest way is to work on one version, with the indexes of its nodes.
/// let snapshot = cache.snapshot()?;
/// assert_eq!(snapshot.ring.owners(&["user:1", "user:2"]), Some(vec![0, 2]));
/// # Ok(())
/// # }).unwrap();
/// ```
#[derive(Clone)]
pub struct LiveRing {
    catalog: Arc<Catalog>,
    name: Arc<str>,
}

/// Nodes, and the version that they come from.
#[derive(Clone, Debug)]
pub struct Answer<T> {
    /// A node, or a list of them.
    pub nodes: T,
    /// The ring's version.
    pub version: u64,
}

/// Why a ring gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// The ring was deleted.
    #[error(transparent)]
    Gone(#[from] catalog::Error),
    /// The ring, which it names, has no node that can answer.
    #[error("ring {} has no node that is up and weighs enough for a point", Quoted(.0))]
    NoNodes(Arc<str>),
    /// A key is longer than the server would take. It holds the length.
    #[error("the key is {0} bytes; the limit is {MAX_KEY_BYTES}")]
    KeyTooLong(usize),
}

impl LiveRing {
    pub(super) fn new(catalog: Arc<Catalog>, name: &str) -> LiveRing {
        LiveRing { catalog, name: name.into() }
    }

    /// The owner of a key.
    pub fn lookup(&self, key: &[u8]) -> Result<Answer<Arc<Node>>, LookupError> {
        self.answer(&[key], |snapshot| Some(node_of(snapshot, snapshot.ring.owner(key)?)))
    }

    /// `n` distinct nodes for a key, its owner first; or all that can answer, if they are fewer.
    pub fn lookup_list(&self, key: &[u8], n: usize) -> Result<Answer<Vec<Arc<Node>>>, LookupError> {
        self.answer(&[key], |snapshot| {
            let ring = &snapshot.ring;
            (ring.answering_count() > 0).then(|| nodes_of(snapshot, ring.lister(n).list(ring.place(key))))
        })
    }

    /// The owner of each key, all from one version. Several times cheaper per key than [`LiveRing::lookup`].
    pub fn lookup_many(&self, keys: &[impl AsRef<[u8]>]) -> Result<Answer<Vec<Arc<Node>>>, LookupError> {
        self.answer(keys, |snapshot| Some(nodes_of(snapshot, &snapshot.ring.owners(keys)?)))
    }

    /// The present version, which stays as it is for as long as it is held.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>, LookupError> {
        Ok(self.catalog.get(&self.name)?)
    }

    /// Waits until the ring is at `version` or later.
    pub async fn reaching(&self, version: u64) -> Result<Arc<Snapshot>, LookupError> {
        Ok(self.catalog.reaching(&self.name, version).await?)
    }

    /// The time since a server last confirmed this copy. It is normally under 2 s.
    pub fn staleness(&self) -> Duration {
        let outdated = self.catalog.read(&self.name, |snapshot| snapshot.outdated_since.get().map(Instant::elapsed));
        self.catalog.staleness(Instant::now()).max(outdated.ok().flatten().unwrap_or_default())
    }

    #[inline]
    fn answer<T>(
        &self,
        keys: &[impl AsRef<[u8]>],
        find: impl FnOnce(&Snapshot) -> Option<T>,
    ) -> Result<Answer<T>, LookupError> {
        if let Some(length) = keys.iter().map(|key| key.as_ref().len()).find(|&length| length > MAX_KEY_BYTES) {
            return Err(LookupError::KeyTooLong(length));
        }
        let answer = self
            .catalog
            .read(&self.name, |snapshot| Some(Answer { nodes: find(snapshot)?, version: snapshot.head.version }));
        answer?.ok_or_else(|| LookupError::NoNodes(self.name.clone()))
    }
}

fn node_of(snapshot: &Snapshot, node: NodeIndex) -> Arc<Node> {
    snapshot.definition().nodes[usize::from(node)].clone()
}

fn nodes_of(snapshot: &Snapshot, nodes: &[NodeIndex]) -> Vec<Arc<Node>> {
    nodes.iter().map(|&node| node_of(snapshot, node)).collect()
}
