//! HAProxy's hash functions, each with and without its final mixing.

use std::net::IpAddr;

use super::{KeyHash, PlainHash};

pub fn named(name: &str, avalanche: bool) -> KeyHash {
    macro_rules! choose {
        ($name:literal, $hash:path) => {
            KeyHash::Plain(match avalanche {
                false => &PlainHash { name: $name, rule: concat!("its ", $name), hash: $hash },
                true => &PlainHash {
                    name: concat!($name, "-avalanche"),
                    rule: concat!("its ", $name, ", mixed"),
                    hash: |key| mix($hash(key)),
                },
            })
        };
    }
    match name {
        "djb2" => choose!("haproxy-djb2", djb2),
        "wt6" => choose!("haproxy-wt6", wt6),
        "crc32" => choose!("haproxy-crc32", crc32fast::hash),
        "source" => choose!("haproxy-source", source),
        _ => choose!("haproxy-sdbm", sdbm),
    }
}

/// What it calls its full avalanche.
#[inline]
pub fn mix(a: u32) -> u32 {
    let a = a.wrapping_mul(4097).wrapping_add(0x7ED5_5D16);
    let a = a ^ (a >> 19) ^ 0xC761_C23C;
    let a = a.wrapping_mul(33).wrapping_add(0x1656_67B1);
    let a = a.wrapping_add(0xD3A2_646C) ^ (a << 9);
    let a = a.wrapping_mul(9).wrapping_add(0xFD70_46C5);
    (a ^ (a >> 16) ^ 0xB55A_4F09).wrapping_mul(0xC000_0001)
}

/// `balance source` folds the client's address into one word. Any other key still needs a place.
fn source(key: &[u8]) -> u32 {
    match str::from_utf8(key).ok().and_then(|key| key.parse().ok()) {
        Some(IpAddr::V4(address)) => address.to_bits(),
        Some(IpAddr::V6(address)) => {
            address.octets().as_chunks().0.iter().fold(0, |hash, &word| hash ^ u32::from_be_bytes(word))
        }
        None => sdbm(key),
    }
}

fn sdbm(key: &[u8]) -> u32 {
    key.iter().fold(0, |hash, &byte| hash.wrapping_mul(65_599).wrapping_add(byte.into()))
}

fn djb2(key: &[u8]) -> u32 {
    key.iter().fold(5381, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()))
}

fn wt6(key: &[u8]) -> u32 {
    let (mut a, mut b, mut turns) = (0xA53C_965A_u32, 0x5CA6_953A_u32, (6, 18));
    for byte in key.iter().map(|&byte| u32::from(byte)) {
        (a, b) = ((!b.wrapping_add(byte)).rotate_left(turns.0), (!(a ^ byte)).rotate_left(turns.1));
        let next = ((a >> 16) ^ b) & 0xFFFF;
        turns = (next % 32, next >> 11);
    }
    a ^ b
}
