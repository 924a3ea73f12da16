//! A Flexihash fork's hash: "times 33" over the hex text of an MD5 digest, as PHP computes it.

use super::Md5Words;

const LOW_31_BITS: u32 = 0x7FFF_FFFF;

fn hex_text(digest: Md5Words) -> impl Iterator<Item = u8> {
    let hex = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    digest.into_iter().flat_map(u32::to_le_bytes).flat_map(move |byte| [hex(byte >> 4), hex(byte & 15)])
}

pub fn on_32_bit_php(digest: Md5Words) -> u32 {
    hex_text(digest).fold(0u32, |hash, code| hash.wrapping_mul(33).wrapping_add(code.into())) & LOW_31_BITS
}

pub fn on_64_bit_php(digest: Md5Words) -> u32 {
    side_by_side([digest])[0]
}

/// Each hash is one long chain of conversions, so several side by side cost little more than one.
pub fn many_on_64_bit_php(digests: &[Md5Words]) -> Vec<u64> {
    let (groups, rest) = digests.as_chunks::<8>();
    groups
        .iter()
        .copied()
        .flat_map(side_by_side)
        .chain(rest.iter().copied().map(on_64_bit_php))
        .map(u64::from)
        .collect()
}

fn side_by_side<const N: usize>(digests: [Md5Words; N]) -> [u32; N] {
    let (mut columns, mut hashes) = ([[0; N]; 32], [PhpNumber::Int(0); N]);
    for (lane, digest) in digests.into_iter().enumerate() {
        hex_text(digest).enumerate().for_each(|(at, code)| columns[at][lane] = code);
    }
    for codes in columns {
        for (hash, code) in hashes.iter_mut().zip(codes) {
            *hash = PhpNumber::Int(hash.to_int() << 5).plus(*hash).plus(PhpNumber::Int(code.into()));
        }
    }
    hashes.map(|hash| hash.to_int() as u32 & LOW_31_BITS)
}

/// PHP turns an integer that overflows into a double, and it stays one.
#[derive(Clone, Copy)]
enum PhpNumber {
    Int(i64),
    Float(f64),
}

impl PhpNumber {
    fn plus(self, other: PhpNumber) -> PhpNumber {
        if let (Self::Int(a), Self::Int(b)) = (self, other)
            && let Some(sum) = a.checked_add(b)
        {
            return Self::Int(sum);
        }
        Self::Float(self.to_float() + other.to_float())
    }

    fn to_float(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }

    /// Wraps modulo 2^64, where a plain cast would saturate.
    fn to_int(self) -> i64 {
        match self {
            Self::Int(int) => int,
            // The doubles here are whole and below 2^69. Going through `i128` would be a library call.
            Self::Float(float) => {
                let bits = float.to_bits() as i64;
                let (sign, exponent, digits) = (bits >> 63, bits >> 52 & 0x7FF, bits & ((1 << 52) - 1) | 1 << 52);
                let magnitude = digits << (exponent - 1075).clamp(0, 63) >> (1075 - exponent).clamp(0, 63);
                (magnitude ^ sign).wrapping_sub(sign)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_wraps_as_its_exact_value_does() {
        let mut random = fastrand::Rng::with_seed(33);
        for bits in (0..69).cycle().take(10_000) {
            let float = random.i128(-(1 << bits)..=1 << bits) as f64;
            assert_eq!(PhpNumber::Float(float).to_int(), float as i128 as i64, "{float}");
        }
    }
}
