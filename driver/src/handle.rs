//! Handles, and the tables of objects behind them.
//!
//! A handle is no address. It packs a kind, a slot and the slot's generation, so a stale, foreign
//! or wrong-type one is told apart without touching freed memory. Slots are never freed, and
//! finding one takes no lock.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use parking_lot::Mutex;

use crate::error::{Error, Result, failure, misuse, require};
use crate::schedule;

/// The top byte of a handle. No user address has one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Driver = 0xE0,
    Device,
    MemoryModule,
    Context,
    Queue,
    List,
    Fence,
    EventPool,
    Event,
    Module,
    BuildLog,
    Kernel,
    Memory,
    Image,
    Sampler,
    Import,
    Stream,
}

/// In the order of the variants.
const KIND_NAMES: [&str; 17] = [
    "driver",
    "device",
    "memory module",
    "context",
    "queue",
    "list",
    "fence",
    "event pool",
    "event",
    "module",
    "build log",
    "kernel",
    "memory",
    "image",
    "sampler",
    "imported memory",
    "stream",
];

pub const INDEX_BITS: u32 = 22;
const CHUNK_SLOTS: usize = 1024;
const CHUNKS: usize = (1 << INDEX_BITS) / CHUNK_SLOTS;
const GENERATION_SHIFT: u32 = 32;
const KIND_SHIFT: u32 = 56;
/// The bits of a handle that its slot's state repeats while the object lives.
const IDENTITY: u64 = !0 << GENERATION_SHIFT;
const GENERATION: u64 = IDENTITY & !(!0 << KIND_SHIFT);

impl Kind {
    pub fn name(self) -> &'static str {
        KIND_NAMES[self as usize - Self::Driver as usize]
    }

    fn name_in(handle: u64) -> Option<&'static str> {
        let position = ((handle >> KIND_SHIFT) as usize).checked_sub(Self::Driver as usize)?;
        KIND_NAMES.get(position).copied()
    }

    /// The handle of an object that lives as long as the driver.
    pub fn permanent(self, index: usize) -> u64 {
        (self as u64) << KIND_SHIFT | index as u64
    }

    /// The inverse of [`Kind::permanent`], among `count` objects.
    pub fn position(self, handle: u64, count: usize) -> Result<usize> {
        let index = index_of(handle);
        if index < count && self.permanent(index) == handle {
            Ok(index)
        } else {
            Err(self.reject(handle))
        }
    }

    /// Says what is wrong with a handle that names no live object of this kind.
    #[cold]
    pub fn reject(self, handle: u64) -> Error {
        let wanted = self.name();
        let problem = match Self::name_in(handle) {
            _ if handle == 0 => {
                return misuse!(
                    ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
                    "the {wanted} handle is null"
                );
            }
            Some(found) if found == wanted => "is stale: its object was destroyed".to_owned(),
            Some(found) => format!("has the wrong type: {found}"),
            None => "is no handle of this driver".to_owned(),
        };
        misuse!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the {wanted} handle {handle:#x} {problem}"
        )
    }
}

static ARGUMENT_DEATHS: AtomicU64 = AtomicU64::new(0);

/// Changes whenever an object is destroyed that a kernel argument could refer to.
#[inline]
pub fn argument_epoch() -> u64 {
    ARGUMENT_DEATHS.load(SeqCst)
}

fn index_of(handle: u64) -> usize {
    (handle & !IDENTITY) as usize
}

/// Names one object of any kind, which may have been destroyed since.
#[derive(Clone, Copy)]
pub struct Id {
    handle: u64,
    /// The slot's state. While the object lives: the handle's identity, over the number of
    /// [`Hold`]s. Afterwards: its generation alone.
    state: &'static AtomicU64,
}

impl Id {
    pub fn handle(self) -> u64 {
        self.handle
    }

    pub fn index(self) -> usize {
        index_of(self.handle)
    }

    fn owns(self, state: u64) -> bool {
        (state ^ self.handle) & IDENTITY == 0
    }

    pub fn is_live(self) -> bool {
        self.owns(self.state.load(Acquire))
    }

