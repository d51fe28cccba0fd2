//! The lists and queues of one device, ordinal and index share a ring buffer, whose commands run in
//! the order of submission (`Device::getCsrForOrdinalAndIndex`).

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::cache::{self, HardwareEngine, Submission};
use super::event::{self, RingKey};
use crate::diagnostic::error::Result;
use crate::driver::{self, QueueScope};
use crate::object::queue::Submitter;
use crate::product::Dispatch;
use crate::scheduler;
use crate::scheduler::command::Pending;
use crate::scheduler::stream::{Priority, Stream, StreamInfo, SyncPoint};

/// A command that flushes the cache and then tells the host how far the ring has run. When the host
/// waits for work that no update covers, it adds one at the end of the ring.
#[derive(Clone, Copy)]
pub struct TaskCountUpdate {
    /// It covers the commands up to this one.
    pub serial: u64,
    pub point: SyncPoint,
}

/// The latest command of one list or queue that went to the device.
#[derive(Clone, Copy)]
struct Latest {
    submission: Submission,
    end: SyncPoint,
}

static RINGS: Mutex<BTreeMap<RingKey, &Ring>> = Mutex::new(BTreeMap::new());

pub struct Ring {
    key: RingKey,
    pub engine: HardwareEngine,
    state: Mutex<RingState>,
}

#[derive(Default)]
struct RingState {
    /// The end of the latest command that later ones must follow, and the handle of its stream.
    last: (SyncPoint, u64),
    /// The same, leaving out those that Intel's driver would have finished in their append.
    last_asynchronous: SyncPoint,
    serial: u64,
    /// By the handle of the stream.
    latest: HashMap<u64, Latest>,
    /// Oldest first. Of those that are reached, only the newest is kept.
    updates: VecDeque<TaskCountUpdate>,
}

impl RingState {
    fn add_update(&mut self, point: SyncPoint) -> TaskCountUpdate {
        while self.updates.get(1).is_some_and(|it| it.point.is_reached()) {
            self.updates.pop_front();
        }
        let serial = self.serial;
        self.updates.push_back(TaskCountUpdate { serial, point });
        TaskCountUpdate { serial, point }
    }

    fn update_covering(&mut self, serial: u64) -> TaskCountUpdate {
        let earlier = self.updates.iter().find(|it| it.serial >= serial).copied();
        earlier.unwrap_or_else(|| self.add_update(self.last_asynchronous))
    }
}

impl Ring {
    /// The ring that a list or queue submits to, or `None` without a profile. Rings are never
    /// freed.
    pub fn of(target: &QueueScope, submitter: &Submitter) -> Option<&'static Self> {
        driver::profile()?;
        let QueueScope { device, group, .. } = *target;
        // The compute engine has a separate ring for low priority.
        let is_low = submitter.info.priority == Priority::Low && group.runs_kernels;
        let key = (device.index, group.ordinal, submitter.index, is_low);
        let (is_compute, state) = (group.runs_kernels, Mutex::default());
        let engine = HardwareEngine { device, is_compute };
        let create = || &*Box::leak(Box::new(Self { key, engine, state }));
        Some(RINGS.lock().entry(key).or_insert_with(create))
    }

    pub(super) fn find(key: RingKey) -> Option<&'static Self> {
        RINGS.lock().get(&key).copied()
    }

    /// Submits commands so that they run after those that the ring already has.
    pub fn submit(&'static self, info: StreamInfo, mut commands: Vec<Pending>) -> Result {
        let (mut state, stream) = (self.state.lock(), info.stream.handle());
        let mut last = None;
        for command in &mut commands {
            let submission = Submission::new(self.engine, command.encoding);
            if command.encoding.dispatch != Dispatch::Host && state.last.1 != stream {
                command.wait_for(state.last.0);
            }
            if let Some(event) = command.signal {
                event::note_submitted(event.id, submission, self.key);
            }
            command.observer = Some(Arc::new(submission));
            last = Some(submission);
        }
        scheduler::submit(info, commands)?;

        // Several commands come from an execution of regular lists. The last one represents them
        // all.
        let Some(submission) = last.filter(|it| it.encoding.dispatch != Dispatch::Host) else {
            return Ok(());
        };
        let (encoding, end) = (submission.encoding, info.stream.end());
        if encoding.dispatch == Dispatch::InOrder {
            state.last = (end, stream);
        }
        if !encoding.is_synchronous {
            state.serial = submission.serial;
            state.latest.insert(stream, Latest { submission, end });
            if encoding.dispatch == Dispatch::InOrder {
                state.last_asynchronous = end;
            }
            if encoding.updates_task_count {
                state.add_update(end);
            }
        }
        Ok(())
    }

    /// Flushes the device's cache, as a synchronous list does after each command.
    pub fn flush(&self) {
        cache::flush(self.engine, u64::MAX);
    }

    /// Call when a list or queue has been destroyed.
    pub fn forget(target: &QueueScope, submitter: &Submitter) {
        let stream = submitter.info.stream.handle();
        Self::of(target, submitter).inspect(|ring| _ = ring.state.lock().latest.remove(&stream));
    }

    /// The end of a list's own work on the device.
    pub fn end_of(&self, stream: Stream) -> SyncPoint {
        let state = self.state.lock();
        (state.latest.get(&stream.handle())).map_or(SyncPoint::REACHED, |it| it.end)
    }

    /// The end of the work that a new command would follow.
    pub fn end(&self) -> SyncPoint {
        self.state.lock().last_asynchronous
    }

    /// An update that covers every command in the ring (`flushTagUpdateIfRequired`).
    pub fn update_at_end(&self) -> TaskCountUpdate {
        let mut state = self.state.lock();
        let serial = state.serial;
        state.update_covering(serial)
    }

    /// The update that the host waits for when it waits for a list. `None` if the list's own
    /// counter is enough for the wait (`inOrderWaitAllowed` in `hostSynchronize`).
    pub fn update_for(
        &self,
        stream: Stream,
        is_in_order: bool,
        needs_flush: bool,
    ) -> Option<TaskCountUpdate> {
        let mut state = self.state.lock();
        let latest = state.latest.get(&stream.handle())?.submission;
        let has_counter = is_in_order && (!needs_flush || latest.encoding.flushes);
        (!has_counter).then(|| state.update_covering(latest.serial))
    }
}
