//! Wrong calls are refused by name, and leave the driver sound.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::*;

#[test]
fn bad_handles_are_told_apart_and_printed() {
    let output = with(&[NULL], |h| {
        let stale = h.event();
        ok!(zeEventDestroy(stale));
        let successor = h.event();
        invalid(
            call!(zeEventHostSignal(stale)),
            "zeEventHostSignal ... stale",
        );
        assert!(!is_signalled(successor));
        invalid(
            call!(zeEventQueryStatus(h.list().cast())),
            "wrong type: list",
        );
        invalid(call!(zeFenceReset(successor.cast())), "wrong type: event");
        invalid(
            call!(zeKernelDestroy(h.ints(1).0.cast())),
            "no handle of this driver",
        );
        refused(
            call!(zeModuleDestroy(null_mut())),
            ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
            "module",
        );
        refused(
            call!(zeDeviceGetProperties(h.device, null_mut())),
            ZE_RESULT_ERROR_INVALID_NULL_POINTER,
            "null",
        );
    });
    if let Some(output) = output {
        let printed = stderr(output);
        let findings = (printed.lines()).filter(|line| line.starts_with("zepi driver: ze"));
        assert_eq!(findings.count(), 6);
    }
}

#[test]
fn arguments_must_be_set_and_sized_as_the_module_says() {
    on_cpu_and_null(|h| {
        let (list, kernel, out) = (h.list(), h.kernel(c"record"), h.ints(1));
        let size = ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        refused(
            try_set(kernel, 0, [0_u8; 9]),
            size,
            "argument 0 ... (record) ... size 16, not 9",
        );
        refused(
            try_set(kernel, 2, 0_u32),
            size,
            "argument 2 ... size 8, not 4",
        );
        refused(
            try_set(kernel, 3, 0_u32),
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
            "no argument 3",
        );
        invalid(try_set(kernel, 1, out), "local memory");
        set(kernel, 0, [0_u64; 2]);
        set(kernel, 2, out);
        invalid(try_launch(list, kernel), "argument 1 ... unset");

        ok!(zeKernelSetArgumentValue(kernel, 1, 4, null_mut()));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
        ok!(zeMemFree(h.context, out.0));
        invalid(try_launch(list, kernel), "argument 2 ... freed");
        set(kernel, 2, h.ints(1));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
    });
}

#[test]
fn a_changed_pointer_is_checked_and_held_like_the_first() {
    on_null(|h| {
        let (list, kernel) = (h.list(), h.kernel(c"digit"));
        let [first, second] = [(); 2].map(|()| h.device_memory(4));
        set(kernel, 1, 0_u32);
        set(kernel, 0, first);
        launch(list, kernel, NO_EVENT, &[]);
        set(kernel, 0, Harness::new().device_memory(4));
        let result = try_launch(list, kernel);
        invalid(result, "belongs to context");

        set(kernel, 0, first);
        launch(list, kernel, NO_EVENT, &[]);
        set(kernel, 0, second);
        ze::pause();
        launch(list, kernel, NO_EVENT, &[]);
        ok!(zeMemFree(h.context, first));

        in_use(h.free(second), "in use");
        ze::resume();
        finish(list);
        ok!(zeMemFree(h.context, second));
        let result = try_launch(list, kernel);
        invalid(result, "argument 0 ... freed");
    });
}

