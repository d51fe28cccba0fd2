//! Finding devices, dividing them, and access between them.

use crate::prelude::*;

pub fn device_type(device: &Device) -> pi_device_type {
    match device.properties().core.type_ {
        ze::ZE_DEVICE_TYPE_GPU => PI_DEVICE_TYPE_GPU,
        ze::ZE_DEVICE_TYPE_CPU => PI_DEVICE_TYPE_CPU,
        _ => PI_DEVICE_TYPE_ACC,
    }
}

#[entry(piDevicesGet)]
fn list(platform: Ref<Platform>, types: pi_device_type, out: Listing<pi_device>) -> Result<()> {
    if types != PI_DEVICE_TYPE_ALL && !(1..PI_DEVICE_TYPE_CUSTOM.0 * 2).contains(&types.0) {
        return Err(unknown(types));
    }
    let wanted = |(index, device): &(usize, &Ref<Device>)| {
        types.0 & device_type(device).0 != 0
            || (*index == 0 && types.0 & PI_DEVICE_TYPE_DEFAULT.0 != 0)
    };
    out.put(
        &platform
            .devices()
            .iter()
            .enumerate()
            .filter(wanted)
            .map(|(_, device)| device.clone())
            .collect::<Vec<_>>(),
    );
    Ok(())
}

/// Only sub-devices are counted.
#[entry(piDeviceRetain)]
fn device_retain(device: Ref<Device>) -> Result<()> {
    if device.parent().is_some() {
        retain(&device)
    } else {
        Ok(())
    }
}

#[entry(piDeviceRelease)]
fn device_release(device: Handle<Device>) -> Result<()> {
    if device.get()?.parent().is_some() {
        release(device)
    } else {
        Ok(())
    }
}

#[entry(piDevicePartition)]
unsafe fn partition(
    device: Ref<Device>,
    properties: *const pi_device_partition_property,
    out: Listing<pi_device>,
) -> Result<()> {
    ensure!(!properties.is_null(), InvalidValue, "properties is null");
    // SAFETY: the list has at least its terminator, and this key is followed by its value.
    let domain = unsafe {
        (*properties == PI_DEVICE_PARTITION_BY_AFFINITY_DOMAIN).then(|| *properties.add(1) as u64)
    };
    let known = matches!(
        domain,
        Some(PI_DEVICE_AFFINITY_DOMAIN_NUMA | PI_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE)
    );
    ensure!(
        known,
        InvalidValue,
        "a device can be divided only by NUMA or next partitionable affinity domain"
    );
    ensure!(
        !device.sub_devices().is_empty(),
        PartitionFailed,
        "the device has no sub-devices"
    );
    out.put(device.sub_devices()).iter().try_for_each(retain)
}

#[entry(piextDeviceSelectBinary)]
unsafe fn select_binary(
    device: Ref<Device>,
    binaries: *mut pi_device_binary,
    count: u32,
    out: Out<u32>,
) -> Result<()> {
    ensure!(
        !binaries.is_null() && count > 0,
        InvalidValue,
        "there are no binaries"
    );
    // SAFETY: the array is as long as `count` says; its items and their targets are null or valid.
    let target = |index: &u32| unsafe {
        let binary = binaries.add(*index as usize).read().as_ref()?;
        (!binary.DeviceTargetSpec.is_null()).then(|| CStr::from_ptr(binary.DeviceTargetSpec))
    };
    let find = |wanted| (0..count).find(|index| target(index) == Some(wanted));
    let ahead_of_time =
        find(__SYCL_PI_DEVICE_BINARY_TARGET_SPIRV64_GEN).filter(|_| device.is_intel_gpu());
    let found = ahead_of_time.or_else(|| find(__SYCL_PI_DEVICE_BINARY_TARGET_SPIRV64));
    out.write(found.ok_or_else(|| {
        error!(
            InvalidBinary,
            "none of the binaries is SPIR-V, or native to the device"
        )
    })?);
    Ok(())
}

#[entry(piextDeviceGetNativeHandle)]
fn export(device: Ref<Device>, out: Out<pi_native_handle>) -> Result<()> {
    out.write(device.native());
    Ok(())
}

#[entry(piextDeviceCreateWithNativeHandle)]
fn import(
    handle: pi_native_handle,
    platform: Option<Ref<Platform>>,
    out: Out<pi_device>,
) -> Result<()> {
    let mut platforms = Platform::all()?
        .iter()
        .filter(|other| platform.as_ref().is_none_or(|platform| platform == *other));
    let device = platforms.find_map(|platform| platform.find_device(handle));
    let device = device.ok_or_else(|| {
        error!(
            InvalidValue,
            "{handle:#x} is no Level Zero device of the platform"
        )
    })?;
    device_retain(device.clone())?;
    out.write(device.handle() as _);
    Ok(())
}

#[entry(piGetDeviceAndHostTimer)]
fn timers(
    device: Ref<Device>,
    device_time: Option<Out<u64>>,
    host_time: Option<Out<u64>>,
) -> Result<()> {
    let (on_device, on_host) = device.time()?;
    for (out, time) in [(device_time, on_device), (host_time, on_host)] {
        out.into_iter().for_each(|out| out.write(time));
    }
    Ok(())
}

#[entry(piextEnablePeerAccess)]
fn enable_peer_access(device: Ref<Device>, peer: Ref<Device>) -> Result<()> {
    Device::set_peer_access(&device, &peer, true)
}

#[entry(piextDisablePeerAccess)]
fn disable_peer_access(device: Ref<Device>, peer: Ref<Device>) -> Result<()> {
    Device::set_peer_access(&device, &peer, false)
}

#[entry(piextPeerAccessGetInfo)]
fn peer_info(
    device: Ref<Device>,
    peer: Ref<Device>,
    key: pi_peer_attr,
    reply: Reply,
) -> Result<Answered> {
    match key {
        PI_PEER_ACCESS_SUPPORTED => reply.put::<u32>(device.can_reach(&peer)?.into()),
        PI_PEER_ATOMICS_SUPPORTED => reply.put::<u32>(device.has_peer_atomics(&peer)?.into()),
        _ => Err(unknown(key)),
    }
}
