//! Wrong calls are refused by name, and leave the driver sound.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use level_zero_sys::*;

use crate::rig::*;
use crate::ze::{self, call, make, ok};

const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

#[test]
fn bad_handles_are_told_apart_and_printed() {
    let output = with(NULL_ENGINE, |rig| {
        let stale = rig.event();
        ok!(zeEventDestroy(stale));
        let successor = rig.event();
        refused(
            call!(zeEventHostSignal(stale)),
            INVALID,
            &["zeEventHostSignal", "stale"],
        );
        assert!(!is_signalled(successor));
        refused(
            call!(zeEventQueryStatus(rig.list().cast())),
            INVALID,
            &["wrong type: list"],
        );
        refused(
            call!(zeFenceReset(successor.cast())),
            INVALID,
            &["wrong type: event"],
        );
        refused(
            call!(zeKernelDestroy(rig.ints(1).0.cast())),
            INVALID,
            &["no handle of this driver"],
        );
        refused(
            call!(zeModuleDestroy(null_mut())),
            ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
            &["module"],
        );
        refused(
            call!(zeDeviceGetProperties(rig.device, null_mut())),
            ZE_RESULT_ERROR_INVALID_NULL_POINTER,
            &["null"],
        );
    });
    if let Some(output) = output {
        let printed = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            printed
                .lines()
                .filter(|line| line.starts_with("zepi driver: ze"))
                .count(),
            6
        );
    }
}

#[test]
fn arguments_must_be_set_and_sized_as_the_module_says() {
    on_both_engines(|rig| {
        let (list, kernel, out) = (rig.list(), rig.kernel(c"record"), rig.ints(1));
        let size = ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        refused(
            try_set(kernel, 0, [0_u8; 9]),
            size,
            &["argument 0", "(record)", "size 16, not 9"],
        );
        refused(
            try_set(kernel, 2, 0_u32),
            size,
            &["argument 2", "size 8, not 4"],
        );
        refused(
            try_set(kernel, 3, 0_u32),
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
            &["no argument 3"],
        );
        refused(try_set(kernel, 1, out), INVALID, &["local memory"]);
        set(kernel, 0, [0_u64; 2]);
        set(kernel, 2, out);
        refused(
            try_launch(list, kernel, NO_EVENT, &[]),
            INVALID,
            &["argument 1", "unset"],
        );

        ok!(zeKernelSetArgumentValue(kernel, 1, 4, null_mut()));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
        ok!(zeMemFree(rig.context, out.0));
        refused(
            try_launch(list, kernel, NO_EVENT, &[]),
            INVALID,
            &["argument 2", "freed"],
        );
        set(kernel, 2, rig.ints(1));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
    });
}

#[test]
fn a_changed_pointer_is_checked_and_held_like_the_first() {
    with(NULL_ENGINE, |rig| {
        let (list, kernel) = (rig.list(), rig.kernel(c"digit"));
        let [first, second] = [(); 2].map(|()| rig.device_memory(4));
        set(kernel, 1, 0_u32);
        set(kernel, 0, first);
        launch(list, kernel, NO_EVENT, &[]);
        set(kernel, 0, Rig::new().device_memory(4));
        let result = try_launch(list, kernel, NO_EVENT, &[]);
        refused(result, INVALID, &["belongs to context"]);

        set(kernel, 0, first);
        launch(list, kernel, NO_EVENT, &[]);
        set(kernel, 0, second);
        ze::pause();
        launch(list, kernel, NO_EVENT, &[]);
        ok!(zeMemFree(rig.context, first));
        let in_use = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
        refused(call!(zeMemFree(rig.context, second)), in_use, &["in use"]);
        ze::resume();
        finish(list);
        ok!(zeMemFree(rig.context, second));
        let result = try_launch(list, kernel, NO_EVENT, &[]);
        refused(result, INVALID, &["argument 0", "freed"]);
    });
}

