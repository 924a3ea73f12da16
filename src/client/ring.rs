//! The calls about one ring.

use std::borrow::Cow;

use reqwest::header::{IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::server::Unparsed;
use super::{Client, Result, etag_of};
use crate::ring::Head;
use crate::wire::{
    Balance, Diff, Encoding, FollowerList, Heartbeats, HeartbeatsRecorded, History, HoldersBatch, KeyPage, KeysChanged,
    Lookup, LookupBatch, LookupList, LookupListBatch, MovePage, NodeChanges, NodeInput, PreviewRequest, Ring,
    RingInput, RollbackRequest,
};

/// Calls about one ring. [`Client::ring`] makes one.
#[derive(Clone)]
pub struct RingClient {
    pub(super) client: Client,
    name: String,
}

/// Names one version of a ring, and its content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Etag(pub(super) String);

/// An answer, with the ETag of the ring as it then was.
#[derive(Clone, Debug)]
pub struct Tagged<T> {
    /// The answer.
    pub value: T,
    /// `None` if the ring did not exist.
    pub etag: Option<Etag>,
}

/// A change that can be previewed and applied.
#[derive(Clone, Debug)]
pub enum Change {
    /// Creates the ring, or sets the fields that are given.
    Ring(RingInput),
    /// Adds and removes nodes. Adding a node with a TTL registers it.
    Nodes(NodeChanges),
    /// Sets the fields that are given of the node that `id` names.
    Node(NodeInput),
    /// Returns to a version, which brings back a deleted ring.
    Rollback(u64),
}

/// What must be true of a ring for a write to go ahead.
#[derive(Clone, Debug, Default)]
pub enum Condition {
    /// Nothing.
    #[default]
    None,
    /// It does not exist.
    Absent,
    /// It is at this version.
    At(Etag),
}

/// What a write requires and allows.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// If it does not hold, the write is refused with `precondition_failed`.
    pub condition: Condition,
    /// Allows a change to a placement setting, which moves nearly every key.
    pub remap: bool,
    /// Goes ahead in spite of doubts.
    pub force: bool,
}

/// How a batch is answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct BatchOptions {
    /// With addresses in place of ids.
    pub addresses: bool,
    /// As this version did.
    pub version: Option<u64>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

impl From<Head> for Etag {
    fn from(head: Head) -> Etag {
        Etag(format!("\"{}\"", head.tag()))
    }
}

impl Etag {
    /// The version that it names.
    pub fn version(&self) -> Option<u64> {
        self.0.trim_matches('"').split_once('-')?.0.parse().ok()
    }
}

impl Change {
    pub(super) fn to_request(&self) -> PreviewRequest {
        let mut body = PreviewRequest::default();
        match self.clone() {
            Change::Ring(ring) => body.ring = Some(ring),
            Change::Nodes(NodeChanges { add, remove }) => (body.add, body.remove) = (add, remove),
            Change::Node(node) => body.patch = Some(node),
            Change::Rollback(version) => body.version = Some(version),
        }
        body
    }

    /// Makes these ids the ring's list of nodes.
    pub fn list<'a>(ids: impl IntoIterator<Item = &'a str>) -> Change {
        Change::Ring(RingInput { nodes: Some(ids.into_iter().map(Into::into).collect()), ..RingInput::default() })
    }
}

impl WriteOptions {
    /// For the write that carries out a preview: it happens only if the ring is still as it was.
    pub fn as_previewed(preview: &Tagged<Diff>) -> WriteOptions {
        WriteOptions {
            condition: preview.etag.clone().map_or(Condition::Absent, Condition::At),
            ..WriteOptions::default()
        }
    }

    /// All but `remap`, which only some routes take.
    pub(super) fn put_on(&self, request: RequestBuilder) -> RequestBuilder {
        self.condition.put_on(request).query(&[("force", self.force.then_some(true))])
    }
}

impl Condition {
    fn put_on(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Condition::None => request,
            Condition::Absent => request.header(IF_NONE_MATCH, "*"),
            Condition::At(etag) => request.header(IF_MATCH, &etag.0),
        }
    }
}

impl RingClient {
    pub(super) fn new(client: Client, name: &str) -> RingClient {
        RingClient { client, name: name.to_owned() }
    }

    /// The ring's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The ring as it is, or as it was at `version`.
    pub async fn read(&self, version: Option<u64>) -> Result<Tagged<Ring>> {
        self.call(Method::GET, &[], |request| request.query(&[("version", version)])).await
    }

    /// Each node's share of the keys and of the copies.
    pub async fn balance(&self, version: Option<u64>) -> Result<Balance> {
        self.get("balance", &[("version", version)]).await
    }

