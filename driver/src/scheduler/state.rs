//! The scheduler's state machine: the pending commands of each stream, and the threads that sleep
//! until one completes. It starts no thread; its callers wake workers afterwards.
//!
//! A stream that has pending commands is in exactly one of four places: `stalled`, `ready`, with a
//! worker, or in `submissions`.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Condvar;

use super::async_submission::{AsyncSubmission, STRIDE};
use super::command::{Observer, Pending, Runner};
use super::event::Wait;
use super::flags::{self, SchedulerFlags, check_not_lost};
use super::pending::PendingCommands;
use super::policy::Policy;
use super::stream::{StreamInfo, SyncPoint};
use crate::backend::host;
use crate::backend::interface::DeviceError;
use crate::backend::work::Work;
use crate::diagnostic::error::{Result, violation};
use crate::diagnostic::history::Appended;
use crate::diagnostic::report::{report, say};
use crate::handle::id::Id;

/// Notified when a stream stops running, on a worker or on the device.
pub static FINISHED: Condvar = Condvar::new();

/// A command that a worker has taken.
pub struct Job {
    pub info: StreamInfo,
    pub work: Work,
    pub is_timed: bool,
    pub observer: Option<Arc<dyn Observer>>,
    pub runner: Option<Arc<dyn Runner>>,
    pub origin: Option<Arc<Appended>>,
}

#[derive(Default)]
pub struct State {
    /// By stream index.
    streams: Vec<PendingCommands>,
    /// Streams whose next command waits for an event, for the end of a pause, or to be demanded.
    stalled: Vec<StreamInfo>,
    /// Streams whose next command waits only for a worker, by priority.
    ready: [VecDeque<StreamInfo>; 3],
    /// Streams whose commands are in a queue of the device.
    pub submissions: Vec<AsyncSubmission>,
    /// Something happened that may let a stalled stream go on.
    needs_reschedule: bool,
    /// How many streams are with a worker or in `submissions`.
    pub running: usize,
    /// How many commands have ever completed.
    pub completions: u64,
    /// How many have been submitted.
    submitted: u64,
    /// The value of `completions` at the previous [`State::age`], and whether one before saw the same.
    aged: (u64, bool),
    /// Host threads that sleep, each until its wait completes or the device is lost.
    pub sleepers: Vec<(Wait, Arc<Condvar>)>,
    pub policy: Policy,
}

impl State {
    fn pending(&mut self, info: StreamInfo) -> &mut PendingCommands {
        &mut self.streams[info.stream.index()]
    }

    fn pending_at(&mut self, point: SyncPoint) -> Option<&mut PendingCommands> {
        self.streams.get_mut(point.stream()?)
    }

    pub fn submit(&mut self, info: StreamInfo, commands: impl IntoIterator<Item = Pending>) {
        if self.streams.len() <= info.stream.index() {
            self.streams
                .resize_with(info.stream.index() + 1, Default::default);
        }
        let pending = &mut self.streams[info.stream.index()];
        let was_idle = pending.commands.is_empty();
        pending.info = Some(info);
        for mut command in commands {
            command.waits.iter_mut().for_each(|it| *it = it.capture());
            self.submitted += 1;
            command.number = self.submitted;
            command.end = info.stream.count_submitted();
            command.signal.inspect(|it| it.expect_signal(command.end));
            pending.commands.push_back(command);
        }
        if let Some(index) = self.submission_of(info) {
            self.submit_ahead(index);
            if self.submissions[index].is_poll_due() {
                self.poll(index, self.submissions[index].last - STRIDE);
            }
        } else if was_idle {
            self.advance(info);
        }
        if !self.policy.is_eager() {
            // The new commands may signal what a thread or another stream already waits for.
            (0..self.sleepers.len()).for_each(|index| self.demand(self.sleepers[index].0));
            if !self.stalled.is_empty() && self.policy.starts_undemanded() {
                let info = self.stalled[self.policy.pick(self.stalled.len())];
                self.demand(Wait::Point(info.stream.end()));
            }
            self.needs_reschedule = true;
        }
        self.propagate();
    }

