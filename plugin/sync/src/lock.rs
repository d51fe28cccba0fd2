//! A mutex for the launch path, whose unlock is a plain store.
//!
//! A parking mutex pays for a second atomic operation to find its sleepers, and a launch takes
//! seven locks. Here a waiter wakes itself: it spins, then yields, then naps.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

pub type QuickMutex<T> = lock_api::Mutex<RawQuickMutex, T>;
pub type QuickGuard<'a, T> = lock_api::MutexGuard<'a, RawQuickMutex, T>;

pub struct RawQuickMutex(AtomicBool);

impl RawQuickMutex {
    #[cold]
    fn contend(&self) {
        for round in 0_u64.. {
            match round {
                0..100 => std::hint::spin_loop(),
                100..200 => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros((round - 199).min(1000))),
            }
            if !self.0.load(Relaxed) && lock_api::RawMutex::try_lock(self) {
                return;
            }
        }
    }
}

// SAFETY: only the thread whose swap finds `false` has the lock, until it stores `false` again.
unsafe impl lock_api::RawMutex for RawQuickMutex {
    const INIT: Self = Self(AtomicBool::new(false));
    type GuardMarker = lock_api::GuardSend;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.contend();
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        !self.0.swap(true, Acquire)
    }

    #[inline]
    unsafe fn unlock(&self) {
        self.0.store(false, Release);
    }
}
