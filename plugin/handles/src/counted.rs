//! References to objects, and the handles that callers get.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::slot::{CALLER, HOLD, Slot};
use crate::{Object, recycling};

/// Counts stop well short of spilling out of their halves of the word.
const MOST: u64 = 1 << 31;

/// A hold on an object, like an `Arc`.
pub struct Ref<T: Object>(&'static Slot<T>);

/// Finds an object again if it still lives, and holds nothing.
pub struct Weak<T: Object> {
    slot: &'static Slot<T>,
    generation: u64,
}

/// A [`Weak`] without its type, for a module that cannot name the type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct ObjectId {
    handle: usize,
    generation: u64,
}

/// An object for the length of one call, kept alive by the caller's own count where it has one.
pub struct Lent<T: Object> {
    object: ManuallyDrop<Ref<T>>,
    held: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ReleaseError {
    NoSuchObject,
    /// The object lives on inside the plugin, but no caller has a count left.
    OverReleased,
}

impl<T: Object> Ref<T> {
    #[inline]
    pub fn new(value: T) -> Self {
        Self(Self::fill(|| value, HOLD, true))
    }

    /// Two holds on a new object, for which [`Object::released`] is not run.
    #[inline(always)]
    pub fn new_pair(value: impl FnOnce() -> T) -> (Self, Self) {
        let slot = Self::fill(value, 2 * HOLD, false);
        (Self(slot), Self(slot))
    }

    /// The value is made after its slot is found, so that it is written in place.
    #[inline(always)]
    fn fill(value: impl FnOnce() -> T, counts: u64, hooked: bool) -> &'static Slot<T> {
        let slot = recycling::take::<T>();
        // SAFETY: an empty slot has one user, and nobody reads it while its counts are zero.
        unsafe { (*slot.value.get()).write(value()) };
        slot.hooked.store(hooked, Relaxed);
        slot.counts.store(counts, Release);
        slot
    }

    #[inline]
    pub(crate) fn acquire(slot: &'static Slot<T>) -> Option<Self> {
        let alive = slot.counts.fetch_update(Acquire, Relaxed, |counts| {
            (counts != 0).then_some(counts + HOLD)
        });
        alive.is_ok().then(|| Self(slot))
    }

    /// The live object of this type at `handle`, which may be any number.
    #[inline]
    pub fn from_handle(handle: usize) -> Option<Self> {
        Self::acquire(T::table().slot_at(handle)?)
    }

    /// The handle, for a query's answer: no count changes.
    #[inline]
    pub fn handle(&self) -> usize {
        std::ptr::from_ref(self.0) as usize
    }

    /// Turns the hold on a new object into its first caller's count.
    #[inline]
    pub fn into_handle(self) -> usize {
        self.0.counts.fetch_add(CALLER - HOLD, Release);
        ManuallyDrop::new(self).handle()
    }

    /// Adds a caller. Gives `false`, and changes nothing, if there are too many.
    #[must_use]
    #[inline(always)]
    pub fn retain(&self) -> bool {
        let add = |counts| (counts != 0 && counts / CALLER < MOST).then(|| counts + CALLER);
        self.0.counts.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// Takes one caller away from the object at `handle`.
    #[inline]
    pub fn release(handle: usize) -> Result<(), ReleaseError> {
        let slot = T::table()
            .slot_at(handle)
            .ok_or(ReleaseError::NoSuchObject)?;
        let mut hooked = false;
        let before = slot.counts.fetch_update(AcqRel, Acquire, |counts| {
            let rest = counts.checked_sub(CALLER)?;
            hooked = rest < CALLER && slot.hooked.load(Relaxed);
            // The caller's count then becomes a hold, so that the object outlives its `released`.
            Some(rest + u64::from(hooked) * HOLD)
        });
        match before {
            Ok(_) if hooked => Self::run_hook(Self(slot)),
            Ok(CALLER) => ManuallyDrop::new(Self(slot)).destroy(),
            Ok(_) => {}
            Err(0) => return Err(ReleaseError::NoSuchObject),
            Err(_) => return Err(ReleaseError::OverReleased),
        }
        Ok(())
    }

    #[inline(never)]
    fn run_hook(self) {
        T::released(&self);
    }

    /// The count that retain and release change.
    #[inline]
    pub fn callers(&self) -> u32 {
        (self.0.counts.load(Acquire) / CALLER) as u32
    }

    /// Whether anything but this reference keeps the object alive.
    pub fn is_shared(&self) -> bool {
        self.0.counts.load(Acquire) != HOLD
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
    fn destroy(&mut self) {
        (self.0.generation).store(self.0.generation.load(Relaxed) + 1, Relaxed);
        // SAFETY: the counts are zero and nothing raises them from there, so this is the last use.
        unsafe { (*self.0.value.get()).assume_init_drop() };
        recycling::put(&[self.0]);
    }
}

impl<T: Object> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: our hold keeps the value in place.
        unsafe { (*self.0.value.get()).assume_init_ref() }
    }
}

impl<T: Object> Clone for Ref<T> {
    #[inline]
    fn clone(&self) -> Self {
        if self.0.counts.fetch_add(HOLD, Relaxed) % CALLER > MOST {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl<T: Object> Drop for Ref<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.counts.fetch_sub(HOLD, AcqRel) == HOLD {
            self.destroy();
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
        // Asking first too avoids holding, and perhaps dropping, the slot's next tenant.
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

impl<T: Object> Lent<T> {
    /// Like [`Ref::from_handle`], but with no atomic change if a caller counts the object.
    ///
    /// # Safety
    /// No other thread releases the last caller's count while this lives.
    #[inline(always)]
    pub unsafe fn from_handle(handle: usize) -> Option<Self> {
        let slot = T::table().slot_at(handle)?;
        let held = slot.counts.load(Acquire) < CALLER;
        let object = if held { Ref::acquire(slot)? } else { Ref(slot) };
        Some(Self {
            object: ManuallyDrop::new(object),
            held,
        })
    }
}

impl<T: Object> Deref for Lent<T> {
    type Target = Ref<T>;

    #[inline]
    fn deref(&self) -> &Ref<T> {
        &self.object
    }
}

impl<T: Object> Drop for Lent<T> {
    #[inline]
    fn drop(&mut self) {
        if self.held {
            // SAFETY: the hold is ours, and is not used again.
            unsafe { ManuallyDrop::drop(&mut self.object) };
        }
    }
}
