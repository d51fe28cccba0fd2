//! Under a profile, each rule has a wrong program that gets its finding on exactly the products
//! that it would harm, and a correct one that gets none.

use std::thread;

use crate::checking::status_of_fork;
use crate::harness::*;
use crate::profiles::{ALL, under, under_with};

/// The profiles other than that of the long-term-support driver.
const RECENT: [&str; 5] = ["dg2", "mtl", "lnl", "bmg", "pvc"];

pub const RULES: [&str; 8] = [
    "stale-data",
    "pending-list",
    "blocking-query",
    "blocking-copy",
    "destroyed-list",
    "wait-during-append",
    "peer-event",
    "large-buffer",
];

/// Checks that `rule` was just broken once if `profile` is among `harmed`, and that nothing else
/// was.
#[track_caller]
fn expect(rule: &str, profile: &str, harmed: &[&str]) {
    let findings = ze::findings();
    let rules = Vec::from_iter(findings.iter().flat_map(|it| it.split(':').next()));
    let wanted = Vec::from_iter(harmed.contains(&profile).then_some(rule));
    assert_eq!(rules, wanted, "{profile}: {findings:?}");
}

#[track_caller]
fn expect_none() {
    assert_eq!(ze::findings(), [""; 0]);
}

/// A kernel that changes the `int` at `target`.
pub fn writer(h: &Harness, target: *mut c_void) -> Kernel {
    let kernel = h.kernel(c"digit");
    set(kernel, 0, target);
    set(kernel, 1, 7_u32);
    kernel
}

fn copy_after(list: List, to: *mut c_void, from: *mut c_void, size: usize, wait: Event) {
    append!(
        zeCommandListAppendMemoryCopy(list, to, from, size),
        NO_EVENT,
        [wait]
    );
}

fn on_every_profile(backend: &str, body: impl Fn(&Harness, &str)) {
    for profile in ALL {
        under(profile, backend, |h| body(h, profile));
    }
}

#[test]
fn the_copy_engine_needs_a_flush_after_a_kernel() {
    for backend in ["cpu", "null"] {
        on_every_profile(backend, |h, profile| {
            for is_counter_based in [true, false] {
                let (compute, copies) = (h.list(), h.copy_list());
                let (data, done) = (h.device_memory(4), h.plain_event(is_counter_based));
                let (kernel, result) = (writer(h, data), h.ints(1));
                ze::pause();
                launch(compute, kernel, done, &[]);
                copy_after(copies, result.0, data, 4, done);
                ze::resume();
                // This flush comes too late, even where it happens to be done before the copy.
                finish(compute);
                finish(copies);
                let harmed = is_counter_based.then_some(&["dg2", "mtl"][..]);
                expect("stale-data", profile, harmed.unwrap_or_default());
            }
        });
    }
}

#[test]
fn a_copy_may_read_what_the_kernel_only_read_or_what_a_wait_has_flushed() {
    under("dg2", "cpu", |h| {
        let (compute, copies, result) = (h.list(), h.copy_list(), h.ints(1));
        let (started, go, done) = (h.ints(1), h.ints(1), h.plain_event(true));
        let kernel = h.kernel(c"spin");
        go.set(1);
        set(kernel, 0, started);
        set(kernel, 1, go);
        launch(compute, kernel, done, &[]);
        copy_after(copies, result.0, go.0, 4, done);
        let blocker = h.plain_event(false);
        copy_after(copies, result.0, started.0, 4, blocker);
        finish(compute);
        ok!(zeEventHostSignal(blocker));
        finish(copies);
        assert_eq!(result.get(), started.get());
    });
}

#[test]
fn the_host_needs_a_flush_and_a_query_gives_none() {
    on_every_profile("cpu", |h, profile| {
        let run = |is_counter_based| {
            let (data, done) = (h.ints(64), h.plain_event(is_counter_based));
            launch(h.list(), writer(h, data.0), done, &[]);
            eventually(|| is_signalled(done));
            (data, done)
        };
        assert_eq!(run(true).0.get(), 7);
        expect("stale-data", profile, &["dg2", "mtl", "lnl"]);

        assert_eq!(run(false).0.get(), 7);
        // Another allocation of a pool may lie in the same page.
        assert_eq!(run(true).0.at(32).get(), 0);
        let (data, done) = run(true);
        ok!(zeEventHostSynchronize(done, TIMEOUT));
        assert_eq!(data.get(), 7);
        // Later kernels see the data, and the block can be freed.
        let (data, _) = run(true);
        let list = h.list();
        launch(list, writer(h, data.0), NO_EVENT, &[]);
        finish(list);
        assert_eq!(data.get(), 77);
        ok!(zeMemFree(h.context, run(true).0.0));
    });
}

