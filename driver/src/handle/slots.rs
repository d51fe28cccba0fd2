//! The slots in which the objects of one kind live.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use parking_lot::Mutex;

use super::{
    ARGUMENT_DEATHS, Boxed, GENERATION, GENERATION_SHIFT, IDENTITY, Id, KIND_SHIFT, Kind,
    MAX_OBJECTS, Ref, Shared, index_of,
};
use crate::check::origin;
use crate::error::{Result, failure};

const CHUNK_SLOTS: usize = 1024;
const CHUNKS: usize = MAX_OBJECTS / CHUNK_SLOTS;

/// Aligned so that two threads' objects share no cache line.
#[derive(Default)]
#[repr(align(64))]
struct Slot<T> {
    state: AtomicU64,
    value: T,
}

struct Vacancies {
    /// Slots that have been used at least once.
    made: usize,
    free: VecDeque<usize>,
}

/// All objects of one kind.
pub struct Table<T> {
    kind: Kind,
    /// Each is null, or a chunk that is never freed.
    chunks: [AtomicPtr<[Slot<T>; CHUNK_SLOTS]>; CHUNKS],
    vacancies: Mutex<Vacancies>,
}

impl<T: Sync> Table<T> {
    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            chunks: [const { AtomicPtr::new(std::ptr::null_mut()) }; CHUNKS],
            vacancies: Mutex::new(Vacancies {
                made: 0,
                free: VecDeque::new(),
            }),
        }
    }

    #[inline]
    fn slot(&self, index: usize) -> Option<&Slot<T>> {
        let chunk = self.chunks.get(index / CHUNK_SLOTS)?.load(Acquire);
        // SAFETY: a chunk is whole before it is published, and is never freed.
        Some(&unsafe { chunk.as_ref() }?[index % CHUNK_SLOTS])
    }

    /// What a slot has in it, whether or not an object lives there.
    pub fn contents(&self, index: usize) -> Option<&T> {
        self.slot(index).map(|slot| &slot.value)
    }

    /// The object that lives in a slot now.
    #[inline]
    pub fn at(&'static self, index: usize) -> Option<Ref<T>> {
        let Slot { state, value } = self.slot(index)?;
        let handle = state.load(Acquire) & IDENTITY | index as u64;
        (handle >> KIND_SHIFT != 0).then_some(Ref {
            id: Id { handle, state },
            value,
        })
    }

    #[inline(always)]
    pub fn find(&'static self, handle: u64) -> Option<Ref<T>> {
        let Slot { state, value } = self.slot(index_of(handle))?;
        let id = Id { handle, state };
        // A vacant slot's state has no kind, so a handle with none could match it. Every kind has
        // its top bit set.
        ((handle as i64) < 0 && id.is_live()).then_some(Ref { id, value })
    }

    #[inline]
    pub fn get(&'static self, handle: u64) -> Result<Ref<T>> {
        self.find(handle).ok_or_else(|| self.kind.reject(handle))
    }

    /// Makes an object. `fill` overwrites what the slot's last tenant left.
    pub fn insert(&'static self, fill: impl FnOnce(&T)) -> Result<Ref<T>>
    where
        T: Default,
    {
        let index = self.reserve()?;
        let Slot { state, value } = self.slot(index).expect("a reserved slot exists");
        fill(value);
        let generation = (state.load(Relaxed) + (1 << GENERATION_SHIFT)) & GENERATION;
        let handle = self.kind.permanent(index) | generation;
        let id = Id { handle, state };
        origin::note_created(self.kind, id);
        state.store(handle & IDENTITY, Release);
        Ok(Ref { id, value })
    }

    fn reserve(&self) -> Result<usize>
    where
        T: Default,
    {
        let mut vacancies = self.vacancies.lock();
        if let Some(index) = vacancies.free.pop_front() {
            return Ok(index);
        }
        if vacancies.made == MAX_OBJECTS {
            let name = self.kind.name();
            return Err(failure!(
                ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
                "the {name} table is full"
            ));
        }
        if vacancies.made.is_multiple_of(CHUNK_SLOTS) {
            let chunk: Box<[Slot<T>]> = (0..CHUNK_SLOTS).map(|_| Slot::default()).collect();
            self.chunks[vacancies.made / CHUNK_SLOTS].store(Box::into_raw(chunk).cast(), Release);
        }
        vacancies.made += 1;
        Ok(vacancies.made - 1)
    }

    /// Destroys an object unless a pending command uses it. `clear` runs before the slot is reused.
    pub fn remove(&self, id: Id, name: &dyn fmt::Display, clear: impl FnOnce(&T)) -> Result {
        let (unused, dead) = (id.handle & IDENTITY, id.handle & GENERATION);
        while id
            .state
            .compare_exchange(unused, dead, SeqCst, SeqCst)
            .is_err()
        {
            id.check_live()?;
            id.check_unused(name)?;
        }
        if matches!(
            self.kind,
            Kind::Memory
                | Kind::Import
                | Kind::Module
                | Kind::Image
                | Kind::Sampler
                | Kind::PhysicalMemory
                | Kind::Reservation
                | Kind::Mapping
        ) {
            ARGUMENT_DEATHS.fetch_add(1, SeqCst);
        }
        origin::note_destroyed(id);
        if let Some(value) = self.contents(id.index()) {
            clear(value);
        }
        self.vacancies.lock().free.push_back(id.index());
        Ok(())
    }

    /// The objects that live now.
    pub fn live(&'static self) -> impl Iterator<Item = Ref<T>> {
        (0..self.vacancies.lock().made).filter_map(|index| self.at(index))
    }

    /// The kind, and how many objects live.
    pub fn census(&self) -> (Kind, usize) {
        let vacancies = self.vacancies.lock();
        (self.kind, vacancies.made - vacancies.free.len())
    }
}

impl<T: Send + Sync> Table<Boxed<T>> {
    pub fn add(&'static self, value: T) -> Result<Id> {
        Ok(self.insert(|slot| slot.set(Some(Arc::new(value))))?.id)
    }

    pub fn share(&'static self, handle: u64) -> Result<Shared<T>> {
        let slot = self.get(handle)?;
        Ok(Shared {
            id: slot.id,
            value: slot.get(slot.id)?,
        })
    }

    pub fn delete(&self, id: Id) -> Result {
        self.remove(id, &id, |slot| slot.set(None))
    }
}
