//! When heartbeats could reach the store. Only that time counts as a node's silence.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::rules::Silence;
use crate::store::Contact;

/// The pause between calls to the store.
pub const CONTACT_EVERY: Duration = Duration::from_millis(250);
/// A call that is this much later than usual is an outage. It is half the shortest TTL.
const STALL: Duration = Duration::from_secs(1);
/// After an outage, for the heartbeats that it held up to arrive.
const GRACE_MILLIS: i64 = 1000;
/// For this long after its last call, a replica that is cut off may still keep heartbeats waiting.
const UNAWARE_MILLIS: i64 = 5000;
/// A replica says that it takes heartbeats for this long after the last.
const LISTENER_FOR: Duration = Duration::from_secs(60);
const ROUNDS_KEPT: usize = 8;
/// They last at least a second each, so these reach back most of a day.
const STRETCHES_KEPT: usize = 65_536;

/// Numbers are milliseconds on the database's clock, as the times of heartbeats are.
#[derive(Default)]
pub struct Listening {
    /// Oldest first.
    stretches: VecDeque<Stretch>,
    last_contact: Option<(Instant, i64)>,
    /// The latest times from one contact to the next.
    rounds: VecDeque<Duration>,
    /// The start of an outage that the next contact has to take into account.
    deaf_since: Option<Instant>,
    /// When the oldest heartbeat that is being committed arrived.
    committing_since: Option<Instant>,
    last_heartbeat: Option<Instant>,
    /// When another replica last fell silent.
    silenced: Option<i64>,
}

/// A time of listening without a break. It is empty until its grace has passed.
struct Stretch {
    from: i64,
    to: i64,
    /// The length of all those before it.
    earlier: i64,
}

impl Listening {
    /// Returns true if heartbeats may have been stamped with times that are now in the future.
    pub fn note_contact(&mut self, Contact { now, silenced, stalled_since }: Contact) -> bool {
        self.note_if_stalled();
        let (previous, deaf_since) = (self.last_contact.replace((Instant::now(), now)), self.deaf_since.take());
        let Some((then, their_then)) = previous.filter(|&(_, their_then)| now > their_then - millis(STALL)) else {
            // Nothing is known of the time before a start, and a clock that was set back names times twice.
            (self.stretches, self.silenced) = ([Stretch { from: now, to: now, earlier: 0 }].into(), silenced);
            return true;
        };
        self.silenced = self.silenced.max(silenced);
        // A long round on our clock means that we or the database paused, and one on its clock alone
        // that someone set it forward. A database that is merely far away is as slow every time.
        let is_late = millis(then.elapsed()).max(now - their_then) > millis(self.usual_round() + STALL);
        let deaf_from = deaf_since.map(|since| now - millis(since.elapsed())).into_iter().chain(stalled_since);
        match deaf_from.chain(is_late.then_some(their_then)).min() {
            Some(from) => self.break_off(from, now),
            None => self.stretches.back_mut().into_iter().for_each(|last| last.to = now.max(last.to)),
        }
        self.rounds.push_front(then.elapsed());
        self.rounds.truncate(ROUNDS_KEPT);
        false
    }

    /// Heartbeats have not been getting through since then.
    pub fn note_outage(&mut self, since: Instant) {
        self.deaf_since = Some(self.deaf_since.map_or(since, |earlier| earlier.min(since)));
    }

    /// Takes the arrival of the oldest heartbeat in a commit that begins, or `None` for one that ends.
    pub fn note_committing(&mut self, oldest: Option<Instant>) {
        self.note_if_stalled();
        self.committing_since = oldest;
    }

    pub fn note_committed(&mut self) {
        self.last_heartbeat = Some(Instant::now());
    }

    pub fn takes_heartbeats(&self) -> bool {
        self.last_heartbeat.is_some_and(|last| last.elapsed() < LISTENER_FOR)
    }

    /// The database's time at the last contact.
    pub fn now(&self) -> Option<i64> {
        self.last_contact.map(|(_, now)| now)
    }

    /// The silence of a node that was last heard from at `since`, up to the last contact.
    pub fn silence(&self, node: String, since: i64) -> Silence {
        let now = self.now().unwrap_or(since);
        Silence {
            node,
            age: duration(now - since),
            listened: duration(self.listened_until(now) - self.listened_until(since)).saturating_sub(self.delay()),
            lost_a_replica: self.silenced.is_some_and(|silenced| since < silenced + UNAWARE_MILLIS),
        }
    }

    fn break_off(&mut self, from: i64, now: i64) {
        self.stretches.retain(|stretch| stretch.from < from);
        let earlier = self.stretches.back_mut().map_or(0, |last| {
            last.to = last.to.min(from);
            last.earlier + last.to - last.from
        });
        self.stretches.push_back(Stretch { from: now + GRACE_MILLIS, to: now + GRACE_MILLIS, earlier });
        if self.stretches.len() > STRETCHES_KEPT {
            self.stretches.pop_front();
        }
    }

