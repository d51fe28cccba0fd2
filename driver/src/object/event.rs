//! Event pools, events and fences. A fence is an ordinary event that belongs to a queue.

use std::collections::HashSet;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use level_zero_sys::*;
use parking_lot::Mutex;

use super::queue::Queue;
use super::{context, driver};
use crate::engine;
use crate::error::{Result, require};
use crate::handle::{Boxed, Id, Ref, Shared, fence, table};
use crate::profile::{self, event::EventState};
use crate::schedule::{self, Condition, Point};

table!(POOLS: Boxed<Pool>, EventPool, _ze_event_pool_handle_t);
table!(EVENTS: Event, Event, _ze_event_handle_t);
table!(FENCES: Event, Fence, _ze_fence_handle_t);

/// What sort of events a pool makes.
pub mod nature {
    /// Counter-based, for immediate lists to signal.
    pub const COUNTS_IMMEDIATE: u8 = 1;
    /// Counter-based, for regular lists to signal.
    pub const COUNTS_REGULAR: u8 = 2;
    pub const TIMED: u8 = 4;
}

pub struct Pool {
    pub context: Id,
    pub flags: ze_event_pool_flags_t,
    pub nature: u8,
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
    /// A [`Point`], reached exactly when the event is signalled.
    point: AtomicU64,
    /// The [`Point`] of the latest command submitted to signal it, if it is not counter-based.
    signaller: AtomicU64,
    context: AtomicU64,
    nature: AtomicU8,
    /// Its latest signal was appended to a regular list, and so gets a value at each execution.
    is_recorded: AtomicBool,
    /// Host threads that wait for it.
    waiters: AtomicU32,
    times: [AtomicU64; 2],
    parent: Mutex<Option<Parent>>,
    pub profile: EventState,
}

impl Event {
    pub fn create(pool: Shared<Pool>, desc: &ze_event_desc_t) -> Result<Id> {
        let (index, count) = (desc.index, pool.count);
        require!(
            index < count,
            EventIndex,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "index {index} is past the {count} of {}",
            pool.id
        );
        let mut taken = pool.taken.lock();
        pool.id.check_live()?;
        require!(
            !taken.contains(&index),
            EventIndex,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "index {index} of {} already has an event",
            pool.id
        );
        let parent = Parent::Pool {
            pool: pool.clone(),
            index,
            signal_scope: desc.signal,
            wait_scope: desc.wait,
        };
        let event = EVENTS.insert(|event| {
            event.fill(pool.context, pool.nature, parent);
            event.set(if event.is_counter_based() {
                Point::REACHED
            } else {
                Point::NEVER
            });
        })?;
        taken.insert(index);
        Ok(event.id)
    }

    pub fn create_fence(queue: Shared<Queue>, is_signalled: bool) -> Result<Id> {
        let fence = FENCES.insert(|fence| {
            fence.fill(queue.target.context, 0, Parent::Queue(queue.clone()));
            fence.set(if is_signalled {
                Point::REACHED
            } else {
                Point::NEVER
            });
        })?;
        queue.fences.fetch_add(1, SeqCst);
        Ok(fence.id)
    }

    fn fill(&self, context: Id, nature: u8, parent: Parent) {
        self.context.store(context.handle(), Relaxed);
        self.nature.store(nature, Relaxed);
        self.is_recorded.store(false, Relaxed);
        self.signaller.store(Point::NEVER.0, Relaxed);
        self.stamp([0; 2]);
        self.profile.clear();
        *self.parent.lock() = Some(parent);
    }

    #[inline]
    pub fn has(&self, nature: u8) -> bool {
        self.nature.load(Relaxed) & nature != 0
    }

    #[inline]
    pub fn is_counter_based(&self) -> bool {
        self.has(nature::COUNTS_IMMEDIATE | nature::COUNTS_REGULAR)
    }

    #[inline]
    pub fn is_in(&self, context: Id) -> bool {
        self.context.load(Relaxed) == context.handle()
    }

    #[inline]
    pub fn is_timed(&self) -> bool {
        self.has(nature::TIMED)
    }

    pub fn is_recorded(&self) -> bool {
        self.is_recorded.load(Relaxed)
    }

