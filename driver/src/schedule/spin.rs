//! Looking for progress for a moment, before going to sleep.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_micros(40);
/// After this many spins in a row have been in vain, only every [`RETRY`]th is made.
const TOLERATED: u32 = 2;
const RETRY: u32 = 32;

/// Spins only while that pays. It does not when commands are long, or when the thread that is
/// awaited needs the very core that would spin.
pub struct Spinner {
    misses: AtomicU32,
}

impl Spinner {
    pub const fn new() -> Self {
        Self {
            misses: AtomicU32::new(0),
        }
    }

    /// Returns whether `is_done` came true, within `limit` at most.
    pub fn spin(&self, limit: Duration, is_done: impl Fn() -> bool) -> bool {
        let misses = self.misses.fetch_add(1, Relaxed);
        if misses >= TOLERATED && !misses.is_multiple_of(RETRY) {
            return is_done();
        }
        let deadline = Instant::now() + limit.min(LONGEST);
        while !is_done() {
            if Instant::now() >= deadline {
                return false;
            }
            std::hint::spin_loop();
        }
        self.misses.store(0, Relaxed);
        true
    }
}
