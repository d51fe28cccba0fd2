//! Converts a command's times from the device's clock to the host's clock, for the trace.

use std::collections::{BTreeMap, BTreeSet};

use zepi_handles::Ref;
use zepi_trace::now;

use crate::device::Device;
use crate::event::Event;
use crate::event::timing::Times;

/// The offset between two clocks is measured again after this many nanoseconds, since they drift.
const OFFSET_LIFETIME: u64 = 100_000_000;
/// A command's times are discarded if its end is more than this many nanoseconds after zepi saw it
/// complete.
const SLACK: u64 = 1_000_000;
/// If a failed query takes this many nanoseconds, the device is not asked again. Intel's driver
/// waits for seconds at each query for a timestamp that was never written.
const STALL: u64 = 2_000_000_000;

/// What is known of the devices' clocks, by the devices' handles.
pub(super) struct Clocks {
    /// The host time at which each clock was last read, and what to add to the clock's nanoseconds
    /// to get the host's. That is `None` if the clock could not be read.
    offsets: BTreeMap<usize, (u64, Option<u64>)>,
    /// The devices that are no longer asked for times.
    stalling: BTreeSet<usize>,
}

impl Clocks {
    pub const fn new() -> Self {
        Self {
            offsets: BTreeMap::new(),
            stalling: BTreeSet::new(),
        }
    }

    /// Returns the offset that converts a device time into a host time, by a wrapping addition.
    fn offset(&mut self, device: &Ref<Device>, time: u64) -> Option<u64> {
        match self.offsets.get(&device.handle()) {
            Some(&(then, offset)) if time - then < OFFSET_LIFETIME => offset,
            _ => {
                let reading = |_| {
                    let before = now();
                    let (own, after) = (device.time().ok()?.0, now());
                    Some((after - before, before.midpoint(after).wrapping_sub(own)))
                };
                // The quickest reading is the one that was least interrupted.
                let offset = (0..3).filter_map(reading).min().map(|(_, offset)| offset);
                self.offsets.insert(device.handle(), (time, offset));
                offset
            }
        }
    }

    /// Returns a command's times, and the offset that converts them to host times. Returns `None`
    /// if they are missing, or if they contradict that the command had completed at the host time
    /// `seen`.
    pub fn times(
        &mut self,
        device: &Ref<Device>,
        event: &Ref<Event>,
        seen: u64,
    ) -> Option<(Times, u64)> {
        if self.stalling.contains(&device.handle()) {
            return None;
        }
        // A driver with no timer may return zeros.
        let is_blank =
            || (event.command()).is_some_and(|it| matches!(it.signal.timestamps(), Ok((0, 0))));
        let timed = (event.measured_times().ok())
            .filter(|times| times.start < times.end || !is_blank())
            .and_then(|times| Some((times, self.offset(device, seen)?)))
            .filter(|(times, offset)| times.end.wrapping_add(*offset) <= seen + SLACK);
        if timed.is_none() && now() - seen > STALL {
            self.stalling.insert(device.handle());
        }
        timed
    }
}
