//! A steady launch allocates nothing, and sends the driver only what changed.

use level_zero_sys::*;

use crate::prelude::*;

const SET_ARGUMENT: &str = "zeKernelSetArgumentValue";
const APPEND: &str = "zeCommandListAppendLaunchKernel";

/// Nothing is batched, whatever the environment asks for.
fn unforced() -> Setup {
    null().set("ZEPI_BATCH", "auto")
}

fn stream(fixture: &Fixture) -> Outcome<abi::LaunchLoop> {
    Ok(abi::LaunchLoop {
        queue: fixture.queue,
        kernel: fixture.kernel(c"ramp")?,
        out: fixture.shared(&[0u32; abi::LaunchLoop::WORK_ITEMS])?,
        events: true,
    })
}

/// Launches with `out` and two values, on both kinds of queue, with and without events.
fn assert_launches_allocate_nothing(
    fixture: &Fixture,
    out: impl abi::Argument + Copy,
) -> Outcome<()> {
    let kernel = fixture.kernel(c"ramp")?;
    let queues = [fixture.queue, fixture.out_of_order()?];
    for (queue, events) in itertools::iproduct!(queues, [true, false]) {
        let stream = abi::LaunchLoop {
            queue,
            kernel,
            out,
            events,
        };
        let bursts = || (0..20).try_for_each(|_| stream.launch(0..500).and(queue.finish()));
        bursts()?;
        let allocations = heap::allocations_in(bursts)?;
        assert_eq!(allocations, 0, "{queue:?}, events: {events}");
    }
    Ok(())
}

#[test]
fn a_steady_launch_with_a_pointer_allocates_nothing() {
    run(unforced().and_without("counter-events"), |harness| {
        let fixture = harness.fixture()?;
        assert_launches_allocate_nothing(
            &fixture,
            fixture.shared(&[0u32; abi::LaunchLoop::WORK_ITEMS])?,
        )
    });
}

#[test]
fn a_steady_launch_with_a_buffer_allocates_nothing() {
    run(unforced().and_without("counter-events"), |harness| {
        let fixture = harness.fixture()?;
        assert_launches_allocate_nothing(
            &fixture,
            fixture.context.buffer(4 * abi::LaunchLoop::WORK_ITEMS)?,
        )
    });
}

#[test]
fn a_steady_launch_with_buffers_and_a_dependency_allocates_nothing() {
    run(unforced(), |harness| {
        let fixture = harness.fixture()?;
        let [sum, a, b] = [(); 3].map(|()| fixture.context.buffer(64).unwrap());
        let (kernel, queues) = (
            fixture.kernel(c"add")?,
            [fixture.queue, fixture.in_order()?],
        );
        let mut last = fixture.queue.submit(Marker)?;
        let mut chain = || {
            for i in 0..1001 {
                let launch = kernel.with(&[&sum, &a, &b])?.over(16);
                let next = queues[i % 2].submit_after(&[last], launch)?;
                std::mem::replace(&mut last, next).release()?;
            }
            last.wait()
        };
        // The event pools reach their full size only after several rounds, since the number of
        // unretired commands at a wait varies.
        (0..16).try_for_each(|_| chain())?;
        assert_eq!(heap::allocations_in(chain)?, 0);
        Ok(())
    });
}

#[test]
fn the_allocation_counter_sees_into_the_plugin() {
    run(null(), |harness| {
        let (context, spirv) = (harness.fixture()?.context, BASIC.spirv());
        assert!(heap::allocations_in(|| context.program(spirv).map(drop))? > 0);
        Ok(())
    });
}

