//! A `balanced` ring's slots, in a form that a file can carry.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Problem, Result};
use crate::ring::{Definition, MAX_NODES, NOBODY, NodeIndex};
use crate::rules::TableSpec;

/// Which node holds each slot of a `balanced` ring, as `ringway export` writes it. A new ring starts from it. So does one
/// that exists, if the table fits its nodes and weights; that needs `remap=true` if it moves more keys than the change would.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub nodes: Vec<String>,
    /// In base64, each slot's index into `nodes`, lowest bit first, in the fewest bits that hold every index.
    pub owners: String,
}

impl Table {
    /// `None` if the ring has no table, or no node has a slot.
    pub fn of(ring: &Definition) -> Option<Table> {
        let (owners, bits) = (&ring.table.owners, bits_for(ring.nodes.len()));
        owners.first().filter(|_| !owners.contains(&NOBODY))?;
        let mut packed = vec![0u8; (owners.len() * bits).div_ceil(8)];
        for at in 0..owners.len() * bits {
            packed[at / 8] |= ((owners[at / bits] >> (at % bits) & 1) as u8) << (at % 8);
        }
        Some(Table {
            nodes: ring.nodes.keys().map(ToString::to_string).collect(),
            owners: BASE64_STANDARD.encode(packed),
        })
    }

    pub(super) fn into_spec(self) -> Result<TableSpec> {
        let damaged = || {
            Problem::invalid("table: it is not as `ringway export` wrote it; export the ring again, or leave it out")
        };
        let packed = BASE64_STANDARD.decode(&self.owners).map_err(|_| damaged())?;
        let (bits, count) = (bits_for(self.nodes.len().min(MAX_NODES)), self.nodes.len());
        let bit = |at: usize| NodeIndex::from(packed[at / 8] >> (at % 8) & 1);
        let owner = |slot: usize| (0..bits).map(|place| bit(slot * bits + place) << place).sum();
        let owners: Arc<[NodeIndex]> = (0..packed.len() * 8 / bits).map(owner).collect();
        let nodes = indexmap::IndexSet::from_iter(self.nodes);
        match nodes.len() == count && count <= MAX_NODES && owners.iter().all(|&owner| usize::from(owner) < count) {
            true => Ok(TableSpec { nodes, owners }),
            false => Err(damaged()),
        }
    }
}

fn bits_for(nodes: usize) -> usize {
    nodes.max(2).next_power_of_two().ilog2() as usize
}
