//! Assigns each completed command to a row of its queue's track in the trace, so that no two
//! commands overlap in a row.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use zepi_handles::{Ref, Weak};
use zepi_trace::category::{DEVICE, GRAPH, UNTIMED};
use zepi_trace::{FlowId, Recorder, Row, Work, now};

use crate::device::Device;
use crate::event::Event;
use crate::event::timing::Times;
use crate::queue::Queue;
use crate::trace::clock_sync::Clocks;
use crate::trace::graph::GraphTimes;
use crate::trace::label::Label;

/// A command that is not known to have completed.
pub(super) struct TracedCommand {
    pub event: Ref<Event>,
    pub serial: u64,
    pub label: Label,
    pub submitted: u64,
    /// The commands inside it, if it is a run of a command buffer.
    pub commands: Option<Arc<OnceLock<GraphTimes>>>,
    pub flow: FlowId,
    pub track: Arc<Mutex<Track>>,
}

/// The rows of one queue. A viewer drops slices that overlap in a row.
pub(super) struct Track {
    name: String,
    device: Ref<Device>,
    rows: Vec<StreamRow>,
}

struct StreamRow {
    row: Row,
    stream: usize,
    /// When the row's latest command ended: by the device's clock, and as the host time that was
    /// written to the trace.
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

    /// Returns a row of `stream` that is free from `start` on, by the device's clock.
    fn row(&mut self, recorder: &Recorder, stream: usize, start: u64) -> &mut StreamRow {
        let free =
            (self.rows.iter()).position(|row| row.stream == stream && row.device_end <= start);
        let index = free.unwrap_or_else(|| {
            let (queue, device) = (&self.name, number(&self.device));
            let name = match self.rows.len() {
                0 => format!("{queue} (device {device})"),
                others => format!("{queue} (device {device}, row {})", others + 1),
            };
            self.rows.push(StreamRow {
                row: recorder.add_row(&name, self.rows.last().map(|last| last.row)),
                stream,
                device_end: 0,
                end: 0,
            });
            self.rows.len() - 1
        });
        &mut self.rows[index]
    }
}

/// Returns a device's number in its platform, as in `ONEAPI_DEVICE_SELECTOR`.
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
    /// The track of each queue, by the queue's handle. The weak reference shows whether a later
    /// queue has reused the handle.
    of_queues: BTreeMap<usize, (Weak<Queue>, Arc<Mutex<Track>>)>,
    /// The internal queues of a device share one track. The key is the device's handle.
    of_internal_queues: BTreeMap<usize, Arc<Mutex<Track>>>,
    queues: usize,
}

impl Tracks {
    pub const fn new() -> Self {
        Self {
            of_queues: BTreeMap::new(),
            of_internal_queues: BTreeMap::new(),
            queues: 0,
        }
    }

    pub fn of(&mut self, queue: &Ref<Queue>) -> Arc<Mutex<Track>> {
        let device = queue.device();
        match self.of_queues.get(&queue.handle()) {
            Some((known, track)) if known.is(queue) => track.clone(),
            _ if queue.external_count() == 0 => (self.of_internal_queues.entry(device.handle()))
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

impl TracedCommand {
    /// Writes the command to the trace, after it has completed.
    pub fn record(&self, recorder: &Recorder, clocks: &mut Clocks) {
        let stream = (self.event.command()).map_or(0, |it| it.stream().id.number as usize);
        let (mut track, seen) = (self.track.lock(), now());
        let timed = clocks.times(&track.device, &self.event, seen);
        let commands = self.commands.as_ref().and_then(|it| it.get());
        let commands = commands.map_or_else(Vec::new, |it| it.read(track.device.clock));
        let row = track.row(recorder, stream, timed.map_or(u64::MAX, |it| it.0.start));
        // An inaccurate clock offset must not move the command before its submission, or before the
        // end of the row's previous command.
        let earliest = self.submitted.max(row.end);
        let (start, length) = match timed {
            Some((Times { start, end }, offset)) => {
                row.device_end = end;
                (start.wrapping_add(offset).max(earliest), end - start)
            }
            None => (earliest, seen.saturating_sub(earliest)),
        };
        // A flow event must end inside a slice, so the slice's length cannot be zero.
        let last_end = commands.last().map_or(0, |(_, [_, end])| *end);
        row.end = start + length.max(last_end).max(1);
        let work = Work {
            name: &self.label.name,
            start,
            end: row.end,
            category: match timed {
                _ if !commands.is_empty() => GRAPH,
                Some(_) => DEVICE,
                None => UNTIMED,
            },
            details: &self.label.details,
        };
        recorder.work(row.row, Some(self.flow), work);
        for (label, times) in commands {
            let [start, end] = times.map(|it| start + it.min(last_end));
            let work = Work {
                name: &label.name,
                start,
                end: end.max(start),
                category: DEVICE,
                details: &label.details,
            };
            recorder.work(row.row, None, work);
        }
    }
}
