//! Questions about "some key" of a data ring. Where the layouts cannot settle one exactly, the answer is the cautious one.

use foldhash::HashSet;

use super::stretches::Stretches;
use super::{Node, NodeIndex, Ring};

impl Ring {
    /// Whether all the nodes that placement gives some key are down.
    pub fn leaves_a_key_unheld(&self) -> bool {
        let placed = || self.layout.answering().iter().map(|&node| self.node(node));
        let down = || placed().filter(|node| node.down);
        let zones = |nodes: &mut dyn Iterator<Item = &Node>| HashSet::from_iter(nodes.map(|node| &node.zone)).len();
        // A key has this many nodes, from as many zones as it can.
        let length = self.holders().length();
        if down().count() < length || zones(&mut down()) < length.min(zones(&mut placed())) {
            return false;
        }
        let mut is_unheld = false;
        let is_exact = Stretches::of([self]).for_every_key(|[holders]| is_unheld |= holders.is_empty());
        is_unheld || !is_exact
    }

    /// Its nodes that hold some key which they do not hold in `earlier`.
    pub fn gaining_over(&self, earlier: &Ring) -> Vec<&Node> {
        let (ours, theirs) = (&self.definition, &earlier.definition);
        if ours.is_data() && ours.copies <= theirs.copies && ours.places_like(theirs) {
            return self.all_holders().filter(|node| theirs.nodes[&node.id].down).collect();
        }
        let mut gains = vec![false; ours.nodes.len()];
        let is_exact = self.for_every_key_beside(earlier, |holders, held| {
            holders.iter().filter(|node| !held.contains(node)).for_each(|&node| gains[usize::from(node)] = true);
        });
        self.holders_among(is_exact.then_some(&gains))
    }

    /// Its expired nodes that hold some key whose holders differ in `other`, and whether such a key has no other holder here.
    pub fn expired_holders_of_moves(&self, other: &Ring) -> (Vec<&Node>, bool) {
        let expired = self.all_holders().filter(|node| node.expired).count();
        if expired == 0 {
            return (Vec::new(), false);
        }
        let (mut is_affected, mut has_no_other) = (vec![false; self.definition.nodes.len()], false);
        let is_exact = self.for_every_key_beside(other, |holders, theirs| {
            if holders.len() != theirs.len() || holders.iter().any(|node| !theirs.contains(node)) {
                holders.iter().for_each(|&node| is_affected[usize::from(node)] = true);
                has_no_other |= holders.iter().all(|&node| self.node(node).expired);
            }
        });
        let mut holders = self.holders_among(is_exact.then_some(&is_affected));
        holders.retain(|node| node.expired);
        let out = self.definition.nodes.values().filter(|node| !node.is_up()).count();
        (holders, if is_exact { has_no_other } else { out >= self.holders().length() })
    }

    fn all_holders(&self) -> impl Iterator<Item = &Node> {
        self.layout.answering().iter().map(|&node| self.node(node)).filter(|node| !node.down)
    }

    /// Those that are marked, or all if there are no marks to go by.
    fn holders_among(&self, marks: Option<&Vec<bool>>) -> Vec<&Node> {
        match marks {
            Some(marks) => {
                self.definition.nodes.values().zip(marks).filter(|pair| *pair.1).map(|pair| &**pair.0).collect()
            }
            None => self.all_holders().collect(),
        }
    }

    /// Visits every key's holders here and in `other`, both as indexes into this ring. Returns false if it cannot.
    fn for_every_key_beside(&self, other: &Ring, mut visit: impl FnMut(&[NodeIndex], &[NodeIndex])) -> bool {
        let (renumbered, mut translated) = (other.definition.indexes_in(&self.definition), Vec::new());
        Stretches::of([self, other]).for_every_key(|[ours, theirs]| {
            translated.clear();
            translated.extend(theirs.iter().map(|&node| renumbered[usize::from(node)]));
            visit(ours, &translated);
        })
    }
}
