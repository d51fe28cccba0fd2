//! What a context needs to know about its queues, which are in a higher layer.
//!
//! Freeing memory, and releasing an object, have to find the commands that may still use it. The
//! context reaches its queues through these traits. No launch goes through them.

use std::sync::Arc;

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

/// The unfinished commands of one queue. If the queue is gone, there are none.
pub(crate) trait PendingWork: Send + Sync {
    /// Has the commands that were submitted so far retired as soon as they complete, even if no
    /// caller asks, and keeps `freed` alive until then.
    fn retain_until_complete(&self, freed: Option<&Arc<dyn Retained>>);

    /// Waits until those commands have completed and were retired. Returns whether there were any.
    fn wait_for(&self, users: Users) -> Result<bool>;

    /// Waits for all commands that were submitted so far.
    fn finish(&self) -> Result<()>;
}
