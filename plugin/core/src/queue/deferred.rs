//! Appends deferred commands to the device once they can run. `deferred_command.rs` says why.
//!
//! A deferred command is always subscribed to one of its unmet dependencies. If that is another
//! deferred command, it is resumed when that one has been appended. Otherwise it is resumed by a
//! callback of the event. A thread that waits for a deferred command does not rely on either, and
//! appends what it can itself.
//!
//! If the driver refuses a deferred command, its event fails, and so do the deferred commands that
//! depend on it. The queue's next enqueue or finish reports the error too.

use std::collections::VecDeque;

use parking_lot::MutexGuard;
use zepi_handles::Ref;
use zepi_loader::Op;

use super::deferred_command::{DeferredCommand, DeferredOps, capture};
use super::options::{EnqueueArgs, Order};
use super::stream_set::Placement;
use super::submit::Readiness;
use super::{Queue, QueueState};
use crate::command::data::CommandData;
use crate::command::encoder::Operations;
use crate::completion_thread::{self, LONGEST_BACKOFF};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, report};
use crate::event::kind::CommandKind;
use crate::event::{DeferredEvent, DeferredId, Event, Origin, Waits};
use crate::stream::EngineType;

/// Whether a command may be appended although a user or imported event is not signalled yet.
#[derive(Clone, Copy, PartialEq, Eq)]
enum UserEvents {
    WaitOnHost,
    WaitOnDevice,
}

/// Returns the deferred part of `event`, unless its command has been appended or has failed.
fn still_deferred(event: &Event) -> Option<&DeferredEvent> {
    match &event.origin {
        Origin::Deferred(deferred) if deferred.appended.get().is_none() => Some(deferred),
        _ => None,
    }
}

impl DeferredCommand {
    /// Publishes the outcome, and adds the commands that were waiting for it to `ready`.
    fn resolve(&self, outcome: Result<Ref<Event>>, ready: &mut VecDeque<DeferredId>) {
        if let Origin::Deferred(deferred) = &self.event.origin {
            let mut dependents = deferred.dependents.lock();
            _ = deferred.appended.set(outcome);
            ready.extend(dependents.drain(..));
        }
    }

    /// Has the command resumed when `blocker` changes. Returns false if it has changed already.
    fn subscribe(&mut self, id: DeferredId, blocker: &Ref<Event>) -> bool {
        let handle = blocker.handle();
        if self.subscribed_to.replace(handle) == Some(handle) {
            return true;
        }
        if let Origin::Deferred(deferred) = &blocker.origin {
            let mut dependents = deferred.dependents.lock();
            dependents.push(id);
            return deferred.appended.get().is_none();
        }
        Event::add_callback(blocker, move |outcome| {
            Queue::dependency_completed(id, handle, outcome.is_ok());
        });
        true
    }
}

impl QueueState {
    /// Returns whether a new command has to follow one that is deferred.
    #[cold]
    pub(super) fn has_deferred_predecessor(&mut self, queue: &Queue, order: Order) -> Result<bool> {
        self.deferred.failure.take().map_or(Ok(()), Err)?;
        let mut predecessors = self.deferred.predecessors(order);
        Ok(!queue.options.out_of_order || predecessors.next().is_some())
    }

    /// Returns a deferred command that runs after all commands of the queue, if any is deferred.
    /// If it has to add a marker for that, call [`Queue::resume`] with it after unlocking.
    pub(super) fn covering_deferred(&mut self) -> Result<Option<&mut DeferredCommand>> {
        if !self.deferred.commands.is_empty() && self.deferred.covering().is_none() {
            let waits = &mut Waits::new();
            let mut args = EnqueueArgs::after(waits, CommandKind::Marker);
            args.order.after_earlier = true;
            let marker = (
                DeferredOps::Plain([Op::Barrier].into()),
                EngineType::Compute,
            );
            let data = &mut CommandData::default();
            (self.deferred).push(&self.streams.config, marker, None, &mut args, data)?;
        }
        Ok(self.deferred.covering())
    }

    fn append_deferred(&mut self, command: &mut DeferredCommand) -> Result<Ref<Event>> {
        let mut args = EnqueueArgs::after(&mut command.waits, command.event.kind());
        args.order = command.order;
        let placement = Placement {
            engine: command.engine,
            was_deferred: true,
        };
        let mut submit =
            |ops: &[Op]| (self.streams).submit(ops, &mut args, &mut command.data, placement);
        let event = match &command.ops {
            DeferredOps::Plain(ops) => submit(ops),
            DeferredOps::Launch(launch) => launch.launch(|op| submit(&[op])),
        }?;
        report(self.streams.flush());
        Ok(event.expect("an event was asked for"))
    }
}

impl Queue {
    /// Keeps a command on the host, and returns its event.
    #[cold]
    pub(super) fn defer(
        this: &Ref<Self>,
        mut state: MutexGuard<QueueState>,
        operations: Operations,
        mut engine: EngineType,
        args: &mut EnqueueArgs,
        data: &mut CommandData,
    ) -> Result<Ref<Event>> {
        let append_after = operations.append_after.cloned();
        let ops = capture(&state.streams.config, operations, data)?;
        if matches!(&ops, DeferredOps::Plain(ops) if matches!(ops[..], [Op::Execute(_), ..])) {
            engine = this.engine_for_lists;
        }
        if !this.options.out_of_order {
            args.order = Order {
                after_earlier: true,
                before_later: false,
            };
        }
        let QueueState {
            streams, deferred, ..
        } = &mut *state;
        let number = deferred.push(&streams.config, (ops, engine), append_after, args, data)?;
        let event = deferred.commands[&number].event.clone();
        // The dependencies may be commands that this queue has only recorded so far.
        report(streams.flush());
        state.note_new_commands(this);
        state.update_watch(this);
        drop(state);
        Self::resume(&event);
        Ok(event)
    }

