//! Prints findings, and keeps them for `zepiControlTakeFindings`.

use std::fmt::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use zepi_findings::{Backtrace, Finding};

use super::error::{Diagnostic, Error};
use super::history::{self, Appended};

/// Findings past this many are printed but not kept, until some are taken.
const MAX_FINDINGS: usize = 10_000;

static FINDINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// Set under a profile. Findings then have the long format of `ZEPI_CHECK` even without it.
pub static ALWAYS_LONG: AtomicBool = AtomicBool::new(false);

/// Prints one line on stderr. A closed stderr is no reason to fail.
pub fn say(text: &str) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("zepi driver: {text}\n").as_bytes());
}

/// Reports `error` as a finding if it is for a broken rule. `location` names the entry point, or
/// whatever else detected it.
pub fn report(location: &str, error: &Error) {
    let Some(
        diagnostic @ Diagnostic {
            rule: Some(rule), ..
        },
    ) = error.diagnostic.as_deref()
    else {
        return;
    };
    let mut text = zepi_findings::printable(&format!("{location}: {}", diagnostic.text));
    if zepi_findings::enabled() || ALWAYS_LONG.load(Relaxed) {
        text.extend(diagnostic.stack.iter().map(|stack| format!("\nat:{stack}")));
        text.extend(diagnostic.objects.map(history::describe));
        text.extend(diagnostic.commands.iter().map(|it| format!("\n{it}")));
        if let Some(Appended { what, stack, .. }) = diagnostic.writer.as_deref() {
            let _ = write!(text, "\nthe {what} that wrote it was submitted at:{stack}");
        }
        let submitted = diagnostic.commands.iter().map(|it| &it.stack);
        let place = diagnostic
            .stack
            .iter()
            .chain(submitted)
            .find_map(Backtrace::place);
        Finding::new(*rule, location, place).report(1, || text.clone());
        text = format!("{}: {text}", rule.name());
    } else {
        say(&text);
    }
    let mut findings = FINDINGS.lock();
    if findings.len() < MAX_FINDINGS {
        findings.push(text);
    }
}

/// Reports a broken rule that does not make its call fail.
macro_rules! warning {
    ($location:expr, $($error:tt)+) => {
        $crate::diagnostic::report::report($location, &$crate::diagnostic::error::violation!($($error)+))
    };
}
pub(crate) use warning;

pub fn take_findings() -> Vec<String> {
    std::mem::take(&mut FINDINGS.lock())
}
