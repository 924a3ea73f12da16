//! A definition as it is stored. Released formats never change; a new one takes the next number.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::layout::{SlotTable, TableChange};
use super::{
    Algorithm, Definition, Handoff, Mode, Node, NodeIndex, Nodes, Phase, Placement, PlacementSpec, ProxySettings,
    Setting, SettingValue, Settings,
};

/// Format 2 adds `listed`, `checked`, `table_changes` and `handoff`. Format 3 adds `mode`, `pending`, `unconfirmed`,
/// `proxy`, and some hashes and an algorithm. A ring is written in the first that can hold it, so that followers of
/// earlier releases go on reading it.
pub const LATEST_FORMAT: i64 = 3;
/// Format 1 writes these in this order, as `null` where they do not apply.
const FIRST_SETTINGS: [&str; 5] = ["points", "hash", "hash_tag", "arguments", "slots"];

/// Names one version for good: only a rewound database repeats a number, and then the digest differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Head {
    /// The identity of this creation of the ring.
    pub ring_id: i64,
    pub version: u64,
    pub digest: i64,
}

impl Head {
    /// Small enough that the sum over every ring fits an `i64`.
    pub const FINGERPRINT_MODULUS: i64 = 1 << 40;

    /// The ETag without its quotes, which is also an event's id.
    pub fn tag(self) -> String {
        format!("{}-{:016x}", self.version, self.digest)
    }

    /// This ring's part of a sum over all rings, which shows at a glance whether any differs.
    pub fn fingerprint(self) -> i64 {
        self.digest % Self::FINGERPRINT_MODULUS
    }
}

/// One version of a ring, as bytes.
#[derive(Clone, Debug)]
pub struct Record {
    pub head: Head,
    pub format: i64,
    /// JSON.
    pub definition: Vec<u8>,
    /// Little-endian 16-bit indexes into the nodes. In a handoff, the other side's follow.
    pub slot_table: Vec<u8>,
    /// A definition that names no mode is a cache's, unless this is set. It is kept outside the definition because
    /// followers of release 0.2.0 must be able to encode that again to the same digest.
    pub has_no_mode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("its stored definition does not match its digest")]
    Damaged,
    #[error("it was written by a newer release of ringway")]
    TooNew,
    /// Only on a follower.
    #[error("the server cannot read it, does not follow it, or has never had it")]
    Unconfirmed,
}

#[derive(Serialize, Deserialize)]
struct StoredRing<'a> {
    algorithm: &'a str,
    #[serde(flatten, borrow)]
    settings: IndexMap<&'a str, Option<SettingValue>>,
    copies: u32,
    nodes: Vec<StoredNode<'a>>,
    /// Each slot is given as its distance from the one before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    table_changes: Vec<TableChange>,
    #[serde(default, borrow, skip_serializing_if = "Option::is_none")]
    handoff: Option<Box<StoredHandoff<'a>>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mode: Option<StoredMode>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pending: Vec<StoredNode<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    unconfirmed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    proxy: ProxySettings,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredMode {
    Data,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredHandoff<'a> {
    phase: Phase,
    reads_new: bool,
    settle_seconds: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    had_outage: bool,
    #[serde(borrow)]
    other: StoredRing<'a>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct StoredNode<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    #[serde(skip_serializing_if = "is_default")]
    address: Option<Cow<'a, str>>,
    /// Left out when 1.
    #[serde(skip_serializing_if = "is_default")]
    weight: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    zone: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "is_default")]
    meta: Cow<'a, BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "is_default")]
    down: bool,
    #[serde(skip_serializing_if = "is_default")]
    expired: bool,
    #[serde(skip_serializing_if = "is_default")]
    ttl_seconds: u32,
    #[serde(skip_serializing_if = "is_default")]
    forget_seconds: u32,
    /// It has a TTL, and did not register itself.
    #[serde(skip_serializing_if = "is_default")]
    listed: bool,
    #[serde(skip_serializing_if = "is_default")]
    checked: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Definition {
    /// The first format that can hold it.
    pub fn format(&self) -> i64 {
        let is_of_format_2 = |node: &Arc<Node>| node.checked || (node.has_ttl() && !node.self_registered);
        let is_of_format_3 = |Definition { placement, .. }: &Definition| {
            !placement.proxy.is_empty()
                || placement.algorithm().name == "twemproxy-modula"
                || ["hsieh", "jenkins", "source"].contains(&placement.settings().name("hash"))
        };
        match () {
            _ if self.is_data() || is_of_format_3(self) || self.other_side().is_some_and(is_of_format_3) => 3,
            _ if self.handoff.is_some()
                || !self.table.changes.is_empty()
                || self.nodes.values().any(is_of_format_2) =>
            {
                2
            }
            _ => 1,
        }
    }
}

