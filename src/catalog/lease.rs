//! A follower's right to answer `holders` for one ring. While it runs, no handoff goes on without that follower.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long a caller waits for a ring's first report, which normally takes milliseconds.
pub const FIRST_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

const UNREPORTED: u64 = 0;
const LAPSED: u64 = 1;

/// A time in milliseconds, on a clock that is never set and that runs on while the machine is suspended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uptime(pub u64);

impl Uptime {
    #[cfg(unix)]
    #[inline]
    pub fn now() -> Uptime {
        use rustix::time::{ClockId, clock_gettime};
        // `Instant` stops during suspension on Linux and macOS. On macOS, this clock does not.
        #[cfg(not(target_os = "linux"))]
        let time = clock_gettime(ClockId::Monotonic);
        #[cfg(target_os = "linux")]
        let time = clock_gettime(ClockId::Boottime);
        Uptime(time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000)
    }

    #[cfg(not(unix))]
    pub fn now() -> Uptime {
        static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
        Uptime(START.elapsed().as_millis() as u64)
    }
}

/// When it ends, as an [`Uptime`]. A version hands it on to the next, but not to an earlier one.
#[derive(Debug, Default)]
pub struct Lease(AtomicU64);

impl Lease {
    #[inline]
    pub(super) fn runs_at(&self, now: Uptime) -> bool {
        now.0.max(LAPSED) < self.0.load(SeqCst)
    }

    /// No report of the ring has succeeded or failed yet.
    pub fn is_unreported(&self) -> bool {
        self.0.load(SeqCst) == UNREPORTED
    }

    pub async fn first_report(&self) {
        let began = Instant::now();
        while self.is_unreported() && began.elapsed() < FIRST_REPORT_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    pub(super) fn renew(&self, from: Uptime, length: Duration) {
        self.0.fetch_max(from.0 + length.as_millis() as u64, SeqCst);
    }

    pub(super) fn note_failed_report(&self) {
        self.0.fetch_max(LAPSED, SeqCst);
    }

    pub(super) fn end(&self) {
        self.0.store(LAPSED, SeqCst);
    }

    pub(super) fn start_over(&self) {
        self.0.store(UNREPORTED, SeqCst);
    }
}
