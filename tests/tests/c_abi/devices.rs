//! Platforms and devices, and what they say about themselves in PI. For UR, see `ur::devices`.

use pi_sys::*;

use crate::prelude::*;

#[test]
fn the_platform_describes_itself() {
    run_on(Abi::PI, null(), |harness| {
        let platform = harness.platform;
        assert_eq!(Platform::all()?, [platform]);
        // oneDNN looks for both words.
        let name = platform.info(PI_PLATFORM_INFO_NAME).text()?;
        assert!(
            name.contains("Intel") && name.contains("Level-Zero"),
            "{name}"
        );
        for key in [
            PI_PLATFORM_INFO_NAME,
            PI_PLATFORM_INFO_VENDOR,
            PI_PLATFORM_INFO_VERSION,
        ] {
            assert_ne!(platform.info(key).text()?, "");
        }
        assert_eq!(
            platform.info(PI_PLATFORM_INFO_PROFILE).text()?,
            "FULL_PROFILE"
        );
        platform.info(PI_PLATFORM_INFO_EXTENSIONS).text()?;
        let backend: u32 = platform.info(PI_EXT_PLATFORM_INFO_BACKEND).get()?;
        assert_eq!(backend, PI_EXT_PLATFORM_BACKEND_LEVEL_ZERO.0);
        assert_eq!(
            harness
                .device
                .info(PI_DEVICE_INFO_PLATFORM)
                .get::<Platform>()?,
            platform
        );
        Ok(())
    });
}

#[test]
fn devices_are_listed_by_type() {
    run_on(
        Abi::PI,
        [
            null().devices(3),
            null().devices(3).set("ZEPI_DEVICE_TYPE", "cpu"),
        ],
        |harness| {
            let (own, other) = match harness.setup.get("ZEPI_DEVICE_TYPE") {
                Some(_) => (DEVICE_TYPE_CPU, DEVICE_TYPE_GPU),
                None => (DEVICE_TYPE_GPU, DEVICE_TYPE_CPU),
            };
            assert_eq!(harness.devices.len(), 3);
            assert_eq!(harness.platform.devices(own)?, harness.devices);
            assert_eq!(harness.platform.devices(other)?, []);
            assert_eq!(
                harness.device.info(PI_DEVICE_INFO_TYPE).get::<u64>()?,
                own.value()
            );
            let uuid = |i: usize| {
                harness.devices[i]
                    .info(PI_DEVICE_INFO_UUID)
                    .get::<[u8; 16]>()
            };
            assert_ne!(uuid(0)?, uuid(1)?);
            Ok(())
        },
    );
}

/// Queries whose answer must not be 0, by the size of the type that the runtime reads.
const NEVER_ZERO: [(usize, &[pi_device_info]); 2] = [
    (
        4,
        &[
            PI_DEVICE_INFO_VENDOR_ID,
            PI_DEVICE_INFO_MAX_COMPUTE_UNITS,
            PI_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS,
            PI_DEVICE_INFO_MAX_CLOCK_FREQUENCY,
            PI_DEVICE_INFO_ADDRESS_BITS,
            PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR,
            PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT,
            PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT,
            PI_DEVICE_INFO_MAX_READ_IMAGE_ARGS,
            PI_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS,
            PI_DEVICE_INFO_MAX_SAMPLERS,
            PI_DEVICE_INFO_MEM_BASE_ADDR_ALIGN,
            PI_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE,
            PI_DEVICE_INFO_MAX_CONSTANT_ARGS,
            PI_DEVICE_INFO_LOCAL_MEM_TYPE,
            PI_DEVICE_INFO_MAX_NUM_SUB_GROUPS,
            PI_DEVICE_INFO_AVAILABLE,
            PI_DEVICE_INFO_COMPILER_AVAILABLE,
            PI_DEVICE_INFO_LINKER_AVAILABLE,
            PI_DEVICE_INFO_ENDIAN_LITTLE,
            PI_DEVICE_INFO_IMAGE_SUPPORT,
            PI_DEVICE_INFO_GPU_EU_COUNT,
            PI_DEVICE_INFO_GPU_EU_SIMD_WIDTH,
            PI_DEVICE_INFO_GPU_SLICES,
            PI_DEVICE_INFO_GPU_SUBSLICES_PER_SLICE,
            PI_DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE,
            PI_DEVICE_INFO_GPU_HW_THREADS_PER_EU,
            PI_EXT_INTEL_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES,
        ],
    ),
    (
        8,
        &[
            PI_DEVICE_INFO_MAX_WORK_GROUP_SIZE,
            PI_DEVICE_INFO_MAX_MEM_ALLOC_SIZE,
            PI_DEVICE_INFO_GLOBAL_MEM_SIZE,
            PI_DEVICE_INFO_LOCAL_MEM_SIZE,
            PI_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE,
            PI_DEVICE_INFO_MAX_PARAMETER_SIZE,
            PI_DEVICE_INFO_PRINTF_BUFFER_SIZE,
            PI_DEVICE_INFO_PROFILING_TIMER_RESOLUTION,
            PI_DEVICE_INFO_IMAGE2D_MAX_WIDTH,
            PI_DEVICE_INFO_IMAGE2D_MAX_HEIGHT,
            PI_DEVICE_INFO_IMAGE3D_MAX_DEPTH,
            PI_DEVICE_INFO_SINGLE_FP_CONFIG,
            PI_DEVICE_INFO_QUEUE_PROPERTIES,
            PI_DEVICE_INFO_EXECUTION_CAPABILITIES,
            PI_DEVICE_INFO_USM_HOST_SUPPORT,
            PI_DEVICE_INFO_USM_DEVICE_SUPPORT,
            PI_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT,
            PI_EXT_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES,
            PI_EXT_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES,
            PI_EXT_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES,
            PI_EXT_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES,
        ],
    ),
];

