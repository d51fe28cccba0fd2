//! Formats the summary of a trace as the table that `zepi run --trace` prints.

use std::path::Path;

use super::summary::{Summary, Total, Totals};

/// The most rows in each part of the table. The last row sums whatever does not fit.
const LINES: usize = 6;
/// The most characters shown of a name.
const WIDTH: usize = 64;

pub fn of(summary: &Summary, path: &Path) -> String {
    let path = path.display();
    if summary.processes == 0 {
        return format!("zepi: the trace in {path} is empty: no process called zepi\n");
    }
    let mut lines = vec![format!(
        "zepi: traced {} of {} process(es); open {path} in Perfetto",
        time(summary.span),
        summary.processes
    )];
    lines.extend(part("device work", &summary.device));
    lines.extend(part("host calls", &summary.host));
    if !summary.peaks.is_empty() {
        let peaks = (summary.peaks.iter()).map(|(name, peak)| format!("{name} {}", size(*peak)));
        lines.push(format!("peaks: {}", Vec::from_iter(peaks).join(", ")));
    }
    if summary.untimed > 0 {
        lines.push(format!(
            "{} command(s) got no times from the driver, and are not counted above",
            summary.untimed
        ));
    }
    if summary.unfinished > 0 {
        lines.push(format!(
            "{} command(s) had not been seen to end",
            summary.unfinished
        ));
    }
    if !summary.stuck.is_empty() {
        lines.push(format!("not seen to return: {}", summary.stuck.join(", ")));
    }
    lines.join("\n") + "\n"
}

fn part(title: &str, totals: &Totals) -> Vec<String> {
    let mut rows = Vec::from_iter(totals.0.iter().map(|(name, it)| (shown(name), *it)));
    if rows.is_empty() {
        return Vec::new();
    }
    rows.sort_by(|a, b| b.1.micros.total_cmp(&a.1.micros).then(a.0.cmp(&b.0)));
    let sum = |rows: &[(String, Total)]| Total {
        count: rows.iter().map(|(_, total)| total.count).sum(),
        micros: rows.iter().map(|(_, total)| total.micros).sum(),
    };
    if rows.len() > LINES {
        let rest = rows.split_off(LINES - 1);
        rows.push((format!("({} others)", rest.len()), sum(&rest)));
    }
    let all = sum(&rows).micros.max(f64::MIN_POSITIVE);
    let line = |[total, share, count, mean, name]: [&str; 5]| {
        format!("{total:>10} {share:>6} {count:>9} {mean:>10}  {name}")
    };
    let mut lines = vec![line(["total", "share", "count", "mean", title])];
    lines.extend(rows.iter().map(|(name, Total { count, micros })| {
        line([
            &time(*micros),
            &format!("{:.1}%", micros / all * 100.0),
            &count.to_string(),
            &time(micros / *count as f64),
            name,
        ])
    }));
    lines
}

/// Escapes control characters, and shortens a long name in the middle, since kernel names often
/// differ only at the end.
fn shown(name: &str) -> String {
    let mut characters = Vec::new();
    for character in name.chars() {
        match character.is_control() {
            true => characters.extend(character.escape_default()),
            false => characters.push(character),
        }
    }
    if characters.len() > WIDTH {
        characters.splice(WIDTH / 2 - 1..characters.len() - WIDTH / 2, ['…']);
    }
    String::from_iter(characters)
}

fn time(micros: f64) -> String {
    match micros {
        1e6.. => format!("{:.2} s", micros / 1e6),
        1e3.. => format!("{:.2} ms", micros / 1e3),
        _ => format!("{micros:.2} us"),
    }
}

fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

#[cfg(test)]
mod tests {
    use super::{Summary, WIDTH, of, shown};

    #[test]
    fn the_table_sums_by_name_and_says_what_it_left_out() {
        let events = r#"{"ph":"M","pid":1,"tid":0,"name":"process_name","args":{"name":"app"}}
{"ph":"B","pid":1,"tid":7,"cat":"host","name":"finish","ts":1000}
{"ph":"B","pid":1,"tid":8,"cat":"host","name":"wait","ts":1500}
{"ph":"X","pid":1,"tid":7,"cat":"host","name":"launch","ts":500,"dur":500}
{"ph":"E","pid":1,"tid":7,"cat":"host","name":"finish","ts":2500}
{"ph":"s","pid":1,"tid":7,"cat":"submission","ts":600}
{"ph":"X","pid":1,"tid":9,"cat":"device","name":"Triad","ts":700,"dur":10}
{"ph":"X","pid":1,"tid":9,"cat":"device","name":"Triad","ts":800,"dur":20}
{"ph":"X","pid":1,"tid":9,"cat":"untimed","name":"Triad","ts":900,"dur":99}
{"ph":"C","pid":1,"tid":0,"cat":"memory","name":"live USM","ts":600,"args":{"bytes":3072}}
{"ph":"C","pid":1,"tid":0,"cat":"memory","name":"live USM","ts":700,"args":{"bytes":0}}"#;
        let summary = Summary::of(events.lines().map(|line| Ok(line.into()))).unwrap();
        assert_eq!(
            of(&summary, "t.json".as_ref()),
            "zepi: traced 2.00 ms of 1 process(es); open t.json in Perfetto
     total  share     count       mean  device work
  30.00 us 100.0%         2   15.00 us  Triad
     total  share     count       mean  host calls
   1.50 ms  75.0%         1    1.50 ms  finish
 500.00 us  25.0%         1  500.00 us  launch
peaks: live USM 3.0 KiB
1 command(s) got no times from the driver, and are not counted above
1 command(s) had not been seen to end
not seen to return: wait
"
        );
    }

    #[test]
    fn a_name_keeps_both_ends_and_no_control_character() {
        assert_eq!(shown("a\x1b[2J\n"), r"a\u{1b}[2J\n");
        let long = shown(&format!("first{}last", "é".repeat(200)));
        assert!(long.starts_with("first") && long.ends_with("last"));
        assert_eq!(long.chars().count(), WIDTH);
    }
}
