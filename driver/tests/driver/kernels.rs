//! Launches give the right values, and kernels describe themselves.

use std::ffi::CStr;
use std::ptr::null_mut;

use level_zero_sys::*;

use crate::rig::*;
use crate::ze::{call, make, ok};

#[test]
fn a_launch_covers_its_groups_from_its_offset() {
    on_cpu(|rig| {
        let (list, kernel, ids) = (rig.list(), rig.kernel(c"ids"), rig.ints(10));
        set(kernel, 0, ids);
        ok!(zeKernelSetGroupSize(kernel, 2, 1, 1));
        ok!(zeKernelSetGlobalOffsetExp(kernel, 3, 0, 0));
        let groups = ze_group_count_t {
            groupCountX: 3,
            ..ONE_GROUP
        };
        launch_groups(list, kernel, &groups);
        finish(list);
        assert_eq!(ids.first(10), [0, 0, 0, 3, 4, 5, 6, 7, 8, 0]);
    });
}

#[test]
fn a_structure_passes_through_local_memory() {
    on_cpu(|rig| {
        let (list, kernel, out) = (rig.list(), rig.kernel(c"record"), rig.ints(1));
        set(kernel, 0, [1_u64, 99]);
        set(kernel, 2, out);
        ok!(zeKernelSetArgumentValue(kernel, 1, 1 << 30, null_mut()));
        assert_eq!(
            try_launch(list, kernel, NO_EVENT, &[]),
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        );
        ok!(zeKernelSetArgumentValue(kernel, 1, 4, null_mut()));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
        assert_eq!(out.get(), 99);
    });
}

#[test]
fn required_sizes_are_reported_and_enforced() {
    on_both_engines(|rig| {
        let kernel = rig.kernel(c"shaped");
        let facts: ze_kernel_properties_t = make!(zeKernelGetProperties(kernel));
        assert_eq!(
            [
                facts.requiredGroupSizeX,
                facts.requiredGroupSizeY,
                facts.requiredGroupSizeZ
            ],
            [16, 2, 1]
        );
        assert_eq!(
            [
                facts.requiredSubgroupSize,
                facts.maxSubgroupSize,
                facts.numKernelArgs
            ],
            [8, 8, 0]
        );
        assert_eq!(
            call!(zeKernelSetGroupSize(kernel, 32, 1, 1)),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
        );

        let mut text = [1_u8; 100];
        ok!(zeKernelGetSourceAttributes(
            kernel,
            &mut 100,
            &mut text.as_mut_ptr().cast()
        ));
        let expected = c"reqd_work_group_size(16,2,1) intel_reqd_sub_group_size(8)";
        assert_eq!(CStr::from_bytes_until_nul(&text), Ok(expected));
    });
}

#[test]
fn a_suggested_group_divides_the_range_and_fits() {
    with(NULL_ENGINE, |rig| {
        let kernel = rig.kernel(c"ids");
        for (global, expected) in [
            ([3000, 1, 1], [1000, 1, 1]),
            ([1031, 6, 1], [1, 6, 1]),
            ([64, 64, 64], [64, 16, 1]),
        ] {
            let mut group = [0; 3];
            let [x, y, z] = &mut group;
            ok!(zeKernelSuggestGroupSize(
                kernel, global[0], global[1], global[2], x, y, z
            ));
            assert_eq!(group, expected);
        }
    });
}

#[test]
fn a_cooperative_launch_keeps_to_the_suggested_count() {
    on_cpu(|rig| {
        let (list, kernel, number) = (rig.list(), rig.kernel(c"digit"), rig.ints(1));
        set(kernel, 0, number);
        set(kernel, 1, 4_u32);
        let most: u32 = make!(zeKernelSuggestMaxCooperativeGroupCount(kernel));
        let launch = |count| {
            let groups = ze_group_count_t {
                groupCountX: count,
                ..ONE_GROUP
            };
            call!(zeCommandListAppendLaunchCooperativeKernel(
                list,
                kernel,
                &groups,
                NO_EVENT,
                0,
                null_mut()
            ))
        };
        assert_eq!(
            [launch(most + 1), launch(most)],
            [ZE_RESULT_ERROR_INVALID_ARGUMENT, ZE_RESULT_SUCCESS]
        );
        finish(list);
        assert_eq!(number.get(), 4);
    });
}

#[test]
fn images_are_written_copied_sampled_and_read() {
    on_cpu(|rig| {
        let (list, kernel, sampled) = (rig.list(), rig.kernel(c"sample"), rig.ints(4));
        let [first, second] = [(); 2].map(|()| rig.try_image().unwrap());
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
            call!(zeCommandListAppendImageCopyToMemory(
                list,
                column.as_mut_ptr().cast(),
                second,
                region,
                NO_EVENT,
                0,
                null_mut()
            ))
        };
        ok!(zeCommandListAppendImageCopyFromMemory(
            list,
            first,
            pixels.as_ptr().cast(),
            null_mut(),
            NO_EVENT,
            0,
            null_mut()
        ));
        ok!(zeCommandListAppendImageCopy(
            list,
            second,
            first,
            NO_EVENT,
            0,
            null_mut()
        ));
        set(kernel, 0, second);
        set(kernel, 1, rig.sampler());
        set(kernel, 2, sampled);
        launch(list, kernel, NO_EVENT, &[]);
        assert_eq!(read(&region), ZE_RESULT_SUCCESS);
        region.originX = 4;
        refused(
            read(&region),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            &["outside image"],
        );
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
    on_cpu(|rig| {
        let (list, kernel, sampled) = (rig.list(), rig.kernel(c"sample"), rig.ints(4));
        for ([x, y, z, w], expected) in [
            ([r, zero, zero, one], [0.5, 0.0, 0.0, 1.0]),
            ([zero, zero, zero, r], [0.0, 0.0, 0.0, 0.5]),
            ([r, r, r, r], [0.5; 4]),
            ([r, r, r, one], [0.5, 0.5, 0.5, 1.0]),
        ] {
            let format = ze_image_format_t {
                layout: ZE_IMAGE_FORMAT_LAYOUT_32,
                type_: ZE_IMAGE_FORMAT_TYPE_FLOAT,
                x,
                y,
                z,
                w,
            };
            let desc = ze_image_desc_t {
                type_: ZE_IMAGE_TYPE_2D,
                format,
                width: 4,
                height: 2,
                ..Default::default()
            };
            let image: ze_image_handle_t = make!(zeImageCreate(rig.context, rig.device, &desc));
            let pixels = [0.5_f32; 8];
            ok!(zeCommandListAppendImageCopyFromMemory(
                list,
                image,
                pixels.as_ptr().cast(),
                null_mut(),
                NO_EVENT,
                0,
                null_mut()
            ));
            set(kernel, 0, image);
            set(kernel, 1, rig.sampler());
            set(kernel, 2, sampled);
            launch(list, kernel, NO_EVENT, &[]);
            finish(list);
            assert_eq!(sampled.first(4), expected.map(f32::to_bits));
        }
    });
}