/// Repeats `call` on two threads until one of them is refused.
fn race(call: impl Fn() -> ze_result_t + Sync, kind: &str) {
    let (caught, start) = (AtomicBool::new(false), Instant::now());
    let repeat = || {
        while !caught.load(SeqCst) && start.elapsed() < Duration::from_nanos(TIMEOUT) {
            if call() == IN_USE {
                caught.store(true, SeqCst);
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(repeat);
        repeat();
    });
    assert!(caught.load(SeqCst));
    assert!(ze::findings()[0].contains(&format!("two threads are in {kind}")));
    assert_eq!(call(), OK);
}

#[test]
fn two_threads_in_one_list_or_kernel_are_caught() {
    on_null(|h| {
        let (list, kernel) = (h.list() as usize, h.kernel(c"digit") as usize);
        let barrier = || try_append!(zeCommandListAppendBarrier(list as _));
        race(barrier, "list");
        race(|| try_set(kernel as _, 1, 0_u32), "kernel");
    });
}

/// Enough calls that a lock or a check which favoured the steady case would show it.
const MANY: usize = 3000;

#[test]
fn a_thread_that_has_had_a_list_to_itself_is_still_seen_inside() {
    on_null(|h| {
        let list = h.synchronous_list() as usize;
        let wait_for = |event: usize| try_wait_on(list as _, event as _);
        let open = h.counter_event() as usize;
        let repeat = || (0..MANY).for_each(|_| assert_eq!(wait_for(open), OK));
        for _ in 0..3 {
            let blocker = h.event() as usize;
            repeat();
            thread::scope(|scope| {
                scope.spawn(|| {
                    repeat();
                    assert_eq!(wait_for(blocker), OK);
                });
                eventually(|| sync_list(list as _, 0) == NOT_READY);
                let result = wait_for(open);
                ok!(zeEventHostSignal(blocker as _));

                in_use(result, "two threads are in list");
            });
        }
    });
}

#[test]
fn a_steady_launch_is_checked_like_the_first() {
    on_null(|h| {
        let (list, kernel, out) = (h.list(), h.kernel(c"digit"), h.ints(1));
        let (unordered, foreign) = (h.unordered_list(), Harness::new());
        let (other, event, counter) = (foreign.list(), h.event(), h.counter_event());
        for _ in 0..MANY {
            set(kernel, 0, out);
            set(kernel, 1, 7_u32);
            launch(list, kernel, counter, &[]);
            launch(unordered, kernel, NO_EVENT, &[]);
            ok!(zeCommandListAppendWaitOnEvents(other, 0, null_mut()));
        }
        let is_refused = |list, signal, words| {
            let (one, waits) = (&groups(1, 1, 1), []);
            let result = try_append!(
                zeCommandListAppendLaunchKernel(list, kernel, one),
                signal,
                waits
            );
            invalid(result, words);
        };
        is_refused(other, NO_EVENT, "belongs to context");
        is_refused(list, foreign.event(), "belongs to context");
        is_refused(unordered, counter, "not in order");
        let size = ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        refused(try_set(kernel, 1, 7_u16), size, "size 4, not 2");
        refused(try_set(kernel, 0, 7_u32), size, "size 8, not 4");

        launch(list, kernel, event, &[]);
        assert!(is_signalled(event));
        ze::pause();
        launch(list, kernel, counter, &[]);
        assert!(!is_signalled(counter));
        ze::resume();
        ok!(zeEventDestroy(event));
        is_refused(list, event, "stale");
        ok!(zeMemFree(h.context, out.0));
        is_refused(list, NO_EVENT, "freed");
    });
}

#[test]
fn threads_that_only_launch_a_kernel_are_never_refused() {
    on_null(|h| {
        let kernel = h.kernel(c"shaped") as usize;
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let list = h.list();
                    for _ in 0..50 {
                        (0..MANY).for_each(|_| launch(list, kernel as _, NO_EVENT, &[]));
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
    on_null(|h| {
        let counter = h.counter_event();

        invalid(call!(zeEventHostReset(counter)), "counter-based");
        invalid(call!(zeEventHostSignal(counter)), "counter-based");
        invalid(
            call!(zeCommandListAppendEventReset(h.list(), counter)),
            "counter-based",
        );
        invalid(try_signal(h.unordered_list(), counter), "not in order");
        invalid(
            try_signal(h.regular_list(), counter),
            "not for regular lists",
        );
        invalid(
            try_signal(Harness::new().list(), h.event()),
            "belongs to context",
        );

        let pool = h.try_pool(false, true).unwrap();
        let create = |index| {
            let desc = ze_event_desc_t {
                index,
                ..Default::default()
            };
            call!(zeEventCreate(pool, &desc, &mut null_mut()))
        };
        assert_eq!(create(0), OK);
        invalid(create(0), "already has an event");
        invalid(create(1), "index 1 is past");
    });
}

#[test]
fn only_a_closed_regular_list_executes() {
    on_null(|h| {
        let (queue, list) = (h.queue(), h.regular_list());
        invalid(try_execute(queue, list, null_mut()), "not closed");
        refused(
            try_execute(queue, h.list(), null_mut()),
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "immediate",
        );
        ok!(zeCommandListClose(list));
        invalid(try_signal(list, h.event()), "is closed");
        let foreign = make!(zeFenceCreate(h.queue(), &Default::default()));
        refused(
            try_execute(queue, list, foreign),
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "not a fence of",
        );
    });
}

#[test]
fn copies_fills_and_frees_keep_to_their_limits() {
    on_null(|h| {
        let (list, block, mut host) = (h.list(), h.device_memory(64), [0_u8; 128]);
        let copy_only = h.copy_list();
        let (size, host) = (ZE_RESULT_ERROR_INVALID_SIZE, host.as_mut_ptr().cast());
        refused(
            try_copy(list, host, block, 65),
            size,
            "past the end of device memory",
        );
        refused(try_fill(list, block, &[0; 3], 63), size, "power of two");
        refused(try_fill(copy_only, block, &[0; 8], 64), size, "up to 4");
        invalid(try_fill(list, host, &[0], 1), "plain host memory");
        let launched = try_launch(copy_only, h.kernel(c"shaped"));
        refused(
            launched,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "copy-only",
        );
        invalid(h.free(block.wrapping_byte_add(1)), "not the start");
        ok!(zeMemFree(h.context, block));
        invalid(h.free(block), "live memory block");
    });
}
