//! Completed commands are retired, so memory use is bounded by unfinished work, and a free never
//! takes memory from a command that may still use it.

use crate::prelude::*;

/// Too large for any pool.
const LARGE: usize = 65 << 20;

/// Pauses the device, and has `launch` submit a launch that holds the only reference to its kernel.
fn orphan<T>(stage: &Stage, launch: impl Fn(Command) -> abi::Result<T>) -> Outcome<T> {
    let kernel = stage.kernel(c"nothing")?;
    driver::pause();
    let submitted = launch(kernel.over(1))?;
    kernel.release()?;
    assert_eq!(driver::live(Kind::Kernel), 1);
    Ok(submitted)
}

#[test]
fn waiting_on_the_event_alone_lets_go_of_a_launch() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        for queue in [stage.queue, stage.out_of_order()?] {
            let launch = orphan(&stage, |it| queue.submit(it))?;
            let mut journal = Journal::start();
            driver::resume();
            launch.wait()?;
            let code = [Kind::Kernel, Kind::Module];
            assert_eq!(journal.destroyed(&code), code);
        }
        Ok(())
    });
}

#[test]
fn any_wait_lets_go_of_an_earlier_launch_that_has_no_event() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let block = stage.allocate(Usm::Device, 4)?;
        let waits: [&dyn Fn() -> abi::Result<()>; 3] = [
            &|| stage.queue.finish(),
            &|| stage.queue.submit(Barrier)?.wait(),
            &|| stage.fetch::<u32>(block, 1).map(drop),
        ];
        for (index, wait) in waits.iter().enumerate() {
            orphan(&stage, |it| stage.queue.post(it))?;
            driver::resume();
            wait()?;
            assert_eq!(driver::live(Kind::Module), 0, "wait {index}");
        }
        Ok(())
    });
}

#[test]
fn later_submission_lets_go_of_a_launch_with_no_wait_at_all() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let other = stage.kernel_of(&GLOBALS, c"scale_table")?.with(&[&1])?;
        let queues = [stage.queue, stage.out_of_order()?];
        for (queue, events) in itertools::iproduct!(queues, [true, false]) {
            let launch = |it| match events {
                true => queue.submit(it)?.release(),
                false => queue.post(it),
            };
            let kernel = stage.kernel(c"nothing")?;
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
fn a_busy_queue_is_released_at_once_and_seen_through_with_no_further_call() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        for queue in [stage.in_order()?, stage.out_of_order()?] {
            orphan(&stage, |it| queue.post(it))?;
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
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (stuck, gate) = (stage.in_order()?, stage.context.host_event()?);
        stuck.post_after(&[gate], Barrier)?;
        stuck.release()?;

        orphan(&stage, |it| stage.queue.post(it))?;
        stage.queue.release()?;
        driver::resume();
        eventually("the module goes", || driver::live(Kind::Module) == 0);
        Ok(gate.complete()?)
    });
}

#[test]
fn an_event_stays_good_after_its_queue_is_released() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let launch = orphan(&stage, |it| stage.queue.submit(it))?;
        stage.queue.release()?;
        assert!(!launch.is_complete()?);
        let waiter = stage.in_order()?.submit_after(&[launch], Marker)?;

        driver::resume();
        waiter.wait()?;
        launch.wait()?;
        assert!(launch.is_complete()?);
        Ok(())
    });
}

