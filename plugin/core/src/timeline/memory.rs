//! The timeline's counters of memory, summed over all contexts.

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::Object;
use zepi_trace::{Recorder, recorder};

use crate::Context;

const NAMES: [&str; 3] = ["live USM", "buffers and staging", "held from the driver"];

/// Bytes of the blocks that the plugin uses itself, or keeps for work after they were freed.
static OWN: AtomicIsize = AtomicIsize::new(0);

#[inline]
pub(crate) fn count_own_bytes(change: isize) {
    if recorder().is_some() {
        OWN.fetch_add(change, Relaxed);
    }
}

/// The values last recorded.
pub(super) struct Counters([usize; 3]);

impl Counters {
    pub const fn new() -> Self {
        Self([0; 3])
    }

    /// This may drop the last hold on a context.
    pub fn read() -> [usize; 3] {
        let (mut used, mut reserved) = (0, 0);
        for context in Context::table().live() {
            let totals = context.usm.pool.totals();
            (used, reserved) = (used + totals.0, reserved + totals.1);
        }
        [used, OWN.load(Relaxed).max(0) as usize, reserved]
    }

    pub fn record(&mut self, recorder: &Recorder, values: [usize; 3]) {
        for ((name, last), value) in NAMES.into_iter().zip(&mut self.0).zip(values) {
            if std::mem::replace(last, value) != value {
                recorder.memory(name, value);
            }
        }
    }
}
