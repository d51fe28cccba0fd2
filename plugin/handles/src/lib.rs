//! Counted objects whose addresses serve as C handles.
//!
//! An object lives in a slot of its type's [`Table`]. Slots are never unmapped, so any number can
//! be checked for being a live handle without a lock. Two counts keep an object alive: the
//! *holds* of [`Ref`]s inside the plugin, and the *callers*' count that retain and release change.

mod counted;

mod recycling;
mod slot;
mod table;

pub use counted::{Counted, Lent, Ref, ReleaseError, Weak};

pub use recycling::{LocalSlots, STALE_WINDOW};
pub use slot::set_dispatch_table;
pub use table::Table;

/// A type that lives in a [`Table`]. [`object!`] implements it.
pub trait Object: Send + Sync + Sized + 'static {
    /// What messages call it.
    const NAME: &'static str;

    /// How many slots the table starts with, a multiple of 64. These are the quickest to find.
    const FIRST_CHUNK: usize = 64;

    fn table() -> &'static Table<Self>;

    fn local_slots() -> &'static std::thread::LocalKey<LocalSlots<Self>>;

    /// Runs when the callers' count reaches zero. The object may well live on.
    fn released(_this: &Ref<Self>) {}
}

/// Gives a type its table: `object!(Type, "name")`, with an optional [`Object::released`],
/// and after a semicolon an optional [`Object::FIRST_CHUNK`].
#[macro_export]
macro_rules! object {
    ($type:ty, $name:literal $(, $released:expr)? $(; $first_chunk:expr)?) => {
        impl $crate::Object for $type {
            const NAME: &'static str = $name;
            $(const FIRST_CHUNK: usize = $first_chunk;)?

            #[inline]
            fn table() -> &'static $crate::Table<Self> {
                static TABLE: $crate::Table<$type> = $crate::Table::new();
                &TABLE
            }

            #[inline]
            fn local_slots() -> &'static std::thread::LocalKey<$crate::LocalSlots<Self>> {
                thread_local!(static SLOTS: $crate::LocalSlots<$type> = $crate::LocalSlots::new());
                &SLOTS
            }

            $(fn released(this: &$crate::Ref<Self>) {
                $released(this)
            })?
        }
    };
}

#[cfg(test)]
mod model;
