//! Chooses the slot for a new object.
//!
//! Each thread queues the slots of the objects that it has destroyed. It takes the oldest of them
//! only when more than the table's stale window are queued. So a stale handle stays invalid for a
//! while, and a thread that creates and destroys objects at the same rate takes no lock.

use std::cell::RefCell;

use crate::slot::Slot;
use crate::table::{Slots, Table};

/// A thread gives slots back to the table when it has this many batches beyond the stale window.
const SURPLUS_BATCHES: usize = 16;

/// One thread's free slots of one type.
pub struct LocalSlots<T: 'static> {
    table: &'static Table<T>,
    /// The slots that this thread has emptied, oldest first; and slots that it got from the table.
    lists: RefCell<[Slots<T>; 2]>,
}

impl<T> LocalSlots<T> {
    pub fn new(table: &'static Table<T>) -> Self {
        let lists = table.free_slots().of_ended_threads.pop();
        let lists = RefCell::new(lists.unwrap_or_default());
        Self { table, lists }
    }

    #[inline(always)]
    pub(crate) fn take(&self) -> &'static Slot<T> {
        let [emptied, ready] = &mut *self.lists.borrow_mut();
        let is_past_window = emptied.len() > self.table.stale_window;
        let list = if is_past_window { emptied } else { ready };
        loop {
            match list.pop_front() {
                Some(slot) => return slot,
                None => self.table.refill(list),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn put(&self, slot: &'static Slot<T>) {
        let [emptied, _] = &mut *self.lists.borrow_mut();
        if emptied.len() == emptied.capacity() {
            self.grow_or_give_back(emptied);
        }
        emptied.push_back(slot);
    }

    /// Once a type is in steady use, its queue gets all its capacity, so that launches do not allocate.
    #[cold]
    fn grow_or_give_back(&self, emptied: &mut Slots<T>) {
        let (table, length) = (self.table, emptied.len());
        let most = table.stale_window + SURPLUS_BATCHES * table.batch;
        if length >= most {
            (table.free_slots().reusable).extend(emptied.drain(..table.batch));
        } else if length >= table.batch {
            emptied.reserve_exact(most - length);
        }
    }
}

impl<T> Drop for LocalSlots<T> {
    fn drop(&mut self) {
        (self.table.free_slots().of_ended_threads).push(self.lists.take());
    }
}