    /// What moved between two versions. `to` defaults to the present one.
    pub async fn diff(&self, from: u64, to: Option<u64>) -> Result<Diff> {
        self.get("diff", &[("from", Some(from)), ("to", to)]).await
    }

    /// A page of versions, newest first. `after` is the `next` of the page before.
    pub async fn history(&self, limit: u64, after: Option<&str>) -> Result<History> {
        self.get("history", &(("limit", limit), ("after", after))).await
    }

    /// The owner of a key.
    pub async fn lookup(&self, key: &[u8]) -> Result<Lookup> {
        let LookupBatch { mut nodes, version } = self.lookup_many(&[key], BatchOptions::default()).await?;
        Ok(Lookup { node: nodes.pop().unwrap_or_default(), version, details: None })
    }

    /// `n` distinct nodes for a key, its owner first.
    pub async fn lookup_list(&self, key: &[u8], n: u32) -> Result<LookupList> {
        let LookupListBatch { mut lists, version } = self.lookup_lists(&[key], n, BatchOptions::default()).await?;
        Ok(LookupList { nodes: lists.pop().unwrap_or_default(), version, details: None })
    }

    /// The owner of each key, all from one version.
    pub async fn lookup_many(&self, keys: &[impl AsRef<[u8]>], options: BatchOptions) -> Result<LookupBatch> {
        self.batch("lookup", Batch::of(keys), options).await
    }

    /// `n` nodes for each key, all from one version.
    pub async fn lookup_lists(
        &self,
        keys: &[impl AsRef<[u8]>],
        n: u32,
        options: BatchOptions,
    ) -> Result<LookupListBatch> {
        self.batch("lookup-list", Batch { n: Some(n), ..Batch::of(keys) }, options).await
    }

    /// The nodes to read each key from and to write it to, all from one version.
    pub async fn holders(&self, keys: &[impl AsRef<[u8]>], options: BatchOptions) -> Result<HoldersBatch> {
        self.batch("holders", Batch::of(keys), options).await
    }

    /// Shares out keys so that no node gets more than `max_load` times its share.
    pub async fn assign(&self, keys: &[impl AsRef<[u8]>], max_load: f64, options: BatchOptions) -> Result<LookupBatch> {
        self.batch("assign", Batch { max_load: Some(max_load), ..Batch::of(keys) }, options).await
    }

    /// What a change would do. With `at`, it is refused unless the ring is still at that version.
    pub async fn preview(&self, change: &Change, at: Option<&Etag>) -> Result<Tagged<Diff>> {
        self.preview_as(change, at, false).await
    }

    pub(super) async fn preview_as(
        &self,
        change: &Change,
        at: Option<&Etag>,
        is_handoff: bool,
    ) -> Result<Tagged<Diff>> {
        let (body, query) = (change.to_request(), [("handoff", is_handoff.then_some(true))]);
        let condition = at.cloned().map_or(Condition::None, Condition::At);
        self.call(Method::POST, &["preview"], |request| condition.put_on(request).query(&query).json(&body)).await
    }

    /// Makes a change, and returns the ring's version after it.
    pub async fn apply(&self, change: &Change, options: &WriteOptions) -> Result<u64> {
        let (method, route): (_, &[&str]) = match change {
            Change::Ring(_) => (Method::PUT, &[]),
            Change::Nodes(_) => (Method::PATCH, &["nodes"]),
            Change::Node(node) => (Method::PATCH, &["nodes", node.id.as_deref().unwrap_or_default()]),
            Change::Rollback(_) => (Method::POST, &["rollback"]),
        };
        let complete = |request| {
            let request = options.put_on(request);
            match change {
                Change::Ring(ring) => request.query(&[("remap", options.remap)]).json(ring),
                Change::Nodes(changes) => request.json(changes),
                Change::Node(node) => request.json(node),
                &Change::Rollback(version) => request.json(&RollbackRequest { version }),
            }
        };
        Ok(self.call::<Versioned>(method, route, complete).await?.value.version)
    }

    /// Deletes the ring, and returns its last version. A rollback to that brings it back, while it is kept.
    ///
    /// Deleting a data ring is doubted, and needs [`RingClient::delete_with`].
    pub async fn delete(&self, condition: &Condition) -> Result<Option<u64>> {
        self.delete_with(&WriteOptions { condition: condition.clone(), ..WriteOptions::default() }).await
    }

