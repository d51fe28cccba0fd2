//! The memory that a handle points to.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
#[cfg(not(test))]
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

#[cfg(test)]
use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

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
pub struct Slot<T> {
    /// Unified Runtime's loader reads a dispatch table from a handle's first word.
    dispatch: AtomicUsize,
    /// Zero exactly when `value` holds nothing, or is being made or dropped.
    pub(crate) counts: AtomicU64,
    /// How many objects have died here, which lets a [`crate::Weak`] know its own.
    pub(crate) generation: AtomicU64,
    /// Whether [`crate::Object::released`] is to run.
    pub(crate) hooked: AtomicBool,
    pub(crate) value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: `value` is written only while `counts` is zero, by the one thread that has the slot.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

/// All zeros, so that a static array of them takes no memory until it is used.
macro_rules! empty {
    () => {
        Slot {
            dispatch: AtomicUsize::new(0),
            counts: AtomicU64::new(0),
            generation: AtomicU64::new(0),
            hooked: AtomicBool::new(false),
            value: UnsafeCell::new(MaybeUninit::zeroed()),
        }
    };
}

impl<T> Slot<T> {
    /// How many make a table's first chunk: a megabyte. Under loom there is none.
    pub const FIRST: usize = if cfg!(test) {
        0
    } else {
        ((1 << 20) / size_of::<Self>()).next_multiple_of(64)
    };

    #[cfg(not(test))]
    pub const fn empty() -> Self {
        empty!()
    }

    #[cfg(test)]
    pub fn empty() -> Self {
        empty!()
    }

    /// Before its first use.
    pub(crate) fn open(&self) {
        let table = DISPATCH.get().copied().unwrap_or(0);
        self.dispatch
            .store(table, std::sync::atomic::Ordering::Relaxed);
    }
}
