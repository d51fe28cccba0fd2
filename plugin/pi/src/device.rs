//! Lists, partitions and imports devices, and answers queries about peer access.

use crate::common::{import_device, partition_device};
use crate::prelude::*;

pub fn device_type(device: &Device) -> pi_device_type {
    match device.properties().core.type_ {
        ze::ZE_DEVICE_TYPE_GPU => PI_DEVICE_TYPE_GPU,
        ze::ZE_DEVICE_TYPE_CPU => PI_DEVICE_TYPE_CPU,
        _ => PI_DEVICE_TYPE_ACC,
    }
}

#[entry(piDevicesGet)]
fn list(
    platform: Ref<Platform>,
    types: pi_device_type,
    out: HandleArrayOut<pi_device>,
) -> Result<()> {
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

#[entry(piDevicePartition)]
unsafe fn partition(
    device: Ref<Device>,
    properties: *const pi_device_partition_property,
    out: HandleArrayOut<pi_device>,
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
    partition_device(&device, known, out)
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
    let target = |index: u32| unsafe {
        let binary = binaries.add(index as usize).read().as_ref()?;
        (!binary.DeviceTargetSpec.is_null()).then(|| CStr::from_ptr(binary.DeviceTargetSpec))
    };
    out.put(device.select_binary(&(0..count).map(target).collect::<Vec<_>>())?)
}

#[entry(piextDeviceCreateWithNativeHandle)]
fn import(
    handle: pi_native_handle,
    platform: Option<Ref<Platform>>,
    out: Out<pi_device>,
) -> Result<()> {
    match &platform {
        Some(platform) => import_device(std::slice::from_ref(platform), handle, out),
        None => import_device(Platform::all(), handle, out),
    }
}

#[entry(piextPeerAccessGetInfo)]
fn peer_info(
    device: Ref<Device>,
    peer: Ref<Device>,
    key: pi_peer_attr,
    info: InfoWriter,
) -> Result<Written> {
    match key {
        PI_PEER_ACCESS_SUPPORTED => info.put::<u32>(device.can_access_peer(&peer)?.into()),
        PI_PEER_ATOMICS_SUPPORTED => info.put::<u32>(device.has_peer_atomics(&peer)?.into()),
        _ => Err(unknown(key)),
    }
}
