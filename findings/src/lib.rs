//! How the driver and the plugin report what `zepi run --check` finds.
//!
//! A finding goes to stderr, and to the end of the file that [`REPORT`] names, where the command
//! counts it. Its first line starts with [`PREFIX`], and every other line is indented.

mod site;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use site::Site;

/// The variable that turns checking on.
pub const SWITCH: &str = "ZEPI_CHECK";
/// The variable that names an existing file, to which findings are appended.
pub const REPORT: &str = "ZEPI_CHECK_REPORT";
pub const PREFIX: &str = "zepi check: ";

/// One library reports no more than this in one process.
const MOST_FINDINGS: usize = 1000;

struct Settings {
    enabled: bool,
    report: Option<PathBuf>,
}

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    enabled: zepi_settings::switch(SWITCH) == Ok(Some(true)),
    report: zepi_settings::path(REPORT),
});

/// Whether checking is on. The variables are read at the first call.
#[inline]
pub fn enabled() -> bool {
    SETTINGS.enabled
}

/// Reports one finding, which by custom starts with its rule's name and a colon.
pub fn report(text: &str) {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let finding = match COUNT.fetch_add(1, Relaxed) {
        ..MOST_FINDINGS => lay_out(text),
        MOST_FINDINGS => format!("zepi: findings past the first {MOST_FINDINGS} are left out\n"),
        _ => return,
    };
    // Neither a closed stderr nor a report that is gone is a reason to fail.
    let _ = std::io::stderr().write_all(finding.as_bytes());
    if let Some(path) = &SETTINGS.report {
        // One write, so that the findings of several processes do not mix.
        let file = OpenOptions::new().append(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(finding.as_bytes()));
    }
}

fn lay_out(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(printable).collect();
    format!("{PREFIX}{}\n", lines.join("\n  "))
}

/// Text with its control characters escaped, so that it cannot start a line or drive a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_line_can_pass_for_a_finding() {
        assert_eq!(
            lay_out("leak: \x1b[2J\nzepi check: b\rc"),
            "zepi check: leak: \\u{1b}[2J\n  zepi check: b\\rc\n"
        );
    }
}
