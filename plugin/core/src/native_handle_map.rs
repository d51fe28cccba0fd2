//! Maps the native handles that callers have asked for back to our objects.
//!
//! Level Zero says little about a handle that a caller imports. If we exported it, we know the rest.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use zepi_handles::{Object, Ref, Weak};

pub(crate) struct NativeHandleMap<T: Object>(Mutex<Known<T>>);

struct Known<T: Object> {
    by_native: BTreeMap<usize, Weak<T>>,
    /// The length at which the entries of destroyed objects are next removed.
    sweep_at: usize,
}

impl<T: Object> NativeHandleMap<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Known {
            by_native: BTreeMap::new(),
            sweep_at: 0,
        }))
    }

    /// Returns `native`. If a live object has that handle already, it stays in the map.
    pub fn insert(&self, native: usize, object: &Ref<T>) -> usize {
        let mut known = self.0.lock();
        if known.by_native.len() >= known.sweep_at {
            known.by_native.retain(|_, object| object.is_alive());
            known.sweep_at = 2 * known.by_native.len() + 16;
        }
        let entry = known.by_native.entry(native).or_insert(object.downgrade());
        if !entry.is_alive() {
            *entry = object.downgrade();
        }
        native
    }

    pub fn find(&self, native: usize) -> Option<Ref<T>> {
        let found = self.0.lock().by_native.get(&native).copied();
        found?.upgrade()
    }
}
