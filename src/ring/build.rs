//! Turns a definition into a circle, hashing only the nodes whose points changed.

use std::borrow::Cow;

use super::algorithm::Loser;
use super::circle::count_below;
use super::{Circle, Definition, KeyHash, NOBODY, NodeIndex, Ring};

pub struct Built {
    pub circle: Circle,
    pub spare: Spare,
    /// How many of the circle's points each node owns.
    pub on_circle: Vec<u64>,
}

#[derive(Debug, Default)]
pub struct Spare {
    point_counts: Vec<u64>,
    /// Points that are off the circle for now, because they lost a tie or their node is not up.
    dormant: Vec<Point>,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    position: u32,
    owner: NodeIndex,
}

pub fn build(definition: &Definition, key_hash: KeyHash, previous: Option<&Ring>) -> Built {
    if !definition.slot_owners.is_empty() {
        return from_slots(definition);
    }
    let (placement, recipe) = (&definition.placement, definition.placement.recipe());
    let point_counts = recipe.point_counts(definition);
    let kept = previous.and_then(|ring| Kept::of(ring, definition, &point_counts)).unwrap_or_default();

    let mut unhashed = point_counts.clone();
    kept.nodes.iter().for_each(|&node| unhashed[usize::from(node)] = 0);
    let mut incoming = kept.dormant;
    incoming.reserve(unhashed.iter().sum::<u64>() as usize);
    for (owner, (id, &count)) in
        definition.nodes.keys().zip(&unhashed).enumerate().filter(|(_, (_, count))| **count > 0)
    {
        let positions = recipe.points(placement, id, count);
        incoming.extend(positions.into_iter().map(|position| Point { position, owner: owner as NodeIndex }));
    }
    radsort::sort_by_key(&mut incoming, |point| point.position);

    let Merge { positions, owners, dormant, .. } = Merge::run(definition, &kept.positions, &kept.owners, &incoming);
    drop(incoming);
    let mut on_circle = point_counts.clone();
    dormant.iter().for_each(|point| on_circle[usize::from(point.owner)] -= 1);
    Built {
        circle: Circle::new(positions, owners, key_hash.bits(), recipe.skips_exact_hit()),
        spare: Spare { point_counts, dormant },
        on_circle,
    }
}

fn from_slots(definition: &Definition) -> Built {
    let up: Vec<bool> = definition.nodes.values().map(|node| node.is_up()).collect();
    let circle = Circle::of_slots(&definition.slot_owners, |owner| up.get(usize::from(owner)) == Some(&true));
    let mut on_circle = vec![0; up.len()];
    circle.owners().iter().for_each(|&owner| on_circle[usize::from(owner)] += 1);
    Built { circle, spare: Spare::default(), on_circle }
}

/// The points of an earlier ring that still hold, under their owners' new indexes.
#[derive(Default)]
struct Kept<'a> {
    nodes: Vec<NodeIndex>,
    positions: Cow<'a, [u32]>,
    owners: Cow<'a, [NodeIndex]>,
    dormant: Vec<Point>,
}

impl<'a> Kept<'a> {
    fn of(old: &'a Ring, new: &Definition, point_counts: &[u64]) -> Option<Kept<'a>> {
        if old.definition.placement != new.placement {
            return None;
        }
        let mut renumbered = old.definition.indexes_in(new);
        for (before, index) in renumbered.iter_mut().enumerate().filter(|(_, index)| **index != NOBODY) {
            let after = usize::from(*index);
            if old.spare.point_counts[before] != point_counts[after]
                || old.definition.nodes[before].is_up() != new.nodes[after].is_up()
            {
                *index = NOBODY;
            }
        }
        let nodes: Vec<NodeIndex> = renumbered.iter().copied().filter(|&index| index != NOBODY).collect();
        if new.placement.recipe().ties().winner.depends_on_order() && !nodes.is_sorted() {
            // Ties that were settled may now go the other way.
            return None;
        }

        let renumber = |point: &Point| Point { owner: renumbered[usize::from(point.owner)], ..*point };
        let dormant = old.spare.dormant.iter().map(renumber).filter(|point| point.owner != NOBODY).collect();
        let (positions, owners) = (old.circle.positions(), old.circle.owners());
        if old.answering.iter().all(|&node| renumbered[usize::from(node)] == node) {
            return Some(Kept { nodes, positions: positions.into(), owners: owners.into(), dormant });
        }
        let (mut kept_positions, mut kept_owners, mut length) = (vec![0; owners.len()], vec![0; owners.len()], 0);
        for (&position, &owner) in positions.iter().zip(owners) {
            // Always writing, and advancing only for a survivor, leaves no branch to mispredict.
            let owner = renumbered[usize::from(owner)];
            (kept_positions[length], kept_owners[length]) = (position, owner);
            length += usize::from(owner != NOBODY);
        }
        kept_positions.truncate(length);
        kept_owners.truncate(length);
        Some(Kept { nodes, positions: kept_positions.into(), owners: kept_owners.into(), dormant })
    }
}

/// A circle under construction.
struct Merge<'a> {
    definition: &'a Definition,
    up: Vec<bool>,
    positions: Vec<u32>,
    owners: Vec<NodeIndex>,
    dormant: Vec<Point>,
}

impl<'a> Merge<'a> {
    /// Merges sorted points into a circle, copying the stretches between them whole.
    fn run(definition: &'a Definition, positions: &[u32], owners: &[NodeIndex], incoming: &[Point]) -> Merge<'a> {
        // The spare room is for the circle's padding.
        let capacity = positions.len() + incoming.len() + 16;
        let mut merge = Merge {
            definition,
            up: definition.nodes.values().map(|node| node.is_up()).collect(),
            positions: Vec::with_capacity(capacity),
            owners: Vec::with_capacity(capacity),
            dormant: Vec::new(),
        };
        let (mut done, mut contenders) = (0, Vec::new());
        for group in incoming.chunk_by(|a, b| a.position == b.position) {
            let position = group[0].position;
            let below = done + count_below(&positions[done..], position);
            let tied = below + positions[below..].iter().take_while(|&&other| other == position).count();
            if below > done {
                merge.copy(&positions[done..below], &owners[done..below]);
            }
            done = tied;
            match group {
                [only] if tied == below => merge.place(*only, true),
                _ => {
                    contenders.clear();
                    contenders.extend(owners[below..tied].iter().copied().chain(group.iter().map(|point| point.owner)));
                    merge.settle_tie(position, &mut contenders);
                }
            }
        }
        merge.copy(&positions[done..], &owners[done..]);
        merge.dormant.shrink_to_fit();
        merge
    }

    fn copy(&mut self, positions: &[u32], owners: &[NodeIndex]) {
        self.positions.extend_from_slice(positions);
        self.owners.extend_from_slice(owners);
    }

    fn settle_tie(&mut self, position: u32, contenders: &mut [NodeIndex]) {
        let ties = self.definition.placement.recipe().ties();
        contenders.sort_unstable_by(|&a, &b| ties.winner.compare(&self.definition.nodes, a, b));
        for (rank, &owner) in contenders.iter().enumerate() {
            self.place(Point { position, owner }, rank == 0 || ties.loser == Loser::Follows);
        }
    }

    #[inline]
    fn place(&mut self, point: Point, visible: bool) {
        if visible && self.up[usize::from(point.owner)] {
            self.positions.push(point.position);
            self.owners.push(point.owner);
        } else {
            self.dormant.push(point);
        }
    }
}
