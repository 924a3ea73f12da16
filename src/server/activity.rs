//! Tells a connection that is in use from one that has stalled.
//!
//! Traffic only sets flags, and one slow timer samples them, so no request pays for a timer.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Poll;
use std::time::Duration;

const SAMPLE_EVERY: Duration = Duration::from_secs(5);
const HEAD_TIMEOUT: Duration = Duration::from_secs(25);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// More than the answers to pings take between two samples.
const MORE_THAN_PINGS: usize = 1024;

#[derive(Default)]
pub struct Activity {
    /// The last request's head came whole, and no byte of the next has come.
    between_heads: AtomicBool,
    /// HTTP/2 has frames that are not requests.
    multiplexed: AtomicBool,
    handlers: AtomicUsize,
    write_blocked: AtomicBool,
    // Each of these is cleared by the next sample.
    began_request: AtomicBool,
    read: AtomicBool,
    written: AtomicUsize,
    stream_woke: AtomicBool,
}

/// While one lives, bytes that arrive are a request's body.
pub struct Handling(Arc<Activity>);

impl Drop for Handling {
    fn drop(&mut self) {
        self.0.handlers.fetch_sub(1, Relaxed);
    }
}

impl Activity {
    #[inline]
    pub fn note_read(&self) {
        self.read.store(true, Relaxed);
        if !self.is_handling() && !self.multiplexed.load(Relaxed) {
            self.between_heads.store(false, Relaxed);
        }
    }

    #[inline]
    pub fn note_write(&self, written: &Poll<io::Result<usize>>) {
        self.write_blocked.store(written.is_pending(), Relaxed);
        if let Poll::Ready(Ok(bytes)) = written {
            self.written.fetch_add(*bytes, Relaxed);
        }
    }

    /// An HTTP/2 stream has something to do. One whose peer grants it no credit never has.
    pub fn note_stream_woke(&self) {
        self.stream_woke.store(true, Relaxed);
    }

    #[inline]
    pub fn note_request(&self, multiplexed: bool) {
        self.began_request.store(true, Relaxed);
        self.between_heads.store(true, Relaxed);
        self.multiplexed.store(multiplexed, Relaxed);
    }

    #[inline]
    pub fn is_handling(&self) -> bool {
        self.handlers.load(Relaxed) > 0
    }

    pub fn handling(self: &Arc<Self>) -> Handling {
        self.handlers.fetch_add(1, Relaxed);
        Handling(self.clone())
    }

    /// Resolves once a head is overdue, the peer has stopped reading, or nothing happens at all.
    pub async fn stalled(&self, idle_timeout: Duration) {
        let (mut in_head, mut blocked, mut idle) = (Duration::ZERO, Duration::ZERO, Duration::ZERO);
        while in_head < HEAD_TIMEOUT && blocked < WRITE_TIMEOUT && idle < idle_timeout {
            tokio::time::sleep(SAMPLE_EVERY).await;
            let [began_request, read, stream_woke] =
                [&self.began_request, &self.read, &self.stream_woke].map(|flag| flag.swap(false, Relaxed));
            let written = self.written.swap(0, Relaxed);
            let is_in_use = match self.multiplexed.load(Relaxed) {
                true => began_request || stream_woke || written > MORE_THAN_PINGS,
                false => read || written > 0,
            };
            let extend = |so_far: Duration, goes_on: bool| if goes_on { so_far + SAMPLE_EVERY } else { Duration::ZERO };
            in_head = extend(if began_request { Duration::ZERO } else { in_head }, !self.between_heads.load(Relaxed));
            blocked = extend(blocked, written == 0 && self.write_blocked.load(Relaxed));
            idle = extend(idle, !is_in_use && !self.is_handling());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long until a connection is dropped if `act` happens every second; 600 for never.
    async fn seconds_to_stall(start: impl Fn(&Activity), act: impl Fn(&Activity)) -> u64 {
        let (activity, started) = (Activity::default(), tokio::time::Instant::now());
        start(&activity);
        let client = async {
            for _ in 0..600 {
                act(&activity);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            () = activity.stalled(Duration::from_secs(75)) => {}
            () = client => {}
        }
        started.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn each_kind_of_stall_has_its_time_out_and_steady_use_has_none() {
        let requested = |activity: &Activity| activity.note_request(false);
        assert_eq!(seconds_to_stall(|_| {}, |_| {}).await, 25, "a client that never speaks");
        assert_eq!(seconds_to_stall(requested, Activity::note_read).await, 25, "a head sent byte by byte");
        assert_eq!(
            seconds_to_stall(requested, |activity| activity.note_write(&Poll::Pending)).await,
            30,
            "a client that never reads"
        );
        assert_eq!(seconds_to_stall(requested, |_| {}).await, 75, "an idle client");
        assert_eq!(
            seconds_to_stall(requested, |activity| activity.note_write(&Poll::Ready(Ok(3)))).await,
            600,
            "a watch"
        );
        let multiplexed = |activity: &Activity| activity.note_request(true);
        let ping = |activity: &Activity| {
            activity.note_read();
            activity.note_write(&Poll::Ready(Ok(17)));
        };
        assert_eq!(seconds_to_stall(multiplexed, ping).await, 80, "a client that only pings");
        assert_eq!(seconds_to_stall(multiplexed, Activity::note_stream_woke).await, 600, "a watch on HTTP/2");
        let pipelining = |activity: &Activity| {
            activity.note_request(false);
            activity.note_read();
        };
        assert_eq!(seconds_to_stall(requested, pipelining).await, 600, "a client that is always mid-request");
    }
}
