//! A bound on the bytes that requests and answers hold at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

use super::problem::{Code, Problem, Result};

/// Anything larger cannot have the last of the room, so that it does not crowd out ordinary requests.
const SMALL: usize = 256 << 10;

/// The last of the room is kept for writes, watches and metrics, by which operators see and mend things.
#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    Ordinary,
    Urgent,
}

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    /// The budget that this is one token's share of.
    whole: Option<Arc<Budget>>,
}

/// Bytes counted against a budget until this is dropped.
pub struct Charge {
    budget: Arc<Budget>,
    urgency: Urgency,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Budget> {
        Arc::new(Budget { limit, used: AtomicUsize::new(0), whole: None })
    }

    pub fn share(self: &Arc<Self>) -> Arc<Budget> {
        Arc::new(Budget { limit: self.limit / 3 * 2, used: AtomicUsize::new(0), whole: Some(self.clone()) })
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn charge(self: &Arc<Self>, bytes: usize, urgency: Urgency) -> Result<Charge> {
        let mut charge = Charge { budget: self.clone(), urgency, bytes: 0 };
        charge.raise_to(bytes)?;
        Ok(charge)
    }

    /// For an answer that cannot be refused, because its write is done.
    pub fn overdraw(self: &Arc<Self>, bytes: usize) -> Charge {
        self.with_whole().for_each(|budget| _ = budget.used.fetch_add(bytes, Relaxed));
        Charge { budget: self.clone(), urgency: Urgency::Urgent, bytes }
    }

    fn with_whole(&self) -> impl Iterator<Item = &Budget> {
        std::iter::once(self).chain(self.whole.as_deref())
    }

    /// Raises one charge from `held` to `bytes`, here and in the whole.
    fn take(&self, held: usize, bytes: usize, urgency: Urgency) -> Result<()> {
        let sixteenths = match (urgency, bytes > SMALL) {
            (Urgency::Ordinary, true) => 12,
            (Urgency::Ordinary, false) => 14,
            (Urgency::Urgent, true) => 15,
            (Urgency::Urgent, false) => 16,
        };
        let more = bytes - held;
        // With nothing else in flight, waiting would not help.
        let fits = |used: usize| (used + more <= self.limit / 16 * sixteenths || used == held).then_some(used + more);
        self.used.fetch_update(Relaxed, Relaxed, fits).map_err(|_| {
            let (who, limit) =
                (if self.whole.is_some() { "this token" } else { "the server" }, self.limit.div_ceil(1 << 20));
            Problem::new(
                Code::Overloaded,
                format!("{who} is at its limit of {limit} MiB in flight; nothing was changed"),
            )
        })?;
        let taken = self.whole.as_ref().map_or(Ok(()), |whole| whole.take(held, bytes, urgency));
        taken.inspect_err(|_| _ = self.used.fetch_sub(more, Relaxed))
    }
}

impl Charge {
    pub fn raise_to(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            self.budget.take(self.bytes, bytes, self.urgency)?;
            self.bytes = bytes;
        }
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.with_whole().for_each(|budget| _ = budget.used.fetch_sub(self.bytes, Relaxed));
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Small charges, until there is no room for another.
    fn fill(budget: &Arc<Budget>, urgency: Urgency) -> Vec<Charge> {
        std::iter::from_fn(|| budget.charge(64 << 10, urgency).ok()).collect()
    }

    #[test]
    fn one_token_leaves_room_for_others_and_all_leave_room_for_what_is_urgent() {
        let whole = Budget::new(48 << 20);
        let (one, other) = (whole.share(), whole.share());
        let held = [fill(&one, Urgency::Ordinary), fill(&other, Urgency::Ordinary), fill(&one, Urgency::Urgent)];
        assert_eq!(held.each_ref().map(|charges| charges.len() / 16), [28, 14, 4]);
        drop(held);
        assert_eq!([whole.used(), one.used(), other.used()], [0; 3]);
    }
}
