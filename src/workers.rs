//! Long work runs off the async threads. One estimate of its cost decides what is long.

use std::ops::Add;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::catalog::Snapshot;
use crate::ring::Ring;

/// How many cores this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Roughly how long some work takes, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(usize);

impl Cost {
    /// Anything more would hold up the other requests on its thread. Anything less is not worth
    /// two thread switches.
    pub const LONG: Cost = Cost(200_000);

    /// The most that one request may ask for.
    pub const MOST: Cost = Cost(2_000_000_000);

    /// Reading this many bytes of JSON.
    pub fn parsing(bytes: usize) -> Cost {
        Cost(bytes + bytes / 2)
    }

    /// Writing this many JSON objects, or series of metrics.
    pub fn writing(objects: usize) -> Cost {
        Cost(objects.saturating_mul(200))
    }

    /// Listing `n` nodes for each of `keys` keys.
    pub fn lookups(ring: &Ring, keys: usize, n: usize) -> Cost {
        Cost(keys.saturating_mul(ring.cost_of_list(n)))
    }

    /// Sharing out `keys` keys.
    pub fn assigning(ring: &Ring, keys: usize) -> Cost {
        // On a cycle, sorting the keys and working out the caps take about as long as lists of eight.
        // Elsewhere a key goes down its own sequence, the last ones nearly to its end.
        let nodes = ring.answering_count();
        let to_the_end = if ring.layout().cycle().is_some() {
            0
        } else {
            nodes.min(keys).saturating_mul(ring.cost_of_list(nodes) / 8)
        };
        Cost::lookups(ring, keys + nodes, 8) + Cost(to_the_end) + Cost(keys.saturating_mul(96))
    }

    /// Finding the holders of `keys` keys, on each side of a handoff.
    pub fn holders(snapshot: &Snapshot, keys: usize) -> Cost {
        let of_side = |side: &Snapshot| Cost::lookups(&side.ring, keys, side.definition().copies as usize);
        snapshot.other_side().map_or(Cost(0), |other| of_side(other)) + of_side(snapshot)
    }

    /// Going over all of a ring's hash space and nodes.
    pub fn surveying(ring: &Ring) -> Cost {
        let Some(cycle) = ring.layout().cycle() else { return Cost::LONG };
        let steps = cycle.owners().len().saturating_mul(ring.holders().length());
        Cost(steps.saturating_mul(6)) + Cost::writing(ring.definition().nodes.len())
    }

    pub fn times(self, count: usize) -> Cost {
        Cost(self.0.saturating_mul(count))
    }

    /// How many keys would fit in [`Cost::MOST`], if this many cost this much.
    pub fn most_keys(self, keys: usize) -> usize {
        Cost::MOST.0.saturating_mul(keys) / self.0.max(1)
    }

    pub fn is_long(self) -> bool {
        self >= Cost::LONG
    }
}

impl Add for Cost {
    type Output = Cost;

    fn add(self, other: Cost) -> Cost {
        Cost(self.0.saturating_add(other.0))
    }
}

/// The work panicked, or the process is stopping.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the work stopped unexpectedly; the server's log has the cause")]
pub struct Interrupted;

/// Runs a bounded amount of work at a time.
#[derive(Clone)]
pub struct Workers(Arc<Semaphore>);

impl Workers {
    /// Leaves one core free for single lookups.
    pub fn bounded() -> Workers {
        Workers(Arc::new(Semaphore::new(cores().max(2) - 1)))
    }

    /// For work that something else bounds already.
    pub fn unbounded() -> Workers {
        Workers(Arc::new(Semaphore::new(Semaphore::MAX_PERMITS)))
    }

    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Interrupted> {
        let permit = self.0.clone().acquire_owned().await.map_err(|_| Interrupted)?;
        let task = tokio::task::spawn_blocking(move || {
            // Held by the work itself, which goes on if the caller gives up.
            let _permit = permit;
            work()
        });
        task.await.map_err(|_| Interrupted)
    }
}
