//! Imitates one Intel GPU and its driver, as `ZEPI_PROFILE` asks. `docs/profiles.md` is the guide.
//!
//! | Module | Job |
//! |---|---|
//! | `table` | What each product reports, and which of the behaviours below it has |
//! | `append` | How an appended command would be encoded, and the rules on appending |
//! | `copy` | Copies that Intel's driver completes inside the append |
//! | `ring` | The order among the lists and queues of one engine |
//! | `cache` | Writes that are still in the device's cache |
//! | `event` | What Intel's driver remembers about an event |
//! | `wait` | Host waits and queries |
//! | `residency` | Memory that counts against the device only once it is used |
//!
//! Comments name the functions of Intel's compute-runtime 26.27 whose conditions are followed. A
//! call that would do harm is reported and then carried out as it would be with no profile.

pub mod append;
pub mod cache;
mod copy;
pub mod event;
pub mod residency;
pub mod ring;
mod table;
pub mod wait;

use std::sync::OnceLock;

pub use table::{PROFILES, Profile};

static ACTIVE: OnceLock<&'static Profile> = OnceLock::new();

/// Call once, before the first object is created.
pub fn activate(profile: &'static Profile) {
    ACTIVE.get_or_init(|| profile);
}

#[inline]
pub fn active() -> Option<&'static Profile> {
    ACTIVE.get().copied()
}

/// Converts nanoseconds of the host's clock to the ticks that the device counts.
pub fn ticks(nanoseconds: u64) -> u64 {
    active().map_or(nanoseconds, |profile| {
        (u128::from(nanoseconds) * u128::from(profile.timer_hertz) / 1_000_000_000) as u64
    })
}

/// The value of the device's global timer at a time of the host's clock.
pub fn global_timestamp(nanoseconds: u64) -> u64 {
    let bits = active().map_or(64, |profile| profile.global_timestamp_bits);
    ticks(nanoseconds) & u64::MAX >> (64 - bits)
}

/// The same as the host reads it. Intel's driver adds the wraps that have happened since its first
/// reading (`DeviceTime::getGpuCpuTime`).
pub fn unwrapped_global_timestamp(nanoseconds: u64) -> u64 {
    static EARLIER_WRAPS: OnceLock<u64> = OnceLock::new();
    let earlier = EARLIER_WRAPS.get_or_init(|| ticks(nanoseconds) - global_timestamp(nanoseconds));
    ticks(nanoseconds).saturating_sub(*earlier)
}