impl Record {
    pub fn encode(ring_id: i64, version: u64, definition: &Definition) -> serde_json::Result<Record> {
        let stored = StoredRing::from(definition);
        let tables = [definition].into_iter().chain(definition.other_side()).flat_map(|side| side.table.owners.iter());
        let record = Record {
            head: Head { ring_id, version, digest: 0 },
            format: definition.format(),
            definition: serde_json::to_vec(&stored)?,
            slot_table: tables.flat_map(|owner| owner.to_le_bytes()).collect(),
            has_no_mode: definition.mode.is_none(),
        };
        Ok(record.numbered(version))
    }

    /// The same content as another version.
    pub fn numbered(mut self, version: u64) -> Record {
        self.head.version = version;
        self.head.digest = self.digest();
        self
    }

    pub fn verify(&self) -> Result<(), Unreadable> {
        if self.format > LATEST_FORMAT {
            return Err(Unreadable::TooNew);
        }
        if self.head.digest == self.digest() { Ok(()) } else { Err(Unreadable::Damaged) }
    }

    pub fn decode(&self) -> Result<Definition, Unreadable> {
        self.verify()?;
        // The bytes are as they were written, so anything not understood is from a later release.
        self.parse().filter(Definition::is_whole).ok_or(Unreadable::TooNew)
    }

    fn parse(&self) -> Option<Definition> {
        let stored = serde_json::from_slice::<StoredRing>(&self.definition).ok()?;
        let mut definition = stored.with_tables(self.slot_table.as_chunks().0)?;
        if self.has_no_mode && !definition.is_data() {
            definition.set_mode(None);
        }
        Some(definition)
    }

    /// 63 bits of SHA-256, so that it is a positive `BIGINT`.
    fn digest(&self) -> i64 {
        let hash = Sha256::new()
            .chain_update(self.head.ring_id.to_le_bytes())
            .chain_update(self.head.version.to_le_bytes())
            .chain_update(&self.definition)
            .chain_update(&self.slot_table)
            .finalize();
        i64::from_le_bytes(std::array::from_fn(|byte| hash[byte])) & i64::MAX
    }
}

impl<'a> From<&'a Definition> for StoredRing<'a> {
    fn from(definition: &'a Definition) -> Self {
        let placement = &definition.placement;
        let mut settings: IndexMap<_, _> = FIRST_SETTINGS.into_iter().map(|name| (name, None)).collect();
        settings.extend(placement.settings().0.iter().map(|(&name, value)| (name, Some(value.clone()))));
        settings.insert("hash_tag", placement.hash_tag.map(|tag| SettingValue::Name(tag.to_string())));
        StoredRing {
            algorithm: placement.algorithm().name,
            settings,
            copies: definition.copies,
            nodes: definition.nodes.values().map(|node| StoredNode::from(&**node)).collect(),
            table_changes: definition.table.changes.iter().map(|change| recode(change, gap)).collect(),
            handoff: definition.handoff.as_deref().map(
                |Handoff { phase, reads_new, settle_seconds, stored_outage, other }| {
                    Box::new(StoredHandoff {
                        phase: *phase,
                        reads_new: *reads_new,
                        settle_seconds: *settle_seconds,
                        had_outage: *stored_outage,
                        other: other.into(),
                    })
                },
            ),
            mode: definition.is_data().then_some(StoredMode::Data),
            pending: definition.pending.values().map(|node| StoredNode::from(&**node)).collect(),
            unconfirmed: definition.is_unconfirmed,
            proxy: placement.proxy.clone(),
        }
    }
}

