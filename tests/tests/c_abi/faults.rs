//! What the caller sees when the driver fails.

use level_zero_sys::*;

use crate::prelude::*;

#[test]
fn the_last_error_names_the_level_zero_call_and_its_result() {
    run(null(), |harness| {
        driver::fail_next("zeContextCreate", ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
        refused(Context::new(&harness.devices), Code::OutOfHostMemory);
        let text = abi::last_error();
        assert!(text.contains("zeContextCreate"), "{text}");
        assert!(
            text.contains("ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY"),
            "{text}"
        );
        Ok(())
    });
}

/// If the last-error call returns success, the runtime treats the failure as a mere warning.
#[test]
fn a_failure_in_a_static_destructor_is_still_an_error() {
    run_on(&[Abi::Pi], null(), |harness| {
        let device = harness.device;
        let fail = move || {
            driver::fail_next("zeContextCreate", ZE_RESULT_ERROR_INVALID_ARGUMENT);
            refused(Context::new(&[device]), Code::SeeLastError);
            assert_ne!(abi::last_error(), "");
            Ok(())
        };
        fail()?;
        at_exit(fail);
        exit_now()
    });
}

#[test]
fn a_lost_device_is_an_error_and_never_complete() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, lost) = (fixture.kernel(c"nothing")?, Code::DeviceLost);
        driver::pause();
        let launch = fixture.queue.submit(kernel.over(1))?;
        let waiter = blocked(move || launch.wait());
        driver::lose_device();

        refused(waiter.join().unwrap(), lost);
        // Query twice, to check that the first failed query did not cache a status of "complete".
        for _ in 0..2 {
            refused(launch.wait(), lost);
            refused(launch.is_complete(), lost);
            refused(fixture.queue.finish(), lost);
            refused(fixture.queue.is_empty(), lost);
            refused(fixture.queue.post(kernel.over(1)), lost);
        }
        assert!(abi::last_error().contains("ZE_RESULT_ERROR_DEVICE_LOST"));
        Ok(())
    });
}

#[test]
fn the_completion_thread_retires_work_on_a_lost_device() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        driver::pause();
        fixture.queue.post(fixture.kernel(c"nothing")?.over(1))?;
        abi::release_everything()?;
        driver::lose_device();
        eventually("all is destroyed", || driver::all_live().is_empty());
        Ok(())
    });
}

#[test]
fn out_of_memory_gives_back_the_pool_and_tries_again() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        fixture
            .context
            .free(fixture.allocate(Usm::Device, 4 << 20)?)?;
        let mut call_log = CallLog::start();
        driver::fail_next("zeMemAllocDevice", ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        fixture.allocate(Usm::Device, 100 << 20)?;

        let names = call_log.calls().iter().map(|call| call.function.as_str());
        let steps: Vec<_> = names.filter(|name| name.starts_with("zeMem")).collect();
        assert_eq!(steps, ["zeMemAllocDevice", "zeMemFree", "zeMemAllocDevice"]);
        Ok(())
    });
}

#[test]
fn out_of_memory_waits_for_a_deferred_free_and_tries_again() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 100 << 20)?;
        driver::pause();
        fixture.queue.post(Memset(block, 0, 64))?;
        fixture.context.free(block)?;

        let mut call_log = CallLog::start();
        driver::limit_memory(150 << 20);
        let allocator = blocked(move || fixture.allocate(Usm::Device, 100 << 20));
        driver::resume();
        allocator.join().unwrap()?;
        assert_eq!(call_log.times_destroyed(block.address()), 1);
        Ok(())
    });
}

#[test]
fn a_full_device_is_an_error_that_a_free_cures_with_old_data_intact() {
    run(cpu().on_each_path(), |harness| {
        const SIZE: usize = 8 << 20;
        driver::limit_memory(5 * SIZE as u64);
        let fixture = harness.fixture()?;
        let (kept, buffer) = (
            fixture.allocate(Usm::Device, 64)?,
            fixture.buffer(&noise(64))?,
        );
        fixture
            .queue
            .run(CopyBuffer(buffer.at(32), buffer.at(0), 32))?;
        fixture.queue.run(Read(kept, buffer.at(0), 64))?;

        let mut blocks = Vec::new();
        let error = loop {
            match fixture.allocate(Usm::Device, SIZE) {
                Ok(block) => blocks.push(block),
                Err(error) => break error,
            }
        };
        assert_eq!((blocks.len(), error.code), (4, Code::OutOfDeviceMemory));
        // The freed blocks are of another size, so the pool must give them back to the driver.
        fixture.queue.post(Memset(blocks[0], 0, SIZE))?;
        blocks
            .into_iter()
            .try_for_each(|block| fixture.context.free(block))?;
        fixture.allocate(Usm::Device, 4 * SIZE)?;

        let expected = noise(32).repeat(2);
        assert_eq!(fixture.fetch::<u8>(kept, 64)?, expected);
        assert_eq!(fixture.contents::<u8>(buffer, 64)?, expected);
        Ok(())
    });
}

#[test]
fn the_first_use_of_a_buffer_waits_for_memory_that_any_context_has_freed() {
    run(null().devices(2), |harness| {
        const SIZE: usize = 100 << 20;
        driver::limit_memory(150 << 20);
        let user = harness.fixture()?;
        for owner in [user, harness.fixture()?] {
            let (block, buffer) = (
                owner.allocate(Usm::Device, SIZE)?,
                user.context.buffer(SIZE)?,
            );
            driver::pause();
            owner.queue.post(Memset(block, 0, 64))?;
            owner.context.free(block)?;
            let first_use = blocked(move || user.queue.post(Fill(buffer.at(0), &[1], 64)));
            driver::resume();
            first_use.join().unwrap()?;
            user.queue.finish()?;
            buffer.release()?;
        }
        Ok(())
    });
}

#[test]
fn a_command_of_another_context_fails_with_the_event_of_a_lost_device() {
    run(null(), |harness| {
        let (fixture, other) = (harness.fixture()?, harness.fixture()?);
        driver::pause();
        let launch = fixture.queue.submit(fixture.kernel(c"nothing")?.over(1))?;
        let dependent = other.queue.submit_after(&[launch], Marker)?;
        // Only this query fails, so the other context's device goes on working.
        while launch.is_complete().is_ok() {
            driver::fail_next("*", level_zero_sys::ZE_RESULT_ERROR_DEVICE_LOST);
        }
        driver::resume();
        refused(dependent.wait(), Code::DeviceLost);
        exit_now()
    });
}
