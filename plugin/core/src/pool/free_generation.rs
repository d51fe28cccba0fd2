//! Counts the times that memory went back to a driver.
//!
//! After that, an address may belong to another allocation. Intel's driver looks up a pointer
//! argument's allocation when the argument is set, so a kernel must then send its pointers again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

static GENERATION: AtomicU64 = AtomicU64::new(0);

#[inline]
pub(crate) fn free_generation() -> u64 {
    GENERATION.load(Acquire)
}

pub(crate) fn advance_free_generation() {
    GENERATION.fetch_add(1, Release);
}
