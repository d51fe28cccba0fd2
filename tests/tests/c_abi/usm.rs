//! Unified shared memory.

use itertools::iproduct;

use crate::prelude::*;

#[test]
fn each_kind_is_copied_to_each_kind() {
    run(cpu().and_without("copy-engine"), |harness| {
        let fixture = harness.fixture()?;
        let (data, queues) = (noise(1000), [fixture.queue, fixture.out_of_order()?]);
        for (first, second, queue) in iproduct!(Usm::ALL, Usm::ALL, queues) {
            let (from, to) = (
                fixture.allocate(first, 1000)?,
                fixture.allocate(second, 1003)?,
            );
            queue.run(Memset(to, 0xEE, 1003))?;
            queue.run(Memcpy(from, Ptr::to(&data), 1000))?;
            queue.submit(Memcpy(to.plus(1), from, 1000))?.wait()?;
            let expected = [&[0xEE][..], &data, &[0xEE; 2]].concat();
            assert_eq!(
                fixture.fetch::<u8>(to, 1003)?,
                expected,
                "{first:?} to {second:?}"
            );
            fixture.context.free(from)?;
        }
        Ok(())
    });
}

#[test]
fn a_block_is_described_from_any_address_inside_it() {
    run(
        [null(), null().unpooled()].map(|it| it.devices(2)),
        |harness| {
            let (context, device) = (harness.fixture()?.context, harness.devices[1]);
            let kinds = [USM_TYPE_HOST, USM_TYPE_DEVICE, USM_TYPE_SHARED];
            for (kind, reported) in Usm::ALL.into_iter().zip(kinds) {
                // The second block of a pool is not where the driver's allocation starts.
                context.allocate(kind, device, 100, 0)?;
                let block = context.allocate(kind, device, 100, 0)?;
                let about = |key| Query::Usm(context, block.plus(99), key);
                assert_eq!(about(USM_ALLOC_INFO_TYPE).get::<u32>()?, reported.int());
                assert_eq!(
                    about(USM_ALLOC_INFO_BASE_PTR).get::<usize>()?,
                    block.address()
                );
                assert!((100..=4096).contains(&about(USM_ALLOC_INFO_SIZE).get::<usize>()?));
                if kind != Usm::Host {
                    assert_eq!(about(USM_ALLOC_INFO_DEVICE).get::<Device>()?, device);
                }
            }
            let plain = Query::Usm(context, Ptr::zeroed(8), USM_ALLOC_INFO_TYPE);
            assert_eq!(plain.get::<u32>()?, USM_TYPE_UNKNOWN.int());
            Ok(())
        },
    );
}

#[test]
fn blocks_are_aligned_and_never_overlap() {
    run(null(), |harness| {
        let context = harness.fixture()?.context;
        let mut blocks = Vec::new();
        let sizes = [1, 63, 64, 65, 1000, 4097, 70_000, 3 << 20];
        for (kind, size, align) in iproduct!(Usm::ALL, sizes, [0, 8, 256, 4096, 65536]) {
            context.free(context.allocate(kind, harness.device, size, 0)?)?;
            let start = context
                .allocate(kind, harness.device, size, align)?
                .address();
            assert_eq!(
                start % align.max(16) as usize,
                0,
                "{kind:?}, {size}, {align}"
            );
            blocks.push([start, start + size]);
        }
        blocks.sort();
        assert!(blocks.as_flattened().is_sorted());
        refused(
            context.allocate(Usm::Host, harness.device, 8, 24),
            Code::InvalidValue,
        );
        Ok(())
    });
}

#[test]
fn small_blocks_of_each_kind_are_pooled_until_the_context_goes() {
    run(null(), |harness| {
        let context = Context::new(&harness.devices)?;
        let mut call_log = CallLog::start();
        for (kind, _) in iproduct!(Usm::ALL, 0..1000) {
            context.free(context.allocate(kind, harness.device, 200, 0)?)?;
        }
        assert_eq!(call_log.count("zeMemAlloc"), 3);
        context.release()?;
        assert_eq!(driver::live(Kind::Memory), 0);
        Ok(())
    });
}

#[test]
fn the_pool_keeps_a_bounded_amount_of_idle_memory() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let blocks = (0..64).map(|_| fixture.allocate(Usm::Device, 32 << 20));
        for block in blocks.collect::<Result<Vec<_>, _>>()? {
            fixture.context.free(block)?;
        }
        assert!(
            driver::live(Kind::Memory) <= 32,
            "{}",
            driver::live(Kind::Memory)
        );
        Ok(())
    });
}

#[test]
fn a_wrong_free_is_refused() {
    run([null(), null().unpooled()], |harness| {
        let fixture = harness.fixture()?;
        let (block, neighbour) = (
            fixture.allocate(Usm::Device, 64)?,
            fixture.shared(&[1u8; 64])?,
        );
        fixture.context.free(block)?;
        for wrong in [block, neighbour.plus(8), Ptr::zeroed(8)] {
            assert!(fixture.context.free(wrong).is_err(), "{wrong:x?}");
        }
        // A block that was freed twice would be handed out twice.
        assert_ne!(
            fixture.allocate(Usm::Device, 64)?,
            fixture.allocate(Usm::Device, 64)?
        );
        Ok(())
    });
}

