//! Under a profile, each rule has a wrong program that gets its finding on just the products that
//! it would harm, and a right one that gets none.

use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};
use std::thread;

use level_zero_sys::*;

use crate::profiles::{ALL, under, under_with};
use crate::rig::*;
use crate::spirv;
use crate::ze::{self, call, make, ok};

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

type List = ze_command_list_handle_t;
type Event = ze_event_handle_t;

/// Checks that `rule` was just broken once if `profile` is among `harmed`, and that nothing else was.
#[track_caller]
fn expect(rule: &str, profile: &str, harmed: &[&str]) {
    let findings = ze::findings();
    let rules: Vec<_> = findings
        .iter()
        .flat_map(|it| it.split(':').next())
        .collect();
    let wanted = Vec::from_iter(harmed.contains(&profile).then_some(rule));
    assert_eq!(rules, wanted, "{profile}: {findings:?}");
}

#[track_caller]
fn expect_none() {
    assert_eq!(ze::findings(), [""; 0]);
}

/// An event with the host as its signal scope and no timestamps.
pub fn event(rig: &Rig, is_counter_based: bool) -> Event {
    let counting = ze_event_pool_counter_based_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
        ..Default::default()
    };
    let pool = ze_event_pool_desc_t {
        pNext: if is_counter_based {
            from_ref(&counting).cast()
        } else {
            null()
        },
        flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0,
        count: 1,
        ..Default::default()
    };
    let pool = make!(zeEventPoolCreate(rig.context, &pool, 0, null_mut()));
    let desc = ze_event_desc_t {
        signal: ZE_EVENT_SCOPE_FLAG_HOST.0,
        ..Default::default()
    };
    make!(zeEventCreate(pool, &desc))
}

pub fn copy_list(rig: &Rig) -> List {
    let groups = all(
        ze_command_queue_group_properties_t::default(),
        |count, out| {
            call!(zeDeviceGetCommandQueueGroupProperties(
                rig.device, count, out
            ))
        },
    );
    let is_copy_only = |it: &ze_command_queue_group_properties_t| {
        it.flags == ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY.0
    };
    rig.list_with(ze_command_queue_desc_t {
        ordinal: groups.iter().position(is_copy_only).unwrap() as u32,
        flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0,
        ..Default::default()
    })
}

/// A kernel that changes the `int` at `target`.
pub fn writer(rig: &Rig, target: *mut c_void) -> ze_kernel_handle_t {
    let kernel = rig.kernel(c"digit");
    set(kernel, 0, target);
    set(kernel, 1, 7_u32);
    kernel
}

fn host_memory(rig: &Rig, size: usize) -> *mut c_void {
    make!(zeMemAllocHost(rig.context, &Default::default(), size, 0))
}

fn copy_after(list: List, to: *mut c_void, from: *mut c_void, size: usize, mut wait: Event) {
    ok!(zeCommandListAppendMemoryCopy(
        list, to, from, size, NO_EVENT, 1, &mut wait
    ));
}

fn on_every_profile(engine: &str, body: impl Fn(&Rig, &str)) {
    for profile in ALL {
        under(profile, engine, |rig| body(rig, profile));
    }
}

#[test]
fn the_copy_engine_needs_a_flush_after_a_kernel() {
    for engine in ["cpu", "null"] {
        on_every_profile(engine, |rig, profile| {
            for is_counter_based in [true, false] {
                let (compute, copies) = (rig.list(), copy_list(rig));
                let (data, done) = (rig.device_memory(4), event(rig, is_counter_based));
                let (kernel, result) = (writer(rig, data), rig.ints(1));
                ze::pause();
                launch(compute, kernel, done, &[]);
                copy_after(copies, result.0, data, 4, done);
                ze::resume();
                // This flush comes too late, even where it happens to be done before the copy.
                finish(compute);
                finish(copies);
                let harmed: &[_] = if is_counter_based {
                    &["dg2", "mtl"]
                } else {
                    &[]
                };
                expect("stale-data", profile, harmed);
            }
        });
    }
}

#[test]
fn a_copy_may_read_what_the_kernel_only_read_or_what_a_wait_has_flushed() {
    under("dg2", "cpu", |rig| {
        let (compute, copies, result) = (rig.list(), copy_list(rig), rig.ints(1));
        let (started, go, done) = (rig.ints(1), rig.ints(1), event(rig, true));
        let kernel = rig.kernel(c"spin");
        go.set(1);
        set(kernel, 0, started);
        set(kernel, 1, go);
        launch(compute, kernel, done, &[]);
        copy_after(copies, result.0, go.0, 4, done);
        let gate = event(rig, false);
        copy_after(copies, result.0, started.0, 4, gate);
        finish(compute);
        ok!(zeEventHostSignal(gate));
        finish(copies);
        assert_eq!(result.get(), started.get());
    });
}

