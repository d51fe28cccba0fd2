//! Devices and their properties.

use level_zero_sys::*;

use zepi_spirv as spirv;

use super::chain::Properties;
use super::output::{Capacity, Out, OutArray, flag_if, write_text};
use crate::backend::host;
use crate::config::Features;
use crate::diagnostic::error::{Result, fail};
use crate::driver::{self, Device, Driver, VENDOR_ID};
use crate::scheduler::flags::check_not_lost;
use crate::scheduler::wait;
use crate::{clock, profile, scheduler};

pub fn get(driver: &Driver, count: Capacity<u32>, out: OutArray<ze_device_handle_t>) -> Result {
    count.reply(out, driver.listed().into_iter().map(Device::handle))
}

pub fn sub_devices(
    device: &Device,
    count: Capacity<u32>,
    out: OutArray<ze_device_handle_t>,
) -> Result {
    let driver = driver::get()?;
    let shown = driver
        .subdevices_of(device)
        .filter(|it| driver.is_shown(it));
    count.reply(out, shown.map(Device::handle))
}

pub fn root(device: &Device, out: Out<ze_device_handle_t>) -> Result {
    let driver = driver::get()?;
    let root = Some(&driver.devices[device.root]).filter(|_| driver.shows_root_of(device));
    out.write(root.map(Device::handle).unwrap_or_default())
}

pub fn status(_: &Device) -> Result {
    check_not_lost()
}

/// Sub-devices share their root's streams, so this waits for all of the root's work.
pub fn synchronize(device: &Device) -> Result {
    for end in scheduler::stream_ends(|it| it.device == device.root) {
        wait::for_point(end, u64::MAX)?;
    }
    profile::cache::flush_device(device);
    check_not_lost()
}

pub fn uuid(device: &Device) -> [u8; 16] {
    let mut uuid = *b"zepi device \0\0\0\0";
    uuid[12..].copy_from_slice(&(device.index as u32).to_le_bytes());
    uuid
}

