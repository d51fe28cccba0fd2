//! Memory that the caller has freed, and that commands keep alive until they complete.

use super::free_generation::advance_free_generation;
use super::memory::Block;
use crate::pending_work::Retained;

#[allow(dead_code, reason = "each is kept for its drop")]
pub(crate) enum DeferredFree {
    Block(Block),
    Mapping(zepi_loader::Mapping),
    Import(zepi_loader::IpcImport),
}

impl Retained for DeferredFree {
    fn is_memory(&self) -> bool {
        true
    }
}

impl Drop for DeferredFree {
    /// A block only goes back to its slab, which advances the generation when it is freed itself.
    fn drop(&mut self) {
        if !matches!(self, Self::Block(_)) {
            advance_free_generation();
        }
    }
}
