//! A slab: one allocation of the driver that belongs to a memory pool.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use zepi_loader::Allocation;

use super::free_generation::advance_free_generation;

pub(super) struct Slab(pub Allocation);

impl Drop for Slab {
    fn drop(&mut self) {
        advance_free_generation();
    }
}

static EVICTIONS: AtomicUsize = AtomicUsize::new(0);

/// A slab that was removed from its pool, and is freed once the pool is unlocked.
pub(super) struct Evicted(Option<Arc<Slab>>);

impl Evicted {
    pub fn new(slab: Arc<Slab>) -> Self {
        EVICTIONS.fetch_add(1, Relaxed);
        Self(Some(slab))
    }
}

impl Drop for Evicted {
    fn drop(&mut self) {
        self.0 = None;
        EVICTIONS.fetch_sub(1, Release);
    }
}

/// Whether a thread has removed a slab from its pool, and has yet to free it.
pub(crate) fn is_evicting() -> bool {
    EVICTIONS.load(Acquire) != 0
}
