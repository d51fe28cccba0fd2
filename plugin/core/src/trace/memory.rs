//! The trace's counters of memory, summed over all contexts.

use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::Ref;
use zepi_trace::Recorder;

use crate::context::Context;
use crate::pool::memory::INTERNAL_BYTES;

const NAMES: [&str; 3] = ["live USM", "buffers and staging", "held from the driver"];

/// The values last recorded.
pub(super) struct Counters([usize; 3]);

impl Counters {
    pub const fn new() -> Self {
        Self([0; 3])
    }

    /// Returns the current value of each counter. This may drop the last reference to a context.
    pub fn read() -> [usize; 3] {
        let (mut used, mut reserved) = (0, 0);
        for context in Ref::<Context>::all() {
            let totals = context.memory.totals();
            (used, reserved) = (used + totals.0, reserved + totals.1);
        }
        [used, INTERNAL_BYTES.load(Relaxed).max(0) as usize, reserved]
    }

    pub fn record(&mut self, recorder: &Recorder, values: [usize; 3]) {
        for ((name, last), value) in NAMES.into_iter().zip(&mut self.0).zip(values) {
            if std::mem::replace(last, value) != value {
                recorder.memory(name, value);
            }
        }
    }
}
