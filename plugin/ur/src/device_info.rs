//! The device queries that are particular to UR. `common/device_info.rs` answers the others.

use zepi_core::VectorElement::*;
use zepi_core::ze::*;

use crate::common::device_info as common;
use crate::device::{DOMAINS, device_type};
use crate::prelude::*;
use crate::release::served_release;

const FLOAT_FLAGS: [(u32, u32); 8] = [
    (
        ZE_DEVICE_FP_FLAG_DENORM.0,
        UR_DEVICE_FP_CAPABILITY_FLAG_DENORM.0,
    ),
    (
        ZE_DEVICE_FP_FLAG_INF_NAN.0,
        UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN.0,
    ),
    (
        ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST.0,
        UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST.0,
    ),
    (
        ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO.0,
        UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO.0,
    ),
    (
        ZE_DEVICE_FP_FLAG_ROUND_TO_INF.0,
        UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF.0,
    ),
    (ZE_DEVICE_FP_FLAG_FMA.0, UR_DEVICE_FP_CAPABILITY_FLAG_FMA.0),
    (
        ZE_DEVICE_FP_FLAG_SOFT_FLOAT.0,
        UR_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT.0,
    ),
    (
        ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT.0,
        UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT.0,
    ),
];

const USM_FLAGS: [(u32, u32); 4] = [
    (
        ZE_MEMORY_ACCESS_CAP_FLAG_RW.0,
        UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS.0,
    ),
    (
        ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC.0,
        UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS.0,
    ),
    (
        ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0,
        UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS.0,
    ),
    (
        ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC.0,
        UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS.0,
    ),
];

fn throttle_reasons(reasons: u32) -> u32 {
    let named = [
        (
            ZES_FREQ_THROTTLE_REASON_FLAG_AVE_PWR_CAP.0,
            UR_DEVICE_THROTTLE_REASONS_FLAG_POWER_CAP.0,
        ),
        (
            ZES_FREQ_THROTTLE_REASON_FLAG_CURRENT_LIMIT.0,
            UR_DEVICE_THROTTLE_REASONS_FLAG_CURRENT_LIMIT.0,
        ),
        (
            ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT.0,
            UR_DEVICE_THROTTLE_REASONS_FLAG_THERMAL_LIMIT.0,
        ),
        (
            ZES_FREQ_THROTTLE_REASON_FLAG_PSU_ALERT.0,
            UR_DEVICE_THROTTLE_REASONS_FLAG_PSU_ALERT.0,
        ),
        (
            ZES_FREQ_THROTTLE_REASON_FLAG_SW_RANGE.0,
            UR_DEVICE_THROTTLE_REASONS_FLAG_SW_RANGE.0,
        ),
        (
            ZES_FREQ_THROTTLE_REASON_FLAG_HW_RANGE.0,
            UR_DEVICE_THROTTLE_REASONS_FLAG_HW_RANGE.0,
        ),
    ];
    let others = named.iter().fold(reasons, |rest, (flag, _)| rest & !flag);
    translate(reasons, &named).sum::<u32>()
        + u32::from(others != 0) * UR_DEVICE_THROTTLE_REASONS_FLAG_OTHER.0
}

fn flag(device: &Device, key: ur_device_info_t) -> Option<bool> {
    let has = |feature| device.platform().has(feature);
    Some(match key {
        UR_DEVICE_INFO_AVAILABLE
        | UR_DEVICE_INFO_ENDIAN_LITTLE
        | UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC
        | UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT
        | UR_DEVICE_INFO_USM_POOL_SUPPORT
        | UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP
        | UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP
        | UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP
        | UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP
        | UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP
        | UR_DEVICE_INFO_LOW_POWER_EVENTS_SUPPORT_EXP
        | UR_DEVICE_INFO_REUSABLE_EVENTS_SUPPORT_EXP
        | UR_DEVICE_INFO_PER_EVENT_PROFILING_SUPPORT_EXP
        | UR_DEVICE_INFO_DYNAMIC_LINK_SUPPORT_EXP
        | UR_DEVICE_INFO_DEVICE_WAIT_SUPPORT_EXP => true,
        UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP
        | UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP => device.has_bindless_images(),
        UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP => device.imports_memory(),
        UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP => device.exports_memory(),
        UR_DEVICE_INFO_IPC_PHYSICAL_MEMORY_SUPPORT_EXP => device.exports_physical_memory(),
        UR_DEVICE_INFO_GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP => device.has_graphs(),
        UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP => has(Features::SEMAPHORES),
        UR_DEVICE_INFO_USM_HOST_ALLOC_REGISTER_SUPPORT_EXP => has(Features::REGISTERED_MEMORY),
        UR_DEVICE_INFO_ENQUEUE_HOST_TASK_SUPPORT_EXP => has(Features::HOST_FUNCTIONS),
        UR_DEVICE_INFO_IS_INTEGRATED_GPU => {
            return common::flag(device, UR_DEVICE_INFO_HOST_UNIFIED_MEMORY);
        }
        UR_DEVICE_INFO_ESIMD_SUPPORT => device.is_intel_gpu(),
        UR_DEVICE_INFO_CLOCK_SUB_GROUP_SUPPORT_EXP => device.has_sub_group_clock(),
        UR_DEVICE_INFO_USE_NATIVE_ASSERT => {
            device.is_intel_gpu() && served_release().is_some_and(|release| release.native_assert)
        }
        UR_DEVICE_INFO_IPC_MEMORY_SUPPORT_EXP => has(Features::IPC_MEMORY),
        UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE => {
            (device.platform().properties()).has_extension(ZE_BFLOAT16_CONVERSIONS_EXT_NAME)
        }
        UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | UR_DEVICE_INFO_IMAGE_SRGB
        | UR_DEVICE_INFO_BUILD_ON_SUBDEVICE
        | UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_ASYNC_BARRIER
        | UR_DEVICE_INFO_MEM_CHANNEL_SUPPORT
        | UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT
        | UR_DEVICE_INFO_COMMAND_BUFFER_EVENT_SUPPORT_EXP
        | UR_DEVICE_INFO_COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_GATHER_SUPPORT_EXP
        | UR_DEVICE_INFO_CLOCK_WORK_GROUP_SUPPORT_EXP
        | UR_DEVICE_INFO_CLOCK_DEVICE_SUPPORT_EXP => false,
        _ => return common::flag(device, key),
    })
}

