//! The device queries that are particular to PI. `common/device_info.rs` answers the others.

use zepi_core::ze::*;

use crate::common::device_info as common;
use crate::prelude::*;

pub const MEMORY_ORDERS: u64 = PI_MEMORY_ORDER_RELAXED
    | PI_MEMORY_ORDER_ACQUIRE
    | PI_MEMORY_ORDER_RELEASE
    | PI_MEMORY_ORDER_ACQ_REL
    | PI_MEMORY_ORDER_SEQ_CST;
pub const MEMORY_SCOPES: u64 = PI_MEMORY_SCOPE_WORK_ITEM
    | PI_MEMORY_SCOPE_SUB_GROUP
    | PI_MEMORY_SCOPE_WORK_GROUP
    | PI_MEMORY_SCOPE_DEVICE
    | PI_MEMORY_SCOPE_SYSTEM;

fn fp_config(flags: u32, present: bool) -> pi_device_fp_config {
    let table = [
        (ZE_DEVICE_FP_FLAG_DENORM.0, PI_FP_DENORM),
        (ZE_DEVICE_FP_FLAG_INF_NAN.0, PI_FP_INF_NAN),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST.0, PI_FP_ROUND_TO_NEAREST),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO.0, PI_FP_ROUND_TO_ZERO),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_INF.0, PI_FP_ROUND_TO_INF),
        (ZE_DEVICE_FP_FLAG_FMA.0, PI_FP_FMA),
        (ZE_DEVICE_FP_FLAG_SOFT_FLOAT.0, PI_FP_SOFT_FLOAT),
        (
            ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT.0,
            PI_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        ),
    ];
    if present {
        translate(flags, &table).sum()
    } else {
        0
    }
}

fn usm_capabilities(flags: u32) -> u64 {
    let table = [
        (ZE_MEMORY_ACCESS_CAP_FLAG_RW.0, PI_USM_ACCESS.0),
        (ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC.0, PI_USM_ATOMIC_ACCESS.0),
        (
            ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0,
            PI_USM_CONCURRENT_ACCESS.0,
        ),
        (
            ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC.0,
            PI_USM_CONCURRENT_ATOMIC_ACCESS.0,
        ),
    ];
    translate(flags, &table).sum()
}

fn flag(device: &Device, key: pi_device_info) -> Option<bool> {
    Some(match key {
        PI_DEVICE_INFO_AVAILABLE
        | PI_DEVICE_INFO_ENDIAN_LITTLE
        | PI_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC => true,
        PI_EXT_INTEL_DEVICE_INFO_ESIMD_SUPPORT => device.is_intel_gpu(),
        PI_DEVICE_INFO_BUILD_ON_SUBDEVICE
        | PI_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | PI_DEVICE_INFO_IMAGE_SRGB
        | PI_EXT_ONEAPI_DEVICE_INFO_BFLOAT16_MATH_FUNCTIONS
        | PI_EXT_ONEAPI_DEVICE_INFO_CUDA_ASYNC_BARRIER
        | PI_EXT_CODEPLAY_DEVICE_INFO_SUPPORTS_FUSION
        | PI_EXT_INTEL_DEVICE_INFO_MEM_CHANNEL_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_BINDLESS_IMAGES_SHARED_USM_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_MIPMAP_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_INTEROP_MEMORY_IMPORT_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_INTEROP_MEMORY_EXPORT_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_INTEROP_SEMAPHORE_IMPORT_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_INTEROP_SEMAPHORE_EXPORT_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_CUBEMAP_SUPPORT
        | PI_EXT_ONEAPI_DEVICE_INFO_CUBEMAP_SEAMLESS_FILTERING_SUPPORT => false,
        _ => return common::flag(device, key),
    })
}

/// Answers the queries whose result has 32 bits.
fn narrow(device: &Ref<Device>, key: pi_device_info) -> Option<u32> {
    let properties = device.properties();
    let core = &properties.core;
    Some(match key {
        PI_EXT_ONEAPI_DEVICE_INFO_IP_VERSION => properties.ip_version.unwrap_or(0),
        PI_DEVICE_INFO_GPU_SLICES => core.numSlices,
        PI_EXT_INTEL_DEVICE_INFO_MEMORY_CLOCK_RATE => {
            device.min_over_memories(|memory| memory.maxClockRate)
        }
        PI_EXT_INTEL_DEVICE_INFO_MEMORY_BUS_WIDTH => {
            device.min_over_memories(|memory| memory.maxBusWidth)
        }
        PI_EXT_INTEL_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES => device.compute_queues().numQueues,
        _ => return common::narrow(device, key),
    })
}