    /// Appends the event's command if it can run now, and then those that were waiting for it.
    pub(super) fn resume(event: &Event) {
        if let Some(deferred) = still_deferred(event) {
            Self::advance_all(deferred.id, UserEvents::WaitOnHost);
        }
    }

    /// A user event may be reset again at once, so this does not ask the driver a second time.
    fn dependency_completed(id: DeferredId, handle: usize, succeeded: bool) {
        let Some(queue) = Ref::<Self>::from_id(id.0) else {
            return;
        };
        let mut state = queue.state.lock();
        let met = (state.deferred.commands.get_mut(&id.1)).and_then(|command| {
            command.subscribed_to.take_if(|it| *it == handle)?;
            (command.unmet).pop_if(|last| succeeded && last.event.handle() == handle)
        });
        drop((state, met));
        Self::advance_all(id, UserEvents::WaitOnHost);
    }

    /// Like [`Self::advance`], and then goes on with every command that this lets run.
    fn advance_all(first: DeferredId, user_events: UserEvents) -> Option<Ref<Event>> {
        let mut ready = VecDeque::new();
        let blocker = Self::advance(first, user_events, &mut ready);
        while let Some(id) = ready.pop_front() {
            Self::advance(id, UserEvents::WaitOnHost, &mut ready);
        }
        blocker
    }

    /// Appends one deferred command if it can run, or else returns the event that blocks it.
    fn advance(
        id: DeferredId,
        user_events: UserEvents,
        ready: &mut VecDeque<DeferredId>,
    ) -> Option<Ref<Event>> {
        let this = Ref::<Self>::from_id(id.0)?;
        // Declared before the lock, so that they are dropped after it: one may be the last reference
        // to another context, whose destruction calls the program's deleters.
        let (mut met, mut command);
        met = Vec::new();
        let mut state = this.state.lock();
        let waiting = state.deferred.commands.get_mut(&id.1)?;
        while let Some(dependency) = waiting.unmet.last() {
            let event = &dependency.event;
            match this.readiness(event, dependency.must_complete) {
                Ok(Readiness::Complete) => {}
                Ok(Readiness::DeviceCanWait(event)) => waiting.waits.push(event),
                Ok(Readiness::Blocked)
                    if user_events == UserEvents::WaitOnDevice
                        && matches!(event.origin, Origin::External(_))
                        && *event.context() == this.context =>
                {
                    waiting.waits.push(event.clone());
                }
                Err(error)
                    if error.kind() == ErrorKind::DeviceLost || Event::resolve(event).is_err() =>
                {
                    waiting.failure = Some(error);
                }
                // If the query itself has failed, it is repeated when the event is next polled.
                Ok(Readiness::Blocked) | Err(_) => {
                    let blocker = Event::resolve(event)
                        .ok()
                        .flatten()
                        .unwrap_or(event)
                        .clone();
                    if waiting.subscribe(id, &blocker) {
                        return Some(blocker);
                    }
                    continue;
                }
            }
            met.extend(waiting.unmet.pop());
        }

        command = state.deferred.commands.remove(&id.1)?;
        let outcome = match command.failure.take() {
            Some(failure) => Err(failure),
            None => (command.part_of).during(|| state.append_deferred(&mut command)),
        };
        match &outcome {
            Err(error) if error.is_out_of_memory() && !command.was_retried => {
                command.was_retried = true;
                state.deferred.commands.insert(id.1, command);
                drop(state);
                Context::trim_pools();
                return Self::advance(id, user_events, ready);
            }
            Err(error) => state.deferred.failure = Some(error.clone()),
            Ok(_) => {}
        }
        command.resolve(outcome, ready);
        // Objects and memory may have been released while the command was deferred.
        state.watch_all(&this);
        None
    }

    /// Fails all deferred commands, after the device was lost.
    pub(super) fn fail_deferred(&self, cause: &Error) {
        let mut ready = VecDeque::new();
        let mut state = self.state.lock();
        let commands = std::mem::take(&mut state.deferred.commands);
        for command in commands.values() {
            command.resolve(Err(cause.clone()), &mut ready);
        }
        drop((state, commands));
        for id in ready {
            Self::advance_all(id, UserEvents::WaitOnHost);
        }
    }

    /// Waits until the event's command has been appended or has failed, if it is deferred.
    #[cold]
    pub(super) fn wait_until_appended(event: &Ref<Event>) -> Result<()> {
        Self::append_with_dependencies(event, UserEvents::WaitOnHost)
    }

    /// Appends the event's command without waiting for user or imported events: the device waits for
    /// those, as it does on Intel's adapters. This is for commands that a caller can reach through a
    /// native handle, behind which it may put work of its own.
    ///
    /// It still waits for what no device can: the previous run of a command buffer, and the commands
    /// of another context or of a device without peer access.
    #[cold]
    pub(crate) fn append_now(event: &Ref<Event>) -> Result<()> {
        Self::append_with_dependencies(event, UserEvents::WaitOnDevice)
    }

    fn append_with_dependencies(event: &Ref<Event>, user_events: UserEvents) -> Result<()> {
        let mut stack = vec![event.clone()];
        while let Some(top) = stack.last() {
            match still_deferred(top).and_then(|it| Self::advance_all(it.id, user_events)) {
                None => drop(stack.pop()),
                Some(blocker) if matches!(blocker.origin, Origin::Deferred(_)) => {
                    stack.push(blocker)
                }
                // With a timeout, since a user event may be signalled and reset again meanwhile.
                Some(blocker) if !Event::poll(&blocker, LONGEST_BACKOFF)? => {
                    completion_thread::poll_some_events();
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
