//! Orders a thread's later commands after the work of the queues that it has released.
//!
//! libsycl 2024.2 drops a kernel's `depends_on` events if its queue is in order. Programs that chain
//! short-lived queues still work on Intel's plugin, because its release of a queue waits. Ours
//! returns at once, so it has the device keep that order.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::{ObjectId, Ref, Weak};

use super::Queue;
use crate::error::Result;
use crate::event::{Event, Waits};

/// The last event of one stream of a released queue.
struct LastEvent {
    event: Weak<Event>,
    /// The queue that last waited for it. Once that is released too, its own last event replaces this.
    follower: Option<ObjectId>,
}

/// Saves most programs the access to a thread-local variable in each enqueue.
static EVER_USED: AtomicBool = AtomicBool::new(false);

thread_local!(static UNFINISHED: RefCell<Vec<LastEvent>> = const { RefCell::new(Vec::new()) });

impl Queue {
    /// Work that waits for a user event is left out, since a later command may be what signals that.
    pub(super) fn order_later_work_after(this: &Ref<Self>) -> Result<()> {
        let is_blocked = this.is_blocked_on_user_event();
        let mut events = Waits::new();
        let mut state = this.state.lock();
        for stream in (state.streams.streams.iter_mut()).filter(|it| !it.is_blocked_on_user_event())
        {
            events.extend(stream.last_event()?);
        }
        let deferred = state.deferred.commands.values().map(|it| &it.event);
        events.extend(
            deferred
                .filter(|it| !it.is_blocked_on_user_event())
                .cloned(),
        );
        drop(state);
        if events.is_empty() {
            return Ok(());
        }
        EVER_USED.store(true, Relaxed);
        _ = UNFINISHED.try_with(|unfinished| {
            let mut unfinished = unfinished.borrow_mut();
            unfinished
                .retain(|it| it.event.is_alive() && (is_blocked || it.follower != Some(this.id())));
            unfinished.extend(events.iter().map(|event| LastEvent {
                event: event.downgrade(),
                follower: None,
            }));
        });
        Ok(())
    }

    /// Adds the unfinished work of the queues that this thread has released to `waits`.
    #[inline(always)]
    pub(crate) fn follow_released_queues(this: &Ref<Self>, waits: &mut Waits) {
        #[inline(never)]
        fn follow(this: &Ref<Queue>, waits: &mut Waits) {
            let Ok(mut unfinished) = UNFINISHED.try_with(RefCell::take) else {
                return;
            };
            unfinished.retain_mut(|last| {
                let is_unfinished =
                    |it: &Ref<Event>| !it.has_retired() && Event::resolve(it).is_ok();
                let Some(event) = last.event.upgrade().filter(is_unfinished) else {
                    return false;
                };
                if *event.context() == this.context {
                    last.follower = Some(this.id());
                    waits.push(event);
                }
                true
            });
            _ = UNFINISHED.try_with(|kept| kept.replace(unfinished));
        }
        if EVER_USED.load(Relaxed) {
            follow(this, waits);
        }
    }
}
