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
    /// On a data ring or in a handoff: the phase that the ring is in. Becoming a data ring begins one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Settling>,
}

/// Whether every caller has taken up a ring's phase.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Settling {
    /// The version that began it.
    #[schema(example = 6)]
    pub since: u64,
    /// Every follower has reported it, and the operations that were under way have had time to end.
    pub settled: bool,
    /// The followers that have yet to report it.
    #[schema(example = json!([]))]
    pub waiting_for: Vec<String>,
}

/// Every follower that takes a place, whichever rings it holds.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AllFollowers {
    /// By token, and then by id.
    pub followers: Vec<FollowerPlace>,
}

/// A follower, and whose it is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FollowerPlace {
    #[schema(example = "web-3-812-9f2c")]
    pub id: String,
    #[schema(example = "sidecar")]
    pub kind: String,
    /// The name of the token that it reports with.
    #[schema(example = "read")]
    pub token: String,
    /// How many rings it holds.
    #[schema(example = 2)]
    pub rings: u64,
    #[schema(example = 300)]
    pub lease_seconds: u64,
    #[schema(example = 2)]
    pub silent_seconds: u64,
}

/// What came of forgetting followers.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Forgotten {
    /// How many there were.
    #[schema(example = 1)]
    pub forgotten: u64,
}

/// A process that answers from its own copy of a ring.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Follower {
    /// Its host, its process and a random part, unless it chose otherwise.
    #[schema(example = "web-3-812-9f2c")]
    pub id: String,
    /// `replica`, `sidecar`, `library` or `export`. After a restore, one of kind `restore` stands for all that were listed before.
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
    /// It keeps a proxy's configuration in step. It gives no holders, so no handoff waits for it.
    Export,
}

/// What a follower holds. Sending it renews the follower's lease.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FollowerReport {
    pub kind: FollowerKind,
    /// It is listed for this long after its last report.
    #[schema(minimum = 1, maximum = 86400)]
    pub lease_seconds: u32,
    /// For the next report to refer to. With a secret it must rise, and a report whose number has not is passed over.
    pub number: u32,
    /// The `number` of the report that this one adds to. Left out, `rings` is all that the follower holds.
    pub since: Option<u32>,
    /// The version of each ring, by name; 0 if it is no longer held.
    pub rings: BTreeMap<String, u64>,
    /// The digest of each of those versions. One that the ring has never had earns no lease.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digests: Option<BTreeMap<String, i64>>,
    /// The latest format of definitions that the follower can read; 2 if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<i64>,
}

/// What became of a report.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ReportOutcome {
    /// False if the server lacks the report named by `since`, so that a complete one is needed, if it has a later one,
    /// or if the id is another token's.
    pub accepted: bool,
    /// The rings for which this earns no lease, as the version held is not of the present phase, there is no such ring,
    /// or the token does not cover it. For any other, the follower may answer `holders` until `lease_seconds` after it sent the report.
    #[serde(default)]
    #[schema(example = json!([]))]
    pub behind: Vec<String>,
}

impl FollowerKind {
    pub fn name(self) -> &'static str {
        match self {
            FollowerKind::Sidecar => "sidecar",
            FollowerKind::Library => "library",
            FollowerKind::Export => "export",
        }
    }
}
