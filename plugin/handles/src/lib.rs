//! Counted objects whose addresses serve as C handles.
//!
//! An object lives in a slot of its type's [`Table`]. Slots are never unmapped, so any number can
//! be checked for being a live handle without a lock. Two counts keep an object alive: the
//! *holds* of [`Ref`]s inside the plugin, and the *callers*' count that retain and release change.

mod counted;

mod recycling;
mod slot;
mod table;

pub use counted::{Lent, ObjectId, Ref, ReleaseError, Weak};

pub use recycling::{LocalSlots, STALE_WINDOW};
pub use slot::{Slot, set_dispatch_table};
pub use table::Table;

/// A type that lives in a [`Table`]. [`object!`] implements it.
pub trait Object: Send + Sync + Sized + 'static {
    /// What messages call it.
    const NAME: &'static str;

    /// The table's first chunk. Being static, it is searched with no load.
    fn first_slots() -> &'static [Slot<Self>];

    fn table() -> &'static Table<Self>;

    fn local_slots() -> &'static std::thread::LocalKey<LocalSlots<Self>>;

    /// Runs when the callers' count reaches zero. The object may well live on.
    fn released(_this: &Ref<Self>) {}
}

/// Gives a type its table: `object!(Type, "name")`, with an optional [`Object::released`].
#[macro_export]
macro_rules! object {
    ($type:ty, $name:literal $(, $released:expr)? ) => {
        impl $crate::Object for $type {
            const NAME: &'static str = $name;

            #[inline(always)]
            fn first_slots() -> &'static [$crate::Slot<Self>] {
                type Slot = $crate::Slot<$type>;
                static SLOTS: [Slot; Slot::FIRST] = [const { Slot::empty() }; Slot::FIRST];
                &SLOTS
            }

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
