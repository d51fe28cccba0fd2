//! What happens when the driver is out of memory: cached memory goes back to it, and an allocation
//! waits for freed memory that commands still use, but no longer than it has to.

use std::time::Duration;

use zepi_handles::Ref;

use super::Context;
use crate::device::Device;
use crate::error::Result;
use crate::pool::activity::memory_activity;
use crate::pool::slab::is_evicting;

/// The pause between two polls starts at the first of these, and doubles up to the second.
const SHORTEST_BACKOFF: Duration = Duration::from_micros(20);
const LONGEST_BACKOFF: Duration = Duration::from_millis(1);

/// While other threads keep allocating and freeing, memory that was to come back can go to them.
/// An allocation fails when that has happened this many times.
const MOST_LOST_ROUNDS: u32 = 100;

impl Context {
    /// Gives the idle memory of all contexts back to the drivers. Returns whether there was any.
    pub(crate) fn trim_pools() -> bool {
        let trimmed = Ref::<Self>::all().filter(|context| context.memory.trim());
        let mut any = trimmed.count() > 0;
        while is_evicting() {
            any = true;
            std::thread::yield_now();
        }
        any
    }

    /// Runs `allocate`, and again after giving back cached memory. This never waits for a device.
    pub(crate) fn retry_after_trim<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
        match allocate() {
            Err(error) if error.is_out_of_memory() && Self::trim_pools() => allocate(),
            other => other,
        }
    }

    /// Waits for the commands that now keep released memory alive, or until `is_enough` returns
    /// true. Returns whether there were any.
    pub(crate) fn reclaim(mut is_enough: impl FnMut() -> bool) -> bool {
        let queues = Ref::<Self>::all().flat_map(|context| context.queues());
        let mut polls = Vec::from_iter(queues.filter_map(|it| it.users_of_released_memory()));
        let (any, mut backoff) = (!polls.is_empty(), SHORTEST_BACKOFF);
        while !polls.is_empty() && !is_enough() {
            std::thread::sleep(backoff);
            backoff = LONGEST_BACKOFF.min(2 * backoff);
            polls.retain(|have_completed| !have_completed());
        }
        any
    }

    /// Runs `allocate` until it succeeds, or no more memory is going to come back.
    pub(crate) fn retry_on_oom<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
        let lacks_memory = |it: &Result<T>| it.as_ref().is_err_and(|it| it.may_pass_with_memory());
        let (mut result, mut lost_rounds) = (allocate(), 0);
        while lacks_memory(&result) && lost_rounds < MOST_LOST_ROUNDS {
            let before = memory_activity();
            let mut try_again = || {
                if lacks_memory(&result) {
                    result = allocate();
                }
                !lacks_memory(&result)
            };
            let has_waited = Self::reclaim(&mut try_again);
            try_again();
            let after = memory_activity();
            if !has_waited && after == before {
                break;
            }
            lost_rounds += u32::from(after.taken != before.taken);
        }
        result
    }
}

impl Device {
    /// Whether `size` more bytes of device memory exceed what the device has, even if all memory
    /// that callers have freed comes back.
    pub(crate) fn can_never_fit(&self, size: usize) -> bool {
        let used = Ref::<Context>::all().map(|context| context.memory.used_on(self));
        size.saturating_add(used.sum()) as u64 > self.total_memory()
    }

    /// Returns the free memory in bytes. Cached memory is first given back to the driver, so that
    /// all that is reported can be allocated, also through Level Zero or by another process.
    pub fn free_memory(&self) -> Result<u64> {
        Ref::<Context>::all().for_each(|context| context.memory.trim_devices());
        self.free_memory_of_driver()
    }
}
