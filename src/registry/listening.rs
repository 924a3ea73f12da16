//! For how long heartbeats have been reaching the store. Silence before then is not held against a node.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A gap this long in reaching the store counts as an outage. It is half the shortest TTL.
pub const STALL: Duration = Duration::from_secs(1);

pub struct Listening {
    since: Mutex<Instant>,
    /// When the oldest heartbeat that is being committed arrived.
    committing_since: Mutex<Option<Instant>>,
}

impl Listening {
    pub fn new() -> Listening {
        Listening { since: Mutex::new(Instant::now()), committing_since: Mutex::default() }
    }

    /// Gives every node a full TTL from now.
    pub fn note_outage(&self) {
        *self.since.lock() = Instant::now();
    }

    pub fn note_committing(&self, oldest: Option<Instant>) {
        self.note_if_stalled();
        *self.committing_since.lock() = oldest;
    }

    pub fn listened(&self) -> Duration {
        self.note_if_stalled();
        self.since.lock().elapsed()
    }

    fn note_if_stalled(&self) {
        if self.committing_since.lock().is_some_and(|since| since.elapsed() > STALL) {
            self.note_outage();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const MOMENT: Duration = Duration::from_millis(1);

    #[tokio::test(start_paused = true)]
    async fn listening_starts_over_after_an_outage() {
        let listening = Listening::new();
        advance(60 * STALL).await;
        assert_eq!(listening.listened(), 60 * STALL);
        listening.note_outage();
        advance(MOMENT).await;
        assert_eq!(listening.listened(), MOMENT);
    }

    #[tokio::test(start_paused = true)]
    async fn a_commit_that_stalls_is_an_outage_until_it_ends() {
        let listening = Listening::new();
        listening.note_committing(Some(Instant::now()));
        advance(STALL).await;
        assert_eq!(listening.listened(), STALL);
        advance(MOMENT).await;
        assert_eq!(listening.listened(), Duration::ZERO);

        // Nobody asks during the rest of the stall, and it still does not count.
        advance(10 * STALL).await;
        listening.note_committing(None);
        advance(3 * STALL).await;
        assert_eq!(listening.listened(), 3 * STALL);
    }
}
