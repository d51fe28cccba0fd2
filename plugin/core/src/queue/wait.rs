//! Waits and status queries, for events and for whole queues.
//!
//! A wait is always for an event, and holds no lock. When it returns, the commands that it waited
//! for have been retired, and the event's callbacks have run.

use std::sync::Arc;
use std::time::Duration;

use zepi_handles::Ref;

use super::Queue;
use crate::completion_thread::{self, Watched};
use crate::device::Device;
use crate::error::{ErrorKind, Result, report};
use crate::event::timing::Times;
use crate::event::{Event, Origin, Waits};
use crate::program_order;
use crate::stream::Stream;

impl Event {
    /// Returns whether the event has completed within `timeout`. If so, this retires its command and
    /// runs its callbacks.
    fn check(this: &Ref<Self>, timeout: Duration) -> Result<bool> {
        let Some(outcome) = Self::outcome(this, timeout)? else {
            return Ok(false);
        };
        program_order::note_complete(this);
        if let Some(callbacks) = this.callbacks.get() {
            let unwatch = || completion_thread::unwatch(Watched::Callbacks, this.handle());
            callbacks.of_caller.run(&outcome, unwatch);
        }
        outcome.map(|()| true)
    }

    /// Like [`Self::check`], for a thread that must not be held up by the caller's callbacks.
    pub(super) fn poll(this: &Ref<Self>, timeout: Duration) -> Result<bool> {
        Ok(Self::outcome(this, timeout)?.transpose()?.is_some())
    }

    /// Returns how the event has ended, if it does so within `timeout`. Then this retires its
    /// command and runs the internal callbacks. Every wait and status query comes through here.
    fn outcome(this: &Ref<Self>, timeout: Duration) -> Result<Option<Result<()>>> {
        Queue::flush_command_of(this)?;
        // A wait asks the driver even about a retired command, which makes it print `printf` output.
        let is_known = timeout.is_zero() && this.has_retired();
        let mut answer = match is_known {
            true => Ok(true),
            false => Self::synchronize(this, timeout),
        };
        let command = this.command();
        if let (Ok(false), Some(command)) = (&answer, command) {
            answer = command.stream().device.check_for_hang().map(|()| false);
        }
        let has_ended = match &answer {
            Ok(is_signalled) => *is_signalled,
            Err(error) => error.kind() == ErrorKind::DeviceLost || Self::resolve(this).is_err(),
        };
        if !has_ended {
            return answer.map(|_| None);
        }
        if let Some(command) = command.filter(|_| !is_known)
            && let Some(queue) = Queue::of_event(this)
        {
            match &answer {
                Ok(_) => Queue::complete_through(&queue, command),
                Err(cause) => Queue::mark_lost(&queue, cause),
            }
            if !timeout.is_zero() {
                queue.pending_releases.wait_for_cleanup();
            }
        }
        let outcome = answer.map(drop);
        if let Some(callbacks) = this.callbacks.get() {
            let unwatch = || completion_thread::unwatch(Watched::Events, this.handle());
            callbacks.internal.run(&outcome, unwatch);
        }
        Ok(Some(outcome))
    }

    pub fn is_complete(this: &Ref<Self>) -> Result<bool> {
        if matches!(this.origin, Origin::Deferred(_)) {
            // The completion thread appends the command, but it may have been stopped.
            completion_thread::poll_some_events();
        }
        Self::check(this, Duration::ZERO)
    }

    /// Waits for this event, and for no later work.
    pub fn wait(this: &Ref<Self>) -> Result<()> {
        if matches!(this.origin, Origin::Deferred(_)) {
            Queue::wait_until_appended(this)?;
        }
        let result = completion_thread::wait(|timeout| Self::check(this, timeout));
        if let Some(callbacks) = this.callbacks.get() {
            callbacks.internal.wait();
            callbacks.of_caller.wait();
        }
        completion_thread::poll_some_events();
        result
    }

    /// Adds an internal callback and has the event polled. This runs no callback, so locks may be held.
    pub(super) fn add_callback(
        this: &Ref<Self>,
        callback: impl FnOnce(&Result<()>) + Send + 'static,
    ) {
        this.callbacks
            .get_or_init(Box::default)
            .internal
            .add(callback, || {
                completion_thread::watch(Watched::Events, this.handle(), || {
                    let event = this.clone();
                    Arc::new(move || report(Self::poll(&event, Duration::ZERO)))
                });
            });
    }

    /// Has the caller's callbacks run on a thread of their own, unless a wait runs them first.
    fn run_callbacks_soon(this: Ref<Self>, outcome: Result<()>) {
        program_order::note_complete(&this);
        completion_thread::watch(Watched::Callbacks, this.handle(), || {
            let this = this.clone();
            Arc::new(move || {
                completion_thread::unwatch(Watched::Callbacks, this.handle());
                (this.callbacks.get()).inspect(|it| it.of_caller.run(&outcome, || {}));
            })
        });
    }

