//! Reads the host's monotonic clock.

/// Returns nanoseconds of `CLOCK_MONOTONIC`.
#[inline]
pub fn host_time() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

#[inline]
fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the output is live.
    unsafe { libc::clock_gettime(clock, &raw mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Like [`host_time`], but cheaper, and up to one tick of the system's timer behind.
#[inline]
pub fn coarse_host_time() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC_COARSE)
}
