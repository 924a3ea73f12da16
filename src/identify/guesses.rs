//! The rings that software in common use would make of a list of servers.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use crate::files::rings;
use crate::files::servers::Server;
use crate::ring::algorithm::Weights;
use crate::ring::{Accepts, Algorithm, HashTag, PlacementSpec, Ring, Setting};
use crate::rules::{NodeFields, NodeSpec, RingSpec};
use crate::wire::{self, RingInput};

/// Numbers in common use besides the defaults.
const USUAL: [(&str, &str, &[u32]); 5] = [
    ("ketama", "points", &[156]),
    ("dubbo", "points", &[320]),
    ("flexihash", "points", &[1]),
    ("groupcache", "points", &[3, 100, 160]),
    ("envoy", "max_ring_size", &[4096]),
];
const TAGS: [HashTag; 2] = [HashTag { open: b'{', close: b'}' }, HashTag { open: b'$', close: b'$' }];

/// The id that a server is hashed by, given its place in the list.
type Spelling = fn(&Server, usize) -> String;

const SPELLINGS: [Spelling; 11] = [
    |server, _| server.id().to_owned(),
    |server, _| server.address.clone(),
    |server, _| server.authority().to_owned(),
    |server, _| with_port(server, "11211").replace(['[', ']'], ""),
    |server, _| with_port(server, "80"),
    |server, _| server.name.clone().unwrap_or_else(|| server.authority().trim_end_matches(":11211").to_owned()),
    |server, _| server.host_and_port().0.to_owned(),
    |server, _| format!("{}/{}", server.name.as_deref().unwrap_or_default(), server.authority()),
    |server, _| format!("http://{}", server.authority()),
    |server, index| server.number.clone().unwrap_or_else(|| (index + 1).to_string()),
    |_, index| index.to_string(),
];

/// One way to make a ring of any list of servers. It holds no nodes, as there are thousands of guesses.
pub struct Guess {
    placement: PlacementSpec,
    spelling: Spelling,
    weighting: Weighting,
}

#[derive(Clone, Copy, PartialEq)]
enum Weighting {
    AsGiven,
    Ignored,
    /// uhashring and hashring share out 40 digests a node. That is `ketama` with `points` 4.
    Relative,
}

/// The likelier come first. Many will not suit the servers.
pub fn guesses(algorithms: &[&Algorithm], servers: &[Server], keys: &[Cow<[u8]>]) -> Vec<Guess> {
    let tags = TAGS.into_iter().filter(|tag| keys.iter().any(|key| tag.select(key) != &**key));
    let tags = Vec::from_iter([Value::Null].into_iter().chain(tags.map(|tag| tag.to_string().into())));
    let mut seen = foldhash::HashSet::default();
    let spellings = Vec::from_iter(SPELLINGS.into_iter().filter(|&spelling| seen.insert(ids(spelling, servers))));

    let mut guesses = Vec::new();
    for algorithm in algorithms {
        for weighting in weightings(algorithm, servers) {
            let mut rings = vary(&[Map::from_iter([("algorithm".into(), algorithm.name.into())])], "hash_tag", &tags);
            for setting in algorithm.settings {
                let is_fixed = weighting == Weighting::Relative && setting.name == "points";
                let values = if is_fixed { vec![4.into()] } else { usual_values(algorithm, setting) };
                rings = vary(&rings, setting.name, &values);
            }
            let placements = Vec::from_iter(rings.into_iter().filter_map(placement_of));
            for &spelling in &spellings {
                guesses.extend(placements.iter().cloned().map(|placement| Guess { placement, spelling, weighting }));
            }
        }
    }
    guesses
}

impl Guess {
    /// `None` if the algorithm refuses these servers.
    pub fn ring(&self, servers: &[Server]) -> Option<Ring> {
        let (digests, total) = (40.0 * servers.len() as f64, servers.iter().map(Server::weight).sum::<f64>());
        let node = |(server, id): (&Server, String)| {
            let weight = match self.weighting {
                Weighting::AsGiven => server.weight(),
                Weighting::Ignored => 1.0,
                Weighting::Relative => (digests * server.weight() / total).floor(),
            };
            let (address, weight, down) = (Some(server.address.clone()), Some(weight), Some(server.is_down()));
            NodeSpec { id, fields: Some(NodeFields { address, weight, down, ..NodeFields::default() }) }
        };
        let nodes = Some(servers.iter().zip(ids(self.spelling, servers)).map(node).collect());
        let spec = RingSpec { placement: self.placement.clone(), nodes, ..RingSpec::default() };
        Some(Ring::build(rings::define_spec(spec).ok()?, None))
    }
}

fn ids(spelling: Spelling, servers: &[Server]) -> Vec<String> {
    servers.iter().zip(0..).map(|(server, index)| spelling(server, index)).collect()
}

fn with_port(server: &Server, default: &str) -> String {
    let (host, port) = server.host_and_port();
    format!("{host}:{}", port.unwrap_or(default))
}

fn placement_of(ring: Map<String, Value>) -> Option<PlacementSpec> {
    Some(wire::parse_value::<RingInput>(ring.into()).ok()?.into_spec_of("guess").ok()?.placement)
}

/// Every ring with every value.
fn vary(rings: &[Map<String, Value>], field: &str, values: &[Value]) -> Vec<Map<String, Value>> {
    let with = |ring: &Map<_, _>, value: &Value| {
        let mut ring = ring.clone();
        ring.insert(field.to_owned(), value.clone());
        ring
    };
    values.iter().flat_map(|value| rings.iter().map(move |ring| with(ring, value))).collect()
}

fn usual_values(algorithm: &Algorithm, setting: &Setting) -> Vec<Value> {
    let numbers =
        USUAL.iter().filter(|usual| (usual.0, usual.1) == (algorithm.name, setting.name)).flat_map(|usual| usual.2);
    match setting.accepts {
        Accepts::OneOf(names) => names.iter().map(|&name| name.into()).collect(),
        Accepts::Flag { default } => vec![default.into(), (!default).into()],
        _ => [json!(setting.default())].into_iter().chain(numbers.map(|&number| number.into())).collect(),
    }
}

fn weightings(algorithm: &Algorithm, servers: &[Server]) -> Vec<Weighting> {
    match algorithm.name {
        _ if servers.iter().all(|server| server.weight() == 1.0) => vec![Weighting::AsGiven],
        _ if algorithm.weights == Weights::None => vec![Weighting::Ignored],
        "ketama" => vec![Weighting::AsGiven, Weighting::Ignored, Weighting::Relative],
        _ => vec![Weighting::AsGiven, Weighting::Ignored],
    }
}
