//! Converts a command's start and end timestamps into times of the device's clock.
//!
//! Before Xe2 a timestamp has 32 bits, and wraps every few minutes. So zepi keeps a lower bound for
//! each timestamp, and takes the first time from that bound on whose low bits match.
//!
//! Invariant: each lower bound is less than one wrap period before the true time. The bounds start
//! as the time of submission, and the completion thread raises them while the command is
//! unfinished.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::device::clock::Clock;

/// When a command ran, in nanoseconds of its device's clock.
#[derive(Debug, Clone, Copy)]
pub struct Times {
    pub start: u64,
    pub end: u64,
}

/// A command's time of submission, and the lower bounds of its start and end, in ticks of the
/// device's clock.
pub(crate) struct Timing {
    pub submitted: u64,
    earliest_start: AtomicU64,
    earliest_end: AtomicU64,
    /// Whether profiling queries may return the times. If not, they are only for the trace.
    pub is_profiled: bool,
}

impl Timing {
    pub fn new(submitted: u64, is_profiled: bool) -> Self {
        Self {
            submitted,
            earliest_start: AtomicU64::new(submitted),
            earliest_end: AtomicU64::new(submitted),
            is_profiled,
        }
    }

    /// Records that the command had not ended at `time`, and whether it may have started.
    pub fn note_unfinished(&self, time: u64, may_have_started: bool) {
        self.earliest_end.fetch_max(time, Relaxed);
        if !may_have_started {
            self.earliest_start.fetch_max(time, Relaxed);
        }
    }

    pub fn times(&self, clock: &Clock, (start, end): (u64, u64)) -> Times {
        let start = clock.after(self.earliest_start.load(Relaxed), start);
        let end = clock.after(self.earliest_end.load(Relaxed).max(start), end);
        Times {
            start: clock.nanoseconds(start),
            end: clock.nanoseconds(end),
        }
    }
}
