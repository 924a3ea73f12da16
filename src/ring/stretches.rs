//! Cuts the hash space into stretches whose keys all get the same answers, so that shares can be
//! added up. Rings of one kind that hash keys alike are cut exactly where their layouts allow; for
//! anything else sample keys stand in.

use super::layout::{Cycle, Layout, Place, SPACE, overlay};
use super::{HashTag, NOBODY, NodeIndex, Ring};

/// Enough for a standard error of at most 0.002.
const SAMPLED_KEYS: usize = 65_536;

/// Three copies on the largest rings of the default size are still counted exactly.
const MOST_LISTED: usize = 10_000_000;

/// The stretches of one ring, or of two laid over each other.
pub struct Stretches<'a, const RINGS: usize> {
    rings: [&'a Ring; RINGS],
    /// With neither this nor `cuts`, the rings must be sampled.
    cycles: Option<[&'a Cycle; RINGS]>,
    /// How many positions there are, and each at which an owner may change, from 0 upward. Lists change elsewhere too.
    cuts: Option<(u64, Vec<u64>)>,
}

impl<'a, const RINGS: usize> Stretches<'a, RINGS> {
    pub fn of(rings: [&'a Ring; RINGS]) -> Self {
        let sampled = Stretches { rings, cycles: None, cuts: None };
        let hash_alike = !sampled.differ_in(|ring| ring.key_hash) && !sampled.differ_in(hash_tag);
        if !hash_alike || sampled.pick_other_arguments() || rings.iter().any(|ring| ring.key_hash.is_lopsided()) {
            return sampled;
        }
        let cycles = rings.iter().map(|ring| ring.layout.cycle()).collect::<Option<Vec<_>>>();
        match cycles.and_then(|cycles| cycles.try_into().ok()) {
            None if sampled.have_holders_down() => sampled,
            None => Stretches { cuts: shared_cuts(&rings), ..sampled },
            cycles => Stretches { cycles, ..sampled },
        }
    }

    pub fn are_sampled(&self) -> bool {
        self.cycles.is_none() && self.cuts.is_none()
    }

    /// Calls `visit` with each stretch's length and its holders in each ring, or does so for an even
    /// sample of the stretches if there would be too many nodes to list.
    pub fn for_each_with_holders(&self, mut visit: impl FnMut(u64, [&[NodeIndex]; RINGS])) {
        let mut listers = self.rings.map(Ring::holders);
        let (step, mut start) = (self.step(), 0);
        self.for_each_alike_in_lists(|length, places| {
            let counted = if step == 1 { length } else { ((start + length) / step - start / step) * step };
            start += length;
            if counted > 0 {
                let mut places = places.into_iter();
                visit(
                    counted,
                    listers.each_mut().map(|lister| places.next().map_or(&[][..], |place| lister.list(place))),
                );
            }
        });
    }

    /// Calls `visit` with the holders in each ring of every key. If only a sample could be had, it returns false instead.
    pub fn for_every_key(&self, mut visit: impl FnMut([&[NodeIndex]; RINGS])) -> bool {
        let is_exact = self.cycles.is_some() && self.step() == 1;
        if is_exact {
            self.for_each_with_holders(|_, holders| visit(holders));
        }
        is_exact
    }

    /// Over 1 if not every stretch can be listed. Each then counts for as many multiples of this as it covers.
    fn step(&self) -> u64 {
        let count = self.cycles.map_or(SAMPLED_KEYS, |cycles| cycles.iter().map(|cycle| cycle.owners().len()).sum());
        // Rings that work hard for each list get a hundred times as long.
        let effort = |ring: &&Ring| {
            let length = ring.holders().length();
            length.max(ring.cost_of_list(length) / 100)
        };
        let affordable = (MOST_LISTED / self.rings.iter().map(effort).max().unwrap_or(0).max(1)).max(1);
        if count > affordable { SPACE >> affordable.ilog2() } else { 1 }
    }

    /// A data ring's layout then has nodes that own nothing.
    fn have_holders_down(&self) -> bool {
        self.rings.iter().any(|ring| ring.outage.as_ref().is_some_and(|outage| outage.has_down()))
    }

    /// Calls `visit` with each stretch's length and its first holder in each ring, or [`NOBODY`].
    #[inline]
    pub fn for_each_with_owners(&self, mut visit: impl FnMut(u64, [NodeIndex; RINGS])) {
        if self.have_holders_down() {
            let first = |holders: &[NodeIndex]| holders.first().copied().unwrap_or(NOBODY);
            return self.for_each_with_holders(|length, holders| visit(length, holders.map(first)));
        }
        if let Some(cycles) = self.cycles {
            return overlay(cycles, |length, spans| visit(length, spans.map(|span| span.owner)));
        }
        let mut visit_places = |length, places: [Place; RINGS]| {
            visit(length, std::array::from_fn(|side| self.rings[side].owner_at(places[side])));
        };
        let Some((size, cuts)) = &self.cuts else { return self.for_each_alike_in_lists(visit_places) };
        let scaled = |position: u64| (u128::from(position) * u128::from(SPACE) / u128::from(*size)) as u64;
        for (&position, &end) in cuts.iter().zip(cuts.iter().skip(1).chain([size])) {
            visit_places(scaled(end) - scaled(position), [Place { key: &[], position, point: 0 }; RINGS]);
        }
    }

    #[inline]
    fn for_each_alike_in_lists(&self, mut visit: impl FnMut(u64, [Place; RINGS])) {
        if let Some(cycles) = self.cycles {
            return overlay(cycles, |length, spans| visit(length, spans.map(|span| Place::at(span.point))));
        }
        let keys = self.rings.map(|ring| self.sample_keys(ring));
        let places: [Vec<Place>; RINGS] = std::array::from_fn(|side| self.rings[side].places(&keys[side]).collect());
        let length = SPACE / SAMPLED_KEYS as u64;
        (0..SAMPLED_KEYS).for_each(|key| visit(length, places.each_ref().map(|places| places[key])));
    }

    fn sample_keys(&self, ring: &Ring) -> Vec<String> {
        // Only keys that carry a tag show what a change of tag does, so the samples carry each.
        let tags = self.rings.into_iter().filter_map(hash_tag).filter(|_| self.differ_in(hash_tag));
        let arguments = arguments(ring).filter(|_| self.pick_other_arguments());
        let chosen: Vec<_> = arguments.into_iter().flatten().filter(|&&index| index >= 0).collect();
        // Other arguments make an unrelated key of the same call.
        let chosen = crc32fast::hash(format!("{chosen:?}").as_bytes());
        let sample = |i: usize| {
            let tagged =
                |tag: HashTag| format!("{}{i}{chosen}{}{}", char::from(tag.open), tag.close, char::from(tag.close));
            format!("key{i}:{chosen}{}", tags.clone().map(tagged).collect::<String>())
        };
        (0..SAMPLED_KEYS).map(sample).collect()
    }

    fn pick_other_arguments(&self) -> bool {
        self.rings.iter().all(|ring| arguments(ring).is_some()) && self.differ_in(arguments)
    }

    fn differ_in<T: PartialEq>(&self, property: impl Fn(&'a Ring) -> T) -> bool {
        self.rings.windows(2).any(|pair| property(pair[0]) != property(pair[1]))
    }
}

fn hash_tag(ring: &Ring) -> Option<HashTag> {
    ring.definition.placement.hash_tag
}

fn arguments(ring: &Ring) -> Option<&[i32]> {
    ring.definition.placement.recipe().arguments()
}

/// The cuts of all the rings together, if each has some and they count positions alike.
fn shared_cuts(rings: &[&Ring]) -> Option<(u64, Vec<u64>)> {
    let (mut size, mut all) = (None, vec![0]);
    for ring in rings.iter().filter(|ring| ring.answering_count() > 0) {
        let Layout::Sequences(sequences) = &ring.layout else { return None };
        let (_, cuts) = sequences.sequencer.cuts().filter(|&(own, _)| *size.get_or_insert(own) == own)?;
        all.extend(cuts);
    }
    radsort::sort(&mut all);
    all.dedup();
    Some((size.unwrap_or(1), all))
}

/// A length as a fraction of the hash space.
pub fn fraction(length: u64) -> f64 {
    length as f64 / SPACE as f64
}

impl Ring {
    /// The owner of the keys at a place, or [`NOBODY`].
    #[inline]
    pub(super) fn owner_at(&self, place: Place) -> NodeIndex {
        match &self.layout {
            Layout::Cycle(cycle) => cycle.owners().get(place.point as usize).copied(),
            Layout::Sequences(sequences) => sequences.owner(place.key, place.position),
        }
        .unwrap_or(NOBODY)
    }
}
