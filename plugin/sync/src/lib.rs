//! How threads agree on finished work. Nothing here calls a driver, so `loom` can check it.

mod completion;
mod lock;
mod retirement;

pub use completion::Completion;
pub use lock::{QuickGuard, QuickMutex};
pub use retirement::{Pending, Retirement, yield_until};

/// This crate's own tests run on loom's primitives.
mod primitives {
    #[cfg(not(test))]
    pub use std::{
        sync::atomic::AtomicUsize,
        sync::{Condvar, Mutex, MutexGuard},
        thread,
    };

    #[cfg(test)]
    pub use loom::{
        sync::atomic::AtomicUsize,
        sync::{Condvar, Mutex, MutexGuard},
        thread,
    };
}
