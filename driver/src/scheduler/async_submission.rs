//! The commands of one stream that have been submitted ahead to a queue of the device.
//!
//! A GPU runs best when its queue is full. So a command goes into a [`DeviceQueue`] as soon as each
//! of its waits has completed, is for an earlier command in the same queue, or is for one
//! that a fence can follow in another queue of the device. It completes when some thread polls the queue and finds
//! it done.
//!
//! A fence is added only where something must be seen to complete before later work does.

use std::collections::VecDeque;

use super::command::{Action, Pending};
use super::event::Wait;
use super::flags;
use super::stream::{StreamInfo, SyncPoint};
use crate::backend::interface::{DeviceError, DeviceQueue, FenceId, Submission};
use crate::diagnostic::error::Result;
use crate::driver;

/// A device queue gets no more commands than this, so that adding one never blocks.
const DEPTH: u64 = 256;
/// A fence follows at most this many commands, so that they complete while the queue stays busy.
pub const STRIDE: u64 = 128;
/// Asking about a fence takes a third of the time of a launch, so a poll skips up to this many.
const SKIPPED_FENCES: usize = 15;

pub struct AsyncSubmission {
    pub info: StreamInfo,
    queue: Box<dyn DeviceQueue>,
    /// The serial number of the last command that has completed.
    pub completed: u64,
    /// The serial number of the last command in the queue.
    pub last: u64,
    /// For each fence, oldest first, the serial number of the command before it.
    fences: VecDeque<(u64, FenceId)>,
    /// The commands of other queues that this one waits for, each after the serial number of the
    /// command that waits.
    awaited: VecDeque<(u64, SyncPoint)>,
    /// How many commands follow the last fence.
    unfenced: u64,
    /// Something waits for one of those commands, and must not have to wait for later ones.
    is_awaited: bool,
    /// The queue has had nothing but [`Submission::Short`] work.
    is_short: bool,
    /// The queue began with a timed fence, from which it derives the times of later ones.
    is_timed: bool,
    /// When the device reached the latest fence.
    time: u64,
}

/// How a command can go into a device queue now. `None` if it cannot.
fn submission_of(info: StreamInfo, command: &Pending) -> Option<Submission> {
    match &command.action {
        _ if !flags::get().is_empty() => None,
        Action::Nothing => Some(Submission::Asynchronous),
        Action::Run(work) => {
            let backend = &driver::get().ok()?.backend;
            *command
                .submission
                .get_or_init(|| backend.submission_of(info.device, work))
        }
        _ => None,
    }
}

impl AsyncSubmission {
    /// Opens a device queue for a stream whose oldest command is `first`. If that is not possible,
    /// a worker runs the command when it is ready, and reports any error.
    pub fn open(info: StreamInfo, first: &Pending, others: &[Self]) -> Option<Self> {
        let is_ready = first.waits.iter().all(Wait::is_complete);
        let is_ordered = |wait: &Wait| {
            wait.is_complete() || others.iter().any(|it| it.can_precede(info, wait.end()))
        };
        if !first.waits.iter().all(is_ordered)
            || submission_of(info, first)? == Submission::Short && !is_ready
        {
            return None;
        }
        // The first timed fence must be reached as it is added.
        if first.is_timed() && !is_ready {
            return None;
        }
        let completed = first.end.serial() - 1;
        Some(Self {
            info,
            queue: driver::get().ok()?.backend.open_queue(info.device).ok()?,
            completed,
            last: completed,
            fences: VecDeque::new(),
            awaited: VecDeque::new(),
            unfenced: 0,
            is_awaited: false,
            is_short: true,
            is_timed: first.is_timed(),
            time: 0,
        })
    }

    /// How many commands, from the head of the stream on, are in the queue.
    pub fn count(&self) -> usize {
        (self.last - self.completed) as usize
    }

    /// Whether the command that ends at `point` has been submitted to this queue.
    pub fn contains(&self, point: SyncPoint) -> bool {
        point.stream() == Some(self.info.stream.index()) && point.serial() <= self.last
    }

    /// Whether the device can make the queue of the stream `waiter` wait for `point` in this one,
    /// and for nothing later.
    fn can_precede(&self, waiter: StreamInfo, point: SyncPoint) -> bool {
        self.contains(point)
            && !point.is_reached()
            && (point.serial() == self.last && self.unfenced != 0 || self.fence_at(point).is_some())
            && self.info.device == waiter.device
            && !self.is_timed
            && self.queue.shares_fences()
    }

