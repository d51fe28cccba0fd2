//! USM pools, and USM that is allocated and freed in the order of a queue.

use itertools::iproduct;

use super::prelude::*;

#[test]
fn a_block_knows_its_pool_and_a_pool_its_context() {
    run_on(Abi::UR, null(), |harness| {
        let (context, other) = (harness.fixture()?.context, harness.fixture()?.context);
        let pool = context.pool(PoolShape::default())?;
        for kind in Usm::ALL {
            let block = context.allocate_in(pool, kind, harness.device, 64, 0)?;
            let query = Query::Usm(context, block.plus(63), UR_USM_ALLOC_INFO_POOL.into());
            assert_eq!(query.get::<Pool>()?, pool);
            assert!(
                other
                    .allocate_in(pool, kind, harness.device, 64, 0)
                    .is_err()
            );
        }
        assert_eq!(
            pool.info(UR_USM_POOL_INFO_CONTEXT).get::<Context>()?,
            context
        );
        crate::lifetimes::counts_1_2_1(pool, Pool::references)
    });
}

#[test]
fn a_pool_released_under_a_launch_gives_its_memory_back_after_that() {
    all_silent(run_on(Abi::UR, plain_and_checked(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"ramp")?;
        for (kind, pool_first) in iproduct!(Usm::ALL, [true, false]) {
            let (pool, result) = (fixture.context.pool(PoolShape::default())?, Ptr::zeroed(64));
            let block = fixture
                .context
                .allocate_in(pool, kind, harness.device, 64, 0)?;
            driver::pause();
            fixture
                .queue
                .post(kernel.with(&[&block, &2, &1])?.over(16))?;
            fixture.queue.post(Memcpy(result, block, 64))?;
            match pool_first {
                true => pool.release().and(fixture.context.free(block))?,
                false => fixture.context.free(block).and(pool.release())?,
            }
            assert_eq!(driver::live(Kind::Memory), 1);
            driver::resume();
            fixture.queue.finish()?;
            assert_eq!(result.read::<u32>(16), ramp(16, 2, 1));
            eventually("the memory goes", || driver::live(Kind::Memory) == 0);
        }
        Ok(())
    }));
}

#[test]
fn a_pool_zeroes_a_reused_block_and_keeps_none_over_its_limit() {
    run_on(Abi::UR, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (flags, limits) = (UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK.0, Some([4096, 0]));
        let pool = fixture.context.pool(PoolShape { flags, limits })?;
        for (kind, size, _) in iproduct!(Usm::ALL, [4096, 4097], 0..2) {
            let block = fixture
                .context
                .allocate_in(pool, kind, harness.device, size, 0)?;
            assert_eq!(fixture.fetch::<u8>(block, size)?, vec![0; size]);
            fixture.queue.run(Memset(block, 0xEE, size))?;
            let mut call_log = CallLog::start();
            fixture.context.free(block)?;
            assert_eq!(call_log.count("zeMemFree"), usize::from(size > 4096));
        }
        Ok(())
    });
}

#[test]
fn a_block_freed_in_a_queue_is_not_handed_out_while_work_before_the_free_is_held() {
    let setups = [cpu().on_each_path(), vec![cpu().unpooled()]].concat();
    all_silent(run_on(LATEST, setups, |harness| {
        let fixture = harness.fixture()?;
        let (context, kernel, other) = (
            fixture.context,
            fixture.kernel(c"ramp")?,
            fixture.in_order()?,
        );
        for (kind, queue) in iproduct!(Usm::ALL, [fixture.queue, fixture.out_of_order()?]) {
            let (user_event, result) = (context.host_event()?, Ptr::zeroed(256));
            let (block, ready) = queue.allocate(context, &[user_event], Pool::NONE, kind, 256)?;
            let launch = queue.submit_after(&[ready], kernel.with(&[&block, &2, &1])?.over(64))?;
            let copy = queue.submit_after(&[launch], Memcpy(result, block, 256))?;
            let freed = queue.submit_after(&[copy], Free(Pool::NONE, block))?;
            for _ in 0..50 {
                assert_ne!(
                    other.allocate(context, &[], Pool::NONE, kind, 256)?.0,
                    block
                );
                assert_ne!(fixture.allocate(kind, 256)?, block);
            }
            assert!(!ready.is_complete()? && !freed.is_complete()?);
            user_event.complete()?;
            freed.wait()?;
            assert_eq!(result.read::<u32>(64), ramp(64, 2, 1));
        }
        Ok(())
    }));
}

