//! When commands run, and how the host learns of it.

use std::ptr::null_mut;
use std::thread;
use std::time::{Duration, Instant};

use level_zero_sys::*;

use crate::rig::*;
use crate::ze::{self, call, make, ok};

/// Appends a launch that adds a decimal digit to `number`.
pub fn digit(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    number: Ints,
    digit: u32,
    signal: ze_event_handle_t,
    waits: &[ze_event_handle_t],
) {
    set(kernel, 0, number);
    set(kernel, 1, digit);
    launch(list, kernel, signal, waits);
}

/// Starts a kernel that runs until the returned flag is set.
pub fn start_spinning(
    rig: &Rig,
    list: ze_command_list_handle_t,
    signal: ze_event_handle_t,
) -> Ints {
    let (kernel, flags) = (rig.kernel(c"spin"), rig.ints(2));
    set(kernel, 0, flags);
    set(kernel, 1, flags.at(1));
    launch(list, kernel, signal, &[]);
    let start = Instant::now();
    while flags.get() == 0 {
        assert!(
            start.elapsed() < Duration::from_nanos(PATIENCE),
            "the kernel never started"
        );
        thread::yield_now();
    }
    flags.at(1)
}

#[test]
fn a_running_kernel_holds_up_its_own_list_and_no_other() {
    on_cpu(|rig| {
        let (busy, free, done) = (rig.list(), rig.list(), rig.event());
        let (kernel, number) = (rig.kernel(c"digit"), rig.ints(1));
        let go = start_spinning(rig, busy, done);
        digit(busy, kernel, number, 2, NO_EVENT, &[]);
        digit(free, kernel, number, 1, NO_EVENT, &[]);
        finish(free);
        assert!(!is_signalled(done));
        assert_eq!(number.get(), 1);

        go.set(1);
        finish(busy);
        assert!(is_signalled(done));
        assert_eq!(number.get(), 12);
    });
}

#[test]
fn stalled_lists_cost_no_thread_and_delay_nothing() {
    on_both_engines(|rig| {
        let (kernel, mut gate) = (rig.kernel(c"shaped"), rig.event());
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let stalled: Vec<_> = (0..500).map(|_| rig.list()).collect();
        for &list in &stalled {
            ok!(zeCommandListAppendWaitOnEvents(list, 1, &mut gate));
            launch(list, kernel, NO_EVENT, &[]);
        }
        assert_eq!(threads(), before);

        let free = rig.list();
        launch(free, kernel, NO_EVENT, &[]);
        finish(free);
        assert_eq!(
            call!(zeCommandListHostSynchronize(stalled[0], 1_000_000)),
            ZE_RESULT_NOT_READY
        );
        ok!(zeEventHostSignal(gate));
        stalled.into_iter().for_each(finish);
    });
}

#[test]
fn events_order_lists_and_launches_keep_their_arguments() {
    on_cpu(|rig| {
        let (kernel, number) = (rig.kernel(c"digit"), rig.ints(1));
        let (early, late, between) = (rig.list(), rig.list(), rig.event());
        digit(late, kernel, number, 3, NO_EVENT, &[between]);
        digit(late, kernel, number, 4, NO_EVENT, &[]);
        digit(early, kernel, number, 1, NO_EVENT, &[]);
        digit(early, kernel, number, 2, between, &[]);
        finish(late);
        assert_eq!(number.get(), 1234);
    });
}

#[test]
fn a_pause_starts_nothing() {
    on_both_engines(|rig| {
        let (list, kernel, launched, marked) =
            (rig.list(), rig.kernel(c"shaped"), rig.event(), rig.event());
        ze::pause();
        launch(list, kernel, launched, &[]);
        ok!(zeCommandListAppendSignalEvent(rig.list(), marked));
        let start = Instant::now();
        assert_eq!(
            call!(zeEventHostSynchronize(launched, 20_000_000)),
            ZE_RESULT_NOT_READY
        );
        assert!(start.elapsed() >= Duration::from_millis(20));
        assert!(!is_signalled(marked));
        ze::resume();
        ok!(zeEventHostSynchronize(launched, u64::MAX));
        assert!(is_signalled(marked));
    });
}

