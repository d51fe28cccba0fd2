//! A context's idle in-order immediate command lists. Creating one is slow on real hardware.

use parking_lot::Mutex;
use zepi_loader::{CommandList, QueueDesc};

const IDLE_LIMIT: usize = 32;

/// The most recently used list is last.
#[derive(Default)]
pub(crate) struct ListCache(Mutex<Vec<(QueueDesc, CommandList)>>);

impl ListCache {
    pub fn take(&self, desc: QueueDesc) -> Option<CommandList> {
        let mut lists = self.0.lock();
        let index = lists.iter().rposition(|(other, _)| *other == desc)?;
        Some(lists.remove(index).1)
    }

    pub fn put(&self, desc: QueueDesc, list: CommandList) {
        let mut lists = self.0.lock();
        if lists.len() == IDLE_LIMIT {
            lists.remove(0);
        }
        lists.push((desc, list));
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