#[test]
fn a_wrong_free_in_a_queue_is_refused() {
    run_on(Abi::UR, null(), |harness| {
        let Fixture { context, queue, .. } = harness.fixture()?;
        let (block, _) = queue.allocate(context, &[], Pool::NONE, Usm::Device, 64)?;
        refused(
            queue.post(Free(Pool::NONE, block.plus(8))),
            Code::InvalidValue,
        );
        refused(
            harness.fixture()?.queue.post(Free(Pool::NONE, block)),
            Code::InvalidValue,
        );
        driver::pause();
        queue.post(Free(Pool::NONE, block))?;
        refused(queue.post(Free(Pool::NONE, block)), Code::InvalidValue);
        refused(context.free(block), Code::InvalidValue);
        Ok(())
    });
}

#[test]
fn allocating_and_freeing_in_a_queue_without_a_wait_reuses_memory() {
    run_on(Abi::UR, null(), |harness| {
        let Fixture { context, queue, .. } = harness.fixture()?;
        let mut call_log = CallLog::start();
        for _ in 0..3000 {
            let (block, ready) = queue.allocate(context, &[], Pool::NONE, Usm::Device, 1 << 20)?;
            ready.release()?;
            queue.post(Memset(block, 0, 64))?;
            queue.post(Free(Pool::NONE, block))?;
        }
        let made = call_log.count("zeMemAlloc");
        assert!(made < 300, "{made} allocations from the driver");
        Ok(())
    });
}

#[test]
fn a_device_pool_counts_its_bytes_and_is_trimmed() {
    run_on(Abi::UR, null(), |harness| {
        const SIZE: usize = 1 << 20;
        let Fixture {
            context,
            device,
            queue,
        } = harness.fixture()?;
        let (usual, pool) = (
            context.default_pool(device)?,
            context.device_pool(device, PoolShape::default())?,
        );
        assert_eq!(context.current_pool(device)?, usual);
        context.set_current_pool(device, pool)?;
        let figures = || {
            [
                UR_USM_POOL_INFO_USED_CURRENT_EXP,
                UR_USM_POOL_INFO_USED_HIGH_EXP,
                UR_USM_POOL_INFO_RESERVED_CURRENT_EXP,
            ]
            .map(|key| pool.figure(key).unwrap())
        };
        let (block, _) = queue.allocate(context, &[], Pool::NONE, Usm::Device, SIZE)?;
        let reserved = figures()[2];
        assert!(
            reserved >= SIZE && figures() == [SIZE, SIZE, reserved],
            "{:?}",
            figures()
        );

        // Memory that an unfinished command may still use is not trimmed.
        driver::pause();
        queue.post(Memset(block, 0, SIZE))?;
        queue.post(Free(pool, block))?;
        context.trim(device, pool, 0)?;
        assert_eq!(figures()[2], reserved);
        driver::resume();
        queue.finish()?;
        eventually("the idle memory is trimmed", || {
            context.trim(device, pool, 0).unwrap();
            figures() == [0, SIZE, 0]
        });

        context.destroy_pool(device, pool)?;
        assert_eq!(context.current_pool(device)?, usual);
        // A default pool is destroyed only with its context.
        context.destroy_pool(device, usual)?;
        queue.allocate(context, &[], usual, Usm::Device, 64)?;
        Ok(())
    });
}

#[test]
fn a_queue_reuses_a_block_that_was_freed_in_its_order_unless_another_may_use_it() {
    run_on(Abi::UR, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (context, queue, kernel) = (fixture.context, fixture.queue, fixture.kernel(c"ramp")?);
        let allocate = || {
            Ok::<_, abi::Error>(
                queue
                    .allocate(context, &[], Pool::NONE, Usm::Device, 1 << 20)?
                    .0,
            )
        };
        let (first, results) = (allocate()?, Ptr::zeroed(4 * 20));
        driver::pause();
        let mut block = first;
        for round in 0..20 {
            queue.post(kernel.with(&[&block, &0, &round])?.over(1))?;
            queue.post(Memcpy(results.plus(4 * round as usize), block, 4))?;
            queue.post(Free(Pool::NONE, block))?;
            block = allocate()?;
            assert_eq!(block, first);
        }
        fixture.in_order()?.post(Memset(block.plus(64), 0, 4))?;
        queue.post(Free(Pool::NONE, block))?;
        assert_ne!(allocate()?, first);
        driver::resume();
        queue.finish()?;
        assert_eq!(results.read::<u32>(20), ramp(20, 1, 0));
        Ok(())
    });
}
