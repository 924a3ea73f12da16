use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{IfMatch, IfNoneMatch, NOT_AS_EXPECTED, NOT_FOUND, is_large};
use crate::http::call::{Call, Member, Reader, Writer};
use crate::http::problem::Result;
use crate::http::wire::{self, Capped, Node, NodeInput, Text};
use crate::http::{body, etag};
use crate::registry::{Operation, Snapshot, Written};
use crate::ring::{self, Change, NodeSpec};

/// A ring's nodes, in its order.
#[derive(Serialize, ToSchema)]
struct NodeList<'a> {
    nodes: Vec<Node<'a>>,
    #[schema(example = 7)]
    version: u64,
}

/// Nodes to add and remove as one change.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeChanges {
    /// Nodes to add or replace. A bare id adds a node, and changes no field of one that is present.
    #[schema(value_type = Option<Vec<NodeInput>>)]
    pub add: Option<wire::NodeList>,
    /// Ids to remove.
    #[schema(value_type = Option<Vec<String>>)]
    pub remove: Option<Capped<Text>>,
}

impl NodeChanges {
    pub fn into_change(self) -> Result<Change> {
        Ok(Change::Nodes {
            add: self.add.map(|nodes| nodes.into_specs("add")).transpose()?.unwrap_or_default(),
            remove: self.remove.into_iter().flat_map(|ids| ids.0).map(|id| id.0).collect(),
        })
    }
}

/// What became of the nodes in a change.
#[derive(Serialize, ToSchema)]
struct NodesChanged<'a> {
    /// The ids that are new to the ring.
    #[schema(example = json!(["cache-d"]))]
    added: Vec<&'a str>,
    #[schema(example = json!(["cache-c"]))]
    removed: Vec<&'a str>,
    /// Ids to remove that the ring did not have.
    #[schema(example = json!([]))]
    missing: &'a [String],
    #[schema(example = 8)]
    version: u64,
}

/// List a ring's nodes
///
/// Nodes in every state are listed.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/nodes", tag = "nodes", operation_id = "listNodes", security(("token" = ["read"])),
    responses((status = 200, description = "The nodes.", body = NodeList, headers(("ETag" = String)))),
)]
pub async fn list_nodes(call: Call<Reader>) -> Result<Response> {
    let ring = call.ring_at(None).await?;
    call.app
        .compute(is_large(&ring), move |app| {
            let list = NodeList { nodes: Node::all(&ring.ring), version: ring.head.version };
            Ok(etag::with_etag(app.answer(&list)?, ring.head))
        })
        .await
}

/// Add and remove nodes
///
/// All of it happens as one version, or none of it does. Adding a node that has a TTL counts as its heartbeat.
#[utoipa::path(
    patch, path = "/v1/rings/{ring}/nodes", tag = "nodes", operation_id = "changeNodes", security(("token" = ["member"])),
    params(IfMatch),
    request_body(content = NodeChanges, example = json!({"add": [{"id": "cache-d"}], "remove": ["cache-c"]})),
    responses(
        (status = 200, description = "What changed.", body = NodesChanged, headers(("ETag" = String))),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn change_nodes(mut call: Call<Member>) -> Result<Response> {
    fn ids(nodes: &[Arc<ring::Node>]) -> Vec<&str> {
        nodes.iter().map(|node| &*node.id).collect()
    }
    let change = call.parse(|_, text| body::parse::<NodeChanges>(text)?.into_change()).await?;
    let Written { ring, outcome, .. } = call.write(Operation::Change(change), call.condition()?).await?;
    let (added, removed) = (ids(&outcome.added), ids(&outcome.removed));
    let changed = NodesChanged { added, removed, missing: &outcome.missing, version: ring.head.version };
    Ok(etag::with_etag(call.app.answer_write(&changed)?, ring.head))
}

/// Read a node
///
/// The answer can be sent back to `PUT` as it is.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/nodes/{id}", tag = "nodes", operation_id = "getNode", security(("token" = ["read"])),
    responses(
        (status = 200, description = "The node, with the ring's version.", body = Node, headers(("ETag" = String))),
        (status = 404, description = NOT_FOUND),
    ),
)]
pub async fn get_node(call: Call<Reader>) -> Result<Response> {
    node_in(&*call.ring_at(None).await?, &call.node)
}

