//! The conditions that restrict how commands run. They can be read without the scheduler's lock.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;

use crate::diagnostic::error::{Error, Result};

bitflags::bitflags! {
    /// While any is set, no command completes inline or is submitted ahead to a GPU.
    #[derive(Clone, Copy)]
    pub struct SchedulerFlags: u8 {
        /// A test has paused the device.
        const PAUSED = 1 << 0;
        const LOST = 1 << 1;
        /// The driver has paused the device itself, to move a block's pages.
        const QUIESCING = 1 << 2;
        /// A check or an injected fault has to see each command run by itself.
        const OBSERVED = 1 << 3;
        /// The schedule delays ready work, so a thread that waits must demand it.
        const DELAYS = 1 << 4;
    }
}

static FLAGS: AtomicU8 = AtomicU8::new(0);

pub(super) fn get() -> SchedulerFlags {
    SchedulerFlags::from_bits_retain(FLAGS.load(SeqCst))
}

pub(super) fn set(flag: SchedulerFlags, is_on: bool) {
    match is_on {
        true => FLAGS.fetch_or(flag.bits(), SeqCst),
        false => FLAGS.fetch_and(!flag.bits(), SeqCst),
    };
}

/// Whether no further command may start.
pub(super) fn is_halted() -> bool {
    get().intersects(SchedulerFlags::PAUSED | SchedulerFlags::LOST | SchedulerFlags::QUIESCING)
}

pub fn check_not_lost() -> Result {
    match get().contains(SchedulerFlags::LOST) {
        true => Err(Error::DEVICE_LOST),
        false => Ok(()),
    }
}
