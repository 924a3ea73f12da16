//! Noticing a fork, after which this process has none of the threads that it started.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// How many forks lie between this process and the one that first called [`watch`].
#[inline]
pub fn count() -> u32 {
    FORKS.load(Relaxed)
}

/// Asking for the process id at each lookup would cost as much as the lookup, and an interpreter's own
/// hooks miss the forks that a server such as uWSGI makes from C.
pub fn watch() {
    static ONCE: Once = Once::new();
    #[cfg(unix)]
    ONCE.call_once(|| {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        // SAFETY: The handler only adds to an atomic, which is allowed in the child of a fork.
        #[expect(unsafe_code, reason = "the standard library has no hook for forks")]
        let _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
}
