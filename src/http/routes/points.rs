use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use utoipa::ToSchema;

use super::{GONE, IfNoneMatch, NOT_FOUND, VersionQuery};
use crate::catalog::Snapshot;
use crate::http::auth::Reader;
use crate::http::call::Call;
use crate::http::memo::Memo;
use crate::http::problem::{Problem, Result};
use crate::http::{answer, etag};
use crate::ring::KeyHash;
use crate::wire::NodeState;

const DATA_RULE: &str = " This ring holds data, so a key's holders are the first `copies` of its list, less any whose state \
    is down. Its owner is the first of those that has no state or, if all have expired, the first of them.";

/// A ring's circle, with all that a client needs to answer lookups by itself.
#[derive(Serialize, ToSchema)]
struct Points<'a> {
    #[schema(example = 7)]
    version: u64,
    /// The function from a key to its position: `md5-le`, `md5-be`, `crc32`, `djbx33a`, `djbx33a-php64`,
    /// `one-at-a-time`, or one of twemproxy's, such as `twemproxy-fnv1a`. `rule` defines it.
    #[schema(example = "md5-le")]
    key_hash: &'static str,
    /// Positions lie below 2 to this power.
    #[schema(example = 32)]
    bits: u32,
    /// If present, the two characters that enclose the part of a key to hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    hash_tag: Option<String>,
    /// A key starts at the first point that is `>=` its position, or `>` it, as given here.
    #[schema(example = ">=")]
    comparison: &'static str,
    /// How many nodes hold a key.
    copies: u32,
    /// How to use this export, in words.
    rule: String,
    /// What `owners` points into.
    nodes: Vec<PointOwner<'a>>,
    /// The points of the nodes that are up, or of all the nodes of a data ring, ascending: little-endian unsigned 32-bit integers, in base64.
    positions: &'a str,
    /// For each point, an index into `nodes`: little-endian unsigned 16-bit integers, in base64.
    owners: &'a str,
}

/// A node, as far as routing needs it.
#[derive(Serialize, ToSchema)]
struct PointOwner<'a> {
    id: &'a str,
    address: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<&'a str>,
    /// Only on a data ring, for a node that keeps its points though it is not up.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<NodeState>,
}

/// Export the circle
///
/// Lets a client route in-process, and keep routing while ringway is away. Fetch it again when `watch` shows a
/// new version, or poll it with `If-None-Match`.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/points", tag = "lookups", operation_id = "getPoints", security(("token" = ["read"])),
    params(VersionQuery, IfNoneMatch),
    responses(
        (status = 200, description = "The circle.", body = Points, headers(("ETag" = String))),
        (status = 422, description = "`invalid_input`: the ring's algorithm does not make such a circle."),
        (status = 304, description = "The ring is still as `If-None-Match` says."),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE),
    ),
)]
pub async fn get_points(call: Call<Reader, VersionQuery>) -> Result<Response> {
    let snapshot = call.snapshot(call.query.version).await?;
    if let Some(response) = etag::not_modified(&call.headers, snapshot.head) {
        return Ok(response);
    }
    let text = Memo::of(&snapshot)?.points.get(&call.account, &snapshot, export).await?;
    Ok(etag::with_etag(answer::json(text), snapshot.head))
}

fn export(snapshot: &Snapshot) -> Result<Vec<u8>> {
    let (definition, key_hash) = (snapshot.definition(), snapshot.ring.key_hash());
    let circle = snapshot.ring.layout().cycle().filter(|_| key_hash.bits() <= 32).ok_or_else(|| {
        let algorithm = definition.placement.algorithm().name;
        Problem::invalid(format!(
            "a ring under {algorithm} is not a plain circle of 32-bit points, so it has none to export"
        ))
        .advise("to route in-process, use a library or a sidecar")
    })?;
    let comparison = if circle.skips_exact_hit() { ">" } else { ">=" };
    let owners = definition.nodes.values().map(|node| PointOwner {
        id: &node.id,
        address: node.address(),
        zone: node.zone.as_deref(),
        state: (definition.is_data() && !node.is_up()).then(|| node.state().into()),
    });
    let positions: Vec<[u8; 4]> =
        circle.positions().into_iter().map(|position| (position as u32).to_le_bytes()).collect();
    let indexes: Vec<[u8; 2]> = circle.owners().iter().map(|owner| owner.to_le_bytes()).collect();
    let points = Points {
        version: snapshot.head.version,
        key_hash: key_hash.name(),
        bits: key_hash.bits(),
        hash_tag: definition.placement.hash_tag.map(|tag| tag.to_string()),
        comparison,
        copies: definition.copies,
        rule: rule(key_hash, comparison) + if definition.is_data() { DATA_RULE } else { "" },
        nodes: owners.collect(),
        positions: &BASE64_STANDARD.encode(positions.as_flattened()),
        owners: &BASE64_STANDARD.encode(indexes.as_flattened()),
    };
    let mut out = Vec::with_capacity(points.positions.len() + points.owners.len() + 64 * points.nodes.len() + 2048);
    // The limits on a ring already bound this, and any ring that exists can be exported.
    answer::append(&mut out, &points, usize::MAX).map(|()| out)
}

fn rule(key_hash: KeyHash, comparison: &str) -> String {
    let position = key_hash.rule();
    format!(
        "With a hash_tag, if a key has text between its first open character and the next close character, use only that text. \
         A key's position is {position}. Find the first i with positions[i] {comparison} that position, or 0 if there is none: \
         the owner is nodes[owners[i]]. For a list, go on upward from i, wrapping, and keep each node once. \
         Then sort those, stably, by how many nodes of the same zone came before; nodes with no zone share one."
    )
}
