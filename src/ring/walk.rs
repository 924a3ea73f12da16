//! Lists of distinct nodes: the walk round the circle, spread over zones where there are any.

use indexmap::IndexSet;

use super::{Circle, Definition, NodeIndex, Ring};

/// The circle split into tracks, each with the nodes of one zone that are of like size. A list
/// can then jump to a tiny zone or a tiny node, where a walk would take most of a lap to meet it.
#[derive(Debug)]
pub(super) struct Tracks {
    zone_of_node: Vec<u16>,
    zone_count: usize,
    tracks: Vec<Track>,
}

#[derive(Clone, Debug, Default)]
struct Track {
    node_count: usize,
    /// Ascending indexes into the circle.
    points: Vec<u32>,
}

impl Tracks {
    /// Takes how many points of the circle each node has. `None` if there would be only one track.
    pub fn of(definition: &Definition, circle: &Circle, point_counts: &[u64]) -> Option<Tracks> {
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
        for (point, &owner) in circle.owners().iter().enumerate() {
            tracks[track_of_node[usize::from(owner)]].points.push(point as u32);
        }
        tracks.iter_mut().for_each(|track| track.points.shrink_to_fit());
        Some(Tracks { zone_of_node, zone_count: zones.len(), tracks })
    }

    #[inline]
    fn zone_of(&self, node: NodeIndex) -> u16 {
        self.zone_of_node[usize::from(node)]
    }
}

/// Makes lists of one length, reusing its buffers from key to key.
pub struct Lister<'a> {
    ring: &'a Ring,
    length: usize,
    list: Vec<NodeIndex>,
    seen: Seen,
    /// The zones that have given a node in this round.
    served: Seen,
    cursors: Vec<Cursor>,
}

/// How far one track has got in giving nodes to a list.
struct Cursor {
    track: usize,
    /// An index into the track's points.
    at: usize,
    nodes_left: usize,
    /// The node at the cursor, and how many of the circle's points lie between the key and it.
    node: NodeIndex,
    distance: usize,
}

impl<'a> Lister<'a> {
    pub(super) fn new(ring: &'a Ring, n: usize) -> Lister<'a> {
        let length = n.min(ring.answering.len());
        let empty = |needed: bool| Seen(vec![0; if needed { ring.definition.nodes.len().div_ceil(64) } else { 0 }]);
        let (seen, served) = (empty(true), empty(ring.tracks.is_some()));
        Lister { ring, length, list: Vec::with_capacity(length), seen, served, cursors: Vec::new() }
    }

    /// How many nodes each list holds.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The nodes for a key at `position`, its owner first.
    pub fn list(&mut self, position: u32) -> &[NodeIndex] {
        let start = self.ring.circle.start(position);
        let Some(tracks) = &self.ring.tracks else {
            self.walk(start, usize::MAX, |node| node);
            return &self.list;
        };
        // A short walk nearly always does. It is given about as long as asking each track would take.
        let steps = 16 * (tracks.tracks.len() + self.length);
        match tracks.zone_count {
            1 => self.walk(start, steps, |node| node),
            zones if zones >= self.length => self.walk(start, steps, |node| tracks.zone_of(node)),
            _ => self.list.clear(),
        }
        if self.list.len() < self.length {
            self.take_turns(start, tracks);
        }
        &self.list
    }

    /// Lists the first node of each group that the walk meets within `steps` points.
    #[inline]
    fn walk(&mut self, start: usize, steps: usize, group_of: impl Fn(NodeIndex) -> u16) {
        self.list.clear();
        let (behind, ahead) = self.ring.circle.owners().split_at(start);
        for &node in ahead.iter().chain(behind).take(steps) {
            if self.list.len() == self.length {
                break;
            }
            if self.seen.insert(group_of(node)) {
                self.list.push(node);
            }
        }
        self.list.iter().for_each(|&node| self.seen.forget_around(group_of(node)));
    }

    /// In each round, every zone that has a node left gives its next one, nearest first.
    fn take_turns(&mut self, start: usize, tracks: &Tracks) {
        let owners = self.ring.circle.owners();
        self.list.clear();
        self.cursors.clear();
        self.cursors.extend(tracks.tracks.iter().enumerate().map(|(number, track)| Cursor {
            track: number,
            at: track.points.partition_point(|&point| (point as usize) < start),
            nodes_left: track.node_count,
            node: 0,
            distance: 0,
        }));
        while self.list.len() < self.length {
            for cursor in &mut self.cursors {
                cursor.advance(&tracks.tracks[cursor.track].points, owners, start, &self.seen);
            }
            self.cursors.sort_unstable_by_key(|cursor| cursor.distance);
            let round = self.list.len();
            for cursor in &mut self.cursors {
                if self.list.len() < self.length && self.served.insert(tracks.zone_of(cursor.node)) {
                    self.seen.insert(cursor.node);
                    self.list.push(cursor.node);
                    cursor.nodes_left -= 1;
                }
            }
            self.list[round..].iter().for_each(|&node| self.served.forget_around(tracks.zone_of(node)));
            self.cursors.retain(|cursor| cursor.nodes_left > 0);
        }
        self.list.iter().for_each(|&node| self.seen.forget_around(node));
    }
}

impl Cursor {
    /// Moves on to the track's next node that is not listed. There is one while `nodes_left` says so.
    #[inline]
    fn advance(&mut self, points: &[u32], owners: &[NodeIndex], start: usize, listed: &Seen) {
        let point = loop {
            match points.get(self.at) {
                None => self.at = 0,
                Some(&point) if listed.contains(owners[point as usize]) => self.at += 1,
                Some(&point) => break point as usize,
            }
        };
        self.node = owners[point];
        self.distance = if point < start { point + owners.len() - start } else { point - start };
    }
}

/// A set of node or zone numbers. It is empty between lists.
struct Seen(Vec<u64>);

impl Seen {
    #[inline]
    fn contains(&self, number: u16) -> bool {
        self.0[usize::from(number / 64)] & 1 << (number % 64) != 0
    }

    #[inline]
    fn insert(&mut self, number: u16) -> bool {
        let is_new = !self.contains(number);
        self.0[usize::from(number / 64)] |= 1 << (number % 64);
        is_new
    }

    #[inline]
    fn forget_around(&mut self, number: u16) {
        self.0[usize::from(number / 64)] = 0;
    }
}
