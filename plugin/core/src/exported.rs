//! The objects whose native handles callers have asked for. Level Zero says little about a handle
//! that comes back, but if it is one of these, we know the rest.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use zepi_handles::{Object, Ref, Weak};

pub(crate) struct Exported<T: Object>(Mutex<Known<T>>);

struct Known<T: Object> {
    by_native: BTreeMap<usize, Weak<T>>,
    /// The length at which dead objects are next swept out.
    sweep_at: usize,
}

impl<T: Object> Exported<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Known {
            by_native: BTreeMap::new(),
            sweep_at: 0,
        }))
    }

    /// Gives `native` back. A living object keeps its claim to a handle.
    pub fn note(&self, native: usize, object: &Ref<T>) -> usize {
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
