//! The memory that a handle points to.
//!
//! Invariant: a slot's value is initialised whenever its counts are not zero.

use std::cell::UnsafeCell;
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

#[repr(C, align(64))]
pub(crate) struct Slot<T> {
    /// Unified Runtime's loader reads the address of a dispatch table from a handle's first word.
    dispatch: usize,
    pub counts: AtomicU64,
    /// The number of objects that were destroyed in this slot. A weak reference compares it with
    /// the value that it saw, to tell its object from a later one.
    pub generation: AtomicU64,
    pub value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: `value` is written only while `counts` is zero, by the one thread that has the slot.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

impl<T> Slot<T> {
    pub fn empty() -> Self {
        Self {
            dispatch: DISPATCH.get().copied().unwrap_or(0),
            counts: AtomicU64::new(0),
            generation: AtomicU64::new(0),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }
}