#[test]
fn a_counter_based_wait_keeps_the_value_that_it_captured() {
    on_both_engines(|rig| {
        let (mut counter, mut first_gate, mut second_gate) =
            (rig.counter_event(), rig.event(), rig.event());
        let [first, second, waiter] = [(); 3].map(|()| rig.list());
        assert!(is_signalled(counter));
        ok!(zeCommandListAppendBarrier(
            first,
            counter,
            1,
            &mut first_gate
        ));
        ok!(zeCommandListAppendWaitOnEvents(waiter, 1, &mut counter));
        ok!(zeCommandListAppendBarrier(
            second,
            counter,
            1,
            &mut second_gate
        ));
        assert_eq!(
            call!(zeCommandListHostSynchronize(waiter, 0)),
            ZE_RESULT_NOT_READY
        );

        ok!(zeEventHostSignal(first_gate));
        finish(waiter);
        assert!(!is_signalled(counter));
        ok!(zeEventHostSignal(second_gate));
        ok!(zeEventHostSynchronize(counter, PATIENCE));
    });
}

#[test]
fn a_regular_list_runs_at_each_execution() {
    on_cpu(|rig| {
        let (kernel, number, mut list) = (rig.kernel(c"digit"), rig.ints(1), rig.regular_list());
        digit(list, kernel, number, 1, NO_EVENT, &[]);
        digit(list, kernel, number, 2, NO_EVENT, &[]);
        ok!(zeCommandListClose(list));
        assert_eq!(number.get(), 0);

        let queue = rig.queue();
        let fence = make!(zeFenceCreate(queue, &Default::default()));
        for expected in [12, 1212] {
            assert_eq!(call!(zeFenceQueryStatus(fence)), ZE_RESULT_NOT_READY);
            assert_eq!(try_execute(queue, list, fence), ZE_RESULT_SUCCESS);
            ok!(zeFenceHostSynchronize(fence, PATIENCE));
            assert_eq!(number.get(), expected);
            ok!(zeFenceReset(fence));
        }

        let (immediate, mut gate, done) = (rig.list(), rig.event(), rig.counter_event());
        ok!(zeCommandListImmediateAppendCommandListsExp(
            immediate, 1, &mut list, done, 1, &mut gate
        ));
        assert_eq!(
            call!(zeEventHostSynchronize(done, 5_000_000)),
            ZE_RESULT_NOT_READY
        );
        ok!(zeEventHostSignal(gate));
        ok!(zeEventHostSynchronize(done, PATIENCE));
        assert_eq!(number.get(), 121_212);
    });
}

#[test]
fn a_list_can_reset_an_event() {
    on_both_engines(|rig| {
        let (list, mut gate, event) = (rig.list(), rig.event(), rig.event());
        ok!(zeEventHostSignal(event));
        ok!(zeCommandListAppendWaitOnEvents(list, 1, &mut gate));
        ok!(zeCommandListAppendEventReset(list, event));
        assert!(is_signalled(event));
        ok!(zeEventHostSignal(gate));
        finish(list);
        assert!(!is_signalled(event));
    });
}

#[test]
fn a_synchronous_list_returns_when_its_work_is_over() {
    on_cpu(|rig| {
        let desc = ze_command_queue_desc_t {
            mode: ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            ..Default::default()
        };
        let number = rig.ints(1);
        digit(
            rig.list_with(desc),
            rig.kernel(c"digit"),
            number,
            7,
            NO_EVENT,
            &[],
        );
        assert_eq!(number.get(), 7);
    });
}

