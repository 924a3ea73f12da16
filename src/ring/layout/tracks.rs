use indexmap::IndexSet;

use crate::ring::{Definition, NodeIndex};

/// A cycle split into tracks, each with the nodes of one zone that are of like size. A list
/// can then jump to a tiny zone or a tiny node, where a walk would take most of a lap to meet it.
#[derive(Debug)]
pub struct Tracks {
    zone_of_node: Vec<u16>,
    pub zone_count: usize,
    pub tracks: Vec<Track>,
}

#[derive(Clone, Debug, Default)]
pub struct Track {
    pub node_count: usize,
    /// Ascending indexes into the cycle.
    pub points: Vec<u32>,
}

impl Tracks {
    /// Takes how many points of the cycle each node has. `None` if there would be only one track.
    pub fn of(definition: &Definition, owners: &[NodeIndex], point_counts: &[u64]) -> Option<Tracks> {
        let most = point_counts.iter().copied().max()?;
        let counted = definition.nodes.values().zip(point_counts).enumerate().filter(|(_, (_, count))| **count > 0);
        // The nodes of a track are within 16 times of each other's size.
        let kinds =
            || counted.clone().map(|(index, (node, count))| (index, node.zone.as_deref(), (most / count).ilog(16)));
        let (_, first_zone, _) = kinds().next()?;
        if kinds().all(|(_, zone, size)| zone == first_zone && size == 0) {
            return None;
        }
        let (mut zones, mut numbers, mut tracks) = (IndexSet::new(), IndexSet::new(), Vec::new());
        let (mut zone_of_node, mut track_of_node) = (vec![0; point_counts.len()], vec![0; point_counts.len()]);
        for (node, zone, size) in kinds() {
            zone_of_node[node] = zones.insert_full(zone).0 as u16;
            track_of_node[node] = numbers.insert_full((zone_of_node[node], size)).0;
            tracks.resize(numbers.len(), Track::default());
            tracks[track_of_node[node]].node_count += 1;
        }
        for (point, &owner) in owners.iter().enumerate() {
            tracks[track_of_node[usize::from(owner)]].points.push(point as u32);
        }
        tracks.iter_mut().for_each(|track| track.points.shrink_to_fit());
        Some(Tracks { zone_of_node, zone_count: zones.len(), tracks })
    }

    #[inline]
    pub fn zone_of(&self, node: NodeIndex) -> u16 {
        self.zone_of_node[usize::from(node)]
    }
}
