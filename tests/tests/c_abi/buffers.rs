//! Reading, writing, copying, filling and mapping buffers and sub-buffers.

use itertools::iproduct;

use crate::prelude::*;

/// Rectangular copies within 1,024 bytes: one with offsets in all dimensions, one flat, and one
/// packed.
pub fn rects() -> [Rect; 3] {
    let side = |origin, row, slice| RectOperand { origin, row, slice };
    [
        Rect {
            to: side([3, 1, 2], 16, 128),
            from: side([1, 2, 1], 20, 140),
            size: [7, 3, 4],
        },
        Rect {
            to: side([2, 5, 0], 32, 0),
            from: side([9, 1, 0], 24, 0),
            size: [11, 6, 1],
        },
        Rect {
            to: side([0; 3], 0, 0),
            from: side([4, 0, 0], 12, 48),
            size: [8, 3, 2],
        },
    ]
}

#[test]
fn a_buffer_is_written_computed_on_copied_and_read() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        for queue in [fixture.queue, fixture.out_of_order()?] {
            let (first, second) = (fixture.context.buffer(80)?, fixture.buffer(&[9u32; 20])?);
            assert_eq!(first.info(MEM_INFO_SIZE).get::<usize>()?, 80);
            assert_eq!(
                first.info(MEM_INFO_CONTEXT).get::<Context>()?,
                fixture.context
            );
            let (kernel, host) = (
                fixture.kernel(c"fold")?.with(&[&first, &4])?,
                Ptr::zeroed(24),
            );

            let mut last = Vec::new();
            for command in [
                Fill(first.at(0), &[0], 80),
                Write(first.at(8), Ptr::to(&[1u32, 2, 3]), 12),
                kernel.over(20),
                CopyBuffer(second.at(40), first.at(4), 16),
                Read(host, second.at(36), 24),
            ] {
                last = vec![queue.submit_after(&last, command)?];
            }
            Event::wait_all(&last)?;
            assert_eq!(host.read::<u32>(6), [9, 4, 35, 66, 97, 9]);
        }
        Ok(())
    });
}

#[test]
fn copied_first_contents_are_taken_at_creation() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        for extra in [NO_FLAGS, MEM_FLAG_ALLOC_HOST_POINTER] {
            let host = Ptr::to(&noise(300));
            let buffer = (fixture.context).buffer_over(
                host,
                300,
                MEM_FLAG_ALLOC_COPY_HOST_POINTER | extra,
            )?;
            host.write(&[0u8; 300]);
            assert_eq!(fixture.contents::<u8>(buffer, 300)?, noise(300));
        }
        Ok(())
    });
}

#[test]
fn a_buffer_over_host_memory_maps_to_that_memory() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let host = Ptr::zeroed(64);
        host.write(&[1u32; 16]);
        let buffer = fixture
            .context
            .buffer_over(host, 64, MEM_FLAG_USE_HOST_POINTER)?;
        fixture
            .queue
            .post(fixture.kernel(c"fold")?.with(&[&buffer, &2])?.over(16))?;

        let mapped = fixture.queue.map(buffer.at(16), 32, MAP_FLAG_READ)?;
        assert_eq!(mapped, host.plus(16));
        assert_eq!(mapped.read::<u32>(8), [33; 8]);
        Ok(fixture.queue.run(Unmap(buffer, mapped))?)
    });
}