    /// Runs `callback` when the event completes or fails, or at once if it has completed.
    pub fn on_complete(
        this: &Ref<Self>,
        callback: impl FnOnce(&Result<()>) + Send + 'static,
    ) -> Result<()> {
        if Self::is_complete(this)? {
            callback(&Ok(()));
        } else {
            (this.callbacks.get_or_init(Box::default).of_caller).add(callback, || {});
            let event = this.downgrade();
            Self::add_callback(this, move |outcome| {
                if let Some(event) = event.upgrade() {
                    Self::run_callbacks_soon(event, outcome.clone());
                }
            });
            // A wait may have returned since the first query, without seeing the callback.
            report(Self::is_complete(this));
        }
        Ok(())
    }

    /// Completes a user event, or makes it pending again.
    pub fn set_complete(this: &Ref<Self>, complete: bool) -> Result<()> {
        ensure!(
            matches!(this.origin, Origin::External(_)),
            InvalidEvent,
            "only a command's device can set its event"
        );
        if !complete {
            return Ok(this.raw().reset()?);
        }
        this.raw().signal()?;
        Self::is_complete(this).map(drop)
    }

    /// Returns the native handle. The caller may make a list wait for it, or wait for it itself, so
    /// the command is given to the device first.
    pub fn export(this: &Ref<Self>) -> Result<usize> {
        program_order::note_complete(this);
        Queue::append_now(this)?;
        Queue::flush_command_of(this)?;
        let event = Self::resolve(this)?.expect("the command was appended");
        Ok(Self::mark_exported(event))
    }

    pub fn times(this: &Ref<Self>) -> Result<Times> {
        this.submit_time()?;
        ensure!(
            Self::is_complete(this)?,
            NoProfilingInfo,
            "the command has not ended"
        );
        this.measured_times()
    }

    /// The owner of a borrowed event may destroy it next, so commands must have stopped using it.
    /// That is not waited for while it is unsignalled: this thread may be the one to signal it.
    #[inline(always)]
    pub fn on_last_release(this: &Ref<Self>) {
        #[cold]
        fn wait_for_users(this: &Ref<Event>) {
            if Event::is_complete(this).unwrap_or(false) {
                this.context().on_last_release_of(this, true);
            }
        }
        if matches!(&this.origin, Origin::External(external) if external.is_borrowed) {
            wait_for_users(this);
        }
    }
}

impl Queue {
    /// Waits for all work that was submitted before this call.
    pub fn finish(this: &Ref<Self>) -> Result<()> {
        let mut last_events = Waits::new();
        let mut state = this.state.lock();
        let mut find = || {
            state.streams.end_burst()?;
            for stream in &mut state.streams.streams {
                last_events.extend(stream.last_event_of_all()?);
            }
            state.streams.flush()?;
            last_events.extend(state.covering_deferred()?.map(|it| it.event.clone()));
            Ok(())
        };
        if let Err(error) = this.check_not_lost().and_then(|()| find()) {
            return Err(Self::after_failed_append(this, state, error));
        }
        drop(state);
        last_events.last().inspect(|event| Self::resume(event));
        let waited = last_events.iter().try_for_each(Event::wait);
        program_order::note_finished(this.handle());

        let mut state = this.state.lock();
        let failure = state.deferred.failure.take();
        for stream in &mut state.streams.streams {
            stream.print_output();
            stream.trim(&this.context);
        }
        Self::retire(this, state);
        this.pending_releases.wait_for_cleanup();
        waited
            .and(this.check_not_lost())
            .and(failure.map_or(Ok(()), Err))
    }

    /// Waits for all work that was submitted to `device`, through any queue.
    pub fn finish_all_of(device: &Device) -> Result<()> {
        let mut queues = (Ref::<Self>::all()).filter(|queue| device.contains(&queue.device));
        queues.try_for_each(|queue| Self::finish(&queue))
    }

    /// Whether a command waits for a user or imported event, which the caller may have to signal.
    pub fn is_blocked_on_user_event(&self) -> bool {
        let state = self.state.lock();
        (state.deferred.commands.values()).any(|it| it.event.is_blocked_on_user_event())
            || (state.streams.streams.iter()).any(Stream::is_blocked_on_user_event)
    }

    /// Releasing a busy queue returns at once, unless it is borrowed: its owner may destroy the
    /// native handle next.
    pub fn on_last_release(this: &Ref<Self>) {
        Self::abandon_own_capture(this);
        let mut state = this.state.lock();
        (state.is_released, state.may_need_watching) = (true, true);
        if this.borrowed {
            drop(state);
            report(Self::finish(this));
        } else {
            (state.streams.streams.iter_mut()).for_each(|it| report(it.last_event_of_all()));
            drop(state);
        }
        // The work has often completed already. Then the queue is destroyed on this thread.
        Self::poll(this);
        this.state.lock().update_watch(this);
        if this.borrowed {
            this.pending_releases.wait_for_cleanup();
        } else if this.options.release_orders_later_work && !this.has_native_handle() {
            program_order::note_finished(this.handle());
            report(Self::order_later_work_after(this));
        }
    }
}
