//! Timestamps, launches with arguments, builds for several devices, and waits for a device.

use std::thread;

use super::prelude::*;
use crate::programs::runs_ramp;

#[test]
fn timestamps_bracket_a_launch_on_a_queue_without_profiling() {
    run_on(Abi::UR, cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 1 << 20)?;
        let kernel = fixture.kernel(c"ramp")?.with(&[&block, &1, &0])?;
        let tick: u64 = harness
            .device
            .info(DEVICE_INFO_PROFILING_TIMER_RESOLUTION)
            .get()?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let (user_event, before) = (fixture.context.host_event()?, harness.device.now()?);
            let first = queue.submit_after(&[user_event], Timestamp)?;
            let launch = queue.submit_after(&[first], kernel.over(1 << 18))?;
            let last = queue.submit_after(&[launch], Timestamp)?;
            assert!(!first.is_complete()?);
            let opened = harness.device.now()?;
            user_event.complete()?;
            last.wait()?;

            let times = [
                before,
                opened,
                first.span()?.1,
                last.span()?.1,
                harness.device.now()?,
            ];
            assert!(times.is_sorted_by(|a, b| *a <= b + tick), "{times:?}");
            assert!(times[2] < times[3], "the kernel took no time");
            refused(launch.span(), Code::NoProfilingInfo);
        }
        Ok(())
    });
}

#[test]
fn a_timestamp_outlives_its_queue_and_one_released_in_flight_leaks_nothing() {
    all_silent(run_on(Abi::UR, plain_and_checked(null()), |harness| {
        let fixture = harness.fixture()?;
        driver::pause();
        fixture.queue.submit(Timestamp)?.release()?;
        let kept = fixture.queue.submit(Timestamp)?;
        fixture.queue.release()?;
        fixture.context.release()?;
        driver::resume();
        kept.wait()?;
        let (start, end) = kept.span()?;
        assert!(start <= end);
        kept.release()?;
        eventually("all is destroyed", || driver::all_live().is_empty());
        Ok(())
    }));
}

#[test]
fn threads_launch_one_kernel_with_their_own_arguments_and_no_lock() {
    run_on(LATEST, [cpu(), cpu().regular_lists()], |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"ramp")?;
        let threads = [0, 1, 2, 3, 4, 5, 6, 7].map(|index| {
            thread::spawn(move || {
                let queue = if index % 2 == 0 {
                    fixture.queue
                } else {
                    fixture.in_order()?
                };
                let bytes = 4 * abi::LaunchLoop::WORK_ITEMS;
                let block = fixture.allocate(Usm::Shared, 100 * bytes)?;
                let value = |launch: usize| 1000 * index + launch as u32;
                for launch in 0..100 {
                    let (out, first) = (block.plus(launch * bytes), value(launch));
                    let stream = abi::LaunchLoop {
                        queue,
                        kernel,
                        out,
                        events: false,
                    };
                    stream.launch(first..first + 1)?;
                }
                queue.finish()?;
                let expected = (0..100).flat_map(|launch| ramp(bytes / 4, 1, value(launch)));
                assert!(block.read::<u32>(25 * bytes).into_iter().eq(expected));
                Outcome::Ok(())
            })
        });
        threads.into_iter().try_for_each(|it| it.join().unwrap())
    });
}

#[test]
fn a_launch_with_one_bad_argument_runs_nothing_and_holds_none_of_the_others() {
    run_on(LATEST, null().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        let (good, stale) = (fixture.context.buffer(64)?, fixture.context.buffer(64)?);
        let kernel = fixture.kernel(c"add")?.with(&[&good, &good, &stale])?;
        stale.release()?;
        driver::pause();
        let mut call_log = CallLog::start();
        refused(fixture.queue.post(kernel.over(4)), Code::InvalidMemory);
        good.release()?;
        kernel.release()?;
        assert_eq!(call_log.count("zeCommandListAppend"), 0);
        assert_eq!([Kind::Memory, Kind::Kernel].map(driver::live), [0, 0]);
        Ok(())
    });
}

#[test]
fn a_suggested_group_divides_the_range_and_launches() {
    run_on(Abi::UR, cpu(), |harness| {
        let fixture = harness.fixture()?;
        for count in [96, 97, 4096] {
            let out = fixture.shared(&vec![0u32; count])?;
            let kernel = fixture.kernel(c"ramp")?.with(&[&out, &3, &1])?;
            let group = kernel.suggested_group(fixture.queue, count)?;
            fixture
                .queue
                .run(Launch(kernel, NdRange::new(&[count]).groups_of(&[group])))?;
            assert_eq!(out.read::<u32>(count), ramp(count, 3, 1));
        }
        Ok(())
    });
}

