//! twemproxy's hash functions. Each gives 0 for an empty key, and several read bytes as signed.

use crc::{CRC_16_XMODEM, Crc};

use super::{KeyHash, ONE_AT_A_TIME, PlainHash, signed};

/// The default is first.
pub const NAMES: &[&str] = &[
    "fnv1a_64",
    "md5",
    "crc32a",
    "crc32",
    "crc16",
    "murmur",
    "one_at_a_time",
    "fnv1_64",
    "fnv1a_32",
    "fnv1_32",
    "hsieh",
    "jenkins",
];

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
        "hsieh" => &PlainHash {
            name: "twemproxy-hsieh",
            rule: "its SuperFastHash, from 0 and not its length, with a lone last byte unsigned and a third one signed",
            hash: hsieh,
        },
        "jenkins" => &PlainHash {
            name: "twemproxy-jenkins",
            rule: "0 if it is empty, else its lookup3 hashlittle, with 13 as the seed",
            hash: jenkins,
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

fn hsieh(key: &[u8]) -> u32 {
    let pair = |low, high| u32::from(u16::from_le_bytes([low, high]));
    let stir = |hash: u32, left: u32, with: u32, right: u32| {
        let hash = hash ^ (hash << left) ^ with;
        hash.wrapping_add(hash >> right)
    };
    let (words, rest) = key.as_chunks();
    let hash =
        words.iter().fold(0, |hash: u32, &[a, b, c, d]| stir(hash.wrapping_add(pair(a, b)), 16, pair(c, d) << 11, 11));
    let hash = match *rest {
        [a, b, c] => stir(hash.wrapping_add(pair(a, b)), 16, (c as i8 as u32) << 18, 11),
        [a, b] => stir(hash.wrapping_add(pair(a, b)), 11, 0, 17),
        [a] => stir(hash.wrapping_add(a.into()), 10, 0, 1),
        _ => hash,
    };
    [(3, 5), (4, 17), (25, 6)].into_iter().fold(hash, |hash, (left, right)| stir(hash, left, 0, right))
}

fn jenkins(key: &[u8]) -> u32 {
    if key.is_empty() {
        return 0;
    }
    let mut state = [0xDEAD_BEEF_u32.wrapping_add(key.len() as u32).wrapping_add(13); 3];
    for (number, block) in key.chunks(12).enumerate() {
        if number > 0 {
            for (step, turn) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
                let [this, next, last] = [step % 3, (step + 1) % 3, (step + 2) % 3];
                state[this] = state[this].wrapping_sub(state[last]) ^ state[last].rotate_left(turn);
                state[last] = state[last].wrapping_add(state[next]);
            }
        }
        for (at, &byte) in block.iter().enumerate() {
            state[at / 4] = state[at / 4].wrapping_add(u32::from(byte) << (at % 4 * 8));
        }
    }
    for (step, turn) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (this, last) = ((step + 2) % 3, state[(step + 1) % 3]);
        state[this] = (state[this] ^ last).wrapping_sub(last.rotate_left(turn));
    }
    state[2]
}
