//! What a device says of itself.

use zepi_core::VectorElement::*;
use zepi_core::ze::*;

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
    let has = |flag: ze_device_property_flag_t| device.properties().core.flags & flag.0 != 0;
    Some(match key {
        PI_DEVICE_INFO_AVAILABLE
        | PI_DEVICE_INFO_ENDIAN_LITTLE
        | PI_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC => true,
        PI_DEVICE_INFO_COMPILER_AVAILABLE | PI_DEVICE_INFO_LINKER_AVAILABLE => {
            device.properties().module.spirvVersionSupported != 0
        }
        PI_DEVICE_INFO_IMAGE_SUPPORT => device.has_images(),
        PI_DEVICE_INFO_ERROR_CORRECTION_SUPPORT => has(ZE_DEVICE_PROPERTY_FLAG_ECC),
        PI_DEVICE_INFO_HOST_UNIFIED_MEMORY => has(ZE_DEVICE_PROPERTY_FLAG_INTEGRATED),
        PI_DEVICE_INFO_ATOMIC_64 => device.has_module_flag(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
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
        _ => return None,
    })
}

/// The answers of 32 bits.
fn narrow(device: &Ref<Device>, key: pi_device_info) -> Option<u32> {
    let properties = device.properties();
    let (core, image) = (&properties.core, &properties.image);
    let widths = |element| device.vector_widths(element);
    Some(match key {
        PI_DEVICE_INFO_VENDOR_ID => core.vendorId,
        PI_DEVICE_INFO_DEVICE_ID => core.deviceId,
        PI_EXT_ONEAPI_DEVICE_INFO_IP_VERSION => properties.ip_version.unwrap_or(0),
        PI_DEVICE_INFO_REFERENCE_COUNT => device.parent().map_or(1, |_| device.callers()),
        PI_DEVICE_INFO_MAX_COMPUTE_UNITS => device.compute_units(),
        PI_DEVICE_INFO_GPU_EU_COUNT => device.eu_count(),
        PI_DEVICE_INFO_GPU_EU_SIMD_WIDTH => core.physicalEUSimdWidth,
        PI_DEVICE_INFO_GPU_SLICES => core.numSlices,
        PI_DEVICE_INFO_GPU_SUBSLICES_PER_SLICE => core.numSubslicesPerSlice,
        PI_DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE => core.numEUsPerSubslice,
        PI_DEVICE_INFO_GPU_HW_THREADS_PER_EU => core.numThreadsPerEU,
        PI_DEVICE_INFO_MAX_CLOCK_FREQUENCY => core.coreClockRate,
        PI_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS => 3,
        PI_DEVICE_INFO_ADDRESS_BITS => usize::BITS,
        PI_DEVICE_INFO_MAX_NUM_SUB_GROUPS => device.max_sub_groups(),
        PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR => widths(Char).native,
        PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR => widths(Char).preferred,
        PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT => widths(Short).native,
        PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT => widths(Short).preferred,
        PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT => widths(Int).native,
        PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT => widths(Int).preferred,
        PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG => widths(Long).native,
        PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG => widths(Long).preferred,
        PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => widths(Half).native,
        PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF => widths(Half).preferred,
        PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT => widths(Float).native,
        PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT => widths(Float).preferred,
        PI_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE => widths(Double).native,
        PI_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE => widths(Double).preferred,
        PI_DEVICE_INFO_MAX_READ_IMAGE_ARGS => image.maxReadImageArgs,
        PI_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS => image.maxWriteImageArgs,
        PI_DEVICE_INFO_MAX_SAMPLERS => image.maxSamplers,
        // In bits: a sub-buffer may start at any byte.
        PI_DEVICE_INFO_MEM_BASE_ADDR_ALIGN => 8,
        PI_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => device.cache_line(),
        PI_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE if properties.caches.is_empty() => {
            PI_DEVICE_MEM_CACHE_TYPE_NONE.0
        }
        PI_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => PI_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE.0,
        PI_DEVICE_INFO_LOCAL_MEM_TYPE => PI_DEVICE_LOCAL_MEM_TYPE_LOCAL.0,
        PI_DEVICE_INFO_MAX_CONSTANT_ARGS => Device::MAX_CONSTANT_ARGUMENTS,
        PI_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES => device.sub_devices().len() as u32,
        PI_EXT_INTEL_DEVICE_INFO_MEMORY_CLOCK_RATE => {
            device.least_of_memories(|memory| memory.maxClockRate)
        }
        PI_EXT_INTEL_DEVICE_INFO_MEMORY_BUS_WIDTH => {
            device.least_of_memories(|memory| memory.maxBusWidth)
        }
        PI_EXT_INTEL_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES => device.compute_queues().numQueues,
        _ => return None,
    })
}

