//! Gathers the lengths of the calls and commands of one or more traces.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use anyhow::Result;
use serde::Serialize;
use zepi_trace::category::{DEVICE, GRAPH, UNTIMED};

use super::event::{self, Event};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Kernel,
    /// Any other command, such as a copy or a fill.
    Transfer,
    /// A run of a graph, whose commands count too.
    Graph,
    Call,
    Device,
}

/// Times are in nanoseconds.
#[derive(Default)]
pub struct Samples {
    pub lengths: Vec<u64>,
    pub bytes: Option<u64>,
}

#[derive(Default)]
pub struct Summary {
    pub processes: u64,
    /// The times of the first event and the last, since 1970.
    pub extent: Option<[u64; 2]>,
    pub samples: BTreeMap<(Kind, String), Samples>,
    /// The start and end of each command, by its device and process.
    pub devices: BTreeMap<String, Vec<[u64; 2]>>,
    /// Commands for which the driver gave no timestamps.
    pub untimed: u64,
    /// Commands that were submitted, and not seen to end.
    pub unfinished: u64,
    /// The files that end in the middle of an event.
    pub cut_short: u64,
    /// The names of the calls that never returned.
    pub stuck: Vec<String>,
    /// The most that each counter of memory reached in one process.
    pub peaks: BTreeMap<String, u64>,
}

/// What is known of the processes and threads of one file.
#[derive(Default)]
struct Threads {
    processes: HashMap<u32, String>,
    devices: HashMap<(u32, u32), String>,
    /// The calls that have had a begin event but no end event yet.
    begun: HashMap<(u32, u32), Vec<(String, u64)>>,
}

fn nanoseconds(micros: f64) -> u64 {
    (micros * 1000.0).round() as u64
}

impl Summary {
    pub fn add_file(&mut self, file: File) -> Result<()> {
        let mut threads = Threads::default();
        let is_whole = event::read(file, |event, origin| match event.ts {
            Some(time) => {
                let time = origin.saturating_add(nanoseconds(time));
                self.add_event(event, time, &mut threads);
            }
            None => threads.name(event),
        })?;
        self.cut_short += u64::from(!is_whole);
        self.processes += threads.processes.len() as u64;
        (self.stuck).extend(threads.begun.into_values().flatten().map(|(name, _)| name));
        self.stuck.sort();
        self.stuck.dedup();
        Ok(())
    }

    fn add(&mut self, kind: Kind, name: String, length: u64, bytes: Option<u64>) {
        let samples = self.samples.entry((kind, name)).or_default();
        samples.lengths.push(length);
        if let Some(bytes) = bytes {
            samples.bytes = Some(bytes.saturating_add(samples.bytes.unwrap_or(0)));
        }
    }

    fn add_event(&mut self, event: Event, time: u64, threads: &mut Threads) {
        let (length, thread) = (nanoseconds(event.dur), (event.pid, event.tid));
        let end = time.saturating_add(length);
        let [first, last] = self.extent.unwrap_or([time, end]);
        self.extent = Some([first.min(time), last.max(end)]);
        match (event.ph, &*event.cat) {
            ('X', DEVICE) => {
                let kind = event.args.global.map_or(Kind::Transfer, |_| Kind::Kernel);
                self.add(kind, event.name, length, event.args.bytes);
                if let Some(device) = threads.devices.get(&thread) {
                    self.devices
                        .entry(device.clone())
                        .or_default()
                        .push([time, end]);
                }
            }
            ('X', GRAPH) => self.add(Kind::Graph, event.name, length, None),
            ('X', UNTIMED) => self.untimed += 1,
            ('X', _) => self.add(Kind::Call, event.name, length, None),
            ('B', _) => (threads.begun.entry(thread).or_default()).push((event.name, time)),
            ('E', _) => {
                if let Some((name, start)) = threads.begun.get_mut(&thread).and_then(Vec::pop) {
                    self.add(Kind::Call, name, time.saturating_sub(start), None);
                }
            }
            ('s', _) => self.unfinished += 1,
            ('f', _) => self.unfinished = self.unfinished.saturating_sub(1),
            ('C', _) => {
                let peak = self.peaks.entry(event.name).or_default();
                *peak = event.args.bytes.unwrap_or(0).max(*peak);
            }
            _ => {}
        }
    }
}

impl Threads {
    fn name(&mut self, event: Event) {
        if event.name == "process_name" {
            self.processes.insert(event.pid, event.args.name);
        } else if let Some((_, rest)) = event.args.name.split_once(" (device ") {
            let number = rest.split([',', ')']).next().unwrap_or(rest);
            let process = self.processes.get(&event.pid).map_or("", String::as_str);
            (self.devices).insert(
                (event.pid, event.tid),
                format!("device {number} of {process}"),
            );
        }
    }
}
