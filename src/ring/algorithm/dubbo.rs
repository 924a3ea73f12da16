//! Apache Dubbo's `ConsistentHashLoadBalance`.

use super::labels::Labels;
use super::{Loser, Recipe, Ties, Winner, require_no_weight};
use crate::ring::error::require;
use crate::ring::{Error, Node, Placement, Quoted};

pub struct Dubbo;

impl Recipe for Dubbo {
    fn name(&self) -> &'static str {
        "dubbo"
    }

    fn defaults(&self) -> Placement {
        Placement { points: Some(160), arguments: Some(vec![0]), ..Placement::default() }
    }

    fn check_settings(&self, placement: &Placement) -> Result<(), Error> {
        let points = placement.points();
        require!(points >= 4, "dubbo makes points in fours, so points {points} must be at least 4");
        Ok(())
    }

    fn check_node(&self, node: &Node) -> Result<(), Error> {
        require!(
            !node.id.contains("://"),
            "node id {} is a URL, but Dubbo hashes only host:port; use that as the id, and the URL as the address",
            Quoted(&node.id)
        );
        require_no_weight(self, node)
    }

    fn ties(&self) -> Ties {
        Ties { winner: Winner::LaterNode, loser: Loser::Hidden }
    }

    fn point_count(&self, placement: &Placement, _: f64) -> u64 {
        u64::from(placement.points() / 4 * 4)
    }

    fn points(&self, _: &Placement, id: &str, count: u64) -> Vec<u32> {
        Labels { before: id, after: "", count: count / 4 }.md5_words()
    }
}
