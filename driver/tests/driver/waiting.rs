//! What a thread does while it waits: it sleeps, or runs the commands that it waits for.

use std::mem::MaybeUninit;
use std::thread;
use std::time::Duration;

use level_zero_sys::*;

use crate::ordering::{digit, start_spinning};
use crate::rig::*;
use crate::ze::{self, call, make, ok};

const LONG_WAIT: Duration = Duration::from_millis(600);
/// A thread that spins takes more than this of a long wait, even on a crowded machine.
const LITTLE: Duration = Duration::from_millis(15);

fn cpu_time(clock: libc::clockid_t) -> Duration {
    let mut time = MaybeUninit::uninit();
    // SAFETY: a call that succeeds fills in the time.
    let time = unsafe {
        assert_eq!(libc::clock_gettime(clock, time.as_mut_ptr()), 0);
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Runs `body` on a thread with `megabytes` of stack.
fn with_stack(megabytes: usize, body: impl FnOnce() + Send) {
    let builder = thread::Builder::new().stack_size(megabytes << 20);
    thread::scope(|scope| builder.spawn_scoped(scope, body).unwrap().join().unwrap());
}

/// Makes every kind of blocking call, each on a thread of its own, for work that is behind `gate`.
/// `meanwhile` must let that work end. Returns the processor time that the whole process took.
fn wait_in_every_way(rig: &Rig, mut gate: ze_event_handle_t, meanwhile: impl FnOnce()) -> Duration {
    let (list, counter, queue) = (rig.list(), rig.counter_event(), rig.queue());
    let (recorded, fence) = (
        rig.regular_list(),
        make!(zeFenceCreate(queue, &Default::default())),
    );
    ok!(zeCommandListAppendBarrier(list, counter, 1, &mut gate));
    ok!(zeCommandListAppendWaitOnEvents(recorded, 1, &mut gate));
    ok!(zeCommandListClose(recorded));
    assert_eq!(try_execute(queue, recorded, fence), ZE_RESULT_SUCCESS);
    let synchronous = rig.list_with(ze_command_queue_desc_t {
        mode: ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
        ..Default::default()
    }) as usize;
    let [list, queue, fence] = [list as usize, queue as usize, fence as usize];
    let [gate, counter, block] = [gate as usize, counter as usize, rig.ints(1).0 as usize];
    let context = rig.context as usize;
    let free = || {
        let desc = ze_memory_free_ext_desc_t {
            freePolicy: ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE.0,
            ..Default::default()
        };
        call!(zeMemFreeExt(context as _, &desc, block as _))
    };
    let waits: [&(dyn Fn() -> ze_result_t + Sync); 8] = [
        &|| call!(zeEventHostSynchronize(gate as _, u64::MAX)),
        &|| call!(zeEventHostSynchronize(gate as _, PATIENCE)),
        &|| call!(zeEventHostSynchronize(counter as _, u64::MAX)),
        &|| call!(zeCommandListHostSynchronize(list as _, u64::MAX)),
        &|| call!(zeCommandQueueSynchronize(queue as _, u64::MAX)),
        &|| call!(zeFenceHostSynchronize(fence as _, u64::MAX)),
        &|| {
            call!(zeCommandListAppendWaitOnEvents(
                synchronous as _,
                1,
                &mut (gate as _)
            ))
        },
        &free,
    ];
    thread::scope(|scope| {
        let waiters = waits.map(|wait| {
            scope.spawn(move || {
                assert_eq!(wait(), ZE_RESULT_SUCCESS);
                cpu_time(libc::CLOCK_THREAD_CPUTIME_ID)
            })
        });
        let before = cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID);
        thread::sleep(LONG_WAIT);
        let all = cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID) - before;
        let has_any_returned = waiters.iter().any(|it| it.is_finished());
        meanwhile();
        assert!(!has_any_returned);
        let most = waiters.map(|it| it.join().unwrap()).into_iter().max();
        assert!(most < Some(LITTLE), "a waiter took {most:?}");
        all
    })
}

#[test]
fn nothing_spins_while_the_device_is_paused() {
    on_both_engines(|rig| {
        let (kernel, gate) = (rig.kernel(c"shaped"), rig.event());
        ze::pause();
        launch(rig.list(), kernel, gate, &[]);
        let taken = wait_in_every_way(rig, gate, ze::resume);
        assert!(taken < LITTLE, "the process took {taken:?}");
    });
}

#[test]
fn waiters_sleep_while_a_kernel_runs() {
    on_cpu(|rig| {
        let gate = rig.event();
        let go = start_spinning(rig, rig.list(), gate);
        wait_in_every_way(rig, gate, || go.set(1));
    });
}

#[test]
fn a_command_that_is_left_for_a_waiter_starts_without_one() {
    on_cpu(|rig| {
        with_stack(8, || {
            let (list, kernel, number) = (rig.list(), rig.kernel(c"digit"), rig.ints(1));
            for _ in 0..10 {
                for _ in 0..50 {
                    number.set(4);
                    digit(list, kernel, number, 2, NO_EVENT, &[]);
                    ok!(zeCommandListHostSynchronize(list, u64::MAX));
                    assert_eq!(number.get(), 42);
                }
                digit(list, kernel, number, 1, NO_EVENT, &[]);
                eventually(|| number.get() == 421);
            }
            finish(list);
        });
    });
}
