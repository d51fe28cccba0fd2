//! Devices and their properties.

use level_zero_sys::*;

use super::argument::{Array, Capacity, Properties, write_text};
use crate::config::Feature;
use crate::engine;
use crate::error::{Result, failure};
use crate::object::driver::{self, Device, Driver};
use crate::profile;
use crate::schedule::{self, Condition};
use zepi_spirv as spirv;

/// SYCL's default configuration hides Level Zero devices of any other vendor.
const VENDOR_ID: u32 = 0x8086;

pub fn reply_devices<'a>(
    count: Capacity<u32>,
    out: Array<ze_device_handle_t>,
    devices: impl Iterator<Item = &'a Device>,
) -> Result {
    count.reply(out, &devices.map(Device::handle).collect::<Vec<_>>())
}

pub fn get(driver: &Driver, count: Capacity<u32>, out: Array<ze_device_handle_t>) -> Result {
    reply_devices(count, out, driver.listed().iter())
}

pub fn sub_devices(
    device: &Device,
    count: Capacity<u32>,
    out: Array<ze_device_handle_t>,
) -> Result {
    reply_devices(count, out, driver::get()?.parts_of(device))
}

pub fn root(device: &Device, out: &mut ze_device_handle_t) -> Result {
    let driver = driver::get()?;
    let root = driver.devices[device.root].handle();
    *out = if driver.shows_root_of(device) {
        root
    } else {
        std::ptr::null_mut()
    };
    Ok(())
}

pub fn status(_: &Device) -> Result {
    schedule::check_not_lost()
}

/// Sub-devices share their root's engine, so this waits for all of its work.
pub fn synchronize(device: &Device) -> Result {
    for end in schedule::ends_on(device.root) {
        schedule::wait(Condition::Point(end), u64::MAX)?;
    }
    profile::cache::flush_device(device);
    schedule::check_not_lost()
}

pub fn uuid(device: &Device) -> [u8; 16] {
    let mut uuid = *b"zepi device \0\0\0\0";
    uuid[12..].copy_from_slice(&(device.index as u32).to_le_bytes());
    uuid
}

/// Fills in all but `stype` and `pNext`.
pub fn describe(driver: &Driver, device: &Device, out: &mut ze_device_properties_t) {
    let (traits, profile) = (&device.traits, driver.config.profile);
    let part = device.part.filter(|_| driver.shows_root_of(device));
    let timer_hertz = profile.map_or(1_000_000_000, |it| it.timer_hertz);
    // Plugins give this as the preferred multiple of a group's size, so on `cuda` it must be a warp.
    let simd_width = traits
        .sub_group_sizes
        .iter()
        .fold(1, |widest, it| widest.max(*it))
        .min(32);
    *out = ze_device_properties_t {
        stype: out.stype,
        pNext: out.pNext,
        type_: driver.config.device_type,
        vendorId: VENDOR_ID,
        deviceId: device.product_id(),
        flags: part.map_or(0, |_| ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE.0)
            | profile.map_or(0, |it| it.flags),
        subdeviceId: part.unwrap_or(0),
        coreClockRate: traits.clock_mhz,
        maxMemAllocSize: driver.max_allocation(device),
        maxHardwareContexts: 1 << 16,
        maxCommandQueuePriority: ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH.0,
        numThreadsPerEU: 1,
        physicalEUSimdWidth: profile.map_or(simd_width, |it| it.simd_width),
        numEUsPerSubslice: (traits.compute_units / driver.shares(device)).max(1),
        numSubslicesPerSlice: 1,
        numSlices: 1,
        // Ticks per second in the newer structure, and nanoseconds per tick in the older.
        timerResolution: if out.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 {
            timer_hertz
        } else {
            1_000_000_000 / timer_hertz
        },
        timestampValidBits: profile.map_or(64, |it| it.global_timestamp_bits),
        kernelTimestampValidBits: driver.config.timestamp_bits,
        uuid: ze_device_uuid_t { id: uuid(device) },
        ..Default::default()
    };
    write_text(&mut out.name, &traits.name);
}

pub fn properties(device: &Device, mut out: Properties<ze_device_properties_t>) -> Result {
    describe(driver::get()?, device, &mut out);
    if let Some(version) = out.extension::<ze_device_ip_version_ext_t>() {
        version.ipVersion = profile::active().map_or(device.product_id(), |it| it.ip_version());
    }
    let total = out.numEUsPerSubslice;
    if let Some(count) = out
        .extension::<ze_eu_count_ext_t>()
        .filter(|_| profile::active().is_some())
    {
        count.numTotalEUs = total;
    }
    Ok(())
}

