//! The ring module by itself: `cargo bench --bench core [FILTER]`.
#![allow(clippy::unwrap_used)]

mod support;

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ringway::ring::layout::Place;
use ringway::ring::{Algorithm, PlacementSpec, Ring, SettingValue};
use ringway::rules::{Change, NodeFields, NodeSpec};
use support::*;

const KEYS: usize = 10_000;

fn list_all(ring: &Ring, positions: &[u64], n: usize) {
    let (mut lister, cycle) = (ring.lister(n), ring.layout().cycle().unwrap());
    positions.iter().for_each(|&position| _ = black_box(lister.list(Place::at(cycle.start(position)))));
}

fn using_setting(algorithm: &str, setting: &'static str, value: &str) -> PlacementSpec {
    let mut spec = using(algorithm);
    spec.settings.0.insert(setting, SettingValue::Name(value.to_owned()));
    spec
}

fn algorithms(criterion: &mut Criterion) {
    let defaults = Algorithm::names().into_iter().map(|name| {
        // By default it hashes a server's number, and these ids are addresses.
        let spec = if name == "haproxy" { using_setting(name, "hash_key", "addr-port") } else { using(name) };
        (name.to_owned(), spec)
    });
    let others = ["md5", "djbx33a", "djbx33a-php64"]
        .map(|hash| (format!("flexihash-{hash}"), using_setting("flexihash", "hash", hash)));
    let keys = keys(KEYS);
    for (name, settings) in defaults.chain(others) {
        let ring = create(settings.clone(), plain_nodes(1000));
        let mut group = criterion.benchmark_group(name);
        group.bench_function("build", |bencher| bencher.iter(|| create(settings.clone(), plain_nodes(1000))));
        for (name, change) in [("add", add_node(1000)), ("remove", Change::RemoveNode(address(500)))] {
            group.bench_function(name, |bencher| bencher.iter(|| changed(Some(&ring), &change)));
        }
        group.throughput(Throughput::Elements(KEYS as u64));
        group.bench_function("single", |bencher| {
            bencher.iter(|| keys.iter().filter_map(|key| ring.owner(key.as_bytes())).max())
        });
        group.bench_function("batch", |bencher| bencher.iter(|| ring.owners(&keys)));
    }
}

fn lists(criterion: &mut Criterion) {
    let zone = |name: String| NodeFields { zone: Some(name), ..NodeFields::default() };
    let shapes: [(&str, &dyn Fn(usize) -> NodeFields); 7] = [
        ("plain", &|_| NodeFields::default()),
        ("mostly-down", &|node| NodeFields { down: Some(node % 100 != 0), ..NodeFields::default() }),
        ("tiny-node", &|node| NodeFields {
            weight: Some([1024.0, 1024.0, 0.01].get(node).copied().unwrap_or(0.0)),
            ..NodeFields::default()
        }),
        ("three-zones", &|node| zone((node % 3).to_string())),
        ("tiny-zone", &|node| {
            if node == 0 {
                NodeFields { weight: Some(0.01), ..zone("tiny".into()) }
            } else {
                zone((node % 2).to_string())
            }
        }),
        ("zone-down", &|node| NodeFields { down: Some(node % 3 == 0), ..zone((node % 3).to_string()) }),
        ("zone-each", &|node| zone(node.to_string())),
    ];
    let mut group = criterion.benchmark_group("list");
    for (name, fields) in shapes {
        let ring =
            create(using("ketama"), (0..1000).map(|node| NodeSpec { id: address(node), fields: Some(fields(node)) }));
        for (n, count) in [(3, KEYS), (1000, 100)] {
            let positions = ring.positions(&keys(count));
            group.throughput(Throughput::Elements(count as u64));
            group.bench_function(format!("{name}/{n}"), |bencher| bencher.iter(|| list_all(&ring, &positions, n)));
        }
    }
}

fn sizes(criterion: &mut Criterion) {
    let keys = keys(KEYS);
    for nodes in [10, 1000, 9999] {
        let ring = create(using("ketama"), plain_nodes(nodes));
        let (slots, grown) = (using("balanced"), changed(Some(&ring), &add_node(nodes)));
        let balanced = create(slots, plain_nodes(nodes));
        let mut group = criterion.benchmark_group(format!("{nodes}-nodes"));
        group.bench_function("diff", |bencher| bencher.iter(|| ring.diff(&grown)));
        group.bench_function("balance", |bencher| bencher.iter(|| ring.balance()));
        group.throughput(Throughput::Elements(KEYS as u64));
        group.bench_function("batch", |bencher| bencher.iter(|| ring.owners(&keys)));
        group.bench_function("batch-balanced", |bencher| bencher.iter(|| balanced.owners(&keys)));
        group.bench_function("assign", |bencher| bencher.iter(|| ring.assign(&keys, 1.0)));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    targets = algorithms, lists, sizes
}
criterion_main!(benches);
