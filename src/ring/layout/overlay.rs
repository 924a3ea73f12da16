//! Going round one cycle, or several at once, in the stretches between their points.

use super::circle::Position;
use super::{Cycle, SPACE};
use crate::ring::{NOBODY, NodeIndex};

/// The keys up to `end`, exclusively, that fall on one point.
#[derive(Clone, Copy)]
pub struct Span {
    end: u64,
    pub point: u32,
    pub owner: NodeIndex,
}

/// Calls `visit` with each stretch's length, which may be 0, and the span that each cycle has there.
#[inline]
pub fn overlay<const N: usize>(cycles: [&Cycle; N], visit: impl FnMut(u64, [Span; N])) {
    // These are the ones with millions of points. A loop with no choice of index in it is twice as fast.
    match cycles.iter().map(|cycle| u32::circle_in(&cycle.index)).collect::<Option<Vec<_>>>() {
        Some(circles) => merge(cycles, std::array::from_fn(|side| circles[side].ends()), visit),
        None => merge(cycles, cycles.map(|cycle| (0..cycle.owners().len()).map(|point| cycle.end(point))), visit),
    }
}

#[inline(always)]
fn merge<const N: usize>(
    cycles: [&Cycle; N],
    ends: [impl Iterator<Item = u64>; N],
    mut visit: impl FnMut(u64, [Span; N]),
) {
    let mut owners = cycles.into_iter().map(Cycle::owners);
    let mut sides = ends.map(|ends| {
        let owners = owners.next().unwrap_or_default();
        let mut spans = ends.zip(owners).zip(0..).map(|((end, &owner), point)| Span { end, point, owner });
        // The keys past the last point wrap round to the first.
        let last = Span { end: SPACE, point: 0, owner: owners.first().copied().unwrap_or(NOBODY) };
        move || spans.next().unwrap_or(last)
    });
    let (mut spans, mut start) = (sides.each_mut().map(|next| next()), 0);
    while start < SPACE {
        let end = spans.iter().fold(SPACE, |end, span| end.min(span.end));
        visit(end - start, spans);
        start = end;
        for (span, next) in spans.iter_mut().zip(&mut sides) {
            if span.end == end {
                *span = next();
            }
        }
    }
}
