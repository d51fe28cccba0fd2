//! Findings, and what `ZEPI_CHECK=1` adds: origins of objects, guard pages and a list of leaks.

pub mod guard;
mod leaks;
pub mod origin;
mod rule;
mod signal;

use std::cell::Cell;
use std::fmt::Write;

use crate::error::{Detail, Error, say};
use crate::{control, profile, schedule};

pub use rule::Rule;
pub use signal::is_installed as handles_faults;
pub use zepi_findings::enabled;

/// A finding gives the origins of no more objects than this.
const MOST_SUBJECTS: usize = 3;

/// The handles that a message names, and zeros.
pub type Subjects = [u64; MOST_SUBJECTS];

thread_local! {
    static NAMED: Cell<Subjects> = const { Cell::new([0; MOST_SUBJECTS]) };
}

/// Call once the engine has started, so that the fault handler comes before any of the engine's.
pub fn start() {
    // A command that is skipped would miss the checks on it.
    schedule::see_every_command();
    signal::install();
}

/// Notes that the message being written names an object. Displaying an object does this.
pub fn mention(handle: u64) {
    let mut named = NAMED.get();
    if let Some(place) = named.iter_mut().find(|it| [0, handle].contains(it)) {
        *place = handle;
    }
    NAMED.set(named);
}

/// Writes a message, and also gives the objects that it names.
pub fn with_subjects(text: impl FnOnce() -> String) -> (String, Subjects) {
    NAMED.take();
    (text(), NAMED.take())
}

/// Reports `detail` if it is of a broken rule. `place` is the function, or what else noticed.
pub fn report(place: &str, detail: &Detail) {
    let Some(rule) = detail.rule else { return };
    let summary = zepi_findings::printable(&format!("{place}: {}", detail.text));
    if !enabled() && profile::active().is_none() {
        say(&summary);
        return control::keep_finding(summary);
    }
    let mut text = format!("{}: {summary}", rule::NAMES[rule as usize]);
    let at = detail.site.iter().map(|site| format!("\nat:{site}"));
    text.extend(at);
    text.extend(detail.subjects.map(origin::story));
    for command in &detail.commands {
        let _ = write!(text, "\n{command}");
    }
    if let Some(writer) = &detail.writer {
        let _ = write!(
            text,
            "\nthe {} that wrote it was submitted at:{}",
            writer.what, writer.site
        );
    }
    zepi_findings::report(&text);
    control::keep_finding(text);
}

/// Reports a broken rule that does not make its call fail.
pub fn warn(place: &str, error: Error) {
    error.detail.iter().for_each(|detail| report(place, detail));
}
