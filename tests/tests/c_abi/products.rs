//! The plugin on a driver that imitates Intel's products. Besides its assertions, each test fails if
//! the plugin does something that would harm the real product, since the driver reports that.

use zepi_tests::harness::abi::NativeQueue;

use crate::prelude::*;

const WORDS: usize = 1 << 18;

#[test]
fn a_copy_engine_reads_what_a_kernel_wrote() {
    run(cpu().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 4 * WORDS)?;
        let kernel = fixture.kernel(c"ramp")?;
        for (queue, step) in [(fixture.queue, 2), (fixture.out_of_order()?, 3)] {
            let host = fixture.allocate(Usm::Host, 4 * WORDS)?;
            let launch = queue.submit(kernel.with(&[&block, &step, &1])?.over(WORDS))?;
            let copy = queue.submit_after(&[launch], Memcpy(host, block, 4 * WORDS))?;
            copy.wait()?;
            assert_eq!(host.read::<u32>(WORDS), ramp(WORDS, step, 1));
        }
        Ok(())
    });
}

#[test]
fn the_host_reads_results_however_it_learnt_of_their_completion() {
    run(cpu().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.queue, fixture.kernel(c"ramp")?);
        let poll = |event: Event| eventually("it completes", || event.is_complete().unwrap());
        let ways: [&dyn Fn(Event) -> abi::Result<()>; 3] = [
            &|event| (poll(event), Ok(())).1,
            &|event| (poll(event), queue.finish()).1,
            &|_| {
                (
                    eventually("it empties", || queue.is_empty().unwrap()),
                    Ok(()),
                )
                    .1
            },
        ];
        for (learn, step) in ways.iter().zip(1..) {
            let out = fixture.allocate(Usm::Host, 256)?;
            // The driver finds a stale read only if the kernel changed the first byte that is read.
            learn(queue.submit(kernel.with(&[&out, &step, &7])?.over(64))?)?;
            assert_eq!(out.read::<u32>(64), ramp(64, step, 7));
        }
        Ok(())
    });
}

#[test]
fn a_command_buffer_is_enqueued_again_while_it_is_pending_without_blocking() {
    run(cpu().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, value) = (fixture.kernel(c"fold")?, fixture.shared(&[1u32])?);
        let graph = fixture.context.graph(harness.device)?;
        graph.record(&[], kernel.with(&[&value, &2])?.over(1))?;
        graph.finalise()?;
        kernel.set(1, 3)?;
        driver::pause();
        for _ in 0..10 {
            fixture.queue.post(EnqueueCommandBuffer(graph))?;
            fixture.queue.post(kernel.over(1))?;
        }
        driver::resume();
        fixture.queue.finish()?;
        assert_eq!(value.read::<u32>(1), [folded(1, [2, 3].repeat(10))]);
        Ok(())
    });
}

#[test]
fn a_profiled_queue_is_polled_without_blocking() {
    run(null().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let queue = fixture
            .context
            .queue(harness.device, QUEUE_FLAG_PROFILING)?;
        let kernel = fixture.kernel(c"nothing")?;
        driver::pause();
        for _ in 0..100 {
            assert!(!queue.submit(kernel.over(1))?.is_complete()?);
        }
        assert!(!queue.is_empty()?);
        Ok(())
    });
}

#[test]
fn events_are_used_after_their_queues_are_gone() {
    run(null().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let list = NativeQueue(Kind::List, fixture.native()?.immediate_list(true));
        // Release more queues than the context caches command lists for, plus an exported and a
        // borrowed one.
        let mut queues = Vec::from_iter((0..40).map(|_| fixture.in_order().unwrap()));
        queues[39].native()?;
        queues.push((fixture.context).import_queue(list, harness.device, Ownership::Borrowed)?);
        let mut kept = Vec::new();
        for queue in &queues {
            queue.submit(kernel.over(1))?.release()?;
            kept.push(queue.submit(kernel.over(1))?);
            queue.run(kernel.over(1))?;
        }
        queues.into_iter().try_for_each(Queue::release)?;
        ze::destroy(list.0, list.1);

        for event in kept {
            assert!(ze::is_signalled(event.native()?));
            event.wait()?;
            event.release()?;
        }
        for _ in 0..200 {
            fixture.queue.submit(kernel.over(1))?;
        }
        Ok(fixture.queue.finish()?)
    });
}

#[test]
fn a_command_that_waits_for_the_host_delays_no_work_on_the_same_engine() {
    run(null().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let (unordered, kernel) = (fixture.out_of_order()?, fixture.kernel(c"nothing")?);
        let user_event = fixture.context.host_event()?;
        let held =
            [fixture.queue, unordered].map(|it| it.submit_after(&[user_event], kernel.over(1)));
        for queue in [unordered, fixture.in_order()?] {
            queue.submit(kernel.over(1))?.wait()?;
        }
        user_event.complete()?;
        Ok(held.into_iter().try_for_each(|event| event?.wait())?)
    });
}

#[test]
fn a_wait_for_an_event_does_not_wait_for_a_later_kernel() {
    run(cpu().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let flag = fixture.allocate(Usm::Host, 4)?;
        flag.write(&[0u32]);
        let (nothing, spin) = (fixture.kernel(c"nothing")?, fixture.kernel(c"spin")?);
        let first = fixture.queue.submit(nothing.over(1))?;
        let later = fixture.queue.submit(spin.with(&[&flag])?.over(1))?;
        first.wait()?;
        assert!(!later.is_complete()?);
        flag.write(&[1u32]);
        Ok(later.wait()?)
    });
}

