//! Extends a device's timestamp counters, which may have fewer than 64 bits and wrap, to one 64-bit
//! clock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use zepi_loader::sys::ze_device_properties_t;

use crate::error::Result;

const SECOND: u128 = 1_000_000_000;
/// The device's clock is slow to read, so for this many nanoseconds after a reading it is
/// extrapolated from the host's clock. The two drift apart by at most 0.1 microseconds in that
/// time.
const MAX_EXTRAPOLATION: u64 = 1_000_000;

pub(crate) struct Clock {
    device: zepi_loader::Device,
    hertz: u64,
    global_mask: u64,
    kernel_mask: u64,
    /// The latest reading: unwrapped ticks, and the host's nanoseconds.
    latest: Mutex<Option<(u64, u64)>>,
    /// The nanoseconds that the quickest reading took.
    quickest: AtomicU64,
    /// The latest device ticks and host nanoseconds that `read` has returned.
    returned_ticks: AtomicU64,
    returned_at: AtomicU64,
    /// The number of device ticks in 2³² nanoseconds.
    rate: u64,
    /// Identifies the stream that last submitted to the device. Only kept if timestamps wrap.
    last_submitter: AtomicUsize,
}

fn mask(bits: u32) -> u64 {
    if (1..64).contains(&bits) {
        (1 << bits) - 1
    } else {
        u64::MAX
    }
}

/// Unwraps the counter value `raw`. Returns the first value from `floor` on whose bits under `mask`
/// equal `raw`.
///
/// Two readings of one clock can disagree a little. So a value up to 1/64 of the counter's period
/// before `floor` does not count as a wrap, and `floor` is returned for it.
fn unwrap_from(floor: u64, raw: u64, mask: u64) -> u64 {
    let from = if mask == u64::MAX {
        0
    } else {
        floor.saturating_sub(mask / 64)
    };
    (from + (raw.wrapping_sub(from) & mask)).max(floor)
}

/// Reads the device's and the host's clock, and tries up to three times for a reading that takes no
/// longer than usual. If the thread is interrupted between the two clocks, the device's clock seems
/// to be behind by the length of the interruption, until the next reading.
fn read_uninterrupted<E>(
    quickest: &AtomicU64,
    now: impl Fn() -> u64,
    read: impl Fn() -> Result<(u64, u64), E>,
) -> Result<(u64, u64), E> {
    let mut tries = 3;
    loop {
        let (before, (raw, host)) = (now(), read()?);
        let (taken, usual) = (host - before + 1, quickest.load(Relaxed));
        quickest.store(if usual == 0 { taken } else { usual.min(taken) }, Relaxed);
        tries -= 1;
        if tries == 0 || usual != 0 && taken <= 2 * usual + 1000 {
            return Ok((raw, host));
        }
    }
}

impl Clock {
    pub fn new(device: zepi_loader::Device, properties: &ze_device_properties_t) -> Self {
        Self {
            device,
            hertz: properties.timerResolution.max(1),
            global_mask: mask(properties.timestampValidBits),
            kernel_mask: mask(properties.kernelTimestampValidBits),
            latest: Mutex::new(None),
            quickest: AtomicU64::new(0),
            returned_ticks: AtomicU64::new(0),
            returned_at: AtomicU64::new(0),
            rate: ((u128::from(properties.timerResolution) << 32) / SECOND) as u64,
            last_submitter: AtomicUsize::new(0),
        }
    }

    /// Returns the device's clock in unwrapped ticks, and the host's clock in nanoseconds.
    pub fn read(&self) -> Result<(u64, u64)> {
        let latest = *self.latest.lock();
        let now = zepi_loader::host_time();
        let (ticks, host) = match latest {
            Some((ticks, then)) if now - then < MAX_EXTRAPOLATION => {
                (ticks + self.ticks_in(now - then), now)
            }
            _ => self.ask()?,
        };
        self.returned_ticks.fetch_max(ticks, Relaxed);
        self.returned_at.fetch_max(host, Release);
        Ok((ticks, host))
    }

