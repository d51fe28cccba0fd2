//! Remembers, under `ZEPI_CHECK`, the call stacks at which objects were created and destroyed and
//! at which commands were appended. Findings show them.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use parking_lot::Mutex;
use zepi_findings::{Backtrace, enabled, printable};

use super::kind::ObjectKind;

/// How many destroyed objects of each kind are remembered.
pub const REMEMBERED: usize = 4096;

#[derive(Clone)]
pub struct Origin {
    pub kind: ObjectKind,
    /// What findings call the object.
    pub name: String,
    pub created: Backtrace,
    pub destroyed: Option<Backtrace>,
}

struct ObjectHistory {
    /// By handle.
    origins: BTreeMap<u64, Origin>,
    /// The handles of destroyed objects, oldest first.
    dead: BTreeMap<ObjectKind, VecDeque<u64>>,
}

static HISTORY: Mutex<ObjectHistory> = Mutex::new(ObjectHistory {
    origins: BTreeMap::new(),
    dead: BTreeMap::new(),
});

pub fn note_created(kind: ObjectKind, handle: u64) {
    if enabled() && kind != ObjectKind::Stream {
        let origin = Origin {
            kind,
            name: format!("{} {handle:#x}", kind.name()),
            created: Backtrace::here(),
            destroyed: None,
        };
        HISTORY.lock().origins.insert(handle, origin);
    }
}

/// Gives an object a better name than its handle.
pub fn rename(handle: u64, name: &dyn fmt::Display) {
    if enabled()
        && let Some(origin) = HISTORY.lock().origins.get_mut(&handle)
    {
        origin.name = printable(&name.to_string());
    }
}

pub fn note_destroyed(handle: u64) {
    if !enabled() {
        return;
    }
    let stack = Backtrace::here();
    let ObjectHistory { origins, dead } = &mut *HISTORY.lock();
    // A deferred free comes here twice. The first time is the application's call.
    let origin = origins.get_mut(&handle);
    let Some(origin) = origin.filter(|it| it.destroyed.is_none()) else {
        return;
    };
    origin.destroyed = Some(stack);
    let dead = dead.entry(origin.kind).or_default();
    dead.push_back(handle);
    if dead.len() > REMEMBERED {
        dead.pop_front().map(|oldest| origins.remove(&oldest));
    }
}

fn find(handle: u64) -> Option<Origin> {
    HISTORY.lock().origins.get(&handle).cloned()
}

/// The objects that have not been destroyed, by kind.
pub fn live() -> Vec<Origin> {
    let history = HISTORY.lock();
    let origins = history.origins.values();
    origins
        .filter(|it| it.destroyed.is_none())
        .cloned()
        .collect()
}

/// The lines of a finding that show where an object was created and destroyed. Each starts with a
/// line break.
pub fn describe(handle: u64) -> String {
    let Some(origin) = find(handle) else {
        return String::new();
    };
    let [made, ended] = match origin.kind {
        ObjectKind::Memory => ["allocated", "freed"],
        _ => ["created", "destroyed"],
    };
    let end = origin
        .destroyed
        .map(|stack| format!("\nand {ended} at:{stack}"));
    let end = end.unwrap_or_default();
    format!("\n{} was {made} at:{}{end}", origin.name, origin.created)
}

/// Describes an appended command in a finding.
#[derive(Debug)]
pub struct Appended {
    pub what: &'static str,
    /// The handle of the kernel, for a launch.
    pub kernel: Option<u64>,
    /// The handle of the list or queue.
    pub list: u64,
    pub stack: Backtrace,
}

impl fmt::Display for Appended {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the {}", self.what)?;
        if let Some(kernel) = self.kernel.and_then(find) {
            write!(out, " of {}", kernel.name)?;
        }
        if let Some(list) = find(self.list) {
            write!(out, " on {}", list.name)?;
        }
        write!(out, " is unfinished, and was submitted at:{}", self.stack)
    }
}
