//! A vector whose memory each thread reuses, for the lists that a command carries.
//!
//! It is one word, and null until something is added. So a command that needs no list pays only a
//! test for null, and once a thread has spare vectors, a list of any length allocates nothing.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

/// A thread keeps at most this many spare vectors of one type.
const MOST_SPARES: usize = 1024;
/// A vector that has room for more items than this is not kept.
const LARGEST_SPARE: usize = 64;

#[allow(clippy::vec_box, reason = "a command then moves one word")]
pub type Spares<T> = RefCell<Vec<Box<Vec<T>>>>;

/// A type of item, for which each thread has spare vectors.
pub trait Item: Sized + 'static {
    const EMPTY: &'static Vec<Self> = &Vec::new();

    fn spares() -> &'static LocalKey<Spares<Self>>;
}

macro_rules! reused_vec_item {
    ($type:ty) => {
        impl $crate::reused_vec::Item for $type {
            #[inline(always)]
            fn spares() -> &'static std::thread::LocalKey<$crate::reused_vec::Spares<Self>> {
                use $crate::reused_vec::Spares;
                thread_local!(static SPARES: Spares<$type> = const { Spares::new(Vec::new()) });
                &SPARES
            }
        }
    };
}

#[allow(clippy::box_collection, reason = "a command then moves one word")]
pub struct ReusedVec<T: Item>(Option<Box<Vec<T>>>);

impl<T: Item> ReusedVec<T> {
    #[inline(always)]
    pub const fn new() -> Self {
        Self(None)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|items| items.is_empty())
    }
}

impl<T: Item> Default for ReusedVec<T> {
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Item> Deref for ReusedVec<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        self.0.as_deref().unwrap_or(T::EMPTY)
    }
}

impl<T: Item> DerefMut for ReusedVec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        self.0.get_or_insert_with(|| {
            let spare = T::spares().try_with(|spares| spares.borrow_mut().pop());
            spare.ok().flatten().unwrap_or_default()
        })
    }
}

impl<T: Item> FromIterator<T> for ReusedVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut this = Self::new();
        items.into_iter().for_each(|item| this.push(item));
        this
    }
}

impl<T: Item + Clone> Clone for ReusedVec<T> {
    fn clone(&self) -> Self {
        self.iter().cloned().collect()
    }
}

impl<T: Item> Drop for ReusedVec<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        #[allow(clippy::box_collection)]
        fn keep<T: Item>(mut items: Box<Vec<T>>) {
            items.clear();
            _ = T::spares().try_with(|spares| {
                let mut spares = spares.borrow_mut();
                if spares.len() < MOST_SPARES && items.capacity() <= LARGEST_SPARE {
                    spares.push(items);
                }
            });
        }
        if let Some(items) = self.0.take() {
            keep(items);
        }
    }
}
