//! Commands that stay on the host until they can run, as their queue keeps them.
//!
//! Intel's driver feeds all command lists of one engine into one hardware ring. A command that
//! waited there for a user event would stop the later work of every queue. So such a command, and
//! every command that depends on it, is appended only once nothing but device work is before it.
//! `deferred.rs` does that.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::{CommandList, Dependencies, Op};

use super::options::{EnqueueArgs, Order};
use crate::command::data::{CommandData, Resource};
use crate::command::encoder::{Operations, Ops};
use crate::completion_thread::AwaitedAtExit;
use crate::error::{Error, Result};
use crate::event::kind::CommandKind;
use crate::event::{DeferredEvent, Event, Origin, Waits};
use crate::kernel::launch::CapturedLaunch;
use crate::pending_work::Retained;
use crate::program_order::ProgramCommand;
use crate::stream::{EngineType, StreamConfig};

pub(super) enum DeferredOps {
    Plain(Ops),
    Launch(Box<CapturedLaunch>),
}

pub(super) struct Dependency {
    pub event: Ref<Event>,
    /// The event must be complete before the command is appended, even if a device could wait for it.
    pub must_complete: bool,
}

pub(super) struct DeferredCommand {
    pub ops: DeferredOps,
    pub data: CommandData,
    pub engine: EngineType,
    pub order: Order,
    pub part_of: ProgramCommand,
    /// The dependencies that may still keep the command on the host. The last one is checked first.
    pub unmet: Vec<Dependency>,
    /// The dependencies that the device will wait for.
    pub waits: Waits,
    /// The handle of the event that will resume this command when it changes.
    pub subscribed_to: Option<usize>,
    /// Why the command will not run: a command that it depends on has failed.
    pub failure: Option<Error>,
    /// The driver was out of memory for it once already.
    pub was_retried: bool,
    /// The event that the caller has. Its origin is [`Origin::Deferred`].
    pub event: Ref<Event>,
    _awaited_at_exit: Option<AwaitedAtExit>,
}

impl Retained for CommandList {
    fn is_memory(&self) -> bool {
        false
    }
}

/// Records a launch whose arguments only the driver knows, so that the driver captures them.
#[allow(unsafe_code)]
fn record_launch(config: &StreamConfig, launch: &Op, data: &mut CommandData) -> Result<Op> {
    let (context, device) = (&config.context, &config.device);
    let mut list = CommandList::regular(&context.raw, device.raw, device.compute_group, false)?;
    // SAFETY: the list is executed only as the command whose data is `data`. That retains the
    // kernel and its arguments, and from here on the list too.
    unsafe { list.append(launch, Dependencies::default()) }?;
    list.close()?;
    let execute = Op::Execute(list.handle());
    data.resources.push(Resource::Shared(Arc::new(list)));
    Ok(execute)
}

/// Copies a command's operations, so that they can be appended after the enqueue call has returned.
pub(super) fn capture(
    config: &StreamConfig,
    Operations { ops, launch, .. }: Operations,
    data: &mut CommandData,
) -> Result<DeferredOps> {
    let Some((kernel, range)) = launch else {
        return Ok(DeferredOps::Plain(ops.into()));
    };
    Ok(match kernel.capture(&config.context, *range)? {
        Some(captured) => DeferredOps::Launch(Box::new(captured)),
        None => DeferredOps::Plain([record_launch(config, &ops[0], data)?].into()),
    })
}

#[derive(Default)]
pub(super) struct DeferredCommands {
    /// By number, which is the order in which they were enqueued.
    pub commands: BTreeMap<u64, DeferredCommand>,
    next_number: u64,
    /// The number of the newest one that runs after all earlier commands of the queue.
    last_covering: u64,
    /// The number of the newest one that all later commands of the queue wait for.
    last_barrier: Option<u64>,
    /// A deferred command has failed, and no call on the queue has reported that yet.
    pub failure: Option<Error>,
}

impl DeferredCommands {
    /// The deferred commands that a new command with this `order` cannot be appended before.
    pub fn predecessors(&self, order: Order) -> impl Iterator<Item = &Ref<Event>> {
        let from = if order.after_earlier {
            self.last_covering
        } else {
            u64::MAX
        };
        let barrier = self.last_barrier.and_then(|it| self.commands.get(&it));
        let earlier = self.commands.range(from..).map(|(_, command)| command);
        earlier.chain(barrier).map(|command| &command.event)
    }

    /// Adds a command, and returns its number. This moves `data` and the waits into it.
    ///
    /// For an in-order queue, `args.order` must say that the command follows all earlier ones.
    pub fn push(
        &mut self,
        config: &StreamConfig,
        (ops, engine): (DeferredOps, EngineType),
        append_after: Option<Ref<Event>>,
        args: &mut EnqueueArgs,
        data: &mut CommandData,
    ) -> Result<u64> {
        let is_profiled = config.is_profiled || args.kind == CommandKind::Timestamp;
        let submit_time = is_profiled.then(|| config.device.time()).transpose()?;
        let waits = (args.waits.drain(..)).chain(self.predecessors(args.order).cloned());
        let dependency = |must_complete| {
            move |event| Dependency {
                event,
                must_complete,
            }
        };
        let unmet = waits.map(dependency(false));
        let unmet = Vec::from_iter(append_after.map(dependency(true)).into_iter().chain(unmet));

        let is_blocked_on_user_event = unmet.iter().any(|it| it.event.is_blocked_on_user_event());
        let number = self.next_number;
        self.next_number += 1;
        let origin = Origin::Deferred(Box::new(DeferredEvent {
            id: (config.queue, number),
            appended: OnceLock::new(),
            dependents: Mutex::default(),
            is_blocked_on_user_event,
            submit_time: submit_time.map(|(device, _)| device),
            context: config.context.clone(),
        }));
        if args.order.after_earlier {
            self.last_covering = number;
        }
        if args.order.before_later {
            self.last_barrier = Some(number);
        }
        let context = &config.context;
        let range = (context.deferred_frees).add_range(config.queue, context.allocation_serial());
        data.resources.push(Resource::Shared(range));
        let command = DeferredCommand {
            _awaited_at_exit: (!is_blocked_on_user_event).then(AwaitedAtExit::new),
            ops,
            data: std::mem::take(data),
            engine,
            order: args.order,
            part_of: ProgramCommand::current(),
            unmet,
            waits: Waits::new(),
            subscribed_to: None,
            failure: None,
            was_retried: false,
            event: Ref::new(Event::new(origin, args.kind)),
        };
        self.commands.insert(number, command);
        Ok(number)
    }

    /// Returns the newest deferred command if it runs after all the others.
    pub fn covering(&mut self) -> Option<&mut DeferredCommand> {
        let newest = self.commands.last_entry()?;
        (*newest.key() == self.last_covering && newest.get().order.after_earlier)
            .then(|| newest.into_mut())
    }
}
