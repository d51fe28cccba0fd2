//! Creating, copying, filling and sampling images.

use itertools::iproduct;

use crate::prelude::*;

fn whole(size: [usize; 3]) -> Texels {
    Texels {
        origin: [0; 3],
        size,
    }
}

/// UR has no fill of an image, so there this is a write.
fn fill(image: Mem, part: Texels, colour: [u8; 4]) -> Command<'static> {
    let fill = FillImage(image, part, colour.map(u32::from));
    let host = Ptr::to(&colour.repeat(part.size.iter().product()));
    if fill.is_supported() {
        fill
    } else {
        WriteImage(image, part, Pitched(host, 0))
    }
}

/// All texels of an image of four bytes a texel.
pub fn texels(fixture: &Fixture, image: Mem, size: [usize; 3]) -> abi::Result<Vec<u32>> {
    let count = size.iter().product();
    let host = Ptr::zeroed(4 * count);
    fixture
        .queue
        .run(ReadImage(Pitched(host, 0), image, whole(size)))?;
    Ok(host.read(count))
}

#[test]
fn images_of_each_dimension_are_written_copied_filled_and_read() {
    run([cpu(), cpu().regular_lists()], |harness| {
        let fixture = harness.fixture()?;
        for (dimensions, size) in [(1, [6, 1, 1]), (2, [6, 5, 1]), (3, [6, 5, 4])] {
            let (shape, count) = (
                ImageShape::rgba8(&size[..dimensions]),
                size.iter().product(),
            );
            let from = fixture.context.image(shape, Ptr::NULL)?;
            let to = fixture.context.image(shape, Ptr::to(&vec![7u32; count]))?;
            let data = ramp(count, 0x0103_0507, 1);
            let inner = size.map(|extent| usize::from(extent > 1));
            let part = Texels {
                origin: inner,
                size: size.map(|extent| extent.min(2)),
            };

            fixture
                .queue
                .post(WriteImage(from, whole(size), Pitched(Ptr::to(&data), 0)))?;
            fixture
                .queue
                .post(CopyImage(to, inner.map(|it| 2 * it), from, part))?;
            fixture
                .queue
                .post(fill(to, whole([2, 1, 1]), [1, 2, 3, 4]))?;

            let mut expected = vec![7; count];
            let index = |at: [usize; 3]| (at[2] * size[1] + at[1]) * size[0] + at[0];
            for (x, y, z) in iproduct!(0..part.size[0], 0..part.size[1], 0..part.size[2]) {
                let source = index([x, y, z]) + index(inner);
                expected[source + index(inner)] = data[source];
            }
            expected[..2].fill(0x0403_0201);
            assert_eq!(texels(&fixture, to, size)?, expected, "{size:?}");
        }
        Ok(())
    });
}

#[test]
fn host_rows_may_have_a_pitch() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let mut shape = ImageShape::rgba8(&[2, 3]);
        shape.row_pitch = 12;
        let image = fixture.context.image(shape, Ptr::to(&ramp(9, 1, 0)))?;
        assert_eq!(texels(&fixture, image, [2, 3, 1])?, [0, 1, 3, 4, 6, 7]);

        let lower = Texels {
            origin: [0, 1, 0],
            size: [2, 2, 1],
        };
        fixture.queue.run(WriteImage(
            image,
            lower,
            Pitched(Ptr::to(&ramp(8, 1, 10)), 16),
        ))?;
        let host = Ptr::to(&[99u32; 9]);
        fixture
            .queue
            .run(ReadImage(Pitched(host, 12), image, whole([2, 3, 1])))?;
        assert_eq!(host.read::<u32>(9), [0, 1, 99, 10, 11, 99, 14, 15, 99]);
        Ok(())
    });
}

