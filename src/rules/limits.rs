use super::Error;
use crate::ring::{MAX_NODES, Placement, Size};

/// How large a change may make one ring.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub nodes: u64,
    pub points: u64,
    /// The memory that all rings may take together.
    pub memory: u64,
    /// The part of `memory` that other rings hold.
    pub memory_elsewhere: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { nodes: 10_000, points: 8_000_000, memory: 512 << 20, memory_elsewhere: 0 }
    }
}

impl Limits {
    /// Refuses settings under which not even one node would fit.
    pub(super) fn admit_placement(&self, placement: &Placement) -> Result<(), Error> {
        match placement.recipe().shape().point_count(1.0) {
            points if points <= self.points => Ok(()),
            points => Err(Error::OverLimit(format!("points {points} is over the limit of {} a ring", self.points))),
        }
    }

    /// Refuses growth past a limit. A ring that is already past one may stay so, or shrink.
    pub(super) fn admit(&self, before: Size, after: Size) -> Result<(), Error> {
        let nodes = self.nodes.min(MAX_NODES as u64);
        let room = self.memory.saturating_sub(self.memory_elsewhere);
        let problem = if after.nodes > before.nodes.max(nodes) {
            format!("the ring would have {} nodes; the limit is {nodes}", after.nodes)
        } else if after.points > before.points.max(self.points) {
            format!(
                "the ring would have {} points; the limit is {}: lower `points` or the weights",
                after.points, self.points
            )
        } else if after.memory() > before.memory().max(room) {
            return Err(Error::OverMemory { needed: after.memory(), left: room, budget: self.memory });
        } else {
            return Ok(());
        };
        Err(Error::OverLimit(problem))
    }
}