/// The answers of 64 bits: sizes and bit fields.
fn wide(device: &Device, key: pi_device_info) -> Option<u64> {
    let properties = device.properties();
    let (compute, module, image, access) = (
        &properties.compute,
        &properties.module,
        &properties.image,
        &properties.access,
    );
    Some(match key {
        PI_DEVICE_INFO_TYPE => crate::device::device_type(device).0,
        PI_DEVICE_INFO_MAX_WORK_GROUP_SIZE => compute.maxTotalGroupSize.into(),
        PI_EXT_ONEAPI_DEVICE_INFO_MAX_GLOBAL_WORK_GROUPS => compute.maxGroupCountX.into(),
        PI_DEVICE_INFO_LOCAL_MEM_SIZE => compute.maxSharedLocalMemory.into(),
        PI_DEVICE_INFO_MAX_MEM_ALLOC_SIZE => device.max_allocation(),
        PI_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => device.max_constant_buffer(),
        PI_DEVICE_INFO_MAX_MEM_BANDWIDTH => device.memory_bandwidth(),
        PI_DEVICE_INFO_GLOBAL_MEM_SIZE => device.total_memory(),
        PI_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => device.cache_size(),
        PI_DEVICE_INFO_MAX_PARAMETER_SIZE => module.maxArgumentsSize.into(),
        PI_DEVICE_INFO_PRINTF_BUFFER_SIZE => module.printfBufferSize.into(),
        PI_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => device.timer_resolution(),
        PI_DEVICE_INFO_IMAGE2D_MAX_WIDTH | PI_DEVICE_INFO_IMAGE2D_MAX_HEIGHT => {
            image.maxImageDims2D.into()
        }
        PI_DEVICE_INFO_IMAGE3D_MAX_WIDTH
        | PI_DEVICE_INFO_IMAGE3D_MAX_HEIGHT
        | PI_DEVICE_INFO_IMAGE3D_MAX_DEPTH => image.maxImageDims3D.into(),
        PI_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE => image.maxImageBufferSize,
        PI_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE => image.maxImageArraySlices.into(),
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
        _ => return None,
    })
}

#[entry(piDeviceGetInfo)]
fn info(device: Ref<Device>, key: pi_device_info, reply: Reply) -> Result<Answered> {
    if let Some(value) = flag(&device, key)
        .map(pi_bool::from)
        .or_else(|| narrow(&device, key))
    {
        return reply.put(value);
    }
    if let Some(value) = wide(&device, key) {
        return reply.put(value);
    }
    let (platform, properties) = (device.platform(), device.properties());
    let group_counts = device.max_group_counts();
    match key {
        PI_DEVICE_INFO_NAME => reply.put_text(&properties.name),
        PI_DEVICE_INFO_VENDOR => reply.put_text(device.vendor()),
        PI_DEVICE_INFO_VERSION => reply.put_text(device.version()),
        PI_DEVICE_INFO_DRIVER_VERSION | PI_DEVICE_INFO_BACKEND_VERSION => {
            reply.put_text(platform.driver_version())
        }
        PI_DEVICE_INFO_PROFILE => reply.put_text("FULL_PROFILE"),
        // libsycl 2024.2 looks here to learn that a device has graphs.
        PI_DEVICE_INFO_EXTENSIONS => {
            reply.put_text(device.extensions().join(" ") + " ur_exp_command_buffer")
        }
        PI_DEVICE_INFO_BUILT_IN_KERNELS | PI_DEVICE_INFO_OPENCL_C_VERSION => reply.put_text(""),
        PI_DEVICE_INFO_IL_VERSION => reply.put_text(device.il_version()),
        PI_DEVICE_INFO_PCI_ADDRESS => reply.put_text(device.pci_address()?),
        PI_DEVICE_INFO_UUID => reply.put(properties.core.uuid.id),
        PI_DEVICE_INFO_PLATFORM => reply.put_handle(platform),
        PI_DEVICE_INFO_PARENT_DEVICE => reply.put_handle(device.parent()),
        PI_EXT_ONEAPI_DEVICE_INFO_COMPOSITE_DEVICE => reply.put_handle(device.composite()),
        PI_EXT_ONEAPI_DEVICE_INFO_COMPONENT_DEVICES => reply.put_handles(&device.components()),
        PI_DEVICE_INFO_MAX_WORK_ITEM_SIZES => reply.put(device.max_group_sizes()),
        PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_1D => reply.put_all(&group_counts[..1]),
        PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_2D => reply.put_all(&group_counts[..2]),
        PI_EXT_ONEAPI_DEVICE_INFO_MAX_WORK_GROUPS_3D => reply.put(group_counts),
        PI_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => reply.put_all(
            &device
                .sub_group_sizes()
                .iter()
                .map(|n| *n as usize)
                .collect::<Vec<_>>(),
        ),
        PI_DEVICE_INFO_PARTITION_PROPERTIES if device.sub_devices().is_empty() => {
            reply.put::<isize>(0)
        }
        PI_DEVICE_INFO_PARTITION_PROPERTIES => reply.put(PI_DEVICE_PARTITION_BY_AFFINITY_DOMAIN),
        PI_DEVICE_INFO_PARTITION_TYPE if device.parent().is_none() => reply.put::<isize>(0),
        PI_DEVICE_INFO_PARTITION_TYPE => reply.put([
            PI_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
            PI_DEVICE_AFFINITY_DOMAIN_NUMA as isize,
            0,
        ]),
        PI_EXT_INTEL_DEVICE_INFO_FREE_MEMORY => reply.put::<u64>(device.free_memory()?),
        _ => Err(unknown(key)),
    }
}