#[test]
fn a_device_answers_in_the_types_that_the_runtime_reads() {
    run_on(Abi::PI, [cpu(), null()], |harness| {
        let device = harness.device;
        for (size, keys) in NEVER_ZERO {
            for &key in keys {
                let answer = device.info(key).list::<u8>()?;
                let sound = answer.len() == size && answer.iter().any(|&byte| byte != 0);
                assert!(sound, "{key:x?} gave {answer:?}");
            }
        }
        for key in [
            PI_DEVICE_INFO_NAME,
            PI_DEVICE_INFO_VENDOR,
            PI_DEVICE_INFO_VERSION,
            PI_DEVICE_INFO_DRIVER_VERSION,
            PI_DEVICE_INFO_BACKEND_VERSION,
        ] {
            assert_ne!(device.info(key).text()?, "", "{key:x?}");
        }
        assert!(
            device
                .info(PI_DEVICE_INFO_IL_VERSION)
                .text()?
                .contains("SPIR-V")
        );
        assert!(
            device
                .info(PI_DEVICE_INFO_SUB_GROUP_SIZES_INTEL)
                .list::<usize>()?
                .contains(&8)
        );

        let group: usize = device.info(PI_DEVICE_INFO_MAX_WORK_GROUP_SIZE).get()?;
        let items: [usize; 3] = device.info(PI_DEVICE_INFO_MAX_WORK_ITEM_SIZES).get()?;
        assert!(items.iter().all(|size| (1..=group).contains(size)));
        let groups: [usize; 3] = device
            .info(PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_3D)
            .get()?;
        assert!(!groups.contains(&0));
        Ok(())
    });
}

#[test]
fn what_is_unsupported_is_not_advertised() {
    run_on(Abi::PI, null(), |harness| {
        for key in [
            PI_EXT_ONEAPI_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT,
            PI_EXT_ONEAPI_DEVICE_INFO_MIPMAP_SUPPORT,
            PI_EXT_ONEAPI_DEVICE_INFO_CUBEMAP_SUPPORT,
            PI_EXT_ONEAPI_DEVICE_INFO_INTEROP_MEMORY_IMPORT_SUPPORT,
            PI_EXT_ONEAPI_DEVICE_INFO_INTEROP_SEMAPHORE_IMPORT_SUPPORT,
        ] {
            // The runtime treats an error as "not supported".
            assert_ne!(harness.device.info(key).flag(), Ok(true), "{key:x?}");
        }
        let extensions = harness.device.info(PI_DEVICE_INFO_EXTENSIONS).text()?;
        assert!(extensions.contains("ur_exp_command_buffer"), "{extensions}");
        assert!(!extensions.contains("host_pipe") && !extensions.contains("bindless"));
        Ok(())
    });
}

#[test]
fn free_memory_is_reported_with_no_variable_set() {
    run(cpu(), |harness| {
        let free = || {
            harness
                .device
                .info(DEVICE_INFO_GLOBAL_MEM_FREE)
                .get::<u64>()
        };
        let before = free()?;
        assert!(before <= harness.device.info(DEVICE_INFO_GLOBAL_MEM_SIZE).get()?);
        harness.fixture()?.allocate(Usm::Device, 256 << 20)?;
        assert!(free()? <= before - (256 << 20));
        Ok(())
    });
}

#[test]
fn without_sysman_the_free_memory_query_fails_and_does_not_guess() {
    run(null().withhold("sysman"), |harness| {
        assert!(
            harness
                .device
                .info(DEVICE_INFO_GLOBAL_MEM_FREE)
                .get::<u64>()
                .is_err()
        );
        assert_ne!(
            harness
                .device
                .info(DEVICE_INFO_GLOBAL_MEM_SIZE)
                .get::<u64>()?,
            0
        );
        Ok(())
    });
}

#[test]
fn a_root_device_survives_any_number_of_releases() {
    run(null(), |harness| {
        harness.device.retain()?;
        for _ in 0..3 {
            harness.device.release()?;
        }
        assert_eq!(harness.device.references()?, 1);
        assert_eq!(harness.platform.devices(DEVICE_TYPE_ALL)?, harness.devices);
        Ok(())
    });
}

#[test]
fn spirv_is_selected_among_images_for_other_targets() {
    run(null(), |harness| {
        assert_eq!(
            harness
                .device
                .select_binary(&[c"nvptx64", c"spir64", c"amdgcn"])?,
            1
        );
        refused(
            harness.device.select_binary(&[c"nvptx64"]),
            Code::InvalidBinary,
        );
        Ok(())
    });
}

#[test]
fn optimisation_levels_have_a_spelling_that_builds() {
    run(cpu(), |harness| {
        let fixture = harness.fixture()?;
        assert_eq!(harness.platform.backend_option(c"")?, "");
        assert_eq!(harness.platform.backend_option(c"-O0")?, "-ze-opt-disable");
        for level in [c"-O0", c"-O1", c"-O2", c"-O3"] {
            let option = std::ffi::CString::new(harness.platform.backend_option(level)?).unwrap();
            assert!(option.as_bytes().starts_with(b"-ze-opt-"), "{option:?}");
            fixture
                .context
                .program(BASIC.spirv())?
                .build(&[harness.device], &option)?;
        }
        refused(
            harness.platform.backend_option(c"-Onone"),
            Code::InvalidValue,
        );
        Ok(())
    });
}
