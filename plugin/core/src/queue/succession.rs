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

/// The end of a released queue's lane.
struct Tail {
    event: Weak<Event>,
    /// The queue that last waited for it, and whose own end therefore implies it.
    follower: Option<Weak<Queue>>,
}

/// Spares most programs the look at a thread-local.
static EVER_USED: AtomicBool = AtomicBool::new(false);

thread_local!(static LEFT_RUNNING: RefCell<Vec<Tail>> = const { RefCell::new(Vec::new()) });

/// Whether this thread's next command may have something to follow.
#[inline]
pub(super) fn is_pending() -> bool {
    #[inline(never)]
    fn has_tails() -> bool {
        LEFT_RUNNING
            .try_with(|tails| !tails.borrow().is_empty())
            .unwrap_or(false)
    }
    EVER_USED.load(Relaxed) && has_tails()
}

impl Queue {
    /// Work behind a gate is not followed: it may be waiting for a later command.
    pub(super) fn leave_running(this: &Ref<Self>) -> Result<()> {
        let mut scheduler = this.scheduler.lock();
        let mut ends = Waits::new();
        for lane in 0..scheduler.lanes.len() {
            ends.extend(scheduler.tail(this, lane)?);
        }
        drop(scheduler);
        let gated = ends.iter().any(|end| end.may_be_gated());
        ends.retain(|end| !end.may_be_gated());
        if !ends.is_empty() {
            EVER_USED.store(true, Relaxed);
            _ = LEFT_RUNNING.try_with(|tails| {
                let mut tails = tails.borrow_mut();
                tails.retain(|tail| {
                    tail.event.is_alive() && (gated || tail.follower != Some(this.downgrade()))
                });
                tails.extend(ends.iter().map(|end| Tail {
                    event: end.downgrade(),
                    follower: None,
                }));
            });
        }
        Ok(())
    }

    #[inline]
    pub(super) fn follow_released(this: &Ref<Self>, waits: &mut Waits) {
        if !EVER_USED.load(Relaxed) {
            return;
        }
        let Ok(mut tails) = LEFT_RUNNING.try_with(RefCell::take) else {
            return;
        };
        tails.retain_mut(|tail| {
            let Some(event) = tail.event.upgrade().filter(|event| !event.has_retired()) else {
                return false;
            };
            if *event.context() == this.context {
                tail.follower = Some(this.downgrade());
                waits.push(event);
            }
            true
        });
        _ = LEFT_RUNNING.try_with(|kept| kept.replace(tails));
    }
}
