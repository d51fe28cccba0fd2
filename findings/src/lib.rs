//! Reports the findings of `zepi run --check`, for the driver and the plugin.
//!
//! The first finding at each place is written to stderr, and appended to the file that [`REPORT`]
//! names. Its first line starts with [`PREFIX`], and every other line is indented. `zepi run` also
//! gets each finding as a [`Record`], from which it counts them.

mod call_stack;
mod filter;
mod record;
mod rule;
mod switch;
mod text;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

pub use call_stack::{Backtrace, Frame, Owner};
pub use filter::{Filter, RULES, Rules, SUPPRESSIONS};
pub use record::{Coverage, Finding, RECORDS, Record, append};
pub use rule::Rule;
pub use switch::{SWITCH, enabled};
pub use text::{demangle, printable};

/// The variable that names an existing file or pipe, to which findings are appended.
pub const REPORT: &str = "ZEPI_CHECK_REPORT";
/// The switch with which a process sends itself `SIGURG` after each finding. An interpreter can
/// then note where it is.
const SIGNAL: &str = "ZEPI_CHECK_SIGNAL";
pub const PREFIX: &str = "zepi check: ";

/// The most findings that one library reports in one process.
const MOST_FINDINGS: usize = 1000;

static REPORT_FILE: LazyLock<Option<PathBuf>> = LazyLock::new(|| zepi_settings::path(REPORT));
static FILTER: LazyLock<Filter> = LazyLock::new(|| {
    Filter::from_environment().unwrap_or_else(|problem| {
        say(&format!("zepi: {problem}; the default rules apply\n"));
        Filter::default()
    })
});

/// Whether the user wants findings of that rule.
pub fn is_selected(rule: Rule) -> bool {
    FILTER.rules.contains(rule)
}

/// Write errors are ignored: stderr may be closed.
fn say(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}

impl Finding {
    /// Reports `count` occurrences. `describe` gives the text, if it is the first time.
    pub fn report(self, count: u64, describe: impl FnOnce() -> String) {
        /// Whether each finding was shown, and not suppressed.
        static KNOWN: Mutex<BTreeMap<Finding, bool>> = Mutex::new(BTreeMap::new());
        if !is_selected(self.rule) {
            return;
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let text = match known.get(&self) {
            Some(false) => return,
            Some(true) => String::new(),
            None => {
                let (mut text, shown) = (describe(), known.values().filter(|it| **it).count());
                text.extend(zepi_settings::mpi_rank().map(|it| format!("\nin MPI rank {it}")));
                let is_shown = !FILTER.suppresses(self.rule, &text);
                if is_shown && shown >= MOST_FINDINGS {
                    return;
                }
                known.insert(self.clone(), is_shown);
                if !is_shown {
                    return;
                }
                let laid_out = lay_out(&format!("{}: {text}", self.rule.name()));
                say(&laid_out);
                REPORT_FILE
                    .as_ref()
                    .inspect(|it| _ = append(it, laid_out.as_bytes()));
                if shown + 1 == MOST_FINDINGS {
                    say(&format!(
                        "zepi: findings past the first {MOST_FINDINGS} are left out\n"
                    ));
                }
                text
            }
        };
        Record::Finding {
            finding: self,
            count,
            text,
        }
        .send();
        static SIGNALS: LazyLock<bool> =
            LazyLock::new(|| zepi_settings::switch(SIGNAL) == Ok(Some(true)));
        if *SIGNALS {
            // SAFETY: by default the signal is ignored.
            unsafe { libc::kill(libc::getpid(), libc::SIGURG) };
        }
    }
}

fn lay_out(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(printable).collect();
    format!("{PREFIX}{}\n", lines.join("\n  "))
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
