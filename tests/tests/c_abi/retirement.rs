//! Completed commands are retired, so memory use is bounded by unfinished work, and a free never
//! takes memory from a command that may still use it.

use crate::prelude::*;

/// Too large for any pool.
const LARGE: usize = 65 << 20;

/// Pauses the device, and has `launch` submit a launch that holds the only reference to its kernel.
fn orphan<T>(fixture: &Fixture, launch: impl Fn(Command) -> abi::Result<T>) -> Outcome<T> {
    let kernel = fixture.kernel(c"nothing")?;
    driver::pause();
    let submitted = launch(kernel.over(1))?;
    kernel.release()?;
    assert_eq!(driver::live(Kind::Kernel), 1);
    Ok(submitted)
}

#[test]
fn waiting_on_the_event_alone_retires_a_launch() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let launch = orphan(&fixture, |it| queue.submit(it))?;
            let mut call_log = CallLog::start();
            driver::resume();
            launch.wait()?;
            let code = [Kind::Kernel, Kind::Module];
            assert_eq!(call_log.destroyed(&code), code);
        }
        Ok(())
    });
}

#[test]
fn any_wait_retires_an_earlier_launch_that_has_no_event() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 4)?;
        let waits: [&dyn Fn() -> abi::Result<()>; 3] = [
            &|| fixture.queue.finish(),
            &|| fixture.queue.submit(Barrier)?.wait(),
            &|| fixture.fetch::<u32>(block, 1).map(drop),
        ];
        for (index, wait) in waits.iter().enumerate() {
            orphan(&fixture, |it| fixture.queue.post(it))?;
            driver::resume();
            wait()?;
            assert_eq!(driver::live(Kind::Module), 0, "wait {index}");
        }
        Ok(())
    });
}

#[test]
fn later_submission_retires_a_launch_with_no_wait_at_all() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let other = fixture.kernel_of(&GLOBALS, c"scale_table")?.with(&[&1])?;
        let queues = [fixture.queue, fixture.out_of_order()?];
        for (queue, events) in itertools::iproduct!(queues, [true, false]) {
            let launch = |it| match events {
                true => queue.submit(it)?.release(),
                false => queue.post(it),
            };
            let kernel = fixture.kernel(c"nothing")?;
            driver::pause();
            launch(kernel.over(1))?;
            kernel.release()?;
            assert_eq!(driver::live(Kind::Module), 2);

            driver::resume();
            eventually("the first kernel's module goes", || {
                launch(other.over(1)).unwrap();
                driver::live(Kind::Module) == 1
            });
        }
        Ok(())
    });
}

#[test]
fn a_busy_queue_is_released_at_once_and_retired_with_no_further_call() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        for queue in [fixture.in_order()?, fixture.out_of_order()?] {
            orphan(&fixture, |it| queue.post(it))?;
            queue.release()?;
            assert_eq!(driver::live(Kind::Kernel), 1);
            driver::resume();
            eventually("the module goes", || driver::live(Kind::Module) == 0);
        }
        Ok(())
    });
}

#[test]
fn a_released_queue_that_is_stuck_does_not_hold_up_another() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (stuck, user_event) = (fixture.in_order()?, fixture.context.host_event()?);
        stuck.post_after(&[user_event], Barrier)?;
        stuck.release()?;

        orphan(&fixture, |it| fixture.queue.post(it))?;
        fixture.queue.release()?;
        driver::resume();
        eventually("the module goes", || driver::live(Kind::Module) == 0);
        Ok(user_event.complete()?)
    });
}

#[test]
fn an_event_stays_good_after_its_queue_is_released() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let launch = orphan(&fixture, |it| fixture.queue.submit(it))?;
        fixture.queue.release()?;
        assert!(!launch.is_complete()?);
        let waiter = fixture.in_order()?.submit_after(&[launch], Marker)?;

        driver::resume();
        waiter.wait()?;
        launch.wait()?;
        assert!(launch.is_complete()?);
        Ok(())
    });
}

#[test]
fn a_stream_that_never_waits_stays_in_bounded_memory() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, out) = (
            fixture.kernel(c"ramp")?,
            fixture.allocate(Usm::Device, 256)?,
        );
        let queues = [fixture.queue, fixture.out_of_order()?];
        for (queue, events) in itertools::iproduct!(queues, [true, false]) {
            let stream = abi::LaunchLoop {
                queue,
                kernel,
                out,
                events,
            };
            stream.launch(0..20_000)?;
            let before = heap::resident_bytes();
            stream.launch(0..200_000)?;
            // The bound is tight enough to detect a leak of eight bytes for each launch.
            let growth = heap::resident_bytes().saturating_sub(before);
            assert!(growth < 1 << 20, "{growth} bytes; events: {events}");
            assert!(driver::live(Kind::Event) < 10_000);
        }
        Ok(())
    });
}

#[test]
fn submission_never_waits_for_capacity_and_idle_events_are_bounded() {
    run(null().on_each_path(), |harness| {
        const BURST: u32 = 30_000;
        let fixture = harness.fixture()?;
        let (kernel, out) = (
            fixture.kernel(c"ramp")?,
            fixture.allocate(Usm::Device, 256)?,
        );
        let (queue, events) = (fixture.queue, true);
        driver::pause();
        abi::LaunchLoop {
            queue,
            kernel,
            out,
            events,
        }
        .launch(0..BURST)?;
        driver::resume();
        queue.finish()?;
        for kind in [Kind::Event, Kind::List, Kind::Fence] {
            let idle = driver::live(kind);
            assert!(idle < u64::from(BURST / 3), "{idle} idle of kind {kind:?}");
        }
        Ok(())
    });
}

