use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{Error, Result};

/// How many cores this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs long work off the async threads, a bounded amount at a time.
pub struct Workers(Arc<Semaphore>);

impl Workers {
    pub(super) fn new() -> Workers {
        // One core stays free for single lookups.
        Workers(Arc::new(Semaphore::new(cores().max(2) - 1)))
    }

    /// For work that something else bounds already.
    pub(super) fn unbounded() -> Workers {
        Workers(Arc::new(Semaphore::new(Semaphore::MAX_PERMITS)))
    }

    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let permit = self.0.clone().acquire_owned().await.map_err(|_| Error::Interrupted)?;
        let task = tokio::task::spawn_blocking(move || {
            // Held by the work itself, which goes on if the caller gives up.
            let _permit = permit;
            work()
        });
        task.await.map_err(|_| Error::Interrupted)
    }
}
