//! The feed, by which followers keep copies of rings.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::catalog::Snapshot;
use crate::ring::{Edit, Head, Record};

/// The rings to follow.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FeedRequest {
    /// Names, in which `*` stands for any text; all rings if left out. They need not exist yet.
    pub rings: Option<Vec<String>>,
    /// By name, the versions that the follower has already.
    pub held: Option<BTreeMap<String, VersionId>>,
}

/// Names one version for good. Only a database that was rewound repeats a number, and then the digest differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct VersionId {
    /// Tells this creation of the ring from others of the same name.
    pub ring_id: i64,
    pub version: u64,
    pub digest: i64,
}

/// One line of the feed. It has one of the first five fields; a line with none that is known can be passed over.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct FeedLine {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole: Option<WholeRing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<RingChange>,
    /// The name of a ring that is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<String>,
    /// The name of a ring that the server cannot vouch for: it cannot read it, does not follow it, or has never had it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    /// With the lines before this, the follower has every ring as it was this many milliseconds ago.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<u64>,
    /// Comes with `current`: the milliseconds since the feed opened, by which a follower can tell how late it reads the line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_for: Option<u64>,
}

/// A version as it is stored.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WholeRing {
    pub name: String,
    pub id: VersionId,
    /// The number of the definition's format.
    pub format: i64,
    /// The digest covers its exact text.
    #[schema(value_type = Object)]
    pub definition: Box<RawValue>,
    /// In base64.
    pub slot_table: String,
    /// True if the ring has no mode. Otherwise a definition that names none is a cache's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_mode: bool,
}

/// The way to a version from one that the follower has.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RingChange {
    pub name: String,
    pub to: VersionId,
    /// To apply in order. If the result does not have the digest of `to`, ask for the whole ring.
    #[schema(value_type = Vec<Object>)]
    pub edits: Vec<Edit>,
}

impl From<Head> for VersionId {
    fn from(Head { ring_id, version, digest }: Head) -> VersionId {
        VersionId { ring_id, version, digest }
    }
}

impl From<VersionId> for Head {
    fn from(VersionId { ring_id, version, digest }: VersionId) -> Head {
        Head { ring_id, version, digest }
    }
}

impl WholeRing {
    /// Encoding a definition gives back the bytes that were stored, so the digest holds.
    pub(crate) fn of(snapshot: &Snapshot) -> serde_json::Result<WholeRing> {
        let record = Record::encode(snapshot.head.ring_id, snapshot.head.version, snapshot.definition())?;
        Ok(WholeRing {
            name: snapshot.name.to_string(),
            id: snapshot.head.into(),
            format: record.format,
            definition: serde_json::from_slice(&record.definition)?,
            slot_table: BASE64_STANDARD.encode(record.slot_table),
            no_mode: record.has_no_mode,
        })
    }

    /// A table that is not base64 comes out empty, and so fails the digest.
    pub(crate) fn record(&self) -> Record {
        Record {
            head: self.id.into(),
            format: self.format,
            definition: self.definition.get().into(),
            slot_table: BASE64_STANDARD.decode(&self.slot_table).unwrap_or_default(),
            has_no_mode: self.no_mode,
        }
    }
}
