//! Lists that live for one command, and cost no allocation in a steady stream.
//!
//! Their room is kept by the thread. Inline room would be copied on every move, and have a limit.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

use zepi_handles::Ref;
use zepi_loader::WaitHandle;

use crate::hold::Hold;
use crate::{Access, Event, Memory};

/// A thread keeps at most this many lists of a kind, of at most this capacity.
const SPARES: usize = 4;
const LONGEST: usize = 4096;

pub trait Item: Sized + 'static {
    fn spares() -> &'static LocalKey<RefCell<Vec<Vec<Self>>>>;
}

macro_rules! items {
    ($($type:ty),*) => {$(
        impl Item for $type {
            fn spares() -> &'static LocalKey<RefCell<Vec<Vec<Self>>>> {
                thread_local!(static LISTS: RefCell<Vec<Vec<$type>>> = const { RefCell::new(Vec::new()) });
                &LISTS
            }
        }
    )*};
}

items!(Hold, Ref<Event>, WaitHandle, (Ref<Memory>, Access));

/// The vector is dropped only by `give_back`, so an unused list costs one comparison.
pub struct Scratch<T: Item>(ManuallyDrop<Vec<T>>);

impl<T: Item> Scratch<T> {
    pub const fn new() -> Self {
        Self(ManuallyDrop::new(Vec::new()))
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.0.capacity() == 0 {
            self.make_room();
        }
        self.0.push(item);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    pub fn swap_remove(&mut self, index: usize) -> T {
        self.0.swap_remove(index)
    }

    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.0.retain(keep);
    }

    #[inline(never)]
    fn make_room(&mut self) {
        let spare = T::spares().try_with(|spares| spares.borrow_mut().pop());
        *self.0 = spare
            .ok()
            .flatten()
            .unwrap_or_else(|| Vec::with_capacity(64));
    }

    #[inline(never)]
    fn give_back(&mut self) {
        let mut list = std::mem::take(&mut *self.0);
        list.clear();
        _ = T::spares().try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if spares.len() < SPARES && list.capacity() <= LONGEST {
                spares.push(list);
            }
        });
    }
}

impl<T: Item> Drop for Scratch<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.capacity() != 0 {
            self.give_back();
        }
    }
}

impl<T: Item> Default for Scratch<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Item> Deref for Scratch<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Item> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Item> Extend<T> for Scratch<T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl<T: Item> FromIterator<T> for Scratch<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::new();
        list.extend(items);
        list
    }
}
