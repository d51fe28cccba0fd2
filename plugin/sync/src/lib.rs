//! How threads agree on completed work. Nothing here calls a driver, so `loom` can check it.

mod completion;
mod retirement;

pub use completion::Completion;
pub use retirement::Retirement;

/// The crate's own tests replace these with loom's. The code that uses them is the same.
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
