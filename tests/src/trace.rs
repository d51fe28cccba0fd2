//! Reads a trace file, and asserts that it is well formed: slices nest or follow each other, and
//! each flow event starts and ends inside a slice.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use serde_json::Value;

/// A call or a command. Times are in nanoseconds.
#[derive(Debug, Clone)]
pub struct Slice {
    pub name: String,
    pub category: String,
    /// The id and the name of its thread or row.
    pub row: (u64, String),
    pub start: u64,
    /// `u64::MAX` for a call that never returned.
    pub end: u64,
    pub args: Value,
}

/// A call and the device work that it submitted, which the trace links with a flow event.
#[derive(Debug)]
pub struct Submission {
    pub call: Slice,
    pub work: Option<Slice>,
}

#[derive(Debug, Default)]
pub struct Process {
    pub name: String,
    pub calls: Vec<Slice>,
    /// The commands inside runs of graphs.
    pub in_graphs: Vec<Slice>,
    /// In the order of submission.
    pub submissions: Vec<Submission>,
    /// The values that each counter took.
    pub counters: BTreeMap<String, Vec<u64>>,
}

impl Process {
    /// The commands that ended, in the order of submission.
    pub fn work(&self) -> Vec<&Slice> {
        Vec::from_iter(self.submissions.iter().flat_map(|it| &it.work))
    }
}

fn nanoseconds(micros: &Value) -> u64 {
    (micros.as_f64().expect("a time") * 1000.0).round() as u64
}

fn text(value: &Value) -> String {
    value.as_str().expect("text").to_owned()
}

/// The processes of the trace in `path`, in the order in which they began.
pub fn read(path: &Path) -> Vec<Process> {
    let events: Vec<Value> = serde_json::from_slice(&fs::read(path).unwrap()).expect("whole JSON");
    let (mut processes, mut flows) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
    for event in &events[1..] {
        (processes.entry(event["pid"].as_u64()).or_default()).push(event);
        if event["ph"] == "s" {
            assert_eq!(flows.insert(&event["id"], event), None, "one id twice");
        }
    }
    Vec::from_iter(processes.values().map(|events| process(events)))
}

fn process(events: &[&Value]) -> Process {
    let mut this = Process::default();
    let (mut names, mut rows) = (HashMap::new(), BTreeMap::<u64, Vec<Slice>>::new());
    let (mut starts, mut ends) = (Vec::new(), HashMap::new());
    for event in events {
        let row = event["tid"].as_u64().expect("a thread");
        let (name, time) = (text(&event["name"]), || nanoseconds(&event["ts"]));
        let slices = rows.entry(row).or_default();
        match text(&event["ph"]).as_str() {
            "M" if name == "process_name" => this.name = text(&event["args"]["name"]),
            "M" => _ = names.insert(row, text(&event["args"]["name"])),
            "X" | "B" => slices.push(Slice {
                name,
                category: text(&event["cat"]),
                row: (row, names[&row].clone()),
                start: time(),
                end: (event.get("dur")).map_or(u64::MAX, |dur| time() + nanoseconds(dur)),
                args: event["args"].clone(),
            }),
            "E" => {
                let open = slices.iter_mut().rfind(|it| it.end == u64::MAX).unwrap();
                assert_eq!(open.name, name);
                (open.end, open.args) = (time(), event["args"].clone());
            }
            "s" => starts.push((time(), row, text(&event["id"]))),
            "f" => assert_eq!(ends.insert(text(&event["id"]), (time(), row)), None),
            "C" => (this.counters.entry(name).or_default())
                .push(event["args"]["bytes"].as_u64().expect("bytes")),
            other => panic!("an event of phase {other}"),
        }
    }
    for slices in rows.values_mut() {
        let graphs = Vec::from_iter(slices.iter().filter(|it| it.category == "graph").cloned());
        this.in_graphs.extend(slices.extract_if(.., |it| {
            it.category == "device"
                && graphs
                    .iter()
                    .any(|run| run.start <= it.start && it.end <= run.end)
        }));
        slices.sort_by_key(|slice| slice.start);
        for pair in slices.windows(2) {
            let nested = pair[0].category == "host" && pair[1].end <= pair[0].end;
            assert!(pair[0].end <= pair[1].start || nested, "{pair:?} overlap");
        }
    }

    let around = |(time, row): (u64, u64)| {
        let begun = &rows[&row][..rows[&row].partition_point(|slice| slice.start <= time)];
        let found = begun.iter().rfind(|slice| time < slice.end);
        found.expect("a flow event lies in a slice").clone()
    };
    starts.sort();
    for (time, row, id) in starts {
        let (call, work) = (around((time, row)), ends.remove(&id).map(around));
        assert_eq!(call.category, "host");
        assert!(work.as_ref().is_none_or(|work| work.start >= time));
        this.submissions.push(Submission { call, work });
    }
    let (calls, work): (Vec<_>, Vec<_>) =
        (rows.into_values().flatten()).partition(|slice| slice.category == "host");
    assert!(ends.is_empty(), "flows from nowhere: {ends:?}");
    assert_eq!(work.len(), this.work().len(), "work with no flow event");
    Process { calls, ..this }
}
