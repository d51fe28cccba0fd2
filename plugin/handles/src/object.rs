//! The trait of types that have handles.

use crate::recycling::LocalSlots;
use crate::table::Table;

/// A type that lives in a [`Table`]. [`object!`](crate::object!) implements it.
pub trait Object: Send + Sync + Sized + 'static {
    /// The type's name in messages.
    const NAME: &'static str;

    fn table() -> &'static Table<Self>;

    /// Calls `action` with this thread's free slots. Returns `None` once the thread's local
    /// variables have been destroyed.
    fn with_local_slots<R>(action: impl FnOnce(&LocalSlots<Self>) -> R) -> Option<R>;
}

/// Gives a type its table: `object!(Type, "name")`.
#[macro_export]
macro_rules! object {
    ($type:ty, $name:literal) => {
        impl $crate::Object for $type {
            const NAME: &'static str = $name;

            #[inline(always)]
            fn table() -> &'static $crate::Table<Self> {
                static TABLE: $crate::Table<$type> = $crate::Table::standard();
                &TABLE
            }

            #[inline(always)]
            fn with_local_slots<R>(action: impl FnOnce(&$crate::LocalSlots<Self>) -> R) -> Option<R> {
                type Slots = $crate::LocalSlots<$type>;
                thread_local!(static SLOTS: Slots = Slots::new(<$type as $crate::Object>::table()));
                SLOTS.try_with(action).ok()
            }
        }
    };
}
