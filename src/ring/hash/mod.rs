//! The functions that turn keys and point labels into positions.

mod djbx33a;
mod md5;

/// An MD5 digest as four little-endian words.
pub type Md5Words = [u32; 4];

/// One exact function from bytes to a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyHash {
    Md5,
    Md5BigEndian,
    Crc32,
    Djbx33a,
    Djbx33aPhp64,
    TwemproxyMd5,
    TwemproxyFnv,
    Xxh64,
}

impl KeyHash {
    /// The name under which a circle's export gives this function.
    pub fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5-le",
            Self::Md5BigEndian => "md5-be",
            Self::Crc32 => "crc32",
            Self::Djbx33a => "djbx33a",
            Self::Djbx33aPhp64 => "djbx33a-php64",
            Self::TwemproxyMd5 => "twemproxy-md5",
            Self::TwemproxyFnv => "twemproxy-fnv1a",
            Self::Xxh64 => "xxh64",
        }
    }

    /// Positions lie below 2 to this power.
    pub fn bits(self) -> u32 {
        match self {
            Self::Djbx33a | Self::Djbx33aPhp64 => 31,
            Self::Xxh64 => 64,
            _ => 32,
        }
    }

    /// What this function makes of a key, in words.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Md5 => "the first 4 bytes of its MD5 digest, little-endian",
            Self::Md5BigEndian => "the first 4 bytes of its MD5 digest, big-endian",
            Self::Crc32 => "its CRC-32, as in zlib",
            Self::Djbx33a => {
                "the low 31 bits of h = 33h + c, from h = 0, over the lowercase hex text of its MD5 digest"
            }
            Self::Djbx33aPhp64 => {
                "the low 31 bits of h = (h << 5) + h + c, from h = 0, over the lowercase hex text of its MD5 digest, \
                 in the arithmetic of 64-bit PHP, where a sum that overflows becomes a double"
            }
            Self::TwemproxyMd5 => "0 if it is empty, else the first 4 bytes of its MD5 digest, little-endian",
            Self::TwemproxyFnv => {
                "0 if it is empty, else h = (h xor c) * 0x1B3 modulo 2^32, from h = 0x84222325, \
                 over its bytes sign-extended"
            }
            Self::Xxh64 => "its XXH64, with seed 0",
        }
    }

    #[inline]
    pub fn one(self, key: &[u8]) -> u64 {
        match self {
            Self::Crc32 => crc32fast::hash(key).into(),
            Self::TwemproxyFnv => twemproxy_fnv(key).into(),
            Self::Xxh64 => xxhash_rust::xxh64::xxh64(key, 0),
            _ => self.reduce_md5(md5::one(key), key).into(),
        }
    }

    pub fn many<K: AsRef<[u8]>>(self, keys: &[K]) -> Vec<u64> {
        match self {
            Self::Crc32 | Self::TwemproxyFnv | Self::Xxh64 => keys.iter().map(|key| self.one(key.as_ref())).collect(),
            // By itself, so that the commonest loop has no choice in it.
            Self::Md5 => md5_many(keys, |digest, _| digest[0].into()),
            Self::Djbx33aPhp64 => djbx33a::many_on_64_bit_php(&md5_many(keys, |digest, _| digest)),
            _ => md5_many(keys, |digest, key| self.reduce_md5(digest, key).into()),
        }
    }

    #[inline]
    fn reduce_md5(self, digest: Md5Words, key: &[u8]) -> u32 {
        match self {
            Self::Md5BigEndian => digest[0].swap_bytes(),
            Self::Djbx33a => djbx33a::on_32_bit_php(digest),
            Self::Djbx33aPhp64 => djbx33a::on_64_bit_php(digest),
            Self::TwemproxyMd5 if key.is_empty() => 0,
            _ => digest[0],
        }
    }
}

/// What `reduce` makes of each message's digest.
pub fn md5_many<M: AsRef<[u8]>, T>(messages: &[M], reduce: impl Fn(Md5Words, &[u8]) -> T) -> Vec<T> {
    // Below this, filling a few of the lanes costs more than hashing one by one.
    const WORTH_LANES: usize = 4;
    let mut results = Vec::with_capacity(messages.len());
    for group in messages.chunks(md5::LANES) {
        let messages = group.iter().map(AsRef::as_ref);
        if group.len() < WORTH_LANES {
            results.extend(messages.map(|message| reduce(md5::one(message), message)));
        } else {
            let digests = md5::Digests::of(group);
            results.extend(messages.enumerate().map(|(lane, message)| reduce(digests.get(lane), message)));
        }
    }
    results
}

/// twemproxy's `fnv1a_64`, which works in 32 bits and reads bytes as signed.
fn twemproxy_fnv(key: &[u8]) -> u32 {
    if key.is_empty() {
        return 0;
    }
    key.iter().fold(0x8422_2325, |hash, &byte| (hash ^ byte as i8 as u32).wrapping_mul(0x1B3))
}

/// The two bytes that enclose the part of a key to hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HashTag {
    pub open: u8,
    pub close: u8,
}

impl HashTag {
    pub fn select(self, key: &[u8]) -> &[u8] {
        let enclosed = memchr::memchr(self.open, key).and_then(|open| {
            let rest = &key[open + 1..];
            memchr::memchr(self.close, rest).map(|close| &rest[..close])
        });
        enclosed.filter(|tag| !tag.is_empty()).unwrap_or(key)
    }
}

impl std::fmt::Display for HashTag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", char::from(self.open), char::from(self.close))
    }
}
