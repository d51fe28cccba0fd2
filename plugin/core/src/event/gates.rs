//! Which events from outside a command stands behind, directly or through other commands.
//!
//! Such an event may stay unsignalled for any time, so an out-of-order queue puts a command behind
//! another only if it waits at all the same gates anyway.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Every event has a set, so sets must stay small.
const MOST_GATES: usize = 16;

/// One spell of an outside event being unsignalled. It names no handle, so it can outlive one.
#[derive(Default)]
pub(crate) struct Gate(AtomicBool);

impl Gate {
    pub fn open(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_open(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Held by a command that waits at a gate: when the command is over, the gate must have opened.
pub(crate) struct Opener(pub Arc<Gate>);

impl Drop for Opener {
    fn drop(&mut self) {
        self.0.open();
    }
}

/// A set of gates; almost always empty.
#[derive(Clone, Default)]
pub(crate) struct Gates(Option<Arc<Vec<Arc<Gate>>>>);

impl Gates {
    pub fn of(gate: Arc<Gate>) -> Self {
        Self(Some(Arc::new(vec![gate])))
    }

    fn closed(&self) -> impl Iterator<Item = &Arc<Gate>> {
        self.0
            .iter()
            .flat_map(|gates| gates.iter())
            .filter(|gate| !gate.is_open())
    }

    fn contains(&self, gate: &Arc<Gate>) -> bool {
        self.closed().any(|other| Arc::ptr_eq(gate, other))
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn all_open(&self) -> bool {
        self.is_none() || self.closed().next().is_none()
    }

    /// Whether every closed gate here is in `other` too.
    #[inline]
    pub fn within(&self, other: &Self) -> bool {
        self.0.is_none() || self.closed().all(|gate| other.contains(gate))
    }

    /// Adds `other`'s closed gates, and forgets all once all are open.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        if self.0.is_some() || other.0.is_some() {
            self.merge_some(other);
        }
    }

    /// Replaces a large set by one new gate, which the caller opens when its command is over.
    #[inline]
    pub fn collapse(&mut self) -> Option<Arc<Gate>> {
        self.0.as_ref().filter(|gates| gates.len() > MOST_GATES)?;
        let gate = Arc::<Gate>::default();
        *self = Self::of(gate.clone());
        Some(gate)
    }

    #[cold]
    fn merge_some(&mut self, other: &Self) {
        if !other.within(self) {
            let added = other.closed().filter(|gate| !self.contains(gate));
            self.0 = Some(Arc::new(self.closed().chain(added).cloned().collect()));
        } else if self.all_open() {
            self.0 = None;
        }
    }
}
