//! The memory that a handle points to.
//!
//! Invariant: a slot's value is initialised whenever its counts are not zero.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use crate::primitives::AtomicU64;

static DISPATCH: OnceLock<usize> = OnceLock::new();

/// Sets the first word of every handle. Call this before any object is created. Only the first
/// call has an effect.
pub fn set_dispatch_table(address: usize) {
    DISPATCH.get_or_init(|| address);
}

/// One internal reference, in the low half of [`Slot::counts`].
pub(crate) const INTERNAL: u64 = 1;
/// One external reference, in the high half.
pub(crate) const EXTERNAL: u64 = 1 << 32;

type Link<T> = Cell<Option<&'static Slot<T>>>;

#[repr(C, align(64))]
pub(crate) struct Slot<T: 'static> {
    /// Unified Runtime's loader reads the address of a dispatch table from a handle's first word.
    dispatch: usize,
    pub counts: AtomicU64,
    /// The number of objects that were destroyed in this slot. A weak reference compares it with
    /// the value that it saw, to tell its object from a later one.
    pub generation: AtomicU64,
    /// The next slot in a [`SlotQueue`].
    next: Link<T>,
    pub value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: `value` is written, and `next` is used, only while `counts` is zero, by the one thread that
// has the slot.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

impl<T> Slot<T> {
    pub fn empty() -> Self {
        Self {
            dispatch: DISPATCH.get().copied().unwrap_or(0),
            counts: AtomicU64::new(0),
            generation: AtomicU64::new(0),
            next: Cell::new(None),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }
}

/// A queue of empty slots, linked through the slots themselves so that it never allocates.
///
/// Invariant: a slot is in at most one queue, and only while it is empty.
pub(crate) struct SlotQueue<T: 'static> {
    oldest: Link<T>,
    /// This is stale while the queue is empty.
    newest: Link<T>,
    length: Cell<usize>,
}

impl<T> SlotQueue<T> {
    pub const fn new() -> Self {
        Self {
            oldest: Cell::new(None),
            newest: Cell::new(None),
            length: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    pub fn push(&self, slot: &'static Slot<T>) {
        let length = self.length.replace(self.len() + 1);
        match self.newest.replace(Some(slot)) {
            Some(previous) if length > 0 => previous.next.set(Some(slot)),
            _ => self.oldest.set(Some(slot)),
        }
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<&'static Slot<T>> {
        let slot = self.oldest.get()?;
        self.oldest.set(slot.next.take());
        self.length.set(self.len() - 1);
        Some(slot)
    }

    /// Moves up to `count` of the oldest slots of `other` here.
    pub fn take_from(&self, other: &Self, count: usize) {
        (0..count)
            .map_while(|_| other.pop())
            .for_each(|slot| self.push(slot));
    }
}