#[test]
fn what_is_written_to_a_mapping_reaches_the_buffer_at_unmap() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, kernel) = (fixture.queue, fixture.kernel(c"ramp")?);
        let placements = [NO_FLAGS, MEM_FLAG_ALLOC_HOST_POINTER];
        for (placement, flags) in iproduct!(
            placements,
            [MAP_FLAG_WRITE, MAP_FLAG_WRITE_INVALIDATE_REGION]
        ) {
            let buffer = fixture.context.buffer_over(Ptr::NULL, 32, placement)?;
            queue.post(kernel.with(&[&buffer, &1, &0])?.over(8))?;
            // Two mappings at once, undone in the order that they were made.
            let (low, high) = (
                queue.map(buffer.at(4), 8, flags)?,
                queue.map(buffer.at(20), 8, flags)?,
            );
            if flags == MAP_FLAG_WRITE {
                assert_eq!(high.read::<u32>(2), [5, 6]);
            }
            low.write(&[10u32, 20]);
            high.write(&[50u32, 60]);
            queue.post(Unmap(buffer, low))?;
            queue.post(Unmap(buffer, high))?;
            assert_eq!(
                fixture.contents::<u32>(buffer, 8)?,
                [0, 10, 20, 3, 4, 50, 60, 7]
            );
            refused(queue.post(Unmap(buffer, low)), Code::InvalidValue);
        }
        Ok(())
    });
}

#[test]
fn a_map_that_does_not_block_is_good_once_its_event_is_complete() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, buffer) = (fixture.out_of_order()?, fixture.context.buffer(32)?);
        let (kernel, user_event) = (fixture.kernel(c"ramp")?, fixture.context.host_event()?);
        let launch = queue.submit_after(&[user_event], kernel.with(&[&buffer, &2, &1])?.over(8))?;
        let (mapped, ready) = queue.map_after(&[launch], buffer.at(0), 32)?;
        assert!(!ready.is_complete()?);
        user_event.complete()?;
        ready.wait()?;
        assert_eq!(mapped.read::<u32>(8), ramp(8, 2, 1));

        // An unmap in flight holds the mapping's memory.
        mapped.write(&ramp(8, 3, 0));
        driver::pause();
        let unmap = queue.submit(Unmap(buffer, mapped))?;
        let other = fixture.allocate(Usm::Host, 32)?;
        other.write(&[0u32; 8]);
        driver::resume();
        unmap.wait()?;
        assert_eq!(fixture.contents::<u32>(buffer, 8)?, ramp(8, 3, 0));
        Ok(())
    });
}

#[test]
fn a_sub_buffer_is_a_window_on_its_buffer() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let buffer = fixture.buffer(&[1u32; 512])?;
        let window = buffer.sub_buffer(1024, 16)?;
        assert_eq!(window.info(MEM_INFO_SIZE).get::<usize>()?, 16);
        fixture
            .queue
            .post(fixture.kernel(c"ramp")?.with(&[&window, &1, &5])?.over(4))?;
        fixture.queue.post(Fill(window.at(12), &[0], 4))?;
        assert_eq!(
            fixture.contents::<u32>(buffer, 512)?[255..261],
            [1, 5, 6, 7, 0, 1]
        );

        let mapped = fixture.queue.map(window.at(4), 8, MAP_FLAG_READ)?;
        assert_eq!(mapped.read::<u32>(2), [6, 7]);
        Ok(fixture.queue.run(Unmap(window, mapped))?)
    });
}

#[test]
fn rectangles_are_read_written_and_copied() {
    run(cpu().and_without("copy-engine"), |harness| {
        let fixture = harness.fixture()?;
        let (source, blank) = (noise(1024), [0xEEu8; 1024]);
        for (rect, queue) in iproduct!(rects(), [fixture.queue, fixture.out_of_order()?]) {
            let mut expected = blank;
            rect.apply(&mut expected, &source);

            let (from, host) = (fixture.buffer(&source)?, Ptr::to(&blank));
            queue.run(ReadRect(host, from, rect))?;
            assert_eq!(host.read::<u8>(1024), expected, "read {rect:?}");
            let to = fixture.buffer(&blank)?;
            queue.run(WriteRect(to, Ptr::to(&source), rect))?;
            assert_eq!(
                fixture.contents::<u8>(to, 1024)?,
                expected,
                "write {rect:?}"
            );
            let to = fixture.buffer(&blank)?;
            queue.submit(CopyRect(to, from, rect))?.wait()?;
            assert_eq!(fixture.contents::<u8>(to, 1024)?, expected, "copy {rect:?}");
        }
        Ok(())
    });
}

