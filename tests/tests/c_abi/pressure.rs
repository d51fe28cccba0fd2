//! Memory that fits is granted, freed memory waits only for work that can use it, and little is
//! cached.

use std::collections::BTreeSet;
use std::thread;

use crate::prelude::*;

const MIB: usize = 1 << 20;

fn small(driver: Setup) -> Setup {
    driver.set("ZEPI_MEMORY_LIMIT", "256M")
}

/// Starts a kernel on `queue` that runs until a one is written to the result.
fn start_long_kernel(fixture: &Fixture, queue: Queue) -> Outcome<Ptr> {
    let flag = fixture.allocate(Usm::Host, 4)?;
    flag.write(&[0u32]);
    queue.post(fixture.kernel(c"spin")?.with(&[&flag])?.over(1))?;
    Ok(flag)
}

fn free_memory(device: Device) -> Outcome<usize> {
    Ok(device.info(DEVICE_INFO_GLOBAL_MEM_FREE).get::<u64>()? as usize)
}

#[test]
fn an_older_kernel_does_not_hold_a_block() {
    run(small(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let shared_queue = fixture.out_of_order()?;
        for (older, newer) in [
            (fixture.in_order()?, fixture.queue),
            (shared_queue, shared_queue),
        ] {
            let flag = start_long_kernel(&fixture, older)?;
            let mut blocks = BTreeSet::new();
            for _ in 0..40 {
                let block = fixture.allocate(Usm::Device, 8 * MIB)?;
                newer.submit(Memset(block, 1, 64))?.wait()?;
                fixture.context.free(block)?;
                blocks.insert(block.address());
                assert_eq!(blocks.len(), 1);
            }
            flag.write(&[1u32]);
            older.finish()?;
        }
        Ok(())
    });
}

#[test]
fn an_older_deferred_command_does_not_hold_a_block_and_a_newer_one_does() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (context, user_event) = (fixture.context, fixture.context.host_event()?);
        let older = fixture.allocate(Usm::Host, MIB)?;
        fixture.queue.post_after(&[user_event], Marker)?;
        let newer = fixture.allocate(Usm::Host, MIB)?;
        context.free(older).and(context.free(newer))?;
        assert_eq!(fixture.allocate(Usm::Host, MIB)?, newer);
        assert_ne!(fixture.allocate(Usm::Host, MIB)?, older);
        Ok(user_event.complete()?)
    });
}

#[test]
fn a_block_waits_for_each_queue_that_may_use_it_in_whatever_order_they_end() {
    run(null(), |harness| {
        let (fixture, mut user_events) = (harness.fixture()?, Vec::new());
        let block = fixture.allocate(Usm::Host, MIB)?;
        for _ in 0..3 {
            user_events.push(fixture.context.host_event()?);
            let queue = fixture.in_order()?;
            queue.post_after(&user_events[user_events.len() - 1..], Marker)?;
            fixture.context.free(fixture.allocate(Usm::Host, 64)?)?;
            user_events.push(queue.submit(Marker)?);
        }
        fixture.context.free(block)?;
        for queue in [2, 0, 1] {
            assert_ne!(fixture.allocate(Usm::Host, MIB)?, block);
            user_events[2 * queue].complete()?;
            user_events[2 * queue + 1].wait()?;
        }
        assert_eq!(fixture.allocate(Usm::Host, MIB)?, block);
        Ok(())
    });
}

#[test]
fn a_request_that_can_never_fit_waits_for_nothing() {
    run(small(null()), |harness| {
        let fixture = harness.fixture()?;
        let (_kept, freed) = (
            fixture.allocate(Usm::Device, 200 * MIB)?,
            fixture.allocate(Usm::Device, MIB)?,
        );
        driver::pause();
        fixture.queue.post(Memset(freed, 0, 1))?;
        fixture.context.free(freed)?;
        assert!(fixture.allocate(Usm::Device, 57 * MIB).is_err());
        assert!(fixture.context.buffer(57 * MIB).is_err());
        Ok(())
    });
}

#[test]
fn an_allocation_waits_for_no_more_freed_memory_than_it_needs() {
    run(small(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let (stuck, other) = (fixture.in_order()?, fixture.in_order()?);
        let held = fixture.allocate(Usm::Device, 100 * MIB)?;
        let flag = start_long_kernel(&fixture, stuck)?;
        let soon = fixture.allocate(Usm::Device, 100 * MIB)?;
        driver::pause();
        other.post(Memset(soon, 0, 1))?;
        fixture.context.free(held).and(fixture.context.free(soon))?;
        let waiter = blocked(move || fixture.allocate(Usm::Device, 100 * MIB));
        driver::resume();
        eventually("the allocation returns", || waiter.is_finished());
        waiter.join().unwrap()?;
        flag.write(&[1u32]);
        Ok(stuck.finish()?)
    });
}

