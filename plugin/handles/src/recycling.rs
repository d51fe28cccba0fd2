//! Chooses the slot for a new object.
//!
//! Each thread queues the slots of the objects that it has destroyed. It takes the oldest of them
//! only when more than the table's stale window are queued. So a stale handle stays invalid for a
//! while, and a thread that creates and destroys objects at the same rate takes no lock.

use crate::slot::{Slot, SlotQueue};
use crate::table::Table;

/// A thread gives slots back to the table when it has this many batches beyond the stale window.
const SURPLUS_BATCHES: usize = 16;

/// One thread's free slots of one type.
pub struct LocalSlots<T: 'static> {
    table: &'static Table<T>,
    /// The slots that this thread has emptied, oldest first.
    emptied: SlotQueue<T>,
    /// Slots from the table, which may be used at once.
    ready: SlotQueue<T>,
    stale_window: usize,
    most_emptied: usize,
}

impl<T> LocalSlots<T> {
    pub fn new(table: &'static Table<T>) -> Self {
        let inherited = table.free_slots().of_ended_threads.pop();
        let [emptied, ready] = inherited.unwrap_or([const { SlotQueue::new() }; 2]);
        Self {
            table,
            emptied,
            ready,
            stale_window: table.stale_window,
            most_emptied: table.stale_window + SURPLUS_BATCHES * table.batch,
        }
    }

    #[inline(always)]
    pub(crate) fn take(&self) -> &'static Slot<T> {
        let oldest = (self.emptied.len() > self.stale_window).then(|| self.emptied.pop());
        oldest.flatten().unwrap_or_else(|| self.take_ready())
    }

    #[cold]
    fn take_ready(&self) -> &'static Slot<T> {
        loop {
            match self.ready.pop() {
                Some(slot) => return slot,
                None => self.table.refill(&self.ready),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn put(&self, slot: &'static Slot<T>) {
        self.emptied.push(slot);
        if self.emptied.len() > self.most_emptied {
            self.give_back();
        }
    }

    #[cold]
    fn give_back(&self) {
        let table = self.table;
        (table.free_slots().reusable).take_from(&self.emptied, table.batch);
    }
}

impl<T> Drop for LocalSlots<T> {
    fn drop(&mut self) {
        let take = |queue: &mut SlotQueue<T>| std::mem::replace(queue, SlotQueue::new());
        let queues = [take(&mut self.emptied), take(&mut self.ready)];
        self.table.free_slots().of_ended_threads.push(queues);
    }
}
