//! The rings that software in common use would make of a list of servers.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::servers::Server;
use crate::ring::algorithm::Weights;
use crate::ring::{Accepts, Algorithm, HashTag, Setting};

/// Numbers in common use besides the defaults.
const USUAL: [(&str, &str, &[u32]); 5] = [
    ("ketama", "points", &[156]),
    ("dubbo", "points", &[320]),
    ("flexihash", "points", &[1]),
    ("groupcache", "points", &[3, 100, 160]),
    ("envoy", "max_ring_size", &[4096]),
];
const TAGS: [HashTag; 2] = [HashTag { open: b'{', close: b'}' }, HashTag { open: b'$', close: b'$' }];

/// Each as in a ring file, with the servers in their order. The likelier come first. Many will not be valid.
pub fn guesses(servers: &[Server], keys: &[&[u8]]) -> Vec<Value> {
    let tags =
        TAGS.into_iter().filter(|tag| keys.iter().any(|key| tag.select(key) != *key)).map(|tag| Some(tag.to_string()));
    let (tags, spellings) = (Vec::from_iter([None].into_iter().chain(tags)), spellings(servers));
    let mut guesses = Vec::new();
    // No other software has `balanced`.
    for algorithm in Algorithm::ALL.iter().filter(|algorithm| algorithm.name != "balanced") {
        let mut rings = Vec::from_iter(tags.iter().map(|tag| json!({"algorithm": algorithm.name, "hash_tag": tag})));
        for setting in algorithm.settings {
            rings = vary(&rings, setting.name, &usual_values(algorithm, setting));
        }
        for (points, weights) in weightings(algorithm, servers) {
            let node = |((server, id), weight): ((&Server, &String), &f64)| json!({"id": id, "address": server.address, "weight": weight, "state": server.is_down.then_some("down")});
            let lists =
                Vec::from_iter(spellings.iter().map(|ids| servers.iter().zip(ids).zip(&weights).map(node).collect()));
            let rings =
                points.map_or_else(|| rings.clone(), |points| vary(&rings[..tags.len()], "points", &[points.into()]));
            guesses.extend(vary(&rings, "nodes", &lists));
        }
    }
    guesses
}

/// Every ring with every value.
fn vary(rings: &[Value], field: &str, values: &[Value]) -> Vec<Value> {
    let with = |ring: &Value, value: &Value| {
        let mut ring = ring.clone();
        ring[field] = value.clone();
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

/// The weights as given, and as some clients take them; with the `points` that go with those.
fn weightings(algorithm: &Algorithm, servers: &[Server]) -> Vec<(Option<u32>, Vec<f64>)> {
    let (given, ignored) =
        (Vec::from_iter(servers.iter().map(|server| server.weight.unwrap_or(1.0))), vec![1.0; servers.len()]);
    if given == ignored || algorithm.weights == Weights::None {
        return vec![(None, ignored)];
    }
    // uhashring and hashring share out 40 digests a node.
    let (digests, total) = (40.0 * servers.len() as f64, given.iter().sum::<f64>());
    let relative = (algorithm.name == "ketama")
        .then(|| (Some(4), given.iter().map(|weight| (digests * weight / total).floor()).collect()));
    [(None, given), (None, ignored)].into_iter().chain(relative).collect()
}

/// The lists of ids that the servers may be hashed by.
fn spellings(servers: &[Server]) -> IndexSet<Vec<String>> {
    fn with_port(server: &Server, default: &str) -> String {
        let (host, port) = server.host_and_port();
        format!("{host}:{}", port.unwrap_or(default))
    }
    let ways: [fn(&Server, usize) -> String; 11] = [
        |server, _| server.name.clone().unwrap_or_else(|| server.address.clone()),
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
    ways.iter().map(|spell| servers.iter().zip(0..).map(|(server, index)| spell(server, index)).collect()).collect()
}
