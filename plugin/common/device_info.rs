//! The device queries that have the same name and type in PI and UR.

use zepi_core::VectorElement::*;
use zepi_core::ze::*;

use crate::prelude::*;

type Key = abi!(type device_info);

/// Answers the queries whose result is true or false.
pub fn flag(device: &Device, key: Key) -> Option<bool> {
    let has = |flag: ze_device_property_flag_t| device.properties().core.flags & flag.0 != 0;
    Some(match key {
        abi!(DEVICE_INFO_COMPILER_AVAILABLE) | abi!(DEVICE_INFO_LINKER_AVAILABLE) => {
            device.properties().module.spirvVersionSupported != 0
        }
        abi!(DEVICE_INFO_IMAGE_SUPPORT) => device.has_images(),
        abi!(DEVICE_INFO_ERROR_CORRECTION_SUPPORT) => has(ZE_DEVICE_PROPERTY_FLAG_ECC),
        abi!(DEVICE_INFO_HOST_UNIFIED_MEMORY) => has(ZE_DEVICE_PROPERTY_FLAG_INTEGRATED),
        abi!(DEVICE_INFO_ATOMIC_64) => device.has_module_flag(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
        _ => return None,
    })
}

/// Answers the queries whose result has 32 bits.
pub fn narrow(device: &Ref<Device>, key: Key) -> Option<u32> {
    let properties = device.properties();
    let (core, image) = (&properties.core, &properties.image);
    let widths = |element| device.vector_widths(element);
    Some(match key {
        abi!(DEVICE_INFO_VENDOR_ID) => core.vendorId,
        abi!(DEVICE_INFO_DEVICE_ID) => core.deviceId,
        abi!(DEVICE_INFO_REFERENCE_COUNT) => device.parent().map_or(1, |_| device.external_count()),
        abi!(DEVICE_INFO_MAX_COMPUTE_UNITS) => device.compute_units(),
        abi!(DEVICE_INFO_GPU_EU_COUNT) => device.eu_count(),
        abi!(DEVICE_INFO_GPU_EU_SIMD_WIDTH) => core.physicalEUSimdWidth,
        abi!(DEVICE_INFO_GPU_SUBSLICES_PER_SLICE) => core.numSubslicesPerSlice,
        abi!(DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE) => core.numEUsPerSubslice,
        abi!(DEVICE_INFO_GPU_HW_THREADS_PER_EU) => core.numThreadsPerEU,
        abi!(DEVICE_INFO_MAX_CLOCK_FREQUENCY) => core.coreClockRate,
        abi!(DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS) => 3,
        abi!(DEVICE_INFO_ADDRESS_BITS) => usize::BITS,
        abi!(DEVICE_INFO_MAX_NUM_SUB_GROUPS) => device.max_sub_groups(),
        abi!(DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR) => widths(Char).native,
        abi!(DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR) => widths(Char).preferred,
        abi!(DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT) => widths(Short).native,
        abi!(DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT) => widths(Short).preferred,
        abi!(DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT) => widths(Int).native,
        abi!(DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT) => widths(Int).preferred,
        abi!(DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG) => widths(Long).native,
        abi!(DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG) => widths(Long).preferred,
        abi!(DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF) => widths(Half).native,
        abi!(DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF) => widths(Half).preferred,
        abi!(DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT) => widths(Float).native,
        abi!(DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT) => widths(Float).preferred,
        abi!(DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE) => widths(Double).native,
        abi!(DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE) => widths(Double).preferred,
        abi!(DEVICE_INFO_MAX_READ_IMAGE_ARGS) => image.maxReadImageArgs,
        abi!(DEVICE_INFO_MAX_WRITE_IMAGE_ARGS) => image.maxWriteImageArgs,
        abi!(DEVICE_INFO_MAX_SAMPLERS) => image.maxSamplers,
        // The alignment is in bits, so a sub-buffer may start at any byte.
        abi!(DEVICE_INFO_MEM_BASE_ADDR_ALIGN) => 8,
        abi!(DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE) => device.cache_line(),
        abi!(DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE) if properties.caches.is_empty() => {
            abi!(DEVICE_MEM_CACHE_TYPE_NONE).0
        }
        abi!(DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE) => abi!(DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE).0,
        abi!(DEVICE_INFO_LOCAL_MEM_TYPE) => abi!(DEVICE_LOCAL_MEM_TYPE_LOCAL).0,
        abi!(DEVICE_INFO_MAX_CONSTANT_ARGS) => Device::MAX_CONSTANT_ARGUMENTS,
        abi!(DEVICE_INFO_PARTITION_MAX_SUB_DEVICES) => device.sub_devices().len() as u32,
        _ => return None,
    })
}

/// Answers the queries whose result has 64 bits.
pub fn wide(device: &Device, key: Key) -> Option<u64> {
    let properties = device.properties();
    let (compute, module, image) = (&properties.compute, &properties.module, &properties.image);
    Some(match key {
        abi!(DEVICE_INFO_MAX_WORK_GROUP_SIZE) => compute.maxTotalGroupSize.into(),
        abi!(DEVICE_INFO_LOCAL_MEM_SIZE) => compute.maxSharedLocalMemory.into(),
        abi!(DEVICE_INFO_MAX_MEM_ALLOC_SIZE) => device.max_allocation(),
        abi!(DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE) => device.max_constant_buffer(),
        abi!(DEVICE_INFO_GLOBAL_MEM_SIZE) => device.total_memory(),
        abi!(DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE) => device.cache_size(),
        abi!(DEVICE_INFO_MAX_PARAMETER_SIZE) => module.maxArgumentsSize.into(),
        abi!(DEVICE_INFO_PRINTF_BUFFER_SIZE) => module.printfBufferSize.into(),
        abi!(DEVICE_INFO_PROFILING_TIMER_RESOLUTION) => device.timer_resolution(),
        abi!(DEVICE_INFO_IMAGE2D_MAX_WIDTH) | abi!(DEVICE_INFO_IMAGE2D_MAX_HEIGHT) => {
            image.maxImageDims2D.into()
        }
        abi!(DEVICE_INFO_IMAGE3D_MAX_WIDTH)
        | abi!(DEVICE_INFO_IMAGE3D_MAX_HEIGHT)
        | abi!(DEVICE_INFO_IMAGE3D_MAX_DEPTH) => image.maxImageDims3D.into(),
        abi!(DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE) => image.maxImageBufferSize,
        abi!(DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE) => image.maxImageArraySlices.into(),
        _ => return None,
    })
}

/// Answers the queries whose result is text, a handle or an array.
pub fn other(device: &Device, key: Key, info: InfoWriter) -> Result<Written> {
    let (platform, properties) = (device.platform(), device.properties());
    match key {
        abi!(DEVICE_INFO_NAME) => info.put_text(&properties.name),
        abi!(DEVICE_INFO_VENDOR) => info.put_text(device.vendor()),
        abi!(DEVICE_INFO_VERSION) => info.put_text(device.version()),
        abi!(DEVICE_INFO_PROFILE) => info.put_text("FULL_PROFILE"),
        abi!(DEVICE_INFO_IL_VERSION) => info.put_text(device.il_version()),
        abi!(DEVICE_INFO_UUID) => info.put(properties.core.uuid.id),
        abi!(DEVICE_INFO_PLATFORM) => info.put_handle(platform),
        abi!(DEVICE_INFO_PARENT_DEVICE) => info.put_handle(device.parent()),
        abi!(DEVICE_INFO_MAX_WORK_ITEM_SIZES) => info.put(device.max_group_sizes()),
        _ => Err(unknown_query(key)),
    }
}
