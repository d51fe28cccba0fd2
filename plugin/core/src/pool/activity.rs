//! Counts the changes that can let a failed allocation succeed, or take memory away from it.
//!
//! An allocation that lacks memory gives up only after an attempt during which neither count moved.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

static TAKEN: AtomicU64 = AtomicU64::new(0);
static PROGRESS: AtomicU64 = AtomicU64::new(0);

#[derive(PartialEq, Eq)]
pub(crate) struct Activity {
    pub taken: u64,
    progress: u64,
}

pub(crate) fn memory_activity() -> Activity {
    Activity {
        taken: TAKEN.load(SeqCst),
        progress: PROGRESS.load(SeqCst),
    }
}

/// A pool has got a new slab, or freed memory has begun to wait for commands.
pub(super) fn note_memory_taken() {
    TAKEN.fetch_add(1, SeqCst);
}

/// Commands that freed memory was waiting for have completed.
pub(super) fn note_progress() {
    PROGRESS.fetch_add(1, SeqCst);
}
