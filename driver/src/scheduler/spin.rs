//! Spins for a short time before a thread goes to sleep, since waking it costs more than a short
//! command.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_micros(40);
/// After this many spins in a row have timed out, only one spin in [`RETRY`] is made.
const TOLERATED: u32 = 2;
const RETRY: u32 = 32;

/// Stops spinning when recent spins have timed out. They do when commands are long, or when the
/// awaited thread needs the core that is spinning.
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
