//! All the slots of one type.

use std::sync::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use crate::recycling::Shared;
use crate::slot::{CALLER, Slot};
use crate::{Object, Ref};

/// Each chunk is twice the one before, so a look-up passes few of them.
const FIRST_CHUNK: usize = if cfg!(test) { 2 } else { 256 };
const CHUNKS: usize = 24;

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
    #[inline]
    pub(crate) fn slot_at(&self, address: usize) -> Option<&'static Slot<T>> {
        self.chunks().find_map(|chunk| {
            let offset = address.wrapping_sub(chunk.as_ptr() as usize);
            let index = offset / size_of::<Slot<T>>();
            chunk
                .get(index)
                .filter(|_| offset.is_multiple_of(size_of::<Slot<T>>()))
        })
    }

    /// Adds a chunk. The caller has the lock of `shared`.
    pub(crate) fn grow(&self) -> &'static [Slot<T>] {
        let index = self.chunks().count();
        self.chunks[index].get_or_init(|| {
            (0..FIRST_CHUNK << index)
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
