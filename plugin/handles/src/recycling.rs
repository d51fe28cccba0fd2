//! Which slot is used next.
//!
//! Each thread keeps the slots that it emptied in a queue, and takes the oldest only when
//! [`STALE_WINDOW`] younger ones stand behind it. So a steady thread shares nothing.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{MutexGuard, PoisonError};

use crate::Object;
use crate::slot::Slot;

/// A dead object's handle is refused until at least this many more of its type have died.
/// Under loom a slot is reused at once.
pub const STALE_WINDOW: usize = if cfg!(test) { 0 } else { 1024 };
/// How many slots move between a thread and the table at a time.
const BATCH: usize = if cfg!(test) { 1 } else { 64 };
/// With this many emptied slots, a thread passes some on.
const SURPLUS: usize = STALE_WINDOW + 16 * BATCH;

type Free<T> = &'static Slot<T>;

pub(crate) struct Shared<T: 'static> {
    never_used: &'static [Slot<T>],
    /// Past the window, from threads that destroy more than they create.
    aged: VecDeque<Free<T>>,
    /// Left by threads that ended, for new threads to carry on with.
    parked: Vec<Slots<T>>,
}

impl<T> Shared<T> {
    pub const fn new() -> Self {
        Self {
            never_used: &[],
            aged: VecDeque::new(),
            parked: Vec::new(),
        }
    }
}

fn shared<T: Object>() -> MutexGuard<'static, Shared<T>> {
    T::table()
        .shared
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
}

struct Slots<T: 'static> {
    ready: VecDeque<Free<T>>,
    /// Oldest first.
    emptied: VecDeque<Free<T>>,
}

impl<T: Object> Slots<T> {
    fn empty() -> Self {
        Self {
            ready: VecDeque::new(),
            emptied: VecDeque::new(),
        }
    }

    fn unpark() -> Self {
        shared::<T>().parked.pop().unwrap_or_else(Self::empty)
    }

    #[inline(always)]
    fn take_aged(&mut self) -> Option<Free<T>> {
        (self.emptied.len() > STALE_WINDOW).then(|| self.emptied.pop_front())?
    }

    fn take(&mut self) -> Free<T> {
        loop {
            match self.take_aged().or_else(|| self.ready.pop_front()) {
                Some(slot) => return slot,
                None => self.refill(),
            }
        }
    }

    #[cold]
    fn refill(&mut self) {
        let mut shared = shared::<T>();
        if !shared.aged.is_empty() {
            let count = shared.aged.len().min(BATCH);
            return self.ready.extend(shared.aged.drain(..count));
        }
        if shared.never_used.is_empty() {
            shared.never_used = T::table().grow();
        }
        let (batch, rest) = shared.never_used.split_at(BATCH);
        shared.never_used = rest;
        T::table().open(batch);
        self.ready.extend(batch);
    }

    #[inline]
    fn put(&mut self, slots: &[Free<T>]) {
        if self.emptied.len() + slots.len() > BATCH && self.emptied.capacity() < SURPLUS + BATCH {
            // The type is in steady use here, so the queue gets all its room now and never grows again.
            self.emptied.reserve(SURPLUS + BATCH - self.emptied.len());
        }
        self.emptied.extend(slots);
        if self.emptied.len() >= SURPLUS {
            shared::<T>().aged.extend(self.emptied.drain(..BATCH));
        }
    }
}

/// One thread's empty slots of one type.
pub struct LocalSlots<T: Object>(RefCell<Slots<T>>);

impl<T: Object> LocalSlots<T> {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(RefCell::new(Slots::unpark()))
    }
}

impl<T: Object> Drop for LocalSlots<T> {
    fn drop(&mut self) {
        let slots = self.0.replace(Slots::empty());
        shared::<T>().parked.push(slots);
    }
}

/// Calls also arrive after a thread's locals are gone; those borrow a parked set.
#[inline]
fn with_slots<T: Object, R>(action: impl Fn(&mut Slots<T>) -> R) -> R {
    let local = (!cfg!(test)).then(|| {
        T::local_slots()
            .try_with(|local| action(&mut local.0.borrow_mut()))
            .ok()
    });
    local
        .flatten()
        .unwrap_or_else(|| action(LocalSlots::new().0.get_mut()))
}

#[inline(always)]
pub(crate) fn take<T: Object>() -> Free<T> {
    #[inline(never)]
    fn take_any<T: Object>() -> Free<T> {
        with_slots(Slots::take)
    }
    if !cfg!(test)
        && let Ok(Some(slot)) = T::local_slots().try_with(
            #[inline(always)]
            |local| local.0.borrow_mut().take_aged(),
        )
    {
        return slot;
    }
    take_any()
}

/// At most [`BATCH`] at a time.
#[inline]
pub(crate) fn put<T: Object>(emptied: &[Free<T>]) {
    with_slots(|slots| slots.put(emptied));
}