/// Answers the queries whose result has 32 bits.
fn narrow(device: &Ref<Device>, key: ur_device_info_t) -> Option<u32> {
    let properties = device.properties();
    let (core, module, access) = (&properties.core, &properties.module, &properties.access);
    let extensions = &properties.extensions;
    let floats =
        |flags, needed: Option<_>| match needed.is_none_or(|flag| device.has_module_flag(flag)) {
            true => translate(flags, &FLOAT_FLAGS).sum(),
            false => 0,
        };
    let usm = |flags| translate(flags, &USM_FLAGS).sum();
    let (half, double) = (
        Some(ZE_DEVICE_MODULE_FLAG_FP16),
        Some(ZE_DEVICE_MODULE_FLAG_FP64),
    );
    let widths = |element| device.vector_widths(element);
    Some(match key {
        UR_DEVICE_INFO_TYPE => device_type(device).0,
        UR_DEVICE_INFO_IP_VERSION => properties.ip_version.unwrap_or(0),
        UR_DEVICE_INFO_NUM_COMPUTE_UNITS => core.numSubslicesPerSlice * core.numSlices,
        UR_DEVICE_INFO_GPU_EU_SLICES => core.numSlices,
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG_LONG => widths(Long).native,
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG_LONG => widths(Long).preferred,
        UR_DEVICE_INFO_SINGLE_FP_CONFIG => floats(module.fp32flags, None),
        UR_DEVICE_INFO_HALF_FP_CONFIG => floats(module.fp16flags, half),
        UR_DEVICE_INFO_DOUBLE_FP_CONFIG => floats(module.fp64flags, double),
        UR_DEVICE_INFO_MEMORY_CLOCK_RATE => device.min_over_memories(|memory| memory.maxClockRate),
        UR_DEVICE_INFO_MEMORY_BUS_WIDTH => device.min_over_memories(|memory| memory.maxBusWidth),
        UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES => device.compute_queues().numQueues,
        UR_DEVICE_INFO_QUEUE_PROPERTIES | UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES => {
            UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE.0
                | UR_QUEUE_FLAG_PROFILING_ENABLE.0
                | UR_QUEUE_FLAG_PRIORITY_LOW.0
                | UR_QUEUE_FLAG_PRIORITY_HIGH.0
                | UR_QUEUE_FLAG_SUBMISSION_BATCHED.0
                | UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE.0
        }
        UR_DEVICE_INFO_EXECUTION_CAPABILITIES => UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL.0,
        UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES => {
            u32::from(device.has_cooperative_launches())
                * UR_KERNEL_LAUNCH_PROPERTIES_FLAG_COOPERATIVE.0
        }
        UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN => {
            u32::from(!device.sub_devices().is_empty()) * DOMAINS
        }
        UR_DEVICE_INFO_USM_HOST_SUPPORT => usm(access.hostAllocCapabilities),
        UR_DEVICE_INFO_USM_DEVICE_SUPPORT => usm(access.deviceAllocCapabilities),
        UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT => usm(access.sharedSingleDeviceAllocCapabilities),
        UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT => usm(access.sharedCrossDeviceAllocCapabilities),
        UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT => usm(access.sharedSystemAllocCapabilities),
        // Every memory order and every memory scope is supported.
        UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES
        | UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => !UR_MEMORY_ORDER_CAPABILITY_FLAGS_MASK,
        UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES
        | UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => !UR_MEMORY_SCOPE_CAPABILITY_FLAGS_MASK,
        UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP => {
            !(UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAGS_MASK
                | UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_EVENTS.0)
        }
        UR_DEVICE_INFO_2D_BLOCK_ARRAY_CAPABILITIES_EXP => {
            (u32::from(extensions.block_load) * UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAG_LOAD.0)
                | (u32::from(extensions.block_store)
                    * UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAG_STORE.0)
        }
        UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP => extensions.pitched.pitch_alignment as u32,
        UR_DEVICE_INFO_XE_STACK_COUNT => extensions.xe?.stacks,
        UR_DEVICE_INFO_XE_REGIONS_PER_STACK => extensions.xe?.regions_per_stack,
        UR_DEVICE_INFO_XE_CLUSTERS_PER_REGION => extensions.xe?.clusters_per_region,
        UR_DEVICE_INFO_XE_CORES_PER_CLUSTER => extensions.xe?.cores_per_cluster,
        UR_DEVICE_INFO_EUS_PER_XE_CORE => extensions.xe?.eus_per_core,
        UR_DEVICE_INFO_MAX_LANES_PER_HW_THREAD => extensions.xe?.lanes_per_thread,
        UR_DEVICE_INFO_QUEUE_ON_DEVICE_PROPERTIES
        | UR_DEVICE_INFO_MAX_READ_WRITE_IMAGE_ARGS
        | UR_DEVICE_INFO_MIPMAP_MAX_ANISOTROPY_EXP => 0,
        _ => return common::narrow(device, key),
    })
}