    /// Lets the work that `wait` depends on start, at the next [`State::propagate`].
    pub fn demand(&mut self, wait: Wait) {
        let Some(pending) = self.pending_at(wait.end()) else {
            return;
        };
        let number = pending.ending_at(wait.end()).map(|it| it.number);
        if !pending.demand(wait) {
            return;
        }
        self.needs_reschedule = true;
        if let (Policy::Late(_), Some(number)) = (&self.policy, number) {
            // Later commands go first, unless they depend on this one.
            let others = (self.streams.iter_mut().enumerate())
                .filter(|it| Some(it.0) != wait.end().stream());
            for (_, other) in others {
                let last = other
                    .commands
                    .back()
                    .filter(|it| it.number > number)
                    .map(|it| it.end);
                last.map(|end| other.demand(Wait::Point(end)));
            }
        }
    }

    /// Demands the commands that the previous call saw. Returns whether any command is left.
    pub fn age(&mut self) -> bool {
        self.aged = (self.completions, self.aged.0 == self.completions);
        self.streams.iter_mut().for_each(PendingCommands::age);
        self.reschedule();
        self.streams.iter().any(|it| !it.commands.is_empty())
    }

    pub fn stop_delaying(&mut self) {
        self.policy = Policy::Eager;
        self.reschedule();
    }

    /// Completes a stream's commands until one needs the backend or cannot start.
    fn advance(&mut self, info: StreamInfo) {
        loop {
            let pending = &mut self.streams[info.stream.index()];
            if pending.commands.is_empty() || check_not_lost().is_err() {
                // A lost device drops its commands without running them.
                pending.clear();
                return info.stream.complete_before(None);
            }
            let is_blocked = pending.choose(&mut self.policy);
            if is_blocked && !self.policy.is_eager() {
                let waits = pending.commands[0].waits.clone();
                waits.into_iter().for_each(|wait| self.demand(wait));
            }
            let pending = &self.streams[info.stream.index()];
            let next = pending.chosen().filter(|_| !flags::is_halted());
            let takes_time = next.is_some_and(|it| it.action.takes_time());
            if (takes_time || is_blocked)
                && let Some(submission) =
                    AsyncSubmission::open(info, &pending.commands[0], &self.submissions)
            {
                return self.start_submission(submission);
            }
            let Some(next) = next else {
                return self.stalled.push(info);
            };
            if takes_time {
                return self.ready[info.priority as usize].push_back(info);
            }
            let time = if next.is_timed() { host::now() } else { 0 };
            next.perform();
            self.complete(info, [time; 2]);
        }
    }

    /// Completes a stream's chosen command, whose start and end were `times`, and releases its
    /// objects.
    fn complete(&mut self, info: StreamInfo, times: [u64; 2]) {
        let pending = self.pending(info);
        let Some(command) = pending.remove_chosen() else {
            return;
        };
        let ordinary = command.signal.filter(|it| !it.is_counter_based());
        (command.observer.as_ref()).inspect(|it| it.complete(ordinary.is_some()));
        // A counter-based event that has been signalled again since belongs to that later command.
        let signal = ordinary.or(command.signal.filter(|it| it.point() == command.end));
        signal.inspect(|event| event.set_times(times));
        let oldest = pending.commands.front().map(|it| it.end);
        info.stream.complete_before(oldest);
        ordinary.inspect(|event| event.set(SyncPoint::REACHED));
        self.needs_reschedule |= command.signal.is_some() || command.observer.is_some();
        self.completions += 1;
    }

    /// Advances the streams, and wakes the threads, that the latest changes have unblocked.
    pub fn propagate(&mut self) {
        while std::mem::take(&mut self.needs_reschedule) {
            for info in std::mem::take(&mut self.stalled) {
                self.advance(info);
            }
            (0..self.submissions.len()).for_each(|index| self.submit_ahead(index));
        }
        let is_lost = check_not_lost().is_err();
        let wakes = |(wait, _): &mut (Wait, _)| is_lost || wait.is_complete();
        for (_, condvar) in self.sleepers.extract_if(.., wakes) {
            condvar.notify_one();
        }
    }

    pub fn reschedule(&mut self) {
        self.needs_reschedule = true;
        self.propagate();
    }

    /// Marks the device as lost. The next [`State::propagate`] drops the commands that have not
    /// started. Those that have are left to complete, since they may still use their memory.
    fn note_loss(&mut self) {
        flags::set(SchedulerFlags::LOST, true);
        let ready = self.ready.iter_mut().flat_map(|ready| ready.drain(..));
        self.stalled.extend(ready);
        self.needs_reschedule = true;
    }

    pub fn lose_device(&mut self) {
        self.note_loss();
        self.propagate();
    }

