//! Reference-counted objects whose addresses serve as C handles, and the synchronisation of their
//! release. Nothing here calls a driver, so `loom` can check all of it.
//!
//! An object lives in a slot of its type's [`Table`]. Slots are never unmapped, so any number can be
//! checked for being a live handle without a lock. An object has two reference counts. The internal
//! one counts the [`Ref`]s inside the plugin. The external one is what the retain and release entry
//! points change. The object is destroyed when both are zero.

mod completion;
mod object;
mod pending_releases;
mod recycling;
mod reference;
mod slot;
mod table;

pub use completion::Completion;
pub use object::Object;
pub use pending_releases::PendingReleases;
pub use recycling::LocalSlots;
pub use reference::{Borrowed, ObjectId, Ref, ReleaseError, RetainError, Weak};
pub use slot::set_dispatch_table;
pub use table::{STALE_WINDOW, Table};

/// The crate's own tests replace these with loom's. The code that uses them is the same.
mod primitives {
    #[cfg(not(test))]
    pub use std::{
        sync::atomic::{AtomicU64, AtomicUsize},
        sync::{Condvar, Mutex, MutexGuard},
        thread,
    };

    #[cfg(test)]
    pub use loom::{
        sync::atomic::{AtomicU64, AtomicUsize},
        sync::{Condvar, Mutex, MutexGuard},
        thread,
    };
}

#[cfg(test)]
mod model;