#[test]
fn a_list_is_not_waited_for_while_it_is_appended_to() {
    run(null().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, block) = (fixture.queue, fixture.allocate(Usm::Device, 64)?);
        queue.native()?;
        driver::pause();
        queue.post(Memset(block, 1, 64))?;
        let finisher = blocked(move || queue.finish());
        queue.post(Memset(block, 2, 64))?;
        driver::resume();
        Ok(finisher.join().unwrap()?)
    });
}

#[test]
fn the_completion_thread_leaves_an_exported_list_alone() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (block, kernel) = (
            fixture.allocate(Usm::Device, 64)?,
            fixture.kernel(c"nothing")?,
        );
        let NativeQueue(_, list) = fixture.queue.native()?;
        driver::pause();
        fixture.queue.post(kernel.over(1))?;
        fixture.context.free(block)?;
        kernel.release()?;
        // From here on the program may append to the list at any moment.
        let mut call_log = CallLog::start();
        driver::resume();
        eventually("the module goes", || driver::live(Kind::Module) == 0);
        assert!(!call_log.handles("zeCommandList").contains(&list));
        Ok(())
    });
}

#[test]
fn devices_without_peer_access_wait_for_each_other() {
    let setups = cpu().devices(2).withhold("peer-access").on_each_product();
    run(setups, |harness| {
        let first = harness.fixture()?;
        let second = Fixture::on(first.context, *harness.devices.last().unwrap())?;
        let (from, to) = (
            first.allocate(Usm::Device, 64)?,
            second.allocate(Usm::Device, 64)?,
        );
        driver::pause();
        let filled = first.queue.submit(Memset(from, 7, 64))?;
        second.queue.post_after(&[filled], Memcpy(to, from, 64))?;
        driver::resume();
        assert_eq!(second.fetch::<u8>(to, 64)?, [7; 64]);
        Ok(())
    });
}

#[test]
fn small_copies_do_not_block_behind_unfinished_work() {
    run(cpu().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let (device, pinned) = (
            fixture.allocate(Usm::Device, 1000)?,
            fixture.allocate(Usm::Host, 1000)?,
        );
        let (source, target) = (noise(1000), Ptr::zeroed(1000));
        for queue in [fixture.queue, fixture.out_of_order()?] {
            driver::pause();
            let mut last = queue.submit(fixture.kernel(c"nothing")?.over(1))?;
            for copy in [
                Memcpy(device, Ptr::to(&source), 1000),
                Memcpy(pinned, device, 100),
                Memcpy(device.plus(900), pinned, 100),
                Memcpy(target, device, 1000),
            ] {
                last = queue.submit_after(&[last], copy)?;
            }
            driver::resume();
            last.wait()?;
            assert_eq!(
                target.read::<u8>(1000),
                [&source[..900], &source[..100]].concat()
            );
        }
        Ok(())
    });
}

#[test]
fn a_large_copy_to_pageable_memory_does_not_block_behind_unfinished_work() {
    run(cpu().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let (device, size) = (fixture.allocate(Usm::Device, 1 << 16)?, 1 << 16);
        let target = Ptr::zeroed(size);
        driver::pause();
        fixture.queue.post(Memset(device, 9, size))?;
        let copy = fixture.queue.submit(Memcpy(target, device, size))?;
        driver::resume();
        copy.wait()?;
        assert_eq!(target.read::<u8>(size), vec![9; size]);
        Ok(())
    });
}

#[test]
fn a_driver_that_reports_api_1_6_still_gets_in_order_lists() {
    run(
        null().profile("dg2-lts").set("ZEPI_BATCH", "auto"),
        |harness| {
            let fixture = harness.fixture()?;
            let kernel = fixture.kernel(c"nothing")?;
            fixture.queue.release()?;
            let mut call_log = CallLog::start();
            let queue = fixture.in_order()?;
            (0..10).try_for_each(|_| queue.submit(kernel.over(1))?.release())?;
            // Only in-order lists are reused, and they need no barriers.
            assert_eq!(call_log.count("zeCommandListCreate"), 0);
            assert_eq!(call_log.count("zeCommandListAppendBarrier"), 0);
            Ok(())
        },
    );
}

#[test]
fn mtl_gets_batches_of_regular_lists_that_start_without_a_further_call() {
    run(cpu().profile("mtl"), |harness| {
        let fixture = harness.fixture()?;
        let value = fixture.allocate(Usm::Host, 4)?;
        value.write(&[1u32]);
        let kernel = fixture.kernel(c"fold")?.with(&[&value, &2])?;
        let mut call_log = CallLog::start();
        driver::pause();
        (0..500).try_for_each(|_| fixture.queue.post(kernel.over(1)))?;
        assert_eq!(call_log.count("zeCommandListCreateImmediate"), 0);
        assert!((1..500).contains(&call_log.count("zeCommandQueueExecuteCommandLists")));
        driver::resume();
        eventually("all launches run", || {
            value.read::<u32>(1) == [folded(1, [2; 500])]
        });
        Ok(())
    });
}

#[test]
fn polling_alone_notices_a_hung_device() {
    run(null().on_each_product(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let other = fixture.in_order()?;
        driver::pause();
        let launch = fixture.queue.submit(kernel.over(1))?;
        other.submit(kernel.over(1))?;
        driver::lose_device();
        eventually("the event fails", || launch.is_complete().is_err());
        refused(launch.is_complete(), Code::DeviceLost);
        eventually("the queue fails", || other.is_empty().is_err());
        Ok(())
    });
}