#[test]
fn a_program_is_linked_for_chosen_devices_or_for_all() {
    all_silent(run_on(Abi::UR, cpu().devices(3).unpooled(), |harness| {
        let (context, chosen) = (harness.fixture()?.context, &harness.devices[1..]);
        for devices in [chosen, &harness.devices] {
            let inputs = [
                context.program(IMPORTER.spirv())?,
                context.program(EXPORTER.spirv())?,
            ];
            let linked = if devices == chosen {
                inputs.iter().try_for_each(|it| it.compile(chosen))?;
                let (result, linked) = context.link(chosen, &inputs);
                result.map(|()| linked.unwrap())?
            } else {
                inputs
                    .iter()
                    .try_for_each(|&it| context.compile_for_all(it))?;
                context.link_for_all(&inputs)?
            };
            inputs.into_iter().try_for_each(Program::release)?;
            assert_eq!(driver::live(Kind::Module), devices.len() as u64);

            // Each device's module outlives the program and the kernel, under a launch.
            let (kernel, mut launches) = (linked.kernel(c"tripled")?, Vec::new());
            driver::pause();
            for &device in devices {
                let fixture = Fixture::on(context, device)?;
                let out = fixture.shared(&[0u32; 8])?;
                launches.push((fixture.queue.submit(kernel.with(&[&out])?.over(8))?, out));
            }
            kernel.release()?;
            linked.release()?;
            driver::resume();
            for (launch, out) in launches {
                launch.wait()?;
                assert_eq!(out.read::<u32>(8), ramp(8, 3, 0));
            }
            eventually("the modules go", || driver::live(Kind::Module) == 0);
        }
        Ok(())
    }));
}

#[test]
fn one_program_takes_a_binary_for_each_device() {
    run_on(Abi::UR, cpu().devices(2), |harness| {
        let context = harness.fixture()?.context;
        let original = context.program(BASIC.spirv())?;
        context.build_for_all(original)?;
        let program = context.program_from_binaries(&harness.devices, &original.binaries()?)?;
        original.release()?;
        program.build(&harness.devices, c"")?;
        (harness.devices.iter())
            .try_for_each(|&device| runs_ramp(&Fixture::on(context, device)?, program))
    });
}

#[test]
fn a_copy_that_needs_no_queue_waits_for_no_held_work() {
    run_on(Abi::UR, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (block, host) = (fixture.allocate(Usm::Device, 64)?, Ptr::zeroed(64));
        let user_event = fixture.context.host_event()?;
        fixture.queue.post_after(&[user_event], Barrier)?;
        fixture.context.copy(block, Ptr::to(&noise(64)), 64)?;
        fixture.context.copy(host, block, 64)?;
        assert_eq!(host.read::<u8>(64), noise(64));
        Ok(user_event.complete()?)
    });
}

#[test]
fn a_wait_for_a_device_covers_released_queues_and_no_other_device() {
    run_on(LATEST, null().devices(2), |harness| {
        let fixture = harness.fixture()?;
        let (user_event, device) = (fixture.context.host_event()?, fixture.device);
        let held = fixture.queue.submit_after(&[user_event], Barrier)?;
        fixture.queue.release()?;
        harness.devices[1].wait()?;
        let waiter = blocked(move || device.wait());
        user_event.complete()?;
        waiter.join().unwrap()?;
        assert!(held.is_complete()?);
        Ok(())
    });
}

#[test]
fn buffers_and_command_buffers_report_the_callers_own_count() {
    run_on(Abi::UR, null(), |harness| {
        let fixture = harness.fixture()?;
        let (buffer, graph) = (
            fixture.context.buffer(64)?,
            fixture.context.graph(harness.device)?,
        );
        graph.record(&[], Fill(buffer.at(0), &[1], 64))?;
        graph.finalise()?;
        driver::pause();
        fixture.queue.post(EnqueueCommandBuffer(graph))?;
        crate::lifetimes::counts_1_2_1(buffer, Mem::references)?;
        crate::lifetimes::counts_1_2_1(graph, Graph::references)
    });
}

#[test]
fn a_launch_with_an_invalid_argument_sets_none_of_the_others() {
    run_on(LATEST, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let out = fixture.shared(&[0u32])?;
        let kernel = fixture.kernel(c"fold")?.with(&[&out, &1])?;
        fixture.queue.run(kernel.over(1))?;
        let wrong = kernel.with(&[&out, &5, &0])?;
        refused(fixture.queue.run(wrong.over(1)), Code::InvalidArgumentIndex);
        fixture.queue.run(kernel.without_arguments().over(1))?;
        assert_eq!(out.read::<u32>(1), [31 + 1]);
        Ok(())
    });
}
