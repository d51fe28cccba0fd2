//! The statistics of a summary, as rows that every format shares.

use serde::Serialize;

use super::summary::{Kind, Summary};

#[derive(Serialize)]
pub struct Row {
    pub kind: Kind,
    pub name: String,
    pub count: usize,
    /// For a device, the time in which it ran at least one command.
    pub total_ns: u64,
    pub min_ns: u64,
    pub median_ns: u64,
    pub max_ns: u64,
    pub bytes: Option<u64>,
    pub bytes_per_second: Option<u64>,
    /// For a device, the rest of the time from its first command to its last.
    pub idle_ns: Option<u64>,
}

fn row(kind: Kind, name: &str, mut lengths: Vec<u64>) -> Row {
    lengths.sort_unstable();
    let count = lengths.len();
    Row {
        kind,
        name: name.into(),
        count,
        total_ns: lengths.iter().copied().fold(0, u64::saturating_add),
        min_ns: lengths[0],
        median_ns: lengths[(count - 1) / 2].midpoint(lengths[count / 2]),
        max_ns: lengths[count - 1],
        bytes: None,
        bytes_per_second: None,
        idle_ns: None,
    }
}

fn device_row(name: &str, mut commands: Vec<[u64; 2]>) -> Row {
    commands.sort_unstable();
    let (mut busy, mut reached) = (0, 0);
    for [start, end] in &commands {
        busy += end.saturating_sub(reached.max(*start));
        reached = reached.max(*end);
    }
    Row {
        total_ns: busy,
        idle_ns: Some(reached - commands[0][0] - busy),
        ..row(
            Kind::Device,
            name,
            Vec::from_iter(commands.iter().map(|[start, end]| end - start)),
        )
    }
}

/// The rows are in order of kind, and then of falling total, except that devices are by name.
pub fn of(summary: &Summary) -> Vec<Row> {
    let mut rows = Vec::from_iter(summary.samples.iter().map(|((kind, name), samples)| {
        let row = row(*kind, name, samples.lengths.clone());
        let moved = samples.bytes.filter(|_| row.total_ns > 0);
        Row {
            bytes: samples.bytes,
            bytes_per_second: moved.map(|it| (it as f64 * 1e9 / row.total_ns as f64) as u64),
            ..row
        }
    }));
    rows.sort_by_key(|it| (it.kind, std::cmp::Reverse(it.total_ns)));
    rows.extend((summary.devices.iter()).map(|(name, it)| device_row(name, it.clone())));
    rows
}
