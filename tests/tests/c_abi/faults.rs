//! What the caller sees when the driver fails.

use level_zero_sys::*;

use crate::prelude::*;

#[test]
fn the_last_error_names_the_level_zero_call_and_its_result() {
    run(null(), |rig| {
        driver::fail_next("zeContextCreate", ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
        refused(Context::new(&rig.devices), PI_ERROR_OUT_OF_HOST_MEMORY);
        let text = pi::last_error();
        assert!(text.contains("zeContextCreate"), "{text}");
        assert!(
            text.contains("ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY"),
            "{text}"
        );
        Ok(())
    });
}

#[test]
fn a_lost_device_is_an_error_and_never_complete() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (kernel, lost) = (stage.kernel(c"nothing")?, PI_ERROR_DEVICE_NOT_AVAILABLE);
        driver::pause();
        let launch = stage.queue.submit(kernel.over(1))?;
        let waiter = blocked(move || launch.wait());
        driver::lose_device();

        refused(waiter.join().unwrap(), lost);
        // Each answer is asked for twice, since the first must not leave a "complete" behind.
        for _ in 0..2 {
            refused(launch.wait(), lost);
            refused(launch.is_complete(), lost);
            refused(stage.queue.finish(), lost);
            refused(stage.queue.is_empty(), lost);
            refused(stage.queue.post(kernel.over(1)), lost);
        }
        assert!(pi::last_error().contains("ZE_RESULT_ERROR_DEVICE_LOST"));
        Ok(())
    });
}

#[test]
fn the_reaper_lets_go_of_work_on_a_lost_device() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        driver::pause();
        stage.queue.post(stage.kernel(c"nothing")?.over(1))?;
        pi::release_everything()?;
        driver::lose_device();
        eventually("all is destroyed", || driver::all_live().is_empty());
        Ok(())
    });
}

#[test]
fn out_of_memory_gives_back_the_pool_and_tries_again() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        stage.context.free(stage.allocate(Usm::Device, 4 << 20)?)?;
        let mut journal = Journal::start();
        driver::fail_next("zeMemAllocDevice", ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        stage.allocate(Usm::Device, 100 << 20)?;

        let names = journal.calls().iter().map(|call| call.function.as_str());
        let steps: Vec<_> = names.filter(|name| name.starts_with("zeMem")).collect();
        assert_eq!(steps, ["zeMemAllocDevice", "zeMemFree", "zeMemAllocDevice"]);
        Ok(())
    });
}

#[test]
fn out_of_memory_waits_for_a_deferred_free_and_tries_again() {
    run(null().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let block = stage.allocate(Usm::Device, 100 << 20)?;
        driver::pause();
        stage.queue.post(Memset(block, 0, 64))?;
        stage.context.free(block)?;

        let mut journal = Journal::start();
        driver::fail_next("zeMemAllocDevice", ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        let allocator = blocked(move || stage.allocate(Usm::Device, 100 << 20));
        driver::resume();
        allocator.join().unwrap()?;
        assert_eq!(journal.times_destroyed(block.address()), 1);
        Ok(())
    });
}

/// Touches most kinds of object, and checks the result.
fn workload(rig: &Rig) -> pi::Result<()> {
    let stage = rig.stage()?;
    let (buffer, queue) = (stage.buffer(&[2u32; 4])?, stage.out_of_order()?);
    let kernel = stage.kernel(c"fold")?.with(&[&buffer, &5])?;
    let first = stage.queue.submit(kernel.over(4))?;
    queue.submit_after(&[first], kernel.over(4))?.wait()?;
    assert_eq!(stage.contents::<u32>(buffer, 4)?, [folded(2, [5, 5]); 4]);
    Ok(())
}

#[test]
fn a_failed_call_leaks_nothing_and_a_retry_works() {
    run([cpu(), cpu().regular_lists()], |rig| {
        let mut journal = Journal::start();
        workload(rig)?;
        let makes = ["Create", "Alloc", "Append", "Set", "Close", "Execute"];
        let mut functions: Vec<_> = journal
            .calls()
            .iter()
            .map(|it| it.function.clone())
            .collect();
        functions.retain(|name| makes.iter().any(|part| name.contains(part)));
        functions.sort();
        functions.dedup();
        assert!(functions.len() >= 8, "{functions:?}");
        pi::release_everything()?;

        for function in functions {
            journal.clear();
            driver::fail_next(&function, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
            if let Err(error) = workload(rig) {
                assert_eq!(
                    error.code, PI_ERROR_OUT_OF_HOST_MEMORY,
                    "{function}: {error}"
                );
            }
            pi::release_everything()?;
            let all_gone = format!("all is destroyed after {function} failed");
            eventually(&all_gone, || driver::all_live().is_empty());
        }
        Ok(workload(rig)?)
    });
}
