//! Computes the totals of a trace, reading one event at a time so that a large file needs little
//! memory.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io;

use serde::Deserialize;
use zepi_trace::category::{DEVICE, UNTIMED};

/// Times are in microseconds.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Event<'a> {
    ph: char,
    pid: u32,
    tid: u32,
    cat: &'a str,
    #[serde(borrow)]
    name: Cow<'a, str>,
    ts: Option<f64>,
    dur: f64,
    args: Arguments,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Arguments {
    bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub count: u64,
    pub micros: f64,
}

/// Keyed by the name of the call or command.
#[derive(Default)]
pub struct Totals(pub HashMap<String, Total>);

impl Totals {
    fn add(&mut self, name: &str, micros: f64) {
        let total = match self.0.get_mut(name) {
            Some(total) => total,
            None => self.0.entry(name.to_owned()).or_default(),
        };
        total.count += 1;
        total.micros += micros;
    }
}

#[derive(Default)]
pub struct Summary {
    pub processes: u64,
    /// From the first event to the last, in microseconds.
    pub span: f64,
    pub host: Totals,
    pub device: Totals,
    /// Commands for which the driver gave no timestamps.
    pub untimed: u64,
    /// Commands that were submitted, and not seen to end.
    pub unfinished: u64,
    /// The names of the calls that never returned.
    pub stuck: Vec<String>,
    /// The most that each counter of memory reached in one process.
    pub peaks: BTreeMap<String, u64>,
}

impl Summary {
    pub fn of(events: impl Iterator<Item = io::Result<String>>) -> io::Result<Self> {
        let mut this = Self::default();
        let (mut first, mut last) = (f64::MAX, 0.0_f64);
        // For each thread, the stack of calls that have had a begin event but no end event yet.
        let mut begun = BTreeMap::<_, Vec<(String, f64)>>::new();
        for line in events {
            let line = line?;
            let event: Event = serde_json::from_str(&line)?;
            let Some(time) = event.ts else {
                this.processes += u64::from(event.name == "process_name");
                continue;
            };
            (first, last) = (first.min(time), last.max(time + event.dur));
            let thread = (event.pid, event.tid);
            match (event.ph, event.cat) {
                ('X', DEVICE) => this.device.add(&event.name, event.dur),
                ('X', UNTIMED) => this.untimed += 1,
                ('X', _) => this.host.add(&event.name, event.dur),
                ('B', _) => (begun.entry(thread).or_default()).push((event.name.into(), time)),
                ('E', _) => {
                    if let Some((name, start)) = begun.get_mut(&thread).and_then(Vec::pop) {
                        this.host.add(&name, time - start);
                    }
                }
                ('s', _) => this.unfinished += 1,
                ('f', _) => this.unfinished = this.unfinished.saturating_sub(1),
                ('C', _) => {
                    let peak = this.peaks.entry(event.name.into()).or_default();
                    *peak = event.args.bytes.max(*peak);
                }
                _ => {}
            }
        }
        this.span = (last - first).max(0.0);
        this.stuck = Vec::from_iter(begun.into_values().flatten().map(|(name, _)| name));
        this.stuck.sort();
        this.stuck.dedup();
        Ok(this)
    }
}
