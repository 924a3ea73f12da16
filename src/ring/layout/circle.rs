//! The sorted points of a circle, and the search for the one that a key falls on.

use super::cycle::{Index, SPACE};
use super::merge::Reusable;
use crate::ring::NodeIndex;

/// How many points a search compares at once, without branching.
const WINDOW: usize = 8;

/// The width of a circle's positions.
pub trait Position: Copy + Ord + Default + radsort::Key {
    const MAX: Self;

    /// Keeps the low bits.
    fn narrow(position: u64) -> Self;
    fn widen(self) -> u64;
    fn into_index(circle: Circle<Self>) -> Index;
    fn circle_in(index: &Index) -> Option<&Circle<Self>>;
}

macro_rules! position {
    ($type:ty, $variant:ident) => {
        impl Position for $type {
            const MAX: Self = <$type>::MAX;

            #[inline(always)]
            fn narrow(position: u64) -> Self {
                position as Self
            }

            #[inline(always)]
            fn widen(self) -> u64 {
                self as u64
            }

            fn into_index(circle: Circle<Self>) -> Index {
                Index::$variant(circle)
            }

            fn circle_in(index: &Index) -> Option<&Circle<Self>> {
                if let Index::$variant(circle) = index { Some(circle) } else { None }
            }
        }
    };
}
position!(u32, Circle);
position!(u64, WideCircle);

#[derive(Debug)]
pub struct Circle<P> {
    /// Ascending, and followed by [`WINDOW`] copies of the largest value so that a window always fits.
    positions: Vec<P>,
    /// For each value of a position's top bits, the first point with that value or a higher one.
    buckets: Vec<u32>,
    /// Shifts a position down to its top bits.
    shift: u32,
    bits: u32,
    /// 1 if a key must fall strictly below its point.
    bias: u64,
    pub(super) reusable: Reusable<P>,
}

impl Circle<u32> {
    /// For searching ascending positions that no later ring will be built from.
    pub fn of(positions: Vec<u32>, skips_exact_hit: bool) -> Circle<u32> {
        Circle::new(positions, 32, skips_exact_hit, Reusable::default())
    }
}

impl<P: Position> Circle<P> {
    /// Takes ascending positions below 2^`bits`.
    pub fn new(mut positions: Vec<P>, bits: u32, skips_exact_hit: bool, reusable: Reusable<P>) -> Circle<P> {
        // Two to four points a bucket: a small index, and a bucket nearly always fits the window.
        let bucket_bits = positions.len().next_power_of_two().ilog2().saturating_sub(2).max(1);
        let shift = bits - bucket_bits;
        let mut buckets = vec![positions.len() as u32; (1 << bucket_bits) + 1];
        for (point, position) in positions.iter().enumerate().rev() {
            buckets[(position.widen() >> shift) as usize] = point as u32;
        }
        let mut next = positions.len() as u32;
        for first in buckets.iter_mut().rev() {
            next = next.min(*first);
            *first = next;
        }
        positions.reserve_exact(WINDOW);
        positions.extend([P::MAX; WINDOW]);
        positions.shrink_to_fit();
        Circle { positions, buckets, shift, bits, bias: skips_exact_hit.into(), reusable }
    }

    pub fn positions(&self) -> &[P] {
        &self.positions[..self.positions.len() - WINDOW]
    }

    pub fn skips_exact_hit(&self) -> bool {
        self.bias == 1
    }

    #[inline]
    pub fn start(&self, position: u64, owners: &[NodeIndex]) -> u32 {
        let first = self.estimate(position);
        // The owner is nearly always in this cache line, which can load while the positions do.
        std::hint::black_box(owners.get(first as usize).copied());
        self.refine(first, position)
    }

    pub fn starts(&self, positions: &[u64]) -> Vec<u32> {
        starts(self, positions)
    }

    /// Where the arc of a point ends, exclusively.
    #[inline]
    pub fn end(&self, point: usize) -> u64 {
        self.end_at(self.positions[point])
    }

