//! Finds out which commands of a queue have completed, and retires them.
//!
//! To retire a command is to mark its event complete and drop its `CommandData`. That happens once,
//! outside the queue's lock: in a wait or status query, now and then in an enqueue, and on the
//! completion thread for queues that it watches.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;
use zepi_handles::Ref;
use zepi_loader::host_time;

use super::{Queue, QueueState};
use crate::completion_thread::{self, Watched};
use crate::error::{Error, ErrorKind, Result, report};
use crate::event::CommandInfo;
use crate::stream::Stream;
use crate::stream::in_flight::Retired;

/// An enqueue polls after this many commands.
const POLL_PERIOD: u32 = 32;
/// While nothing completes, the period grows to this. Intel's driver yields the processor each time
/// that it answers "not ready".
const LONGEST_POLL_PERIOD: u32 = 256;

impl QueueState {
    pub(super) fn reset_poll_period(&mut self, has_progressed: bool) {
        if has_progressed {
            self.poll_period = POLL_PERIOD;
        } else if self.until_poll == 0 {
            self.poll_period = LONGEST_POLL_PERIOD.min(2 * self.poll_period);
        }
        // What the caller has released is retired as early as possible.
        let mut streams = self.streams.streams.iter();
        self.until_poll = match streams.any(|it| it.watch_through > it.in_flight.completed) {
            true => 1,
            false => self.poll_period,
        };
    }

    pub(super) fn is_idle(&self) -> bool {
        self.streams.is_idle() && self.deferred.commands.is_empty()
    }

    /// Lets frees and releases in the context find this queue.
    pub(super) fn note_new_commands(&mut self, queue: &Ref<Queue>) {
        if !std::mem::replace(&mut self.has_new_commands, true) {
            let work = self.pending_work.get_or_insert_with(|| {
                let work = Arc::new(queue.downgrade());
                queue.context.add_queue(queue.id(), work.clone());
                work
            });
            queue.context.note_new_commands(queue.id(), work.clone());
        }
    }

    /// Has the completion thread retire all commands that have been appended so far.
    pub(super) fn watch_all(&mut self, queue: &Ref<Queue>) {
        report(self.streams.end_burst());
        for stream in &mut self.streams.streams {
            stream.watch_through = match stream.last_event() {
                Ok(last) => (last.as_ref().and_then(|it| it.command())).map_or(0, |it| it.serial),
                // `poll` tries again to append the marker.
                Err(_) => stream.in_flight.submitted,
            };
        }
        self.until_poll = 1;
        queue.is_poll_due.store(true, Relaxed);
        self.update_watch(queue);
    }

    /// Hands the queue to the completion thread, or takes it back, as its state requires.
    pub(super) fn update_watch(&mut self, queue: &Ref<Queue>) {
        let streams = || self.streams.streams.iter();
        // Between two batches the queue stays with the thread, since to wake that takes long.
        let has_open_list =
            self.streams.batching.is_batch() || streams().any(Stream::has_open_list);
        let is_timed = streams().any(|it| it.last_timed > it.in_flight.completed);
        if is_timed && queue.device.clock.wrap_period().is_some() {
            self.last_timing_check.get_or_insert_with(host_time);
        }
        let is_needed = match self.is_released && queue.external_count() == 0 {
            true => !self.is_idle(),
            false => {
                has_open_list
                    || self.last_timing_check.is_some()
                    || streams().any(|it| it.watch_through > it.in_flight.completed)
            }
        };
        let is_flush_new = has_open_list && !std::mem::replace(&mut self.is_flush_scheduled, true);
        if is_needed && (!self.is_watched || is_flush_new) {
            let has_thread = completion_thread::watch(Watched::Queues, queue.handle(), || {
                let queue = queue.clone();
                Arc::new(move || Queue::poll_in_background(&queue))
            });
            if !has_thread {
                self.is_flush_scheduled = false;
                report(self.streams.end_burst().and_then(|()| self.streams.flush()));
            }
        } else if self.is_watched && !is_needed {
            self.is_flush_scheduled = false;
            completion_thread::unwatch(Watched::Queues, queue.handle());
        }
        self.is_watched = is_needed;
    }

    /// Asks the driver how far the streams have got.
    fn query_events(&mut self) -> Result<()> {
        let has_progressed = self.streams.query_events()?;
        self.reset_poll_period(has_progressed || self.streams.is_idle());
        Ok(())
    }

    /// Does all that lets the queue's commands complete and be seen to, without further calls.
    fn poll_thoroughly(&mut self, queue: &Ref<Queue>) -> Result<()> {
        self.is_flush_scheduled = false;
        self.streams.end_burst()?;
        let is_released = self.is_released && queue.external_count() == 0;
        for stream in &mut self.streams.streams {
            let newest_event = stream
                .in_flight
                .events_after(stream.watch_through.max(1) - 1)
                .next();
            if is_released || (stream.watch_through > 0 && newest_event.is_none()) {
                stream.last_event()?;
            }
        }
        self.streams.flush()?;

        // The lower bounds of the timestamps must never fall a whole wrap behind.
        let clock = queue.device.clock;
        let step = clock.wrap_period().map_or(0, |period| period / 8);
        let is_due = |last: &u64| host_time() - last >= clock.nanoseconds(step);
        let now = (self.last_timing_check.filter(is_due).map(|_| clock.read())).transpose()?;
        self.query_events()?;
        let streams = &self.streams.streams;
        if let Some((ticks, host)) = now {
            // A timestamp is written a little before its event is signalled.
            (streams.iter()).for_each(|it| it.note_unfinished(ticks.saturating_sub(step / 2)));
            self.last_timing_check = Some(host);
        }
        if streams
            .iter()
            .all(|it| it.last_timed <= it.in_flight.completed)
        {
            self.last_timing_check = None;
        }
        if !self.streams.is_idle() {
            queue.device.check_for_hang()?;
        }
        Ok(())
    }
}

