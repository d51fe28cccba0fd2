//! What a context needs to know about its queues, which are in a higher layer.
//!
//! Freeing memory, and releasing an object, have to find the commands that may still use it. The
//! context reaches its queues through these traits. No launch goes through them.

use crate::error::Result;

/// Something that commands keep alive until they complete, and that has no handle of its own.
pub(crate) trait Retained: Send + Sync {
    /// Whether it keeps the object with that handle alive.
    fn retains(&self, _handle: usize) -> bool {
        false
    }

    /// Whether dropping it gives memory back.
    fn is_memory(&self) -> bool;
}

/// Selects commands by what they retain.
#[derive(Clone, Copy)]
pub(crate) enum Users {
    /// Of the object with this handle, or of the [`Retained`] at this address.
    Of(usize),
    /// Of memory that nothing but commands keeps alive.
    OfReleasedMemory,
}

/// Polls some commands, and returns whether they have all completed and were retired.
pub(crate) type HaveCompleted = Box<dyn Fn() -> bool>;

/// The unfinished commands of one queue. If the queue is gone, there are none.
pub(crate) trait PendingWork: Send + Sync {
    /// Has the commands that were submitted so far retired as soon as they complete, even if no
    /// caller asks, and adds their ranges to the context's deferred frees. If this `is_for_free`,
    /// it also covers work that was appended through a native handle.
    fn watch_new_commands(&self, is_for_free: bool);

    /// Waits until the commands that retain the object with that handle were retired.
    fn wait_for(&self, handle: usize) -> Result<()>;

    /// Returns a poll of the commands that keep released memory alive, if there are any.
    fn users_of_released_memory(&self) -> Option<HaveCompleted>;

    /// Waits for all commands that were submitted so far.
    fn finish(&self) -> Result<()>;
}
