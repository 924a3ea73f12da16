//! Paging. A cursor is opaque to clients, and pins the versions that its first page came from.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::http::problem::{Problem, Result};
use crate::ring::Head;

const DEFAULT_LIMIT: u64 = 1000;
const MAX_LIMIT: u64 = 10_000;

pub fn page_limit(limit: Option<u64>) -> Result<usize> {
    match limit.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit as usize),
        other => Err(Problem::invalid(format!("query: `limit` must be from 1 to {MAX_LIMIT}, not {other}"))),
    }
}

pub struct Cursor<const VERSIONS: usize> {
    pub heads: [Head; VERSIONS],
    /// Where the next page starts.
    pub place: Vec<u8>,
}

impl<const VERSIONS: usize> Cursor<VERSIONS> {
    pub fn encode(&self) -> String {
        let numbers = self.heads.iter().flat_map(|head| [head.ring_id, head.version as i64, head.digest]);
        let mut bytes: Vec<u8> = numbers.flat_map(i64::to_be_bytes).chain(self.place.iter().copied()).collect();
        bytes.extend(Self::checksum(&bytes));
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    pub fn decode(text: Option<&str>) -> Result<Option<Self>> {
        let invalid = || {
            Problem::invalid(
                "query: `after` is not a cursor of this route; send the `next` of the page before, unchanged",
            )
        };
        text.map(|text| Self::parse(text).ok_or_else(invalid)).transpose()
    }

    fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (bytes, _) = bytes.split_last_chunk().filter(|(bytes, checksum)| Self::checksum(bytes) == **checksum)?;
        let (numbers, place) = bytes.split_at_checked(3 * size_of::<i64>() * VERSIONS)?;
        let number = |index: usize| i64::from_be_bytes(numbers.as_chunks().0[index]);
        let head = |at: usize| Head {
            ring_id: number(3 * at),
            version: number(3 * at + 1) as u64,
            digest: number(3 * at + 2),
        };
        Some(Cursor { heads: std::array::from_fn(head), place: place.to_vec() })
    }

    /// Catches a cursor that was cut short, which would silently repeat keys, or is another route's.
    fn checksum(bytes: &[u8]) -> [u8; 4] {
        (crc32fast::hash(bytes) ^ VERSIONS as u32).to_be_bytes()
    }
}
