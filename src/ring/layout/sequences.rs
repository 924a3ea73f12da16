//! Layouts that work out each key's sequence of nodes for that key: by scores, by probes, or from a remainder.

use std::fmt::Debug;
use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;

use super::Layout;
use crate::ring::algorithm::Arranger;
use crate::ring::{Definition, Node, NodeIndex, Ring};

/// Takes the nodes of a sequence in turn, and breaks once it has had enough.
pub type Visit<'a> = &'a mut dyn FnMut(NodeIndex) -> ControlFlow<()>;

/// One ring under such an algorithm. It is asked only if some node can answer.
///
/// `key` is the part that is hashed, and `position` is its hash.
pub trait Sequencer: Debug + Send + Sync {
    /// Visits nodes that are up, perhaps repeatedly, until it has named all that can answer.
    fn sequence(&self, key: &[u8], position: u64, visit: Visit) -> ControlFlow<()>;

    /// The first of the sequence, where there is a quicker way to it.
    fn quick_owner(&self, _key: &[u8], _position: u64) -> Option<NodeIndex> {
        None
    }

    /// Roughly the nanoseconds that finding an owner takes, and that each further step does.
    fn cost(&self) -> (usize, usize);

    /// If the owner depends on the position alone: how many positions differ, and each at which the owner may change.
    fn cuts(&self) -> Option<(u64, Vec<u64>)> {
        None
    }

    /// The owners of many keys, if their positions decide them and there is a quicker way than one by one.
    fn owners_by_position(&self, _positions: &[u64]) -> Option<Vec<NodeIndex>> {
        None
    }
}

#[derive(Debug)]
pub struct Sequences {
    pub(in crate::ring) sequencer: Arc<dyn Sequencer>,
    pub(super) answering: Vec<NodeIndex>,
    pub(in crate::ring) zone_of_node: Vec<u16>,
    pub(in crate::ring) zones: Vec<Zone>,
    total_weight: f64,
}

/// The answering nodes of one zone.
#[derive(Debug)]
pub struct Zone {
    size: usize,
    lightest: f64,
}

impl Sequences {
    pub(super) fn build(arranger: &dyn Arranger, definition: &Definition, previous: Option<&Ring>) -> Sequences {
        let sequencer = match previous.filter(|ring| arrange_alike(ring.laid_out(), definition)).map(Ring::layout) {
            Some(Layout::Sequences(kept)) => kept.sequencer.clone(),
            _ => arranger.arrange(&definition.nodes).into(),
        };
        let (nodes, answers) = (&definition.nodes, definition.answering());
        let answering = Vec::from_iter((0..).zip(answers).filter_map(|(node, answers)| answers.then_some(node)));
        let (mut zones, mut numbers, mut zone_of_node) = (Vec::new(), HashMap::default(), vec![0; nodes.len()]);
        let mut total_weight = 0.0;
        for index in answering.iter().map(|&node: &NodeIndex| usize::from(node)) {
            let node = &nodes[index];
            let number = *numbers.entry(node.zone.as_deref()).or_insert_with(|| {
                zones.push(Zone { size: 0, lightest: node.weight });
                zones.len() - 1
            });
            zones[number] = Zone { size: zones[number].size + 1, lightest: zones[number].lightest.min(node.weight) };
            (zone_of_node[index], total_weight) = (number as u16, total_weight + node.weight);
        }
        Sequences { sequencer, answering, zone_of_node, zones, total_weight }
    }

    #[inline]
    pub fn owner(&self, key: &[u8], position: u64) -> Option<NodeIndex> {
        self.answering.first()?;
        self.sequencer.quick_owner(key, position).or_else(|| self.find(key, position, |_| true))
    }

    pub fn owners_by_position(&self, positions: &[u64]) -> Option<Vec<NodeIndex>> {
        self.sequencer.owners_by_position(positions)
    }

    /// The first node of a key's sequence that is wanted. There must be a node that can answer.
    pub fn find(&self, key: &[u8], position: u64, mut is_wanted: impl FnMut(NodeIndex) -> bool) -> Option<NodeIndex> {
        let mut found = None;
        _ = self.sequencer.sequence(key, position, &mut |node| {
            found = is_wanted(node).then_some(node);
            found.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
        });
        found
    }

    /// A list takes a node from each zone in each round. These are how many whole rounds a list of this
    /// length has before its last, and how many nodes they give.
    pub(in crate::ring) fn whole_rounds(&self, length: usize) -> (usize, usize) {
        let (mut rounds, mut given) = (0, 0);
        loop {
            let more = self.zones.iter().filter(|zone| zone.size > rounds).count();
            if more == 0 || given + more >= length {
                return (rounds, given);
            }
            (rounds, given) = (rounds + 1, given + more);
        }
    }

    /// Roughly the nanoseconds that a list takes. It must wait for its least likely node.
    pub fn cost_of_list(&self, length: usize) -> usize {
        let (owner, step) = self.sequencer.cost();
        if length <= 1 {
            return owner;
        }
        let (rounds, _) = self.whole_rounds(length);
        let left = |zone: &Zone| zone.lightest * zone.size.saturating_sub(rounds).max(1) as f64;
        let rarity = self.total_weight / self.zones.iter().map(left).fold(f64::MAX, f64::min);
        (2 * owner).saturating_add(step.saturating_mul(length.saturating_add((4.0 * rarity) as usize)))
    }
}

/// Whether they differ only in what no arranger reads, such as labels, addresses and zones.
fn arrange_alike(a: &Definition, b: &Definition) -> bool {
    fn read(node: &Arc<Node>) -> (&str, f64, bool) {
        (&node.id, node.weight, node.is_up())
    }
    a.placement == b.placement && a.nodes.values().map(read).eq(b.nodes.values().map(read))
}

/// Visits nodes by falling score. Of equal scores the earlier wins.
pub fn by_score(scores: impl Iterator<Item = u64>, nodes: &[NodeIndex], visit: Visit) -> ControlFlow<()> {
    // A heap puts in order only as many as are asked for.
    let mut heap: std::collections::BinaryHeap<_> = scores.zip((0..nodes.len()).map(std::cmp::Reverse)).collect();
    std::iter::from_fn(|| heap.pop()).try_for_each(|(_, number)| visit(nodes[number.0]))
}

/// The items from `start` on, wrapping, for one lap.
pub fn onward<T>(items: &[T], start: usize) -> impl Iterator<Item = &T> {
    let (behind, ahead) = items.split_at(start);
    ahead.iter().chain(behind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_built_again_only_if_the_change_bears_on_it() {
        let ring = Ring::new("maglev", ["a", "b"]).unwrap();
        let is_kept_after = |change: fn(&mut Node)| {
            let mut next = ring.definition.clone();
            change(Arc::make_mut(&mut next.nodes[0]));
            match (&ring.layout, Ring::build(next, Some(&ring)).layout) {
                (Layout::Sequences(old), Layout::Sequences(new)) => Arc::ptr_eq(&old.sequencer, &new.sequencer),
                _ => unreachable!(),
            }
        };
        assert!(is_kept_after(|node| _ = node.meta.insert("rack".into(), "4".into())));
        assert!(is_kept_after(|node| node.zone = Some("east".into())));
        assert!(!is_kept_after(|node| node.weight = 2.0));
        assert!(!is_kept_after(|node| node.down = true));
    }
}
