//! Loom's models of the table: each interleaving of a look-up with the destruction of an object and
//! the reuse of its slot. The table has the smallest sizes, so that a slot is reused at once.

use std::sync::atomic::Ordering::Relaxed;

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::AtomicUsize;
use loom::thread;

use crate::{Borrowed, LocalSlots, Object, Ref, Table};

/// Loom reports any read of the cell that is not ordered with its creation and its drop.
struct Thing {
    number: UnsafeCell<u32>,
    drops: Arc<AtomicUsize>,
}

// SAFETY: the cell is written only by `drop`.
unsafe impl Sync for Thing {}

impl Thing {
    fn new(number: u32, drops: &Arc<AtomicUsize>) -> Ref<Self> {
        Ref::new(Self {
            number: UnsafeCell::new(number),
            drops: drops.clone(),
        })
    }

    fn number(&self) -> u32 {
        // SAFETY: as above.
        self.number.with(|number| unsafe { *number })
    }
}

impl Drop for Thing {
    fn drop(&mut self) {
        // SAFETY: a drop is exclusive, which is what is being checked.
        self.number.with_mut(|number| unsafe { *number = 0 });
        self.drops.fetch_add(1, Relaxed);
    }
}

impl Object for Thing {
    const NAME: &'static str = "thing";

    fn table() -> &'static Table<Self> {
        // Leaked, since loom drops its statics before its thread-local variables.
        loom::lazy_static! {
            static ref TABLE: &'static Table<Thing> = Box::leak(Box::new(Table::new(0, 1, 1)));
        }
        *TABLE
    }

    fn with_local_slots<R>(action: impl FnOnce(&LocalSlots<Self>) -> R) -> Option<R> {
        loom::thread_local!(static SLOTS: LocalSlots<Thing> = LocalSlots::new(Thing::table()));
        SLOTS.try_with(action).ok()
    }
}

#[test]
fn a_look_up_finds_a_whole_object_or_none_while_its_slot_is_reused() {
    loom::model(|| {
        let drops = Arc::default();
        let handle = Thing::new(1, &drops).into_handle();
        let finder =
            thread::spawn(move || Ref::<Thing>::from_handle(handle).map(|thing| thing.number()));
        Ref::<Thing>::release(handle).unwrap();
        drop(Thing::new(2, &drops));
        assert_ne!(finder.join().unwrap(), Some(0));
        assert_eq!(drops.load(Relaxed), 2);
    });
}

#[test]
fn a_weak_reference_never_finds_the_next_object_in_its_slot() {
    loom::model(|| {
        let drops = Arc::default();
        let first = Thing::new(1, &drops);
        let weak = first.downgrade();
        let finder = thread::spawn(move || weak.upgrade().map(|thing| thing.number()));
        drop(first);
        let second = Thing::new(2, &drops);
        assert!(matches!(finder.join().unwrap(), None | Some(1)));
        drop(second);
        assert_eq!(drops.load(Relaxed), 2);
    });
}

#[test]
fn of_two_releases_of_one_count_one_is_refused() {
    loom::model(|| {
        let drops = Arc::default();
        let held = Thing::new(1, &drops);
        let handle = held.clone().into_handle();
        let other = thread::spawn(move || Ref::<Thing>::release(handle).is_ok());
        assert_eq!(held.number(), 1);
        drop(held);
        assert_ne!(Ref::<Thing>::release(handle).is_ok(), other.join().unwrap());
        assert_eq!(drops.load(Relaxed), 1);
    });
}

/// A launch: the entry point borrows the kernel, the command retains it, and the caller releases it
/// while another thread retires the command.
#[test]
fn an_object_that_a_command_retains_is_destroyed_once_by_whoever_is_last() {
    loom::model(|| {
        let drops = Arc::default();
        let handle = Thing::new(1, &drops).into_handle();
        // SAFETY: the external reference is released only after the last use of this.
        let borrowed = unsafe { Borrowed::<Thing>::from_handle(handle) }.unwrap();
        let retained = Ref::clone(&borrowed);
        let retiring = thread::spawn(move || retained.number());
        let last = Ref::<Thing>::release(handle).unwrap();
        assert_eq!(last.map(|thing| thing.number()), Some(1));
        assert_eq!(retiring.join().unwrap(), 1);
        assert_eq!(drops.load(Relaxed), 1);
    });
}

#[test]
fn a_retain_finds_a_whole_object_or_none_while_the_last_command_retires() {
    loom::model(|| {
        let drops = Arc::default();
        let thing = Thing::new(1, &drops);
        let handle = thing.handle();
        let retiring = thread::spawn(move || drop(thing));
        if Ref::<Thing>::retain(handle).is_ok() {
            let last = Ref::<Thing>::release(handle).unwrap();
            assert_eq!(last.map(|thing| thing.number()), Some(1));
        }
        retiring.join().unwrap();
        assert_eq!(drops.load(Relaxed), 1);
    });
}
