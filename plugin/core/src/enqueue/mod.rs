//! The one way by which every command reaches a queue.
//!
//! [`enqueue`] is generic over the command, so that a launch is compiled by itself. Features that
//! few commands need are cold steps within it, after which it goes on as for any other command.

mod checked;
mod cross_device_copy;
mod mapping;
mod migration;
mod reusable_event;
mod usm;

use std::mem::replace;
use std::sync::Arc;

use zepi_handles::Ref;

use crate::command::Command;
use crate::command::data::CommandData;
use crate::command::encoder::{Encode, Encoder, Operations, copy_of};
use crate::command::launch::KernelLaunch;
use crate::command::operand::MemoryType;
use crate::command_buffer::CommandBuffer;
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, Result, report};
use crate::event::kind::CommandKind;
use crate::event::{Event, Origin, Waits};
use crate::graph::ExecutableGraph;
use crate::memory::Memory;
use crate::queue::Queue;
use crate::queue::options::EnqueueArgs;
use crate::settings::settings;
use crate::stream::EngineType;
use crate::trace::label::{Details, Label};
use crate::trace::{self, Traced};

/// From this size on, a copy is worth a change of engines on an in-order queue.
const LARGE_COPY: usize = 1 << 20;

/// The command's event, if it is wanted.
type Enqueued = Result<Option<Ref<Event>>>;

/// Enqueues a command of any kind.
///
/// `encode` passes the command's operations to [`submit`]. `label` begins its trace.
/// `retry` enqueues it again, after a lack of memory was relieved.
#[inline(always)]
fn enqueue(
    queue: &Ref<Queue>,
    mut args: EnqueueArgs,
    label: impl FnOnce() -> Option<Traced>,
    encode: impl FnOnce(&mut Encoder, &mut EnqueueArgs) -> Enqueued,
    retry: impl FnOnce(EnqueueArgs) -> Enqueued,
) -> Enqueued {
    Queue::poll_if_due(queue)?;
    Queue::follow_released_queues(queue, args.waits);
    let traced = queue.is_traced.then(|| label().map(Box::new)).flatten();
    let wants_event = args.wants_event;
    args.wants_event |= args.blocking || traced.is_some();

    // The encoder is dropped after all locks, since it may have an object's last reference.
    let mut encoder = Encoder::new(queue.context(), queue.device());
    let event = match encode(&mut encoder, &mut args) {
        Ok(event) => event,
        Err(error) => {
            reclaim_or_fail(error, encoder.is_complete, encoder.data)?;
            drop(traced);
            args.wants_event = wants_event;
            return retry(args);
        }
    };
    drop(encoder);
    if queue.is_checked {
        crate::program_order::let_run();
    }

    let Some(event) = event else { return Ok(None) };
    if let Some(traced) = traced {
        trace::follow(queue, *traced, &event);
    }
    if matches!(event.origin, Origin::Deferred(_))
        && queue.has_native_handle()
        && !queue.options().out_of_order
    {
        // The caller may append to the native list next, and expects that to run after this command.
        report(Queue::append_now(&event));
    }
    if args.blocking {
        Event::wait(&event)?;
    }
    Ok(wants_event.then_some(event))
}

/// Brings the command's memory objects to the device, and gives the command to the queue.
#[inline(always)]
fn submit(
    queue: &Ref<Queue>,
    encoder: &mut Encoder,
    operations: Operations,
    engine: EngineType,
    args: &mut EnqueueArgs,
) -> Enqueued {
    if Queue::may_be_capturing() {
        // A failed capture keeps the command's data, so the command is not tried again.
        let (ops, was_complete) = (
            copy_of(operations.ops),
            replace(&mut encoder.is_complete, true),
        );
        if let Some(event) = Queue::capture(queue, &ops, args.reborrow(), &mut encoder.data)? {
            return Ok(Some(event));
        }
        encoder.is_complete = was_complete;
    }
    let mut migration = None;
    if encoder.needs_migration {
        let begun = migration.insert(migration::begin(queue, &encoder.data, args.waits)?);
        args.wants_event |= begun.needs_event();
    }
    encoder.is_complete = true;
    let event = if queue.is_checked {
        let ops = &copy_of(operations.ops);
        let operations = Operations { ops, ..operations };
        checked::submit(
            queue,
            operations,
            engine,
            args.reborrow(),
            &mut encoder.data,
        )?
    } else {
        Queue::submit(queue, operations, engine, args, &mut encoder.data)?
    };
    if let Some(migration) = migration {
        migration.end(queue.device(), event.as_ref());
    }
    Ok(event)
}

/// A memory object gets its storage on a device when it is first used there, under locks that rule
/// out waiting. If there was no memory for that, this waits for some, and the enqueue tries again.
#[cold]
fn reclaim_or_fail(error: Error, had_storage: bool, data: CommandData) -> Result<()> {
    let may_retry = error.may_pass_with_memory() && !had_storage;
    drop(data);
    match may_retry && Context::reclaim(|| false) {
        true => Ok(()),
        false => Err(error),
    }
}

impl Queue {
    pub fn enqueue_launch(
        this: &Ref<Self>,
        launch: &KernelLaunch,
        waits: &mut Waits,
        wants_event: bool,
    ) -> Enqueued {
        let args = EnqueueArgs {
            wants_event,
            ..EnqueueArgs::after(waits, CommandKind::Launch)
        };
        enqueue(
            this,
            args,
            || trace::begin(Some(Label::of_launch(launch))),
            #[inline(always)]
            |encoder, args| {
                launch.encode(
                    encoder,
                    #[inline(always)]
                    |encoder, operations| {
                        submit(this, encoder, operations, EngineType::Compute, args)
                    },
                )
            },
            |args| Self::enqueue_launch(this, launch, args.waits, args.wants_event),
        )
    }

