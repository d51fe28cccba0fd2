//! Event pools, events and fences. A fence is an ordinary event that belongs to a queue.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use level_zero_sys::*;
use parking_lot::Mutex;

use super::queue::Queue;
use crate::diagnostic::error::{Result, require};
use crate::handle::id::Id;
use crate::handle::table::{Boxed, Ref, Shared, table};
use crate::scheduler::event::{EventFlags, EventState};
use crate::scheduler::stream::SyncPoint;
use crate::scheduler::{lifetime, wait};

table!(POOLS: Boxed<Pool>, EventPool, _ze_event_pool_handle_t);
table!(EVENTS: Event, Event, _ze_event_handle_t);
table!(FENCES: Event, Fence, _ze_fence_handle_t);

pub struct Pool {
    pub context: Id,
    pub flags: ze_event_pool_flags_t,
    pub event_flags: EventFlags,
    pub count: u32,
    /// The indices that have a live event.
    pub taken: Mutex<HashSet<u32>>,
}

#[derive(Clone)]
pub enum Parent {
    Pool {
        pool: Shared<Pool>,
        index: u32,
        signal_scope: u32,
        wait_scope: u32,
    },
    Queue(Shared<Queue>),
}

#[derive(Default)]
pub struct Event {
    state: EventState,
    context: AtomicU64,
    /// Its latest signal was appended to a regular list. A counter-based event then gets a value
    /// only when that list is executed.
    is_recorded: AtomicBool,
    /// Its latest signal went into a graph whose capture has not ended.
    is_captured: AtomicBool,
    parent: Mutex<Option<Parent>>,
}

impl Deref for Event {
    type Target = EventState;
    fn deref(&self) -> &EventState {
        &self.state
    }
}

impl Event {
    pub fn create(pool: Shared<Pool>, desc: &ze_event_desc_t) -> Result<Id> {
        let (id, index, count) = (pool.id, desc.index, pool.count);
        require!(
            index < count,
            EventIndex,
            "index {index} is past the {count} of {id}"
        );
        let mut taken = pool.taken.lock();
        pool.id.check_live()?;
        require!(
            !taken.contains(&index),
            EventIndex,
            "index {index} of {id} already has an event"
        );
        let parent = Parent::Pool {
            pool: pool.clone(),
            index,
            signal_scope: desc.signal,
            wait_scope: desc.wait,
        };
        let event = EVENTS.insert(|it| it.init(pool.context, pool.event_flags, false, parent))?;
        taken.insert(index);
        Ok(event.id)
    }

    pub fn create_fence(queue: Shared<Queue>, is_signalled: bool) -> Result<Id> {
        let (context, parent) = (queue.target.context, Parent::Queue(queue.clone()));
        let fence =
            FENCES.insert(|it| it.init(context, EventFlags::empty(), is_signalled, parent))?;
        queue.fences.fetch_add(1, SeqCst);
        Ok(fence.id)
    }

    fn init(&self, context: Id, flags: EventFlags, is_signalled: bool, parent: Parent) {
        self.state.init(flags, is_signalled);
        self.context.store(context.handle(), Relaxed);
        self.is_recorded.store(false, Relaxed);
        self.set_captured(false);
        *self.parent.lock() = Some(parent);
    }

    pub fn is_recorded(&self) -> bool {
        self.is_recorded.load(Relaxed)
    }

    pub fn is_captured(&self) -> bool {
        self.is_captured.load(Relaxed)
    }

    pub fn set_captured(&self, is_captured: bool) {
        self.is_captured.store(is_captured, Relaxed);
    }

    pub fn set_recorded(&self, is_recorded: bool) {
        self.is_recorded.store(is_recorded, Relaxed);
    }
}

impl Ref<Event> {
    pub fn state(self) -> Ref<EventState> {
        self.map(|event| &event.state)
    }

    pub fn parent(self) -> Result<Parent> {
        self.parent
            .lock()
            .clone()
            .ok_or_else(|| self.id.destroyed())
    }

    pub fn check_context(self, context: Id) -> Result {
        self.id.check_context(self.context.load(Relaxed), context)
    }

    /// Refuses a counter-based event, which only an in-order list can change.
    pub fn check_ordinary(self) -> Result {
        require!(
            !self.is_counter_based(),
            EventKind,
            "{} is counter-based, so it cannot be reset or signalled by the host",
            self.id
        );
        Ok(())
    }

    pub fn check_timed(self) -> Result {
        require!(
            self.is_timed(),
            EventKind,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "{} is from a pool with no timestamps",
            self.id
        );
        Ok(())
    }

    pub fn reset(self) -> Result {
        self.check_ordinary()?;
        lifetime::check_unused(self.id, &self.id)?;
        self.set(SyncPoint::NEVER);
        Ok(())
    }

    pub fn wait(self, timeout: u64) -> Result {
        wait::for_event(self.state(), timeout)
    }

    pub fn destroy(self) -> Result {
        let id = self.id;

        require!(
            !self.has_waiters(),
            InUse,
            "{id} is in use by a thread that waits for it"
        );
        let forget_parent = |event: &Event| *event.parent.lock() = None;
        match self.parent()? {
            Parent::Pool { pool, index, .. } => {
                lifetime::destroy(&EVENTS, id, &id, forget_parent)?;
                pool.taken.lock().remove(&index);
            }
            Parent::Queue(queue) => {
                lifetime::destroy(&FENCES, id, &id, forget_parent)?;
                queue.fences.fetch_sub(1, SeqCst);
            }
        }
        Ok(())
    }
}

impl Shared<Pool> {
    pub fn destroy(&self) -> Result {
        let taken = self.taken.lock();
        let (id, count) = (self.id, taken.len());
        require!(
            count == 0,
            LiveChildren,
            "{id} still has {count} live event(s)"
        );
        lifetime::destroy_boxed(&POOLS, id)
    }
}
