//! A definition as it is stored. Released formats never change; a new one takes the next number.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Head;
use crate::ring::{Algorithm, Definition, HashName, Node, NodeIndex, Placement, Settings};

const FORMAT: i64 = 1;

/// One version of a ring, as bytes.
#[derive(Clone, Debug)]
pub struct Record {
    pub head: Head,
    pub(super) format: i64,
    /// JSON.
    pub(super) definition: Vec<u8>,
    /// Little-endian 16-bit indexes into the nodes.
    pub(super) slot_table: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("its stored definition does not match its digest")]
    Damaged,
    #[error("it was written by a newer release of ringway")]
    TooNew,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRing<'a> {
    algorithm: &'a str,
    points: Option<u32>,
    hash: Option<&'a str>,
    hash_tag: Option<String>,
    arguments: Option<Vec<i32>>,
    slots: Option<u32>,
    copies: u32,
    nodes: Vec<StoredNode<'a>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StoredNode<'a> {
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
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Record {
    pub fn encode(ring_id: i64, version: u64, definition: &Definition) -> serde_json::Result<Record> {
        let placement = &definition.placement;
        let stored = StoredRing {
            algorithm: placement.algorithm.name(),
            points: placement.points,
            hash: placement.hash.map(HashName::name),
            hash_tag: placement.hash_tag.map(|tag| tag.to_string()),
            arguments: placement.arguments.clone(),
            slots: placement.slots,
            copies: definition.copies,
            nodes: definition.nodes.values().map(|node| StoredNode::from(&**node)).collect(),
        };
        let record = Record {
            head: Head { ring_id, version, digest: 0 },
            format: FORMAT,
            definition: serde_json::to_vec(&stored)?,
            slot_table: definition.slot_owners.iter().flat_map(|owner| owner.to_le_bytes()).collect(),
        };
        Ok(record.numbered(version))
    }

    /// The same content as another version.
    pub(super) fn numbered(mut self, version: u64) -> Record {
        self.head.version = version;
        self.head.digest = self.digest();
        self
    }

    pub(super) fn verify(&self) -> Result<(), Unreadable> {
        if self.format > FORMAT {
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
        let stored: StoredRing = serde_json::from_slice(&self.definition).ok()?;
        let hash = match stored.hash {
            Some(name) => Some(HashName::named(name)?),
            None => None,
        };
        let StoredRing { points, hash_tag, arguments, slots, .. } = stored;
        let settings = Settings { algorithm: None, points, hash, hash_tag, arguments, slots };
        let nodes = stored.nodes.into_iter().map(Node::from).map(|node| (node.id.clone(), Arc::new(node)));
        Some(Definition {
            placement: Placement::defaults(Algorithm::named(stored.algorithm)?).with(&settings).ok()?,
            copies: stored.copies,
            nodes: nodes.collect(),
            slot_owners: self.slot_table.as_chunks().0.iter().map(|&bytes| NodeIndex::from_le_bytes(bytes)).collect(),
        })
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
        }
    }
}

impl From<StoredNode<'_>> for Node {
    fn from(stored: StoredNode<'_>) -> Node {
        let StoredNode { id, address, weight, zone, meta, down, expired, ttl_seconds, forget_seconds } = stored;
        let (address, zone) = (address.map(Cow::into_owned), zone.map(Cow::into_owned));
        let (weight, meta) = (weight.unwrap_or(1.0), meta.into_owned());
        Node { id: id.into(), address, weight, zone, meta, down, expired, ttl_seconds, forget_seconds }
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
        for (old, new) in [("ketama", "maglev"), ("\"copies\"", "\"shards\":2,\"copies\"")] {
            let altered = Record { definition: text.replace(old, new).into_bytes(), ..record.clone() };
            assert_eq!(altered.decode().unwrap_err(), Unreadable::Damaged);
            assert_eq!(altered.numbered(2).decode().unwrap_err(), Unreadable::TooNew);
        }
        assert_eq!(Record { format: 2, ..record }.decode().unwrap_err(), Unreadable::TooNew);
    }
}
