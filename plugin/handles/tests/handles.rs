//! The table as the plugin uses it, with its real window and real threads.

use std::collections::HashSet;
use std::sync::Arc;

use zepi_handles::{Ref, ReleaseError, STALE_WINDOW, object};

/// Each test has a type, and so a table, of its own.
macro_rules! thing {
    () => {
        struct Thing(#[allow(dead_code)] Arc<()>);
        object!(Thing, "thing");
    };
}

#[test]
fn callers_are_counted_apart_from_holds() {
    thing!();
    let alive = Arc::new(());
    let held = Ref::new(Thing(alive.clone()));
    let handle = held.clone().into_handle();
    assert!(held.retain());
    assert_eq!(held.callers(), 2);

    assert_eq!(Ref::<Thing>::release(handle), Ok(()));
    assert_eq!(Ref::<Thing>::release(handle), Ok(()));
    assert_eq!(
        Ref::<Thing>::release(handle),
        Err(ReleaseError::OverReleased)
    );
    assert!(Ref::<Thing>::from_handle(handle).is_some());

    drop(held);
    assert_eq!(Arc::strong_count(&alive), 1);
    assert_eq!(
        Ref::<Thing>::release(handle),
        Err(ReleaseError::NoSuchObject)
    );
}

#[test]
fn only_the_exact_address_of_the_right_type_is_a_handle() {
    thing!();
    struct Other;
    object!(Other, "other");
    let (thing, other) = (Ref::new(Thing(Arc::default())), Ref::new(Other));
    for wrong in [0, 1, usize::MAX, thing.handle() + 8, other.handle()] {
        assert!(Ref::<Thing>::from_handle(wrong).is_none(), "{wrong:#x}");
    }
}

#[test]
fn a_slot_is_reused_but_only_after_the_window() {
    thing!();
    let first = Ref::new(Thing(Arc::default())).downgrade();
    let handles: Vec<_> = (0..4 * STALE_WINDOW)
        .map(|_| {
            let thing = Ref::new(Thing(Arc::default()));
            assert!(first.upgrade().is_none());
            thing.handle()
        })
        .collect();
    let distinct = |handles: &[usize]| handles.iter().collect::<HashSet<_>>().len();
    assert!(
        handles
            .windows(STALE_WINDOW + 1)
            .step_by(97)
            .all(|window| distinct(window) == window.len())
    );
    assert!(distinct(&handles) < 2 * STALE_WINDOW);
}

#[test]
fn slots_come_back_from_threads_that_only_destroy() {
    thing!();
    let mut seen = HashSet::new();
    for _ in 0..200 {
        let things: Vec<_> = (0..100).map(|_| Ref::new(Thing(Arc::default()))).collect();
        seen.extend(things.iter().map(Ref::handle));
        std::thread::spawn(move || drop(things)).join().unwrap();
    }
    assert!(seen.len() < 3 * STALE_WINDOW, "{} slots", seen.len());
}

#[test]
fn the_first_word_of_a_handle_is_not_the_object_s() {
    struct Ones(#[allow(dead_code)] [usize; 4]);
    object!(Ones, "ones");
    let object = Ref::new(Ones([usize::MAX; 4]));
    assert!(object.retain());
    // SAFETY: a handle points to a slot, which is never unmapped.
    assert_eq!(unsafe { *(object.handle() as *const usize) }, 0);
}