#[test]
fn a_kernel_writes_an_image_and_another_samples_it() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        let (program, out) = (fixture.build(&IMAGES)?, fixture.shared(&[0u32; 8])?);
        let image = fixture
            .context
            .image(ImageShape::rgba8(&[4, 2]), Ptr::NULL)?;
        let paint = program.kernel(c"paint")?.with(&[&image])?;
        fixture.queue.post(Launch(paint, NdRange::new(&[4, 2])))?;
        assert_eq!(texels(&fixture, image, [4, 2, 1])?[6], 0x0907_0102);

        fixture
            .queue
            .post(fill(image, whole([1, 2, 1]), [5, 0, 0, 0]))?;
        for (addressing, expected) in [
            (
                SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE,
                [5, 5, 5, 1, 2, 3, 3, 3],
            ),
            (SAMPLER_ADDRESSING_MODE_CLAMP, [0, 0, 5, 1, 2, 3, 0, 0]),
        ] {
            let sampler =
                fixture
                    .context
                    .sampler(false, addressing, SAMPLER_FILTER_MODE_NEAREST)?;
            let kernel = program
                .kernel(c"sample_row")?
                .with(&[&out, &image, &sampler, &1])?;
            fixture.queue.run(kernel.over(8))?;
            assert_eq!(out.read::<u32>(8), expected, "{addressing:?}");
        }
        Ok(())
    });
}

#[test]
fn images_and_samplers_describe_themselves() {
    run(null(), |harness| {
        let context = harness.fixture()?.context;
        let image = context.image(ImageShape::rgba8(&[6, 5, 4]), Ptr::NULL)?;
        for (key, value) in [
            (IMAGE_INFO_WIDTH, 6),
            (IMAGE_INFO_HEIGHT, 5),
            (IMAGE_INFO_DEPTH, 4),
            (IMAGE_INFO_ELEMENT_SIZE, 4),
        ] {
            assert_eq!(Query::Image(image, key).get::<usize>()?, value);
        }
        let format = [
            IMAGE_CHANNEL_ORDER_RGBA.int(),
            IMAGE_CHANNEL_TYPE_UNSIGNED_INT8.int(),
        ];
        assert_eq!(
            Query::Image(image, IMAGE_INFO_FORMAT).get::<[u32; 2]>()?,
            format
        );

        let (addressing, filter) = (SAMPLER_ADDRESSING_MODE_REPEAT, SAMPLER_FILTER_MODE_LINEAR);
        let sampler = context.sampler(true, addressing, filter)?;
        assert!(sampler.info(SAMPLER_INFO_NORMALIZED_COORDS).flag()?);
        assert_eq!(
            sampler.info(SAMPLER_INFO_ADDRESSING_MODE).get::<u32>()?,
            addressing.int()
        );
        assert_eq!(
            sampler.info(SAMPLER_INFO_FILTER_MODE).get::<u32>()?,
            filter.int()
        );
        assert_eq!(
            sampler.info(SAMPLER_INFO_CONTEXT).get::<Context>()?,
            context
        );
        Ok(())
    });
}

#[test]
fn a_wrong_shape_or_region_is_refused() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let mut unknown = ImageShape::rgba8(&[4, 4]);
        unknown.order = Constant::raw(999);
        for shape in [
            unknown,
            ImageShape::rgba8(&[0, 4]),
            ImageShape::rgba8(&[4, 1 << 40]),
        ] {
            assert!(fixture.context.image(shape, Ptr::NULL).is_err());
        }
        let image = fixture
            .context
            .image(ImageShape::rgba8(&[4, 4]), Ptr::NULL)?;
        for size in [[5, 1, 1], [1, 5, 1], [1, 1, 2], [1, (1 << 32) + 1, 1]] {
            let read = ReadImage(Pitched(Ptr::zeroed(64), 0), image, whole(size));
            refused(fixture.queue.post(read), Code::InvalidValue);
        }
        Ok(())
    });
}

#[test]
fn a_device_without_images_says_so() {
    run(null().withhold("images"), |harness| {
        assert!(!harness.device.info(DEVICE_INFO_IMAGE_SUPPORT).flag()?);
        assert!(
            harness
                .fixture()?
                .context
                .image(ImageShape::rgba8(&[4, 4]), Ptr::NULL)
                .is_err()
        );
        Ok(())
    });
}
