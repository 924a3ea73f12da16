use std::sync::Arc;
use std::time::Duration;

use super::{Holders, LookupError};
use crate::catalog::{Catalog, Snapshot};
use crate::ring::{Node, NodeIndex};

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

impl LiveRing {
    pub(super) fn new(catalog: Arc<Catalog>, name: &str) -> LiveRing {
        LiveRing { catalog, name: name.into() }
    }

    /// The owner of a key.
    pub fn lookup(&self, key: &[u8]) -> Result<Answer<Arc<Node>>, LookupError> {
        self.answer(|snapshot| Ok(node_of(snapshot, snapshot.owner(key)?)))
    }

    /// `n` distinct nodes for a key, its owner first; or all that can answer, if they are fewer.
    pub fn lookup_list(&self, key: &[u8], n: usize) -> Result<Answer<Vec<Arc<Node>>>, LookupError> {
        self.answer(|snapshot| Ok(nodes_of(snapshot, &snapshot.list(key, n)?)))
    }

    /// The owner of each key, all from one version. Several times cheaper per key than [`LiveRing::lookup`].
    pub fn lookup_many(&self, keys: &[impl AsRef<[u8]>]) -> Result<Answer<Vec<Arc<Node>>>, LookupError> {
        self.answer(|snapshot| Ok(nodes_of(snapshot, &snapshot.owners(keys)?)))
    }

    /// The nodes to read a key from, and those to write it to. It fails while the follower has no lease.
    pub fn holders(&self, key: &[u8]) -> Result<Answer<Holders<Arc<Node>>>, LookupError> {
        self.answer(|snapshot| {
            let holders = snapshot.leased_holders(key)?;
            Ok(Holders { read: nodes_of(snapshot, holders.read()), write: nodes_of(snapshot, holders.write()) })
        })
    }

    /// The present version, which stays as it is for as long as it is held. It gives holders only until it is replaced.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>, LookupError> {
        Ok(self.catalog.get(&self.name)?)
    }

    /// Waits until the ring is at `version` or later.
    pub async fn reaching(&self, version: u64) -> Result<Arc<Snapshot>, LookupError> {
        Ok(self.catalog.reaching(&self.name, version).await?)
    }

    /// The time since a server last confirmed this copy. It is normally under 2 s.
    pub fn staleness(&self) -> Duration {
        self.catalog.staleness_of(&self.name)
    }

    #[inline]
    fn answer<T>(&self, find: impl Fn(&Snapshot) -> Result<T, LookupError>) -> Result<Answer<T>, LookupError> {
        self.catalog
            .read_newest(&self.name, |snapshot| Ok(Answer { nodes: find(snapshot)?, version: snapshot.head.version }))?
    }
}

fn node_of(snapshot: &Snapshot, node: NodeIndex) -> Arc<Node> {
    snapshot.member(node).clone()
}

fn nodes_of(snapshot: &Snapshot, nodes: &[NodeIndex]) -> Vec<Arc<Node>> {
    nodes.iter().map(|&node| node_of(snapshot, node)).collect()
}
