//! The table in which all objects of one kind live.
//!
//! Slots are reused but never freed, so a reference to one stays valid even if the application
//! destroys its object on another thread.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::id::{GENERATION_SHIFT, IDENTITY, Id, bad_handle, index_of};
use crate::diagnostic::error::{Result, fail};
use crate::diagnostic::history;
use crate::diagnostic::kind::{KIND_SHIFT, ObjectKind};

pub const INDEX_BITS: u32 = 22;
/// The most live objects of one kind.
pub const MAX_OBJECTS: usize = 1 << INDEX_BITS;
const GENERATION: u64 = IDENTITY & !(!0 << KIND_SHIFT);
const CHUNK_SLOTS: usize = 1024;

/// Aligned so that two threads' objects share no cache line.
#[derive(Default)]
#[repr(align(64))]
struct Slot<T> {
    state: AtomicU64,
    value: T,
}

struct FreeList {
    /// How many slots have been used at least once.
    used: usize,
    free: VecDeque<usize>,
}

type Chunk<T> = OnceLock<Box<[Slot<T>]>>;

pub struct Table<T> {
    kind: ObjectKind,
    chunks: OnceLock<Box<[Chunk<T>]>>,
    free_list: Mutex<FreeList>,
}

impl<T: Default> Table<T> {
    pub const fn new(kind: ObjectKind) -> Self {
        Self {
            kind,
            chunks: OnceLock::new(),
            free_list: Mutex::new(FreeList {
                used: 0,
                free: VecDeque::new(),
            }),
        }
    }

    fn slot(&self, index: usize) -> Option<&Slot<T>> {
        let chunk = self.chunks.get()?.get(index / CHUNK_SLOTS)?.get()?;
        chunk.get(index % CHUNK_SLOTS)
    }

    /// The value in a slot, whether or not an object lives there.
    pub fn value_at(&self, index: usize) -> Option<&T> {
        self.slot(index).map(|slot| &slot.value)
    }

    /// The object that lives in a slot now.
    pub fn at(&'static self, index: usize) -> Option<Ref<T>> {
        let Slot { state, value } = self.slot(index)?;
        let handle = state.load(Acquire) & IDENTITY | index as u64;
        let id = Id { handle, state };
        id.is(self.kind).then_some(Ref { id, value })
    }

    pub fn get(&'static self, handle: u64) -> Result<Ref<T>> {
        let found = self
            .at(index_of(handle))
            .filter(|it| it.id.handle == handle);
        found.ok_or_else(|| bad_handle(self.kind, handle))
    }

    /// Creates an object. `fill` overwrites what the slot's previous object left.
    pub fn insert(&'static self, fill: impl FnOnce(&T)) -> Result<Ref<T>> {
        let index = self.reserve()?;
        let chunks = || {
            (0..MAX_OBJECTS / CHUNK_SLOTS)
                .map(|_| Chunk::new())
                .collect()
        };
        let slots = || (0..CHUNK_SLOTS).map(|_| Slot::default()).collect();
        let chunk = self.chunks.get_or_init(chunks)[index / CHUNK_SLOTS].get_or_init(slots);
        let Slot { state, value } = &chunk[index % CHUNK_SLOTS];
        fill(value);
        let generation = (state.load(Relaxed) + (1 << GENERATION_SHIFT)) & GENERATION;
        let handle = self.kind.permanent(index) | generation;
        history::note_created(self.kind, handle);
        state.store(handle & IDENTITY, Release);
        let id = Id { handle, state };
        Ok(Ref { id, value })
    }

    fn reserve(&self) -> Result<usize> {
        let (name, mut list) = (self.kind.name(), self.free_list.lock());
        if let Some(index) = list.free.pop_front() {
            return Ok(index);
        }
        if list.used == MAX_OBJECTS {
            fail!(
                ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
                "the {name} table is full"
            );
        }
        list.used += 1;
        Ok(list.used - 1)
    }

    /// Destroys an object, and calls `clear` before its slot can be reused. While the object is
    /// retained, this calls `if_retained`, which either returns an error or has it tried again.
    pub fn remove(
        &self,
        id: Id,
        if_retained: impl Fn() -> Result,
        clear: impl FnOnce(&T),
    ) -> Result {
        let (unused, dead) = (id.handle & IDENTITY, id.handle & GENERATION);
        let try_remove = || id.state.compare_exchange(unused, dead, SeqCst, SeqCst);
        while try_remove().is_err() {
            id.check_live()?;
            if_retained()?;
        }
        history::note_destroyed(id.handle);
        self.value_at(id.index()).map(clear);
        self.free_list.lock().free.push_back(id.index());
        Ok(())
    }

    /// The objects that live now.
    pub fn live(&'static self) -> impl Iterator<Item = Ref<T>> {
        (0..self.free_list.lock().used).filter_map(|index| self.at(index))
    }

    pub fn live_count(&self) -> (ObjectKind, usize) {
        let list = self.free_list.lock();
        (self.kind, list.used - list.free.len())
    }
}

/// An object that is stored in its slot.
pub struct Ref<T: 'static> {
    pub id: Id,
    value: &'static T,
}

impl<T> Ref<T> {
    /// A reference to one field of the object.
    pub fn map<U>(self, field: impl FnOnce(&'static T) -> &'static U) -> Ref<U> {
        let (id, value) = (self.id, field(self.value));
        Ref { id, value }
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> Deref for Ref<T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.value
    }
}

/// The slot of an object that lives on the heap. Looking it up takes a lock, so objects that every
/// launch uses are stored in their slots instead.
pub type Boxed<T> = Mutex<Option<Arc<T>>>;

impl<T> Table<Boxed<T>> {
    pub fn add(&'static self, value: T) -> Result<Id> {
        Ok(self.insert(|slot| *slot.lock() = Some(Arc::new(value)))?.id)
    }

    pub fn share(&'static self, handle: u64) -> Result<Shared<T>> {
        let Ref { id, value } = self.get(handle)?;
        let value = value.lock().clone().ok_or_else(|| id.destroyed())?;
        Ok(Shared { id, value })
    }
}

/// An object from a [`Boxed`] slot.
pub struct Shared<T> {
    pub id: Id,
    value: Arc<T>,
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        let (id, value) = (self.id, self.value.clone());
        Self { id, value }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

/// Objects whose handles have the C type `*mut Raw`.
pub trait Object<Raw>: Default + 'static {
    fn table() -> &'static Table<Self>;
}

/// Declares the table for one C handle type.
macro_rules! table {
    ($name:ident: $stored:ty, $kind:ident, $raw:ident) => {
        pub static $name: $crate::handle::table::Table<$stored> =
            $crate::handle::table::Table::new($crate::diagnostic::kind::ObjectKind::$kind);

        impl $crate::handle::table::Object<::level_zero_sys::$raw> for $stored {
            fn table() -> &'static $crate::handle::table::Table<Self> {
                &$name
            }
        }
    };
}
pub(crate) use table;
