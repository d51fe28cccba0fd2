//! Converts a command's start and end timestamps into times of the device's clock.
//!
//! Before Xe2 a timestamp has 32 bits, and wraps every few minutes. So zepi keeps a lower bound for
//! each timestamp, and takes the first time from that bound on whose low bits match.
//!
//! Invariant: each lower bound is less than one wrap period before the true time. The bounds start
//! as the time of submission, and the completion thread raises them while the command is
//! unfinished.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::device::clock::Clock;

/// When a command ran, in nanoseconds of its device's clock.
#[derive(Debug, Clone, Copy)]
pub struct Times {
    pub start: u64,
    pub end: u64,
}

/// A command's time of submission, and the lower bounds of its start and end, in ticks of the
/// device's clock.
#[derive(Default)]
pub(crate) struct Timing {
    submitted: AtomicU64,
    earliest_start: AtomicU64,
    earliest_end: AtomicU64,
    /// Whether profiling queries may return the times. If not, they are only for the trace.
    is_profiled: AtomicBool,
}

impl Timing {
    /// Starts over, for a command that is about to be appended.
    pub fn reset(&self, submitted: u64, is_profiled: bool) {
        for time in [&self.submitted, &self.earliest_start, &self.earliest_end] {
            time.store(submitted, Relaxed);
        }
        self.is_profiled.store(is_profiled, Relaxed);
    }

    /// The time of submission, if the command is profiled.
    pub fn submit_time(&self) -> Option<u64> {
        (self.is_profiled.load(Relaxed)).then(|| self.submitted.load(Relaxed))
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