#[test]
fn queues_that_come_and_go_leave_a_bounded_number_of_lists() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let queues: Vec<_> = (0..1000)
            .map(|_| fixture.in_order())
            .collect::<Result<_, _>>()?;
        for queue in &queues {
            queue.submit(Barrier)?.release()?;
        }
        for queue in queues {
            queue.finish()?;
            queue.release()?;
        }
        assert!(
            driver::live(Kind::List) < 300,
            "{}",
            driver::live(Kind::List)
        );
        Ok(())
    });
}

#[test]
fn a_block_freed_under_a_launch_is_not_reused_until_that_has_completed() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"ramp")?;
        for kind in Usm::ALL {
            let (block, result) = (fixture.allocate(kind, 256)?, Ptr::zeroed(256));
            driver::pause();
            // Work on any queue of the context counts.
            let queue = fixture.in_order()?;
            queue.post(kernel.with(&[&block, &2, &1])?.over(64))?;
            queue.post(Memcpy(result, block, 256))?;
            fixture.context.free(block)?;
            for _ in 0..200 {
                assert_ne!(fixture.allocate(kind, 256)?, block);
            }
            driver::resume();
            queue.finish()?;
            assert_eq!(result.read::<u32>(64), ramp(64, 2, 1));
        }
        Ok(())
    });
}

#[test]
fn a_freed_block_goes_back_to_the_driver_once_earlier_work_has_completed() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, block) = (
            fixture.kernel(c"nothing")?,
            fixture.allocate(Usm::Device, LARGE)?,
        );
        let mut call_log = CallLog::start();
        driver::pause();
        // The block is no argument, but a kernel can reach any memory through a stored pointer.
        fixture.queue.post(kernel.over(1))?;
        fixture.context.free(block)?;
        let user_event = fixture.context.host_event()?;
        fixture.queue.post_after(&[user_event], kernel.over(1))?;
        assert_eq!(call_log.times_destroyed(block.address()), 0);

        // The block must go back to the driver although later work is still blocked and no further
        // call is made.
        driver::resume();
        eventually("the block is freed", || {
            call_log.times_destroyed(block.address()) == 1
        });
        Ok(user_event.complete()?)
    });
}

#[test]
fn a_free_also_waits_for_the_work_of_a_released_queue() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, LARGE)?;
        let mut call_log = CallLog::start();
        orphan(&fixture, |it| fixture.queue.post(it))?;
        fixture.queue.release()?;
        fixture.context.free(block)?;
        assert_eq!(call_log.times_destroyed(block.address()), 0);
        driver::resume();
        eventually("the block is freed", || {
            call_log.times_destroyed(block.address()) == 1
        });
        Ok(())
    });
}

#[test]
fn work_in_another_context_does_not_delay_a_free() {
    run(null(), |harness| {
        let (busy, idle) = (harness.fixture()?, harness.fixture()?);
        let block = idle.allocate(Usm::Device, LARGE)?;
        orphan(&busy, |it| busy.queue.post(it))?;
        let mut call_log = CallLog::start();
        idle.context.free(block)?;
        assert_eq!(call_log.times_destroyed(block.address()), 1);
        Ok(())
    });
}

#[test]
fn allocating_launching_and_freeing_without_a_wait_reuses_memory() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"ramp")?;
        let mut call_log = CallLog::start();
        for _ in 0..3000 {
            let block = fixture.allocate(Usm::Device, 1 << 20)?;
            fixture
                .queue
                .post(kernel.with(&[&block, &1, &0])?.over(4))?;
            fixture.context.free(block)?;
        }
        let made = call_log.count("zeMemAlloc");
        assert!(made < 300, "{made} allocations from the driver");
        Ok(())
    });
}

#[test]
fn ten_times_the_launches_hold_no_more_memory() {
    run(null().and_without("counter-events"), |harness| {
        const OUTSTANDING: u32 = 1000;
        let bursts = scale(20, 1000);
        let fixture = harness.fixture()?;
        let (kernel, out) = (
            fixture.kernel(c"ramp")?,
            fixture.allocate(Usm::Device, 256)?,
        );
        for events in [true, false] {
            let stream = abi::LaunchLoop {
                queue: fixture.in_order()?,
                kernel,
                out,
                events,
            };
            let held_after = |bursts: u32| -> abi::Result<usize> {
                for _ in 0..bursts {
                    driver::pause();
                    stream.launch(1..OUTSTANDING)?;
                    let last = stream.queue.submit(kernel.over(1))?;
                    driver::resume();
                    // Query the native event directly, so that the plugin is never asked to wait.
                    let native = last.native()?;
                    eventually("the device catches up", || ze::is_signalled(native));
                    last.release()?;
                }
                Ok(heap::resident_bytes())
            };
            let (early, late) = (held_after(bursts)?, held_after(9 * bursts)?);
            println!("events: {events}; {early} bytes, then {late}");
            assert!(
                late <= early + early / 20,
                "{early} bytes, then {late}; events: {events}"
            );
        }
        Ok(())
    });
}

#[test]
fn the_lists_that_held_commands_needed_are_closed_after_a_finish() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.out_of_order()?, fixture.kernel(c"nothing")?);
        let mut user_events = Vec::new();
        for index in 0..1000 {
            user_events.push(fixture.context.host_event()?);
            queue.post_after(&user_events[index..], kernel.over(1))?;
        }
        user_events.into_iter().try_for_each(Event::complete)?;
        queue.finish()?;
        let open = driver::live(Kind::List) + driver::live(Kind::Queue);
        assert!(open < 300, "{open} lists and queues");
        Ok(())
    });
}
