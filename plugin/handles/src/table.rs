//! All the slots of one type.
//!
//! Invariant: a slot is never moved or freed, so a look-up needs no lock.

use std::hint::assert_unchecked;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::slot::{Slot, SlotQueue};

/// A thread that destroys an object destroys at least this many more of its type before the slot is
/// used again. Until then, the stale handle is refused.
pub const STALE_WINDOW: usize = 1024;
/// Each chunk is twice as long as the one before, so a look-up passes few of them.
const CHUNKS: usize = 24;

pub struct Table<T: 'static> {
    chunks: [OnceLock<&'static [Slot<T>]>; CHUNKS],
    /// The start and the length of the first chunk, in which most handles are found.
    first: AtomicUsize,
    first_length: AtomicUsize,
    pub(crate) stale_window: usize,
    /// The number of slots that move between a thread and the table at a time.
    pub(crate) batch: usize,
    first_chunk: usize,
    /// The number of slots that were ever given to a thread. They are the first ones.
    used: AtomicUsize,
    free: Mutex<FreeSlots<T>>,
}

/// The free slots that no thread has.
pub(crate) struct FreeSlots<T: 'static> {
    never_used: &'static [Slot<T>],
    /// Slots that may be used again, from threads that destroy more objects than they create.
    pub reusable: SlotQueue<T>,
    /// The two queues of each thread that has ended, for a new thread to take over.
    pub of_ended_threads: Vec<[SlotQueue<T>; 2]>,
}

/// Returns the index of the slot that starts `offset` bytes into a chunk. If none starts there, the
/// result is larger than any index, so one comparison tests both bounds and alignment.
///
/// This multiplies by the inverse of the odd part of the size, modulo 2⁶⁴, and rotates the bits that
/// must be zero to the top (Granlund and Montgomery's test for divisibility).
#[inline(always)]
fn exact_index<T: 'static>(offset: usize) -> usize {
    let (inverse, zeros) = const {
        let zeros = size_of::<Slot<T>>().trailing_zeros();
        let odd = size_of::<Slot<T>>() >> zeros;
        // Each step of Newton's method doubles the number of bits that are right.
        let mut inverse = odd;
        while odd.wrapping_mul(inverse) != 1 {
            inverse = inverse.wrapping_mul(2_usize.wrapping_sub(odd.wrapping_mul(inverse)));
        }
        (inverse, zeros)
    };
    offset.wrapping_mul(inverse).rotate_right(zeros)
}

impl<T> Table<T> {
    pub const fn standard() -> Self {
        const BATCH: usize = 64;
        let first_chunk = ((256 << 10) / size_of::<Slot<T>>() / BATCH + 1) * BATCH;
        Self::new(STALE_WINDOW, BATCH, first_chunk)
    }

    /// `first_chunk` is a multiple of `batch`.
    pub const fn new(stale_window: usize, batch: usize, first_chunk: usize) -> Self {
        Self {
            chunks: [const { OnceLock::new() }; CHUNKS],
            first: AtomicUsize::new(0),
            first_length: AtomicUsize::new(0),
            stale_window,
            batch,
            first_chunk,
            used: AtomicUsize::new(0),
            free: Mutex::new(FreeSlots {
                never_used: &[],
                reusable: SlotQueue::new(),
                of_ended_threads: Vec::new(),
            }),
        }
    }

    fn chunks(&self) -> impl Iterator<Item = &'static [Slot<T>]> {
        self.chunks.iter().map_while(|chunk| chunk.get().copied())
    }

    /// Returns the slot at exactly `address`. Nothing is read through the address itself.
    #[inline(always)]
    pub(crate) fn slot_at(&self, address: usize) -> Option<&'static Slot<T>> {
        let (length, first) = (self.first_length.load(Acquire), self.first.load(Relaxed));
        if exact_index::<T>(address.wrapping_sub(first)) >= length {
            return self.search(address);
        }
        // SAFETY: `address` is the start of one of the slots at `first`, which are never freed.
        unsafe {
            assert_unchecked(address != 0);
            Some(&*ptr::with_exposed_provenance(address))
        }
    }

    #[cold]
    fn search(&self, address: usize) -> Option<&'static Slot<T>> {
        let mut chunks = self.chunks();
        chunks.find_map(|it| it.get(exact_index::<T>(address.wrapping_sub(it.as_ptr().addr()))))
    }

    pub(crate) fn used_slots(&self) -> impl Iterator<Item = &'static Slot<T>> {
        self.chunks().flatten().take(self.used.load(Acquire))
    }

    pub(crate) fn free_slots(&self) -> MutexGuard<'_, FreeSlots<T>> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves up to one batch of slots that may be used now into `ready`.
    #[cold]
    pub(crate) fn refill(&self, ready: &SlotQueue<T>) {
        let mut free = self.free_slots();
        if free.reusable.len() > 0 {
            return ready.take_from(&free.reusable, self.batch);
        }
        if free.never_used.is_empty() {
            let index = self.chunks().count();
            let slots = (0..self.first_chunk << index).map(|_| Slot::empty());
            free.never_used = self.chunks[index].get_or_init(|| Vec::from_iter(slots).leak());
            if index == 0 {
                self.first
                    .store(free.never_used.as_ptr().expose_provenance(), Relaxed);
                self.first_length.store(free.never_used.len(), Release);
            }
        }
        let (batch, rest) = free.never_used.split_at(self.batch);
        free.never_used = rest;
        self.used.fetch_add(self.batch, Release);
        batch.iter().for_each(|slot| ready.push(slot));
    }
}
