//! The sorted points of a ring, and the search for the one that a key falls on.

use super::NodeIndex;

/// How many points a search compares at once, without branching.
const WINDOW: usize = 8;

/// The points of the nodes that can answer, in ascending order.
#[derive(Debug, PartialEq, Eq)]
pub struct Circle {
    /// Followed by [`WINDOW`] copies of `u32::MAX`, so that a window always fits.
    positions: Vec<u32>,
    owners: Vec<NodeIndex>,
    /// For each value of a position's top bits, the first point with that value or a higher one.
    /// Empty when the points are evenly spaced, since the top bits are then the answer.
    buckets: Vec<u32>,
    /// Shifts a position down to its top bits.
    shift: u32,
    bits: u32,
    /// 1 if a key must fall strictly below its point.
    bias: u32,
}

impl Circle {
    /// Takes ascending positions below 2^`bits`, and their owners.
    pub(super) fn new(mut positions: Vec<u32>, mut owners: Vec<NodeIndex>, bits: u32, skips_exact_hit: bool) -> Circle {
        // Two to four points a bucket: a small index, and a bucket nearly always fits the window.
        let bucket_bits = positions.len().next_power_of_two().ilog2().saturating_sub(2);
        let shift = bits - bucket_bits;
        let mut buckets = vec![positions.len() as u32; (1 << bucket_bits) + 1];
        for (point, &position) in positions.iter().enumerate().rev() {
            buckets[top_bits(position, shift)] = point as u32;
        }
        let mut next = positions.len() as u32;
        for first in buckets.iter_mut().rev() {
            next = next.min(*first);
            *first = next;
        }
        positions.reserve_exact(WINDOW);
        positions.extend([u32::MAX; WINDOW]);
        positions.shrink_to_fit();
        owners.shrink_to_fit();
        Circle { positions, owners, buckets, shift, bits, bias: skips_exact_hit.into() }
    }

    /// A circle of equal slots, a power of two of them, less those that `answers` turns down.
    pub(super) fn of_slots(table: &[NodeIndex], answers: impl Fn(NodeIndex) -> bool) -> Circle {
        let shift = 32 - table.len().ilog2();
        let end_of = |slot: usize| (((slot as u64 + 1) << shift) - 1) as u32;
        if table.iter().all(|&owner| answers(owner)) {
            let positions = (0..table.len()).map(end_of).chain([u32::MAX; WINDOW]).collect();
            return Circle { positions, owners: table.to_vec(), buckets: Vec::new(), shift, bits: 32, bias: 0 };
        }
        let slots = table.iter().enumerate().filter(|&(_, &owner)| answers(owner));
        let (positions, owners) = slots.map(|(slot, &owner)| (end_of(slot), owner)).unzip();
        Circle::new(positions, owners, 32, false)
    }

    pub fn positions(&self) -> &[u32] {
        &self.positions[..self.owners.len()]
    }

    pub fn owners(&self) -> &[NodeIndex] {
        &self.owners
    }

    pub fn skips_exact_hit(&self) -> bool {
        self.bias == 1
    }

    /// The index of the point that a position falls on; 0 if the circle is empty.
    #[inline]
    pub fn start(&self, position: u32) -> usize {
        self.refine(self.estimate(position), position) as usize
    }

    /// [`Circle::start`] of each position.
    pub fn starts(&self, positions: &[u32]) -> Vec<u32> {
        starts(self, positions)
    }

    #[inline]
    pub fn owner(&self, position: u32) -> Option<NodeIndex> {
        let first = self.estimate(position);
        // The owner is nearly always in this cache line, which can load while the positions do.
        std::hint::black_box(self.owners.get(first as usize).copied());
        self.owners.get(self.refine(first, position) as usize).copied()
    }

    /// The owner of each position, unless the circle is empty.
    pub fn owners_of(&self, positions: &[u32]) -> Option<Vec<NodeIndex>> {
        let owner = |start: u32| self.owners[start as usize];
        (!self.owners.is_empty()).then(|| self.starts(positions).into_iter().map(owner).collect())
    }

    /// The first point of the position's bucket.
    #[inline(always)]
    fn estimate(&self, position: u32) -> u32 {
        let bucket = top_bits(self.target(position), self.shift);
        self.buckets.get(bucket).copied().unwrap_or(bucket as u32)
    }

    #[inline(always)]
    fn refine(&self, first: u32, position: u32) -> u32 {
        if self.buckets.is_empty() {
            return first;
        }
        let target = self.target(position);
        let window = self.positions.get(first as usize..).and_then(<[u32]>::first_chunk::<WINDOW>);
        let below = window.map_or(0, |window| window.iter().map(|&point| u32::from(point < target)).sum());
        let point = if below < WINDOW as u32 { first + below } else { self.search_crowded(first, target) };
        if (point as usize) < self.owners.len() { point } else { 0 }
    }

    #[cold]
    fn search_crowded(&self, first: u32, target: u32) -> u32 {
        first + count_below(&self.positions[first as usize..], target) as u32
    }

    /// The least position that a key's point may have. Past the very top it wraps to 0, as it should.
    #[inline(always)]
    fn target(&self, position: u32) -> u32 {
        position.wrapping_add(self.bias)
    }

    /// How many positions there are.
    pub(super) fn space(&self) -> u64 {
        1 << self.bits
    }

    /// The hash space from 0 upward, as the exclusive end of each stretch and its owner.
    /// A stretch may be empty. One with no points at all belongs to [`super::NOBODY`].
    pub(super) fn arcs(&self) -> impl Iterator<Item = (u64, NodeIndex)> {
        let end = |&position: &u32| u64::from(position) + 1 - u64::from(self.bias);
        let wrapped = (self.space(), self.owners.first().copied().unwrap_or(super::NOBODY));
        self.positions().iter().map(end).zip(self.owners.iter().copied()).chain([wrapped])
    }
}

/// Each pass reads one array, so the processor has many cache misses under way at once.
#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
fn starts(circle: &Circle, positions: &[u32]) -> Vec<u32> {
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
pub(super) fn count_below(sorted: &[u32], position: u32) -> usize {
    let mut bound = 1;
    while sorted.get(bound - 1).is_some_and(|&other| other < position) {
        bound *= 2;
    }
    bound / 2 + sorted[bound / 2..sorted.len().min(bound - 1)].partition_point(|&other| other < position)
}

/// `shift` may be 32.
#[inline]
fn top_bits(position: u32, shift: u32) -> usize {
    (u64::from(position) >> shift) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_goes_to_the_next_point_and_wraps() {
        let at_or_above = Circle::new(vec![10, 20, 30], vec![0, 1, 2], 32, false);
        let above = Circle::new(vec![10, 20, 30], vec![0, 1, 2], 32, true);
        let positions = [0, 10, 11, 30, 31, u32::MAX];
        assert_eq!(at_or_above.owners_of(&positions).unwrap(), [0, 0, 1, 2, 0, 0]);
        assert_eq!(above.owners_of(&positions).unwrap(), [0, 1, 1, 0, 0, 0]);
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
            let circle = Circle::new(points.clone(), vec![0; points.len()], bits, strict);
            let near =
                points.iter().flat_map(|&point| [point.saturating_sub(1), point, point.saturating_add(1).min(top)]);
            for position in near.chain([0, top]) {
                let scanned = points.iter().position(|&point| point > position || (!strict && point == position));
                assert_eq!(circle.start(position), scanned.unwrap_or(0), "{position} in {points:?}");
            }
        }
    }
}