/// Answers the queries whose result has 64 bits.
fn wide(device: &Device, key: ur_device_info_t) -> Option<u64> {
    let pitched = device.properties().extensions.pitched;
    Some(match key {
        UR_DEVICE_INFO_MAX_WORK_GROUPS => device
            .max_group_counts()
            .into_iter()
            .fold(1, usize::saturating_mul) as u64,
        UR_DEVICE_INFO_MAX_MEMORY_BANDWIDTH => device.memory_bandwidth(),
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP => pitched.width as u64,
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_HEIGHT_EXP => pitched.height as u64,
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP => pitched.pitch as u64,
        _ => return common::wide(device, key),
    })
}

#[entry(urDeviceGetInfo)]
pub fn info(device: Ref<Device>, key: ur_device_info_t, info: InfoWriter) -> Result<Written> {
    let newest = served_release().and_then(|it| lookup(it.layout.renumbered_device_queries, key.0));
    let key = newest.map_or(key, ur_device_info_t);
    if let Some(value) = flag(&device, key) {
        return put_bool(info, value);
    }
    if let Some(value) = narrow(&device, key) {
        return info.put(value);
    }
    if let Some(value) = wide(&device, key) {
        return info.put(value);
    }
    let optional = |error: Error| match error.kind() {
        ErrorKind::Unsupported => error.with_kind(ErrorKind::UnknownQuery),
        _ => error,
    };
    let platform = device.platform();
    let by_domain = ur_device_partition_property_t {
        type_: UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
        value: ur_device_partition_value_t {
            affinity_domain: UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA.0,
        },
    };
    match key {
        UR_DEVICE_INFO_DRIVER_VERSION | UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION => {
            info.put_text(platform.driver_version())
        }
        UR_DEVICE_INFO_EXTENSIONS => info.put_text(device.extensions().join(" ")),
        UR_DEVICE_INFO_BUILT_IN_KERNELS => info.put_text(""),
        UR_DEVICE_INFO_PCI_ADDRESS => info.put_text(device.pci_address().map_err(optional)?),
        UR_DEVICE_INFO_COMPOSITE_DEVICE => info.put_handle(device.composite()),
        UR_DEVICE_INFO_MAX_WORK_GROUPS_3D => info.put(device.max_group_counts()),
        UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => info.put_all(device.sub_group_sizes()),
        UR_DEVICE_INFO_SUPPORTED_PARTITIONS => info.put_all(
            device
                .sub_devices()
                .first()
                .map(|_| by_domain.type_)
                .as_slice(),
        ),
        UR_DEVICE_INFO_PARTITION_TYPE => {
            info.put_all(device.parent().map(|_| by_domain).as_slice())
        }
        UR_DEVICE_INFO_GLOBAL_MEM_FREE => info.put::<u64>(device.free_memory().map_err(optional)?),
        UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT => put_bool(info, device.has_virtual_memory()?),
        UR_DEVICE_INFO_IPC_EVENT_SUPPORT_EXP => put_bool(info, device.has_ipc_events()?),
        UR_DEVICE_INFO_COMPONENT_DEVICES => info.put_handles(&device.components()),
        UR_DEVICE_INFO_FAN_SPEED => info.put::<i32>(device.fan_speed().map_err(optional)?),
        UR_DEVICE_INFO_MIN_POWER_LIMIT => {
            info.put::<i32>(device.power_limits().map_err(optional)?.0)
        }
        UR_DEVICE_INFO_MAX_POWER_LIMIT => {
            info.put::<i32>(device.power_limits().map_err(optional)?.1)
        }
        UR_DEVICE_INFO_CURRENT_CLOCK_THROTTLE_REASONS => info.put(throttle_reasons(
            device.throttle_reasons().map_err(optional)?,
        )),
        _ => common::other(&device, key, info),
    }
}
