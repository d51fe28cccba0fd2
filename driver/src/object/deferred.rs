//! Blocks that are freed once the work before them is over.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::memory::{self, Region};
use crate::check;
use crate::handle::Id;
use crate::schedule::{self, Point};

/// Each block, with the ends of the work that may still reach it.
static WAITING: Mutex<Vec<(Region, Vec<Point>)>> = Mutex::new(Vec::new());
/// Spares most allocations the lock.
static HAS_WAITING: AtomicBool = AtomicBool::new(false);

/// The block is gone for the application at once, and is no leak.
pub fn free(context: Id, region: Region) {
    memory::hide(region);
    check::origin::note_destroyed(region.owner);
    let ends = schedule::ends_in(context);
    let mut waiting = WAITING.lock();
    waiting.push((region, ends));
    HAS_WAITING.store(true, Release);
    drop(waiting);
    collect();
}

/// Frees the blocks whose time has come. Whatever needs or counts memory calls this first.
#[inline]
pub fn collect() {
    if HAS_WAITING.load(Acquire) {
        let mut waiting = WAITING.lock();
        waiting.retain(|(region, ends)| {
            let is_due = ends.iter().all(|end| end.is_reached()) && region.owner.is_unused();
            !(is_due && memory::free(*region).is_ok())
        });
        HAS_WAITING.store(!waiting.is_empty(), Release);
    }
}
