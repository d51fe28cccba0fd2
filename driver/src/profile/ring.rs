//! The lists and queues of one device, ordinal and index share a ring buffer, whose commands run in
//! the order of submission (`Device::getCsrForOrdinalAndIndex`).

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{cache, event, residency};
use crate::error::Result;
use crate::object::driver::Device;
use crate::object::queue::Target;
use crate::schedule::{self, Pending, Point, Route, Stream};

/// How a command relates to the others in its ring.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Dispatch {
    /// It follows the earlier commands, and the later ones follow it.
    #[default]
    InOrder,
    /// It follows the earlier commands, but later ones of other lists may pass it.
    Relaxed,
    /// A copy that the host would have done, so that it is in no ring.
    Host,
}

/// What Intel's driver would have encoded for a command.
#[derive(Clone, Copy, Default)]
pub struct Encoding {
    pub dispatch: Dispatch,
    /// The device's cache is flushed before the command's event is signalled.
    pub flushes: bool,
    /// A [`TaskCountUpdate`] follows the command.
    pub updates_task_count: bool,
    /// Intel's driver would have finished the command before the append returned.
    pub is_synchronous: bool,
}

/// One submission of a command to a ring.
#[derive(Clone, Copy)]
pub struct Submission {
    pub ring: &'static Ring,
    pub encoding: Encoding,
    /// From [`next_serial`].
    pub serial: u64,
    /// The end of the other lists' commands that it follows.
    pub predecessor: Point,
}

/// A command that flushes the cache and then tells the host how far the ring has come. The host
/// adds one at the ring's end when it has to wait for work that none covers.
#[derive(Clone, Copy)]
pub struct TaskCountUpdate {
    /// It covers the commands up to this one.
    pub serial: u64,
    pub point: Point,
}

/// The latest command of one list or queue that went to the device.
#[derive(Clone, Copy)]
struct Latest {
    submission: Submission,
    end: Point,
}

pub struct Ring {
    pub device: &'static Device,
    pub is_compute: bool,
    /// Ordinal, index, and whether it is the compute engine's separate ring for low priority.
    key: (u32, u32, bool),
    state: Mutex<State>,
}

struct State {
    /// The latest command that later ones follow, and the handle of its stream.
    last: (Point, u64),
    /// The same, leaving out those that Intel's driver would have finished in their append.
    last_asynchronous: Point,
    serial: u64,
    /// By the handle of the stream.
    latest: HashMap<u64, Latest>,
    /// Oldest first. Of those that are reached, only the newest is kept.
    updates: VecDeque<TaskCountUpdate>,
}

/// Numbers the commands and flushes of all rings in the order of their submission.
pub fn next_serial() -> u64 {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    SERIAL.fetch_add(1, Relaxed)
}

impl State {
    fn add_update(&mut self, point: Point) -> TaskCountUpdate {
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
    /// Finds or makes a ring. Rings live as long as the driver.
    pub fn of(target: &Target, index: u32, is_low_priority: bool) -> &'static Self {
        static RINGS: Mutex<Vec<&'static Ring>> = Mutex::new(Vec::new());
        let Target { device, group, .. } = *target;
        let key = (group.ordinal, index, is_low_priority && group.runs_kernels);
        let mut rings = RINGS.lock();
        let is_same = |ring: &&Self| ring.device.index == device.index && ring.key == key;
        rings.iter().copied().find(is_same).unwrap_or_else(|| {
            let ring = &*Box::leak(Box::new(Self {
                device,
                is_compute: group.runs_kernels,
                key,
                state: Mutex::new(State {
                    last: (Point::REACHED, 0),
                    last_asynchronous: Point::REACHED,
                    serial: 0,
                    latest: HashMap::new(),
                    updates: VecDeque::new(),
                }),
            }));
            rings.push(ring);
            ring
        })
    }

    /// As [`schedule::submit`], behind what the ring already has.
    pub fn submit(&'static self, route: Route, commands: Vec<Pending>) -> Result {
        residency::bind(|block| commands.iter().any(|it| it.holds(block.owner)))?;
        let (mut state, stream) = (self.state.lock(), route.stream.handle());
        let mut last = None;
        let commands = commands.into_iter().map(|mut command| {
            let encoding = command.encoding;
            let is_free = encoding.dispatch == Dispatch::Host || state.last.1 == stream;
            let submission = Submission {
                ring: self,
                encoding,
                serial: next_serial(),
                predecessor: if is_free {
                    Point::REACHED
                } else {
                    state.last.0
                },
            };
            if let Some(event) = command.signal {
                event::note_submitted(event, submission);
            }
            (command.submission, last) = (Some(submission), Some(submission));
            command
        });
        schedule::submit(route, commands.collect::<Vec<_>>())?;

        // Several commands are an execution of regular lists, whose last stands for them all.
        let Some(submission) = last.filter(|it| it.encoding.dispatch != Dispatch::Host) else {
            return Ok(());
        };
        let (encoding, end) = (submission.encoding, route.stream.end());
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
        cache::flush(self, u64::MAX);
    }

    /// Forgets a list or queue that is destroyed.
    pub fn forget(&self, stream: Stream) {
        self.state.lock().latest.remove(&stream.handle());
    }

    /// The end of a list's own work on the device.
    pub fn end_of(&self, stream: Stream) -> Point {
        let state = self.state.lock();
        (state.latest.get(&stream.handle())).map_or(Point::REACHED, |it| it.end)
    }

    /// The end of the work that a new command would follow.
    pub fn end(&self) -> Point {
        self.state.lock().last_asynchronous
    }

    /// An update that covers all that the ring has (`flushTagUpdateIfRequired`).
    pub fn update_at_end(&self) -> TaskCountUpdate {
        let mut state = self.state.lock();
        let serial = state.serial;
        state.update_covering(serial)
    }

    /// The update that the host waits for when it waits for a list. `None` if the list's own
    /// counter tells it enough (`inOrderWaitAllowed` in `hostSynchronize`).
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
