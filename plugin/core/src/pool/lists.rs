//! A context's idle command lists. Creating one is slow on real hardware.

use parking_lot::Mutex;
use zepi_loader::{CommandList, QueueDesc};

/// The most lists of one kind.
const IDLE_LIMIT: usize = 32;

/// A regular list is kept as it was, so whoever takes it must reset it.
#[derive(Clone, Copy)]
pub(crate) enum ListKind {
    ImmediateInOrder,
    RegularInOrder,
    Regular,
}

/// The most recently used list is last.
#[derive(Default)]
pub(crate) struct ListCache([Mutex<Vec<(QueueDesc, CommandList)>>; 3]);

impl ListCache {
    pub fn take(&self, kind: ListKind, desc: QueueDesc) -> Option<CommandList> {
        let mut lists = self.0[kind as usize].lock();
        let index = lists.iter().rposition(|(other, _)| *other == desc)?;
        Some(lists.remove(index).1)
    }

    pub fn put(&self, kind: ListKind, desc: QueueDesc, list: CommandList) {
        let mut lists = self.0[kind as usize].lock();
        if lists.len() == IDLE_LIMIT {
            lists.remove(0);
        }
        lists.push((desc, list));
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|lists| lists.lock().clear());
    }
}