    /// Reports `error`, unless the device is already lost, and marks it as lost.
    pub fn note_error(
        &mut self,
        DeviceError {
            text,
            is_bad_access,
        }: DeviceError,
    ) {
        if check_not_lost().is_err() {
            return;
        }
        if is_bad_access && zepi_findings::enabled() {
            let error = violation!(
                Overrun,
                "the device used an address that it cannot reach ({text})"
            );
            let error = error.with(|it| (it.stack, it.commands) = (None, self.running_commands()));
            report("memory fault", &error);
        }
        say(&format!("the device is lost: {text}"));
        self.note_loss();
    }

    /// The number of streams for which a worker is needed. Under [`Policy::Late`] commands run one at
    /// a time, unless one takes so long that it may be waiting for another.
    pub fn ready_count(&self) -> usize {
        let ready = self.ready.iter().map(VecDeque::len).sum::<usize>();
        match self.policy {
            Policy::Late(_) if self.aged != (self.completions, true) => {
                ready.min(usize::from(self.running == 0))
            }
            _ => ready,
        }
    }

    /// The most urgent ready stream, or under [`Policy::Late`] the one with the newest command.
    fn take_ready(&mut self) -> Option<StreamInfo> {
        let may_start = self.ready_count() > 0;
        let ready = self
            .ready
            .iter_mut()
            .find(|it| may_start && !it.is_empty())?;
        let number = |index: &usize| {
            self.streams[ready[*index].stream.index()]
                .chosen()
                .map(|it| it.number)
        };
        let newest =
            matches!(self.policy, Policy::Late(_)).then(|| (0..ready.len()).max_by_key(number));
        ready.remove(newest.flatten().unwrap_or(0))
    }

    fn set_running(&mut self, info: StreamInfo, is_running: bool) {
        self.pending(info).is_running = is_running;
        if is_running {
            self.running += 1;
        } else {
            self.running -= 1;
            FINISHED.notify_all();
        }
    }

    /// Gives a worker the next command of the most urgent ready stream.
    pub fn take_job(&mut self) -> Option<Job> {
        loop {
            let info = self.take_ready()?;
            let next = self.pending(info).chosen().filter(|_| !flags::is_halted());
            if let Some(next) = next
                && let Some(work) = next.action.work()
            {
                let job = Job {
                    info,
                    work: work.clone(),
                    is_timed: next.is_timed(),
                    observer: next.observer.clone(),
                    runner: next.runner.clone(),
                    origin: next.origin.clone(),
                };
                self.set_running(info, true);
                return Some(job);
            }
            self.stalled.push(info);
        }
    }

    /// `outcome` is the job's start and end, or why it failed.
    pub fn finish_job(&mut self, info: StreamInfo, outcome: Result<[u64; 2], DeviceError>) {
        let times = outcome.map_err(|error| self.note_error(error));
        self.set_running(info, false);
        self.complete(info, times.unwrap_or_default());
        self.advance(info);
        self.propagate();
    }

    fn submission_of(&self, info: StreamInfo) -> Option<usize> {
        (self.submissions.iter()).position(|it| it.info.stream.index() == info.stream.index())
    }

    fn start_submission(&mut self, submission: AsyncSubmission) {
        self.set_running(submission.info, true);
        self.submissions.push(submission);
        let index = self.submissions.len() - 1;
        (self.submit_next(index)).unwrap_or_else(|error| self.note_error(error));
        self.submit_ahead(index);
    }

    /// Puts a stream's next command into its device queue, which has accepted it.
    fn submit_next(&mut self, index: usize) -> Result<(), DeviceError> {
        let own = &self.submissions[index];
        let command = &self.streams[own.info.stream.index()].commands[own.count()];
        for end in command
            .waits
            .iter()
            .filter(|it| !it.is_complete())
            .map(|it| it.end())
        {
            let other = self.submissions.iter().position(|it| it.contains(end));
            if let Some(Ok([own, other])) =
                other.map(|it| self.submissions.get_disjoint_mut([index, it]))
            {
                own.wait_for(other, end)?;
            }
        }
        // A command of another stream may wait for this one.
        self.needs_reschedule |=
            command.signal.is_some() && self.submissions.len() + self.stalled.len() > 1;
        self.submissions[index].submit(command)
    }

    /// Puts as many of a stream's later commands into its device queue as can go there now.
    fn submit_ahead(&mut self, index: usize) {
        let stream = self.submissions[index].info.stream.index();
        while let Some(next) = self.streams[stream]
            .commands
            .get(self.submissions[index].count())
            && self.submissions[index].accepts(next, &self.submissions)
        {
            if let Err(error) = self.submit_next(index) {
                return self.note_error(error);
            }
        }
    }

