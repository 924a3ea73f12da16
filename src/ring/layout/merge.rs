//! Turns a definition into a circle, hashing only the nodes whose points changed.

use std::borrow::Cow;

use super::circle::{Circle, Position, count_below};
use super::cycle::Cycle;
use crate::ring::algorithm::{Loser, Points, Ties};
use crate::ring::{Definition, NOBODY, NodeIndex, Nodes, Ring};

/// What a later build needs, besides a circle's points, to start from them.
#[derive(Debug, Default)]
pub struct Reusable<P> {
    point_counts: Vec<u64>,
    /// Points that are off the circle for now, because they lost a tie or their node is not up.
    dormant: Vec<Point<P>>,
}

#[derive(Clone, Copy, Debug)]
struct Point<P> {
    position: P,
    owner: NodeIndex,
}

pub fn build<P: Position>(recipe: &dyn Points<P>, definition: &Definition, previous: Option<&Ring>) -> Cycle {
    let stand_in = recipe.stand_in(&definition.nodes);
    let previous = previous.filter(|ring| recipe.stand_in(&ring.laid_out().nodes).is_some() == stand_in.is_some());
    let recipe = stand_in.unwrap_or(recipe);
    let (nodes, ties) = (&definition.nodes, recipe.ties());
    let point_counts = recipe.point_counts(nodes);
    let kept = previous.and_then(|ring| Kept::of(ring, definition, ties, &point_counts)).unwrap_or_default();

    let mut unhashed = point_counts.clone();
    kept.nodes.iter().for_each(|&node| unhashed[usize::from(node)] = 0);
    let mut incoming = kept.dormant;
    incoming.reserve(unhashed.iter().sum::<u64>() as usize);
    for (owner, (id, &count)) in (0..NOBODY).zip(nodes.keys().zip(&unhashed)).filter(|(_, (_, count))| **count > 0) {
        incoming.extend(recipe.points(id, count).into_iter().map(|position| Point { position, owner }));
    }
    radsort::sort_by_key(&mut incoming, |point| point.position);

    let Merge { positions, owners, dormant, .. } = Merge::run(nodes, ties, &kept.positions, &kept.owners, &incoming);
    drop(incoming);
    let mut on_circle = point_counts.clone();
    dormant.iter().for_each(|point| on_circle[usize::from(point.owner)] -= 1);
    let bits = definition.placement.recipe().key_hash().bits();
    let circle = Circle::new(positions, bits, recipe.skips_exact_hit(), Reusable { point_counts, dormant });
    Cycle::new(definition, P::into_index(circle), owners, &on_circle)
}

/// The points of an earlier ring that still hold, under their owners' new indexes.
#[derive(Default)]
struct Kept<'a, P: Position> {
    nodes: Vec<NodeIndex>,
    positions: Cow<'a, [P]>,
    owners: Cow<'a, [NodeIndex]>,
    dormant: Vec<Point<P>>,
}

impl<'a, P: Position> Kept<'a, P> {
    fn of(old: &'a Ring, new: &Definition, ties: Ties, point_counts: &[u64]) -> Option<Self> {
        if old.definition.placement != new.placement {
            return None;
        }
        let cycle = old.layout.cycle()?;
        let circle = P::circle_in(&cycle.index)?;
        let mut renumbered = old.definition.indexes_in(new);
        for (before, index) in renumbered.iter_mut().enumerate().filter(|(_, index)| **index != NOBODY) {
            let after = usize::from(*index);
            if circle.reusable.point_counts[before] != point_counts[after]
                || old.laid_out().nodes[before].is_up() != new.nodes[after].is_up()
            {
                *index = NOBODY;
            }
        }
        let nodes: Vec<NodeIndex> = renumbered.iter().copied().filter(|&index| index != NOBODY).collect();
        if ties.winner.depends_on_order() && !nodes.is_sorted() {
            // Ties that were settled may now go the other way.
            return None;
        }

        let renumber = |point: &Point<P>| Point { owner: renumbered[usize::from(point.owner)], ..*point };
        let dormant = circle.reusable.dormant.iter().map(renumber).filter(|point| point.owner != NOBODY).collect();
        let (positions, owners) = (circle.positions(), cycle.owners());
        if cycle.answering.iter().all(|&node| renumbered[usize::from(node)] == node) {
            return Some(Kept { nodes, positions: positions.into(), owners: owners.into(), dormant });
        }
        let (mut kept_positions, mut kept_owners, mut length) =
            (vec![P::default(); owners.len()], vec![0; owners.len()], 0);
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
struct Merge<'a, P> {
    nodes: &'a Nodes,
    ties: Ties,
    up: Vec<bool>,
    positions: Vec<P>,
    owners: Vec<NodeIndex>,
    dormant: Vec<Point<P>>,
}

impl<'a, P: Position> Merge<'a, P> {
    /// Merges sorted points into a circle, copying the stretches between them whole.
    fn run(nodes: &'a Nodes, ties: Ties, positions: &[P], owners: &[NodeIndex], incoming: &[Point<P>]) -> Self {
        // The spare room is for the circle's padding.
        let capacity = positions.len() + incoming.len() + 16;
        let mut merge = Merge {
            nodes,
            ties,
            up: nodes.values().map(|node| node.is_up()).collect(),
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

    fn copy(&mut self, positions: &[P], owners: &[NodeIndex]) {
        self.positions.extend_from_slice(positions);
        self.owners.extend_from_slice(owners);
    }

    fn settle_tie(&mut self, position: P, contenders: &mut [NodeIndex]) {
        let ties = self.ties;
        contenders.sort_unstable_by(|&a, &b| ties.winner.compare(self.nodes, a, b));
        for (rank, &owner) in contenders.iter().enumerate() {
            self.place(Point { position, owner }, rank == 0 || ties.loser == Loser::Follows);
        }
    }

    #[inline]
    fn place(&mut self, point: Point<P>, visible: bool) {
        if visible && self.up[usize::from(point.owner)] {
            self.positions.push(point.position);
            self.owners.push(point.owner);
        } else {
            self.dormant.push(point);
        }
    }
}