#[test]
fn a_stream_that_never_waits_stays_in_bounded_memory() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (kernel, out) = (stage.kernel(c"ramp")?, stage.allocate(Usm::Device, 256)?);
        let queues = [stage.queue, stage.out_of_order()?];
        for (queue, events) in itertools::iproduct!(queues, [true, false]) {
            let stream = abi::Stream {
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
fn submission_never_waits_for_room_and_idle_events_are_bounded() {
    run(null().on_each_path(), |rig| {
        const BURST: u32 = 30_000;
        let stage = rig.stage()?;
        let (kernel, out) = (stage.kernel(c"ramp")?, stage.allocate(Usm::Device, 256)?);
        let (queue, events) = (stage.queue, true);
        driver::pause();
        abi::Stream {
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
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let queues: Vec<_> = (0..1000)
            .map(|_| stage.in_order())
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
fn a_block_freed_under_a_launch_is_not_reused_until_that_is_over() {
    run(cpu().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"ramp")?;
        for kind in Usm::ALL {
            let (block, result) = (stage.allocate(kind, 256)?, Ptr::zeroed(256));
            driver::pause();
            // Work on any queue of the context counts.
            let queue = stage.in_order()?;
            queue.post(kernel.with(&[&block, &2, &1])?.over(64))?;
            queue.post(Memcpy(result, block, 256))?;
            stage.context.free(block)?;
            for _ in 0..200 {
                assert_ne!(stage.allocate(kind, 256)?, block);
            }
            driver::resume();
            queue.finish()?;
            assert_eq!(result.read::<u32>(64), ramp(64, 2, 1));
        }
        Ok(())
    });
}

#[test]
fn a_freed_block_goes_back_to_the_driver_once_earlier_work_is_over() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (kernel, block) = (
            stage.kernel(c"nothing")?,
            stage.allocate(Usm::Device, LARGE)?,
        );
        let mut journal = Journal::start();
        driver::pause();
        // The block is no argument, but a kernel can reach any memory through a stored pointer.
        stage.queue.post(kernel.over(1))?;
        stage.context.free(block)?;
        let gate = stage.context.host_event()?;
        stage.queue.post_after(&[gate], kernel.over(1))?;
        assert_eq!(journal.times_destroyed(block.address()), 0);

        // The block must go back to the driver although later work is still blocked and no further
        // call is made.
        driver::resume();
        eventually("the block is freed", || {
            journal.times_destroyed(block.address()) == 1
        });
        Ok(gate.complete()?)
    });
}

#[test]
fn a_free_also_waits_for_the_work_of_a_released_queue() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let block = stage.allocate(Usm::Device, LARGE)?;
        let mut journal = Journal::start();
        orphan(&stage, |it| stage.queue.post(it))?;
        stage.queue.release()?;
        stage.context.free(block)?;
        assert_eq!(journal.times_destroyed(block.address()), 0);
        driver::resume();
        eventually("the block is freed", || {
            journal.times_destroyed(block.address()) == 1
        });
        Ok(())
    });
}

#[test]
fn work_in_another_context_does_not_delay_a_free() {
    run(null(), |rig| {
        let (busy, idle) = (rig.stage()?, rig.stage()?);
        let block = idle.allocate(Usm::Device, LARGE)?;
        orphan(&busy, |it| busy.queue.post(it))?;
        let mut journal = Journal::start();
        idle.context.free(block)?;
        assert_eq!(journal.times_destroyed(block.address()), 1);
        Ok(())
    });
}

#[test]
fn allocating_launching_and_freeing_without_a_wait_reuses_memory() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let kernel = stage.kernel(c"ramp")?;
        let mut journal = Journal::start();
        for _ in 0..3000 {
            let block = stage.allocate(Usm::Device, 1 << 20)?;
            stage.queue.post(kernel.with(&[&block, &1, &0])?.over(4))?;
            stage.context.free(block)?;
        }
        let made = journal.count("zeMemAlloc");
        assert!(made < 300, "{made} allocations from the driver");
        Ok(())
    });
}

#[test]
fn ten_times_the_launches_hold_no_more_memory() {
    run(null().and_without("counter-events"), |rig| {
        const OUTSTANDING: u32 = 1000;
        let bursts = scale(20, 1000);
        let stage = rig.stage()?;
        let (kernel, out) = (stage.kernel(c"ramp")?, stage.allocate(Usm::Device, 256)?);
        for events in [true, false] {
            let stream = abi::Stream {
                queue: stage.in_order()?,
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
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (queue, kernel) = (stage.out_of_order()?, stage.kernel(c"nothing")?);
        let mut gates = Vec::new();
        for index in 0..1000 {
            gates.push(stage.context.host_event()?);
            queue.post_after(&gates[index..], kernel.over(1))?;
        }
        gates.into_iter().try_for_each(Event::complete)?;
        queue.finish()?;
        let open = driver::live(Kind::List) + driver::live(Kind::Queue);
        assert!(open < 300, "{open} lists and queues");
        Ok(())
    });
}
