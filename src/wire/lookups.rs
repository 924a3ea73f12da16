//! Lookups. For speed, the server reads and writes these directly.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Encoding, Node};

/// The owner of a key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Lookup {
    #[schema(example = "cache-a")]
    pub node: String,
    #[schema(example = 7)]
    pub version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<LookupDetails>,
}

/// The nodes for a key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LookupList {
    /// Distinct nodes, the owner first.
    #[schema(example = json!(["cache-a", "cache-c"]))]
    pub nodes: Vec<String>,
    #[schema(example = 7)]
    pub version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<LookupDetails>,
}

/// How a lookup came to its answer. Present with `detail=true`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LookupDetails {
    /// The key as received, with U+FFFD for any bytes that are not UTF-8.
    #[schema(example = "user:42")]
    pub key: String,
    /// Its exact bytes.
    #[schema(example = "757365723a3432")]
    pub key_hex: String,
    /// Where it falls in the hash space.
    pub position: u64,
    pub nodes: Vec<Node>,
}

/// Keys to look up.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct LookupBatchRequest {
    /// Up to 100,000 keys of up to 2 KiB. An integer stands for its decimal text.
    pub keys: Option<Vec<String>>,
    /// How the keys are written, if they are not text.
    pub encoding: Option<Encoding>,
    /// On a `dubbo` ring, in place of `keys`: one list of arguments for each call. An argument may also be
    /// an integer, `true`, `false` or `null`.
    pub args: Option<Vec<Vec<String>>>,
}

/// Keys to list nodes for.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct LookupListBatchRequest {
    /// Up to 100,000 keys of up to 2 KiB. An integer stands for its decimal text.
    pub keys: Option<Vec<String>>,
    /// How the keys are written, if they are not text.
    pub encoding: Option<Encoding>,
    /// On a `dubbo` ring, in place of `keys`: one list of arguments for each call.
    pub args: Option<Vec<Vec<String>>>,
    /// How many nodes for each key; the ring's `copies` if left out.
    #[schema(minimum = 1)]
    pub n: Option<u64>,
}

/// A whole set of keys to share out.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct AssignRequest {
    /// Their order does not matter, and a repeated key counts once.
    pub keys: Vec<String>,
    /// How the keys are written, if they are not text.
    pub encoding: Option<Encoding>,
    /// How far above its share a node may be loaded; 1.25 if left out.
    #[schema(minimum = 1)]
    pub max_load: Option<f64>,
}

/// A node for each key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LookupBatch {
    /// In the order of the keys.
    #[schema(example = json!(["cache-a", "cache-c"]))]
    pub nodes: Vec<String>,
    #[schema(example = 7)]
    pub version: u64,
}

/// A list of nodes for each key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LookupListBatch {
    /// In the order of the keys.
    #[schema(example = json!([["cache-a", "cache-c"], ["cache-c", "cache-b"]]))]
    pub lists: Vec<Vec<String>>,
    #[schema(example = 7)]
    pub version: u64,
}
