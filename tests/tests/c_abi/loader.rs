//! The Level Zero loader behaves differently once it has several drivers, and wraps their handles.

use std::thread;

use zepi_tests::mock_drivers;

use crate::prelude::*;

/// Sets the variable that makes the loader wrap handles even with a single driver.
fn wrapped(setup: Setup) -> Setup {
    setup.set("ZE_ENABLE_LOADER_INTERCEPT", 1)
}

fn wrapped_and_older(setup: Setup) -> Setup {
    wrapped(setup).set("ZE_ENABLE_ALT_DRIVERS", mock_drivers::older_gpu().display())
}

#[test]
fn a_failed_build_is_an_error_although_its_log_cannot_be_read() {
    run(wrapped(cpu()), |harness| {
        // An OpExtension that no driver knows, after the header.
        let (header, rest) = BASIC.spirv().split_at(20);
        let code = [header, b"\x0a\0\x03\0SPV_X\0\0\0", rest].concat();
        let program = harness.fixture()?.context.program(&code)?;
        refused(program.build(&[harness.device], c""), Code::BuildFailed);
        let log = program.log(harness.device)?;
        assert!(log.contains("ZE_ENABLE_ALT_DRIVERS"), "{log}");
        // The build log could not be destroyed, so skip the leak check.
        exit_now()
    });
}

#[test]
fn an_optional_function_that_the_driver_lacks_is_done_without() {
    all_silent(run(wrapped_and_older(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let out = fixture.shared(&[0u32; 8])?;
        let kernel = fixture.kernel(c"ramp")?.with(&[&out, &3, &0])?;
        fixture.queue.run(kernel.over(8))?;
        assert_eq!(out.read::<u32>(8), ramp(8, 3, 0));
        Ok(())
    }));
}

#[test]
fn no_object_is_created_while_another_of_its_type_is_destroyed() {
    all_silent(run(wrapped_and_older(null()), |harness| {
        let context = harness.fixture()?.context;
        let work = move || (0..50).try_for_each(|_| context.edge_sampler()?.release());
        let other = thread::spawn(work);
        work()?;
        Ok(other.join().unwrap()?)
    }));
}

#[test]
fn every_entry_point_works_with_wrapped_handles() {
    all_silent(run(
        wrapped(null().devices(2).set("ZEPI_SUBDEVICES", 2)),
        |harness| Ok(coverage::all().try_for_each(|step| (step.run)(harness))?),
    ));
}
