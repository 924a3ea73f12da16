//! Lists of distinct nodes: the walk round the circle, spread over zones where there are any.

use foldhash::HashMap;

use super::{Circle, Definition, NodeIndex, Ring};

/// Each zone's own points, so that a list can jump to a zone however rare it is.
#[derive(Debug)]
pub(super) struct Zones {
    zone_of_node: Vec<u16>,
    zones: Vec<Zone>,
}

#[derive(Debug, Default)]
struct Zone {
    node_count: usize,
    /// Ascending indexes into the circle.
    points: Vec<u32>,
}

impl Zones {
    pub fn of(definition: &Definition, circle: &Circle, answering: &[NodeIndex]) -> Option<Zones> {
        let name = |node: NodeIndex| definition.nodes[usize::from(node)].zone.as_deref();
        if answering.iter().all(|&node| name(node) == name(answering[0])) {
            return None;
        }
        let (mut numbers, mut zones) = (HashMap::default(), Vec::<Zone>::new());
        let mut zone_of_node = vec![0; definition.nodes.len()];
        for &node in answering {
            let number = *numbers.entry(name(node)).or_insert_with(|| {
                zones.push(Zone::default());
                zones.len() - 1
            });
            zones[number].node_count += 1;
            zone_of_node[usize::from(node)] = number as u16;
        }
        for (point, &owner) in circle.owners().iter().enumerate() {
            zones[usize::from(zone_of_node[usize::from(owner)])].points.push(point as u32);
        }
        zones.iter_mut().for_each(|zone| zone.points.shrink_to_fit());
        Some(Zones { zone_of_node, zones })
    }
}

/// Makes lists of one length, reusing its buffers from key to key.
pub struct Lister<'a> {
    ring: &'a Ring,
    length: usize,
    list: Vec<NodeIndex>,
    seen: Seen,
    cursors: Vec<Cursor>,
}

/// How far one zone has got in giving nodes to a list.
struct Cursor {
    zone: usize,
    /// An index into the zone's points.
    at: usize,
    nodes_left: usize,
    /// The number of the circle's points between the key and the point at the cursor.
    distance: usize,
}

impl<'a> Lister<'a> {
    pub(super) fn new(ring: &'a Ring, n: usize) -> Lister<'a> {
        let length = n.min(ring.answering.len());
        let seen = Seen(vec![0; ring.definition.nodes.len().div_ceil(64)]);
        Lister { ring, length, list: Vec::with_capacity(length), seen, cursors: Vec::new() }
    }

    /// How many nodes each list holds.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The nodes for a key at `position`, its owner first.
    pub fn list(&mut self, position: u32) -> &[NodeIndex] {
        let start = self.ring.circle.start(position);
        match &self.ring.zones {
            None => self.walk(start, usize::MAX, |node| node),
            Some(zones) => {
                // With a zone for every entry, a short walk nearly always finds them. It is given
                // about as long as asking each zone would take.
                let steps = if self.length <= zones.zones.len() { 16 * zones.zones.len() } else { 0 };
                self.walk(start, steps, |node| zones.zone_of_node[usize::from(node)]);
                if self.list.len() < self.length {
                    self.take_turns(start, zones);
                }
            }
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
    fn take_turns(&mut self, start: usize, zones: &Zones) {
        let owners = self.ring.circle.owners();
        self.list.clear();
        self.cursors.clear();
        self.cursors.extend(zones.zones.iter().enumerate().map(|(number, zone)| Cursor {
            zone: number,
            at: zone.points.partition_point(|&point| (point as usize) < start),
            nodes_left: zone.node_count,
            distance: 0,
        }));
        while self.list.len() < self.length {
            for cursor in &mut self.cursors {
                let points = &zones.zones[cursor.zone].points;
                let point = loop {
                    if cursor.at == points.len() {
                        cursor.at = 0;
                    }
                    let point = points[cursor.at] as usize;
                    if !self.seen.contains(owners[point]) {
                        break point;
                    }
                    cursor.at += 1;
                };
                cursor.distance = if point < start { point + owners.len() - start } else { point - start };
                cursor.nodes_left -= 1;
            }
            self.cursors.sort_unstable_by_key(|cursor| cursor.distance);
            for cursor in self.cursors.iter().take(self.length - self.list.len()) {
                let node = owners[zones.zones[cursor.zone].points[cursor.at] as usize];
                self.seen.insert(node);
                self.list.push(node);
            }
            self.cursors.retain(|cursor| cursor.nodes_left > 0);
        }
        self.list.iter().for_each(|&node| self.seen.forget_around(node));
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
