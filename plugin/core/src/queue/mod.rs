//! Queues.
//!
//! A queue appends each command to one of its streams (`submit.rs`), or keeps it on the host until
//! it can run (`deferred.rs`). It retires commands when they have completed (`progress.rs`), which
//! is also part of every wait (`wait.rs`).
//!
//! Invariant: a queue with unfinished commands is alive. Either a caller has a reference to it, or
//! the completion thread has. Its commands and their events have none.

mod batching;
mod capture;
mod deferred;
mod deferred_command;
pub(crate) mod options;
mod progress;
mod released_queue_order;
mod stream_set;
mod submit;
mod users;
mod wait;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use zepi_handles::{ObjectId, PendingReleases, Ref, object};
use zepi_loader::sys::*;

use self::deferred_command::DeferredCommands;
use self::options::{Priority, QueueOptions};
use self::stream_set::StreamSet;
use crate::context::Context;
use crate::device::Device;
use crate::device::platform::Features;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::pending_work::PendingWork;
use crate::settings::{BatchMode, settings};
use crate::stream::list::{ImportedQueue, NativeQueue};
use crate::stream::{EngineType, StreamConfig};

pub struct Queue {
    state: Mutex<QueueState>,
    /// The next enqueue should first look for completed commands.
    is_poll_due: AtomicBool,
    pending_releases: PendingReleases,
    has_native_handle: AtomicBool,
    /// The error with which the device was lost.
    lost: OnceLock<Error>,
    borrowed: bool,
    /// Its commands go into the trace.
    pub(crate) is_traced: bool,
    /// `ZEPI_CHECK` is on, and the queue is one of the program's.
    pub(crate) is_checked: bool,
    /// The type of engine on which it can run a command buffer's list.
    pub(crate) engine_for_lists: EngineType,
    options: QueueOptions,
    device: Ref<Device>,
    context: Ref<Context>,
}

object!(Queue, "queue");

struct QueueState {
    streams: StreamSet,
    deferred: DeferredCommands,
    /// How many more commands may be submitted before the next poll.
    until_poll: u32,
    /// The value that `until_poll` starts from.
    poll_period: u32,
    /// How the context reaches the queue. It is made when the queue is first used.
    pending_work: Option<Arc<dyn PendingWork>>,
    /// The context lists the queue among those with new commands.
    has_new_commands: bool,
    /// No caller is going to wait for the queue: it was released, or is one of our own.
    is_released: bool,
    /// The completion thread polls the queue.
    is_watched: bool,
    /// Any submission may give the completion thread something to do.
    may_need_watching: bool,
    /// The completion thread was woken to execute an open regular list, and has not done so yet.
    is_flush_scheduled: bool,
    /// While commands have timestamps that can wrap, the host's time at which they were last seen.
    last_timing_check: Option<u64>,
}

impl Queue {
    /// Creates a queue, or one that submits to `native`.
    pub fn new(
        context: Ref<Context>,
        device: Ref<Device>,
        options: QueueOptions,
        native: Option<ImportedQueue>,
    ) -> Result<Ref<Self>> {
        Self::create(context, device, options, native, zepi_findings::enabled())
    }