    /// Completes the commands of a device queue up to `serial`. Those of other queues that they have
    /// waited for come first, although nobody may have polled those queues.
    fn complete_submitted(&mut self, index: usize, serial: u64, times: [u64; 2]) {
        let info = self.submissions[index].info;
        while self.submissions[index].completed < serial {
            while let Some(end) = self.submissions[index].take_awaited() {
                if let Some(other) = self.submissions.iter().position(|it| it.contains(end)) {
                    self.complete_submitted(other, end.serial(), [0; 2]);
                }
            }
            self.submissions[index].completed += 1;
            self.pending(info).chosen = Some(0);
            self.complete(info, times);
        }
    }

    /// Completes the commands that one device queue has finished, until the one with the serial
    /// number `wanted` has. Returns whether the queue still has commands.
    fn poll(&mut self, index: usize, wanted: u64) -> bool {
        let info = self.submissions[index].info;
        while self.submissions[index].count() != 0 {
            let submission = &mut self.submissions[index];
            let outcome = (submission.completed < wanted).then(|| submission.poll(wanted));
            let (serial, times) = match outcome.unwrap_or(Ok(None)) {
                Ok(Some(done)) => done,
                Ok(None) => {
                    self.submit_ahead(index);
                    return true;
                }
                Err(error) => {
                    // CUDA has stopped all work by the time that it reports a fault.
                    self.note_error(error);
                    (self.submissions[index].last, [0; 2])
                }
            };
            self.complete_submitted(index, serial, times);
        }
        self.submissions.swap_remove(index);
        self.set_running(info, false);
        self.advance(info);
        false
    }

    /// Completes the commands that any device queue has finished, and starts what waited for them.
    pub fn poll_all(&mut self) {
        // Backwards, since a submission that ends gives its index to the last one.
        for index in (0..self.submissions.len()).rev() {
            // The second poll finds each command that the first may overlook.
            let mut is_left = self.poll(index, u64::MAX);
            while is_left && self.submissions[index].has_fences() {
                let oldest = self.submissions[index].completed + 1;
                is_left = self.poll(index, oldest) && self.submissions[index].completed >= oldest;
            }
        }
        self.propagate();
    }

    /// Polls for a host thread that waits, and keeps later work from delaying its wait.
    pub fn poll_for(&mut self, wait: Wait) {
        let end = wait.end();
        let Some(index) = self.submissions.iter().position(|it| it.contains(end)) else {
            return self.poll_all();
        };
        self.submissions[index].note_waiter(end);
        if self.needs_polling() {
            return self.poll_all();
        }
        self.poll(index, end.serial());
        self.propagate();
    }

    /// Notes that a host thread waits for a command that may not be in a device queue yet.
    pub fn note_waiter(&mut self, wait: Wait) {
        let end = wait.end();
        if let Some(command) = self.pending_at(end).and_then(|it| it.ending_at(end)) {
            command.is_awaited = true;
        }
    }

    /// Whether a command or a thread is blocked until some device queue is polled.
    pub fn needs_polling(&self) -> bool {
        let has_more =
            |it: &AsyncSubmission| self.streams[it.info.stream.index()].commands.len() > it.count();
        !self.sleepers.is_empty()
            || !self.stalled.is_empty()
            || self.submissions.iter().any(has_more)
            || check_not_lost().is_err()
    }

    /// A pending command that retains `object`, for a finding.
    pub fn user_of(&self, object: Id) -> Option<Arc<Appended>> {
        let mut commands = self.streams.iter().flat_map(|it| &it.commands);
        commands.find_map(|it| it.origin.clone().filter(|_| it.retains(object)))
    }

    pub fn running_commands(&self) -> Vec<Arc<Appended>> {
        let busy = self.streams.iter().filter(|it| it.is_running);
        busy.filter_map(|it| it.chosen()?.origin.clone()).collect()
    }

    pub fn is_running_in(&self, context: Id) -> bool {
        let busy = self.streams.iter().filter(|it| it.is_running);
        busy.filter_map(|it| it.info)
            .any(|it| it.context == context)
    }

    pub fn ends(&self, filter: impl Fn(&StreamInfo) -> bool) -> Vec<SyncPoint> {
        let streams = (self.streams.iter()).filter(|it| it.info.as_ref().is_some_and(&filter));
        Vec::from_iter(streams.filter_map(|it| Some(it.commands.back()?.end)))
    }
}