/// Fills in all but `stype` and `pNext`.
pub fn describe(driver: &Driver, device: &Device, out: &mut ze_device_properties_t) {
    let (properties, profile) = (&device.properties, driver.config.profile);
    let subdevice = device.subdevice.filter(|_| driver.shows_root_of(device));
    let timer_hertz = profile.map_or(1_000_000_000, |it| it.timer_hertz);
    // Plugins report this as the preferred multiple of the group size, so on `cuda` it must be a
    // warp.
    let simd_width = (properties.sub_group_sizes.iter().max()).map_or(1, |it| (*it).clamp(1, 32));
    // Intel's GPUs have at least 8 vector engines to a core. oneDPL's radix sort divides by that,
    // and sorts nothing on a device with fewer.
    let fewest_units = if driver::acts_as_cpu() { 1 } else { 8 };
    *out = ze_device_properties_t {
        stype: out.stype,
        pNext: out.pNext,
        type_: driver.config.device_type,
        vendorId: VENDOR_ID,
        deviceId: device.product_id(),
        flags: subdevice.map_or(0, |_| ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE.0)
            | profile.map_or(0, |it| it.flags),
        subdeviceId: subdevice.unwrap_or(0),
        coreClockRate: properties.clock_mhz,
        maxMemAllocSize: driver.max_allocation(device),
        maxHardwareContexts: 1 << 16,
        maxCommandQueuePriority: ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH.0,
        numThreadsPerEU: 1,
        physicalEUSimdWidth: profile.map_or(simd_width, |it| it.simd_width),
        numEUsPerSubslice: (properties.compute_units / driver.shares(device)).max(fewest_units),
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
    write_text(&mut out.name, &properties.name);
}

pub fn properties(device: &Device, mut out: Properties<ze_device_properties_t>) -> Result {
    describe(driver::get()?, device, &mut out);
    if let Some(mut version) = out.extension::<ze_device_ip_version_ext_t>() {
        version.ipVersion = device.ip_version();
    }
    if driver::get()?.config.offers(Features::GRAPHS)
        && let Some(mut graphs) = out.extension::<ze_record_replay_graph_ext_properties_t>()
    {
        graphs.graphFlags = ZE_RECORD_REPLAY_GRAPH_EXT_FLAG_IMMUTABLE_GRAPH.0;
    }
    let total = out.numEUsPerSubslice;
    if driver::profile().is_some()
        && let Some(mut count) = out.extension::<ze_eu_count_ext_t>()
    {
        count.numTotalEUs = total;
    }
    Ok(())
}

pub fn compute_properties(
    device: &Device,
    mut out: Properties<ze_device_compute_properties_t>,
) -> Result {
    let (properties, most) = (&device.properties, device.max_group_size());
    [
        out.maxTotalGroupSize,
        out.maxGroupSizeX,
        out.maxGroupSizeY,
        out.maxGroupSizeZ,
    ] = [most; 4];
    [out.maxGroupCountX, out.maxGroupCountY, out.maxGroupCountZ] = [u32::MAX; 3];
    out.maxSharedLocalMemory = properties.local_memory_size;
    out.subGroupSizes =
        std::array::from_fn(|it| properties.sub_group_sizes.get(it).copied().unwrap_or(0));
    out.numSubGroupSizes = properties
        .sub_group_sizes
        .len()
        .min(out.subGroupSizes.len()) as u32;
    Ok(())
}

pub fn module_properties(
    device: &Device,
    mut out: Properties<ze_device_module_properties_t>,
) -> Result {
    let properties = &device.properties;
    out.spirvVersionSupported = spirv::MAX_VERSION.0 << 16 | spirv::MAX_VERSION.1;
    [out.fp16flags, out.fp32flags, out.fp64flags] = properties.float_flags;
    out.flags = ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS.0
        | flag_if(out.fp16flags != 0, ZE_DEVICE_MODULE_FLAG_FP16.0)
        | flag_if(out.fp64flags != 0, ZE_DEVICE_MODULE_FLAG_FP64.0);
    out.maxArgumentsSize = properties.max_arguments_size;
    out.printfBufferSize = properties.printf_buffer_size;
    let compiler = crc32fast::hash(properties.compiler.as_bytes());
    out.nativeKernelSupported.id =
        (u128::from(compiler) << 32 | u128::from(device.product_id())).to_le_bytes();
    Ok(())
}

pub fn queue_groups(
    _: &Device,
    count: Capacity<u32>,
    out: OutArray<ze_command_queue_group_properties_t>,
) -> Result {
    let kernels = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE.0
        | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS.0;
    count.describe(out, &driver::get()?.queue_groups, |group, mut out| {
        out.flags =
            ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY.0 | flag_if(group.runs_kernels, kernels);
        out.maxMemoryFillPatternSize = group.max_fill_pattern;
        out.numQueues = group.queues;
    })
}

pub fn memory_properties(
    device: &Device,
    count: Capacity<u32>,
    out: OutArray<ze_device_memory_properties_t>,
) -> Result {
    let memory = &device.properties.memory;
    let size = driver::get()?.memory_size(device);
    count.describe(out, &[size], |&size, mut out| {
        out.maxClockRate = memory.clock_mhz;
        out.maxBusWidth = memory.bus_width;
        out.totalSize = size;
        write_text(&mut out.name, memory.name);
        if let Some(mut more) = out.extension::<ze_device_memory_ext_properties_t>() {
            more.type_ = ZE_DEVICE_MEMORY_EXT_TYPE_DDR;
            more.physicalSize = size;
            [more.readBandwidth, more.writeBandwidth] = [memory.bus_width / 8; 2];
            more.bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_CLOCK;
        }
    })
}

pub fn access_properties(
    device: &Device,
    mut out: Properties<ze_device_memory_access_properties_t>,
) -> Result {
    let in_turns = ZE_MEMORY_ACCESS_CAP_FLAG_RW.0 | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC.0;
    let all = in_turns
        | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0
        | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC.0;
    out.hostAllocCapabilities = match device.properties.memory.has_host_atomics {
        true => all,
        false => all & !ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC.0,
    };
    out.deviceAllocCapabilities = all;
    let is_concurrent = driver::get()?.config.offers(Features::CONCURRENT_SHARED);
    let shared = if is_concurrent { all } else { in_turns };
    out.sharedSingleDeviceAllocCapabilities = shared;
    out.sharedCrossDeviceAllocCapabilities = shared;

    if let Some(profile) = driver::profile() {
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
    out: OutArray<ze_device_cache_properties_t>,
) -> Result {
    count.describe(out, &[device.properties.cache_size], |&size, mut out| {
        out.cacheSize = size;
        if let Some(profile) = driver::profile()
            && let Some(mut line) = out.extension::<ze_device_cache_line_size_ext_t>()
        {
            line.cacheLineSize = profile.cache_line_size;
        }
    })
}

pub fn vector_widths(
    _: &Device,
    count: Capacity<u32>,
    out: OutArray<ze_device_vector_width_properties_ext_t>,
) -> Result {
    let Some(profile) = driver::profile().filter(|it| it.has_size_extensions()) else {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "the driver has no vector sizes extension"
        );
    };
    count.describe(out, &[profile.simd_width], |&width, mut out| {
        // Intel's driver gives these for every product.
        out.vector_width_size = width;
        [
            out.preferred_vector_width_char,
            out.native_vector_width_char,
        ] = [16; 2];
        [
            out.preferred_vector_width_short,
            out.native_vector_width_short,
        ] = [8; 2];
        [out.preferred_vector_width_int, out.native_vector_width_int] = [4; 2];
        [
            out.preferred_vector_width_long,
            out.native_vector_width_long,
        ] = [1; 2];
        [
            out.preferred_vector_width_float,
            out.native_vector_width_float,
        ] = [1; 2];
        [
            out.preferred_vector_width_half,
            out.native_vector_width_half,
        ] = [8; 2];
    })
}

pub fn image_properties(
    device: &Device,
    mut out: Properties<ze_device_image_properties_t>,
) -> Result {
    let driver = driver::get()?;
    let limits = match driver.config.offers(Features::IMAGES) {
        true => device.properties.image_limits,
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

pub fn peer_properties(
    device: &Device,
    peer: &Device,
    mut out: Properties<ze_device_p2p_properties_t>,
) -> Result {
    let all = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS.0 | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS.0;
    out.flags = flag_if(driver::get()?.can_access(device, peer), all);
    Ok(())
}

pub fn can_access_peer(device: &Device, peer: &Device, out: Out<ze_bool_t>) -> Result {
    out.write(driver::get()?.can_access(device, peer).into())
}

pub fn global_timestamps(_: &Device, host: Out<u64>, device: Out<u64>) -> Result {
    check_not_lost()?;
    let now = host::now();
    host.write(now)?;
    device.write(clock::unwrapped_global_timestamp(now))
}

/// A device that is on no bus still gets an address of its own. The speed is unknown.
pub fn pci_properties(device: &Device, mut out: Properties<ze_pci_ext_properties_t>) -> Result {
    let [domain, bus, device] =
        (device.properties.pci_address).unwrap_or([0, device.root as u32 + 1, 0]);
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
