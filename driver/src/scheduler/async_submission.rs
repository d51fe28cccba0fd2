//! The commands of one stream that have been submitted ahead to a queue of the device.
//!
//! A GPU runs best when its queue is full. So a command goes into a [`DeviceQueue`] as soon as its
//! waits have completed or are for earlier commands in the same queue. It completes when some
//! thread polls the queue and finds it done.
//!
//! A fence in the queue costs about as much as a launch. One is added only where something must be
//! seen to complete before later work does.

use std::collections::VecDeque;

use super::command::{Action, Pending};
use super::event::Wait;
use super::flags;
use super::stream::{StreamInfo, SyncPoint};
use crate::backend::interface::{DeviceError, DeviceQueue};
use crate::backend::work::Work;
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
    /// How many commands follow the last fence.
    unfenced: u64,
    /// Something waits for one of those commands, and must not have to wait for later ones.
    is_awaited: bool,
    /// The queue began with a timed fence, from which it derives the times of later ones.
    is_timed: bool,
    /// When the device reached the latest fence.
    time: u64,
}

/// Whether `work` can go into a device queue now.
fn can_submit(info: StreamInfo, work: &Work) -> bool {
    driver::get().is_ok_and(|driver| driver.backend.can_submit(info.device, work))
}

impl AsyncSubmission {
    /// Opens a device queue for a stream whose `first` command is ready. If that is not possible,
    /// a worker runs the command, and reports any error.
    pub fn open(info: StreamInfo, first: &Pending) -> Option<Self> {
        if !(flags::get().is_empty() && can_submit(info, first.action.work()?)) {
            return None;
        }
        let completed = first.end.serial() - 1;
        Some(Self {
            info,
            queue: driver::get().ok()?.backend.open_queue(info.device).ok()?,
            completed,
            last: completed,
            fences: VecDeque::new(),
            unfenced: 0,
            is_awaited: false,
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

    /// Whether `command`, the stream's next, can follow the others into the queue now.
    pub fn accepts(&self, command: &Pending) -> bool {
        let is_for_device = match &command.action {
            Action::Nothing => true,
            Action::Run(work) => can_submit(self.info, work),
            _ => false,
        };
        let is_ordered = |wait: &Wait| {
            wait.is_complete() || self.contains(wait.end()) && !wait.end().is_reached()
        };
        flags::get().is_empty()
            && is_for_device
            && self.last - self.completed < DEPTH
            && (self.is_timed || !command.is_timed())
            && command.waits.iter().all(is_ordered)
    }

    fn fence(&mut self, serial: u64, is_timed: bool) -> Result<(), DeviceError> {
        self.queue.add_fence(is_timed)?;
        self.fences.push_back(serial);
        (self.unfenced, self.is_awaited) = (0, false);
        Ok(())
    }

    /// Adds the stream's next command. It counts as submitted even if this fails.
    pub fn submit(&mut self, command: &Pending) -> Result<(), DeviceError> {
        let (work, is_timed) = (command.action.work(), command.is_timed());
        self.last += 1;
        let is_fence_due = self.unfenced != 0 && (self.is_awaited || self.unfenced >= STRIDE);
        if is_timed || work.is_some() && is_fence_due {
            self.fence(self.last - 1, is_timed)?;
        }
        self.unfenced += 1;
        self.is_awaited |= command.signal.is_some() || command.is_awaited;
        // SAFETY: the command stays pending until it is seen to complete, and
        // `Command::set_action` requires its memory to be valid for that long.
        work.map_or(Ok(()), |work| unsafe { self.queue.submit(work) })?;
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