#[test]
fn a_fill_takes_a_pattern_of_any_size_and_copies_it_at_once() {
    run(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let sizes = [1, 2, 3, 4, 12, 16, 100, 128, 256, 1000, 4096];
        let queues = [fixture.queue, fixture.out_of_order()?];
        for (size, repeats, queue) in iproduct!(sizes, [1, 37], queues) {
            let total = size * (repeats + 2);
            let (buffer, mut pattern) = (fixture.buffer(&vec![0xEEu8; total])?, noise(size));
            let user_event = fixture.context.host_event()?;
            let fill = queue.submit_after(
                &[user_event],
                Fill(buffer.at(size), &pattern, size * repeats),
            )?;
            pattern.fill(0);
            user_event.complete()?;
            fill.wait()?;

            let margin = vec![0xEE; size];
            let expected = [&margin[..], &noise(size).repeat(repeats), &margin].concat();
            assert!(
                fixture.contents::<u8>(buffer, total)? == expected,
                "{repeats} of {size}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_range_outside_a_buffer_is_refused() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let (buffer, large) = (fixture.context.buffer(64)?, fixture.context.buffer(1024)?);
        let (host, [rect, ..]) = (Ptr::zeroed(1024), rects());
        let huge = RectOperand {
            row: usize::MAX / 2,
            ..RectOperand::default()
        };
        let mut call_log = CallLog::start();
        for command in [
            Read(host, buffer.at(60), 5),
            Read(host, buffer.at(usize::MAX), 2),
            Read(host, large.sub_buffer(0, 8)?.at(0), 9),
            Write(buffer.at(65), host, 1),
            CopyBuffer(buffer.at(1), large.at(0), 64),
            CopyBuffer(large.at(0), buffer.at(1), 64),
            Fill(buffer.at(32), &[1], 33),
            Fill(buffer.at(0), &[], 8),
            Fill(buffer.at(0), &[1, 2, 3], 8),
            ReadRect(host, buffer, rect),
            WriteRect(buffer, host, rect),
            CopyRect(buffer, large, rect),
            CopyRect(large, buffer, Rect { from: huge, ..rect }),
        ] {
            let result = fixture.queue.post(command).map_err(|it| it.code);
            assert_eq!(result, Err(Code::InvalidValue), "{command:?}");
        }
        refused(
            fixture.queue.map(buffer.at(60), 5, MAP_FLAG_READ),
            Code::InvalidValue,
        );
        assert!(buffer.sub_buffer(0, 65).is_err() && buffer.sub_buffer(usize::MAX, 2).is_err());
        assert!(fixture.context.buffer(0).is_err());
        assert!(
            fixture
                .context
                .buffer_over(Ptr::NULL, 8, MEM_FLAG_USE_HOST_POINTER)
                .is_err()
        );
        assert_eq!(call_log.count("zeCommandListAppend"), 0);
        Ok(())
    });
}

#[test]
fn a_buffer_over_4_gb_is_reached_at_its_end() {
    run(cpu(), |harness| {
        const LAST_PAGE: usize = 4 << 30;
        let fixture = harness.fixture()?;
        let buffer = fixture.context.buffer(LAST_PAGE + 4096)?;
        fixture.queue.post(Fill(buffer.at(0), &[1], 8))?;
        fixture.queue.post(Fill(buffer.at(LAST_PAGE), &[2], 8))?;
        assert_eq!(fixture.contents::<u8>(buffer, 8)?, [1; 8]);
        assert_eq!(
            fixture.contents::<u8>(buffer.sub_buffer(LAST_PAGE, 8)?, 8)?,
            [2; 8]
        );
        Ok(())
    });
}
