//! The variables that users of Level Zero backends already set, and the log.

use crate::prelude::*;

/// `setup` with one variable set, under each of its two prefixes.
macro_rules! under_both_prefixes {
    ($setup:expr, $name:literal, $value:expr) => {
        [
            concat!("UR_L0_", $name),
            concat!("SYCL_PI_LEVEL_ZERO_", $name),
        ]
        .map(|name| $setup.set(name, $value))
    };
}

fn launch_and_check(harness: &Harness) -> Outcome {
    let fixture = harness.fixture()?;
    let out = fixture.shared(&[0u32; 8])?;
    let kernel = fixture.kernel(c"ramp")?.with(&[&out, &2, &1])?;
    fixture.queue.submit(kernel.over(8))?.wait()?;
    assert_eq!(out.read::<u32>(8), ramp(8, 2, 1));
    Ok(())
}

#[test]
fn immediate_lists_can_be_turned_off() {
    run(
        under_both_prefixes!(cpu(), "USE_IMMEDIATE_COMMANDLISTS", 0),
        |harness| {
            let mut call_log = CallLog::start();
            launch_and_check(harness)?;
            assert!(call_log.count("zeCommandQueueExecuteCommandLists") > 0);
            assert_eq!(call_log.count("zeCommandListCreateImmediate"), 0);
            assert_eq!(harness.fixture()?.queue.native()?.0, Kind::Queue);
            Ok(())
        },
    );
}

/// Whether a small copy in order, a large one in order and a small one out of order each went
/// to another queue group than the kernels do.
fn copies_on_the_copy_engine(harness: &Harness) -> Outcome<[bool; 3]> {
    const LARGE: usize = 32 << 20;
    let fixture = harness.fixture()?;
    let kernel = fixture.kernel(c"fold")?;
    let (device, host) = (
        fixture.allocate(Usm::Device, LARGE)?,
        fixture.allocate(Usm::Host, LARGE)?,
    );
    let mut call_log = CallLog::start();
    let mut elsewhere = |queue: Queue, bytes: usize| -> Outcome<bool> {
        let last = bytes - 4;
        host.plus(last).write(&[1u32]);
        call_log.clear();
        queue.post(Memcpy(device, host, bytes))?;
        queue.post(Barrier)?;
        queue.post(kernel.with(&[&device.plus(last), &5])?.over(1))?;
        queue.post(Barrier)?;
        queue.run(Memcpy(host, device, bytes))?;
        assert_eq!(host.plus(last).read::<u32>(1), [folded(1, [5])]);
        let [copy, launch] = ["MemoryCopy", "LaunchKernel"]
            .map(|name| ze::ordinal(call_log.handles(&format!("zeCommandListAppend{name}"))[0]));
        Ok(copy != launch)
    };
    Ok([
        elsewhere(fixture.queue, 64)?,
        elsewhere(fixture.queue, LARGE)?,
        elsewhere(fixture.out_of_order()?, 64)?,
    ])
}

#[test]
fn the_copy_engine_takes_large_and_out_of_order_copies() {
    run(cpu().on_each_path(), |harness| {
        assert_eq!(copies_on_the_copy_engine(harness)?, [false, true, true]);
        Ok(())
    });
}

#[test]
fn the_copy_engine_can_be_turned_off_or_be_absent() {
    let [first, second] = under_both_prefixes!(cpu(), "USE_COPY_ENGINE", 0);
    run([first, second, cpu().withhold("copy-engine")], |harness| {
        assert_eq!(copies_on_the_copy_engine(harness)?, [false; 3]);
        Ok(())
    });
}

#[test]
fn leaks_debug_lists_live_handles_by_kind_at_teardown() {
    let reports = run(under_both_prefixes!(null(), "LEAKS_DEBUG", 1), |harness| {
        let fixture = harness.fixture()?;
        for _ in 0..3 {
            fixture.context.edge_sampler()?.abandon();
        }
        fixture.kernel(c"nothing")?.release()?;
        harness.tear_down()?;
        exit_now()
    });
    for Report { stderr, .. } in reports {
        let says = |kind: &str, count: char| {
            let mut lines = stderr.lines().map(str::to_lowercase);
            lines.any(|line| line.contains(kind) && line.contains(count))
        };
        assert!(says("sampler", '3') && !says("kernel", '1'), "{stderr}");
    }
}

#[test]
fn debug_variables_log_calls_to_stderr() {
    let [first, second] = under_both_prefixes!(cpu(), "DEBUG", 1);
    for report in run([first, second, cpu().set("ZE_DEBUG", 1)], launch_and_check) {
        assert!(
            report.stderr.contains("zeCommandListAppendLaunchKernel"),
            "{}",
            report.stderr
        );
    }
}

#[test]
fn the_trace_shows_a_launch_and_the_destroy_order() {
    let reports = run(cpu().set("ZEPI_LOG", "1"), launch_and_check);
    for Report {
        setup, stderr: log, ..
    } in reports
    {
        let place = |name| {
            log.find(name)
                .unwrap_or_else(|| panic!("no {name} in:\n{log}"))
        };
        let (launch, success) = match setup.abi {
            Abi::Pi => ("piEnqueueKernelLaunch", "PI_SUCCESS"),
            _ => ("urEnqueueKernelLaunch", "UR_RESULT_SUCCESS"),
        };
        let order = [
            "zeModuleBuildLogDestroy",
            launch,
            "zeKernelDestroy",
            "zeModuleDestroy",
            "zeContextDestroy",
        ];
        assert!(order.map(place).is_sorted(), "{log}");
        assert!(
            log.contains(success) && log.contains("ZE_RESULT_SUCCESS"),
            "{log}"
        );
    }
}

#[test]
fn with_no_variable_set_nothing_is_printed() {
    let reports = run(cpu(), |harness| {
        refused(Kernel::from_bits(8).retain(), Code::InvalidKernel);
        launch_and_check(harness)
    });
    all_silent(reports);
}

#[test]
fn relaxed_limits_can_be_asked_for_as_on_the_stock_backend() {
    let setups = under_both_prefixes!(null(), "ENABLE_RELAXED_ALLOCATION_LIMITS", 1);
    run(setups, |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 5 << 30)?;
        let size: usize = Query::Usm(fixture.context, block, USM_ALLOC_INFO_SIZE).get()?;
        assert!(size >= 5 << 30);
        Ok(())
    });
}

#[test]
fn serialising_makes_a_submission_wait_unless_that_would_hang() {
    let late = cpu().set("ZEPI_SCHEDULE", "late");
    let setups = [("UR_L0_SERIALIZE", " 2 "), ("ZE_SERIALIZE", "3")];
    run(
        setups.map(|(name, value)| late.clone().set(name, value)),
        |harness| {
            let fixture = harness.fixture()?;
            let out = fixture.shared(&[0u32; 8])?;
            let kernel = fixture.kernel(c"ramp")?.with(&[&out, &2, &1])?;
            fixture.queue.post(kernel.over(8))?;
            assert_eq!(out.read::<u32>(8), ramp(8, 2, 1));

            let user_event = fixture.context.host_event()?;
            let blocked = fixture.queue.submit_after(&[user_event], Marker)?;
            fixture.queue.post(kernel.over(8))?;
            user_event.complete()?;
            Ok(blocked.wait()?)
        },
    );
}