impl Queue {
    /// Retires the commands that are known to have completed. If that leaves a released queue
    /// empty, its Level Zero objects go too, even if another thread still has a reference to it.
    pub(super) fn retire(this: &Ref<Self>, mut state: MutexGuard<QueueState>) {
        let is_released = state.is_released && this.external_count() == 0;
        let mut streams = state.streams.streams.iter();
        if !is_released && !state.is_watched && streams.all(|it| it.in_flight.is_empty()) {
            return;
        }
        let _releasing = this.pending_releases.begin_release();
        let (is_lost, mut retired) = (this.lost.get().is_some(), Retired::new());
        loop {
            for stream in &mut state.streams.streams {
                stream.take_completed(&mut retired, is_lost);
            }
            if !retired.is_full() {
                break;
            }
            MutexGuard::unlocked(&mut state, || retired.clear());
        }
        if state.is_watched {
            state.update_watch(this);
        }
        let is_finished = is_released && state.is_idle();
        let streams = is_finished.then(|| state.streams.take_streams());
        drop(state);
        retired.clear();
        for stream in streams.into_iter().flatten().filter(|_| !is_lost) {
            stream.close(&this.context);
        }
    }

    /// Retires, and passes on the result of the query that came before. If that says that the device
    /// is lost, so does everything else from now on.
    pub(super) fn retire_after(
        this: &Ref<Self>,
        state: MutexGuard<QueueState>,
        queried: Result<()>,
    ) -> Result<()> {
        Self::retire(this, state);
        match queried {
            Err(error) if error.kind() == ErrorKind::DeviceLost => {
                Self::mark_lost(this, &error);
                Err(error)
            }
            other => other.and_then(|()| this.check_not_lost()),
        }
    }

    /// Retires `command`, whose event was seen to be signalled, and all that it shows to be complete.
    pub(super) fn complete_through(this: &Ref<Self>, command: &CommandInfo) {
        let mut state = this.state.lock();
        report(state.streams.end_burst());
        let mut retired = None;
        for stream in &mut state.streams.streams {
            let is_own = stream.id == command.stream().id;
            if is_own && !command.is_unordered {
                stream.in_flight.complete_through(command.serial);
                continue;
            }
            // The command may have waited for this stream. An error shows at the next poll.
            _ = stream.in_flight.query_events();
            if is_own && command.serial > stream.in_flight.completed {
                let releasing = this.pending_releases.begin_release();
                retired = Some((stream.in_flight.take_one(command.serial), releasing));
            }
        }
        Self::retire(this, state);
        drop(retired);
    }

    /// A lost device runs nothing more, so all commands can be retired. None counts as complete.
    pub(super) fn mark_lost(this: &Ref<Self>, cause: &Error) {
        this.lost.get_or_init(|| cause.clone());
        this.fail_deferred(cause);
        let mut state = this.state.lock();
        state.last_timing_check = None;
        state.streams.streams.iter_mut().for_each(Stream::abandon);
        Self::retire(this, state);
    }

    /// Call this before an enqueue, with no lock held. It retires completed commands now and then,
    /// so that a program which never waits does not accumulate them.
    #[inline(always)]
    pub(crate) fn poll_if_due(this: &Ref<Self>) -> Result<()> {
        #[inline(never)]
        fn poll(this: &Ref<Queue>) -> Result<()> {
            let mut state = this.state.lock();
            this.is_poll_due.store(false, Relaxed);
            let queried = state.query_events();
            Queue::retire_after(this, state, queried)
        }
        match this.is_poll_due.load(Relaxed) {
            true => poll(this),
            false => Ok(()),
        }
    }

    /// The completion thread's poll. It leaves a queue alone that a caller is giving batches.
    fn poll_in_background(this: &Ref<Self>) {
        let mut state = this.state.lock();
        if state.streams.batching.is_active() && !completion_thread::is_stopped() {
            if state.streams.batching.is_overdue() {
                state.streams.end_run();
            }
            state.is_flush_scheduled = false;
            return;
        }
        drop(state);
        Self::poll(this);
    }

    /// Retires all that has completed, without waiting. An error is only logged, if it is new.
    pub(crate) fn poll(this: &Ref<Self>) {
        let mut state = this.state.lock();
        if this.lost.get().is_some() {
            return Self::retire(this, state);
        }
        let queried = state.poll_thoroughly(this);
        report(Self::retire_after(this, state, queried));
    }

    /// Returns whether all work of the queue has completed, without waiting.
    pub fn is_idle(this: &Ref<Self>) -> Result<bool> {
        completion_thread::poll_some_events();
        let mut state = this.state.lock();
        let queried = (state.poll_thoroughly(this))
            .and_then(|()| (state.streams.streams.iter_mut()).try_for_each(Stream::query_list));
        let is_idle = state.is_idle();
        if is_idle {
            crate::program_order::note_finished(this.handle());
        }
        Self::retire_after(this, state, queried).map(|()| is_idle)
    }
}