impl StoredRing<'_> {
    fn with_tables(mut self, slots: &[[u8; 2]]) -> Option<Definition> {
        let hash_tag = self.settings.shift_remove("hash_tag").flatten().map(|tag| tag.to_string());
        let given = self.settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let settings = given.map(|(name, value)| Some((Setting::named(name)?.name, value))).collect::<Option<_>>()?;
        let spec = PlacementSpec { algorithm: None, settings: Settings(settings), hash_tag, proxy: Some(self.proxy) };
        let placement = Placement::defaults(Algorithm::named(self.algorithm).ok()?).with(&spec).ok()?;
        let (slots, handoff) = match self.handoff {
            None => (slots, None),
            Some(handoff) => {
                let (ours, theirs) = slots.split_at_checked(placement.recipe().shape().slot_count().unwrap_or(0))?;
                let StoredHandoff { phase, reads_new, settle_seconds, had_outage, other } = *handoff;
                let other = other.with_tables(theirs)?;
                (ours, Some(Box::new(Handoff { phase, reads_new, settle_seconds, stored_outage: had_outage, other })))
            }
        };
        let owners = slots.iter().map(|&bytes| NodeIndex::from_le_bytes(bytes)).collect();
        let changes = self.table_changes.iter().map(|change| Arc::new(recode(change, sum))).collect();
        Some(Definition {
            mode: Some(self.mode.map_or(Mode::Cache, |StoredMode::Data| Mode::Data)),
            placement,
            copies: self.copies,
            nodes: nodes_from(self.nodes, false),
            table: SlotTable { owners, changes },
            handoff,
            pending: nodes_from(self.pending, true),
            is_unconfirmed: self.unconfirmed,
        })
    }
}

pub(super) fn nodes_from(stored: Vec<StoredNode>, pending: bool) -> Nodes {
    stored
        .into_iter()
        .map(|node| Node { pending, ..node.into() })
        .map(|node| (node.id.clone(), Arc::new(node)))
        .collect()
}

/// Passes each list of slots through `step`, which is given the slot before.
fn recode(change: &TableChange, step: fn(&mut u32, &u32) -> Option<u32>) -> TableChange {
    change.iter().map(|(id, slots)| (id.clone(), slots.iter().scan(0, step).collect())).collect()
}

fn gap(last: &mut u32, &slot: &u32) -> Option<u32> {
    Some(slot - std::mem::replace(last, slot))
}

fn sum(last: &mut u32, &gap: &u32) -> Option<u32> {
    *last = last.saturating_add(gap);
    Some(*last)
}

impl<'a> From<&'a Node> for StoredNode<'a> {
    fn from(node: &'a Node) -> Self {
        StoredNode {
            id: Cow::Borrowed(&node.id),
            address: node.address.as_deref().map(Cow::Borrowed),
            weight: Some(node.weight).filter(|&weight| weight != 1.0),
            zone: node.zone.as_deref().map(Cow::Borrowed),
            meta: Cow::Borrowed(&node.meta),
            down: node.down,
            expired: node.expired,
            ttl_seconds: node.ttl_seconds,
            forget_seconds: node.forget_seconds,
            listed: node.has_ttl() && !node.self_registered,
            checked: node.checked,
        }
    }
}

impl From<StoredNode<'_>> for Node {
    fn from(stored: StoredNode<'_>) -> Node {
        let StoredNode { id, address, weight, zone, meta, down, expired, ttl_seconds, forget_seconds, listed, checked } =
            stored;
        let self_registered = ttl_seconds > 0 && !listed;
        let (address, zone) = (address.map(Cow::into_owned), zone.map(Cow::into_owned));
        let (weight, meta) = (weight.unwrap_or(1.0), meta.into_owned());
        Node {
            id: id.into(),
            address,
            weight,
            zone,
            meta,
            down,
            expired,
            ttl_seconds,
            forget_seconds,
            self_registered,
            checked,
            pending: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_later_release_wrote_is_told_from_damage() {
        let record = Record::encode(1, 1, &Definition::default()).unwrap();
        assert_eq!(record.decode().unwrap(), Definition::default());

        let text = String::from_utf8(record.definition.clone()).unwrap();
        for (old, new) in [("ketama", "anchor"), ("\"copies\"", "\"shards\":2,\"copies\"")] {
            let altered = Record { definition: text.replace(old, new).into_bytes(), ..record.clone() };
            assert_eq!(altered.decode().unwrap_err(), Unreadable::Damaged);
            assert_eq!(altered.numbered(2).decode().unwrap_err(), Unreadable::TooNew);
        }
        assert_eq!(Record { format: LATEST_FORMAT + 1, ..record }.decode().unwrap_err(), Unreadable::TooNew);
    }

    #[test]
    fn a_stored_ring_is_not_held_to_todays_checks() {
        let record = Record::encode(1, 1, &Definition::default()).unwrap();
        let text = String::from_utf8(record.definition.clone()).unwrap().replace("160", "161");
        let definition = Record { definition: text.into_bytes(), ..record }.numbered(1).decode().unwrap();
        assert!(definition.placement.recipe().check_settings().is_err());
    }
}