#[test]
fn threads_whose_blocks_fit_together_are_never_refused() {
    run(small(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let work = move |size: usize| -> Outcome {
            let queue = fixture.in_order()?;
            for _ in 0..scale(200, 5000) {
                let block = fixture.allocate(Usm::Device, size)?;
                queue.post(Memset(block, 1, 1 << 16))?;
                fixture.context.free(block)?;
            }
            Ok(queue.finish()?)
        };
        let threads = Vec::from_iter((28..36).map(|it| thread::spawn(move || work(it * MIB))));
        threads.into_iter().try_for_each(|it| it.join().unwrap())
    });
}

#[test]
fn blocks_of_any_size_fill_the_device() {
    run(small(null()), |harness| {
        let fixture = harness.fixture()?;
        for size in [5_000, 40_000, 65_537, MIB + 1, 33 * MIB, 128 * MIB] {
            let granted = |_| fixture.allocate(Usm::Device, size).ok();
            let blocks = Vec::from_iter((0..).map_while(granted));
            let fitting = 256 * MIB / size.next_multiple_of(128);
            assert!(
                blocks.len() >= fitting - fitting / 20,
                "{} of {fitting} of {size}",
                blocks.len()
            );
            blocks
                .into_iter()
                .rev()
                .try_for_each(|it| fixture.context.free(it))?;
        }
        Ok(())
    });
}

#[test]
fn cached_memory_counts_as_free_and_is_there_for_native_allocations() {
    run(small(null()), |harness| {
        let fixture = harness.fixture()?;
        let use_and_free = || -> Outcome {
            let blocks = [100, MIB, 9 * MIB].map(|size| fixture.allocate(Usm::Device, size));
            blocks
                .into_iter()
                .try_for_each(|it| Ok(fixture.context.free(it?)?))
        };
        use_and_free()?;
        assert_eq!(free_memory(harness.device)?, 256 * MIB);
        use_and_free()?;
        let native = fixture.native()?;
        native.free(native.device_memory(256 * MIB));
        use_and_free()?;
        native.free(native.device_memory(256 * MIB));
        Ok(())
    });
}

/// Linux gives a process 65,530 mappings.
#[test]
fn a_hundred_thousand_blocks_leave_the_process_its_mappings() {
    run_on(
        &[Abi::Pi],
        null().set("ZEPI_MEMORY_LIMIT", "16G"),
        |harness| {
            let fixture = harness.fixture()?;
            for size in [40_000, 70_000] {
                let blocks = (0..100_000).map(|_| fixture.allocate(Usm::Device, size));
                let blocks = blocks.collect::<abi::Result<Vec<_>>>()?;
                let mappings = std::fs::read_to_string("/proc/self/maps")
                    .unwrap()
                    .lines()
                    .count();
                assert!(mappings < 10_000, "{mappings}");
                blocks
                    .into_iter()
                    .rev()
                    .try_for_each(|it| fixture.context.free(it))?;
            }
            Ok(())
        },
    );
}

#[test]
fn moves_of_a_buffer_share_their_lists_and_staging_memory() {
    run(cpu().devices(2).and_without("peer-access"), |harness| {
        let fixture = harness.fixture()?;
        let queues = [
            fixture.queue,
            fixture.context.queue(harness.devices[1], NO_FLAGS)?,
        ];
        let buffer = fixture.buffer(&vec![0u32; MIB / 4])?;
        let kernel = fixture.kernel(c"fold")?;
        driver::pause();
        for turn in 0..100 {
            queues[turn as usize % 2].post(kernel.with(&[&buffer, &turn])?.over(1))?;
        }
        assert!(
            driver::live(Kind::List) <= 4,
            "{}",
            driver::live(Kind::List)
        );
        assert!(
            driver::live(Kind::Memory) <= 4,
            "{}",
            driver::live(Kind::Memory)
        );
        driver::resume();
        let expected = (0..100).fold(0u32, |sum, turn| sum.wrapping_mul(31).wrapping_add(turn));
        assert_eq!(fixture.contents::<u32>(buffer, 1)?, [expected]);
        Ok(())
    });
}