#[test]
fn a_forked_child_can_read_a_page_that_is_protected_for_stale_data() {
    under("dg2", "null", |h| {
        let (data, done) = (h.ints(1), h.plain_event(true));
        launch(h.list(), writer(h, data.0), done, &[]);
        assert!(is_signalled(done));
        assert_eq!(status_of_fork(|| _ = data.get()), 0);
    });
}

#[test]
fn a_regular_list_is_not_appended_while_it_is_pending() {
    on_every_profile("null", |h, profile| {
        let (list, recorded) = (h.list(), h.regular_list());
        launch(recorded, h.kernel(c"shaped"), NO_EVENT, &[]);
        ok!(zeCommandListClose(recorded));
        let append = || assert_eq!(try_append_list(list, recorded, NO_EVENT, &[]), OK);
        append();
        finish(list);
        ze::pause();
        append();
        expect_none();
        append();
        expect("pending-list", profile, &ALL);
        ze::resume();
    });
}

#[test]
fn a_query_of_timestamps_blocks_while_the_kernel_is_unfinished() {
    on_every_profile("null", |h, profile| {
        let (list, kernel) = (h.list(), h.kernel(c"shaped"));
        let events = [
            h.counter_event(),
            h.event(),
            h.plain_event(true),
            h.counter_event(),
        ];
        ze::pause();
        (events.iter()).for_each(|event| launch(list, kernel, *event, &[]));
        assert!(!is_signalled(events[0]) && !is_signalled(events[0]));
        expect("blocking-query", profile, &RECENT);
        assert!(!is_signalled(events[1]));
        expect("blocking-query", profile, &["bmg", "pvc"]);

        assert!(!is_signalled(events[2]));
        assert_eq!(sync_event(events[3], 0), NOT_READY);
        ze::resume();
        finish(list);
        assert!(is_signalled(events[3]));
    });
}

#[test]
fn a_wait_for_a_counter_based_event_includes_later_work() {
    on_every_profile("null", |h, profile| {
        let (kernel, blocker) = (h.kernel(c"shaped"), h.plain_event(false));
        let [counting, ordinary] = [true, false].map(|kind| h.plain_event(kind));
        launch(h.list(), kernel, counting, &[]);
        launch(h.list(), kernel, ordinary, &[]);
        launch(h.list(), kernel, NO_EVENT, &[blocker]);
        ok!(zeEventHostSynchronize(ordinary, 0));
        expect_none();
        ok!(zeEventHostSynchronize(counting, 0));
        expect("blocking-query", profile, &["dg2", "mtl", "lnl"]);
        ok!(zeEventHostSignal(blocker));
        ok!(zeEventHostSynchronize(counting, u64::MAX));
    });
}

#[test]
fn a_small_copy_blocks_behind_unfinished_work() {
    const ON_HOST_OR_STAGED: &[&str] = &["dg2", "dg2-lts", "lnl", "bmg", "pvc"];
    const ON_HOST: &[&str] = &["dg2", "dg2-lts", "bmg", "pvc"];
    on_every_profile("null", |h, profile| {
        let device = h.device_memory(8 << 20);
        let host = h.try_host_memory(1 << 20, 0).unwrap();
        let mut bytes = vec![0_u8; 8 << 20];
        let (pageable, kernel) = (bytes.as_mut_ptr().cast(), h.kernel(c"shaped"));
        let copies: [(_, _, _, &[&str]); 8] = [
            (device, host, 50 << 10, ON_HOST),
            (device, host, (50 << 10) + 1, &[]),
            (host, device, 128, ON_HOST),
            (host, device, 129, &[]),
            (device, pageable, 4 << 20, ON_HOST),
            (device, pageable, (4 << 20) + 1, &[]),
            (pageable, device, 1024, ON_HOST_OR_STAGED),
            (pageable, device, 1025, &["lnl", "bmg"]),
        ];
        for (to, from, size, harmed) in copies {
            let list = h.list();
            ze::pause();
            // Intel's driver has finished the first of these when the second is appended.
            copy(list, to, from, size);
            copy(list, to, from, size);
            expect_none();
            ze::resume();
            finish(list);

            ze::pause();
            launch(list, kernel, NO_EVENT, &[]);
            copy(list, to, from, size);
            expect("blocking-copy", profile, harmed);
            ze::resume();
            finish(list);
        }

        // An unfinished wait event sends a copy of host USM to the device, but not a pageable one.
        let blocker = h.plain_event(false);
        let lists = [h.list(), h.copy_list()];
        copy_after(lists[0], device, host, 4, blocker);
        expect_none();
        copy_after(lists[1], device, pageable, 4, blocker);
        expect("blocking-copy", profile, ON_HOST);
        ok!(zeEventHostSignal(blocker));
        lists.into_iter().for_each(finish);
    });
}

