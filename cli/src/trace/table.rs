//! Formats a summary as text: in brief after `zepi run --trace`, and in full for `zepi summary`.

use std::path::Path;

use zepi_findings::printable;

use super::rows::{self, Row};
use super::summary::{Kind, Summary};

/// The most rows in each part of the brief table. The last row sums whatever does not fit.
const LINES: usize = 6;
/// The most characters of a name in the brief table.
const WIDTH: usize = 64;

fn heading(summary: &Summary) -> String {
    let span = summary.extent.map_or(0, |[first, last]| last - first);
    format!("traced {} of {} process(es)", time(span), summary.processes)
}

/// Says what the figures leave out.
pub fn gaps(summary: &Summary) -> Vec<String> {
    let counted = [
        (
            summary.untimed,
            "command(s) got no times from the driver, and are not counted",
        ),
        (summary.unfinished, "command(s) had not been seen to end"),
        (summary.cut_short, "file(s) break off in the middle"),
    ];
    let counted = counted.iter().filter(|it| it.0 > 0);
    let mut lines = Vec::from_iter(counted.map(|(count, what)| format!("{count} {what}")));
    if !summary.stuck.is_empty() {
        lines.push(format!(
            "not seen to return: {}",
            printable(&summary.stuck.join(", "))
        ));
    }
    lines
}

fn finish(mut lines: Vec<String>, summary: &Summary) -> String {
    if !summary.peaks.is_empty() {
        let peaks = (summary.peaks.iter())
            .map(|(name, peak)| format!("{} {}", printable(name), size(*peak)));
        lines.push(format!("peaks: {}", Vec::from_iter(peaks).join(", ")));
    }
    lines.extend(gaps(summary));
    lines.join("\n") + "\n"
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 / whole.max(1) as f64 * 100.0)
}

/// Aligns the cells to the right, and puts the name last, since it may be long.
fn line(cells: &[impl AsRef<str>], name: &str) -> String {
    let cells = cells.iter().map(|it| format!("{:>11}", it.as_ref()));
    format!("{}  {name}", String::from_iter(cells))
}

pub fn full(summary: &Summary) -> String {
    let mut lines = vec![heading(summary)];
    for rows in rows::of(summary).chunk_by(|a, b| a.kind == b.kind) {
        let times = ["total", "share", "count", "minimum", "median", "maximum"];
        let (columns, title): (&[&str], _) = match rows[0].kind {
            Kind::Kernel => (&times, "kernel"),
            Kind::Transfer => (&[&times[..], &["bytes", "GB/s"]].concat(), "transfer"),
            Kind::Graph => (&times, "graph"),
            Kind::Call => (&times, "host call"),
            Kind::Device => (&["busy", "share", "count", "idle"], "device"),
        };
        lines.extend([String::new(), line(columns, title)]);
        let all = rows
            .iter()
            .map(|it| it.total_ns)
            .fold(0, u64::saturating_add);
        for row in rows {
            let whole = row.idle_ns.map_or(all, |idle| idle + row.total_ns);
            let mut cells = vec![
                time(row.total_ns),
                share(row.total_ns, whole),
                row.count.to_string(),
            ];
            match row.idle_ns {
                Some(idle) => cells.push(time(idle)),
                None => cells.extend([row.min_ns, row.median_ns, row.max_ns].map(time)),
            }
            cells.extend(row.bytes.map(size));
            cells.extend(
                row.bytes_per_second
                    .map(|it| format!("{:.2}", it as f64 / 1e9)),
            );
            cells.resize(columns.len(), "-".into());
            lines.push(line(&cells, &printable(&row.name)));
        }
    }
    lines.push(String::new());
    finish(lines, summary)
}

pub fn brief(summary: &Summary, path: &Path) -> String {
    let path = path.display();
    if summary.processes == 0 {
        return format!("zepi: the trace in {path} is empty: no process called zepi\n");
    }
    let heading = heading(summary);
    let mut lines = vec![format!(
        "zepi: {heading}; open {path} in Perfetto, or give it to `zepi summary`"
    )];
    let rows = rows::of(summary);
    let of = |kinds: &'static [Kind]| rows.iter().filter(|it| kinds.contains(&it.kind));
    lines.extend(part("device work", of(&[Kind::Kernel, Kind::Transfer])));
    lines.extend(part("host calls", of(&[Kind::Call])));
    finish(lines, summary)
}

fn part<'a>(title: &str, rows: impl Iterator<Item = &'a Row>) -> Vec<String> {
    let mut rows =
        Vec::from_iter(rows.map(|it| (it.total_ns, it.count as u64, shortened(&it.name))));
    if rows.is_empty() {
        return Vec::new();
    }
    rows.sort_by_key(|it| std::cmp::Reverse(it.0));
    let all = rows.iter().map(|it| it.0).sum();
    if rows.len() > LINES {
        let rest = rows.split_off(LINES - 1);
        let (total, count) = (rest.iter()).fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        rows.push((total, count, format!("({} others)", rest.len())));
    }
    let mut lines = vec![line(&["total", "share", "count", "mean"], title)];
    lines.extend(rows.into_iter().map(|(total, count, name)| {
        line(
            &[
                time(total),
                share(total, all),
                count.to_string(),
                time(total / count),
            ],
            &name,
        )
    }));
    lines
}

/// Shortens a long name in the middle, since kernel names often differ only at the end.
fn shortened(name: &str) -> String {
    let mut characters = Vec::from_iter(printable(name).chars());
    if characters.len() > WIDTH {
        characters.splice(WIDTH / 2 - 1..characters.len() - WIDTH / 2, ['…']);
    }
    String::from_iter(characters)
}

fn time(nanoseconds: u64) -> String {
    match nanoseconds as f64 / 1e3 {
        micros @ 1e6.. => format!("{:.2} s", micros / 1e6),
        micros @ 1e3.. => format!("{:.2} ms", micros / 1e3),
        micros => format!("{micros:.2} us"),
    }
}

fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

#[test]
fn a_name_keeps_both_ends_and_no_control_character() {
    assert_eq!(shortened("a\x1b[2J\n"), r"a\u{1b}[2J\n");
    let long = shortened(&format!("first{}last", "é".repeat(200)));
    assert!(long.starts_with("first") && long.ends_with("last"));
    assert_eq!(long.chars().count(), WIDTH);
}
