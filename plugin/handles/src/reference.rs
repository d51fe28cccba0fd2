//! Strong, weak and borrowed references to objects, and the external count behind their handles.
//!
//! Invariant: a slot's counts never rise again from zero, until the slot gets a new object.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::object::Object;
use crate::recycling::LocalSlots;
use crate::slot::{EXTERNAL, INTERNAL, Slot};

/// Each count stops here, well before it would overflow its half of the word.
const MOST: u64 = 1 << 31;

/// An internal reference to an object, like an `Arc`.
pub struct Ref<T: Object>(&'static Slot<T>);

/// Finds an object again if it is still alive. It does not keep the object alive.
pub struct Weak<T: Object> {
    slot: &'static Slot<T>,
    generation: u64,
}

/// A [`Weak`] without its type, for a module that cannot name the type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct ObjectId {
    handle: usize,
    generation: u64,
}

/// An object that an entry point uses for the length of its call. The caller's external reference
/// keeps it alive.
pub struct Borrowed<T: Object>(ManuallyDrop<Ref<T>>);

#[derive(Debug, PartialEq, Eq)]
pub enum RetainError {
    NoSuchObject,
    TooManyReferences,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ReleaseError {
    NoSuchObject,
    /// The object lives on inside the plugin, but its external count is zero.
    OverReleased,
}

/// Calls also arrive after a thread's local variables are gone. Those use another set of slots.
#[inline(always)]
fn with_slots<T: Object, R>(action: impl Fn(&LocalSlots<T>) -> R + Copy) -> R {
    #[cold]
    fn while_ending<T: Object, R>(action: impl Fn(&LocalSlots<T>) -> R) -> R {
        action(&LocalSlots::new(T::table()))
    }
    T::with_local_slots(action).unwrap_or_else(|| while_ending(action))
}

impl<T: Object> Ref<T> {
    #[inline]
    pub fn new(value: T) -> Self {
        Self(Self::fill(|| value, INTERNAL))
    }

    /// Returns two references to a new object, which saves the atomic operation of a clone.
    #[inline(always)]
    pub fn new_pair(value: impl FnOnce() -> T) -> (Self, Self) {
        let slot = Self::fill(value, 2 * INTERNAL);
        (Self(slot), Self(slot))
    }

    /// The value is made after its slot is found, so that it is written in place.
    #[inline(always)]
    fn fill(value: impl FnOnce() -> T, counts: u64) -> &'static Slot<T> {
        let slot = with_slots(
            #[inline(always)]
            |slots| slots.take(),
        );
        // SAFETY: an empty slot has one user, and nobody reads it while its counts are zero.
        unsafe { (*slot.value.get()).write(value()) };
        slot.counts.store(counts, Release);
        slot
    }

    /// Returns all objects of this type that are alive.
    pub fn all() -> impl Iterator<Item = Self> {
        T::table().used_slots().filter_map(Self::acquire)
    }

    #[inline]
    fn acquire(slot: &'static Slot<T>) -> Option<Self> {
        let alive = slot.counts.fetch_update(Acquire, Relaxed, |counts| {
            (counts != 0).then_some(counts + INTERNAL)
        });
        alive.is_ok().then(|| Self(slot))
    }

    /// Returns the live object of this type at `handle`, which may be any number.
    #[inline]
    pub fn from_handle(handle: usize) -> Option<Self> {
        Self::acquire(T::table().slot_at(handle)?)
    }

    /// Returns the handle, and changes no count.
    #[inline]
    pub fn handle(&self) -> usize {
        std::ptr::from_ref(self.0).expose_provenance()
    }

    /// Turns this internal reference into an external one, and returns the handle.
    #[inline]
    pub fn into_handle(self) -> usize {
        self.0.counts.fetch_add(EXTERNAL - INTERNAL, Release);
        ManuallyDrop::new(self).handle()
    }

    /// Adds an external reference, one that the API's caller owns, to the object at `handle`.
    #[inline(always)]
    pub fn retain(handle: usize) -> Result<(), RetainError> {
        let slot = (T::table().slot_at(handle)).ok_or(RetainError::NoSuchObject)?;
        let add = |counts| {
            (1..MOST * EXTERNAL)
                .contains(&counts)
                .then(|| counts + EXTERNAL)
        };
        match slot.counts.fetch_update(Acquire, Relaxed, add) {
            Ok(_) => Ok(()),
            Err(0) => Err(RetainError::NoSuchObject),
            Err(_) => Err(RetainError::TooManyReferences),
        }
    }

