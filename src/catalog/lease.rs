//! A follower's right to answer `holders` for one ring. While it runs, no handoff goes on without that follower.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long a caller waits for a ring's first report, which normally takes milliseconds.
pub const FIRST_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

const UNREPORTED: u64 = 0;
const LAPSED: u64 = 1;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// When it ends, in milliseconds from `EPOCH`. A ring's versions share it.
#[derive(Debug, Default)]
pub struct Lease(AtomicU64);

impl Lease {
    #[inline]
    pub fn runs(&self) -> bool {
        millis(Instant::now()).max(LAPSED) < self.0.load(SeqCst)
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

    pub(super) fn extend_to(&self, end: Instant) {
        self.0.fetch_max(millis(end), SeqCst);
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

#[inline]
fn millis(time: Instant) -> u64 {
    time.saturating_duration_since(*EPOCH).as_millis() as u64
}
