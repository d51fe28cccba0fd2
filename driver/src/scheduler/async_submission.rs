//! The commands of one stream that have been submitted ahead to a queue of the device.
//!
//! A GPU runs best when its queue is full. So a command goes into a [`DeviceQueue`] as soon as each
//! of its waits has completed, is for an earlier command in the same queue, or is for the newest
//! command of another queue of the device. It completes when some thread polls the queue and finds
//! it done.
//!
//! A fence in the queue may cost as much as a launch. One is added only where something must be
//! seen to complete before later work does.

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
const STRIDE: u64 = 128;

pub struct AsyncSubmission {
    pub info: StreamInfo,
    queue: Box<dyn DeviceQueue>,
    /// The serial number of the last command that has completed.
    pub completed: u64,
    /// The serial number of the last command in the queue.
    pub last: u64,
    /// For each fence, oldest first, the serial number of the command before it.
    fences: VecDeque<u64>,
    /// The newest fence, if other queues can wait for it.
    shared_fence: Option<FenceId>,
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
            shared_fence: None,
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
        let is_fenced = self.shared_fence.is_some() && self.fences.back() == Some(&point.serial());
        self.contains(point)
            && !point.is_reached()
            && (point.serial() == self.last && self.unfenced != 0 || is_fenced)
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
        let is_asynchronous = submission == Submission::Asynchronous;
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

    fn note_fence(&mut self, serial: u64, shared: Option<FenceId>) {
        self.fences.push_back(serial);
        (self.unfenced, self.is_awaited, self.shared_fence) = (0, false, shared);
    }

    fn fence(&mut self, serial: u64, is_timed: bool) -> Result<FenceId, DeviceError> {
        let fence = self.queue.add_fence(is_timed)?;
        self.note_fence(serial, Some(fence));
        Ok(fence)
    }

    fn is_fence_due(&self) -> bool {
        self.unfenced != 0 && (self.is_awaited || self.unfenced >= STRIDE)
    }

    /// Makes the next command wait for `point` in `other`, for which `can_precede` has held.
    pub fn wait_for(&mut self, other: &mut Self, point: SyncPoint) -> Result<(), DeviceError> {
        let shared = other
            .shared_fence
            .filter(|_| other.fences.back() == Some(&point.serial()));
        let fence = shared.map_or_else(|| other.fence(other.last, false), Ok)?;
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
        self.last += 1;
        if is_timed {
            self.fence(self.last - 1, true)?;
        }
        if let Some(work) = work {
            // Whoever waits for an earlier command hardly notices short work.
            let is_short = command.submission.get() == Some(&Some(Submission::Short));
            let is_fenced = self.is_fence_due() && !is_short;
            // SAFETY: the command stays pending until it is seen to complete, and
            // `Command::set_action` requires its memory to be valid for that long.
            unsafe { self.queue.submit(work, is_fenced) }?;
            is_fenced.then(|| self.note_fence(self.last - 1, None));
            self.is_short &= is_short;
        }
        self.unfenced += 1;
        self.is_awaited |= command.signal.is_some() || command.is_awaited;
        if is_timed {
            self.fence(self.last, true)?;
        }
        Ok(())
    }

    /// Notes that a thread waits for the command that ends at `end`. Returns whether no fence
    /// follows that command, so that only an idle queue shows its completion.
    pub fn note_waiter(&mut self, end: SyncPoint) -> bool {
        let is_unfenced = end.serial() + self.unfenced > self.last;
        self.is_awaited |= is_unfenced;
        is_unfenced
    }

    /// Whether a thread that submits should now complete the older commands.
    pub fn is_poll_due(&self) -> bool {
        self.last.is_multiple_of(STRIDE) && self.last - self.completed > STRIDE
    }

    /// Returns a serial number up to which all commands have completed, with the start and end of
    /// the last of them. It looks past the last fence only if `asks_if_idle`.
    pub fn poll(&mut self, asks_if_idle: bool) -> Result<Option<(u64, [u64; 2])>, DeviceError> {
        if self.fences.is_empty() {
            let is_idle = asks_if_idle && self.queue.is_idle()?;
            return Ok(is_idle.then_some((self.last, [0; 2])));
        }
        let Some(time) = self.queue.take_fence()? else {
            return Ok(None);
        };
        let times = [std::mem::replace(&mut self.time, time), time];
        Ok(self.fences.pop_front().map(|serial| (serial, times)))
    }
}