#[test]
fn a_steady_launch_sends_only_the_argument_that_changed() {
    run(unforced(), |harness| {
        let stream = stream(&harness.fixture()?)?;
        stream.launch(0..5000)?;
        let mut call_log = CallLog::start();
        stream.launch(0..100)?;

        assert_eq!(call_log.count(APPEND), 100);
        assert_eq!(call_log.count(SET_ARGUMENT), 100);
        assert_eq!(call_log.count("zeKernel"), 100);
        // Nothing is made, and counter-based events need no reset.
        let unwanted = |name: &str| name.contains("Create") || name.contains("Reset");
        let calls = call_log.calls();
        assert!(
            !calls.iter().any(|call| unwanted(&call.function)),
            "{calls:?}"
        );
        assert!(calls.len() <= 300, "{calls:?}");
        Ok(())
    });
}

#[test]
fn queues_use_immediate_lists_and_pooled_events() {
    run(null().and_without("counter-events"), |harness| {
        let mut call_log = CallLog::start();
        stream(&harness.fixture()?)?.launch(0..5000)?;
        assert!(call_log.count("zeCommandListCreateImmediate") > 0);
        assert_eq!(call_log.count("zeCommandQueue"), 0);
        assert!(call_log.count("zeEventCreate") + call_log.count("zeEventCounterBased") < 2500);
        let resets = call_log.count("zeEventHostReset");
        assert_eq!(resets > 0, harness.setup.withholds("counter-events"));
        Ok(())
    });
}

#[test]
fn sizes_and_offsets_are_sent_when_they_change_and_only_then() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let out = fixture.shared(&[0u32; 128])?;
        let kernel = fixture.kernel(c"ramp")?.with(&[&out, &1, &1])?;
        let mut call_log = CallLog::start();
        let mut sends = |range: NdRange| -> Outcome<[usize; 2]> {
            out.write(&[0u32; 128]);
            call_log.clear();
            fixture.queue.run(Launch(kernel, range))?;
            let first = range.offset.map_or(0, |offset| offset[0]);
            let mut expected = vec![0; 128];
            expected[first..][..64].copy_from_slice(&ramp(64, 1, first as u32 + 1));
            assert_eq!(out.read::<u32>(128), expected, "{range:?}");
            Ok(["zeKernelSetGroupSize", "zeKernelSetGlobalOffset"].map(|it| call_log.count(it)))
        };
        let range = NdRange::new(&[64]);
        assert_eq!(sends(range.groups_of(&[8]))?[0], 1);
        assert_eq!(sends(range.groups_of(&[8]).from(&[0]))?, [0, 0]);
        assert_eq!(sends(range.groups_of(&[16]))?, [1, 0]);
        assert_eq!(sends(range.groups_of(&[16]).from(&[32]))?, [0, 1]);
        assert_eq!(sends(range.groups_of(&[16]).from(&[32]))?, [0, 0]);
        assert_eq!(sends(range.groups_of(&[16]))?, [0, 1]);
        Ok(())
    });
}

#[test]
fn what_is_remembered_is_forgotten_after_a_failed_call() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let out = fixture.shared(&[0u32; 16])?;
        let kernel = fixture.kernel(c"ramp")?.with(&[&out, &1, &0])?;
        for (round, function) in (1..).zip([SET_ARGUMENT, "zeKernelSetGroupSize", APPEND]) {
            let launch = |first: u32, group: usize| {
                kernel.set(2, first)?;
                (fixture.queue).run(Launch(kernel, NdRange::new(&[16]).groups_of(&[group])))
            };
            launch(0, 2)?;
            driver::fail_next(function, ZE_RESULT_ERROR_INVALID_ARGUMENT);
            assert!(launch(round, 4).is_err(), "{function}");

            let mut call_log = CallLog::start();
            launch(round, 4)?;
            assert!(call_log.count(function) > 0, "{function}");
            assert_eq!(out.read::<u32>(16), ramp(16, 1, round), "{function}");
        }
        Ok(())
    });
}

#[test]
fn a_pointer_is_sent_again_after_memory_went_back_to_the_driver() {
    run(null().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"fold")?;
        // Whether or not the driver hands out the same address again.
        for _ in 0..20 {
            let block = fixture.allocate(Usm::Device, 4096)?;
            let mut call_log = CallLog::start();
            fixture.queue.run(kernel.with(&[&block, &1])?.over(4))?;
            assert!(call_log.count(SET_ARGUMENT) > 0);
            fixture.context.free(block)?;
        }
        Ok(())
    });
}

