//! The timers of a device, which are derived from the host's clock.

use std::sync::OnceLock;

use crate::driver;

/// Converts nanoseconds of the host's clock to the ticks that the device counts.
pub fn ticks(nanoseconds: u64) -> u64 {
    driver::profile().map_or(nanoseconds, |profile| {
        (u128::from(nanoseconds) * u128::from(profile.timer_hertz) / 1_000_000_000) as u64
    })
}

/// The value of the device's global timer at a time of the host's clock.
pub fn global_timestamp(nanoseconds: u64) -> u64 {
    let bits = driver::profile().map_or(64, |profile| profile.global_timestamp_bits);
    ticks(nanoseconds) & u64::MAX >> (64 - bits)
}

/// The global timer as `zeDeviceGetGlobalTimestamps` returns it. Intel's driver adds the wraps that
/// have happened since its first reading (`DeviceTime::getGpuCpuTime`).
pub fn unwrapped_global_timestamp(nanoseconds: u64) -> u64 {
    static EARLIER_WRAPS: OnceLock<u64> = OnceLock::new();
    let earlier = EARLIER_WRAPS.get_or_init(|| ticks(nanoseconds) - global_timestamp(nanoseconds));
    ticks(nanoseconds).saturating_sub(*earlier)
}
