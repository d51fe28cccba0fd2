//! Orders a thread's later commands after the work of the queues that it has released.
//!
//! libsycl 2024.2 and 2025.0 drop a kernel's `depends_on` events if its queue is in order. Programs
//! that chain short-lived queues still work on Intel's plugin, because its release of a queue waits.
//! Ours returns at once, so it has the device keep that order.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::{ObjectId, Ref, Weak};
use zepi_loader::Op;

use super::Queue;
use super::options::EnqueueArgs;
use crate::command::data::CommandData;
use crate::command::encoder::Operations;
use crate::error::Result;
use crate::event::kind::CommandKind;
use crate::event::{Event, Waits};
use crate::stream::EngineType;

/// The last event of one stream of a released queue.
struct LastEvent {
    event: Weak<Event>,
    /// The queue that last waited for it. Once that is released too, its own last event replaces this.
    follower: Option<ObjectId>,
}

impl LastEvent {
    fn new(event: &Ref<Event>) -> Self {
        Self {
            event: event.downgrade(),
            follower: None,
        }
    }
}

/// The most events of one context that each later command has to wait for.
const MOST_EVENTS: usize = 8;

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
        let Ok(mut unfinished) = UNFINISHED.try_with(RefCell::take) else {
            return Ok(());
        };
        unfinished
            .retain(|it| it.event.is_alive() && (is_blocked || it.follower != Some(this.id())));
        unfinished.extend(events.iter().map(LastEvent::new));
        let joined = Self::join_if_many(this, &mut unfinished);
        _ = UNFINISHED.try_with(|kept| kept.replace(unfinished));
        joined
    }

    /// Replaces the events of this queue's context with that of one marker, if there are many.
    fn join_if_many(this: &Ref<Self>, unfinished: &mut Vec<LastEvent>) -> Result<()> {
        let ours = |last: &LastEvent| {
            last.event
                .upgrade()
                .filter(|it| *it.context() == this.context)
        };
        let waits = &mut Waits::from_iter(unfinished.iter().filter_map(ours));
        if waits.len() <= MOST_EVENTS {
            return Ok(());
        }
        let marker = Self::submit(
            &Self::internal(&this.context, &this.device)?,
            Operations::new(&[Op::Barrier]),
            EngineType::Compute,
            &mut EnqueueArgs::after(waits, CommandKind::Marker),
            &mut CommandData::default(),
        )?;
        unfinished.retain(|last| ours(last).is_none());
        unfinished.extend(marker.iter().map(LastEvent::new));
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
