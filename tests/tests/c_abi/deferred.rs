//! Commands that wait for a user or imported event stay on the host until they can run.

use level_zero_sys::*;

use crate::prelude::*;

const APPEND: &str = "zeCommandListAppendLaunchKernel";

#[test]
fn nothing_reaches_the_driver_until_the_event_is_signalled() {
    run(cpu().on_each_path(), |rig| {
        let stage = rig.stage()?;
        let (kernel, value) = (stage.kernel(c"fold")?, stage.shared(&[1u32])?);
        let (pool, native) = stage.native()?.event();
        let gate = stage.context.import_event(native, Ownership::Transferred)?;
        let mut journal = Journal::start();
        (stage.queue).post_after(&[gate], kernel.with(&[&value, &0])?.over(1))?;
        for digit in 1..100 {
            stage.queue.post(kernel.with(&[&value, &digit])?.over(1))?;
        }
        assert_eq!(journal.count("zeCommandList"), 0);

        // The plugin is not told, and gets no further call.
        ze::signal(native);
        eventually("all launches run", || {
            value.read::<u32>(1) == [folded(1, 0..100)]
        });
        gate.release()?;
        eventually("the event goes", || journal.times_destroyed(native) == 1);
        ze::destroy(Kind::EventPool, pool);
        Ok(())
    });
}

#[test]
fn a_deferred_launch_keeps_arguments_that_were_set_through_the_native_handle() {
    run(cpu().and_without("append-lists"), |rig| {
        let stage = rig.stage()?;
        let (kernel, value) = (stage.kernel(c"fold")?, stage.shared(&[1u32])?);
        let (native, gate) = (kernel.native()?, stage.context.host_event()?);
        kernel.set(0, value)?;
        for digit in [4, 5] {
            ze::set_argument(native, 1, digit);
            stage.queue.post_after(&[gate], kernel.over(1))?;
        }
        ze::set_argument(native, 1, 6);
        gate.complete()?;
        stage.queue.finish()?;
        assert_eq!(value.read::<u32>(1), [folded(1, [4, 5])]);
        Ok(())
    });
}

#[test]
fn work_appended_to_an_exported_list_follows_commands_that_wait_for_an_event() {
    run(cpu(), |rig| {
        let stage = rig.stage()?;
        let (kernel, other) = (stage.kernel(c"fold")?, stage.in_order()?);
        let (value, copies) = (stage.shared(&[1u32])?, stage.shared(&[0u32; 2])?);
        let gate = stage.context.host_event()?;
        (stage.queue).post_after(&[gate], kernel.with(&[&value, &2])?.over(1))?;
        let list = stage.queue.native()?.1;
        ze::append_copy(list, copies, value, 4);
        let marker = stage.queue.submit(Marker)?;
        let elsewhere = other.submit_after(&[gate, marker], kernel.with(&[&value, &3])?.over(1))?;
        stage.queue.post_after(&[elsewhere], Marker)?;
        ze::append_copy(list, copies.plus(4), value, 4);

        gate.complete()?;
        stage.queue.finish()?;
        assert_eq!(copies.read::<u32>(2), [folded(1, [2]), folded(1, [2, 3])]);
        Ok(())
    });
}

#[test]
fn a_deferred_launch_that_the_driver_refuses_fails_with_all_that_depends_on_it() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        let (kernel, gate) = (stage.kernel(c"nothing")?, stage.context.host_event()?);
        let (queue, other) = (stage.queue, stage.out_of_order()?);
        let refused_launch = queue.submit_after(&[gate], kernel.over(1))?;
        let successor = queue.submit(kernel.over(1))?;
        let dependent = other.submit_after(&[successor], kernel.over(1))?;
        let mut journal = Journal::start();
        driver::fail_next(APPEND, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        gate.complete()?;

        for event in [dependent, successor, refused_launch] {
            assert!(event.wait().is_err() && event.is_complete().is_err());
            assert!(abi::last_error().contains(APPEND));
        }
        assert_eq!(journal.count(APPEND), 1);
        // The queue reports the error once, and can then be used again.
        assert!(queue.finish().is_err());
        queue.finish()?;
        assert!(other.post(kernel.over(1)).is_err());
        Ok(other.run(kernel.over(1))?)
    });
}

#[test]
fn a_free_waits_for_deferred_commands() {
    run(null().unpooled(), |rig| {
        let stage = rig.stage()?;
        for queue in [stage.queue, stage.out_of_order()?] {
            let block = stage.allocate(Usm::Device, 64)?;
            let gates = [(); 2].map(|()| stage.context.host_event().unwrap());
            let fills = gates.map(|gate| queue.submit_after(&[gate], Memset(block, 0, 64)));
            let mut journal = Journal::start();
            stage.context.free(block)?;
            gates[0].complete()?;
            fills[0]?.wait()?;
            assert_eq!(journal.times_destroyed(block.address()), 0);
            gates[1].complete()?;
            eventually("the block is freed", || {
                journal.times_destroyed(block.address()) == 1
            });
        }
        Ok(())
    });
}

#[test]
fn a_long_chain_across_queues_needs_no_deep_stack() {
    run(null(), |rig| {
        let stage = rig.stage()?;
        let (queues, gate) = (
            [stage.queue, stage.out_of_order()?],
            stage.context.host_event()?,
        );
        let mut last = stage.queue.submit_after(&[gate], Marker)?;
        for index in 0..30_000 {
            let next = queues[index % 2].submit_after(&[last], Marker)?;
            std::mem::replace(&mut last, next).release()?;
        }
        let waiter = blocked(move || last.wait());
        gate.complete()?;
        Ok(waiter.join().unwrap()?)
    });
}
