//! A score for each node and key, as in rendezvous hashing. A lookup costs a step for each node.

use std::cmp::Reverse;
use std::fmt;

use crate::ring::algorithm::Scorer;
use crate::ring::{Definition, NOBODY, NodeIndex};

/// Appends each node's score for a key.
pub type ScoreKey = dyn Fn(&[u8], &mut Vec<u64>) + Send + Sync;

pub struct Scores {
    /// In order of id, which settles ties.
    pub(super) answering: Vec<NodeIndex>,
    score_key: Box<ScoreKey>,
}

impl Scores {
    pub(super) fn new(scorer: &dyn Scorer, definition: &Definition) -> Scores {
        let nodes = (0..NOBODY).zip(definition.nodes.values());
        let mut up: Vec<_> = nodes.filter(|(_, node)| node.is_up() && node.weight > 0.0).collect();
        up.sort_unstable_by_key(|(_, node)| &node.id);
        let (answering, nodes): (_, Vec<_>) = up.into_iter().map(|(index, node)| (index, &**node)).unzip();
        Scores { answering, score_key: scorer.prepare(&nodes) }
    }

    pub fn best(&self, key: &[u8]) -> Option<NodeIndex> {
        self.ranks(key).min().map(|(_, number)| self.answering[number])
    }

    /// Every answering node, the best first.
    pub fn sequence(&self, key: &[u8]) -> impl Iterator<Item = NodeIndex> {
        // A heap puts in order only as many as are asked for.
        let mut heap: std::collections::BinaryHeap<_> = self.ranks(key).map(Reverse).collect();
        std::iter::from_fn(move || heap.pop()).map(|Reverse((_, number))| self.answering[number])
    }

    /// The least is the best.
    fn ranks(&self, key: &[u8]) -> impl Iterator<Item = (Reverse<u64>, usize)> + use<> {
        let mut scores = Vec::with_capacity(self.answering.len());
        (self.score_key)(key, &mut scores);
        scores.into_iter().map(Reverse).zip(0..self.answering.len())
    }
}

impl fmt::Debug for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scores").field("answering", &self.answering).finish_non_exhaustive()
    }
}
