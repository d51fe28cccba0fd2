//! The memory that a handle points to.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
#[cfg(not(test))]
use std::sync::atomic::{AtomicBool, AtomicU64};

#[cfg(test)]
use loom::sync::atomic::{AtomicBool, AtomicU64};

static DISPATCH: std::sync::OnceLock<usize> = std::sync::OnceLock::new();

/// Sets the first word of every handle. Only the first call counts, and it comes before any object.
pub fn set_dispatch_table(address: usize) {
    DISPATCH.get_or_init(|| address);
}

/// One hold, in the low half of [`Slot::counts`].
pub(crate) const HOLD: u64 = 1;
/// One caller, in the high half.
pub(crate) const CALLER: u64 = 1 << 32;

#[repr(C, align(64))]
pub(crate) struct Slot<T> {
    /// Unified Runtime's loader reads a dispatch table from a handle's first word.
    dispatch: usize,
    /// Zero exactly when `value` holds nothing, or is being made or dropped.
    pub counts: AtomicU64,
    /// How many objects have died here, which lets a [`crate::Weak`] know its own.
    pub generation: AtomicU64,
    /// Whether [`crate::Object::released`] is to run.
    pub hooked: AtomicBool,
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
            hooked: AtomicBool::new(false),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }
}