    /// Returns the device ticks that `read` last returned, or reads again if the system's timer has
    /// ticked since. libsycl keeps a launch's submit time by itself, so this need only be accurate
    /// enough to unwrap the launch's timestamps.
    #[inline]
    pub fn recent(&self) -> Result<u64> {
        if zepi_loader::coarse_host_time() < self.returned_at.load(Acquire) {
            return Ok(self.returned_ticks.load(Relaxed));
        }
        Ok(self.read()?.0)
    }

    #[inline]
    fn ticks_in(&self, nanoseconds: u64) -> u64 {
        ((u128::from(nanoseconds) * u128::from(self.rate)) >> 32) as u64
    }

    #[inline(never)]
    fn ask(&self) -> Result<(u64, u64)> {
        let mut latest = self.latest.lock();
        let (raw, host) = read_uninterrupted(&self.quickest, zepi_loader::host_time, || {
            self.device.timestamps()
        })?;
        // The host's clock says how often the counter wrapped since the last reading.
        let floor = latest.map_or(0, |(ticks, then)| {
            let passed = self.ticks_in(host - then);
            // The result must not be less than the times that `read` has extrapolated since then.
            let extrapolated = self
                .ticks_in((host - then).min(MAX_EXTRAPOLATION))
                .min(self.global_mask / 2);
            ticks
                + passed
                    .saturating_sub(self.global_mask / 2)
                    .max(extrapolated)
        });
        Ok(*latest.insert((unwrap_from(floor, raw, self.global_mask), host)))
    }

    /// The number of ticks after which a command's timestamps wrap, if they have fewer than 64
    /// bits.
    #[inline]
    pub fn wrap_period(&self) -> Option<u64> {
        self.kernel_mask.checked_add(1)
    }

    /// Records that `stream` submits to the device. Returns whether the previous submission came
    /// from another stream.
    pub fn note_submitter(&self, stream: usize) -> bool {
        self.last_submitter.swap(stream, Relaxed) != stream
    }

    /// Unwraps a command's timestamp `raw`, which is assumed to lie less than one wrap period after
    /// `since`.
    pub fn after(&self, since: u64, raw: u64) -> u64 {
        unwrap_from(since, raw, self.kernel_mask)
    }

    /// The nanoseconds from one global timestamp to a later one.
    pub fn between(&self, earlier: u64, later: u64) -> u64 {
        self.nanoseconds(later.wrapping_sub(earlier) & self.global_mask)
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        (u128::from(ticks) * SECOND / u128::from(self.hertz)) as u64
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::atomic::AtomicU64;

    use super::{mask, read_uninterrupted, unwrap_from};

    #[test]
    fn a_reading_that_was_interrupted_is_made_again() {
        let (time, delays) = (Cell::new(0), Cell::new(&[30_000, 100][..]));
        let read = || {
            let raw = time.replace(time.get() + delays.get()[0]);
            delays.set(&delays.get()[1..]);
            Ok::<_, ()>((raw, time.get()))
        };
        let reading = read_uninterrupted(&AtomicU64::new(90), || time.get(), read);
        assert_eq!(reading, Ok((30_000, 30_100)));
    }

    #[test]
    fn a_wrapped_counter_still_moves_forward() {
        assert_eq!(unwrap_from(0x2_ffff_fff0, 0x10, mask(32)), 0x3_0000_0010);
        assert_eq!(unwrap_from(0x2_0000_0010, 0x20, mask(32)), 0x2_0000_0020);
    }

    #[test]
    fn a_reading_slightly_behind_is_not_a_turn_ahead() {
        assert_eq!(
            unwrap_from(0x2_0000_0000, 0xffff_ffff, mask(32)),
            0x2_0000_0000
        );
        assert_eq!(unwrap_from(100, 99, mask(64)), 100);
    }
}
