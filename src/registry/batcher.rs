//! Gathers many small commits into few, so that a large fleet costs a bounded number of them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;

use super::Result;
use crate::workers::Interrupted;

/// Lets the next batch gather, and other writers in.
const PAUSE: Duration = Duration::from_millis(10);

type Reply<Outcome> = oneshot::Sender<Result<Arc<Outcome>>>;

pub struct Batcher<Item, Outcome> {
    waiting: Mutex<Vec<(Item, Reply<Outcome>)>>,
    arrived: Notify,
    most: usize,
}

impl<Item, Outcome> Batcher<Item, Outcome> {
    /// A batch has at most `most` items.
    pub fn new(most: usize) -> Self {
        Batcher { waiting: Mutex::default(), arrived: Notify::new(), most }
    }

    /// Returns the outcome of the batch that the item went into.
    pub async fn submit(&self, item: Item) -> Result<Arc<Outcome>> {
        let (reply, committed) = oneshot::channel();
        self.waiting.lock().push((item, reply));
        self.arrived.notify_one();
        committed.await.map_err(|_| Interrupted)?
    }

    /// Commits one batch after another, for ever.
    pub async fn run<F: Future<Output = Result<Outcome>>>(&self, commit: impl Fn(Vec<Item>) -> F) {
        loop {
            let (items, mut replies): (Vec<_>, Vec<_>) = {
                let mut waiting = self.waiting.lock();
                let count = waiting.len().min(self.most);
                waiting.drain(..count).unzip()
            };
            if items.is_empty() {
                self.arrived.notified().await;
                continue;
            }
            let committed = commit(items).await.map(Arc::new);
            if committed.is_err() {
                // Those that came meanwhile would sit out a second time-out.
                replies.extend(self.waiting.lock().drain(..).map(|(_, reply)| reply));
            }
            replies.into_iter().for_each(|reply| _ = reply.send(committed.clone()));
            sleep(PAUSE).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::Instant;

    use super::*;

    const COMMIT: Duration = Duration::from_secs(1);

    /// Submits item `n` at `n` ms. For each: its batch, unless that failed, and when it was answered.
    async fn outcomes(count: u64, most: usize, succeeds: bool) -> Vec<(Option<Vec<u64>>, Duration)> {
        let (batcher, started) = (&Batcher::new(most), Instant::now());
        let commit = async |batch| {
            sleep(COMMIT).await;
            if succeeds { Ok(batch) } else { Err(Interrupted.into()) }
        };
        let submit = async |item| {
            sleep(Duration::from_millis(item)).await;
            (batcher.submit(item).await.ok().map(Arc::unwrap_or_clone), started.elapsed())
        };
        tokio::select! {
            () = batcher.run(commit) => Vec::new(),
            outcomes = join_all((0..count).map(submit)) => outcomes,
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_item_does_not_wait_and_the_rest_share_bounded_batches() {
        let round = COMMIT + PAUSE;
        let (second, third) = ((Some(vec![1, 2]), round + COMMIT), (Some(vec![3]), 2 * round + COMMIT));
        assert_eq!(outcomes(4, 2, true).await, [(Some(vec![0]), COMMIT), second.clone(), second, third]);
    }

    #[tokio::test(start_paused = true)]
    async fn one_failure_answers_all_who_wait() {
        assert_eq!(outcomes(4, 2, false).await, vec![(None, COMMIT); 4]);
    }
}