/// Repeats `call` on two threads until one of them is refused.
fn race(call: impl Fn() -> ze_result_t + Sync, kind: &str) {
    let (caught, start) = (AtomicBool::new(false), Instant::now());
    let repeat = || {
        while !caught.load(SeqCst) && start.elapsed() < Duration::from_nanos(PATIENCE) {
            if call() == ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE {
                caught.store(true, SeqCst);
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(repeat);
        repeat();
    });
    assert!(caught.load(SeqCst));
    assert!(
        ze::findings()
            .first()
            .expect("a finding")
            .contains(&format!("two threads are in {kind}"))
    );
    assert_eq!(call(), ZE_RESULT_SUCCESS);
}

#[test]
fn two_threads_in_one_list_or_kernel_are_caught() {
    with(NULL_ENGINE, |rig| {
        let (list, kernel) = (rig.list() as usize, rig.kernel(c"digit") as usize);
        race(
            || {
                call!(zeCommandListAppendBarrier(
                    list as _,
                    NO_EVENT,
                    0,
                    null_mut()
                ))
            },
            "list",
        );
        race(|| try_set(kernel as _, 1, 0_u32), "kernel");
    });
}

/// More calls in a row than it takes a thread to be let in with no atomic operation.
const STREAK: usize = 3000;

#[test]
fn a_thread_that_has_had_a_list_to_itself_is_still_seen_inside() {
    with(NULL_ENGINE, |rig| {
        let list = rig.list_with(ze_command_queue_desc_t {
            mode: ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            ..Default::default()
        }) as usize;
        let wait_for = |event: usize| {
            call!(zeCommandListAppendWaitOnEvents(
                list as _,
                1,
                &mut (event as _)
            ))
        };
        let open = rig.counter_event() as usize;
        let streak = || (0..STREAK).for_each(|_| assert_eq!(wait_for(open), ZE_RESULT_SUCCESS));
        for _ in 0..3 {
            let gate = rig.event() as usize;
            streak();
            thread::scope(|scope| {
                scope.spawn(|| {
                    streak();
                    assert_eq!(wait_for(gate), ZE_RESULT_SUCCESS);
                });
                eventually(|| {
                    call!(zeCommandListHostSynchronize(list as _, 0)) == ZE_RESULT_NOT_READY
                });
                let result = wait_for(open);
                ok!(zeEventHostSignal(gate as _));
                let in_use = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
                refused(result, in_use, &["two threads are in list"]);
            });
        }
    });
}

#[test]
fn a_steady_launch_is_checked_like_the_first() {
    with(NULL_ENGINE, |rig| {
        let (list, kernel, out) = (rig.list(), rig.kernel(c"digit"), rig.ints(1));
        let (unordered, foreign) = (rig.list_with(Default::default()), Rig::new());
        let (other, event, counter) = (foreign.list(), rig.event(), rig.counter_event());
        for _ in 0..STREAK {
            set(kernel, 0, out);
            set(kernel, 1, 7_u32);
            launch(list, kernel, counter, &[]);
            launch(unordered, kernel, NO_EVENT, &[]);
            ok!(zeCommandListAppendWaitOnEvents(other, 0, null_mut()));
        }
        let is_refused = |list, signal, words| {
            refused(try_launch(list, kernel, signal, &[]), INVALID, &[words]);
        };
        is_refused(other, NO_EVENT, "belongs to context");
        is_refused(list, foreign.event(), "belongs to context");
        is_refused(unordered, counter, "not in order");
        let size = ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        refused(try_set(kernel, 1, 7_u64), size, &["size 4, not 8"]);
        refused(try_set(kernel, 0, 7_u32), size, &["size 8, not 4"]);

        launch(list, kernel, event, &[]);
        assert!(is_signalled(event));
        ze::pause();
        launch(list, kernel, counter, &[]);
        assert!(!is_signalled(counter));
        ze::resume();
        ok!(zeEventDestroy(event));
        is_refused(list, event, "stale");
        ok!(zeMemFree(rig.context, out.0));
        is_refused(list, NO_EVENT, "freed");
    });
}

#[test]
fn threads_that_only_launch_a_kernel_are_never_refused() {
    with(NULL_ENGINE, |rig| {
        let kernel = rig.kernel(c"shaped") as usize;
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let list = rig.list();
                    for _ in 0..50 {
                        (0..STREAK).for_each(|_| launch(list, kernel as _, NO_EVENT, &[]));
                        thread::sleep(Duration::from_micros(100));
                    }
                });
            }
        });
        ok!(zeKernelDestroy(kernel as _));
    });
}

