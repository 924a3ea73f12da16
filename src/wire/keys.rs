//! Tracked keys, and who holds them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Encoding;

/// Keys to remember and to forget.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyChanges {
    /// Up to 100,000 keys together with `remove`. A repeated key counts once.
    #[schema(value_type = Option<Vec<String>>, example = json!(["user:42", "user:43"]))]
    pub add: Option<Box<RawValue>>,
    #[schema(value_type = Option<Vec<String>>, example = json!([]))]
    pub remove: Option<Box<RawValue>>,
    /// How the keys are written, if they are not text.
    pub encoding: Option<Encoding>,
}

/// How many keys a change affected.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeysChanged {
    /// How many were new.
    pub added: u64,
    /// How many were there to remove.
    pub removed: u64,
    /// How many the ring now tracks.
    pub total: u64,
}

/// A tracked key and the `copies` nodes that hold it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TrackedKey {
    #[schema(example = "user:42")]
    pub key: String,
    /// How `key` is written, if not as itself: as was asked, or else `base64` for a key that is not text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
    #[schema(example = json!(["cache-a"]))]
    pub nodes: Vec<String>,
}

/// A key whose list of holders differs, if only in its order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Move {
    #[schema(example = "user:42")]
    pub key: String,
    /// How `key` is written, if not as itself: as was asked, or else `base64` for a key that is not text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
    /// All its holders before.
    #[schema(example = json!(["cache-a"]))]
    pub from: Vec<String>,
    /// All its holders after.
    #[schema(example = json!(["cache-d"]))]
    pub to: Vec<String>,
}

/// A page of tracked keys, in byte order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyPage {
    pub keys: Vec<TrackedKey>,
    /// Send it as `after` for the next page. Null on the last.
    #[schema(required)]
    pub next: Option<String>,
    /// The version that the holders come from.
    pub version: u64,
    /// True if the ring tracks no keys at all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tracks_no_keys: bool,
}

/// A page of tracked keys that move, in byte order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MovePage {
    pub moves: Vec<Move>,
    /// Send it as `after` for the next page. Null on the last.
    #[schema(required)]
    pub next: Option<String>,
    /// The version that the keys move to.
    pub version: u64,
    /// True if the ring tracks no keys, so that the empty page does not mean that nothing moves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tracks_no_keys: bool,
}
