//! The part of an event or fence that the scheduler reads and writes: whether it is signalled, and
//! when.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use level_zero_sys::*;

use super::stream::SyncPoint;
use crate::handle::table::Ref;
use crate::{clock, driver};

bitflags::bitflags! {
    /// The kind of event that a pool makes.
    #[derive(Clone, Copy)]
    pub struct EventFlags: u8 {
        /// Counter-based, for immediate lists to signal.
        const COUNTER_IMMEDIATE = 1 << 0;
        /// Counter-based, for regular lists to signal.
        const COUNTER_REGULAR = 1 << 1;
        const TIMESTAMPS = 1 << 2;
    }
}

#[derive(Default)]
pub struct EventState {
    /// A [`SyncPoint`] that is reached exactly when the event is signalled.
    point: AtomicU64,
    /// The end of the latest command submitted to signal it, unless it is counter-based.
    signaller: AtomicU64,
    flags: AtomicU8,
    /// How many host threads wait for it.
    pub(super) waiters: AtomicU32,
    /// The start and end of the command that signalled it, on the host's clock.
    times: [AtomicU64; 2],
}

impl EventState {
    /// Overwrites the state for a new event. A counter-based event starts signalled.
    pub fn init(&self, flags: EventFlags, is_signalled: bool) {
        self.flags.store(flags.bits(), Relaxed);
        self.signaller.store(SyncPoint::NEVER.0, Relaxed);
        self.set_times([0; 2]);
        self.set(match is_signalled || self.is_counter_based() {
            true => SyncPoint::REACHED,
            false => SyncPoint::NEVER,
        });
    }

    pub fn has(&self, flags: EventFlags) -> bool {
        self.flags.load(Relaxed) & flags.bits() != 0
    }

    pub fn is_counter_based(&self) -> bool {
        self.has(EventFlags::COUNTER_IMMEDIATE | EventFlags::COUNTER_REGULAR)
    }

    pub fn is_timed(&self) -> bool {
        self.has(EventFlags::TIMESTAMPS)
    }

    pub fn has_waiters(&self) -> bool {
        self.waiters.load(SeqCst) != 0
    }

    pub fn point(&self) -> SyncPoint {
        SyncPoint(self.point.load(SeqCst))
    }

    /// Wakes no waiter.
    pub fn set(&self, point: SyncPoint) {
        self.point.store(point.0, SeqCst);
    }

    /// Notes that a command which ends at `end` has been submitted to signal the event.
    pub(super) fn expect_signal(&self, end: SyncPoint) {
        match self.is_counter_based() {
            true => self.set(end),
            false => self.signaller.store(end.0, Relaxed),
        }
    }

    pub(super) fn set_times(&self, times: [u64; 2]) {
        self.times[0].store(times[0], Release);
        self.times[1].store(times[1], Release);
    }

    pub fn timestamps(&self) -> ze_kernel_timestamp_result_t {
        let bits = driver::get().map_or(64, |driver| driver.config.timestamp_bits);
        let ticks = |index: usize| clock::ticks(self.times[index].load(Acquire));
        let span = ze_kernel_timestamp_data_t {
            kernelStart: ticks(0) & u64::MAX >> (64 - bits),
            kernelEnd: ticks(1) & u64::MAX >> (64 - bits),
        };
        ze_kernel_timestamp_result_t {
            global: span,
            context: span,
        }
    }
}

/// What a command or a host thread waits for.
#[derive(Clone, Copy)]
pub enum Wait {
    /// A point in a stream, such as the value that a counter-based event had when the wait began.
    Point(SyncPoint),
    /// The state of an event, whatever signals or resets it from now on.
    Event(Ref<EventState>),
}

impl Wait {
    /// Fixes the value of a counter-based event, so that its later signals do not affect the wait.
    pub fn capture(self) -> Self {
        match self {
            Self::Event(event) if event.is_counter_based() => Self::Point(event.point()),
            _ => self,
        }
    }

    /// The end of the command that is expected to complete the wait.
    pub(super) fn end(self) -> SyncPoint {
        match self {
            Self::Point(point) => point,
            Self::Event(event) => SyncPoint(event.signaller.load(Relaxed)),
        }
    }

    pub fn is_complete(&self) -> bool {
        match self {
            Self::Point(point) => point.is_reached(),
            Self::Event(event) => event.point().is_reached(),
        }
    }
}
