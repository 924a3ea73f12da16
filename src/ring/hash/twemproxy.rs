//! twemproxy's hash functions. Each gives 0 for an empty key, and several read bytes as signed.

use crc::{CRC_16_XMODEM, Crc};

use super::{KeyHash, ONE_AT_A_TIME, PlainHash, signed};

/// The default is first.
pub const NAMES: &[&str] =
    &["fnv1a_64", "md5", "crc32a", "crc32", "crc16", "murmur", "one_at_a_time", "fnv1_64", "fnv1a_32", "fnv1_32"];

/// It reaches only the bottom of the circle, where one node usually owns it all.
pub const CRC32: KeyHash = KeyHash::Plain(&PlainHash {
    name: "twemproxy-crc32",
    rule: "bits 16 to 30 of its CRC-32, shifted down",
    hash: |key| (crc32fast::hash(key) >> 16) & 0x7FFF,
});

pub fn named(name: &str) -> KeyHash {
    macro_rules! fnv {
        ($name:literal, $start:literal, $prime:literal, $rule:literal, |$hash:ident, $byte:ident, $p:ident| $step:expr) => {
            &PlainHash {
                name: $name,
                rule: concat!(
                    "0 if it is empty, else h = ",
                    $rule,
                    " modulo 2^32, from h = ",
                    stringify!($start),
                    " with p = ",
                    stringify!($prime),
                    ", over its bytes sign-extended"
                ),
                hash: |key| {
                    let $p = $prime;
                    if key.is_empty() { 0 } else { signed(key).fold($start, |$hash: u32, $byte| $step) }
                },
            }
        };
    }
    KeyHash::Plain(match name {
        "md5" => return KeyHash::TwemproxyMd5,
        "crc32a" => return KeyHash::Crc32,
        "crc32" => return CRC32,
        "one_at_a_time" => return ONE_AT_A_TIME,
        "crc16" => &PlainHash {
            name: "twemproxy-crc16",
            rule: "h = (h << 8) xor T[((h >> 8) xor c) mod 256] modulo 2^32, from h = 0, with T the table of CRC-16/XMODEM",
            hash: crc16,
        },
        "murmur" => &PlainHash {
            name: "twemproxy-murmur",
            rule: "its MurmurHash2, with 0xDEADBEEF times its length as the seed",
            hash: |key| murmur2::murmur2(key, 0xDEAD_BEEF_u32.wrapping_mul(key.len() as u32)),
        },
        // The two that are named for 64 bits keep only 32.
        "fnv1_64" => fnv!("twemproxy-fnv1", 0x84222325, 0x1B3, "(h * p) xor c", |h, c, p| h.wrapping_mul(p) ^ c),
        "fnv1_32" => fnv!("twemproxy-fnv1-32", 0x811C9DC5, 0x1000193, "(h * p) xor c", |h, c, p| h.wrapping_mul(p) ^ c),
        "fnv1a_32" => {
            fnv!("twemproxy-fnv1a-32", 0x811C9DC5, 0x1000193, "(h xor c) * p", |h, c, p| (h ^ c).wrapping_mul(p))
        }
        _ => fnv!("twemproxy-fnv1a", 0x84222325, 0x1B3, "(h xor c) * p", |h, c, p| (h ^ c).wrapping_mul(p)),
    })
}

/// The peer never cuts it to 16 bits.
fn crc16(key: &[u8]) -> u32 {
    static XMODEM: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);
    let [table] = XMODEM.table();
    key.iter().fold(0, |crc, &byte| (crc << 8) ^ u32::from(table[usize::from((crc >> 8) as u8 ^ byte)]))
}
