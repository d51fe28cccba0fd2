//! A thread that waits sleeps, and does not keep a core busy.

use std::thread;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::harness::*;
use crate::ordering::start_spinning;

const LONG_WAIT: Duration = Duration::from_millis(600);
/// A thread that spins takes more than this of a long wait, even on a crowded machine.
const LITTLE: Duration = Duration::from_millis(15);

fn cpu_time(clock: ClockId) -> Duration {
    let time = clock_gettime(clock);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Makes every kind of blocking call, each on a thread of its own, for work that is behind
/// `blocker`. `meanwhile` must let that work end. Returns the processor time that the whole process
/// took.
fn wait_in_every_way(h: &Harness, blocker: Event, meanwhile: impl FnOnce()) -> Duration {
    let (list, counter, queue) = (h.list(), h.counter_event(), h.queue());
    let fence = make!(zeFenceCreate(queue, &Default::default()));
    let recorded = h.regular_list();
    barrier(list, counter, &[blocker]);
    wait_on(recorded, blocker);
    ok!(zeCommandListClose(recorded));
    assert_eq!(try_execute(queue, recorded, fence), OK);
    let synchronous = h.synchronous_list() as usize;
    let [list, queue, fence] = [list as usize, queue as usize, fence as usize];
    let [blocker, counter, block] = [blocker as usize, counter as usize, h.ints(1).0 as usize];

    let waits: [&(dyn Fn() -> ze_result_t + Sync); 8] = [
        &|| sync_event(blocker as _, u64::MAX),
        &|| sync_event(blocker as _, TIMEOUT),
        &|| sync_event(counter as _, u64::MAX),
        &|| sync_list(list as _, u64::MAX),
        &|| call!(zeCommandQueueSynchronize(queue as _, u64::MAX)),
        &|| call!(zeFenceHostSynchronize(fence as _, u64::MAX)),
        &|| try_wait_on(synchronous as _, blocker as _),
        &|| h.free_ext(block as _, false),
    ];
    thread::scope(|scope| {
        let waiters = waits.map(|wait| {
            scope.spawn(move || {
                assert_eq!(wait(), OK);
                cpu_time(ClockId::ThreadCPUTime)
            })
        });
        let before = cpu_time(ClockId::ProcessCPUTime);
        thread::sleep(LONG_WAIT);
        let all = cpu_time(ClockId::ProcessCPUTime) - before;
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
    on_cpu_and_null(|h| {
        let (kernel, blocker) = (h.kernel(c"shaped"), h.event());
        ze::pause();
        launch(h.list(), kernel, blocker, &[]);
        let taken = wait_in_every_way(h, blocker, ze::resume);
        assert!(taken < LITTLE, "the process took {taken:?}");
    });
}

#[test]
fn waiters_sleep_while_a_kernel_runs() {
    on_cpu(|h| {
        let blocker = h.event();
        let go = start_spinning(h, h.list(), blocker);
        wait_in_every_way(h, blocker, || go.set(1));
    });
}

#[test]
fn a_command_starts_without_a_waiter_after_many_that_had_one() {
    on_cpu(|h| {
        let (list, kernel, number) = (h.list(), h.kernel(c"digit"), h.ints(1));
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
}