#[test]
fn an_allocation_over_4_gb_works_with_no_variable_set() {
    run(cpu(), |harness| {
        const SIZE: usize = (4 << 30) + 4096;
        let fixture = harness.fixture()?;
        let end = fixture.allocate(Usm::Device, SIZE)?.plus(SIZE - 64);
        fixture
            .queue
            .post(fixture.kernel(c"ramp")?.with(&[&end, &1, &7])?.over(16))?;
        assert_eq!(fixture.fetch::<u32>(end, 16)?, ramp(16, 1, 7));
        Ok(())
    });
}

#[test]
fn device_memory_that_cannot_be_made_resident_fails_its_allocation() {
    const RESIDENT: &str = "zeContextMakeMemoryResident";
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let mut call_log = CallLog::start();
        fixture.allocate(Usm::Host, 64)?;
        fixture.allocate(Usm::Shared, 64)?;
        assert_eq!(call_log.count(RESIDENT), 0);

        // The plugin tries again after giving back what it can, so both tries have to fail.
        let refuse = || {
            for nth in [1, 2] {
                driver::fail_nth(
                    RESIDENT,
                    nth,
                    level_zero_sys::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                );
            }
        };
        let before = driver::live(Kind::Memory);
        refuse();
        refused(fixture.allocate(Usm::Device, 64), Code::OutOfDeviceMemory);
        refuse();
        refused(fixture.context.buffer(64), Code::OutOfDeviceMemory);
        assert_eq!(driver::live(Kind::Memory), before);

        call_log.clear();
        fixture.allocate(Usm::Device, 64)?;
        fixture.allocate(Usm::Device, 64)?;
        assert_eq!(call_log.count(RESIDENT), 1, "once for the slab");
        Ok(())
    });
}

#[test]
fn an_allocation_that_the_driver_cannot_make_is_an_error() {
    run(null().withhold("relaxed-limits"), |harness| {
        let fixture = harness.fixture()?;
        let limit: usize = harness.device.info(DEVICE_INFO_MAX_MEM_ALLOC_SIZE).get()?;
        for (kind, size) in iproduct!(Usm::ALL, [limit + 1, usize::MAX]) {
            assert!(fixture.allocate(kind, size).is_err(), "{kind:?}, {size}");
        }
        fixture.allocate(Usm::Device, 64)?;
        Ok(())
    });
}

#[test]
fn pitched_copies_and_fills_leave_the_padding_alone() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let supported = CONTEXT_INFO_USM_MEMCPY2D_SUPPORT;
        assert!(fixture.context.info(supported).flag()?);
        let source = noise(17 * 5);
        let from = Pitched(fixture.shared(&source)?, 17);
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let to = Pitched(fixture.allocate(Usm::Device, 20 * 5)?, 20);
            let check = |command, byte: &dyn Fn(usize, usize) -> u8| -> Outcome {
                queue.run(Memset(to.0, 0xEE, 100))?;
                queue.submit(command)?.wait()?;
                let cell = |(y, x)| if x < 12 && y < 4 { byte(x, y) } else { 0xEE };
                let expected: Vec<_> = iproduct!(0..5, 0..20).map(cell).collect();
                assert_eq!(fixture.fetch::<u8>(to.0, 100)?, expected, "{command:?}");
                Ok(())
            };
            check(Memcpy2d(to, from, [12, 4]), &|x, y| source[17 * y + x])?;
            check(Memset2d(to, 5, [12, 4]), &|_, _| 5)?;
            check(Fill2d(to, &[1, 2, 3, 4], [12, 4]), &|x, _| x as u8 % 4 + 1)?;
            check(Fill2d(to, &[1, 2, 3], [12, 4]), &|x, _| x as u8 % 3 + 1)?;
            refused(queue.post(Memset2d(to, 0, [21, 2])), Code::InvalidValue);
        }
        Ok(())
    });
}

#[test]
fn prefetch_and_advice_reach_the_driver_and_keep_their_place_in_line() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (block, user_event) = (fixture.shared(&noise(4096))?, fixture.context.host_event()?);
        let mut call_log = CallLog::start();
        let prefetch = fixture
            .queue
            .submit_after(&[user_event], Prefetch(block, 4096))?;
        let advice = fixture
            .queue
            .submit(Advise(block, 4096, USM_ADVICE_FLAG_SET_READ_MOSTLY))?;
        assert!(!prefetch.is_complete()? && !advice.is_complete()?);
        user_event.complete()?;
        Event::wait_all(&[prefetch, advice])?;
        fixture
            .queue
            .run(Advise(block, 4096, USM_ADVICE_FLAG_DEFAULT))?;

        assert_eq!(call_log.count("zeCommandListAppendMemoryPrefetch"), 1);
        assert!(call_log.count("zeCommandListAppendMemAdvise") > 0);
        assert_eq!(block.read::<u8>(4096), noise(4096));
        Ok(())
    });
}