    /// Whether `command`, the stream's next, can follow the others into the queue now. `all` are
    /// the submissions of all streams.
    pub fn accepts(&self, command: &Pending, all: &[Self]) -> bool {
        let Some(submission) = submission_of(self.info, command) else {
            return false;
        };
        let is_asynchronous = submission != Submission::Short;
        let is_ordered = |wait: &Wait| {
            wait.is_complete()
                || self.contains(wait.end()) && !wait.end().is_reached()
                || is_asynchronous && all.iter().any(|it| it.can_precede(self.info, wait.end()))
        };
        (is_asynchronous || self.is_short)
            && self.last - self.completed < DEPTH
            && (self.is_timed || !command.is_timed())
            && command.waits.iter().all(is_ordered)
    }

    fn fence(&mut self, serial: u64, is_timed: bool) -> Result<FenceId, DeviceError> {
        let fence = self.queue.add_fence(is_timed)?;
        self.fences.push_back((serial, fence));
        (self.unfenced, self.is_awaited) = (0, false);
        Ok(fence)
    }

    /// The fence that directly follows the command which ends at `point`.
    fn fence_at(&self, point: SyncPoint) -> Option<FenceId> {
        let found = self.fences.binary_search_by_key(&point.serial(), |it| it.0);
        Some(self.fences[found.ok()?].1)
    }

    /// Makes the next command wait for `point` in `other`, for which `can_precede` has held.
    pub fn wait_for(&mut self, other: &mut Self, point: SyncPoint) -> Result<(), DeviceError> {
        let fence = other
            .fence_at(point)
            .map_or_else(|| other.fence(other.last, false), Ok)?;
        // Whoever waits for an earlier command must not wait for the other queue too.
        if self.unfenced != 0 {
            self.fence(self.last, false)?;
        }
        self.awaited.push_back((self.last + 1, point));
        self.is_short = false;
        self.queue.wait_for(fence)
    }

    /// Removes a command of another queue that the oldest command here has waited for.
    pub fn take_awaited(&mut self) -> Option<SyncPoint> {
        let (serial, point) = *self.awaited.front()?;
        (serial <= self.completed + 1).then(|| self.awaited.pop_front())?;
        Some(point)
    }

    /// Adds the stream's next command. It counts as submitted even if this fails.
    pub fn submit(&mut self, command: &Pending) -> Result<(), DeviceError> {
        let (work, is_timed) = (command.action.work(), command.is_timed());
        let how = (command.submission.get().copied().flatten()).unwrap_or(Submission::Asynchronous);
        self.last += 1;
        // Whoever waits for an earlier command hardly notices a small copy.
        let is_brief = how != Submission::Asynchronous;
        let is_fence_due = self.unfenced != 0 && (self.is_awaited || self.unfenced >= STRIDE);
        if is_timed || work.is_some() && is_fence_due && !is_brief {
            self.fence(self.last - 1, is_timed)?;
        }
        self.is_short &= how == Submission::Short || work.is_none();
        // SAFETY: the command stays pending until it is seen to complete, and
        // `Command::set_action` requires its memory to be valid for that long.
        work.map_or(Ok(()), |work| unsafe { self.queue.submit(work, how) })?;
        self.unfenced += 1;
        self.is_awaited |= command.signal.is_some() || command.is_awaited;
        if is_timed {
            self.fence(self.last, true)?;
        }
        Ok(())
    }

    /// Notes that a thread waits for the command that ends at `end`.
    pub fn note_waiter(&mut self, end: SyncPoint) {
        self.is_awaited |= end.serial() + self.unfenced > self.last;
    }

    pub fn has_fences(&self) -> bool {
        !self.fences.is_empty()
    }

    /// Whether a thread that submits should now complete the older commands.
    pub fn is_poll_due(&self) -> bool {
        self.last.is_multiple_of(STRIDE) && self.last - self.completed > STRIDE
    }

    /// Returns a serial number up to which all commands have completed, with the start and end of
    /// the last of them. Of the commands before `wanted`, it may overlook the last few.
    pub fn poll(&mut self, wanted: u64) -> Result<Option<(u64, [u64; 2])>, DeviceError> {
        let skipped = if self.is_timed { 0 } else { SKIPPED_FENCES };
        let earlier = self.fences.partition_point(|it| it.0 < wanted);
        let last = earlier.min(skipped);
        let Some(&(serial, _)) = self.fences.get(last) else {
            return Ok(self.queue.is_idle()?.then_some((self.last, [0; 2])));
        };
        let Some(time) = self.queue.take_fences(last)? else {
            return Ok(None);
        };
        self.fences.drain(..=last);
        Ok(Some((
            serial,
            [std::mem::replace(&mut self.time, time), time],
        )))
    }
}