    /// Removes one external reference from the object at `handle`. The last one is turned into the
    /// internal reference that is returned, so the object outlives whatever its last release does.
    #[inline(always)]
    pub fn release(handle: usize) -> Result<Option<Self>, ReleaseError> {
        let slot = (T::table().slot_at(handle)).ok_or(ReleaseError::NoSuchObject)?;
        let mut counts = slot.counts.load(Relaxed);
        loop {
            let (is_last, rest) = match counts / EXTERNAL {
                2.. => (false, counts - EXTERNAL),
                1 => (true, counts - EXTERNAL + INTERNAL),
                0 if counts == 0 => return Err(ReleaseError::NoSuchObject),
                0 => return Err(ReleaseError::OverReleased),
            };
            match (slot.counts).compare_exchange_weak(counts, rest, AcqRel, Relaxed) {
                Ok(_) => return Ok(is_last.then(|| Self(slot))),
                Err(changed) => counts = changed,
            }
        }
    }

    /// The count that the retain and release entry points change.
    #[inline]
    pub fn external_count(&self) -> u32 {
        (self.0.counts.load(Acquire) / EXTERNAL) as u32
    }

    /// Whether anything but this reference keeps the object alive.
    pub fn is_shared(&self) -> bool {
        self.0.counts.load(Acquire) != INTERNAL
    }

    #[inline]
    pub fn downgrade(&self) -> Weak<T> {
        Weak {
            slot: self.0,
            generation: self.0.generation.load(Relaxed),
        }
    }

    #[inline]
    pub fn id(&self) -> ObjectId {
        ObjectId {
            handle: self.handle(),
            generation: self.0.generation.load(Relaxed),
        }
    }

    /// Returns the object with that id, if it has this type and is still alive.
    #[inline]
    pub fn from_id(ObjectId { handle, generation }: ObjectId) -> Option<Self> {
        let slot = T::table().slot_at(handle)?;
        Weak { slot, generation }.upgrade()
    }

    #[inline(never)]
    fn destroy(slot: &'static Slot<T>) {
        (slot.generation).store(slot.generation.load(Relaxed) + 1, Relaxed);
        // SAFETY: the counts are zero and nothing raises them from there, so this is the last use.
        unsafe { (*slot.value.get()).assume_init_drop() };
        with_slots(
            #[inline(always)]
            move |slots| slots.put(slot),
        );
    }
}

impl<T: Object> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: our reference keeps the value in place.
        unsafe { (*self.0.value.get()).assume_init_ref() }
    }
}

impl<T: Object> Clone for Ref<T> {
    #[inline]
    fn clone(&self) -> Self {
        if self.0.counts.fetch_add(INTERNAL, Relaxed) & MOST != 0 {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl<T: Object> Drop for Ref<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.counts.fetch_sub(INTERNAL, AcqRel) == INTERNAL {
            Self::destroy(self.0);
        }
    }
}

impl<T: Object> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.handle() == other.handle()
    }
}

impl<T: Object> Weak<T> {
    #[inline]
    pub fn upgrade(&self) -> Option<Ref<T>> {
        // Without the first check, this thread could get the last reference to a later object.
        self.is_alive()
            .then(|| Ref::acquire(self.slot))
            .flatten()
            .filter(|_| self.is_alive())
    }

    /// False from the moment that the object's destructor begins.
    #[inline]
    pub fn is_alive(&self) -> bool {
        self.slot.generation.load(Relaxed) == self.generation
    }

    #[inline]
    pub fn is(&self, object: &Ref<T>) -> bool {
        *self == object.downgrade()
    }
}

impl<T: Object> Clone for Weak<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Object> Copy for Weak<T> {}

impl<T: Object> PartialEq for Weak<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.slot, other.slot) && self.generation == other.generation
    }
}

impl<T: Object> Borrowed<T> {
    /// Returns the object at `handle`, if it has an external reference. This changes no count.
    ///
    /// # Safety
    /// No other thread releases the last external reference while this lives.
    #[inline(always)]
    pub unsafe fn from_handle(handle: usize) -> Option<Self> {
        let slot = T::table().slot_at(handle)?;
        (slot.counts.load(Acquire) >= EXTERNAL).then(|| Self(ManuallyDrop::new(Ref(slot))))
    }
}

impl<T: Object> Deref for Borrowed<T> {
    type Target = Ref<T>;

    #[inline]
    fn deref(&self) -> &Ref<T> {
        &self.0
    }
}