    pub fn check_live(self) -> Result {
        if self.is_live() {
            Ok(())
        } else {
            Err(self.gone())
        }
    }

    #[cold]
    pub fn gone(self) -> Error {
        misuse!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{self} is needed, but was destroyed"
        )
    }

    /// Keeps the object from being destroyed, for a pending command.
    pub fn hold(self) -> Result<Hold> {
        self.state
            .fetch_update(SeqCst, SeqCst, |state| {
                self.owns(state).then_some(state + 1)
            })
            .map(|_| Hold(self.state))
            .map_err(|_| self.gone())
    }

    pub fn is_held(self) -> bool {
        self.state.load(SeqCst) & !IDENTITY != 0
    }

    /// Refuses an object that a pending command uses. `name` is for the message.
    #[inline]
    pub fn check_unused(self, name: &dyn fmt::Display) -> Result {
        if self.is_held() {
            // The caller may have seen a completion whose holds are still being let go.
            schedule::settle();
            require!(
                !self.is_held(),
                ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
                "{name} is in use by a pending command"
            );
        }
        Ok(())
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} {:#x}",
            Kind::name_in(self.handle).unwrap_or_default(),
            self.handle
        )
    }
}

/// One pending command's use of one object.
pub struct Hold(&'static AtomicU64);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

/// An object that lives in its slot. Should it be destroyed meanwhile, the slot is still there.
pub struct Ref<T: 'static> {
    pub id: Id,
    value: &'static T,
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

/// The slot of an object that is off the launch path, and so can live on the heap.
pub struct Boxed<T>(Mutex<Option<Arc<T>>>);

impl<T> Default for Boxed<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Boxed<T> {
    pub fn get(&self, id: Id) -> Result<Arc<T>> {
        self.0.lock().clone().ok_or_else(|| id.gone())
    }

    pub fn set(&self, value: Option<Arc<T>>) {
        let _dropped_unlocked = std::mem::replace(&mut *self.0.lock(), value);
    }
}

/// An object from a [`Boxed`] slot.
pub struct Shared<T> {
    pub id: Id,
    pub value: Arc<T>,
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self {
            id: self.id,
            value: self.value.clone(),
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

/// Objects that C knows by a `*mut Raw`.
pub trait Object<Raw>: Sized + Sync + 'static {
    fn table() -> &'static Table<Self>;
}

/// Declares the table for one C handle type.
macro_rules! table {
    ($name:ident: $stored:ty, $kind:ident, $raw:ident) => {
        pub static $name: $crate::handle::Table<$stored> =
            $crate::handle::Table::new($crate::handle::Kind::$kind);

        impl $crate::handle::Object<::level_zero_sys::$raw> for $stored {
            fn table() -> &'static $crate::handle::Table<Self> {
                &$name
            }
        }
    };
}
pub(crate) use table;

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

    #[inline]
    pub fn get(&'static self, handle: u64) -> Result<Ref<T>> {
        if let Some(Slot { state, value }) = self.slot(index_of(handle)) {
            let id = Id { handle, state };
            // A vacant slot's state has no kind, so a handle with none could match it.
            if handle >> KIND_SHIFT != 0 && id.is_live() {
                return Ok(Ref { id, value });
            }
        }
        Err(self.kind.reject(handle))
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
        state.store(handle & IDENTITY, Release);
        Ok(Ref {
            id: Id { handle, state },
            value,
        })
    }

    fn reserve(&self) -> Result<usize>
    where
        T: Default,
    {
        let mut vacancies = self.vacancies.lock();
        if let Some(index) = vacancies.free.pop_front() {
            return Ok(index);
        }
        if vacancies.made == 1 << INDEX_BITS {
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
            Kind::Memory | Kind::Import | Kind::Module | Kind::Image | Kind::Sampler
        ) {
            ARGUMENT_DEATHS.fetch_add(1, SeqCst);
        }
        if let Some(value) = self.contents(id.index()) {
            clear(value);
        }
        self.vacancies.lock().free.push_back(id.index());
        Ok(())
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
