//! The functions that turn keys and point labels into positions.

mod djbx33a;
pub mod haproxy;
mod md5;
pub mod twemproxy;

/// An MD5 digest as four little-endian words.
pub type Md5Words = [u32; 4];

/// One exact function from bytes to a position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyHash {
    Md5,
    Md5BigEndian,
    Crc32,
    Djbx33a,
    Djbx33aPhp64,
    TwemproxyMd5,
    Xxh64,
    Plain(&'static PlainHash),
}

/// A 32-bit function that gains nothing from a batch.
#[derive(Debug)]
pub struct PlainHash {
    pub name: &'static str,
    pub rule: &'static str,
    pub hash: fn(&[u8]) -> u32,
}

impl PartialEq for PlainHash {
    fn eq(&self, other: &PlainHash) -> bool {
        self.name == other.name
    }
}

/// Jenkins's, as libmemcached and twemproxy have it.
pub const ONE_AT_A_TIME: KeyHash = KeyHash::Plain(&PlainHash {
    name: "one-at-a-time",
    rule: "its Jenkins one-at-a-time hash, over its bytes sign-extended",
    hash: |key| {
        let hash = signed(key).fold(0, |hash: u32, byte| {
            let hash = hash.wrapping_add(byte).wrapping_mul(1025);
            hash ^ (hash >> 6)
        });
        let hash = hash.wrapping_mul(9);
        (hash ^ (hash >> 11)).wrapping_mul(32_769)
    },
});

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
            Self::Plain(plain) => plain.name,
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

    /// Whether keys reach so little of the hash space that its shares say nothing of theirs.
    pub fn is_lopsided(self) -> bool {
        self == twemproxy::CRC32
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
            Self::Plain(plain) => plain.rule,
            Self::Xxh64 => "its XXH64, with seed 0",
        }
    }

    #[inline]
    pub fn one(self, key: &[u8]) -> u64 {
        match self {
            Self::Crc32 => crc32fast::hash(key).into(),
            Self::Plain(plain) => (plain.hash)(key).into(),
            Self::Xxh64 => xxhash_rust::xxh64::xxh64(key, 0),
            _ => self.reduce_md5(md5::one(key), key).into(),
        }
    }

    pub fn many<K: AsRef<[u8]>>(self, keys: &[K]) -> Vec<u64> {
        match self {
            Self::Crc32 => {
                // Making one asks what the processor can do, which costs as much as a short key.
                let fresh = crc32fast::Hasher::new();
                let hash = |key: &K| {
                    let mut hasher = fresh.clone();
                    hasher.update(key.as_ref());
                    hasher.finalize().into()
                };
                keys.iter().map(hash).collect()
            }
            Self::Plain(_) | Self::Xxh64 => keys.iter().map(|key| self.one(key.as_ref())).collect(),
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

/// The bytes as C's `char` gives them on x86.
fn signed(key: &[u8]) -> impl Iterator<Item = u32> {
    key.iter().map(|&byte| byte as i8 as u32)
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
