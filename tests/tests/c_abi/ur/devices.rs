//! What the platform and its devices say about themselves in UR.

use super::prelude::*;

#[test]
fn the_platform_and_its_devices_describe_themselves() {
    run_on(Abi::UR, null().devices(3), |harness| {
        assert_eq!(Platform::all()?, [harness.platform]);
        assert_eq!(harness.platform.api_version()?, UR_API_VERSION_0_12);
        let backend: u32 = adapter().info(UR_ADAPTER_INFO_BACKEND).get()?;
        assert_eq!(backend, UR_BACKEND_LEVEL_ZERO.0);
        assert_eq!(harness.platform.devices(DEVICE_TYPE_GPU)?, harness.devices);
        assert_eq!(harness.platform.devices(DEVICE_TYPE_CPU)?, []);
        let platform: Platform = harness.devices[2].info(UR_DEVICE_INFO_PLATFORM).get()?;
        assert_eq!(platform, harness.platform);
        Ok(())
    });
}

#[test]
fn what_works_is_advertised_and_what_is_unsupported_is_not() {
    run_on(Abi::UR, null(), |harness| {
        let mut offered = vec![
            UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP,
            UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP,
            UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP,
            UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP,
            UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP,
            UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP,
            UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP,
            UR_DEVICE_INFO_USM_POOL_SUPPORT,
            UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT,
        ];
        let mut lacking = vec![
            UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP,
            UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT,
            UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP,
        ];
        if harness.setup.abi == Abi::Ur2026_2 {
            offered.extend([
                UR_DEVICE_INFO_DEVICE_WAIT_SUPPORT_EXP,
                UR_DEVICE_INFO_IPC_MEMORY_SUPPORT_EXP,
                UR_DEVICE_INFO_GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP,
            ]);
            lacking.push(UR_DEVICE_INFO_IPC_EVENT_SUPPORT_EXP);
        }
        for (keys, expected) in [(offered, true), (lacking, false)] {
            for key in keys {
                assert_eq!(harness.device.info(key).flag(), Ok(expected), "{key:x?}");
            }
        }
        Ok(())
    });
}

#[test]
fn what_the_driver_lacks_is_neither_advertised_nor_done() {
    run_on(
        LATEST,
        null().withhold("virtual-memory,ipc-memory"),
        |harness| {
            let fixture = harness.fixture()?;
            for key in [
                UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT,
                UR_DEVICE_INFO_IPC_MEMORY_SUPPORT_EXP,
            ] {
                assert!(!harness.device.info(key).flag()?, "{key:x?}");
            }
            refused(fixture.context.reserve(1 << 21), Code::Unsupported);
            refused(
                fixture.context.physical(harness.device, 1 << 21),
                Code::Unsupported,
            );
            refused(
                fixture.context.share(fixture.allocate(Usm::Device, 64)?),
                Code::Unsupported,
            );
            Ok(())
        },
    );
}
