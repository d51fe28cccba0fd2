//! The options and figures of one USM pool. A context has a pool of its own, and callers add others.

use zepi_handles::ObjectId;

/// A pool keeps this many bytes in slabs that have no block in use, unless its threshold is higher.
const IDLE_LIMIT: usize = 256 << 20;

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
    pub(super) idle: usize,
    /// The caller's `UsmPool`, unless this is the context's own pool.
    pub(super) pool: Option<ObjectId>,
    /// The caller has released the pool, so it keeps no idle memory.
    pub(crate) closed: bool,
}

impl PoolStats {
    /// If the pool has too much idle memory, returns how much to keep. That is well under the
    /// limit, so that slabs are seldom freed.
    #[inline]
    pub(super) fn surplus_down_to(&self) -> Option<usize> {
        match self.closed {
            true => (self.idle > 0).then_some(0),
            false => (self.idle > IDLE_LIMIT.max(self.threshold))
                .then(|| self.threshold.max(IDLE_LIMIT / 4 * 3)),
        }
    }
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
