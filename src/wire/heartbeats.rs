//! Heartbeats for many nodes at once.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values;

/// What is known of some nodes with a TTL, by id.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Heartbeats {
    /// A heartbeat for each of these.
    #[serde(default, deserialize_with = "values::ids")]
    pub alive: Option<Vec<String>>,
    /// Each of these expires if it has had no heartbeat for its TTL. So where two checkers disagree, it stays.
    #[serde(default, deserialize_with = "values::ids")]
    pub failing: Option<Vec<String>>,
    /// Each of these expires at once.
    #[serde(default, deserialize_with = "values::ids")]
    pub gone: Option<Vec<String>>,
}

/// What became of a batch of heartbeats.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HeartbeatsRecorded {
    /// The ids in `alive` that the ring does not have. Register them again.
    #[schema(example = json!([]))]
    pub missing: Vec<String>,
    /// The ring's version afterwards.
    #[schema(example = 7)]
    pub version: u64,
}
