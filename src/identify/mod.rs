//! Finding the ring that other software uses, from where it has put some keys.

mod guesses;
pub mod servers;

use std::thread;

use anyhow::Context;
use indexmap::IndexMap;
use serde_json::Value;

use crate::files::rings;
use crate::ring::{Definition, NodeIndex, Ring};
use crate::rules::{Scrutiny, doubts};
use servers::{Samples, Server};

/// A ring that misses any of the first samples is not tried on the rest.
const FIRST_SAMPLES: usize = 500;
/// How many made-up keys show whether two rings differ.
const PROBES: usize = 5000;

pub struct Finding {
    /// The likeliest of the rings that reproduce the most samples.
    pub ring: Definition,
    pub reproduced: usize,
    /// Whether so few samples could all match a wrong ring.
    pub may_be_chance: bool,
    /// Rings that reproduce every sample too, each with the share of keys that it places elsewhere.
    pub rivals: Vec<(Definition, f64)>,
    /// Other algorithms that place keys alike on these servers, which no sample can tell apart.
    pub twins: Vec<&'static str>,
}

struct Trial {
    ring: Definition,
    missed_of_first: usize,
    /// For one that reproduces every sample, the owner of each probe.
    probed: Option<Vec<NodeIndex>>,
}

pub fn identify(servers: &[Server], samples: &Samples) -> anyhow::Result<Finding> {
    let guesses = guesses::guesses(servers, &samples.keys);
    // Half are shaped like the samples, as hash tags matter only to those.
    let probe = |(key, number): (&&[u8], usize)| {
        [number.to_string().as_bytes(), if number % 2 == 0 { key } else { b"" }].concat()
    };
    let probes = Vec::from_iter(samples.keys.iter().cycle().zip(0..PROBES).map(probe));
    let mut trials = on_all_cores(&guesses, |guess| Trial::of(guess, samples, &probes));
    let tried = trials.len();
    trials.sort_by_cached_key(|trial| {
        let is_doubtful = trial.probed.is_some() && !doubts(None, &trial.ring, Scrutiny::FULL).is_empty();
        (trial.probed.is_none(), trial.missed_of_first, is_doubtful)
    });

    let mut trials = trials.into_iter();
    let best = trials.next().context("no algorithm takes these servers; is one listed twice?")?;
    let (mut rivals, mut twins) = (IndexMap::new(), Vec::new());
    for Trial { ring, probed, .. } in trials {
        let (Some(theirs), Some(ours)) = (probed, &best.probed) else { break };
        match theirs.iter().zip(ours).filter(|(theirs, ours)| theirs != ours).count() {
            0 => twins.push(ring.placement.algorithm().name),
            differing => _ = rivals.entry(theirs).or_insert((ring, differing as f64 / PROBES as f64)),
        }
    }
    twins.retain(|&name| name != best.ring.placement.algorithm().name);
    twins.dedup();
    Ok(Finding {
        reproduced: samples.keys.len() - missed(&Ring::build(best.ring.clone(), None), samples, usize::MAX),
        may_be_chance: tried as f64 * (servers.len() as f64).powf(-(samples.keys.len() as f64)) > 0.001,
        ring: best.ring,
        rivals: rivals.into_values().collect(),
        twins,
    })
}

impl Trial {
    fn of(guess: &Value, samples: &Samples, probes: &[Vec<u8>]) -> Option<Trial> {
        let ring = Ring::build(rings::define("guess", guess.clone()).ok()?, None);
        let missed_of_first = missed(&ring, samples, FIRST_SAMPLES);
        let is_match = missed_of_first == 0 && missed(&ring, samples, usize::MAX) == 0;
        let probed = is_match.then(|| ring.owners(probes)).flatten();
        Some(Trial { ring: ring.definition().clone(), missed_of_first, probed })
    }
}

/// How many of the first samples a ring places on another server.
fn missed(ring: &Ring, samples: &Samples, first: usize) -> usize {
    let keys = &samples.keys[..first.min(samples.keys.len())];
    let owners = ring.owners(keys).unwrap_or_default();
    keys.len() - owners.iter().zip(&samples.holders).filter(|&(&owner, &holder)| usize::from(owner) == holder).count()
}

/// The results that are `Some`, in order.
fn on_all_cores<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Option<R> + Sync) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share = |core| {
        Vec::from_iter(
            items.iter().enumerate().skip(core).step_by(cores).filter_map(|(at, item)| Some((at, work(item)?))),
        )
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let threads = Vec::from_iter((0..cores).map(|core| scope.spawn(move || share(core))));
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_unstable_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
