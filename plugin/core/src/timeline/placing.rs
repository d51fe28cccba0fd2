//! Where a finished command goes: at which of the host's times, and in which row of its queue.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use zepi_handles::{Ref, Weak};
use zepi_trace::{Recorder, Row, Work, now};

use super::Unfinished;
use crate::{Device, Event, Queue, Times};

/// Nanoseconds for which a comparison of two clocks is used. They drift apart.
const FRESH: u64 = 100_000_000;
/// Nanoseconds by which a command may seem to end after its end was seen, with its times believed.
const SLACK: u64 = 1_000_000;
/// Nanoseconds. Intel's driver waits for seconds, at each query, for a timestamp that never comes.
const STALL: u64 = 2_000_000_000;

/// The rows of one queue. A viewer drops slices that overlap in a row.
pub(super) struct Track {
    name: String,
    device: Ref<Device>,
    rows: Vec<LaneRow>,
}

struct LaneRow {
    row: Row,
    lane: usize,
    /// When its latest command ended, by the device's clock and as drawn.
    device_end: u64,
    end: u64,
}

impl Track {
    fn new(name: String, device: &Ref<Device>) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self {
            name,
            device: device.clone(),
            rows: Vec::new(),
        }))
    }

    /// A row of `lane` that is free from `start` on, by the device's clock.
    fn row(&mut self, recorder: &Recorder, lane: usize, start: u64) -> &mut LaneRow {
        let free = (self.rows.iter()).position(|row| row.lane == lane && row.device_end <= start);
        let index = free.unwrap_or_else(|| {
            let (queue, device) = (&self.name, number(&self.device));
            let name = match self.rows.len() {
                0 => format!("{queue} (device {device})"),
                others => format!("{queue} (device {device}, row {})", others + 1),
            };
            self.rows.push(LaneRow {
                row: recorder.add_row(&name, self.rows.last().map(|last| last.row)),
                lane,
                device_end: 0,
                end: 0,
            });
            self.rows.len() - 1
        });
        &mut self.rows[index]
    }
}

/// A device's place in its platform, as in `ONEAPI_DEVICE_SELECTOR`.
fn number(device: &Ref<Device>) -> String {
    let among = |all: &[Ref<Device>]| all.iter().position(|it| it == device).unwrap_or(0);
    match device.parent() {
        Some(parent) => format!("{}.{}", number(parent), among(parent.sub_devices())),
        None if !device.components().is_empty() => {
            Vec::from_iter(device.components().iter().map(number)).join("+")
        }
        None => among(device.platform().devices()).to_string(),
    }
}

pub(super) struct Tracks {
    /// By the queue's handle, which a later queue may get.
    of_queues: BTreeMap<usize, (Weak<Queue>, Arc<Mutex<Track>>)>,
    /// The queues that serve one transfer of ours each share a track, by their device's handle.
    of_helpers: BTreeMap<usize, Arc<Mutex<Track>>>,
    queues: usize,
}

impl Tracks {
    pub const fn new() -> Self {
        Self {
            of_queues: BTreeMap::new(),
            of_helpers: BTreeMap::new(),
            queues: 0,
        }
    }

    pub fn of(&mut self, queue: &Ref<Queue>) -> Arc<Mutex<Track>> {
        let device = queue.device();
        match self.of_queues.get(&queue.handle()) {
            Some((known, track)) if known.is(queue) => track.clone(),
            _ if queue.callers() == 0 => (self.of_helpers.entry(device.handle()))
                .or_insert_with(|| Track::new("zepi's transfers".into(), device))
                .clone(),
            _ => {
                self.queues += 1;
                let track = Track::new(format!("queue {}", self.queues), device);
                (self.of_queues).insert(queue.handle(), (queue.downgrade(), track.clone()));
                track
            }
        }
    }
}

/// What is known of the devices' clocks, by the devices' handles.
pub(super) struct Clocks {
    /// When each was compared with the host's, and how far behind it was.
    offsets: BTreeMap<usize, (u64, Option<u64>)>,
    /// Those that are not asked for times any more.
    stalling: BTreeSet<usize>,
}

impl Clocks {
    pub const fn new() -> Self {
        Self {
            offsets: BTreeMap::new(),
            stalling: BTreeSet::new(),
        }
    }

    /// To be added, with wrapping, to a time of the device.
    fn offset(&mut self, device: &Ref<Device>, time: u64) -> Option<u64> {
        match self.offsets.get(&device.handle()) {
            Some(&(then, offset)) if time - then < FRESH => offset,
            _ => {
                let reading = |_| {
                    let before = now();
                    let (own, after) = (device.time().ok()?.0, now());
                    Some((after - before, before.midpoint(after).wrapping_sub(own)))
                };
                // The quickest reading is the one that was least interrupted.
                let offset = (0..3).filter_map(reading).min().map(|(_, offset)| offset);
                self.offsets.insert(device.handle(), (time, offset));
                offset
            }
        }
    }

    /// A command's times and their offset, if they can be true of one that was over when `seen`.
    fn times(
        &mut self,
        device: &Ref<Device>,
        event: &Ref<Event>,
        seen: u64,
    ) -> Option<(Times, u64)> {
        if self.stalling.contains(&device.handle()) {
            return None;
        }
        // A driver with no timer may answer with zeros.
        let is_blank =
            || (event.command()).is_some_and(|it| matches!(it.signal.timestamps(), Ok((0, 0))));
        let timed = (event.measured_times().ok())
            .filter(|times| times.start < times.end || !is_blank())
            .and_then(|times| Some((times, self.offset(device, seen)?)))
            .filter(|(times, offset)| times.end.wrapping_add(*offset) <= seen + SLACK);
        if timed.is_none() && now() - seen > STALL {
            self.stalling.insert(device.handle());
        }
        timed
    }

    /// Records a command that is over.
    pub fn place(&mut self, recorder: &Recorder, command: &Unfinished) {
        let lane = (command.event.command()).map_or(0, |it| it.stream().id.number as usize);
        let (mut track, seen) = (command.track.lock(), now());
        let timed = self.times(&track.device, &command.event, seen);
        let row = track.row(recorder, lane, timed.map_or(u64::MAX, |it| it.0.start));
        // An error in the offset must not put it before its submission or its predecessor.
        let earliest = command.submitted.max(row.end);
        let (start, length) = match timed {
            Some((Times { start, end }, offset)) => {
                row.device_end = end;
                (start.wrapping_add(offset).max(earliest), end - start)
            }
            None => (earliest, seen.saturating_sub(earliest)),
        };
        // An arrow needs a slice to end in.
        row.end = start + length.max(1);
        let work = Work {
            name: &command.label.name,
            start,
            end: row.end,
            timed: timed.is_some(),
            details: &command.label.details,
        };
        recorder.work(row.row, command.arrow, work);
    }
}
