use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values::{Algorithm, Capped, HashFunction};
use super::{Node, NodeInput, NodeList};
use crate::http::problem::{Problem, Result};
use crate::registry::Snapshot;
use crate::ring::{Quoted, RingSpec, Settings};

/// One version of a ring. It has the settings that its algorithm takes, and no others.
#[derive(Serialize, ToSchema)]
pub struct Ring<'a> {
    #[schema(example = "cache")]
    name: &'a str,
    /// Rises with every change.
    #[schema(example = 7)]
    version: u64,
    algorithm: Algorithm,
    /// How many points on the circle a node of weight 1 has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = 160)]
    points: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hash: Option<HashFunction>,
    /// The two characters that enclose the part of a key to hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    hash_tag: Option<String>,
    /// Which of a Dubbo call's arguments make its key.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a [i32]>,
    /// How many equal arcs a `balanced` ring has.
    #[serde(skip_serializing_if = "Option::is_none")]
    slots: Option<u32>,
    /// How many nodes hold a key.
    #[schema(example = 1)]
    copies: u32,
    nodes: Vec<Node<'a>>,
}

impl<'a> Ring<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Ring<'a> {
        let definition = snapshot.ring.definition();
        let placement = &definition.placement;
        Ring {
            name: &snapshot.name,
            version: snapshot.head.version,
            algorithm: Algorithm(placement.algorithm),
            points: placement.points,
            hash: placement.hash.map(HashFunction),
            hash_tag: placement.hash_tag.map(|tag| tag.to_string()),
            arguments: placement.arguments.as_deref(),
            slots: placement.slots,
            copies: definition.copies,
            nodes: Node::all(&snapshot.ring),
        }
    }
}

/// A ring to write. A field that is left out keeps its value, or starts at the algorithm's default.
/// A setting that the algorithm does not take is refused.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RingInput {
    /// `ketama` for a new ring. A new algorithm starts from its own defaults.
    algorithm: Option<Algorithm>,
    /// How many points a node of weight 1 has: Dubbo's `hash.nodes`, Flexihash's replicas. It starts at 160 for
    /// `ketama` and `dubbo`, 64 for `flexihash` and 50 for `groupcache`.
    points: Option<u32>,
    hash: Option<HashFunction>,
    /// Two characters, such as `{}`: where a key has text between them, only that is hashed.
    hash_tag: Option<String>,
    /// For `dubbo`: its `hash.arguments`, the indexes of the arguments that make a call's key. It starts at `[0]`.
    #[schema(value_type = Option<Vec<i32>>)]
    arguments: Option<Capped<i32>>,
    /// For `balanced`: how many equal arcs, a power of two. It starts at 65536.
    slots: Option<u32>,
    /// How many nodes hold a key, which is the default `n` of a list lookup. It starts at 1.
    copies: Option<u32>,
    /// Replaces the list, except that an unlisted node with a TTL stays. A node may be just its id.
    #[schema(value_type = Option<Vec<NodeInput>>)]
    nodes: Option<NodeList>,
    /// If given, it must be the name in the path.
    name: Option<String>,
    /// Ignored, so that what was read can be sent back. Use `If-Match` for a conditional write.
    #[serde(rename = "version")]
    #[schema(value_type = Option<u64>)]
    _version: Option<IgnoredAny>,
}

impl RingInput {
    pub fn into_spec_of(self, path_name: &str) -> Result<RingSpec> {
        if let Some(name) = self.name.filter(|name| name != path_name) {
            let (name, path_name) = (Quoted(&name), Quoted(path_name));
            return Err(Problem::invalid(format!(
                "name {name} differs from {path_name} in the path; leave it out to copy a ring"
            )));
        }
        let settings = Settings {
            algorithm: self.algorithm.map(|algorithm| algorithm.0),
            points: self.points,
            hash: self.hash.map(|hash| hash.0),
            hash_tag: self.hash_tag,
            arguments: self.arguments.map(|arguments| arguments.0),
            slots: self.slots,
        };
        Ok(RingSpec {
            settings,
            copies: self.copies,
            nodes: self.nodes.map(|nodes| nodes.into_specs("nodes")).transpose()?,
        })
    }
}
