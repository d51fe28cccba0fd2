//! All the slots of one type.

use std::sync::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use crate::recycling::Shared;
use crate::slot::{CALLER, Slot};
use crate::{Object, Ref};

/// Each chunk is twice the one before, so a look-up passes few of them.
const CHUNKS: usize = 26;

pub struct Table<T: 'static> {
    chunks: [OnceLock<&'static [Slot<T>]>; CHUNKS],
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
            shared: Mutex::new(Shared::new()),
        }
    }

    fn chunks(&self) -> impl Iterator<Item = &'static [Slot<T>]> {
        self.chunks.iter().map_while(|chunk| chunk.get().copied())
    }

    /// The slot at exactly `address`. Nothing is read through the address itself.
    #[inline(always)]
    pub(crate) fn slot_at(&self, address: usize) -> Option<&'static Slot<T>> {
        Self::slot_in(self.chunks[0].get()?, address).or_else(|| self.search(address))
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

    /// Adds a chunk. The caller has the lock of `shared`.
    pub(crate) fn grow(&self) -> &'static [Slot<T>] {
        let index = self.chunks().count();
        self.chunks[index].get_or_init(|| {
            (0..if cfg!(test) { 2 } else { T::FIRST_CHUNK } << index)
                .map(|_| Slot::empty())
                .collect::<Vec<_>>()
                .leak()
        })
    }

    /// The objects that are alive now.
    pub fn live(&self) -> impl Iterator<Item = Ref<T>> {
        self.chunks().flatten().filter_map(Ref::acquire)
    }

    /// How many objects a caller has yet to release.
    pub fn unreleased(&self) -> usize {
        self.chunks()
            .flatten()
            .filter(|slot| slot.counts.load(Relaxed) >= CALLER)
            .count()
    }
}
