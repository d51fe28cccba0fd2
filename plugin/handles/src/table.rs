//! All the slots of one type.

use std::sync::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::recycling::Shared;
use crate::slot::{CALLER, Slot};
use crate::{Object, Ref};

/// Each chunk is twice the one before, so a look-up passes few of them.
const CHUNKS: usize = 20;

pub struct Table<T: 'static> {
    chunks: [OnceLock<&'static [Slot<T>]>; CHUNKS],
    /// How many slots have been given out, from the first on.
    opened: AtomicUsize,
    pub(crate) shared: Mutex<Shared<T>>,
}

impl<T: Object> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Object> Table<T> {
    pub const fn new() -> Self {
        Self {
            chunks: [const { OnceLock::new() }; CHUNKS],
            opened: AtomicUsize::new(0),
            shared: Mutex::new(Shared::new()),
        }
    }

    fn chunks(&self) -> impl Iterator<Item = &'static [Slot<T>]> {
        self.chunks.iter().map_while(|chunk| chunk.get().copied())
    }

    /// The slot at exactly `address`. Nothing is read through the address itself.
    #[inline(always)]
    pub(crate) fn slot_at(&self, address: usize) -> Option<&'static Slot<T>> {
        Self::first_at(address).or_else(|| self.search(address))
    }

    /// Like [`Self::slot_at`], for the first chunk alone.
    #[inline(always)]
    pub(crate) fn first_at(address: usize) -> Option<&'static Slot<T>> {
        Self::slot_in(T::first_slots(), address)
    }

    #[inline(never)]
    fn search(&self, address: usize) -> Option<&'static Slot<T>> {
        self.chunks()
            .find_map(|chunk| Self::slot_in(chunk, address))
    }

    #[inline(always)]
    fn slot_in(chunk: &'static [Slot<T>], address: usize) -> Option<&'static Slot<T>> {
        let offset = address.wrapping_sub(chunk.as_ptr() as usize);
        let exact = offset < size_of_val(chunk) && offset.is_multiple_of(size_of::<Slot<T>>());
        // SAFETY: that is the start of one of the chunk's slots.
        exact.then(|| unsafe { &*chunk.as_ptr().byte_add(offset) })
    }

    fn slots(&self) -> impl Iterator<Item = &'static Slot<T>> {
        let all = T::first_slots().iter().chain(self.chunks().flatten());
        all.take(self.opened.load(Acquire))
    }

    /// Gives the next chunk. The caller has the lock of `shared`.
    pub(crate) fn grow(&self) -> &'static [Slot<T>] {
        if self.opened.load(Relaxed) < T::first_slots().len() {
            return T::first_slots();
        }
        let index = self.chunks().count();
        let unit = if cfg!(test) { 1 } else { Slot::<T>::FIRST };
        let slots = (0..unit << (index + 1)).map(|_| Slot::empty());
        self.chunks[index].get_or_init(|| slots.collect::<Vec<_>>().leak())
    }

    /// Before the next slots are given out. The caller has the lock of `shared`.
    pub(crate) fn open(&self, slots: &[Slot<T>]) {
        slots.iter().for_each(Slot::open);
        self.opened.fetch_add(slots.len(), Release);
    }

    /// The objects that are alive now.
    pub fn live(&self) -> impl Iterator<Item = Ref<T>> {
        self.slots().filter_map(Ref::acquire)
    }

    /// How many objects a caller has yet to release.
    pub fn unreleased(&self) -> usize {
        self.slots()
            .filter(|slot| slot.counts.load(Relaxed) >= CALLER)
            .count()
    }
}
