//! Bindless images, external semaphores and IPC events, on the mock in `tests/drivers/sharing.c`.

use super::prelude::*;

const TO_IMAGE: ur_exp_image_copy_input_types_t = UR_EXP_IMAGE_COPY_INPUT_TYPES_MEM_TO_IMAGE;
const FROM_IMAGE: ur_exp_image_copy_input_types_t = UR_EXP_IMAGE_COPY_INPUT_TYPES_IMAGE_TO_MEM;
const BETWEEN: ur_exp_image_copy_input_types_t = UR_EXP_IMAGE_COPY_INPUT_TYPES_IMAGE_TO_IMAGE;

fn on_host(pixels: Ptr, size: [usize; 2], origin: [u64; 3]) -> Pixels {
    let shape = ImageShape {
        row_pitch: 4 * size[0],
        ..ImageShape::rgba8(&size)
    };
    Pixels(pixels, shape, origin)
}

/// Copies 3 by 2 pixels from the host through two images and back. Returns the host's 5 by 4.
fn round_trip(fixture: Fixture) -> abi::Result<Vec<u32>> {
    let shape = ImageShape::rgba8(&[8, 6]);
    let [a, b] = [
        fixture.image_memory(shape)?.ptr,
        fixture.image_memory(shape)?.ptr,
    ];
    let (source, target) = (Ptr::to(&ramp(7 * 3, 1, 100)), Ptr::zeroed(5 * 4 * 4));
    for (to, from, types) in [
        (
            Pixels(a, shape, [2, 3, 0]),
            on_host(source, [7, 3], [1, 1, 0]),
            TO_IMAGE,
        ),
        (
            Pixels(b, shape, [5, 0, 0]),
            Pixels(a, shape, [2, 3, 0]),
            BETWEEN,
        ),
        (
            on_host(target, [5, 4], [2, 1, 0]),
            Pixels(b, shape, [5, 0, 0]),
            FROM_IMAGE,
        ),
    ] {
        fixture.copy_pixels(to, from, [3, 2, 1], types)?.wait()?;
    }
    Ok(target.read(20))
}

#[test]
fn copies_take_their_offsets_and_pitches() {
    run_on(Abi::UR, cpu().with_sharing(), |harness| {
        let mut expected = [0; 20];
        expected[7..10].copy_from_slice(&[108, 109, 110]);
        expected[12..15].copy_from_slice(&[115, 116, 117]);
        assert_eq!(round_trip(harness.fixture()?)?, expected);
        Ok(())
    });
}

#[test]
fn a_destroyed_handle_and_its_memory_stay_until_earlier_launches_have_completed() {
    all_silent(run_on(
        Abi::UR,
        null().unpooled().with_sharing(),
        |harness| {
            let (fixture, shape) = (harness.fixture()?, ImageShape::rgba8(&[8, 8]));
            let (image, (usm, _)) = (fixture.image_memory(shape)?, fixture.pitched([8, 8])?);
            let handles = [
                fixture.unsampled(image.ptr, shape)?,
                fixture.sampled(usm, shape)?,
            ];
            let kernel = fixture.kernel(c"nothing")?;
            driver::pause();
            fixture.queue.post(kernel.over(1))?;
            image.release()?;
            fixture.context.free(usm)?;
            handles.into_iter().try_for_each(abi::Owned::release)?;
            let live = || [Kind::Image, Kind::Memory].map(driver::live);
            assert_eq!(live(), [3, 1]);
            driver::resume();
            eventually("they are destroyed, with no further call", || {
                live() == [0, 0]
            });
            Ok(())
        },
    ));
}

#[test]
fn the_level_zero_calls_are_those_of_intels_adapter_v2() {
    let ours = null()
        .profile("bmg")
        .set("ZEPI_TEST_PRINT_CALLS", 1)
        .with_sharing();
    let setups = ours.into_iter().flat_map(|it| [it.clone(), it.stock_v2()]);
    let reports = run_on(LATEST, setups, |harness| {
        let fixture = harness.fixture()?;
        round_trip(fixture)?;
        for size in [&[16][..], &[16, 8], &[16, 8, 4]] {
            let shape = ImageShape::rgba8(size);
            let memory = fixture.image_memory(shape)?.ptr;
            fixture.unsampled(memory, shape)?;
            fixture.sampled(memory, shape)?;
        }
        let shape = ImageShape::rgba8(&[4, 4, 4]);
        let image = Pixels(fixture.image_memory(shape)?.ptr, shape, [1, 1, 1]);
        let padded = ImageShape {
            row_pitch: 32,
            ..ImageShape::rgba8(&[8, 5, 4])
        };
        fixture.copy_pixels(
            image,
            Pixels(Ptr::zeroed(640), padded, [0; 3]),
            [2, 3, 2],
            TO_IMAGE,
        )?;
        let (usm, row_pitch) = fixture.pitched([10, 8])?;
        fixture.sampled(
            usm,
            ImageShape {
                row_pitch,
                ..ImageShape::rgba8(&[10, 8])
            },
        )?;
        let exported = fixture.exportable(4096)?;
        let memory = fixture.import_memory(fixture.export(exported.ptr)?, 4096)?;
        fixture.map_image(memory, ImageShape::rgba8(&[8, 8]))?;

        for (kind, value) in [
            (UR_EXP_EXTERNAL_SEMAPHORE_TYPE_OPAQUE_FD, None),
            (UR_EXP_EXTERNAL_SEMAPHORE_TYPE_TIMELINE_FD, Some(12)),
        ] {
            let semaphore = fixture.import_semaphore(kind, 2)?;
            fixture.queue.wait_for_semaphore(&[], semaphore, value)?;
            fixture.queue.signal_semaphore(&[], semaphore, value)?;
            fixture.queue.finish()?;
            semaphore.release()?;
        }
        // Intel's adapter keeps objects of the driver to the end.
        exit_now()
    });
    let calls = |report: &Report| {
        Vec::from_iter(
            report
                .stderr
                .lines()
                .filter(|it| it.starts_with("ze: "))
                .map(String::from),
        )
    };
    if let [ours, theirs] = &reports[..] {
        assert!(calls(theirs).len() > 40, "{}", theirs.stderr);
        assert_eq!(calls(ours).join("\n"), calls(theirs).join("\n"));
    }
}