#[test]
fn the_host_needs_a_flush_and_a_query_gives_none() {
    on_every_profile("cpu", |rig, profile| {
        let run = |is_counter_based| {
            let (data, done) = (rig.ints(64), event(rig, is_counter_based));
            launch(rig.list(), writer(rig, data.0), done, &[]);
            eventually(|| is_signalled(done));
            (data, done)
        };
        assert_eq!(run(true).0.get(), 7);
        expect("stale-data", profile, &["dg2", "mtl", "lnl"]);

        assert_eq!(run(false).0.get(), 7);
        // Another allocation of a pool may lie in the same page.
        assert_eq!(run(true).0.at(32).get(), 0);
        let (data, done) = run(true);
        ok!(zeEventHostSynchronize(done, PATIENCE));
        assert_eq!(data.get(), 7);
        // Later kernels see the data, and the block can be freed.
        let (data, _) = run(true);
        let list = rig.list();
        launch(list, writer(rig, data.0), NO_EVENT, &[]);
        finish(list);
        assert_eq!(data.get(), 77);
        ok!(zeMemFree(rig.context, run(true).0.0));
    });
}

#[test]
fn a_regular_list_is_not_appended_while_it_is_pending() {
    on_every_profile("null", |rig, profile| {
        let (list, mut recorded) = (rig.list(), rig.regular_list());
        launch(recorded, rig.kernel(c"shaped"), NO_EVENT, &[]);
        ok!(zeCommandListClose(recorded));
        let mut append = || {
            ok!(zeCommandListImmediateAppendCommandListsExp(
                list,
                1,
                &mut recorded,
                NO_EVENT,
                0,
                null_mut()
            ));
        };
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
    on_every_profile("null", |rig, profile| {
        let (list, kernel) = (rig.list(), rig.kernel(c"shaped"));
        let events = [
            rig.counter_event(),
            rig.event(),
            event(rig, true),
            rig.counter_event(),
        ];
        ze::pause();
        events
            .iter()
            .for_each(|event| launch(list, kernel, *event, &[]));
        assert!(!is_signalled(events[0]) && !is_signalled(events[0]));
        expect(
            "blocking-query",
            profile,
            &["dg2", "mtl", "lnl", "bmg", "pvc"],
        );
        assert!(!is_signalled(events[1]));
        expect("blocking-query", profile, &["bmg", "pvc"]);

        assert!(!is_signalled(events[2]));
        assert_eq!(
            call!(zeEventHostSynchronize(events[3], 0)),
            ZE_RESULT_NOT_READY
        );
        ze::resume();
        finish(list);
        assert!(is_signalled(events[3]));
    });
}

#[test]
fn a_wait_for_a_counter_based_event_includes_later_work() {
    on_every_profile("null", |rig, profile| {
        let (kernel, gate) = (rig.kernel(c"shaped"), event(rig, false));
        let [counting, ordinary] = [true, false].map(|kind| event(rig, kind));
        launch(rig.list(), kernel, counting, &[]);
        launch(rig.list(), kernel, ordinary, &[]);
        launch(rig.list(), kernel, NO_EVENT, &[gate]);
        ok!(zeEventHostSynchronize(ordinary, 0));
        expect_none();
        ok!(zeEventHostSynchronize(counting, 0));
        expect("blocking-query", profile, &["dg2", "mtl", "lnl"]);
        ok!(zeEventHostSignal(gate));
        ok!(zeEventHostSynchronize(counting, u64::MAX));
    });
}

#[test]
fn a_small_copy_blocks_behind_unfinished_work() {
    const ON_HOST: &[&str] = &["dg2", "dg2-lts", "bmg", "pvc"];
    on_every_profile("null", |rig, profile| {
        let (device, host) = (rig.device_memory(8 << 20), host_memory(rig, 1 << 20));
        let mut bytes = vec![0_u8; 8 << 20];
        let (pageable, kernel) = (bytes.as_mut_ptr().cast(), rig.kernel(c"shaped"));
        let copies: [(_, _, _, &[&str]); 8] = [
            (device, host, 50 << 10, ON_HOST),
            (device, host, (50 << 10) + 1, &[]),
            (host, device, 128, ON_HOST),
            (host, device, 129, &[]),
            (device, pageable, 4 << 20, ON_HOST),
            (device, pageable, (4 << 20) + 1, &[]),
            (
                pageable,
                device,
                1024,
                &["dg2", "dg2-lts", "lnl", "bmg", "pvc"],
            ),
            (pageable, device, 1025, &["lnl", "bmg"]),
        ];
        for (to, from, size, harmed) in copies {
            let list = rig.list();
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
        let gate = event(rig, false);
        let lists = [rig.list(), copy_list(rig)];
        copy_after(lists[0], device, host, 4, gate);
        expect_none();
        copy_after(lists[1], device, pageable, 4, gate);
        expect("blocking-copy", profile, ON_HOST);
        ok!(zeEventHostSignal(gate));
        lists.into_iter().for_each(finish);
    });
}

#[test]
fn an_event_is_not_touched_after_its_list_is_destroyed() {
    let touches: [fn(Event); 4] = [
        |event| assert!(is_signalled(event)),
        |event| ok!(zeEventHostSynchronize(event, PATIENCE)),
        |event| ok!(zeEventHostReset(event)),
        |event| ok!(zeEventHostSignal(event)),
    ];
    on_every_profile("null", |rig, profile| {
        let kernel = rig.kernel(c"shaped");
        let outlive = |before: fn(Event)| {
            let (list, event) = (rig.list(), event(rig, false));
            launch(list, kernel, event, &[]);
            finish(list);
            before(event);
            ok!(zeCommandListDestroy(list));
            event
        };
        for touch in touches {
            touch(outlive(|_| {}));
            expect(
                "destroyed-list",
                profile,
                &["dg2", "mtl", "lnl", "bmg", "pvc"],
            );
            touch(outlive(touches[0]));
            expect_none();
        }
        // These replace the pointer, or do not write through it.
        let (list, reused) = (rig.list(), outlive(|_| {}));
        launch(list, kernel, reused, &[outlive(|_| {})]);
        finish(list);
        assert!(is_signalled(reused));
        ok!(zeEventDestroy(outlive(|_| {})));
    });
}

#[test]
fn a_list_is_not_waited_for_beside_an_append() {
    under("bmg", "null", |rig| {
        let (list, kernel) = (rig.list() as usize, rig.kernel(c"shaped"));
        let overlap = |wait: fn(List, Event)| {
            let (mut gate, done) = (event(rig, false), event(rig, true));
            ok!(zeCommandListAppendBarrier(list as List, done, 1, &mut gate));
            let done = done as usize;
            thread::scope(|scope| {
                let waiter = scope.spawn(|| wait(list as List, done as Event));
                for _ in 0..100 {
                    launch(list as List, kernel, NO_EVENT, &[]);
                    thread::yield_now();
                }
                ok!(zeEventHostSignal(gate));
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
            let findings = overlap(|_, done| ok!(zeEventHostSynchronize(done, PATIENCE)));
            assert_eq!(findings, [""; 0]);
        }
    });
}

#[test]
fn a_counter_of_another_device_needs_peer_access() {
    for profile in ALL {
        for withheld in ["peer-access", ""] {
            let variables = [("ZEPI_DEVICES", "2"), ("ZEPI_WITHHOLD", withheld)];
            under_with(profile, "null", &variables, |rig| {
                let other = rig.on_device(rig.devices().len() - 1);
                let (signals, waits) = (rig.list(), other.list());
                for (is_counter_based, harmed) in [(true, &ALL[..]), (false, &["bmg", "pvc"])] {
                    let mut event = event(rig, is_counter_based);
                    ok!(zeCommandListAppendSignalEvent(signals, event));
                    ok!(zeCommandListAppendWaitOnEvents(waits, 1, &mut event));
                    expect(
                        "peer-event",
                        profile,
                        if withheld.is_empty() { &[] } else { harmed },
                    );
                    // A wait that the host knows to be over is left out.
                    assert!(is_signalled(event));
                    ok!(zeCommandListAppendWaitOnEvents(waits, 1, &mut event));
                    expect_none();
                }
            });
        }
    }
}

#[test]
fn a_block_over_4_gib_needs_the_build_flag() {
    on_every_profile("null", |rig, profile| {
        let relaxed = ze_relaxed_allocation_limits_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
            ..Default::default()
        };
        let desc = ze_device_mem_alloc_desc_t {
            pNext: from_ref(&relaxed).cast(),
            ..Default::default()
        };
        let block = make!(zeMemAllocDevice(
            rig.context,
            &desc,
            (4 << 30) + 1,
            0,
            rig.device
        ));
        launch(rig.list(), writer(rig, block), NO_EVENT, &[]);
        expect("large-buffer", profile, &["dg2", "dg2-lts", "mtl"]);

        let wide = ze_module_desc_t {
            pBuildFlags: c"-ze-opt-greater-than-4GB-buffer-required".as_ptr(),
            ..Default::default()
        };
        let kernel = kernel_of(
            rig.try_module(&spirv::kernels(), wide).unwrap(),
            c"constant",
        )
        .unwrap();
        set(kernel, 0, block);
        launch(rig.list(), kernel, NO_EVENT, &[]);
    });
}