pub fn compute_properties(
    device: &Device,
    mut out: Properties<ze_device_compute_properties_t>,
) -> Result {
    let (traits, most) = (&device.traits, device.max_group_size());
    [
        out.maxTotalGroupSize,
        out.maxGroupSizeX,
        out.maxGroupSizeY,
        out.maxGroupSizeZ,
    ] = [most, most, most, most.min(traits.max_group_depth)];
    [out.maxGroupCountX, out.maxGroupCountY, out.maxGroupCountZ] = [u32::MAX; 3];
    out.maxSharedLocalMemory = traits.local_memory_size;
    out.subGroupSizes =
        std::array::from_fn(|it| traits.sub_group_sizes.get(it).copied().unwrap_or(0));
    out.numSubGroupSizes = traits.sub_group_sizes.len().min(out.subGroupSizes.len()) as u32;
    Ok(())
}

pub fn module_properties(
    device: &Device,
    mut out: Properties<ze_device_module_properties_t>,
) -> Result {
    let traits = &device.traits;
    out.spirvVersionSupported = spirv::MAX_VERSION.0 << 16 | spirv::MAX_VERSION.1;
    [out.fp16flags, out.fp32flags, out.fp64flags] = traits.float_flags;
    out.flags = ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS.0
        | if out.fp16flags == 0 {
            0
        } else {
            ZE_DEVICE_MODULE_FLAG_FP16.0
        }
        | if out.fp64flags == 0 {
            0
        } else {
            ZE_DEVICE_MODULE_FLAG_FP64.0
        };
    out.maxArgumentsSize = traits.max_arguments_size;
    out.printfBufferSize = traits.printf_buffer_size;
    let compiler = crc32fast::hash(traits.compiler.as_bytes());
    out.nativeKernelSupported.id =
        (u128::from(compiler) << 32 | u128::from(device.product_id())).to_le_bytes();
    Ok(())
}

pub fn queue_groups(
    _: &Device,
    count: Capacity<u32>,
    out: Array<ze_command_queue_group_properties_t>,
) -> Result {
    let kernels = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE.0
        | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS.0;
    count.describe(out, driver::get()?.queue_groups(), |group, mut out| {
        out.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY.0
            | if group.runs_kernels { kernels } else { 0 };
        out.maxMemoryFillPatternSize = group.max_fill_pattern;
        out.numQueues = group.queues;
    })
}

pub fn memory_properties(
    device: &Device,
    count: Capacity<u32>,
    out: Array<ze_device_memory_properties_t>,
) -> Result {
    let memory = &device.traits.memory;
    count.describe(
        out,
        &[driver::get()?.memory_size(device)],
        |&size, mut out| {
            out.flags = 0;
            out.maxClockRate = memory.clock_mhz;
            out.maxBusWidth = memory.bus_width;
            out.totalSize = size;
            write_text(&mut out.name, memory.name);
            if let Some(more) = out.extension::<ze_device_memory_ext_properties_t>() {
                more.type_ = ZE_DEVICE_MEMORY_EXT_TYPE_DDR;
                more.physicalSize = size;
                [more.readBandwidth, more.writeBandwidth] = [memory.bus_width / 8; 2];
                more.bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_CLOCK;
            }
        },
    )
}

pub fn access_properties(
    device: &Device,
    mut out: Properties<ze_device_memory_access_properties_t>,
) -> Result {
    let in_turns = ZE_MEMORY_ACCESS_CAP_FLAG_RW.0 | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC.0;
    let all = in_turns
        | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0
        | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC.0;
    out.hostAllocCapabilities = match device.traits.memory.has_host_atomics {
        true => all,
        false => all & !ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC.0,
    };
    out.deviceAllocCapabilities = all;
    let is_concurrent = driver::get()?.config.offers(Feature::ConcurrentShared);
    let shared = if is_concurrent { all } else { in_turns };
    out.sharedSingleDeviceAllocCapabilities = shared;
    out.sharedCrossDeviceAllocCapabilities = shared;
    out.sharedSystemAllocCapabilities = 0;
    if let Some(profile) = profile::active() {
        out.hostAllocCapabilities = match profile.has_host_atomics {
            true => in_turns,
            false => ZE_MEMORY_ACCESS_CAP_FLAG_RW.0,
        };
        out.deviceAllocCapabilities = in_turns;
        out.sharedCrossDeviceAllocCapabilities = 0;
    }
    Ok(())
}

