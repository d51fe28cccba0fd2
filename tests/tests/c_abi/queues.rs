//! Queues: their order, their properties, markers and barriers.

use crate::prelude::*;

#[test]
fn an_in_order_queue_runs_commands_in_order() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, queue) = (fixture.kernel(c"fold")?, fixture.queue);
        let mut blocks = [
            fixture.shared(&[1u32; 64])?,
            fixture.allocate(Usm::Device, 256)?,
        ];
        driver::pause();
        for digit in 0..100 {
            let launch = kernel.with(&[&blocks[0], &digit])?.over(64);
            match digit % 3 {
                0 => queue.submit(launch)?.release()?,
                _ => queue.post(launch)?,
            }
            queue.post(Memcpy(blocks[1], blocks[0], 256))?;
            queue.post(Memset(blocks[0], 0, 256))?;
            blocks.reverse();
        }
        queue.flush()?;
        driver::resume();
        queue.finish()?;
        assert_eq!(blocks[0].read::<u32>(64), [folded(1, 0..100); 64]);
        Ok(())
    });
}

#[test]
fn wait_lists_order_commands_within_and_across_queues() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let queues = [
            fixture.out_of_order()?,
            fixture.out_of_order()?,
            fixture.queue,
        ];
        let (kernel, value) = (fixture.kernel(c"fold")?, fixture.shared(&[1u32])?);
        let user_event = fixture.context.host_event()?;
        let mut last = user_event;
        for digit in 0..60 {
            let launch = kernel.with(&[&value, &digit])?.over(1);
            last = queues[(digit * digit / 5) as usize % 3].submit_after(&[last], launch)?;
        }
        assert_eq!(value.read::<u32>(1), [1]);
        user_event.complete()?;
        last.wait()?;
        assert_eq!(value.read::<u32>(1), [folded(1, 0..60)]);
        Ok(())
    });
}

#[test]
fn a_long_wait_list_with_repeats_waits_for_each_event() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let user_events: Vec<_> = (0..100)
            .map(|_| fixture.context.host_event())
            .collect::<Result<_, _>>()?;
        let marker = fixture.queue.submit_after(&user_events.repeat(2), Marker)?;
        for user_event in user_events {
            assert!(!marker.is_complete()?);
            user_event.complete()?;
        }
        Ok(marker.wait()?)
    });
}

#[test]
fn a_barrier_parts_all_earlier_work_from_all_later_work() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.out_of_order()?, fixture.kernel(c"fold")?);
        let (values, user_event) = (fixture.shared(&[1u32; 12])?, fixture.context.host_event()?);
        for i in 0..12 {
            let waits = if i == 5 { vec![user_event] } else { vec![] };
            queue.post_after(&waits, kernel.with(&[&values.plus(4 * i), &2])?.over(1))?;
        }
        queue.post(Barrier)?;
        let mut later = Vec::new();
        for i in (0..12).rev() {
            later.push(queue.submit(kernel.with(&[&values.plus(4 * i), &3])?.over(1))?);
        }
        for event in &later {
            assert!(!event.is_complete()?);
        }
        user_event.complete()?;
        Event::wait_all(&later)?;
        assert_eq!(values.read::<u32>(12), [folded(1, [2, 3]); 12]);
        Ok(())
    });
}

#[test]
fn a_barrier_with_a_wait_list_holds_later_work() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, user_event) = (fixture.out_of_order()?, fixture.context.host_event()?);
        let (kernel, block) = (
            fixture.kernel(c"nothing")?,
            fixture.allocate(Usm::Device, 64)?,
        );
        queue.post_after(&[user_event], Barrier)?;
        for _ in 0..10 {
            assert!(!queue.submit(kernel.over(1))?.is_complete()?);
            assert!(
                !queue
                    .submit(Memcpy(Ptr::zeroed(64), block, 64))?
                    .is_complete()?
            );
        }
        user_event.complete()?;
        Ok(queue.finish()?)
    });
}

#[test]
fn a_marker_covers_earlier_work_and_holds_no_later_work() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, user_event) = (fixture.out_of_order()?, fixture.context.host_event()?);
        let kernel = fixture.kernel(c"nothing")?;
        queue.post_after(&[user_event], kernel.over(1))?;
        let marker = queue.submit(Marker)?;
        for _ in 0..20 {
            queue.submit(kernel.over(1))?.wait()?;
        }
        assert!(!marker.is_complete()?);
        user_event.complete()?;
        Ok(marker.wait()?)
    });
}