    fn create(
        context: Ref<Context>,
        device: Ref<Device>,
        options: QueueOptions,
        native: Option<ImportedQueue>,
        is_checked: bool,
    ) -> Result<Ref<Self>> {
        context.check_device(&device)?;
        let engines = device.compute_queues().numQueues;
        if let Some(index) = options.compute_index {
            ensure!(
                index < engines,
                InvalidValue,
                "compute index {index}, but the device has {engines}"
            );
        }
        let immediate_lists = match native {
            Some(NativeQueue::CommandQueue(_)) => false,
            _ => (options.immediate.or(settings().immediate_lists))
                .unwrap_or(device.product.immediate_lists),
        };
        let config = StreamConfig {
            queue: ObjectId::default(),
            priority: match options.priority {
                Priority::Low => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
                Priority::Normal => ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
                Priority::High => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
            },
            compute_index: options.compute_index,
            immediate_lists,
            is_profiled: options.profiling,
            is_traced: settings().trace,
            device: device.clone(),
            context: context.clone(),
        };
        let is_timed = config.is_profiled || config.is_traced;
        let appends_lists = immediate_lists && context.platform().has(Features::APPEND_LISTS);
        // A batch would change the times of its launches.
        let can_batch = appends_lists && !is_timed && native.is_none();
        let batch_mode = match settings().batch {
            _ if !(can_batch && device.product.can_batch && device.has_in_order_lists()) => {
                BatchMode::Off
            }
            Some(mode) => mode,
            None if device.product.batches_pay => BatchMode::On,
            None => BatchMode::Off,
        };
        let this = Ref::new(Self {
            is_traced: config.is_traced,
            is_checked,
            state: Mutex::new(QueueState {
                streams: StreamSet::new(config, !options.out_of_order, batch_mode),
                deferred: DeferredCommands::default(),
                until_poll: 0,
                poll_period: 0,
                pending_work: None,
                has_new_commands: false,
                is_released: false,
                is_watched: false,
                may_need_watching: !immediate_lists
                    || is_timed && device.clock.wrap_period().is_some(),
                is_flush_scheduled: false,
                last_timing_check: None,
            }),
            is_poll_due: AtomicBool::new(false),
            pending_releases: PendingReleases::default(),
            has_native_handle: AtomicBool::new(native.is_some()),
            lost: OnceLock::new(),
            borrowed: native.as_ref().is_some_and(|native| match native {
                NativeQueue::ImmediateList(list) => list.is_borrowed(),
                NativeQueue::CommandQueue(queue) => queue.is_borrowed(),
            }),
            engine_for_lists: match appends_lists {
                true => EngineType::Compute,
                false => EngineType::CommandQueue,
            },
            options,
            device,
            context,
        });
        let mut state = this.state.lock();
        state.streams.config.queue = this.id();
        state.streams.open(EngineType::Compute, native)?;
        state.reset_poll_period(true);
        if this.has_native_handle() {
            state.note_new_commands(&this);
        }
        drop(state);
        Ok(this)
    }

    /// Creates a queue for a transfer of our own. It is destroyed when its work has completed.
    pub(crate) fn internal(context: &Ref<Context>, device: &Ref<Device>) -> Result<Ref<Self>> {
        let this = Self::create(
            context.clone(),
            device.clone(),
            Default::default(),
            None,
            false,
        )?;
        let mut state = this.state.lock();
        (state.is_released, state.may_need_watching) = (true, true);
        drop(state);
        Ok(this)
    }

    /// Returns the queue of an event's command, if it still exists.
    pub fn of_event(event: &Event) -> Option<Ref<Self>> {
        Ref::from_id(event.queue_id()?)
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

    /// Whether a caller may be submitting work to one of its lists directly.
    pub(crate) fn has_native_handle(&self) -> bool {
        self.has_native_handle.load(Relaxed)
    }

    #[inline(always)]
    fn check_not_lost(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |error| Err(error.again()))
    }

    /// Returns the native handle. On an in-order queue, work that the caller submits to it runs
    /// after all commands so far.
    pub fn export(this: &Ref<Self>) -> Result<NativeQueue> {
        Self::refuse_export_in_capture(this)?;
        this.has_native_handle.store(true, Relaxed);
        crate::program_order::note_finished(this.handle());
        let newest = (this.state.lock().deferred.covering()).map(|command| command.event.clone());
        if let Some(newest) = newest.filter(|_| !this.options.out_of_order) {
            Self::append_now(&newest)?;
        }
        let mut state = this.state.lock();
        state.note_new_commands(this);
        state.streams.export()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        if state.pending_work.is_some() {
            self.context.remove_queue(state.streams.config.queue);
        }
    }
}
