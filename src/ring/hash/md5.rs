//! MD5 (RFC 1321), which is most of a lookup, in the two cases where the `md-5` crate can be beaten.
//!
//! One digest is a chain of 64 dependent steps. Many digests can share each step, one to a vector
//! lane. The loops here are plain; the compiler vectorises them for each instruction set, and the
//! best one is chosen at run time.

use md5::{Digest, Md5};
use multiversion::multiversion;

use super::Md5Words;

/// Several vectors' worth, so that the processor always has an independent step to start.
pub const LANES: usize = 64;

const BLOCK_BYTES: usize = 64;
/// The end marker and the length that follow a message.
const PADDING_BYTES: usize = 9;
const INITIAL_STATE: Md5Words = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];

/// floor(2^32 × |sin(step + 1)|).
#[rustfmt::skip]
const SINES: [u32; 64] = [
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391,
];

/// The digest of one message. For one that fits a block, as most keys do, it saves a third of the crate's time.
pub fn one(message: &[u8]) -> Md5Words {
    if message.len() + PADDING_BYTES > BLOCK_BYTES {
        return by_the_crate(message);
    }
    let mut block = [0; BLOCK_BYTES];
    block[..message.len()].copy_from_slice(message);
    block[message.len()] = 0x80;
    block[56..].copy_from_slice(&(8 * message.len() as u64).to_le_bytes());
    // Each step waits for the `b` of the one before, so all else is added first. The compiler would add constants last.
    let (sines, words, mut work) = (std::hint::black_box(&SINES), block.as_chunks().0, INITIAL_STATE);
    macro_rules! round {
        ($first:literal, $rotations:expr, |$step:ident, $b:ident, $c:ident, $d:ident| $word:expr, $($mix:expr),+) => {
            for $step in $first..$first + 16 {
                let [a, $b, $c, $d] = work;
                let ready = a.wrapping_add(u32::from_le_bytes(words[$word % 16])).wrapping_add(sines[$step]);
                let mixed = ready$(.wrapping_add($mix))+;
                work = [$d, mixed.rotate_left($rotations[$step % 4]).wrapping_add($b), $b, $c];
            }
        };
    }
    round!(0, [7, 12, 17, 22], |step, b, c, d| step, d ^ (b & (c ^ d)));
    round!(16, [5, 9, 14, 20], |step, b, c, d| 5 * step + 1, c & !d, b & d);
    round!(32, [4, 11, 16, 23], |step, b, c, d| 3 * step + 5, b ^ (c ^ d));
    round!(48, [6, 10, 15, 21], |step, b, c, d| 7 * step, c ^ (b | !d));
    std::array::from_fn(|word| INITIAL_STATE[word].wrapping_add(work[word]))
}

fn by_the_crate(message: &[u8]) -> Md5Words {
    let digest: [u8; 16] = Md5::digest(message).into();
    let (words, _) = digest.as_chunks();
    std::array::from_fn(|word| u32::from_le_bytes(words[word]))
}

/// One word of every message.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([u32; LANES]);

/// The digests of up to [`LANES`] messages.
pub struct Digests([Lanes; 4]);