#[test]
fn threads_pass_a_token_round_with_no_lost_wake_up() {
    on_both_engines(|rig| {
        let events: Vec<_> = (0..2000).map(|_| rig.event() as usize).collect();
        let kernel = rig.kernel(c"shaped") as usize;
        thread::scope(|scope| {
            for turn in 0..4 {
                let events = &events;
                scope.spawn(move || {
                    let list = rig.list();
                    for pair in events.windows(2).skip(turn).step_by(4) {
                        ok!(zeEventHostSynchronize(pair[0] as _, PATIENCE));
                        launch(list, kernel as _, pair[1] as _, &[]);
                    }
                });
            }
            ok!(zeEventHostSignal(events[0] as _));
        });
        ok!(zeEventHostSynchronize(events[1999] as _, PATIENCE));
    });
}

#[test]
fn timestamps_lie_between_two_readings_of_the_clock() {
    for bits in [64, 20] {
        with(&[("ZEPI_TIMESTAMP_BITS", &bits.to_string())], |rig| {
            let clock = || make!(zeDeviceGetGlobalTimestamps(rig.device, &mut 0));
            let (list, mut event, copies) = (rig.list(), rig.event(), rig.ints(10));
            let before: u64 = clock();
            let go = start_spinning(rig, list, event);
            let during = clock();
            assert_eq!(
                call!(zeEventQueryKernelTimestamp(event, &mut Default::default())),
                ZE_RESULT_NOT_READY
            );
            go.set(1);
            ok!(zeCommandListAppendQueryKernelTimestamps(
                list,
                1,
                &mut event,
                copies.0,
                null_mut(),
                NO_EVENT,
                0,
                null_mut()
            ));
            ok!(zeCommandListAppendWriteGlobalTimestamp(
                list,
                copies.at(8).0.cast(),
                NO_EVENT,
                0,
                null_mut()
            ));
            finish(list);

            let times: ze_kernel_timestamp_result_t = make!(zeEventQueryKernelTimestamp(event));
            let (start, end) = (times.global.kernelStart, times.global.kernelEnd);
            let long = |index| {
                u64::from(copies.at(index + 1).get()) << 32 | u64::from(copies.at(index).get())
            };
            assert_eq!([long(0), long(2)], [start, end]);
            assert_eq!(rig.properties().kernelTimestampValidBits, bits);
            match bits {
                64 => assert!([before, start, during, end, long(8), clock()].is_sorted()),
                _ => assert_eq!((start | end) >> bits, 0),
            }
        });
    }
}

#[test]
fn a_lost_device_wakes_waiters_and_still_destroys() {
    on_both_engines(|rig| {
        let (list, kernel, event) = (rig.list(), rig.kernel(c"shaped"), rig.event());
        ze::pause();
        launch(list, kernel, event, &[]);
        let handle = event as usize;
        let waiter = thread::spawn(move || call!(zeEventHostSynchronize(handle as _, u64::MAX)));
        assert_eq!(
            call!(zeEventHostSynchronize(event, 10_000_000)),
            ZE_RESULT_NOT_READY
        );
        ze::lose_device();
        let results = [
            waiter.join().unwrap(),
            call!(zeEventQueryStatus(event)),
            call!(zeCommandListHostSynchronize(list, 0)),
            try_launch(list, kernel, NO_EVENT, &[]),
        ];
        assert_eq!(results, [ZE_RESULT_ERROR_DEVICE_LOST; 4]);
        ok!(zeKernelDestroy(kernel));
        ok!(zeEventDestroy(event));
        ok!(zeCommandListDestroy(list));
        ok!(zeContextDestroy(rig.context));
    });
}

#[test]
fn exit_with_work_in_flight_is_quiet() {
    let output = with(&[], |rig| {
        let (list, kernel, ids) = (rig.list(), rig.kernel(c"ids"), rig.ints(1 << 16));
        set(kernel, 0, ids);
        ze::pause();
        let groups = ze_group_count_t {
            groupCountX: 1 << 16,
            ..ONE_GROUP
        };
        for _ in 0..500 {
            launch_groups(list, kernel, &groups);
        }
        launch(list, kernel, NO_EVENT, &[rig.event()]);
        ze::resume();
    });
    assert_eq!(
        output
            .map(|it| String::from_utf8(it.stderr).unwrap())
            .unwrap_or_default(),
        ""
    );
}
