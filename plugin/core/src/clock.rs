//! One time base for a device, whose counters are narrow and wrap.

use parking_lot::Mutex;
use zepi_loader::sys::ze_device_properties_t;

use crate::Result;

const SECOND: u128 = 1_000_000_000;

pub(crate) struct Clock {
    device: zepi_loader::Device,
    hertz: u64,
    global_mask: u64,
    kernel_mask: u64,
    /// The latest reading: unwrapped ticks, and the host's nanoseconds.
    latest: Mutex<Option<(u64, u64)>>,
}

fn mask(bits: u32) -> u64 {
    if (1..64).contains(&bits) {
        (1 << bits) - 1
    } else {
        u64::MAX
    }
}

/// The first value from `floor - slack` on whose low bits are those of `raw`, but at least `floor`.
///
/// Two readings of one clock can disagree a little, which must not pass for a whole turn.
fn unwrap_from(floor: u64, raw: u64, mask: u64) -> u64 {
    let from = if mask == u64::MAX {
        0
    } else {
        floor.saturating_sub(mask / 64)
    };
    (from + (raw.wrapping_sub(from) & mask)).max(floor)
}

impl Clock {
    pub fn new(device: zepi_loader::Device, properties: &ze_device_properties_t) -> Self {
        Self {
            device,
            hertz: properties.timerResolution.max(1),
            global_mask: mask(properties.timestampValidBits),
            kernel_mask: mask(properties.kernelTimestampValidBits),
            latest: Mutex::new(None),
        }
    }

    /// The device's ticks, unwrapped, and the host's nanoseconds.
    pub fn read(&self) -> Result<(u64, u64)> {
        let mut latest = self.latest.lock();
        let (raw, host) = self.device.timestamps()?;
        // The host's clock says how often the counter wrapped since the last reading.
        let floor = latest.map_or(0, |(ticks, then)| {
            let passed = (u128::from(host - then) * u128::from(self.hertz) / SECOND) as u64;
            ticks + passed.saturating_sub(self.global_mask / 2)
        });
        Ok(*latest.insert((unwrap_from(floor, raw, self.global_mask), host)))
    }

    /// A command's timestamp, taken to lie within one turn of the counter after `since`.
    pub fn after(&self, since: u64, raw: u64) -> u64 {
        unwrap_from(since, raw, self.kernel_mask)
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        (u128::from(ticks) * SECOND / u128::from(self.hertz)) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::{mask, unwrap_from};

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
