//! Where objects were created and destroyed, and where commands were appended.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use parking_lot::Mutex;
use zepi_findings::{Site, printable};

use super::enabled;
use crate::handle::{Id, Kind};

/// So many destroyed objects of each kind are remembered.
pub const REMEMBERED: usize = 4096;

#[derive(Clone)]
pub struct Origin {
    pub kind: Kind,
    /// What findings call the object.
    pub name: String,
    pub created: Site,
    pub destroyed: Option<Site>,
}

struct Book {
    /// By handle.
    origins: BTreeMap<u64, Origin>,
    /// The handles of destroyed objects, oldest first.
    dead: BTreeMap<Kind, VecDeque<u64>>,
}

static BOOK: Mutex<Book> = Mutex::new(Book {
    origins: BTreeMap::new(),
    dead: BTreeMap::new(),
});

pub fn note_created(kind: Kind, id: Id) {
    if enabled() && kind != Kind::Stream {
        let origin = Origin {
            kind,
            name: id.to_string(),
            created: Site::here(),
            destroyed: None,
        };
        BOOK.lock().origins.insert(id.handle(), origin);
    }
}

/// Gives an object a better name than its handle.
pub fn rename(id: Id, name: &dyn fmt::Display) {
    if enabled()
        && let Some(origin) = BOOK.lock().origins.get_mut(&id.handle())
    {
        origin.name = printable(&name.to_string());
    }
}

pub fn note_destroyed(id: Id) {
    if !enabled() {
        return;
    }
    let site = Site::here();
    let Book { origins, dead } = &mut *BOOK.lock();
    // A deferred free counts from when it was asked for.
    let origin = origins.get_mut(&id.handle());
    let Some(origin) = origin.filter(|it| it.destroyed.is_none()) else {
        return;
    };
    origin.destroyed = Some(site);
    let dead = dead.entry(origin.kind).or_default();
    dead.push_back(id.handle());
    if dead.len() > REMEMBERED {
        dead.pop_front().map(|oldest| origins.remove(&oldest));
    }
}

fn find(handle: u64) -> Option<Origin> {
    BOOK.lock().origins.get(&handle).cloned()
}

/// The objects that have not been destroyed, by kind.
pub fn live() -> Vec<Origin> {
    let book = BOOK.lock();
    let origins = book.origins.values();
    origins
        .filter(|it| it.destroyed.is_none())
        .cloned()
        .collect()
}

/// The lines that tell where an object came and went, each after a line break.
pub fn story(handle: u64) -> String {
    let Some(origin) = find(handle) else {
        return String::new();
    };
    let [made, ended] = match origin.kind {
        Kind::Memory => ["allocated", "freed"],
        _ => ["created", "destroyed"],
    };
    let end = origin
        .destroyed
        .map(|site| format!("\nand {ended} at:{site}"));
    let end = end.unwrap_or_default();
    format!("\n{} was {made} at:{}{end}", origin.name, origin.created)
}

/// A command as the user knows it.
#[derive(Debug)]
pub struct Appended {
    pub what: &'static str,
    /// The handle of the kernel, for a launch.
    pub kernel: Option<u64>,
    /// The handle of the list or queue.
    pub list: u64,
    pub site: Site,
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
        write!(out, " is unfinished, and was submitted at:{}", self.site)
    }
}
