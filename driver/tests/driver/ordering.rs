//! When commands run, and how the host learns of it.

use std::thread;
use std::time::{Duration, Instant};

use crate::harness::*;

/// Starts a kernel that runs until the returned flag is set.
pub fn start_spinning(h: &Harness, list: List, signal: Event) -> Ints {
    let (kernel, flags) = (h.kernel(c"spin"), h.ints(2));
    set(kernel, 0, flags);
    set(kernel, 1, flags.at(1));
    launch(list, kernel, signal, &[]);
    eventually(|| flags.get() != 0);
    flags.at(1)
}

#[test]
fn a_running_kernel_holds_up_its_own_list_and_no_other() {
    on_cpu(|h| {
        let (busy, free, done) = (h.list(), h.list(), h.event());
        let (kernel, number) = (h.kernel(c"digit"), h.ints(1));
        let go = start_spinning(h, busy, done);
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
    on_cpu_and_null(|h| {
        let (kernel, blocker) = (h.kernel(c"shaped"), h.event());
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let stalled: Vec<_> = (0..500).map(|_| h.list()).collect();
        for &list in &stalled {
            wait_on(list, blocker);
            launch(list, kernel, NO_EVENT, &[]);
        }
        assert_eq!(threads(), before);

        let free = h.list();
        launch(free, kernel, NO_EVENT, &[]);
        finish(free);
        assert_eq!(sync_list(stalled[0], 1_000_000), NOT_READY);
        ok!(zeEventHostSignal(blocker));
        stalled.into_iter().for_each(finish);
    });
}

#[test]
fn events_order_lists_and_launches_keep_their_arguments() {
    on_cpu(|h| {
        let (kernel, number) = (h.kernel(c"digit"), h.ints(1));
        let (early, late, between) = (h.list(), h.list(), h.event());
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
    on_cpu_and_null(|h| {
        let (list, kernel, launched, marked) =
            (h.list(), h.kernel(c"shaped"), h.event(), h.event());
        ze::pause();
        launch(list, kernel, launched, &[]);
        ok!(zeCommandListAppendSignalEvent(h.list(), marked));
        let start = Instant::now();
        assert_eq!(sync_event(launched, 20_000_000), NOT_READY);
        assert!(start.elapsed() >= Duration::from_millis(20));
        assert!(!is_signalled(marked));
        ze::resume();
        ok!(zeEventHostSynchronize(launched, u64::MAX));
        assert!(is_signalled(marked));
    });
}

#[test]
fn a_counter_based_wait_keeps_the_value_that_it_captured() {
    on_cpu_and_null(|h| {
        let (counter, first_blocker, second_blocker) = (h.counter_event(), h.event(), h.event());
        let [first, second, waiter] = [(); 3].map(|()| h.list());
        assert!(is_signalled(counter));
        barrier(first, counter, &[first_blocker]);
        wait_on(waiter, counter);
        barrier(second, counter, &[second_blocker]);
        assert_eq!(sync_list(waiter, 0), NOT_READY);

        ok!(zeEventHostSignal(first_blocker));
        finish(waiter);
        assert!(!is_signalled(counter));
        ok!(zeEventHostSignal(second_blocker));
        ok!(zeEventHostSynchronize(counter, TIMEOUT));
    });
}

#[test]
fn a_regular_list_runs_at_each_execution() {
    on_cpu(|h| {
        let (kernel, number, list) = (h.kernel(c"digit"), h.ints(1), h.regular_list());
        digit(list, kernel, number, 1, NO_EVENT, &[]);
        digit(list, kernel, number, 2, NO_EVENT, &[]);
        ok!(zeCommandListClose(list));
        assert_eq!(number.get(), 0);

        let queue = h.queue();
        let fence = make!(zeFenceCreate(queue, &Default::default()));
        for expected in [12, 1212] {
            assert_eq!(call!(zeFenceQueryStatus(fence)), NOT_READY);
            assert_eq!(try_execute(queue, list, fence), OK);
            ok!(zeFenceHostSynchronize(fence, TIMEOUT));
            assert_eq!(number.get(), expected);
            ok!(zeFenceReset(fence));
        }

        let (immediate, blocker, done) = (h.list(), h.event(), h.counter_event());
        assert_eq!(try_append_list(immediate, list, done, &[blocker]), OK);
        assert_eq!(sync_event(done, 5_000_000), NOT_READY);
        ok!(zeEventHostSignal(blocker));
        ok!(zeEventHostSynchronize(done, TIMEOUT));
        assert_eq!(number.get(), 121_212);
    });
}

#[test]
fn a_list_can_reset_an_event() {
    on_cpu_and_null(|h| {
        let (list, blocker, event) = (h.list(), h.event(), h.event());
        ok!(zeEventHostSignal(event));
        wait_on(list, blocker);
        ok!(zeCommandListAppendEventReset(list, event));
        assert!(is_signalled(event));
        ok!(zeEventHostSignal(blocker));
        finish(list);
        assert!(!is_signalled(event));
    });
}

#[test]
fn a_synchronous_list_returns_when_its_work_has_completed() {
    on_cpu(|h| {
        let (list, kernel, number) = (h.synchronous_list(), h.kernel(c"digit"), h.ints(1));
        digit(list, kernel, number, 7, NO_EVENT, &[]);
        assert_eq!(number.get(), 7);
    });
}

#[test]
fn threads_pass_a_token_round_with_no_lost_wake_up() {
    on_cpu_and_null(|h| {
        let events: Vec<_> = (0..2000).map(|_| h.event() as usize).collect();
        let kernel = h.kernel(c"shaped") as usize;
        thread::scope(|scope| {
            for turn in 0..4 {
                let events = &events;
                scope.spawn(move || {
                    let list = h.list();
                    for pair in events.windows(2).skip(turn).step_by(4) {
                        ok!(zeEventHostSynchronize(pair[0] as _, TIMEOUT));
                        launch(list, kernel as _, pair[1] as _, &[]);
                    }
                });
            }
            ok!(zeEventHostSignal(events[0] as _));
        });
        ok!(zeEventHostSynchronize(events[1999] as _, TIMEOUT));
    });
}

#[test]
fn timestamps_lie_between_two_readings_of_the_clock() {
    for bits in [64, 20] {
        with(&[("ZEPI_TIMESTAMP_BITS", &bits.to_string())], |h| {
            let clock = || make!(zeDeviceGetGlobalTimestamps(h.device, &mut 0));
            let (list, mut event, copies) = (h.list(), h.event(), h.ints(10));
            let before: u64 = clock();
            let go = start_spinning(h, list, event);
            let during = clock();
            assert_eq!(
                call!(zeEventQueryKernelTimestamp(event, &mut Default::default())),
                NOT_READY
            );
            go.set(1);
            append!(zeCommandListAppendQueryKernelTimestamps(
                list,
                1,
                &mut event,
                copies.0,
                null_mut()
            ));
            append!(zeCommandListAppendWriteGlobalTimestamp(
                list,
                copies.at(8).0.cast()
            ));
            finish(list);

            let times: ze_kernel_timestamp_result_t = make!(zeEventQueryKernelTimestamp(event));
            let (start, end) = (times.global.kernelStart, times.global.kernelEnd);
            let long = |index| {
                u64::from(copies.at(index + 1).get()) << 32 | u64::from(copies.at(index).get())
            };
            assert_eq!([long(0), long(2)], [start, end]);
            assert_eq!(h.properties().kernelTimestampValidBits, bits);
            match bits {
                64 => assert!([before, start, during, end, long(8), clock()].is_sorted()),
                _ => assert_eq!((start | end) >> bits, 0),
            }
        });
    }
}

#[test]
fn a_lost_device_wakes_waiters_and_still_destroys() {
    on_cpu_and_null(|h| {
        let (list, kernel, event) = (h.list(), h.kernel(c"shaped"), h.event());
        ze::pause();
        launch(list, kernel, event, &[]);
        let handle = event as usize;
        let waiter = thread::spawn(move || sync_event(handle as _, u64::MAX));
        assert_eq!(sync_event(event, 10_000_000), NOT_READY);
        ze::lose_device();
        let results = [
            waiter.join().unwrap(),
            call!(zeEventQueryStatus(event)),
            sync_list(list, 0),
            try_launch(list, kernel),
        ];
        assert_eq!(results, [LOST; 4]);
        ok!(zeKernelDestroy(kernel));
        ok!(zeEventDestroy(event));
        ok!(zeCommandListDestroy(list));
        ok!(zeContextDestroy(h.context));
    });
}

#[test]
fn exit_with_work_in_flight_is_quiet() {
    let output = with(&[], |h| {
        let (list, kernel, ids) = (h.list(), h.kernel(c"ids"), h.ints(1 << 16));
        set(kernel, 0, ids);
        ze::pause();
        (0..500).for_each(|_| launch_groups(list, kernel, &groups(1 << 16, 1, 1)));
        launch(list, kernel, NO_EVENT, &[h.event()]);
        ze::resume();
    });
    assert_eq!(output.map(stderr).unwrap_or_default(), "");
}
