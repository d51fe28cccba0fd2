//! The options and figures of one USM pool. A context has a pool of its own, and callers add others.

use zepi_handles::ObjectId;

/// The default is the context's own pool.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub(crate) struct PoolId(pub usize);

/// A number of bytes, and the most that it has been.
#[derive(Debug, Clone, Copy, Default)]
pub struct Watermark {
    pub now: usize,
    pub peak: usize,
}

impl Watermark {
    #[inline]
    pub(super) fn add(&mut self, bytes: usize) {
        self.now += bytes;
        self.peak = self.peak.max(self.now);
    }
}

#[derive(Clone, Copy, Default)]
pub struct PoolStats {
    /// What callers have allocated and not freed.
    pub used: Watermark,
    /// What the pool has allocated from the driver.
    pub reserved: Watermark,
    /// The pool may keep at least this much idle memory.
    pub threshold: usize,
    /// The caller's `UsmPool`, unless this is the context's own pool.
    pub(super) pool: Option<ObjectId>,
    /// The caller has released the pool, so it keeps no idle memory.
    pub(crate) closed: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct PoolOptions {
    /// Every allocation starts as zeros.
    pub zeroed: bool,
    /// Larger allocations go back to the driver when they are freed.
    pub largest_pooled: Option<usize>,
    /// The most that callers may have allocated at a time.
    pub capacity: Option<usize>,
}