pub fn cache_properties(
    device: &Device,
    count: Capacity<u32>,
    out: Array<ze_device_cache_properties_t>,
) -> Result {
    count.describe(out, &[device.traits.cache_size], |&size, mut out| {
        out.flags = 0;
        out.cacheSize = size;
        if let (Some(line), Some(profile)) = (
            out.extension::<ze_device_cache_line_size_ext_t>(),
            profile::active(),
        ) {
            line.cacheLineSize = profile.cache_line_size;
        }
    })
}

pub fn vector_widths(
    _: &Device,
    count: Capacity<u32>,
    out: Array<ze_device_vector_width_properties_ext_t>,
) -> Result {
    let profile = profile::active()
        .filter(|it| it.has_size_extensions())
        .ok_or_else(|| {
            failure!(
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                "the driver has no vector sizes extension"
            )
        })?;
    count.describe(out, &[profile.simd_width], |&width, mut out| {
        // Intel's driver gives these for every product.
        *out = ze_device_vector_width_properties_ext_t {
            stype: out.stype,
            pNext: out.pNext,
            vector_width_size: width,
            preferred_vector_width_char: 16,
            preferred_vector_width_short: 8,
            preferred_vector_width_int: 4,
            preferred_vector_width_long: 1,
            preferred_vector_width_float: 1,
            preferred_vector_width_double: 0,
            preferred_vector_width_half: 8,
            native_vector_width_char: 16,
            native_vector_width_short: 8,
            native_vector_width_int: 4,
            native_vector_width_long: 1,
            native_vector_width_float: 1,
            native_vector_width_double: 0,
            native_vector_width_half: 8,
        };
    })
}

pub fn image_properties(
    device: &Device,
    mut out: Properties<ze_device_image_properties_t>,
) -> Result {
    let driver = driver::get()?;
    let limits = match driver.config.offers(Feature::Images) {
        true => device.traits.image_limits,
        false => Default::default(),
    };
    [out.maxImageDims1D, out.maxImageDims2D, out.maxImageDims3D] = limits.sides;
    out.maxImageBufferSize = limits.buffer_pixels;
    out.maxImageArraySlices = limits.layers;
    out.maxSamplers = limits.samplers;
    out.maxReadImageArgs = limits.read_arguments;
    out.maxWriteImageArgs = limits.write_arguments;
    Ok(())
}

pub fn external_memory_properties(
    _: &Device,
    mut out: Properties<ze_device_external_memory_properties_t>,
) -> Result {
    *out = ze_device_external_memory_properties_t {
        stype: out.stype,
        pNext: out.pNext,
        ..Default::default()
    };
    Ok(())
}

pub fn peer_properties(
    device: &Device,
    peer: &Device,
    mut out: Properties<ze_device_p2p_properties_t>,
) -> Result {
    let all = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS.0 | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS.0;
    out.flags = if driver::get()?.reaches(device, peer) {
        all
    } else {
        0
    };
    Ok(())
}

pub fn can_access_peer(device: &Device, peer: &Device, out: &mut ze_bool_t) -> Result {
    *out = driver::get()?.reaches(device, peer).into();
    Ok(())
}

pub fn global_timestamps(_: &Device, host: &mut u64, device: &mut u64) -> Result {
    schedule::check_not_lost()?;
    *host = engine::now();
    *device = profile::unwrapped_global_timestamp(*host);
    Ok(())
}

/// A root that is on no bus has an address of its own all the same. The speed is unknown.
pub fn pci_properties(device: &Device, mut out: Properties<ze_pci_ext_properties_t>) -> Result {
    let [domain, bus, device] =
        (device.traits.pci_address).unwrap_or([0, device.root as u32 + 1, 0]);
    out.address = ze_pci_address_ext_t {
        domain,
        bus,
        device,
        function: 0,
    };
    out.maxSpeed = ze_pci_speed_ext_t {
        genVersion: -1,
        width: -1,
        maxBandwidth: -1,
    };
    Ok(())
}