#[test]
fn a_command_of_no_bytes_still_waits_and_completes() {
    run(null().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.shared(&[0u8; 8])?;
        for command in [Memcpy(block, block.plus(4), 0), Memset(block, 1, 0)] {
            let user_event = fixture.context.host_event()?;
            let event = fixture.queue.submit_after(&[user_event], command)?;
            assert!(!event.is_complete()?);
            user_event.complete()?;
            event.wait()?;
        }
        Ok(())
    });
}

#[test]
fn imported_host_memory_is_copied_like_any_other() {
    run(cpu().and_without("host-import"), |harness| {
        let fixture = harness.fixture()?;
        let (host, device) = (Ptr::zeroed(8192), fixture.allocate(Usm::Device, 8192)?);
        host.write(&noise(8192));
        let mut call_log = CallLog::start();
        fixture.context.import_host(host, 8192)?;
        fixture.queue.run(Memcpy(device, host, 8192))?;
        fixture.context.release_host(host)?;
        assert_eq!(fixture.fetch::<u8>(device, 8192)?, noise(8192));

        let offered = usize::from(!harness.setup.withholds("host-import"));
        assert_eq!(call_log.count("zexDriverImportExternalPointer"), offered);
        assert_eq!(call_log.count("zexDriverReleaseImportedPointer"), offered);
        Ok(())
    });
}

#[test]
fn memset_sets_exactly_its_range_in_each_kind() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        for (kind, queue) in iproduct!(Usm::ALL, [fixture.queue, fixture.out_of_order()?]) {
            let block = fixture.allocate(kind, 16)?;
            queue.run(Memset(block, 1, 16))?;
            queue.run(Memset(block.plus(3), 0xFE, 5))?;
            let expected = [&[1; 3][..], &[0xFE; 5], &[1; 8]].concat();
            assert_eq!(fixture.fetch::<u8>(block, 16)?, expected);
        }
        Ok(())
    });
}

#[test]
fn idle_large_blocks_do_not_crowd_small_ones_out_of_the_pool() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let large = [(); 4].map(|()| fixture.allocate(Usm::Device, 64 << 20).unwrap());
        large
            .into_iter()
            .try_for_each(|it| fixture.context.free(it))?;
        let mut call_log = CallLog::start();
        for _ in 0..100 {
            fixture.context.free(fixture.allocate(Usm::Device, 64)?)?;
        }
        assert_eq!(call_log.count("zeMemAlloc"), 1);
        Ok(())
    });
}

#[test]
fn shared_blocks_share_no_allocation_where_host_and_device_cannot_use_one_at_once() {
    run(null().and_without("concurrent-shared"), |harness| {
        let fixture = harness.fixture()?;
        let mut call_log = CallLog::start();
        fixture.allocate(Usm::Shared, 64)?;
        fixture.allocate(Usm::Shared, 64)?;
        let expected = 1 + usize::from(harness.setup.withholds("concurrent-shared"));
        assert_eq!(call_log.count("zeMemAllocShared"), expected);
        Ok(())
    });
}

#[test]
fn a_copy_of_pageable_memory_reads_it_only_after_its_user_event() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (host, device) = (Ptr::zeroed(64), fixture.allocate(Usm::Device, 64)?);
        for (first, queue) in [(1, fixture.queue), (2, fixture.out_of_order()?)] {
            let user_event = fixture.context.host_event()?;
            let mut call_log = CallLog::start();
            // Intel's driver may block inside such an append until its dependency completes.
            let copy = queue.submit_after(&[user_event], Memcpy(device, host, 64))?;
            assert_eq!(call_log.count("zeCommandListAppendMemoryCopy"), 0);

            let data = ramp(16, 1, first);
            host.write(&data);
            user_event.complete()?;
            copy.wait()?;
            assert_eq!(fixture.fetch::<u32>(device, 16)?, data);
        }
        Ok(())
    });
}

#[test]
fn two_contexts_may_import_the_same_host_memory() {
    run(null(), |harness| {
        let (contexts, host) = (
            [harness.fixture()?.context, harness.fixture()?.context],
            Ptr::zeroed(8192),
        );
        let mut call_log = CallLog::start();
        contexts
            .into_iter()
            .try_for_each(|it| it.import_host(host, 8192))?;
        contexts[0].import_host(host.plus(4096), 4096)?;
        contexts[0].release_host(host.plus(4096))?;
        for (context, releases) in contexts.into_iter().zip([0, 1]) {
            context.release_host(host)?;
            assert_eq!(call_log.count("zexDriverRelease"), releases);
        }
        Ok(())
    });
}