    fn listened_until(&self, time: i64) -> i64 {
        let latest = self.stretches.partition_point(|stretch| stretch.from <= time).saturating_sub(1);
        self.stretches
            .get(latest)
            .map_or(0, |stretch| stretch.earlier + time.clamp(stretch.from, stretch.to) - stretch.from)
    }

    fn usual_round(&self) -> Duration {
        self.rounds.iter().copied().min().unwrap_or(CONTACT_EVERY)
    }

    /// How long a heartbeat usually takes to commit. It waits for the batch before its own, and
    /// each takes about as long as the calls of a round.
    pub fn delay(&self) -> Duration {
        2 * self.usual_round().saturating_sub(CONTACT_EVERY)
    }

    fn note_if_stalled(&mut self) {
        if let Some(since) = self.committing_since.filter(|since| since.elapsed() > self.delay() + STALL) {
            self.note_outage(since);
        }
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.max(0).unsigned_abs())
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    /// A replica, and the clock of its database.
    struct Replica {
        listening: Listening,
        now: i64,
    }

    impl Replica {
        /// It has been listening for a minute, and the time is 0.
        async fn running() -> Replica {
            let mut replica = Replica { listening: Listening::default(), now: -60_000 };
            replica.rounds(240, 250).await;
            replica
        }

        async fn rounds(&mut self, count: usize, length: i64) {
            for _ in 0..count {
                advance(duration(length)).await;
                self.now += length;
                self.listening.note_contact(Contact { now: self.now, silenced: None, stalled_since: None });
            }
        }

        fn listened_since(&self, since: i64) -> i64 {
            millis(self.listening.silence(String::new(), since).listened)
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_time_before_the_start_does_not_count() {
        let replica = Replica::running().await;
        assert_eq!([-10_000, -3_600_000].map(|since| replica.listened_since(since)), [10_000, 59_750]);
    }

    #[tokio::test(start_paused = true)]
    async fn each_pause_costs_its_own_length_and_the_grace() {
        let mut replica = Replica::running().await;
        for _ in 0..3 {
            replica.rounds(40, 250).await;
            replica.rounds(1, 2000).await;
        }
        replica.rounds(8, 250).await;
        assert_eq!(replica.listened_since(0), 38_000 - 3 * (2000 + GRACE_MILLIS));
        // A heartbeat that arrived during a pause, or during its grace.
        assert_eq!([35_000, 36_500].map(|since| replica.listened_since(since)), [1000, 1000]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_distant_database_costs_a_fixed_delay() {
        let mut replica = Replica::running().await;
        replica.rounds(20, 2250).await;
        let since = replica.now;
        replica.rounds(20, 2250).await;
        assert_eq!(replica.listened_since(since), 20 * 2250 - 4000);
    }

    #[tokio::test(start_paused = true)]
    async fn a_commit_that_stalls_is_an_outage_from_its_start_though_reads_work() {
        let mut replica = Replica::running().await;
        replica.listening.note_committing(Some(Instant::now()));
        replica.rounds(20, 250).await;
        assert_eq!(replica.listened_since(-1000), 1000);
        replica.listening.note_committing(None);
        replica.rounds(13, 250).await;
        assert_eq!(replica.listened_since(-1000), 1000 + 2000);
    }

    #[tokio::test(start_paused = true)]
    async fn so_is_a_commit_that_stalls_on_another_replica() {
        let mut replica = Replica::running().await;
        replica.rounds(4, 250).await;
        replica.listening.note_contact(Contact { now: 1000, silenced: None, stalled_since: Some(0) });
        assert_eq!(replica.listened_since(-1000), 1000);
    }

    #[tokio::test(start_paused = true)]
    async fn a_step_of_the_clock_is_no_silence_and_holds_up_nothing() {
        let mut replica = Replica::running().await;
        replica.now += 3_600_000;
        replica.rounds(9, 250).await;
        assert_eq!(replica.listened_since(-1000), 1000 + 1000);

        replica.now = 0;
        assert!(replica.listening.note_contact(Contact { now: 0, silenced: None, stalled_since: None }));
        replica.rounds(8, 250).await;
        assert_eq!([-30_000, 0].map(|since| replica.listened_since(since)), [2000, 2000]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_replica_that_fell_silent_excuses_only_the_silences_that_began_around_then() {
        let mut replica = Replica::running().await;
        replica.listening.note_contact(Contact { now: 0, silenced: Some(-2000), stalled_since: None });
        replica.rounds(40, 250).await;
        assert_eq!(
            [-3000, 2000, 4000].map(|since| replica.listening.silence(String::new(), since).lost_a_replica),
            [true, true, false]
        );
    }
}
