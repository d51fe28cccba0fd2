//! Profiling times share one base with the device's clock.

use crate::prelude::*;

fn profiled(fixture: &Fixture, flags: Constant) -> abi::Result<Queue> {
    (fixture.context).queue(fixture.device, flags | QUEUE_FLAG_PROFILING)
}

/// The device's clock and an event's times are each rounded to a tick.
fn tick(device: Device) -> abi::Result<u64> {
    device.info(DEVICE_INFO_PROFILING_TIMER_RESOLUTION).get()
}

#[test]
fn commands_lie_in_order_between_two_readings_of_the_clock() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 1 << 20)?;
        let kernel = fixture.kernel(c"ramp")?.with(&[&block, &1, &0])?;
        let commands = [
            kernel.over(1 << 18),
            Memset(block, 0, 1 << 20),
            Memcpy(Ptr::zeroed(1 << 20), block, 1 << 20),
            Barrier,
        ];
        for flags in [NO_FLAGS, QUEUE_FLAG_OUT_OF_ORDER] {
            let queue = profiled(&fixture, flags)?;
            let (mut times, mut events) = (vec![harness.device.now()?], Vec::new());
            for command in commands {
                events.push(queue.submit_after(&events, command)?);
            }
            queue.finish()?;
            for event in &events {
                let (start, end) = event.span()?;
                let submitted: u64 =
                    Query::Profiling(*event, PROFILING_INFO_COMMAND_SUBMIT).get()?;
                assert!(submitted <= start);
                times.extend([start, end]);
            }
            times.push(harness.device.now()?);
            let tick = tick(harness.device)?;
            assert!(times.is_sorted_by(|a, b| *a <= b + tick), "{times:?}");
            assert!(times[1] < times[2], "the kernel took no time");
        }
        assert!(harness.device.host_now()? <= harness.device.host_now()?);
        Ok(())
    });
}

#[test]
fn times_stay_on_one_base_when_the_kernel_timer_wraps() {
    const BITS: u32 = 28;
    run(cpu().set("ZEPI_TIMESTAMP_BITS", BITS), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (profiled(&fixture, NO_FLAGS)?, fixture.kernel(c"nothing")?);
        let tick = tick(harness.device)?;
        let (first, period) = (harness.device.now()?, tick << BITS);
        let (mut before, mut kept) = (first, None);
        while before < first + 3 * period {
            let event = queue.submit(kernel.over(1))?;
            event.wait()?;
            let ((start, end), after) = (event.span()?, harness.device.now()?);
            // A timer that wraps cannot distinguish times that are a whole period apart.
            if after - before < period / 2 {
                let times = [before, start, end, after];
                assert!(times.is_sorted_by(|a, b| *a <= b + tick), "{times:?}");
            }
            match kept {
                None => kept = Some((event, (start, end))),
                Some(_) => event.release()?,
            }
            assert!(after >= before, "the clock went back");
            before = after;
        }
        let (event, span) = kept.unwrap();
        assert_eq!(event.span()?, span, "an old event's times moved");
        Ok(())
    });
}

/// With this many bits, timestamps wrap about twice a second.
fn wrapping_setups() -> [Setup; 2] {
    let wrapping = cpu().set("ZEPI_TIMESTAMP_BITS", 29);
    [wrapping.clone(), wrapping.regular_lists()]
}

/// Returns the device's clock after its timestamps have wrapped at least once.
fn pass_a_wrap(device: Device) -> abi::Result<u64> {
    let end = device.now()? + (tick(device)? << 29) * 5 / 4;
    eventually("the timer wraps", || device.now().unwrap() > end);
    device.now()
}

#[test]
fn times_are_right_for_commands_that_wait_or_run_past_a_wrap() {
    run_on(Abi::PI, wrapping_setups(), |harness| {
        let fixture = harness.fixture()?;
        let [busy, dependent, held] = [(); 3].map(|()| profiled(&fixture, NO_FLAGS).unwrap());
        let (flag, user_event) = (fixture.shared(&[0u32])?, fixture.context.host_event()?);
        let nothing = fixture.kernel(c"nothing")?.over(1);
        let spin = fixture.kernel(c"spin")?.with(&[&flag])?.over(1);

        let before = harness.device.now()?;
        let long = busy.submit(spin)?;
        let waiters = [
            busy.submit(nothing)?,
            dependent.submit_after(&[long], nothing)?,
            held.submit_after(&[user_event], nothing)?,
        ];
        let released = pass_a_wrap(harness.device)?;
        flag.write(&[1u32]);
        user_event.complete()?;
        Event::wait_all(&waiters)?;
        let after = harness.device.now()?;

        let (start, end) = long.span()?;
        assert!([before, start, released, end, after].is_sorted());
        assert!(start - before < tick(harness.device)? << 29);
        for waiter in waiters {
            let (start, end) = waiter.span()?;
            let times = [released, start, end, after];
            assert!(times.is_sorted(), "{times:?}");
        }
        Ok(())
    });
}

#[test]
fn times_are_right_for_a_command_that_other_work_delays_past_a_wrap() {
    run_on(Abi::PI, wrapping_setups().into_iter().take(1), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (profiled(&fixture, NO_FLAGS)?, fixture.kernel(c"nothing")?);
        // To the plugin, a pause looks like the work of another process.
        driver::pause();
        let launch = queue.submit(kernel.over(1))?;
        let resumed = pass_a_wrap(harness.device)?;
        driver::resume();
        launch.wait()?;
        let (start, end) = launch.span()?;
        let times = [resumed, start, end, harness.device.now()?];
        assert!(times.is_sorted(), "{times:?}");
        Ok(())
    });
}

#[test]
fn an_event_keeps_its_times_while_others_are_recycled() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (profiled(&fixture, NO_FLAGS)?, fixture.kernel(c"nothing")?);
        let first = queue.submit(kernel.over(1))?;
        queue.finish()?;
        let then = harness.device.now()?;
        for _ in 0..300 {
            queue.submit(kernel.over(1))?.release()?;
        }
        queue.finish()?;
        queue.release()?;
        assert!(first.span()?.1 <= then + tick(harness.device)?);
        Ok(())
    });
}

#[test]
fn there_are_no_times_without_profiling() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let event = fixture.queue.submit(fixture.kernel(c"nothing")?.over(1))?;
        event.wait()?;
        refused(event.span(), Code::NoProfilingInfo);
        Ok(())
    });
}