/// Answers the queries whose result has 64 bits.
fn wide(device: &Device, key: pi_device_info) -> Option<u64> {
    let properties = device.properties();
    let (compute, module, access) = (&properties.compute, &properties.module, &properties.access);
    Some(match key {
        PI_DEVICE_INFO_TYPE => crate::device::device_type(device).0,
        PI_EXT_ONEAPI_DEVICE_INFO_MAX_GLOBAL_WORK_GROUPS => compute.maxGroupCountX.into(),
        PI_DEVICE_INFO_MAX_MEM_BANDWIDTH => device.memory_bandwidth(),
        PI_DEVICE_INFO_SINGLE_FP_CONFIG => fp_config(module.fp32flags, true),
        PI_DEVICE_INFO_HALF_FP_CONFIG => fp_config(
            module.fp16flags,
            device.has_module_flag(ZE_DEVICE_MODULE_FLAG_FP16),
        ),
        PI_DEVICE_INFO_DOUBLE_FP_CONFIG => fp_config(
            module.fp64flags,
            device.has_module_flag(ZE_DEVICE_MODULE_FLAG_FP64),
        ),
        PI_DEVICE_INFO_QUEUE_PROPERTIES => {
            PI_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | PI_QUEUE_FLAG_PROFILING_ENABLE
        }
        PI_DEVICE_INFO_QUEUE_ON_DEVICE_PROPERTIES => 0,
        PI_DEVICE_INFO_EXECUTION_CAPABILITIES => PI_EXEC_KERNEL,
        PI_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN if device.sub_devices().is_empty() => 0,
        PI_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN => {
            PI_DEVICE_AFFINITY_DOMAIN_NUMA | PI_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE
        }
        PI_DEVICE_INFO_USM_HOST_SUPPORT => usm_capabilities(access.hostAllocCapabilities),
        PI_DEVICE_INFO_USM_DEVICE_SUPPORT => usm_capabilities(access.deviceAllocCapabilities),
        PI_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT => {
            usm_capabilities(access.sharedSingleDeviceAllocCapabilities)
        }
        PI_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT => {
            usm_capabilities(access.sharedCrossDeviceAllocCapabilities)
        }
        PI_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT => {
            usm_capabilities(access.sharedSystemAllocCapabilities)
        }
        PI_EXT_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES
        | PI_EXT_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => MEMORY_ORDERS,
        PI_EXT_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES
        | PI_EXT_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => MEMORY_SCOPES,
        _ => return common::wide(device, key),
    })
}

#[entry(piDeviceGetInfo)]
fn info(device: Handle<Device>, key: pi_device_info, info: InfoWriter) -> Result<Written> {
    // libsycl makes this query before every launch.
    if key == PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_3D
        && let Some(device) = device.borrow()
    {
        return info.put(device.max_group_counts());
    }
    rare_info(device, key, info)
}

#[cold]
fn rare_info(device: Handle<Device>, key: pi_device_info, info: InfoWriter) -> Result<Written> {
    let device = device.get()?;
    if let Some(value) = flag(&device, key)
        .map(pi_bool::from)
        .or_else(|| narrow(&device, key))
    {
        return info.put(value);
    }
    if let Some(value) = wide(&device, key) {
        return info.put(value);
    }
    let platform = device.platform();
    let group_counts = device.max_group_counts();
    match key {
        PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_3D => info.put(group_counts),
        PI_DEVICE_INFO_DRIVER_VERSION | PI_DEVICE_INFO_BACKEND_VERSION => {
            info.put_text(platform.driver_version())
        }
        // libsycl 2024.2 looks for this extension to learn that a device supports graphs.
        PI_DEVICE_INFO_EXTENSIONS => {
            info.put_text(device.extensions().join(" ") + " ur_exp_command_buffer")
        }
        PI_DEVICE_INFO_BUILT_IN_KERNELS | PI_DEVICE_INFO_OPENCL_C_VERSION => info.put_text(""),
        PI_DEVICE_INFO_PCI_ADDRESS => info.put_text(device.pci_address()?),
        PI_EXT_ONEAPI_DEVICE_INFO_COMPOSITE_DEVICE => info.put_handle(device.composite()),
        PI_EXT_ONEAPI_DEVICE_INFO_COMPONENT_DEVICES => info.put_handles(&device.components()),
        PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_1D => info.put_all(&group_counts[..1]),
        PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_2D => info.put_all(&group_counts[..2]),
        PI_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => info.put_all(
            &device
                .sub_group_sizes()
                .iter()
                .map(|n| *n as usize)
                .collect::<Vec<_>>(),
        ),
        PI_DEVICE_INFO_PARTITION_PROPERTIES if device.sub_devices().is_empty() => {
            info.put::<isize>(0)
        }
        PI_DEVICE_INFO_PARTITION_PROPERTIES => info.put(PI_DEVICE_PARTITION_BY_AFFINITY_DOMAIN),
        PI_DEVICE_INFO_PARTITION_TYPE if device.parent().is_none() => info.put::<isize>(0),
        PI_DEVICE_INFO_PARTITION_TYPE => info.put([
            PI_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
            PI_DEVICE_AFFINITY_DOMAIN_NUMA as isize,
            0,
        ]),
        PI_EXT_INTEL_DEVICE_INFO_FREE_MEMORY => info.put::<u64>(device.free_memory()?),
        _ => common::other(&device, key, info),
    }
}