/// Add or replace a node
///
/// With no body, it adds a node with the default fields and changes none of one that is present.
/// For a node with a TTL this counts as a heartbeat.
#[utoipa::path(
    put, path = "/v1/rings/{ring}/nodes/{id}", tag = "nodes", operation_id = "putNode", security(("token" = ["member"])),
    params(IfMatch, IfNoneMatch),
    request_body(content = Option<NodeInput>, example = json!({"address": "10.0.0.1:6379", "zone": "eu-1a"})),
    responses(
        (status = 200, description = "The node, with the ring's version.", body = Node, headers(("ETag" = String))),
        (status = 201, description = "The new node, with the ring's version.", body = Node, headers(("ETag" = String))),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn put_node(mut call: Call<Member>) -> Result<Response> {
    let create_only = etag::create_only(&call.headers)?;
    let input =
        call.parse(|_, text| (!text.trim().is_empty()).then(|| body::parse::<NodeInput>(text)).transpose()).await?;
    let node =
        NodeSpec { id: call.node.clone(), fields: input.map(|input| input.into_fields_of(&call.node)).transpose()? };
    let written =
        call.write(Operation::Change(Change::PutNode { node, create_only }), etag::if_match(&call.headers)).await?;
    let status = if written.outcome.added.is_empty() { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, node_in(&written.ring, &call.node)?).into_response())
}

/// Change some of a node's fields
///
/// Fields that are left out keep their values.
#[utoipa::path(
    patch, path = "/v1/rings/{ring}/nodes/{id}", tag = "nodes", operation_id = "patchNode", security(("token" = ["write"])),
    params(IfMatch),
    request_body(content = NodeInput, example = json!({"state": "down"})),
    responses(
        (status = 200, description = "The node, with the ring's version.", body = Node, headers(("ETag" = String))),
        (status = 404, description = NOT_FOUND),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn patch_node(mut call: Call<Writer>) -> Result<Response> {
    let fields = call.parse(|_, text| body::parse::<NodeInput>(text)).await?.into_fields_of(&call.node)?;
    let change = Change::PatchNode { id: call.node.clone(), fields };
    node_in(&call.write(Operation::Change(change), call.condition()?).await?.ring, &call.node)
}

/// Remove a node
///
/// To take a node out of service for a while, set its `state` to `down` instead.
#[utoipa::path(
    delete, path = "/v1/rings/{ring}/nodes/{id}", tag = "nodes", operation_id = "deleteNode", security(("token" = ["member"])),
    params(IfMatch),
    responses(
        (status = 200, description = "The node as it was, with the ring's new version.", body = Node, headers(("ETag" = String))),
        (status = 404, description = NOT_FOUND),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn delete_node(mut call: Call<Member>) -> Result<Response> {
    let change = Change::RemoveNode(call.node.clone());
    let written = call.write(Operation::Change(change), call.condition()?).await?;
    answer_node(written.outcome.removed.first(), &call.node, &written.ring)
}

/// Send a heartbeat
///
/// A node with `ttl_seconds` must send one within that time, to any replica, or it expires. The next
/// one brings it back with the same keys. A heartbeat never overrides `down`.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/nodes/{id}/heartbeat", tag = "nodes", operation_id = "heartbeat", security(("token" = ["member"])),
    responses(
        (status = 204, description = "Recorded, durably."),
        (status = 404, description = "`node_not_found`: register again. `ring_not_found`: there is no such ring."),
    ),
)]
pub async fn heartbeat(call: Call<Member>) -> Result<StatusCode> {
    call.app.registry.heartbeat(&call.ring, &call.node, call.token.author().scope).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn node_in(ring: &Snapshot, id: &str) -> Result<Response> {
    answer_node(ring.ring.definition().nodes.get(id), id, ring)
}

fn answer_node(node: Option<&Arc<ring::Node>>, id: &str, ring: &Snapshot) -> Result<Response> {
    let mut node = Node::new(node.ok_or_else(|| ring::Error::NodeNotFound(id.to_owned()))?);
    node.version = Some(ring.head.version);
    Ok(etag::with_etag(Json(node).into_response(), ring.head))
}
