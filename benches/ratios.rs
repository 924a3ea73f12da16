//! The core beside what a Rust program would use instead: `cargo bench --bench ratios`.
//!
//! Contenders take turns and each ratio is the median over rounds, because a shared machine's speed drifts.
#![allow(clippy::unwrap_used)]

mod support;

use std::hint::black_box;
use std::time::Instant;

use md5::{Digest, Md5};
use pingora_ketama::{Bucket, Continuum};
use support::*;

const ROUNDS: usize = 51;
const NODES: usize = 1000;

fn nanos<T>(work: impl Fn() -> T) -> f64 {
    black_box(work());
    let started = Instant::now();
    (0..5).for_each(|_| drop(black_box(work())));
    started.elapsed().as_secs_f64() * 1e9 / 5.0
}

fn compare<A, B>(name: &str, items: usize, ours: impl Fn() -> A, theirs: impl Fn() -> B) {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| (nanos(&ours), nanos(&theirs))).collect();
    let median = |figure: fn(&(f64, f64)) -> f64| {
        let mut figures: Vec<_> = rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[ROUNDS / 2]
    };
    let (ours, theirs) = (median(|round| round.0) / items as f64, median(|round| round.1) / items as f64);
    println!("{name:48} {ours:10.1} ns against {theirs:10.1} ns  {:5.1}x", median(|round| round.1 / round.0));
}

fn main() {
    let (ring, keys) = (create(using("ketama"), plain_nodes(NODES)), keys(20_000));
    let (circle, positions) = (ring.layout().cycle().unwrap(), ring.positions(&keys));
    let points: Vec<u32> = circle.positions().into_iter().map(|point| point as u32).collect();
    let search =
        |position: u32| circle.owners()[points.partition_point(|&point| point < position) % circle.owners().len()];
    let hash_and_search = || {
        keys.iter().map(|key| search(u32::from_le_bytes(Md5::digest(key)[..4].try_into().unwrap()))).collect::<Vec<_>>()
    };
    assert_eq!(ring.owners(&keys).unwrap(), hash_and_search());

    let in_batches = || keys.chunks(1000).map(|batch| ring.owners(batch)).collect::<Vec<_>>();
    compare("MD5 and search, against md-5 and a binary search", keys.len(), in_batches, hash_and_search);
    compare(
        "search, against partition_point",
        keys.len(),
        || circle.owners_of(&positions),
        || positions.iter().map(|&position| search(position as u32)).collect::<Vec<_>>(),
    );

    let buckets: Vec<_> = (0..=NODES).map(|node| Bucket::new(address(node).parse().unwrap(), 1)).collect();
    let add = add_node(NODES);
    compare(
        "adding a node, against pingora-ketama rebuilding",
        1,
        || changed(Some(&ring), &add),
        || Continuum::new(&buckets),
    );

    let balanced = create(using("balanced"), plain_nodes(NODES));
    compare("balanced lookups, against ketama's", keys.len(), || balanced.owners(&keys), || ring.owners(&keys));
}