#[test]
fn an_event_is_not_touched_after_its_list_is_destroyed() {
    let touches: [fn(Event); 4] = [
        |event| assert!(is_signalled(event)),
        |event| ok!(zeEventHostSynchronize(event, TIMEOUT)),
        |event| ok!(zeEventHostReset(event)),
        |event| ok!(zeEventHostSignal(event)),
    ];
    on_every_profile("null", |h, profile| {
        let kernel = h.kernel(c"shaped");
        let outlive = |before: fn(Event)| {
            let (list, event) = (h.list(), h.plain_event(false));
            launch(list, kernel, event, &[]);
            finish(list);
            before(event);
            ok!(zeCommandListDestroy(list));
            event
        };
        for touch in touches {
            touch(outlive(|_| {}));
            expect("destroyed-list", profile, &RECENT);
            touch(outlive(touches[0]));
            expect_none();
        }
        // These replace the pointer, or do not write through it.
        let (list, reused) = (h.list(), outlive(|_| {}));
        launch(list, kernel, reused, &[outlive(|_| {})]);
        finish(list);
        assert!(is_signalled(reused));
        ok!(zeEventDestroy(outlive(|_| {})));
    });
}

#[test]
fn a_list_is_not_waited_for_beside_an_append() {
    under("bmg", "null", |h| {
        let (list, kernel) = (h.list() as usize, h.kernel(c"shaped"));
        let overlap = |wait: fn(List, Event)| {
            let (blocker, done) = (h.plain_event(false), h.plain_event(true));
            barrier(list as List, done, &[blocker]);
            let done = done as usize;
            thread::scope(|scope| {
                let waiter = scope.spawn(|| wait(list as List, done as Event));
                for _ in 0..100 {
                    launch(list as List, kernel, NO_EVENT, &[]);
                    thread::yield_now();
                }
                ok!(zeEventHostSignal(blocker));
                waiter.join().unwrap();
            });
            finish(list as List);
            ze::findings()
        };
        // Nothing shows that the other thread has entered its call, so this tries until it has.
        eventually(|| match &overlap(|list, _| finish(list))[..] {
            [] => false,
            [finding] => finding.starts_with("wait-during-append: "),
            several => panic!("{several:?}"),
        });
        for _ in 0..20 {
            let findings = overlap(|_, done| ok!(zeEventHostSynchronize(done, TIMEOUT)));
            assert_eq!(findings, [""; 0]);
        }
    });
}

#[test]
fn a_counter_of_another_device_needs_peer_access() {
    for profile in ALL {
        for withheld in ["peer-access", ""] {
            let variables = [TWO_DEVICES, ("ZEPI_WITHHOLD", withheld)];
            under_with(profile, "null", &variables, |h| {
                let other = h.on_device(h.devices().len() - 1);
                let (signals, waits) = (h.list(), other.list());
                for (is_counter_based, harmed) in [(true, &ALL[..]), (false, &["bmg", "pvc"])] {
                    let event = h.plain_event(is_counter_based);
                    ok!(zeCommandListAppendSignalEvent(signals, event));
                    wait_on(waits, event);
                    let harmed = if withheld.is_empty() { &[] } else { harmed };
                    expect("peer-event", profile, harmed);
                    // A wait that the host knows to have completed is left out.
                    assert!(is_signalled(event));
                    wait_on(waits, event);
                    expect_none();
                }
            });
        }
    }
}

#[test]
fn a_block_over_4_gib_needs_the_build_flag() {
    on_every_profile("null", |h, profile| {
        let block = h.try_device_memory((4 << 30) + 1, true).unwrap();
        let kernel = writer(h, block);
        (0..2).for_each(|_| launch(h.list(), kernel, NO_EVENT, &[]));
        expect("large-buffer", profile, &["dg2", "dg2-lts", "mtl"]);

        let wide = h.module_with_flags(c"-ze-opt-greater-than-4GB-buffer-required");
        let kernel = kernel_of(wide, c"constant").unwrap();
        set(kernel, 0, block);
        launch(h.list(), kernel, NO_EVENT, &[]);
    });
}
