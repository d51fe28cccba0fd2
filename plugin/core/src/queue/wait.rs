//! Waits and status queries, for events and for whole queues.
//!
//! A wait is always for an event, and holds no lock. When it returns, the commands that it waited
//! for have been retired, and the event's callbacks have run.

use std::sync::Arc;
use std::time::Duration;

use zepi_handles::{Ref, Weak};

use super::Queue;
use crate::command::data::Resource;
use crate::completion_thread::{self, Watched};
use crate::device::Device;
use crate::error::{ErrorKind, Result, report};
use crate::event::timing::Times;
use crate::event::{Event, Origin, Waits};
use crate::pending_work::{PendingWork, Retained, Users};
use crate::stream::Stream;

impl Event {
    /// Returns whether the event has completed within `timeout`. If so, this retires its command and
    /// runs its callbacks. Every wait and status query of an event comes through here.
    pub(super) fn check(this: &Ref<Self>, timeout: Duration) -> Result<bool> {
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
            return answer;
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
        if let Some(callbacks) = this.callbacks.get() {
            let unwatch = || completion_thread::unwatch(Watched::Events, this.handle());
            callbacks.run(&answer.as_ref().map(drop).map_err(Clone::clone), unwatch);
        }
        answer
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
            callbacks.wait();
        }
        completion_thread::poll_some_events();
        result
    }

    /// Adds a callback and has the event polled. This runs no callback, so locks may be held.
    pub(super) fn add_callback(
        this: &Ref<Self>,
        callback: impl FnOnce(&Result<()>) + Send + 'static,
    ) {
        this.callbacks.get_or_init(Box::default).add(callback, || {
            completion_thread::watch(Watched::Events, this.handle(), || {
                let event = this.clone();
                Arc::new(move || report(Self::check(&event, Duration::ZERO)))
            });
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
            Self::add_callback(this, callback);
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

        let mut state = this.state.lock();
        let failure = state.deferred.failure.take();
        for stream in &mut state.streams.streams {
            stream.print_output();
            stream.trim();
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

    fn retain_until_complete(this: &Ref<Self>, freed: Option<&Arc<dyn Retained>>) {
        let mut state = this.state.lock();
        if freed.is_some() && this.has_native_handle() {
            let streams = state.streams.streams.iter_mut();
            (streams.filter(|it| it.has_native_handle())).for_each(|it| report(it.query_list()));
            Self::retire(this, state);
            state = this.state.lock();
        }
        state.watch_all(this);
        let mut marker = None;
        if let Some(freed) = freed {
            let resource = || Resource::Shared(freed.clone());
            for stream in (state.streams.streams.iter_mut()).filter(|it| !it.in_flight.is_idle()) {
                stream.in_flight.retain(resource());
            }
            match state.covering_deferred() {
                Ok(Some(covering)) => {
                    covering.data.resources.push(resource());
                    marker = Some(covering.event.clone());
                }
                Ok(None) => {}
                Err(_) => (state.deferred.commands.values_mut())
                    .for_each(|command| command.data.resources.push(resource())),
            }
        }
        let is_empty = (state.streams.streams.iter()).all(|it| it.in_flight.is_empty());
        if is_empty
            && state.is_idle()
            && !this.has_native_handle()
            && !this.pending_releases.is_releasing()
        {
            state.is_active = false;
            this.context.set_queue_active(this.id(), None);
        }
        drop(state);
        marker.inspect(|marker| Self::resume(marker));
    }

    fn wait_for(this: &Ref<Self>, users: Users) -> Result<bool> {
        // An allocation must not wait for a user event: its thread may be the one to signal that.
        let may_block = matches!(users, Users::Of(_));
        let mut events = Waits::new();
        let mut state = this.state.lock();
        for stream in &mut state.streams.streams {
            let is_excluded = !may_block && stream.is_blocked_on_user_event();
            if let Some(serial) = stream.in_flight.last_of(users).filter(|_| !is_excluded) {
                let covering = stream.in_flight.events_after(serial - 1).next().cloned();
                events.extend(
                    covering.map_or_else(|| stream.last_event_of_all(), |it| Ok(Some(it)))?,
                );
            }
        }
        let deferred = (state.deferred.commands.values()).filter(|it| it.data.is_among(users));
        let deferred = deferred.map(|command| command.event.clone());
        events.extend(deferred.filter(|event| may_block || !event.is_blocked_on_user_event()));
        Self::retire(this, state);
        events.iter().try_for_each(Event::wait)?;
        this.pending_releases.wait_for_cleanup();
        Ok(!events.is_empty())
    }

    /// Releasing a busy queue returns at once, unless it is borrowed: its owner may destroy the
    /// native handle next.
    pub fn on_last_release(this: &Ref<Self>) {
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
            report(Self::order_later_work_after(this));
        }
    }
}

impl PendingWork for Weak<Queue> {
    fn retain_until_complete(&self, freed: Option<&Arc<dyn Retained>>) {
        if let Some(queue) = self.upgrade() {
            Queue::retain_until_complete(&queue, freed);
        }
    }

    fn wait_for(&self, users: Users) -> Result<bool> {
        (self.upgrade()).map_or(Ok(false), |queue| Queue::wait_for(&queue, users))
    }

    fn finish(&self) -> Result<()> {
        self.upgrade().map_or(Ok(()), |queue| Queue::finish(&queue))
    }
}
