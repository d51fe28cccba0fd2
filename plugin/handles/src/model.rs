//! The table under loom: every interleaving of a look-up with the end and reuse of a slot.

use std::sync::atomic::Ordering::Relaxed;

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::AtomicUsize;
use loom::thread;

use crate::{LocalSlots, Object, Ref, Table};

/// Loom reports any read of the cell that is not ordered with its making and its drop.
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

    fn first_slots() -> &'static [crate::Slot<Self>] {
        &[]
    }

    fn table() -> &'static Table<Self> {
        loom::lazy_static!(static ref TABLE: Table<Thing> = Table::new(););
        &TABLE
    }

    fn local_slots() -> &'static std::thread::LocalKey<LocalSlots<Self>> {
        unreachable!("loom's threads share one real thread, so they use parked slots")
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
fn a_weak_reference_never_finds_the_next_tenant() {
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
