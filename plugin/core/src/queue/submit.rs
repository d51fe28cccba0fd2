//! Gives an encoded command to a stream, or defers it if the device cannot wait for its dependencies.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::MutexGuard;
use zepi_handles::Ref;

use super::options::EnqueueArgs;
use super::stream_set::Placement;
use super::{Queue, QueueState};
use crate::command::data::CommandData;
use crate::command::encoder::{Operations, copy_of};
use crate::error::{Error, ErrorKind, Result};
use crate::event::kind::CommandKind;
use crate::event::{Event, Origin, Waits};
use crate::stream::EngineType;

/// What a dependency means for the command that has it.
pub(super) enum Readiness {
    Complete,
    /// The command can be appended, with this event in its wait list.
    DeviceCanWait(Ref<Event>),
    /// The command has to stay on the host.
    Blocked,
}

impl Queue {
    /// Submits a command. If this succeeds, `data` and `args.waits` have been moved into the queue.
    ///
    /// It returns the command's event if that is wanted, or if the command was deferred. It neither
    /// waits nor runs a callback, so the caller may hold locks.
    #[inline(always)]
    pub(crate) fn submit(
        this: &Ref<Self>,
        operations: Operations,
        engine: EngineType,
        args: &mut EnqueueArgs,
        data: &mut CommandData,
    ) -> Result<Option<Ref<Event>>> {
        let mut is_blocked = !args.waits.is_empty() && Self::resolve_waits(this, args.waits)?;
        if let Some(previous) = operations.append_after {
            is_blocked |= matches!(this.readiness(previous, true)?, Readiness::Blocked);
        }
        let mut state = this.state.lock();
        this.check_not_lost()?;
        if !state.deferred.commands.is_empty() || state.deferred.failure.is_some() {
            is_blocked |= state.has_deferred_predecessor(this, args.order)?;
        }
        if is_blocked {
            let ops = &copy_of(operations.ops);
            let operations = Operations { ops, ..operations };
            return Self::defer(this, state, operations, engine, &mut args.reborrow(), data)
                .map(Some);
        }
        let placement = Placement {
            engine,
            was_deferred: false,
        };
        match state.streams.submit(operations.ops, args, data, placement) {
            Ok(event) => {
                state.until_poll = state.until_poll.saturating_sub(1);
                if state.until_poll == 0 {
                    this.is_poll_due.store(true, Relaxed);
                }
                let is_unusual =
                    engine == EngineType::CommandQueue || args.kind == CommandKind::Timestamp;
                let needs_timer = state.streams.batching.is_batch() && !state.is_flush_scheduled;
                if !state.has_new_commands || needs_timer || state.may_need_watching || is_unusual {
                    state.note_new_commands(this);
                    state.update_watch(this);
                }
                Ok(event)
            }
            Err(error) => Err(Self::after_failed_append(this, state, error)),
        }
    }

    #[cold]
    pub(super) fn after_failed_append(
        this: &Ref<Self>,
        mut state: MutexGuard<QueueState>,
        error: Error,
    ) -> Error {
        // A marker, or the first operations of the command, may have been appended all the same.
        state.note_new_commands(this);
        state.update_watch(this);
        drop(state);
        if error.kind() == ErrorKind::DeviceLost {
            Self::mark_lost(this, &error);
        }
        error
    }

    /// Removes the completed events from `waits`, and returns whether one of the others keeps the
    /// command on the host. Afterwards no other queue holds back a command that this one waits for.
    #[inline(never)]
    fn resolve_waits(this: &Ref<Self>, waits: &mut Waits) -> Result<bool> {
        let mut is_blocked = false;
        for index in (0..waits.len()).rev() {
            if waits[index].queue_id() != Some(this.id()) {
                Self::flush_command_of(&waits[index])?;
            }
            match this.readiness(&waits[index], false)? {
                Readiness::Complete => drop(waits.swap_remove(index)),
                Readiness::DeviceCanWait(event) => waits[index] = event,
                Readiness::Blocked => is_blocked = true,
            }
        }
        Ok(is_blocked)
    }

    /// Decides how a command of this queue can wait for `dependency`.
    pub(super) fn readiness(
        &self,
        dependency: &Ref<Event>,
        must_complete: bool,
    ) -> Result<Readiness> {
        let Some(event) = Event::resolve(dependency)? else {
            return Ok(Readiness::Blocked);
        };
        Ok(if event.has_retired() {
            Readiness::Complete
        } else if !must_complete && self.device_can_wait_for(event)? {
            Readiness::DeviceCanWait(event.clone())
        } else if Event::synchronize(event, Duration::ZERO)? {
            Readiness::Complete
        } else {
            Readiness::Blocked
        })
    }

    /// A list can wait only for events of its own context. For a counter-based event it reads the
    /// memory of the device that signals it, and Intel's driver aborts if it has no peer access to
    /// that (`getDeviceCounterAllocForResidency`). It may also make ordinary events counter-based.
    fn device_can_wait_for(&self, event: &Event) -> Result<bool> {
        let Origin::Command(command) = &event.origin else {
            // A wait for an IPC event is for its present signal. The host might see a later one.
            return Ok(event.is_shared_with_processes() && *event.context() == self.context);
        };
        let source = command.stream();
        Ok(source.context == self.context
            && (source.device == self.device || self.device.can_access_peer(&source.device)?))
    }

    /// Gives the device the event's command, if that was only recorded so far.
    pub(super) fn flush_command_of(event: &Event) -> Result<()> {
        if let Some(command) = event.command().filter(|command| command.is_batched)
            && !event.has_retired()
            && let Some(queue) = Self::of_event(event)
            && let Some(stream) = queue.state.lock().streams.find(command.stream().id)
        {
            stream.flush()?;
        }
        Ok(())
    }

    /// Gives the device all commands that were only recorded so far.
    pub fn flush(&self) -> Result<()> {
        self.state.lock().streams.flush()
    }
}
