//! Lists of distinct nodes: the start of a key's sequence, spread over zones where there are any.

use super::layout::{Layout, Place, Sequences, Tracks};
use super::{NodeIndex, Ring, State};

/// Makes lists of one length, reusing its buffers from key to key.
pub struct Lister<'a> {
    ring: &'a Ring,
    length: usize,
    /// How many answers are wanted, or `None` for a list of holders. They differ only while a data ring has nodes out.
    answers: Option<usize>,
    list: Vec<NodeIndex>,
    seen: Seen,
    /// The zones that have given a node in this round.
    served: Seen,
    cursors: Vec<Cursor>,
    /// For a layout of sequences: [`Sequences::whole_rounds`], and the nodes met so far, in all and in each zone.
    whole_rounds: (usize, usize),
    met: Vec<(u16, NodeIndex)>,
    met_in_zone: Vec<u16>,
}

/// How far one track has got in giving nodes to a list.
struct Cursor {
    track: usize,
    /// An index into the track's points.
    at: usize,
    nodes_left: usize,
    /// The node at the cursor, and how many of the cycle's points lie between the key and it.
    node: NodeIndex,
    distance: usize,
}

impl<'a> Lister<'a> {
    pub(super) fn of_answers(ring: &'a Ring, n: usize) -> Lister<'a> {
        Lister::new(ring, n, Some(n))
    }

    pub(super) fn of_holders(ring: &'a Ring) -> Lister<'a> {
        Lister::new(ring, ring.definition.copies as usize, None)
    }

    fn new(ring: &'a Ring, n: usize, answers: Option<usize>) -> Lister<'a> {
        let length = ring.length_to_walk(n);
        let has_tracks = ring.layout.cycle().is_some_and(|cycle| cycle.tracks.is_some());
        let empty = |needed: bool| Seen(vec![0; if needed { ring.definition.nodes.len().div_ceil(64) } else { 0 }]);
        let (seen, served) = (empty(true), empty(has_tracks));
        let (whole_rounds, met_in_zone) = match &ring.layout {
            Layout::Sequences(sequences) => (sequences.whole_rounds(length), vec![0; sequences.zones.len()]),
            Layout::Cycle(_) => Default::default(),
        };
        let (list, cursors, met) = (Vec::with_capacity(length), Vec::new(), Vec::new());
        Lister { ring, length, answers, list, seen, served, cursors, whole_rounds, met, met_in_zone }
    }

    /// How many nodes each list holds, before a data ring takes out those that are not up.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The nodes for a key, its owner first.
    pub fn list(&mut self, place: Place) -> &[NodeIndex] {
        match &self.ring.layout {
            Layout::Cycle(cycle) => self.go_round(cycle.owners(), cycle.tracks.as_ref(), place.point as usize),
            Layout::Sequences(sequences) => self.spread_over_zones(sequences, place),
        }
        match (&self.ring.outage, self.answers) {
            (None, _) => {}
            (Some(outage), None) => self.list.retain(|&node| outage.state(node) != State::Down),
            (Some(outage), Some(n)) => {
                outage.keep_answers(&mut self.list);
                self.list.truncate(n);
            }
        }
        &self.list
    }

    /// The same, for a caller with only one key.
    pub fn into_list(mut self, place: Place) -> Vec<NodeIndex> {
        self.list(place);
        self.list
    }

    /// The rule itself, for any sequence: sort it by how many nodes of the same zone came before.
    fn spread_over_zones(&mut self, sequences: &Sequences, place: Place) {
        self.list.clear();
        if self.length <= 1 {
            return self.list.extend(sequences.owner(place.key, place.position).filter(|_| self.length == 1));
        }
        // No later node can come ahead once the whole rounds are complete, and the last has all that it needs.
        let (rounds, mut early_wanted) = self.whole_rounds;
        let mut last_wanted = self.length - early_wanted;
        sequences.find(place.key, place.position, |node| {
            if self.seen.insert(node) {
                let earlier_in_zone = &mut self.met_in_zone[usize::from(sequences.zone_of_node[usize::from(node)])];
                self.met.push((*earlier_in_zone, node));
                early_wanted -= usize::from(usize::from(*earlier_in_zone) < rounds);
                last_wanted = last_wanted.saturating_sub((usize::from(*earlier_in_zone) == rounds).into());
                *earlier_in_zone += 1;
            }
            early_wanted + last_wanted == 0
        });
        self.seen.clear(self.met.iter().map(|&(_, node)| node));
        self.met
            .iter()
            .for_each(|&(_, node)| self.met_in_zone[usize::from(sequences.zone_of_node[usize::from(node)])] = 0);
        self.met.sort_by_key(|&(earlier_in_zone, _)| earlier_in_zone);
        self.list.extend(self.met.drain(..).map(|(_, node)| node).take(self.length));
    }

    /// The same list from a cycle, without going all the way round.
    #[inline]
    fn go_round(&mut self, owners: &[NodeIndex], tracks: Option<&Tracks>, start: usize) {
        let Some(tracks) = tracks else { return self.walk(owners, start, usize::MAX, |node| node) };
        // A short walk nearly always does. It is given about as long as asking each track would take.
        let steps = 16 * (tracks.tracks.len() + self.length);
        match tracks.zone_count {
            1 => self.walk(owners, start, steps, |node| node),
            zones if zones >= self.length => self.walk(owners, start, steps, |node| tracks.zone_of(node)),
            _ => self.list.clear(),
        }
        if self.list.len() < self.length {
            self.take_turns(owners, start, tracks);
        }
    }

    /// Lists the first node of each group that the walk meets within `steps` points.
    #[inline]
    fn walk(&mut self, owners: &[NodeIndex], start: usize, steps: usize, group_of: impl Fn(NodeIndex) -> u16) {
        self.list.clear();
        let (behind, ahead) = owners.split_at(start);
        for &node in ahead.iter().chain(behind).take(steps) {
            if self.list.len() == self.length {
                break;
            }
            if self.seen.insert(group_of(node)) {
                self.list.push(node);
            }
        }
        self.seen.clear(self.list.iter().map(|&node| group_of(node)));
    }

    /// In each round, every zone that has a node left gives its next one, nearest first.
    fn take_turns(&mut self, owners: &[NodeIndex], start: usize, tracks: &Tracks) {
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
            self.served.clear(self.list[round..].iter().map(|&node| tracks.zone_of(node)));
            self.cursors.retain(|cursor| cursor.nodes_left > 0);
        }
        self.seen.clear(self.list.iter().copied());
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

    /// Empties the set, given all that it holds. That is quicker than zeroing every word.
    #[inline]
    fn clear(&mut self, members: impl Iterator<Item = u16>) {
        members.for_each(|number| self.0[usize::from(number / 64)] = 0);
    }
}
