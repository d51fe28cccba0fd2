//! The lock of a command list or a kernel, which the specification lets only one thread use at a
//! time.
//!
//! No call waits for this lock. A call that finds it taken has found a race in the application, and
//! reports that.

use parking_lot::{
    MappedRwLockReadGuard, MappedRwLockWriteGuard, RwLock, RwLockReadGuard, RwLockWriteGuard,
};

use super::id::Id;
use crate::diagnostic::error::{Error, Result, violation};

pub type ReadGuard<'a, T> = MappedRwLockReadGuard<'a, T>;
pub type WriteGuard<'a, T> = MappedRwLockWriteGuard<'a, T>;

/// The value is `None` while the slot has no object. Each method takes the object's id for its
/// error.
pub struct TryLock<T>(RwLock<Option<T>>);

impl<T> Default for TryLock<T> {
    fn default() -> Self {
        Self(RwLock::new(None))
    }
}

impl<T> TryLock<T> {
    /// Stores the state of a new object.
    pub fn fill(&self, value: T) {
        *self.0.write() = Some(value);
    }

    pub fn read(&self, id: Id) -> Result<ReadGuard<'_, T>> {
        let guard = self.0.try_read().ok_or_else(|| contended(id))?;
        RwLockReadGuard::try_map(guard, Option::as_ref).map_err(|_| id.destroyed())
    }

    pub fn write(&self, id: Id) -> Result<WriteGuard<'_, T>> {
        RwLockWriteGuard::try_map(self.write_slot(id)?, Option::as_mut).map_err(|_| id.destroyed())
    }

    /// Like [`TryLock::write`], but lets the caller drop the value.
    pub fn write_slot(&self, id: Id) -> Result<RwLockWriteGuard<'_, Option<T>>> {
        self.0.try_write().ok_or_else(|| contended(id))
    }
}

#[cold]
fn contended(id: Id) -> Error {
    violation!(Threads, "two threads are in {id} at once")
}