    /// The same, with a choice of `force`.
    pub async fn delete_with(&self, options: &WriteOptions) -> Result<Option<u64>> {
        let (_, response) =
            self.client.send(Method::DELETE, &self.path(&[]), |request| options.put_on(request)).await?;
        Ok(etag_of(&response).and_then(|etag| etag.version()))
    }

    /// Says that a restored or undeleted data ring's keys are where it places them. Returns its version after that.
    pub async fn confirm(&self, condition: &Condition) -> Result<u64> {
        Ok(self.call::<Versioned>(Method::POST, &["confirm"], |request| condition.put_on(request)).await?.value.version)
    }

    /// Says that a node with a TTL is alive. On `node_not_found`, register it again.
    pub async fn heartbeat(&self, id: &str) -> Result<()> {
        self.client.send(Method::POST, &self.path(&["nodes", id, "heartbeat"]), |request| request).await.map(drop)
    }

    /// Sends heartbeats for many nodes, and reports those that have failed or left.
    pub async fn heartbeats(&self, heartbeats: &Heartbeats) -> Result<Tagged<HeartbeatsRecorded>> {
        self.call(Method::POST, &["heartbeats"], |request| request.json(heartbeats)).await
    }

    /// The replicas, sidecars and libraries that hold the ring, each with its version.
    pub async fn followers(&self) -> Result<FollowerList> {
        self.get("followers", &()).await
    }

    /// Forgets a follower that is known to be dead.
    pub async fn forget_follower(&self, id: &str) -> Result<()> {
        self.client.send(Method::DELETE, &self.path(&["followers", id]), |request| request).await.map(drop)
    }

    /// Starts and stops tracking keys, as one change.
    pub async fn track_keys(&self, add: &[&[u8]], remove: &[&[u8]]) -> Result<KeysChanged> {
        let encode = |keys: &[&[u8]]| keys.iter().map(|key| Encoding::Base64.encode(key)).collect::<Vec<_>>();
        let body = serde_json::json!({"add": encode(add), "remove": encode(remove), "encoding": Encoding::Base64});
        Ok(self.call(Method::PATCH, &["keys"], |request| request.json(&body)).await?.value)
    }

    /// A page of tracked keys with their holders: all, or those of one node.
    pub async fn keys(&self, node: Option<&str>, after: Option<&str>) -> Result<KeyPage> {
        self.get("keys", &[("node", node), ("after", after)]).await
    }

    /// A page of the tracked keys whose holders differ between two versions.
    pub async fn moves(&self, from: u64, to: Option<u64>, after: Option<&str>) -> Result<MovePage> {
        self.get("moves", &(("from", from), ("to", to), ("after", after))).await
    }

    async fn batch<T: DeserializeOwned>(&self, route: &str, batch: Batch<'_>, options: BatchOptions) -> Result<T> {
        self.unparsed_batch(route, batch, options).await?.parse()
    }

    /// For a caller that borrows the ids from the answer, which for millions of keys is much quicker.
    pub(crate) async fn unparsed_batch(
        &self,
        route: &str,
        batch: Batch<'_>,
        options: BatchOptions,
    ) -> Result<Unparsed<'_>> {
        let query = (("as", options.addresses.then_some("address")), ("version", options.version));
        let (server, response) =
            self.client.send(Method::POST, &self.path(&[route]), |request| request.query(&query).json(&batch)).await?;
        server.receive(response).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, route: &str, query: &impl Serialize) -> Result<T> {
        Ok(self.call(Method::GET, &[route], |request| request.query(query)).await?.value)
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &[&str],
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Tagged<T>> {
        self.client.call(method, &self.path(route), complete).await
    }

    fn path<'a>(&'a self, route: &[&'a str]) -> Vec<&'a str> {
        [&["v1", "rings", &self.name], route].concat()
    }
}

/// The body of any batch. Its keys are borrowed if all of them are text.
#[derive(Serialize)]
pub(crate) struct Batch<'a> {
    keys: Vec<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<Encoding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_load: Option<f64>,
}

impl<'a> Batch<'a> {
    pub fn of(keys: &'a [impl AsRef<[u8]>]) -> Batch<'a> {
        let (keys, encoding) = match keys.iter().map(|key| str::from_utf8(key.as_ref()).map(Into::into)).collect() {
            Ok(texts) => (texts, None),
            Err(_) => {
                (keys.iter().map(|key| Encoding::Base64.encode(key.as_ref()).into()).collect(), Some(Encoding::Base64))
            }
        };
        Batch { encoding, ..Batch::of_text(keys) }
    }

    pub fn of_text(keys: Vec<Cow<'a, str>>) -> Batch<'a> {
        Batch { keys, encoding: None, n: None, max_load: None }
    }
}
