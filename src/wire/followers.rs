//! Who holds which version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const DEFAULT_LEASE_SECONDS: u32 = 300;
pub const MAX_LEASE_SECONDS: u32 = 86_400;

/// Every replica, sidecar and library that holds a ring, and whose lease still runs.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FollowerList {
    /// By id.
    pub followers: Vec<Follower>,
    /// The ring's present version.
    #[schema(example = 7)]
    pub version: u64,
}

/// A process that answers from its own copy of a ring.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Follower {
    /// Its host, its process and a random part, unless it chose otherwise.
    #[schema(example = "web-3-812-9f2c")]
    pub id: String,
    /// `replica`, `sidecar` or `library`.
    #[schema(example = "sidecar")]
    pub kind: String,
    /// The version that it last reported.
    #[schema(example = 7)]
    pub version: u64,
    /// The time since it last reported, which it does about every 5 s.
    #[schema(example = 2)]
    pub silent_seconds: u64,
}

/// What a follower outside the service is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FollowerKind {
    Sidecar,
    Library,
}

/// What a follower holds. Sending it renews the follower's lease.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FollowerReport {
    pub kind: FollowerKind,
    /// It is listed for this long after its last report.
    #[schema(minimum = 1, maximum = 86400)]
    pub lease_seconds: u32,
    /// Any number, for the next report to refer to.
    pub number: u32,
    /// The `number` of the report that this one adds to. Left out, `rings` is all that the follower holds.
    pub since: Option<u32>,
    /// The version of each ring, by name; 0 if it is no longer held.
    pub rings: BTreeMap<String, u64>,
}

/// What became of a report.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ReportOutcome {
    /// False if the server lacks the report named by `since`, so that a complete one is needed, or if the id is another token's.
    pub accepted: bool,
    /// The rings for which this earns no lease, as the version held is not of the handoff's present phase or the token does
    /// not cover them. For any other, the follower may answer `holders` until `lease_seconds` after it sent the report.
    #[serde(default)]
    #[schema(example = json!([]))]
    pub behind: Vec<String>,
}

impl FollowerKind {
    pub fn name(self) -> &'static str {
        match self {
            FollowerKind::Sidecar => "sidecar",
            FollowerKind::Library => "library",
        }
    }
}
