//! Keeps freed memory until the commands that may use it have completed.
//!
//! A kernel can reach any USM through a pointer in memory, so its arguments do not say what it uses.
//! But it cannot use a block that was allocated after it was submitted. So a context numbers its
//! allocations, and each command notes the latest serial number at its submission.
//!
//! Before a free, each stream with new commands puts a [`CommandRange`] into the data of its newest
//! one. The freed memory waits for all ranges whose serial number is at least its own: first for the
//! newest, and when that is dropped for the next older one. So a free visits only queues that have
//! submitted since the previous free, and costs the same however many commands are unfinished.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use zepi_handles::ObjectId;

use super::activity::{note_memory_taken, note_progress};
use super::free_generation::advance_free_generation;
use super::memory::Block;
use crate::pending_work::Retained;

#[allow(dead_code, reason = "each is kept for its drop")]
pub(crate) enum DeferredFree {
    Block(Block),
    Mapping(zepi_loader::Mapping),
    Other(Box<dyn Send + Sync>),
}

impl Drop for DeferredFree {
    /// A block only goes back to its slab, which advances the generation when it is freed itself.
    fn drop(&mut self) {
        if !matches!(self, Self::Block(_)) {
            advance_free_generation();
        }
    }
}

/// Freed memory, which is ordered by the serial number of its allocation.
struct Waiting(u64, Arc<DeferredFree>);

impl Ord for Waiting {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Waiting {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Waiting {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Waiting {}

/// A range's serial number, and a number that makes the key unique.
type RangeKey = (u64, u64);

#[derive(Default)]
struct State {
    /// The ranges that are unfinished, each with the memory that waits for it.
    ranges: BTreeMap<RangeKey, BinaryHeap<Waiting>>,
    ranges_made: u64,
    /// The highest serial number of any range so far, with its queue, and of any other queue's.
    highest: (u64, ObjectId),
    highest_of_others: u64,
}

#[derive(Default)]
pub(crate) struct DeferredFrees {
    state: Mutex<State>,
    /// The highest serial number among the unfinished ranges, or 0.
    in_use_through: AtomicU64,
}

/// Stands for unfinished commands that may use all allocations up to a serial number.
pub(crate) struct CommandRange {
    key: RangeKey,
    frees: Arc<DeferredFrees>,
}

impl DeferredFrees {
    fn publish(&self, state: &State) {
        let newest = state.ranges.last_key_value();
        (self.in_use_through).store(newest.map_or(0, |(key, _)| key.0), Release);
    }

    /// No range can use an allocation with a higher serial number than this.
    #[inline]
    pub fn in_use_through(&self) -> u64 {
        self.in_use_through.load(Acquire)
    }

    /// The result must stay alive until the commands have completed.
    pub fn add_range(self: &Arc<Self>, queue: ObjectId, serial: u64) -> Arc<CommandRange> {
        let mut state = self.state.lock();
        state.ranges_made += 1;
        let key = (serial, state.ranges_made);
        state.ranges.insert(key, BinaryHeap::new());
        let (highest, owner) = state.highest;
        if owner != queue {
            state.highest_of_others = state.highest_of_others.max(highest.min(serial));
        }
        if serial >= highest {
            state.highest = (serial, queue);
        }
        self.publish(&state);
        let frees = self.clone();
        Arc::new(CommandRange { key, frees })
    }

    /// Whether no other queue than `queue` has ever had a range that may use that allocation.
    pub fn is_only_user(&self, queue: ObjectId, serial: u64) -> bool {
        let state = self.state.lock();
        state.highest.1 == queue && state.highest_of_others < serial
    }

    /// Keeps `freed` until the ranges that may use the allocation with that serial number are gone.
    pub fn add(&self, serial: u64, freed: Arc<DeferredFree>) {
        let mut state = self.state.lock();
        if let Some(mut newest) = state.ranges.last_entry().filter(|it| it.key().0 >= serial) {
            newest.get_mut().push(Waiting(serial, freed));
            note_memory_taken();
        }
    }
}

impl Retained for CommandRange {
    fn retains(&self, handle: usize) -> bool {
        let state = self.frees.state.lock();
        (state.ranges[&self.key].iter()).any(|it| Arc::as_ptr(&it.1).addr() == handle)
    }

    fn is_memory(&self) -> bool {
        !self.frees.state.lock().ranges[&self.key].is_empty()
    }
}

impl Drop for CommandRange {
    fn drop(&mut self) {
        let mut state = self.frees.state.lock();
        let mut waiting = state.ranges.remove(&self.key).unwrap_or_default();
        self.frees.publish(&state);
        let mut unused = Vec::new();
        if !waiting.is_empty() {
            if let Some(((serial, _), older)) = state.ranges.range_mut(..self.key).next_back() {
                while waiting.peek().is_some_and(|it| it.0 > *serial) {
                    unused.extend(waiting.pop());
                }
                older.append(&mut waiting);
            }
            note_progress();
        }
        drop((state, unused, waiting));
    }
}