#[test]
fn events_keep_to_their_kind_pool_and_context() {
    with(NULL_ENGINE, |rig| {
        let counter = rig.counter_event();
        let signal_on = |list, event| call!(zeCommandListAppendSignalEvent(list, event));
        refused(
            call!(zeEventHostReset(counter)),
            INVALID,
            &["counter-based"],
        );
        refused(
            call!(zeEventHostSignal(counter)),
            INVALID,
            &["counter-based"],
        );
        refused(
            call!(zeCommandListAppendEventReset(rig.list(), counter)),
            INVALID,
            &["counter-based"],
        );
        refused(
            signal_on(rig.list_with(Default::default()), counter),
            INVALID,
            &["not in order"],
        );
        refused(
            signal_on(rig.regular_list(), counter),
            INVALID,
            &["not for regular lists"],
        );
        refused(
            signal_on(Rig::new().list(), rig.event()),
            INVALID,
            &["belongs to context"],
        );

        let pool = rig.try_pool(false).unwrap();
        let create = |index| {
            call!(zeEventCreate(
                pool,
                &ze_event_desc_t {
                    index,
                    ..Default::default()
                },
                &mut null_mut()
            ))
        };
        assert_eq!(create(0), ZE_RESULT_SUCCESS);
        refused(create(0), INVALID, &["already has an event"]);
        refused(create(1), INVALID, &["index 1 is past"]);
    });
}

#[test]
fn only_a_closed_regular_list_executes() {
    with(NULL_ENGINE, |rig| {
        let (queue, list) = (rig.queue(), rig.regular_list());
        refused(
            try_execute(queue, list, null_mut()),
            INVALID,
            &["not closed"],
        );
        refused(
            try_execute(queue, rig.list(), null_mut()),
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            &["immediate"],
        );
        ok!(zeCommandListClose(list));
        refused(
            call!(zeCommandListAppendSignalEvent(list, rig.event())),
            INVALID,
            &["is closed"],
        );
        let foreign = make!(zeFenceCreate(rig.queue(), &Default::default()));
        refused(
            try_execute(queue, list, foreign),
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            &["not a fence of"],
        );
    });
}

#[test]
fn copies_fills_and_frees_keep_to_their_limits() {
    with(NULL_ENGINE, |rig| {
        let (list, block, mut host) = (rig.list(), rig.device_memory(64), [0_u8; 128]);
        let copy_only = rig.list_with(ze_command_queue_desc_t {
            ordinal: 1,
            ..Default::default()
        });
        let (size, host) = (ZE_RESULT_ERROR_INVALID_SIZE, host.as_mut_ptr().cast());
        refused(
            try_copy(list, host, block, 65),
            size,
            &["past the end of device memory"],
        );
        refused(try_fill(list, block, &[0; 3], 63), size, &["power of two"]);
        refused(try_fill(copy_only, block, &[0; 8], 64), size, &["up to 4"]);
        refused(
            try_fill(list, host, &[0], 1),
            INVALID,
            &["plain host memory"],
        );
        let launched = try_launch(copy_only, rig.kernel(c"shaped"), NO_EVENT, &[]);
        refused(
            launched,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            &["copy-only"],
        );
        refused(
            call!(zeMemFree(rig.context, block.wrapping_byte_add(1))),
            INVALID,
            &["not the start"],
        );
        ok!(zeMemFree(rig.context, block));
        refused(
            call!(zeMemFree(rig.context, block)),
            INVALID,
            &["live memory block"],
        );
    });
}
