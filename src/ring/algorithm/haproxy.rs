//! HAProxy's `hash-type consistent`, in which a key goes to the nearest point on either side.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Algorithm, Arranger, Recipe, Shape, Weights};
use crate::ring::hash::haproxy::{self as hashes, mix};
use crate::ring::layout::{Circle, Sequencer, Visit};
use crate::ring::{Accepts, Invalid, KeyHash, NodeIndex, Nodes, Quoted, Setting};

const POINTS_PER_WEIGHT: u32 = 16;

pub const HAPROXY: Algorithm = Algorithm {
    name: "haproxy",
    about: "as HAProxy",
    weights: Weights::UpTo256,
    settings: &[
        Setting {
            name: "hash",
            about: "the function in its hash-type, or source for balance source",
            accepts: Accepts::OneOf(&["sdbm", "djb2", "wt6", "crc32", "source"]),
        },
        Setting {
            name: "avalanche",
            about: "whether its hash-type has that word, or names no function",
            accepts: Accepts::Flag { default: true },
        },
        Setting {
            name: "hash_key",
            about: "its hash-key, and so what a node's id is: the server's number, its IPv4 address, or ip:port",
            accepts: Accepts::OneOf(&["id", "id-3.0", "addr", "addr-port"]),
        },
    ],
    recipe: |settings| {
        let hash = hashes::named(settings.name("hash"), settings.flag("avalanche"));
        Arc::new(Haproxy { hash, hash_key: settings.name("hash_key").to_owned() })
    },
};

#[derive(Debug)]
struct Haproxy {
    hash: KeyHash,
    hash_key: String,
}

#[derive(Debug)]
struct Nearest {
    circle: Circle<u32>,
    owners: Vec<NodeIndex>,
}

impl Haproxy {
    /// What a node's points are counted from, if its id has the right form.
    fn base(&self, id: &str) -> Option<u32> {
        fn exactly<T: std::str::FromStr + ToString>(text: &str) -> Option<T> {
            text.parse().ok().filter(|parsed: &T| parsed.to_string() == text)
        }
        let (number, ip) = (
            || exactly::<i32>(id).filter(|&id| id > 0).map(i32::cast_unsigned),
            |ip: Ipv4Addr| u32::from_le_bytes(ip.octets()),
        );
        match self.hash_key.as_str() {
            "id" => number().map(|id| id.wrapping_mul(4096)),
            "id-3.0" => number().map(mix),
            "addr" => exactly(id).map(ip).map(mix),
            _ => exactly::<SocketAddrV4>(id)
                .map(|address| mix(ip(*address.ip()).wrapping_add(mix(address.port().into())))),
        }
    }
}

impl Recipe for Haproxy {
    fn check_id(&self, id: &str) -> Result<(), Invalid> {
        let form = match self.hash_key.as_str() {
            "addr" => "the server's IPv4 address",
            "addr-port" => "the server's IPv4 address and port",
            _ => "the server's number, from 1, as HAProxy hashes neither its name nor its address",
        };
        let invalid = || Invalid(format!("node id {} must be {form}; give where it is as the address", Quoted(id)));
        self.base(id).map(drop).ok_or_else(invalid)
    }

    fn key_hash(&self) -> KeyHash {
        self.hash
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Sequences(self)
    }
}

impl Arranger for Haproxy {
    fn point_count(&self, weight: f64) -> u64 {
        u64::from(POINTS_PER_WEIGHT) * weight as u64
    }

    /// Sorting all the points at once would take three times their memory. They are cheap to make, so they are
    /// counted by their top byte, made again straight into those groups, and sorted a group at a time.
    fn arrange(&self, nodes: &Nodes) -> Box<dyn Sequencer> {
        let points = || {
            nodes.values().zip(0..).filter(|(node, _)| node.is_up()).flat_map(|(node, index): (_, NodeIndex)| {
                let (base, count) = (self.base(&node.id).unwrap_or(0), self.point_count(node.weight) as u32);
                (0..count).map(move |point| (mix(base.wrapping_add(point)), index))
            })
        };
        let (group, mut next, mut total) = (|position: u32| (position >> 24) as usize, [0; 256], 0);
        points().for_each(|(position, _)| next[group(position)] += 1);
        for count in &mut next {
            total += std::mem::replace(count, total);
        }
        let (mut positions, mut owners) = (vec![0; total], vec![0; total]);
        points().for_each(|(position, owner)| {
            let at = &mut next[group(position)];
            (positions[*at], owners[*at], *at) = (position, owner, *at + 1);
        });
        for (start, end) in [0].into_iter().chain(next).zip(next) {
            let mut sorted = Vec::from_iter((start..end).map(|at| (positions[at], owners[at])));
            radsort::sort_by_key(&mut sorted, |&(position, _)| position);
            (start..end).zip(sorted).for_each(|(at, point)| (positions[at], owners[at]) = point);
        }
        Box::new(Nearest { circle: Circle::of(positions, false), owners })
    }
}

impl Nearest {
    /// The points on each side of a position.
    #[inline]
    fn around(&self, position: u64) -> (usize, usize) {
        let upper = self.circle.start(position, &self.owners) as usize;
        (upper.checked_sub(1).unwrap_or(self.owners.len() - 1), upper)
    }

    #[inline]
    fn is_lower_nearer(&self, position: u64, lower: usize, upper: usize) -> bool {
        let (position, points) = (position as u32, self.circle.positions());
        position.wrapping_sub(points[lower]) <= points[upper].wrapping_sub(position)
    }
}

impl Sequencer for Nearest {
    fn sequence(&self, _: &[u8], position: u64, visit: Visit) -> ControlFlow<()> {
        let (count, (mut lower, mut upper)) = (self.owners.len(), self.around(position));
        (0..count).try_for_each(|_| {
            let (cursor, step) =
                if self.is_lower_nearer(position, lower, upper) { (&mut lower, count - 1) } else { (&mut upper, 1) };
            let node = self.owners[*cursor];
            *cursor = (*cursor + step) % count;
            visit(node)
        })
    }

    fn quick_owner(&self, _: &[u8], position: u64) -> Option<NodeIndex> {
        let (lower, upper) = self.around(position);
        Some(self.owners[if self.is_lower_nearer(position, lower, upper) { lower } else { upper }])
    }

    fn cost(&self) -> (usize, usize) {
        (20, 8)
    }

    /// Just past each midpoint, and just past each point, in case two share it.
    fn cuts(&self) -> Option<(u64, Vec<u64>)> {
        let points = self.circle.positions();
        let pairs = points.iter().zip(points.iter().cycle().skip(1));
        let cuts = pairs.flat_map(|(&lower, &upper)| {
            [0, upper.wrapping_sub(lower) / 2].map(|gap| lower.wrapping_add(gap).wrapping_add(1))
        });
        Some((1 << 32, cuts.map(u64::from).collect()))
    }
}
