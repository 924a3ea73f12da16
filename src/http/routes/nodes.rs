use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::{DOUBTFUL, IfMatch, IfNoneMatch, NOT_AS_EXPECTED, NOT_FOUND};
use crate::catalog::Snapshot;
use crate::http::auth::{Member, Reader, Writer};
use crate::http::call::Call;
use crate::http::etag;
use crate::http::problem::Result;
use crate::http::writes::ForceQuery;
use crate::registry::{Operation, Written};
use crate::ring;
use crate::rules::{self, Change, NodeSpec};
use crate::wire::{self, Node, NodeChanges, NodeInput, NodeList, NodesChanged};
use crate::workers::Cost;

/// List a ring's nodes
///
/// Nodes in every state are listed.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/nodes", tag = "nodes", operation_id = "listNodes", security(("token" = ["read"])),
    responses((status = 200, description = "The nodes.", body = NodeList, headers(("ETag" = String)))),
)]
pub async fn list_nodes(call: Call<Reader>) -> Result<Response> {
    let snapshot = call.snapshot(None).await?;
    call.account
        .compute(Cost::writing(snapshot.definition().nodes.len()), move |account| {
            let list = NodeList { nodes: Node::all(snapshot.definition()), version: snapshot.head.version };
            Ok(etag::with_etag(account.answer(&list)?, snapshot.head))
        })
        .await
}

/// Add and remove nodes
///
/// All of it happens as one version, or none of it does. Adding a node that has a TTL counts as its heartbeat.
/// On a data ring, a new node with a TTL is only `pending`, and a holder with a TTL that is removed only expires.
#[utoipa::path(
    patch, path = "/v1/rings/{ring}/nodes", tag = "nodes", operation_id = "changeNodes", security(("token" = ["member"])),
    params(ForceQuery, IfMatch),
    request_body(content = NodeChanges, example = json!({"add": [{"id": "cache-d"}], "remove": ["cache-c"]})),
    responses(
        (status = 200, description = "What changed.", body = NodesChanged, headers(("ETag" = String))),
        (status = 409, description = DOUBTFUL),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn change_nodes(call: Call<Member, ForceQuery>) -> Result<Response> {
    fn ids(nodes: &[Arc<ring::Node>]) -> Vec<String> {
        nodes.iter().map(|node| node.id.to_string()).collect()
    }
    let change = call.parse(|_, text| wire::parse::<NodeChanges>(text)?.into_change()).await?;
    let Written { snapshot, outcome, .. } =
        call.write(Operation::Change(change), etag::condition(&call.headers)?, call.query.force).await?;
    let (added, removed) = (ids(&outcome.added), ids(&outcome.removed));
    let changed = NodesChanged { added, removed, missing: outcome.missing, version: snapshot.head.version };
    Ok(etag::with_etag(call.account.answer_write(&changed)?, snapshot.head))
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
    node_in(&*call.snapshot(None).await?, &call.id)
}

/// Add or replace a node
///
/// With no body, it adds a node with the default fields and changes none of one that is present.
/// A node with a TTL keeps the fields that are left out, and this counts as its heartbeat.
#[utoipa::path(
    put, path = "/v1/rings/{ring}/nodes/{id}", tag = "nodes", operation_id = "putNode", security(("token" = ["member"])),
    params(ForceQuery, IfMatch, IfNoneMatch),
    request_body(content = Option<NodeInput>, example = json!({"address": "10.0.0.5:6379"})),
    responses(
        (status = 200, description = "The node, with the ring's version.", body = Node, headers(("ETag" = String))),
        (status = 201, description = "The new node, with the ring's version.", body = Node, headers(("ETag" = String))),
        (status = 409, description = DOUBTFUL),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn put_node(call: Call<Member, ForceQuery>) -> Result<Response> {
    let create_only = etag::create_only(&call.headers)?;
    let input =
        call.parse(|_, text| (!text.trim().is_empty()).then(|| wire::parse::<NodeInput>(text)).transpose()).await?;
    let node = NodeSpec { id: call.id.clone(), fields: input.map(|input| input.into_fields_of(&call.id)).transpose()? };
    let written = call
        .write(
            Operation::Change(Change::PutNode { node, create_only }),
            etag::if_match(&call.headers),
            call.query.force,
        )
        .await?;
    let status = if written.outcome.added.is_empty() { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, node_in(&written.snapshot, &call.id)?).into_response())
}

/// Change some of a node's fields
///
/// Fields that are left out keep their values.
#[utoipa::path(
    patch, path = "/v1/rings/{ring}/nodes/{id}", tag = "nodes", operation_id = "patchNode", security(("token" = ["write"])),
    params(ForceQuery, IfMatch),
    request_body(content = NodeInput, example = json!({"state": "down"})),
    responses(
        (status = 200, description = "The node, with the ring's version.", body = Node, headers(("ETag" = String))),
        (status = 404, description = NOT_FOUND),
        (status = 409, description = DOUBTFUL),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn patch_node(call: Call<Writer, ForceQuery>) -> Result<Response> {
    let fields = call.parse(|_, text| wire::parse::<NodeInput>(text)).await?.into_fields_of(&call.id)?;
    let change = Change::PatchNode { id: call.id.clone(), fields };
    node_in(
        &call.write(Operation::Change(change), etag::condition(&call.headers)?, call.query.force).await?.snapshot,
        &call.id,
    )
}

/// Remove a node
///
/// To take a node out of service for a while, set its `state` to `down` instead. A data ring's holder that
/// has a TTL is not removed: it expires, and keeps its keys.
#[utoipa::path(
    delete, path = "/v1/rings/{ring}/nodes/{id}", tag = "nodes", operation_id = "deleteNode", security(("token" = ["member"])),
    params(ForceQuery, IfMatch),
    responses(
        (status = 200, description = "The node as it was, with the ring's new version.", body = Node, headers(("ETag" = String))),
        (status = 404, description = NOT_FOUND), (status = 409, description = DOUBTFUL),
        (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn delete_node(call: Call<Member, ForceQuery>) -> Result<Response> {
    let change = Change::RemoveNode(call.id.clone());
    let written = call.write(Operation::Change(change), etag::condition(&call.headers)?, call.query.force).await?;
    answer_node(
        written.outcome.removed.first().or(written.snapshot.definition().member(&call.id)),
        &call.id,
        &written.snapshot,
    )
}

fn node_in(snapshot: &Snapshot, id: &str) -> Result<Response> {
    answer_node(snapshot.definition().member(id), id, snapshot)
}

fn answer_node(node: Option<&Arc<ring::Node>>, id: &str, snapshot: &Snapshot) -> Result<Response> {
    let node = node.ok_or_else(|| rules::Error::NodeNotFound(id.to_owned()))?;
    let node = Node { version: Some(snapshot.head.version), ..Node::from(&**node) };
    Ok(etag::with_etag(Json(node).into_response(), snapshot.head))
}
