//! A bound on the bytes that requests and answers hold at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

use super::problem::{Code, Problem, Result};

/// Anything larger is kept out of the last quarter, so that it cannot crowd out ordinary requests.
const SMALL: usize = 256 << 10;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// Bytes counted against the budget until this is dropped.
pub struct Charge {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Budget> {
        Arc::new(Budget { limit, used: AtomicUsize::new(0) })
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Result<Charge> {
        let mut charge = Charge { budget: self.clone(), bytes: 0 };
        charge.raise_to(bytes)?;
        Ok(charge)
    }

    /// For an answer that cannot be refused, because its write is done.
    pub fn overdraw(self: &Arc<Self>, bytes: usize) -> Charge {
        self.used.fetch_add(bytes, Relaxed);
        Charge { budget: self.clone(), bytes }
    }
}

impl Charge {
    pub fn raise_to(&mut self, bytes: usize) -> Result<()> {
        let Some(more @ 1..) = bytes.checked_sub(self.bytes) else { return Ok(()) };
        let Budget { limit, used } = &*self.budget;
        let ceiling = if bytes > SMALL { limit - limit / 4 } else { *limit };
        // With nothing else in flight, waiting would not help.
        let fits = |used: usize| (used + more <= ceiling || used == self.bytes).then_some(used + more);
        used.fetch_update(Relaxed, Relaxed, fits).map_err(|_| {
            let detail = format!("the server is at its limit of {} MiB in flight; nothing was changed", limit >> 20);
            Problem::new(Code::Overloaded, detail)
        })?;
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// One charge for memory that many requests hold, lasting until the last of them lets go.
#[derive(Default)]
pub struct SharedCharge(Mutex<Weak<Charge>>);

impl SharedCharge {
    pub fn join_or(&self, charge: impl FnOnce() -> Result<Charge>) -> Result<Arc<Charge>> {
        let mut shared = self.0.lock();
        let charge = shared.upgrade().map_or_else(|| charge().map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&charge);
        Ok(charge)
    }
}

/// Ties a charge to bytes, so that it lasts until the socket has taken the last of them.
pub fn charged(bytes: impl AsRef<[u8]> + Send + 'static, charge: impl Send + 'static) -> Bytes {
    struct Charged<B, C> {
        bytes: B,
        _charge: C,
    }
    impl<B: AsRef<[u8]>, C> AsRef<[u8]> for Charged<B, C> {
        fn as_ref(&self) -> &[u8] {
            self.bytes.as_ref()
        }
    }
    Bytes::from_owner(Charged { bytes, _charge: charge })
}
