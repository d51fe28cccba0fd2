//! Launches give the right values, and kernels describe themselves.

use crate::harness::*;

#[test]
fn a_launch_covers_its_groups_from_its_offset() {
    on_cpu(|h| {
        let (list, kernel, ids) = (h.list(), h.kernel(c"ids"), h.ints(10));
        set(kernel, 0, ids);
        ok!(zeKernelSetGroupSize(kernel, 2, 1, 1));
        ok!(zeKernelSetGlobalOffsetExp(kernel, 3, 0, 0));
        launch_groups(list, kernel, &groups(3, 1, 1));
        finish(list);
        assert_eq!(ids.first(10), [0, 0, 0, 3, 4, 5, 6, 7, 8, 0]);
    });
}

#[test]
fn a_structure_passes_through_local_memory() {
    on_cpu(|h| {
        let (list, kernel, out) = (h.list(), h.kernel(c"record"), h.ints(1));
        set(kernel, 0, [1_u64, 99]);
        set(kernel, 2, out);
        ok!(zeKernelSetArgumentValue(kernel, 1, 1 << 30, null_mut()));
        assert_eq!(try_launch(list, kernel), NO_MEMORY);
        ok!(zeKernelSetArgumentValue(kernel, 1, 4, null_mut()));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
        assert_eq!(out.get(), 99);
    });
}

#[test]
fn required_sizes_are_reported_and_enforced() {
    on_cpu_and_null(|h| {
        let kernel = h.kernel(c"shaped");
        let it = make!(zeKernelGetProperties(kernel));
        assert_eq!([it.requiredGroupSizeX, it.requiredGroupSizeY], [16, 2]);
        assert_eq!([it.requiredGroupSizeZ, it.numKernelArgs], [1, 0]);
        assert_eq!([it.requiredSubgroupSize, it.maxSubgroupSize], [8, 8]);
        assert_eq!(
            call!(zeKernelSetGroupSize(kernel, 32, 1, 1)),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
        );

        let mut letters = [1; 100];
        let mut out = letters.as_mut_ptr();
        ok!(zeKernelGetSourceAttributes(kernel, &mut 100, &mut out));
        let expected = "reqd_work_group_size(16,2,1) intel_reqd_sub_group_size(8)";
        assert_eq!(text(&letters), expected);
    });
}

#[test]
fn a_suggested_group_divides_the_range_and_fits() {
    on_null(|h| {
        let kernel = h.kernel(c"ids");
        for ([width, height, depth], expected) in [
            ([3000, 1, 1], [1000, 1, 1]),
            ([1031, 6, 1], [1, 6, 1]),
            ([64, 64, 64], [64, 16, 1]),
        ] {
            let mut group = [0; 3];
            let [x, y, z] = &mut group;
            ok!(zeKernelSuggestGroupSize(
                kernel, width, height, depth, x, y, z
            ));
            assert_eq!(group, expected);
        }
    });
}

#[test]
fn a_cooperative_launch_keeps_to_the_suggested_count() {
    on_cpu(|h| {
        let (list, kernel, number) = (h.list(), h.kernel(c"digit"), h.ints(1));
        set(kernel, 0, number);
        set(kernel, 1, 4_u32);
        let most: u32 = make!(zeKernelSuggestMaxCooperativeGroupCount(kernel));
        let launch = |count| {
            let groups = &groups(count, 1, 1);
            try_append!(zeCommandListAppendLaunchCooperativeKernel(
                list, kernel, groups
            ))
        };
        assert_eq!([launch(most + 1), launch(most)], [INVALID, OK]);
        finish(list);
        assert_eq!(number.get(), 4);
    });
}

/// Appends a copy of `pixels` into the whole of an image.
fn write_image(list: List, image: ze_image_handle_t, pixels: &[f32]) {
    let (from, all) = (pixels.as_ptr().cast(), null_mut());
    append!(zeCommandListAppendImageCopyFromMemory(
        list, image, from, all
    ));
}

#[test]
fn images_are_written_copied_sampled_and_read() {
    on_cpu(|h| {
        let (list, kernel, sampled) = (h.list(), h.kernel(c"sample"), h.ints(4));
        let [first, second] = [(); 2].map(|()| h.try_image().unwrap());
        let pixels: [f32; 32] = std::array::from_fn(|index| index as f32);
        let mut column = [0_f32; 8];
        let mut region = ze_image_region_t {
            originX: 1,
            width: 1,
            height: 2,
            depth: 1,
            ..Default::default()
        };
        let mut read = |region: &ze_image_region_t| {
            let to = column.as_mut_ptr().cast();
            try_append!(zeCommandListAppendImageCopyToMemory(
                list, to, second, region
            ))
        };
        write_image(list, first, &pixels);
        append!(zeCommandListAppendImageCopy(list, second, first));
        set(kernel, 0, second);
        set(kernel, 1, h.sampler());
        set(kernel, 2, sampled);
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(read(&region), OK);
        region.originX = 4;
        invalid(read(&region), "outside image");
        finish(list);
        assert_eq!(column, [4., 5., 6., 7., 20., 21., 22., 23.]);
        // The sampler clamps the kernel's coordinates to the last pixel.
        assert_eq!(sampled.first(4), [28., 29., 30., 31.].map(f32::to_bits));
    });
}

#[test]
fn a_kernel_reads_one_channel_through_its_swizzle() {
    let [r, zero, one] = [
        ZE_IMAGE_FORMAT_SWIZZLE_R,
        ZE_IMAGE_FORMAT_SWIZZLE_0,
        ZE_IMAGE_FORMAT_SWIZZLE_1,
    ];
    on_cpu(|h| {
        let (list, kernel, sampled) = (h.list(), h.kernel(c"sample"), h.ints(4));
        for (swizzles, expected) in [
            ([r, zero, zero, one], [0.5, 0.0, 0.0, 1.0]),
            ([zero, zero, zero, r], [0.0, 0.0, 0.0, 0.5]),
            ([r, r, r, r], [0.5; 4]),
            ([r, r, r, one], [0.5, 0.5, 0.5, 1.0]),
        ] {
            let image = (h.try_image_of(ZE_IMAGE_FORMAT_LAYOUT_32, swizzles)).unwrap();
            let pixels = [0.5_f32; 8];
            write_image(list, image, &pixels);
            set(kernel, 0, image);
            set(kernel, 1, h.sampler());
            set(kernel, 2, sampled);
            launch(list, kernel, NO_EVENT, &[]);
            finish(list);
            assert_eq!(sampled.first(4), expected.map(f32::to_bits));
        }
    });
}

#[test]
fn an_integer_of_the_other_width_is_taken_as_intels_driver_does() {
    on_cpu(|h| {
        let (list, kernel, out) = (h.list(), h.kernel(c"digit"), h.ints(1));
        set(kernel, 0, out);
        set(kernel, 1, 5_u64 << 32 | 7);
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
        assert_eq!(out.get(), 7);
    });
}
