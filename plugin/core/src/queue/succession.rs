//! Ordering a thread's later commands after the work of queues that it released.
//!
//! libsycl 2024.2 drops a kernel's `depends_on` events when its queue is in order. Programs that
//! chain short-lived queues get away with it on Intel's plugin, whose release waits. Ours returns
//! at once, so it leaves that order to the device.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::{Ref, Weak};

use super::Queue;
use crate::{Event, Result, Waits};

/// How many last events a thread remembers. In a chain, the newest implies the others.
const REMEMBERED: usize = 8;

/// Spares most programs the look at a thread-local.
static EVER_USED: AtomicBool = AtomicBool::new(false);

thread_local!(static LEFT_RUNNING: RefCell<Vec<Weak<Event>>> = const { RefCell::new(Vec::new()) });

impl Queue {
    pub(super) fn leave_running(this: &Ref<Self>) -> Result<()> {
        let mut scheduler = this.scheduler.lock();
        for lane in 0..scheduler.lanes.len() {
            let Some(last) = scheduler.tail(this, lane)? else {
                continue;
            };
            EVER_USED.store(true, Relaxed);
            _ = LEFT_RUNNING.try_with(|events| {
                let mut events = events.borrow_mut();
                events.truncate(REMEMBERED - 1);
                events.insert(0, last.downgrade());
            });
        }
        Ok(())
    }

    /// Work behind a gate is not followed: it may be waiting for the command that is submitted now.
    #[inline]
    pub(super) fn follow_released(&self, waits: &mut Waits) {
        if !EVER_USED.load(Relaxed) {
            return;
        }
        let Ok(mut events) = LEFT_RUNNING.try_with(RefCell::take) else {
            return;
        };
        events.retain(|event| {
            let Some(event) = event.upgrade().filter(|event| !event.has_retired()) else {
                return false;
            };
            if *event.context() == self.context
                && event.source().is_some_and(|source| source.gates.all_open())
            {
                waits.push(event);
            }
            true
        });
        _ = LEFT_RUNNING.try_with(|kept| kept.replace(events));
    }
}
