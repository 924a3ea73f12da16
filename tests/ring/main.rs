//! Properties of the pure modules, ring and rules, each on seeded random rings.
#![allow(clippy::unwrap_used, clippy::panic)]

mod assign;
mod balanced;
mod changes;
mod handoff;
mod layouts;
mod lists;
mod shares;
mod simulation;

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ringway::ring::layout::{Cycle, Place};
use ringway::ring::*;
use ringway::rules::*;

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

fn create(settings: PlacementSpec, nodes: Vec<NodeSpec>) -> Ring {
    let spec = RingSpec { mode: None, placement: settings, copies: None, table: None, nodes: Some(nodes) };
    Ring::build(try_change(None, &Change::Define { spec, remap: false }).unwrap().unwrap(), None)
}

fn changed(ring: &Ring, change: &Change) -> Ring {
    let next = try_change(Some(ring.definition()), change).unwrap();
    Ring::build(next.unwrap_or_else(|| ring.definition().clone()), Some(ring))
}

fn listing(nodes: Vec<NodeSpec>) -> Change {
    Change::Define { spec: RingSpec { nodes: Some(nodes), ..RingSpec::default() }, remap: false }
}

fn using(algorithm: &str) -> PlacementSpec {
    PlacementSpec { algorithm: Some(Algorithm::named(algorithm).unwrap()), ..PlacementSpec::default() }
}

/// An algorithm with one of its settings, given as JSON.
fn using_with(algorithm: &str, setting: &'static str, value: &str) -> PlacementSpec {
    let mut spec = using(algorithm);
    spec.settings.0.insert(setting, serde_json::from_str(value).unwrap());
    spec
}

fn name_of(settings: &PlacementSpec) -> &'static str {
    settings.algorithm.unwrap().name
}

fn cycle(ring: &Ring) -> &Cycle {
    ring.layout().cycle().unwrap()
}

fn points(ring: &Ring) -> (Vec<u64>, &[NodeIndex]) {
    (cycle(ring).positions(), cycle(ring).owners())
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

/// Of the algorithms that make a circle or a table. `layouts` has the others.
fn any_settings() -> impl Strategy<Value = PlacementSpec> {
    let is_a_circle = |name: &&str| *name != "balanced" && Ring::new(name, [""; 0]).unwrap().layout().cycle().is_some();
    let mut all: Vec<PlacementSpec> = Algorithm::names().into_iter().filter(is_a_circle).map(using).collect();
    all.push(using_with("balanced", "slots", "512"));
    all.extend(["md5", "djbx33a", "djbx33a-php64"].map(|hash| using_with("flexihash", "hash", &format!("{hash:?}"))));
    all.push(using_with("twemproxy", "hash", "\"md5\""));
    all.push(using_with("ketama", "points", "4"));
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

fn any_nodes(settings: &PlacementSpec) -> impl Strategy<Value = Vec<NodeSpec>> + use<> {
    let weights = match settings.algorithm.unwrap().weights {
        algorithm::Weights::None => vec![1.0],
        algorithm::Weights::Whole => vec![1.0, 1.0, 1.0, 2.0, 7.0],
        algorithm::Weights::UpTo256 => vec![1.0, 1.0, 0.0, 2.0, 7.0],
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
fn any_memberships(count: usize) -> impl Strategy<Value = (PlacementSpec, Vec<Vec<NodeSpec>>)> {
    any_settings().prop_flat_map(move |settings| {
        let lists = prop::collection::vec(any_nodes(&settings), count);
        (Just(settings), lists)
    })
}

fn any_ring() -> impl Strategy<Value = (PlacementSpec, Vec<NodeSpec>)> {
    any_memberships(1).prop_map(|(settings, mut lists)| (settings, lists.remove(0)))
}
