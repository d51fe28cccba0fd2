//! Reserved addresses, physical memory and mappings.

use itertools::Itertools;

use super::prelude::*;

const PARTS: [Kind; 3] = [Kind::Mapping, Kind::Reservation, Kind::Physical];

/// The start of one mapped page, its size, and the memory behind it.
fn mapped_page(fixture: &Fixture) -> abi::Result<(Ptr, usize, Physical)> {
    let page = fixture.context.page_size(fixture.device)?;
    let (memory, start) = (
        fixture.context.physical(fixture.device, page)?,
        fixture.context.reserve(page)?,
    );
    fixture.context.map(start, page, memory, 0)?;
    Ok((start, page, memory))
}

#[test]
fn a_kernel_runs_across_two_mappings_and_data_stays_with_its_physical_memory() {
    all_silent(run_on(Abi::UR, plain_and_checked(cpu()), |harness| {
        let fixture = harness.fixture()?;
        let (context, page) = (fixture.context, fixture.context.page_size(harness.device)?);
        let parts = [
            context.physical(harness.device, page)?,
            context.physical(harness.device, page)?,
        ];
        let start = context.reserve(2 * page)?;
        context.map(start, page, parts[0], 0)?;
        context.map(start.plus(page), page, parts[1], 0)?;
        let seam = start.plus(page - 16);
        fixture
            .queue
            .post(fixture.kernel(c"ramp")?.with(&[&seam, &1, &10])?.over(8))?;
        assert_eq!(fixture.fetch::<u32>(seam, 8)?, ramp(8, 1, 10));

        context.unmap(start, page)?;
        context.unmap(start.plus(page), page)?;
        context.map(start, page, parts[1], 0)?;
        assert_eq!(fixture.fetch::<u32>(start, 4)?, ramp(4, 1, 14));
        assert_eq!(
            parts[1].info(UR_PHYSICAL_MEM_INFO_SIZE).get::<usize>()?,
            page
        );
        crate::lifetimes::counts_1_2_1(parts[1], Physical::references)
    }));
}

#[test]
fn mapped_memory_outlives_a_launch_in_every_order_of_release() {
    let setups = [cpu().on_each_path(), vec![cpu().unpooled()]].concat();
    all_silent(run_on(LATEST, setups, |harness| {
        let fixture = harness.fixture()?;
        let (context, kernel) = (fixture.context, fixture.kernel(c"ramp")?);
        for order in (0..3)
            .permutations(3)
            .filter(|it| it.iter().filter(|&&step| step < 2).is_sorted())
        {
            let ((start, page, memory), result) = (mapped_page(&fixture)?, Ptr::zeroed(64));
            driver::pause();
            fixture
                .queue
                .post(kernel.with(&[&start, &2, &1])?.over(16))?;
            fixture.queue.post(Memcpy(result, start, 64))?;
            for &step in &order {
                match step {
                    0 => context.unmap(start, page)?,
                    1 => context.unreserve(start, page)?,
                    _ => memory.release()?,
                }
            }
            assert_eq!(PARTS.map(driver::live), [1; 3], "{order:?}");
            driver::resume();
            eventually("all three go, with no further call", || {
                PARTS.map(driver::live) == [0; 3]
            });
            fixture.queue.finish()?;
            assert_eq!(result.read::<u32>(16), ramp(16, 2, 1));
        }
        Ok(())
    }));
}

#[test]
fn mapping_addresses_again_waits_for_the_work_that_has_the_old_pages() {
    run_on(Abi::UR, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (context, (start, page, old)) = (fixture.context, mapped_page(&fixture)?);
        let new = context.physical(harness.device, page)?;
        driver::pause();
        fixture.queue.post(Memset(start, 1, 64))?;
        context.unmap(start, page)?;
        let mapper = blocked(move || context.map(start, page, new, 0));
        driver::resume();
        mapper.join().unwrap()?;
        fixture.queue.run(Memset(start, 2, 64))?;

        context.unmap(start, page)?;
        context.map(start, page, old, 0)?;
        assert_eq!(fixture.fetch::<u8>(start, 64)?, [1; 64]);
        Ok(())
    });
}

#[test]
fn taking_access_away_waits_for_the_work_that_needs_it() {
    run_on(Abi::UR, cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (context, (start, page, _)) = (fixture.context, mapped_page(&fixture)?);
        assert_eq!(
            context.access(start, page)?,
            UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE
        );
        driver::pause();
        fixture.queue.post(Memset(start, 3, 64))?;
        let read_only = UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY;
        let setter = blocked(move || context.set_access(start, page, read_only));
        driver::resume();
        setter.join().unwrap()?;
        assert_eq!(context.access(start, page)?, read_only);
        assert_eq!(fixture.fetch::<u8>(start, 64)?, [3; 64]);
        Ok(())
    });
}

#[test]
fn a_wrong_range_is_refused_before_the_driver_sees_it() {
    run_on(Abi::UR, null(), |harness| {
        let (fixture, other) = (harness.fixture()?, harness.fixture()?.context);
        let (context, (start, page, memory)) = (fixture.context, mapped_page(&fixture)?);
        let (free, large) = (
            context.reserve(2 * page)?,
            context.physical(harness.device, 4 * page)?,
        );
        let results = [
            context.map(start, page, memory, 0),
            context.map(free, 2 * page, memory, 0),
            context.map(free, page, memory, page),
            context.map(free, page, memory, usize::MAX),
            context.map(free, 4 * page, large, 0),
            context.map(free.plus(8), page, large, 0),
            context.map(free, page - 8, large, 0),
            context.map(free, page, large, 8),
            context.map(free, 0, memory, 0),
            context.map(Ptr::zeroed(8), page, memory, 0),
            other.map(other.reserve(page)?, page, memory, 0),
            context.unmap(free, page),
            context.unmap(start, page / 2),
            context.unmap(start, usize::MAX),
            context.unreserve(free, page),
            other.unreserve(free, 2 * page),
            context.set_access(free, page, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY),
            context.set_access(start, 8, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY),
            context.free(start),
            context.reserve(0).map(drop),
            context.physical(harness.device, page - 1).map(drop),
        ];
        assert_eq!(
            Vec::from_iter(results.iter().positions(Result::is_ok)),
            [0; 0]
        );
        Ok(())
    });
}

#[test]
fn an_address_passed_as_a_number_is_sent_again_after_it_is_mapped_anew() {
    run_on(Abi::UR, null(), |harness| {
        let fixture = harness.fixture()?;
        let ((start, page, memory), kernel) = (mapped_page(&fixture)?, fixture.kernel(c"fold")?);
        let number = &start.address().to_ne_bytes()[..];
        fixture.queue.run(kernel.with(&[&number, &1])?.over(4))?;
        fixture.context.unmap(start, page)?;
        fixture.context.map(start, page, memory, 0)?;

        let mut call_log = CallLog::start();
        fixture.queue.run(kernel.with(&[&number, &1])?.over(4))?;
        assert_eq!(call_log.count("zeKernelSetArgumentValue"), 1);
        Ok(())
    });
}