impl Digests {
    /// Takes messages of any lengths below 512 MiB.
    pub fn of<M: AsRef<[u8]>>(messages: &[M]) -> Digests {
        let mut lengths = Lanes([0; LANES]);
        for (length, message) in lengths.0.iter_mut().zip(messages) {
            *length = message.as_ref().len() as u32;
        }
        let longest = lengths.0.iter().fold(0, |longest, &length| length.max(longest)) as usize;
        let mut state = INITIAL_STATE.map(|word| Lanes([word; LANES]));
        for start in (0..longest + PADDING_BYTES).step_by(BLOCK_BYTES) {
            let mut block = [Lanes([0; LANES]); 16];
            for (lane, message) in (0..LANES).zip(messages) {
                load(&mut block, lane, message.as_ref(), start);
            }
            compress(&mut state, &mut block, &lengths, start as u32);
        }
        Digests(state)
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> Md5Words {
        std::array::from_fn(|word| self.0[word].0[lane % LANES])
    }
}

/// Puts a message's bytes from `start` on, and its end marker, into one lane of a zeroed block.
#[inline(always)]
fn load(block: &mut [Lanes; 16], lane: usize, message: &[u8], start: usize) {
    let Some(rest) = message.get(start..) else { return };
    let (words, tail) = rest.as_chunks();
    for (lanes, word) in block.iter_mut().zip(words) {
        lanes.0[lane] = u32::from_le_bytes(*word);
    }
    if let Some(lanes) = block.get_mut(words.len()) {
        lanes.0[lane] = match message.last_chunk() {
            // One load and a shift, where a loop over the tail would be mispredicted.
            Some(&last) => ((0x80 << 32 | u64::from(u32::from_le_bytes(last))) >> (32 - 8 * tail.len())) as u32,
            None => tail.iter().rev().fold(0x80, |word, &byte| word << 8 | u32::from(byte)),
        };
    }
}

/// Takes in the block at byte `start`, in the lanes whose padded messages reach that far.
// NEON needs no entry: it is part of every 64-bit Arm target.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
fn compress(state: &mut [Lanes; 4], block: &mut [Lanes; 16], lengths: &Lanes, start: u32) {
    let padded = |lane: usize| lengths.0[lane] + PADDING_BYTES as u32;
    for lane in 0..LANES {
        // The last block ends with the length in bits, whose upper word no key needs.
        block[14].0[lane] |= if padded(lane) <= start + BLOCK_BYTES as u32 { lengths.0[lane] * 8 } else { 0 };
    }
    let mut work = *state;
    round::<7, 12, 17, 22>(&mut work, block, 0, |step| step, |b, c, d| d ^ (b & (c ^ d)));
    round::<5, 9, 14, 20>(&mut work, block, 16, |step| 5 * step + 1, |b, c, d| c ^ (d & (b ^ c)));
    round::<4, 11, 16, 23>(&mut work, block, 32, |step| 3 * step + 5, |b, c, d| b ^ c ^ d);
    round::<6, 10, 15, 21>(&mut work, block, 48, |step| 7 * step, |b, c, d| c ^ (b | !d));
    for (total, part) in state.iter_mut().zip(&work) {
        for lane in 0..LANES {
            total.0[lane] = total.0[lane].wrapping_add(if padded(lane) > start { part.0[lane] } else { 0 });
        }
    }
}

/// Sixteen steps, which take turns at four rotations.
#[inline(always)]
fn round<const R0: u32, const R1: u32, const R2: u32, const R3: u32>(
    [a, b, c, d]: &mut [Lanes; 4],
    block: &[Lanes; 16],
    first_step: usize,
    word_of: impl Fn(usize) -> usize,
    mix: impl Fn(u32, u32, u32) -> u32 + Copy,
) {
    for quarter in 0..4 {
        let at = first_step + 4 * quarter;
        let input = |step: usize| (&block[word_of(step) % 16], SINES[step % 64]);
        step::<R0>(a, [b, c, d], input(at), mix);
        step::<R1>(d, [a, b, c], input(at + 1), mix);
        step::<R2>(c, [d, a, b], input(at + 2), mix);
        step::<R3>(b, [c, d, a], input(at + 3), mix);
    }
}

#[inline(always)]
fn step<const ROTATION: u32>(
    a: &mut Lanes,
    [b, c, d]: [&Lanes; 3],
    (word, sine): (&Lanes, u32),
    mix: impl Fn(u32, u32, u32) -> u32,
) {
    for lane in 0..LANES {
        let ready = a.0[lane].wrapping_add(word.0[lane]).wrapping_add(sine);
        let mixed = ready.wrapping_add(mix(b.0[lane], c.0[lane], d.0[lane]));
        a.0[lane] = mixed.rotate_left(ROTATION).wrapping_add(b.0[lane]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_equal_the_md5_crate_at_every_length_and_in_any_company() {
        let mut random = fastrand::Rng::with_seed(1321);
        for length in (0..=260).chain([2047, 2048, 5000]) {
            let mut lengths = vec![length];
            lengths.extend((0..random.usize(..LANES)).map(|_| random.usize(..200)));
            random.shuffle(&mut lengths);
            let messages: Vec<Vec<u8>> = lengths.iter().map(|&n| (0..n).map(|_| random.u8(..)).collect()).collect();
            let digests = Digests::of(&messages);
            for (lane, message) in messages.iter().enumerate() {
                assert_eq!([digests.get(lane), one(message)], [by_the_crate(message); 2], "{} bytes", message.len());
            }
        }
    }
}