#[test]
fn commands_held_by_host_events_delay_no_independent_one() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.out_of_order()?, fixture.kernel(c"nothing")?);
        let copy = Memcpy(Ptr::zeroed(64), fixture.allocate(Usm::Device, 64)?, 64);
        let mut held = Vec::new();
        // More blocked commands than a queue has command lists, each with a further command that
        // depends on it.
        for i in 0..40 {
            let (user_event, command) =
                (fixture.context.host_event()?, [kernel.over(1), copy][i % 2]);
            let first = queue.submit_after(&[user_event], command)?;
            held.push((user_event, queue.submit_after(&[first], command)?));
            queue.submit(kernel.over(1))?.wait()?;
            queue.submit(copy)?.wait()?;
        }
        // Nor do they delay each other.
        for (user_event, last) in held.into_iter().rev() {
            assert!(!last.is_complete()?);
            user_event.complete()?;
            last.wait()?;
        }
        Ok(())
    });
}

#[test]
fn a_command_held_by_way_of_another_queue_delays_no_independent_one() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.out_of_order()?, fixture.kernel(c"nothing")?);
        let user_event = fixture.context.host_event()?;
        fixture.queue.post_after(&[user_event], kernel.over(1))?;
        let blocked_command = fixture.queue.submit(kernel.over(1))?;
        let held = queue.submit_after(&[blocked_command], kernel.over(1))?;
        for _ in 0..20 {
            queue.submit(kernel.over(1))?.wait()?;
        }
        assert!(!held.is_complete()?);
        Ok(user_event.complete()?)
    });
}

#[test]
fn a_queue_is_empty_exactly_when_its_work_has_completed() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            driver::pause();
            assert!(queue.is_empty()?);
            queue.finish()?;
            queue.post(kernel.over(1))?;
            assert!(!queue.is_empty()?);
            driver::resume();
            eventually("polling alone sees the end", || queue.is_empty().unwrap());
        }
        Ok(())
    });
}

#[test]
fn a_queue_of_each_kind_reports_its_properties_and_runs_work() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (context, device) = (fixture.context, fixture.device);
        let (kernel, value) = (fixture.kernel(c"fold")?, fixture.shared(&[1u32])?);
        kernel.with(&[&value, &4])?;
        let all = [
            NO_FLAGS,
            QUEUE_FLAG_OUT_OF_ORDER,
            QUEUE_FLAG_PROFILING,
            QUEUE_FLAG_DISCARD_EVENTS,
            QUEUE_FLAG_PRIORITY_LOW,
            QUEUE_FLAG_PRIORITY_HIGH,
            QUEUE_FLAG_SUBMISSION_IMMEDIATE,
            QUEUE_FLAG_SUBMISSION_BATCHED,
        ];
        for flags in all {
            for queue in [
                context.plain_queue(device, flags)?,
                context.queue_at(device, flags, Some(0))?,
            ] {
                assert_eq!(queue.info(QUEUE_INFO_CONTEXT).get::<Context>()?, context);
                assert_eq!(queue.info(QUEUE_INFO_DEVICE).get::<Device>()?, device);
                assert_eq!(queue.info(QUEUE_INFO_FLAGS).flags()?, flags.value());
                queue.run(kernel.over(1))?;
            }
        }
        assert_eq!(value.read::<u32>(1), [folded(1, [4; 16])]);
        Ok(())
    });
}

#[test]
fn a_queue_may_choose_its_own_way_of_submitting() {
    run(null(), |harness| {
        let context = harness.fixture()?.context;
        for (flag, kind) in [
            (QUEUE_FLAG_SUBMISSION_IMMEDIATE, Kind::List),
            (QUEUE_FLAG_SUBMISSION_BATCHED, Kind::Queue),
        ] {
            assert_eq!(context.queue(harness.device, flag)?.native()?.0, kind);
        }
        Ok(())
    });
}

#[test]
fn immediate_and_regular_queues_wait_for_each_other() {
    run(cpu().and_without("counter-events"), |harness| {
        let fixture = harness.fixture()?;
        let regular = (fixture.context).queue(harness.device, QUEUE_FLAG_SUBMISSION_BATCHED)?;
        let (kernel, value) = (fixture.kernel(c"fold")?, fixture.shared(&[1u32])?);
        driver::pause();
        let mut last = fixture.queue.submit(Marker)?;
        for digit in 0..20 {
            let launch = kernel.with(&[&value, &digit])?.over(1);
            let next =
                [fixture.queue, regular][digit as usize % 2].submit_after(&[last], launch)?;
            std::mem::replace(&mut last, next).release()?;
        }
        driver::resume();
        last.wait()?;
        assert_eq!(value.read::<u32>(1), [folded(1, 0..20)]);
        Ok(())
    });
}

