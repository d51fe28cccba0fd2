//! Queues.
//!
//! A queue feeds one or more *lanes*, each of which runs its commands in order. The
//! [`scheduler`] picks a lane and submits; the [`ledger`] keeps what each command holds until it
//! is over. They have a lock each, so a submission that blocks in the driver delays no retirement.

mod channel;
mod detour;
mod enqueue;
mod express;
mod lane;
mod ledger;
mod progress;
mod scheduler;
mod succession;
mod traced;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use zepi_handles::{Ref, object};
use zepi_loader::Native;
use zepi_sync::{QuickMutex, Retirement};

pub(crate) use self::channel::{ListCache, Work};
pub use self::enqueue::Submission;
pub use self::express::Express;
use self::lane::Lane;
pub(crate) use self::lane::Role;
use self::ledger::Ledger;
pub(crate) use self::ledger::Position;
pub(crate) use self::scheduler::Request;
use self::scheduler::Scheduler;
use crate::error::report;
use crate::{Context, Device, Error, Result, settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct QueueOptions {
    pub out_of_order: bool,
    pub profiling: bool,
    /// The front end's own, only reported back. A command gets an event when its caller asks for one.
    pub flags: u64,
    pub priority: Priority,
    /// Immediate lists, or regular ones; `None` leaves the choice to us.
    pub immediate: Option<bool>,
    pub compute_index: Option<u32>,
    /// What the thread that releases this queue submits afterwards runs after this queue's work.
    pub release_orders_later_work: bool,
}

/// How a command stands to the others of its queue, beyond its wait list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Order {
    pub after_earlier: bool,
    pub before_later: bool,
}

/// A queue's native handle is one of two things.
#[derive(Debug, Clone, Copy)]
pub enum NativeQueue<T> {
    ImmediateList(T),
    CommandQueue(T),
}

pub struct Queue {
    scheduler: QuickMutex<Scheduler>,
    ledger: QuickMutex<Ledger>,
    /// The next submission should look for finished work first.
    due: AtomicBool,
    /// The lanes with unfinished work, as bits. Written under the lock of `ledger`.
    busy_lanes: AtomicU32,
    /// Its commands go on the timeline.
    traced: bool,
    pub(crate) retirement: Retirement,
    /// Others can submit to the first lane.
    exposed: AtomicBool,
    /// How the device was lost.
    lost: OnceLock<Error>,
    borrowed: bool,
    /// Its immediate lists can run a command buffer's list.
    runs_lists_immediately: bool,
    /// A borrowed queue after its last release: the owner may have destroyed the first lane.
    given_back: AtomicBool,
    options: QueueOptions,
    device: Ref<Device>,
    context: Ref<Context>,
}

object!(Queue, "queue", Queue::last_release);

impl Queue {
    /// Makes a queue, or wraps `native`.
    pub fn new(
        context: Ref<Context>,
        device: Ref<Device>,
        options: QueueOptions,
        native: Option<NativeQueue<Native>>,
    ) -> Result<Ref<Self>> {
        context.home_of(&device)?;
        let engines = device.compute_queues().numQueues;
        if let Some(index) = options.compute_index {
            ensure!(
                index < engines,
                InvalidValue,
                "compute index {index}, but the device has {engines}"
            );
        }
        let mut queue = Self {
            scheduler: QuickMutex::default(),
            ledger: QuickMutex::default(),
            due: AtomicBool::new(false),
            busy_lanes: AtomicU32::new(0),
            traced: settings().trace,
            retirement: Retirement::default(),
            exposed: AtomicBool::new(native.is_some()),
            lost: OnceLock::new(),
            borrowed: matches!(native, Some(NativeQueue::ImmediateList(native) | NativeQueue::CommandQueue(native)) if native.is_borrowed()),
            given_back: AtomicBool::new(false),
            runs_lists_immediately: false,
            options,
            device,
            context,
        };
        let lane = match native {
            Some(native) => Lane::adopt(&queue, native),
            None => Lane::new(&queue, Role::Compute)?,
        };
        queue.runs_lists_immediately = queue.context.platform().features.append_lists
            && queue.wants_immediate_lists()
            && matches!(lane.channel.native(), NativeQueue::ImmediateList(_));
        queue
            .scheduler
            .get_mut()
            .add_lane(lane, queue.ledger.get_mut());
        queue.scheduler.lock().survey(&queue);
        let this = Ref::new(queue);
        if native.is_some() {
            this.ledger.lock().list(&this);
        }
        Ok(this)
    }

    /// A queue for our own transfers. It goes when its work is over.
    pub(crate) fn helper(context: &Ref<Context>, device: &Ref<Device>) -> Result<Ref<Self>> {
        Self::new(
            context.clone(),
            device.clone(),
            QueueOptions::default(),
            None,
        )
    }

    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    pub fn device(&self) -> &Ref<Device> {
        &self.device
    }

    pub fn options(&self) -> QueueOptions {
        self.options
    }

    fn wants_immediate_lists(&self) -> bool {
        self.options
            .immediate
            .or(settings().immediate_lists)
            .unwrap_or(true)
    }

    #[inline]
    fn check_not_lost(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    fn is_exposed(&self) -> bool {
        self.exposed.load(Relaxed)
    }

    /// Whether a command waits for an event from outside.
    pub fn is_gated(&self) -> bool {
        self.scheduler.lock().is_gated()
    }

    /// Hands out the first lane, ordered after all the work so far.
    pub fn export(this: &Ref<Self>) -> Result<NativeQueue<usize>> {
        let native = this.scheduler.lock().expose(this)?;
        this.ledger.lock().list(this);
        Ok(native)
    }

    fn last_release(this: &Ref<Self>) {
        if this.borrowed {
            report(Self::finish(this));
            this.given_back.store(true, Relaxed);
            // Another thread may have counted foreign work meanwhile, or be asking the list now.
            report(Self::finish(this));
        } else if Self::watch(this, None) {
            // Already over, as it often is: then the queue goes now, on this thread.
            report(Self::poll(this));
            if this.options.release_orders_later_work && !this.is_exposed() {
                report(Self::leave_running(this));
            }
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.ledger.get_mut().unlist_for_drop() {
            self.context.forget_dead_queues();
        }
        let reusable = !self.is_exposed() && self.lost.get().is_none();
        if !reusable {
            return;
        }
        self.flush_output();
        for lane in self.scheduler.get_mut().take_lanes() {
            lane.channel.recycle(&self.context.lists);
        }
    }
}