    pub fn enqueue(this: &Ref<Self>, command: &Command, args: EnqueueArgs) -> Enqueued {
        let was_rerouted = this.context().root_devices().len() > 1
            && cross_device_copy::reroute(this, command, args.waits)?;
        let command = if was_rerouted {
            &Command::Marker
        } else {
            command
        };
        let engine = this.engine_for(command)?;
        let label = || trace::begin(Label::of(command, this.context()));
        let encode = |encoder: &mut Encoder, args: &mut EnqueueArgs| {
            command.encode(encoder, |encoder, operations| {
                submit(this, encoder, operations, engine, args)
            })
        };
        let retry = |args: EnqueueArgs| Self::enqueue(this, command, args);
        enqueue(this, args, label, encode, retry)
    }

    pub fn enqueue_command_buffer(
        this: &Ref<Self>,
        buffer: &CommandBuffer,
        args: EnqueueArgs,
    ) -> Enqueued {
        let times = this.is_traced.then(Arc::default);
        let label = || {
            let traced = trace::begin(Some(Label::new("run graph", Details::None)));
            traced.map(|it| it.with_commands(times.clone()))
        };
        let encode = |encoder: &mut Encoder, args: &mut EnqueueArgs| {
            buffer.encode_run(
                encoder,
                times.as_deref(),
                |encoder, operations, last_run| {
                    args.waits.extend(last_run);
                    args.wants_event = true;
                    submit(this, encoder, operations, this.engine_for_lists, args)
                },
            )
        };
        let retry = |args: EnqueueArgs| Self::enqueue_command_buffer(this, buffer, args);
        enqueue(this, args, label, encode, retry)
    }

    pub fn enqueue_graph(this: &Ref<Self>, graph: &ExecutableGraph, args: EnqueueArgs) -> Enqueued {
        let label = || trace::begin(Some(Label::new("run graph", Details::None)));
        let encode = |encoder: &mut Encoder, args: &mut EnqueueArgs| {
            let ops = &[graph.encode_run(encoder, args.waits)?];
            let mut last_run = graph.last_run.lock();
            let previous = last_run.as_ref().filter(|run| Event::resolve(run).is_ok());
            // Intel's driver patches a graph on the device, at the start of each run and before its
            // wait list (`usePatchingPreamble`). So only in one in-order queue may the previous run
            // be unfinished.
            let may_overlap = |run: &&Ref<Event>| {
                this.options().out_of_order || run.queue_id() != Some(this.id())
            };
            let operations = Operations {
                append_after: previous.filter(may_overlap),
                ..Operations::new(ops)
            };
            args.wants_event = true;
            let run = submit(this, encoder, operations, EngineType::ImmediateList, args)?;
            last_run.clone_from(&run);
            Ok(run)
        };
        let retry = |args: EnqueueArgs| Self::enqueue_graph(this, graph, args);
        enqueue(this, args, label, encode, retry)
    }

    /// Calls `append`, which submits to the queue's native handle. That work runs after the wait
    /// list and before the returned event, and counts as a write of `objects`.
    pub fn enqueue_native(
        this: &Ref<Self>,
        objects: &[Ref<Memory>],
        args: EnqueueArgs,
        append: impl FnOnce(),
    ) -> Enqueued {
        Self::export(this)?;
        let marker = &Command::UseMemory(objects);
        let start = Self::enqueue(this, marker, EnqueueArgs::after(args.waits, args.kind))?;
        args.waits.clear();
        // On an out-of-order queue, a deferred command goes to another list than the native one.
        if let Some(start) = start.filter(|it| matches!(it.origin, Origin::Deferred(_))) {
            Self::append_now(&start)?;
            let waits = &mut Waits::from_iter([start]);
            Self::enqueue(this, marker, EnqueueArgs::after(waits, args.kind))?;
        }
        append();
        Self::enqueue(this, marker, args)
    }

    /// Runs `command` on an internal queue, and waits for it.
    pub(crate) fn run_blocking(
        context: &Ref<Context>,
        device: &Ref<Device>,
        command: &Command,
    ) -> Result<()> {
        let waits = &mut Waits::new();
        let args = EnqueueArgs {
            blocking: true,
            ..EnqueueArgs::after(waits, CommandKind::Marker)
        };
        Self::enqueue(&Self::internal(context, device)?, command, args).map(drop)
    }

    /// A linear copy between host and device memory goes to a copy engine, if that pays.
    fn engine_for(&self, command: &Command) -> Result<EngineType> {
        if let Command::SignalEvent(_)
        | Command::SignalSemaphore(..)
        | Command::WaitForSemaphore(..) = command
        {
            return Ok(EngineType::ImmediateList);
        }
        if let Command::Copy { to, from, extent } = command
            && let [size @ (1..), 1, 1] = *extent
            && (self.options().out_of_order || size >= LARGE_COPY)
            && self.device().copy_group.is_some()
            && settings().copy_engine
            && !self.has_native_handle()
            && let (MemoryType::Host, MemoryType::Device(_))
            | (MemoryType::Device(_), MemoryType::Host) = (
                to.operand.memory_type(self.context())?,
                from.operand.memory_type(self.context())?,
            )
        {
            return Ok(EngineType::Copy);
        }
        Ok(EngineType::Compute)
    }
}