    #[inline]
    pub fn set_recorded(&self, is_recorded: bool) {
        self.is_recorded.store(is_recorded, Relaxed);
    }

    #[inline]
    pub fn point(&self) -> Point {
        Point(self.point.load(SeqCst))
    }

    /// Notes that a command which ends at `end` has been submitted to signal the event.
    pub fn expect_signal(&self, end: Point) {
        if self.is_counter_based() {
            self.set(end);
        } else {
            self.signaller.store(end.0, Relaxed);
        }
    }

    pub fn signaller(&self) -> Point {
        Point(self.signaller.load(Relaxed))
    }

    /// Tells no waiter.
    #[inline]
    pub fn set(&self, point: Point) {
        self.point.store(point.0, Release);
    }

    /// Records the start and end of the command that is about to signal the event.
    #[inline]
    pub fn stamp(&self, times: [u64; 2]) {
        self.times[0].store(times[0], Release);
        self.times[1].store(times[1], Release);
    }

    pub fn timestamps(&self) -> ze_kernel_timestamp_result_t {
        let bits = driver::get().map_or(64, |driver| driver.config.timestamp_bits);
        let [start, end] = self
            .times
            .each_ref()
            .map(|it| profile::ticks(it.load(Acquire)) & u64::MAX >> (64 - bits));
        let span = ze_kernel_timestamp_data_t {
            kernelStart: start,
            kernelEnd: end,
        };
        ze_kernel_timestamp_result_t {
            global: span,
            context: span,
        }
    }
}

impl Ref<Event> {
    pub fn parent(self) -> Result<Parent> {
        self.parent.lock().clone().ok_or_else(|| self.id.gone())
    }

    #[inline]
    pub fn check_context(self, context: Id) -> Result {
        context::check_same(context, self.id, self.context.load(Relaxed))
    }

    /// Refuses a counter-based event, which only an in-order list can change.
    #[inline]
    pub fn check_ordinary(self) -> Result {
        require!(
            !self.is_counter_based(),
            EventKind,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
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

    /// Signals the event from outside the scheduler.
    #[inline(always)]
    pub fn signal(self) {
        if self.is_timed() {
            self.stamp([engine::now(); 2]);
        }
        if self.is_counter_based() {
            // Those who wait have captured an earlier value.
            return self.set(Point::REACHED);
        }
        // A waiter announces itself and then reads the point, so one of the two sees the other.
        self.set(Point::REACHED);
        fence::light();
        if self.id.is_held() || self.waiters.load(SeqCst) != 0 {
            schedule::poke();
        }
    }

    #[inline]
    pub fn reset(self) -> Result {
        self.check_ordinary()?;
        self.id.check_unused(&self.id)?;
        self.set(Point::NEVER);
        Ok(())
    }

    #[inline(always)]
    pub fn wait(self, timeout: u64) -> Result {
        let point = self.point();
        if point.is_reached() {
            return schedule::check_not_lost();
        }
        self.wait_unsignalled(point, timeout)
    }

    #[inline(never)]
    fn wait_unsignalled(self, point: Point, timeout: u64) -> Result {
        let condition = if self.is_counter_based() {
            Condition::Point(point)
        } else {
            Condition::Event(self)
        };
        if timeout == 0 {
            return schedule::wait(condition, 0);
        }
        self.waiters.fetch_add(1, SeqCst);
        fence::heavy();
        let outcome = schedule::wait(condition, timeout);
        self.waiters.fetch_sub(1, SeqCst);
        outcome
    }

    pub fn destroy(self) -> Result {
        let id = self.id;
        let is_awaited = self.waiters.load(SeqCst) != 0;
        require!(
            !is_awaited,
            InUse,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "{id} is in use by a thread that waits for it"
        );
        let forget_parent = |event: &Event| *event.parent.lock() = None;
        match self.parent()? {
            Parent::Pool { pool, index, .. } => {
                EVENTS.remove(id, &id, forget_parent)?;
                pool.taken.lock().remove(&index);
            }
            Parent::Queue(queue) => {
                FENCES.remove(id, &id, forget_parent)?;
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
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "{id} still has {count} live event(s)"
        );
        POOLS.delete(id)
    }
}
