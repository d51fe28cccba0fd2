//! The table as the plugin uses it, with its real sizes and real threads. Miri can run these tests.

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;

use zepi_handles::{Completion, PendingReleases, Ref, ReleaseError, STALE_WINDOW, object};

/// Each test has a type, and so a table, of its own.
macro_rules! thing {
    () => {
        struct Thing(#[allow(dead_code)] Arc<()>);
        object!(Thing, "thing");
    };
}

#[test]
fn external_references_are_counted_apart_from_internal_ones() {
    thing!();
    let alive = Arc::new(());
    let held = Ref::new(Thing(alive.clone()));
    let handle = held.clone().into_handle();
    assert_eq!(Ref::<Thing>::retain(handle), Ok(()));
    assert_eq!(held.external_count(), 2);

    let release = || Ref::<Thing>::release(handle).map(|last| last.is_some());
    assert_eq!(release(), Ok(false));
    assert_eq!(release(), Ok(true));
    assert_eq!(release(), Err(ReleaseError::OverReleased));
    assert!(Ref::<Thing>::from_handle(handle).is_some());

    drop(held);
    assert_eq!(Arc::strong_count(&alive), 1);
    assert_eq!(release(), Err(ReleaseError::NoSuchObject));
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
        thread::spawn(move || drop(things)).join().unwrap();
    }
    assert!(seen.len() < 3 * STALE_WINDOW, "{} slots", seen.len());
}

#[test]
fn the_first_word_of_a_handle_is_not_the_object_s() {
    struct Ones(#[allow(dead_code)] [usize; 4]);
    object!(Ones, "ones");
    let object = Ref::new(Ones([usize::MAX; 4]));
    assert_eq!(Ref::<Ones>::retain(object.handle()), Ok(()));
    // SAFETY: a handle points to a slot, which is never unmapped.
    assert_eq!(unsafe { *(object.handle() as *const usize) }, 0);
}

#[test]
fn threads_that_retire_and_look_up_at_once_leave_nothing_alive() {
    thing!();
    let (alive, callbacks) = (Arc::new(()), Arc::new(AtomicUsize::new(0)));
    let (in_flight, pending_releases) = (Mutex::new(Vec::new()), PendingReleases::default());
    let completion = Completion::<()>::default();
    let work = || {
        for _ in 0..50 {
            let (retained, external) = Ref::new_pair(|| Thing(alive.clone()));
            let (weak, handle) = (retained.downgrade(), external.into_handle());
            in_flight.lock().unwrap().push(retained);
            Ref::<Thing>::release(handle).unwrap();
            drop((weak.upgrade(), Ref::<Thing>::from_handle(handle)));
            let count = callbacks.clone();
            completion.add(move |()| _ = count.fetch_add(1, Relaxed), || {});

            let mut commands = in_flight.lock().unwrap();
            let (guard, retired) = (
                pending_releases.begin_release(),
                std::mem::take(&mut *commands),
            );
            drop((commands, retired, guard));
            completion.run(&(), || {});
            pending_releases.wait_for_cleanup();
            assert!(!weak.is_alive());
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    assert_eq!(
        (Arc::strong_count(&alive), callbacks.load(Relaxed)),
        (1, 150)
    );
}
