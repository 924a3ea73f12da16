//! Properties of the pure ring module, each on seeded random rings.
#![allow(clippy::unwrap_used, clippy::panic)]

mod assign;
mod balanced;
mod changes;
mod lists;
mod shares;

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ringway::ring::*;

/// Runs a property on the same cases every time.
fn check<T: Debug>(cases: u32, strategy: impl Strategy<Value = T>, property: impl Fn(T)) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(7464), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}

fn try_change(current: Option<&Definition>, change: &Change) -> Result<Option<Definition>, Error> {
    let lapsed = Default::default();
    let mut draft = Draft::new(current, Limits::default(), &lapsed);
    draft.apply(change, Scope::AllNodes)?;
    Ok(draft.finish())
}

fn create(settings: Settings, nodes: Vec<NodeSpec>) -> Ring {
    let spec = RingSpec { settings, copies: None, nodes: Some(nodes) };
    Ring::build(try_change(None, &Change::Define { spec, remap: false }).unwrap().unwrap(), None)
}

fn changed(ring: &Ring, change: &Change) -> Ring {
    let next = try_change(Some(ring.definition()), change).unwrap();
    Ring::build(next.unwrap_or_else(|| ring.definition().clone()), Some(ring))
}

fn listing(nodes: Vec<NodeSpec>) -> Change {
    Change::Define { spec: RingSpec { nodes: Some(nodes), ..RingSpec::default() }, remap: false }
}

fn using(algorithm: Algorithm) -> Settings {
    Settings { algorithm: Some(algorithm), ..Settings::default() }
}

fn weighted(id: impl Into<String>, weight: f64) -> NodeSpec {
    NodeSpec { id: id.into(), fields: Some(NodeFields { weight: Some(weight), ..NodeFields::default() }) }
}

fn equal_nodes(count: usize) -> Vec<NodeSpec> {
    (0..count).map(|i| NodeSpec::bare(format!("cache-{i}"))).collect()
}

fn keys(count: usize) -> Vec<String> {
    (0..count).map(|i| format!("key:{i}")).collect()
}

fn owner_ids<'a>(ring: &'a Ring, keys: &[String]) -> Vec<Option<&'a str>> {
    match ring.owners(keys) {
        Some(owners) => owners.into_iter().map(|owner| Some(&*ring.node(owner).id)).collect(),
        None => vec![None; keys.len()],
    }
}

fn any_settings() -> impl Strategy<Value = Settings> {
    let flexihash = |hash| Settings { hash: Some(hash), ..using(Algorithm::Flexihash) };
    let mut all: Vec<Settings> = Algorithm::ALL.map(using).into();
    all.extend([HashName::Md5, HashName::Djbx33a, HashName::Djbx33aPhp64].map(flexihash));
    all.push(Settings { hash: Some(HashName::Md5), ..using(Algorithm::Twemproxy) });
    all.push(Settings { points: Some(4), ..using(Algorithm::Ketama) });
    all.iter_mut().filter(|settings| settings.algorithm == Some(Algorithm::Balanced)).for_each(|s| s.slots = Some(512));
    prop::sample::select(all)
}

/// Ids whose points collide under one algorithm or another, so that ties are common.
const IDS: [&str; 16] = [
    "node1",
    "node11",
    "node111",
    "node2",
    "1.2.3.4:80",
    "11.2.3.4:80",
    "m",
    "m:11211",
    "m:",
    "UNIX:m",
    "n1030",
    "n789",
    "10.7.1.213:11211",
    "127.0.21.182:21889",
    "127.0.21.244:21882",
    "缓存",
];

fn any_nodes(settings: &Settings) -> impl Strategy<Value = Vec<NodeSpec>> + use<> {
    let weights = match settings.algorithm.unwrap() {
        Algorithm::Dubbo | Algorithm::Groupcache => vec![1.0],
        Algorithm::Libmemcached | Algorithm::Twemproxy | Algorithm::Nginx => vec![1.0, 1.0, 1.0, 2.0, 7.0],
        _ => vec![1.0, 1.0, 1.0, 0.0, 0.01, 0.1, 0.5, 3.0, 12.0],
    };
    let fields = (prop::sample::select(weights), prop::bool::weighted(0.2), 0..60usize);
    let ids = prop::sample::subsequence(IDS.to_vec(), 0..=IDS.len());
    let ids = prop_oneof![ids.clone(), ids.prop_shuffle()];
    (ids, prop::collection::vec(fields, IDS.len()), 1..7usize).prop_map(|(ids, fields, zones)| {
        let node = |(id, (weight, down, zone)): (&str, (f64, bool, usize))| {
            let zone = (zone % zones > 0).then(|| format!("zone-{}", zone % zones));
            let fields = NodeFields { weight: Some(weight), down: Some(down), zone, ..NodeFields::default() };
            NodeSpec { id: id.to_owned(), fields: Some(fields) }
        };
        ids.into_iter().zip(fields).map(node).collect()
    })
}

/// Settings, and `count` node lists that suit them.
fn any_memberships(count: usize) -> impl Strategy<Value = (Settings, Vec<Vec<NodeSpec>>)> {
    any_settings().prop_flat_map(move |settings| {
        let lists = prop::collection::vec(any_nodes(&settings), count);
        (Just(settings), lists)
    })
}

fn any_ring() -> impl Strategy<Value = (Settings, Vec<NodeSpec>)> {
    any_memberships(1).prop_map(|(settings, mut lists)| (settings, lists.remove(0)))
}
