//! Commands that wait for a user or imported event stay on the host until they can run.

use level_zero_sys::*;

use crate::prelude::*;

const APPEND: &str = "zeCommandListAppendLaunchKernel";

#[test]
fn nothing_reaches_the_driver_until_the_event_is_signalled() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, value) = (fixture.kernel(c"fold")?, fixture.shared(&[1u32])?);
        let (pool, native) = fixture.native()?.event();
        let user_event = fixture
            .context
            .import_event(native, Ownership::Transferred)?;
        let mut call_log = CallLog::start();
        (fixture.queue).post_after(&[user_event], kernel.with(&[&value, &0])?.over(1))?;
        for digit in 1..100 {
            fixture
                .queue
                .post(kernel.with(&[&value, &digit])?.over(1))?;
        }
        assert_eq!(call_log.count("zeCommandList"), 0);

        // The plugin is not told, and gets no further call.
        ze::signal(native);
        eventually("all launches run", || {
            value.read::<u32>(1) == [folded(1, 0..100)]
        });
        user_event.release()?;
        eventually("the event goes", || call_log.times_destroyed(native) == 1);
        ze::destroy(Kind::EventPool, pool);
        Ok(())
    });
}

#[test]
fn a_deferred_launch_keeps_arguments_that_were_set_through_the_native_handle() {
    run(cpu().and_without("append-lists"), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, value) = (fixture.kernel(c"fold")?, fixture.shared(&[1u32])?);
        let (native, user_event) = (kernel.native()?, fixture.context.host_event()?);
        kernel.set(0, value)?;
        for digit in [4, 5] {
            ze::set_argument(native, 1, digit);
            fixture.queue.post_after(&[user_event], kernel.over(1))?;
        }
        ze::set_argument(native, 1, 6);
        user_event.complete()?;
        fixture.queue.finish()?;
        assert_eq!(value.read::<u32>(1), [folded(1, [4, 5])]);
        Ok(())
    });
}

#[test]
fn work_appended_to_an_exported_list_follows_commands_that_wait_for_an_event() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, other) = (fixture.kernel(c"fold")?, fixture.in_order()?);
        let (value, copies) = (fixture.shared(&[1u32])?, fixture.shared(&[0u32; 2])?);
        let user_event = fixture.context.host_event()?;
        (fixture.queue).post_after(&[user_event], kernel.with(&[&value, &2])?.over(1))?;
        let list = fixture.queue.native()?.1;
        ze::append_copy(list, copies, value, 4);
        let marker = fixture.queue.submit(Marker)?;
        let elsewhere =
            other.submit_after(&[user_event, marker], kernel.with(&[&value, &3])?.over(1))?;
        fixture.queue.post_after(&[elsewhere], Marker)?;
        ze::append_copy(list, copies.plus(4), value, 4);

        user_event.complete()?;
        fixture.queue.finish()?;
        assert_eq!(copies.read::<u32>(2), [folded(1, [2]), folded(1, [2, 3])]);
        Ok(())
    });
}

#[test]
fn a_deferred_launch_that_the_driver_refuses_fails_with_all_that_depends_on_it() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, user_event) = (fixture.kernel(c"nothing")?, fixture.context.host_event()?);
        let (queue, other) = (fixture.queue, fixture.out_of_order()?);
        let refused_launch = queue.submit_after(&[user_event], kernel.over(1))?;
        let successor = queue.submit(kernel.over(1))?;
        let dependent = other.submit_after(&[successor], kernel.over(1))?;
        let mut call_log = CallLog::start();
        driver::fail_next(APPEND, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        user_event.complete()?;

        for event in [dependent, successor, refused_launch] {
            assert!(event.wait().is_err() && event.is_complete().is_err());
            assert!(abi::last_error().contains(APPEND));
        }
        assert_eq!(call_log.count(APPEND), 1);
        // The queue reports the error once, and can then be used again.
        assert!(queue.finish().is_err());
        queue.finish()?;
        assert!(other.post(kernel.over(1)).is_err());
        Ok(other.run(kernel.over(1))?)
    });
}

#[test]
fn a_free_waits_for_deferred_commands() {
    run(null().unpooled(), |harness| {
        let fixture = harness.fixture()?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let block = fixture.allocate(Usm::Device, 64)?;
            let user_events = [(); 2].map(|()| fixture.context.host_event().unwrap());
            let fills = user_events
                .map(|user_event| queue.submit_after(&[user_event], Memset(block, 0, 64)));
            let mut call_log = CallLog::start();
            fixture.context.free(block)?;
            user_events[0].complete()?;
            fills[0]?.wait()?;
            assert_eq!(call_log.times_destroyed(block.address()), 0);
            user_events[1].complete()?;
            eventually("the block is freed", || {
                call_log.times_destroyed(block.address()) == 1
            });
        }
        Ok(())
    });
}

#[test]
fn a_long_chain_across_queues_needs_no_deep_stack() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (queues, user_event) = (
            [fixture.queue, fixture.out_of_order()?],
            fixture.context.host_event()?,
        );
        let mut last = fixture.queue.submit_after(&[user_event], Marker)?;
        for index in 0..30_000 {
            let next = queues[index % 2].submit_after(&[last], Marker)?;
            std::mem::replace(&mut last, next).release()?;
        }
        let waiter = blocked(move || last.wait());
        user_event.complete()?;
        Ok(waiter.join().unwrap()?)
    });
}
