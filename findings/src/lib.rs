//! Reports the findings of `zepi run --check`, for the driver and the plugin.
//!
//! A finding is written to stderr, and appended to the file that [`REPORT`] names, in which `zepi
//! run` counts the findings. Its first line starts with [`PREFIX`], and every other line is
//! indented.

mod call_stack;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use call_stack::Backtrace;

/// The variable that turns checking on.
pub const SWITCH: &str = "ZEPI_CHECK";
/// The variable that names an existing file or pipe, to which findings are appended.
pub const REPORT: &str = "ZEPI_CHECK_REPORT";
pub const PREFIX: &str = "zepi check: ";

/// The most findings that one library reports in one process.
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

/// Reports one finding. By convention, `text` starts with the rule's name and a colon.
pub fn report(text: &str) {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let finding = match COUNT.fetch_add(1, Relaxed) {
        ..MOST_FINDINGS => lay_out(text),
        MOST_FINDINGS => format!("zepi: findings past the first {MOST_FINDINGS} are left out\n"),
        _ => return,
    };
    // Write errors are ignored: stderr may be closed, or the report file deleted.
    let _ = std::io::stderr().write_all(finding.as_bytes());
    if let Some(path) = &SETTINGS.report {
        // The finding is appended in one write, so that those of several processes do not mix.
        // It may be a pipe, and with a reader of our own the write cannot raise SIGPIPE.
        let file = OpenOptions::new().read(true).append(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(finding.as_bytes()));
    }
}

fn lay_out(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(printable).collect();
    format!("{PREFIX}{}\n", lines.join("\n  "))
}

/// Returns `text` with its control characters escaped, so that it cannot start a new line or send
/// commands to a terminal.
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