#[test]
fn a_pointer_that_the_plugin_did_not_allocate_is_always_sent() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (native, kernel) = (fixture.native()?, fixture.kernel(c"fold")?);
        let block = native.device_memory(64);
        fixture.queue.run(kernel.with(&[&block, &1])?.over(4))?;
        let mut call_log = CallLog::start();
        for _ in 0..5 {
            fixture.queue.run(kernel.with(&[&block, &1])?.over(4))?;
        }
        assert_eq!(call_log.count(SET_ARGUMENT), 5);
        native.free(block);
        Ok(())
    });
}

#[test]
fn capabilities_are_not_asked_again_for_each_queue_or_launch() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let base = stream(&fixture)?;
        base.launch(0..10)?;
        let mut call_log = CallLog::start();
        for queue in [fixture.in_order()?, fixture.out_of_order()?] {
            abi::LaunchLoop { queue, ..base }.launch(0..10)?;
            queue.finish()?;
        }
        assert_eq!(
            call_log.count("zeDriverGet") + call_log.count("zeDeviceGet"),
            0
        );
        let failed = call_log
            .calls()
            .iter()
            .filter(|call| call.result != ZE_RESULT_SUCCESS);
        // Status queries return "not ready" as a failure, so look only at calls that create
        // objects.
        let retried: Vec<_> = failed
            .filter(|call| call.function.contains("Create"))
            .collect();
        assert!(retried.is_empty(), "{retried:?}");
        Ok(())
    });
}

#[test]
fn each_of_more_than_64_arguments_is_sent_when_it_changes() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (out, kernel) = (
            fixture.shared(&[0u32; 70])?,
            fixture.kernel_of(&FEATURES, c"seventy")?,
        );
        let mut values = [7u32; 70];
        kernel.set(0, out)?;
        let launch = |values: &[u32]| -> Outcome<usize> {
            let mut call_log = CallLog::start();
            (1..)
                .zip(values)
                .try_for_each(|(index, value)| kernel.set(index, *value))?;
            fixture.queue.run(kernel.over(1))?;
            assert_eq!(out.read::<u32>(70), values);
            Ok(call_log.count(SET_ARGUMENT))
        };
        assert_eq!(launch(&values)?, 71);
        for index in [0, 61, 62, 63, 69] {
            values[index] += 1;
            assert_eq!(launch(&values)?, 1, "{index}");
        }
        Ok(())
    });
}

#[test]
fn a_pointer_that_comes_back_after_a_buffer_is_sent_again() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (block, buffer) = (fixture.shared(&[0u32; 4])?, fixture.buffer(&[0u32; 4])?);
        let kernel = fixture.kernel(c"ramp")?;
        for round in [10u32, 20, 30] {
            fixture
                .queue
                .run(kernel.with(&[&block, &1, &round])?.over(4))?;
            fixture
                .queue
                .run(kernel.with(&[&buffer, &2, &round])?.over(4))?;
            assert_eq!(block.read::<u32>(4), ramp(4, 1, round));
            assert_eq!(fixture.contents::<u32>(buffer, 4)?, ramp(4, 2, round));
        }
        Ok(())
    });
}

#[test]
fn profiled_launches_read_the_device_clock_at_most_once_a_millisecond() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let queue = fixture
            .context
            .queue(fixture.device, QUEUE_FLAG_PROFILING)?;
        let stream = abi::LaunchLoop {
            queue,
            ..stream(&fixture)?
        };
        let (mut call_log, start) = (CallLog::start(), std::time::Instant::now());
        stream.launch(0..2000)?;
        // One reading of the clock makes up to three calls.
        let most = 3 * (start.elapsed().as_millis() as usize + 1);
        assert!((1..=most).contains(&call_log.count("zeDeviceGetGlobalTimestamps")));
        Ok(())
    });
}
