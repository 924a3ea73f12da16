//! Finding the ring that other software uses, from where it has put some keys.

mod guesses;
mod samples;

use std::thread;

use anyhow::Context;
use indexmap::IndexMap;

use crate::files::servers::Server;
use crate::ring::{Algorithm, Definition, NodeIndex, Ring};
use crate::rules::{Scrutiny, doubts};
use crate::wire::NodeInput;
use crate::workers::cores;
use guesses::Guess;
pub use samples::Samples;

/// A ring that misses any of the first samples is not tried on the rest.
const FIRST_SAMPLES: usize = 200;
/// How many made-up keys show whether two rings differ.
const PROBES: usize = 5000;
/// Each builds one ring at a time, which with heavy weights can take over 100 MiB.
const MOST_THREADS: usize = 4;

pub struct Finding {
    /// The likeliest of the rings that reproduce the most samples.
    pub ring: Definition,
    pub reproduced: usize,
    /// Whether so few samples could all match a wrong ring.
    pub may_be_chance: bool,
    /// Rings that reproduce every sample too, but do not always agree with it. The likelier come first.
    pub rivals: Vec<Rival>,
}

pub struct Rival {
    pub ring: Definition,
    /// The share of the keys that it places elsewhere. With 0, it differs only once the servers change.
    pub differs: f64,
}

/// How a guess fared. The better sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole { is_doubtful: bool },
    Partial { missed_of_first: usize },
}

pub fn identify(algorithms: &[&Algorithm], servers: &[Server], samples: &Samples) -> anyhow::Result<Finding> {
    let guesses = guesses::guesses(algorithms, servers, &samples.keys);
    let trials = try_all(&guesses, servers, samples);
    let may_be_chance = trials.len() as f64 * (servers.len() as f64).powf(-(samples.keys.len() as f64)) > 0.001;

    let whole = trials.iter().take_while(|(fit, _)| matches!(fit, Fit::Whole { .. })).count();
    let mut rings =
        trials.iter().take(whole.max(1)).filter_map(|&(_, at)| Some((&guesses[at], guesses[at].ring(servers)?)));
    let (best, ring) = rings.next().context("no algorithm that was tried takes these servers and their weights")?;
    let probes = probes(samples);
    let (ours, mut rivals) = (ring.owners(&probes).unwrap_or_default(), IndexMap::new());
    for (guess, other) in rings {
        let (theirs, name) = (other.owners(&probes).unwrap_or_default(), other.definition().placement.algorithm().name);
        let differing = theirs.iter().zip(&ours).filter(|(theirs, ours)| theirs != ours).count();
        let is_same_algorithm = name == ring.definition().placement.algorithm().name;
        // Of another algorithm, only the likeliest ring is of interest.
        let key = (name, is_same_algorithm.then_some(theirs));
        let differs_later = || !is_same_algorithm && disagree_after_a_change([best, guess], servers, &probes);
        if !rivals.contains_key(&key) && (differing > 0 || differs_later()) {
            rivals.insert(key, Rival { ring: other.definition().clone(), differs: differing as f64 / PROBES as f64 });
        }
    }
    Ok(Finding {
        reproduced: samples.keys.len() - missed(&ring, samples, usize::MAX),
        may_be_chance,
        ring: ring.definition().clone(),
        rivals: rivals.into_values().collect(),
    })
}

/// The fit and the index of each guess that suits the servers, the best first.
fn try_all(guesses: &[Guess], servers: &[Server], samples: &Samples) -> Vec<(Fit, usize)> {
    let threads = cores().min(MOST_THREADS);
    let try_share = |thread: usize| {
        let share = guesses.iter().enumerate().skip(thread).step_by(threads);
        Vec::from_iter(share.filter_map(|(at, guess)| Some((Fit::of(&guess.ring(servers)?, samples), at))))
    };
    let mut trials: Vec<_> = thread::scope(|scope| {
        let shares = Vec::from_iter((0..threads).map(|thread| scope.spawn(move || try_share(thread))));
        shares
            .into_iter()
            .flat_map(|share| share.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    trials.sort_unstable();
    trials
}

impl Fit {
    fn of(ring: &Ring, samples: &Samples) -> Fit {
        match missed(ring, samples, FIRST_SAMPLES) {
            0 if missed(ring, samples, usize::MAX) == 0 => {
                Fit::Whole { is_doubtful: !doubts(None, ring.definition(), Scrutiny::FULL).is_empty() }
            }
            missed_of_first => Fit::Partial { missed_of_first },
        }
    }
}

/// How many of the first samples a ring places on another server.
fn missed(ring: &Ring, samples: &Samples, first: usize) -> usize {
    let keys = &samples.keys[..first.min(samples.keys.len())];
    let owners = ring.owners(keys).unwrap_or_default();
    keys.len() - owners.iter().zip(&samples.holders).filter(|&(&owner, &holder)| usize::from(owner) == holder).count()
}

/// Half are shaped like the samples, as hash tags matter only to those.
fn probes(samples: &Samples) -> Vec<Vec<u8>> {
    let shapes = samples.keys.iter().flat_map(|key| [&**key, b""]).cycle();
    shapes.zip(0..PROBES).map(|(shape, number)| [number.to_string().as_bytes(), shape].concat()).collect()
}

/// Tries changes that bring out the differences between algorithms that can otherwise be alike.
fn disagree_after_a_change(guesses: [&Guess; 2], servers: &[Server], probes: &[Vec<u8>]) -> bool {
    let weighing =
        |weight, server: Server| Server { fields: NodeInput { weight: Some(weight), ..server.fields }, ..server };
    let kept = || servers.iter().take(20).cloned();
    let new = |number: usize| {
        let port = servers[0].host_and_port().1.map(|port| format!(":{port}")).unwrap_or_default();
        Server { address: format!("192.0.2.{number}{port}"), ..Server::default() }
    };
    let one_is_heavier = Vec::from_iter(kept().chain([weighing(2.0, new(1))]));
    // libmemcached rounds the points of 25 equal nodes down.
    let all_are_equal = Vec::from_iter(kept().chain((1..).map(new)).take(25).map(|server| weighing(1.0, server)));
    [one_is_heavier, all_are_equal].iter().any(|servers| {
        let owners = |guess: &Guess| -> Option<Vec<NodeIndex>> { guess.ring(servers)?.owners(probes) };
        matches!(guesses.map(owners), [Some(ours), Some(theirs)] if ours != theirs)
    })
}