    pub fn ends(&self) -> impl Iterator<Item = u64> {
        self.positions().iter().map(|&position| self.end_at(position))
    }

    /// A wide circle loses its last two bits, which no share can show.
    #[inline]
    fn end_at(&self, position: P) -> u64 {
        let (start, width) = (position.widen() << (64 - self.bits) >> 2, SPACE >> 1 >> (self.bits - 1));
        start + width * (1 - self.bias)
    }

    /// The first point of the position's bucket.
    #[inline(always)]
    fn estimate(&self, position: u64) -> u32 {
        self.buckets.get((self.target(position).widen() >> self.shift) as usize).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn refine(&self, first: u32, position: u64) -> u32 {
        let target = self.target(position);
        let window = self.positions.get(first as usize..).and_then(<[P]>::first_chunk::<WINDOW>);
        let below = window.map_or(0, |window| window.iter().map(|&point| u32::from(point < target)).sum());
        let point = if below < WINDOW as u32 { first + below } else { self.search_crowded(first, target) };
        if point as usize + WINDOW < self.positions.len() { point } else { 0 }
    }

    #[cold]
    fn search_crowded(&self, first: u32, target: P) -> u32 {
        first + count_below(&self.positions[first as usize..], target) as u32
    }

    /// The least position that a key's point may have. Past the very top it wraps to 0, as it should.
    #[inline(always)]
    fn target(&self, position: u64) -> P {
        P::narrow(position.wrapping_add(self.bias))
    }
}

/// Each pass reads one array, so the processor has many cache misses under way at once.
#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
fn starts<P: Position>(circle: &Circle<P>, positions: &[u64]) -> Vec<u32> {
    let mut points = vec![0; positions.len()];
    for (point, &position) in points.iter_mut().zip(positions) {
        *point = circle.estimate(position);
    }
    for (point, &position) in points.iter_mut().zip(positions) {
        *point = circle.refine(*point, position);
    }
    points
}

/// A search whose cost follows the answer, not the length.
#[inline]
pub fn count_below<P: Position>(sorted: &[P], position: P) -> usize {
    let mut bound = 1;
    while sorted.get(bound - 1).is_some_and(|&other| other < position) {
        bound *= 2;
    }
    bound / 2 + sorted[bound / 2..sorted.len().min(bound - 1)].partition_point(|&other| other < position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_goes_to_the_next_point_and_wraps() {
        let at_or_above = Circle::new(vec![10u32, 20, 30], 32, false, Reusable::default());
        let above = Circle::new(vec![10u32, 20, 30], 32, true, Reusable::default());
        let positions = [0, 10, 11, 30, 31, u32::MAX.into()];
        assert_eq!(at_or_above.starts(&positions), [0, 0, 1, 2, 0, 0]);
        assert_eq!(above.starts(&positions), [0, 1, 1, 0, 0, 0]);
    }

    #[test]
    fn the_search_equals_a_scan_however_points_crowd() {
        let mut random = fastrand::Rng::with_seed(7);
        for round in 0..400 {
            let (bits, strict) = (31 + round % 2, round % 4 < 2);
            let top = u32::MAX >> (32 - bits);
            let crowd = top >> random.u32(..bits);
            let place = |_| match random.u8(..3) {
                0 => random.u32(..=top),
                1 => random.u32(..=crowd),
                _ => top - random.u32(..=crowd),
            };
            let mut points: Vec<u32> = (0..round).map(place).collect();
            points.sort_unstable();
            let circle = Circle::new(points.clone(), bits, strict, Reusable::default());
            let near =
                points.iter().flat_map(|&point| [point.saturating_sub(1), point, point.saturating_add(1).min(top)]);
            for position in near.chain([0, top]) {
                let scanned = points.iter().position(|&point| point > position || (!strict && point == position));
                assert_eq!(
                    circle.start(position.into(), &[]) as usize,
                    scanned.unwrap_or(0),
                    "{position} in {points:?}"
                );
            }
        }
    }
}