#[test]
fn a_list_is_not_reused_for_another_priority() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        for flags in [QUEUE_FLAG_PRIORITY_LOW, QUEUE_FLAG_PRIORITY_HIGH] {
            let mut call_log = CallLog::start();
            let queue = fixture.context.queue(harness.device, flags)?;
            queue.run(kernel.over(1))?;
            queue.release()?;
            assert_eq!(call_log.count("zeCommandListCreateImmediate"), 1);
        }
        Ok(())
    });
}

#[test]
fn a_new_in_order_queue_never_inherits_an_out_of_order_list() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let unordered = abi::NativeQueue(Kind::List, fixture.native()?.immediate_list(false));
        let imported =
            (fixture.context).import_queue(unordered, harness.device, Ownership::Transferred)?;
        for queue in [fixture.out_of_order()?, imported] {
            (0..8).try_for_each(|_| queue.post(kernel.over(1)))?;
            queue.finish()?;
            queue.release()?;
        }
        for _ in 0..10 {
            let (queue, user_event) = (fixture.in_order()?, fixture.context.host_event()?);
            queue.post_after(&[user_event], kernel.over(1))?;
            let second = queue.submit(kernel.over(1))?;
            fixture.queue.run(kernel.over(1))?;
            assert!(!second.is_complete()?);
            user_event.complete()?;
        }
        Ok(())
    });
}

/// The runtime of DPC++ 2024.2 drops a kernel's dependencies on an in-order queue. Programs get
/// away with it because Intel's plugin waits when a queue is released.
#[test]
fn what_a_thread_submits_after_releasing_a_busy_queue_runs_after_that_queues_work() {
    run_on(Abi::PI, cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, values) = (fixture.kernel(c"fold")?, fixture.shared(&[1u32; 4096])?);
        let (older, result) = ([fixture.queue, fixture.out_of_order()?], Ptr::zeroed(8));
        driver::pause();
        let mut digits = 0..;
        for _ in 0..6 {
            let queue = fixture.in_order()?;
            for digit in digits.by_ref().take(20) {
                queue.post(kernel.with(&[&values, &digit])?.over(4096))?;
            }
            queue.release()?;
        }
        older[0].post(Memcpy(result, values, 4))?;
        let copy = older[1].submit(Memcpy(result.plus(4), values.plus(4 * 4095), 4))?;
        driver::resume();
        copy.wait()?;
        older[0].finish()?;
        assert_eq!(result.read::<u32>(2), [folded(1, 0..120); 2]);
        Ok(())
    });
}

#[test]
fn a_released_queue_that_waits_for_the_host_holds_up_no_later_work() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (kernel, user_event) = (fixture.kernel(c"nothing")?, fixture.context.host_event()?);
        let released = fixture.in_order()?;
        let held = released.submit_after(&[user_event], kernel.over(1))?;
        released.release()?;
        fixture.queue.run(kernel.over(1))?;
        assert!(!held.is_complete()?);
        Ok(user_event.complete()?)
    });
}

#[test]
fn a_submission_follows_each_of_many_released_queues() {
    run_on(Abi::PI, cpu().set("ZEPI_SCHEDULE", "random:1"), |harness| {
        let fixture = harness.fixture()?;
        // Waiting for the slowest queue would hide a missing wait for the others, so each is the
        // slowest once.
        for slowest in 0..12 {
            let (values, result) = (fixture.shared(&[0u8; 12])?, fixture.shared(&[0u8; 12])?);
            let queues = [(); 12].map(|()| fixture.in_order().unwrap());
            driver::pause();
            for (index, queue) in queues.iter().enumerate() {
                let first = if index == slowest { 1 } else { 200 };
                (first..=200).try_for_each(|it| queue.post(Memset(values.plus(index), it, 1)))?;
            }
            queues.into_iter().try_for_each(Queue::release)?;
            let copy = fixture.queue.submit(Memcpy(result, values, 12))?;
            driver::resume();
            copy.wait()?;
            assert_eq!(result.read::<u8>(12), [200; 12]);
        }
        Ok(())
    });
}
