//! Finding devices, dividing them, and access between them.

use crate::Front;
use crate::adapter::Adapter;
use crate::prelude::*;

pub fn device_type(device: &Device) -> ur_device_type_t {
    match device.properties().core.type_ {
        ze::ZE_DEVICE_TYPE_GPU => UR_DEVICE_TYPE_GPU,
        ze::ZE_DEVICE_TYPE_CPU => UR_DEVICE_TYPE_CPU,
        ze::ZE_DEVICE_TYPE_FPGA => UR_DEVICE_TYPE_FPGA,
        ze::ZE_DEVICE_TYPE_MCA => UR_DEVICE_TYPE_MCA,
        _ => UR_DEVICE_TYPE_VPU,
    }
}

#[slot(urDeviceGet)]
fn list(
    platform: Ref<Platform>,
    wanted: ur_device_type_t,
    out: Listing<ur_device_handle_t>,
) -> Result<()> {
    let mut devices = platform.devices().to_vec();
    match wanted {
        UR_DEVICE_TYPE_ALL => {}
        UR_DEVICE_TYPE_DEFAULT => devices.truncate(1),
        _ if (UR_DEVICE_TYPE_GPU.0..=UR_DEVICE_TYPE_CUSTOM.0).contains(&wanted.0) => {
            devices.retain(|device| device_type(device) == wanted)
        }
        _ => return Err(unknown(wanted)),
    }
    out.put(&devices);
    Ok(())
}

#[slot(urDeviceRetain)]
fn device_retain(device: Ref<Device>) -> Result<()> {
    retain_device(&device)
}

#[slot(urDeviceRelease)]
fn device_release(device: Handle<Device>) -> Result<()> {
    release_device(device)
}

pub const DOMAINS: u32 =
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA.0 | UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE.0;

#[slot(urDevicePartition)]
unsafe fn partition(
    device: Ref<Device>,
    how: &ur_device_partition_properties_t,
    out: Listing<ur_device_handle_t>,
) -> Result<()> {
    // SAFETY: the list is as long as its count says; every member of the union is a `u32`.
    let by_domain = unsafe {
        let list: &[_] = Array::<Front>::convert(how.pProperties, how.PropCount, "the properties")?;
        matches!(list, [only] if only.type_ == UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN
            && only.value.affinity_domain.is_power_of_two()
            && only.value.affinity_domain & DOMAINS != 0)
    };
    partition_device(&device, by_domain, out)
}

#[slot(urDeviceSelectBinary)]
unsafe fn select_binary(
    device: Ref<Device>,
    #[len(count)] binaries: &[ur_device_binary_t],
    count: u32,
    out: Out<u32>,
) -> Result<()> {
    ensure!(count > 0, InvalidSize, "there are no binaries");
    // SAFETY: each target is null or a C string.
    let target = |binary: &ur_device_binary_t| unsafe {
        Arg::<Front>::convert(binary.pDeviceTargetSpec, "a target")
    };
    out.write(device.select_binary(&binaries.iter().map(target).collect::<Result<Vec<_>>>()?)?);
    Ok(())
}

#[slot(urDeviceGetNativeHandle)]
fn export(device: Ref<Device>, out: Out<ur_native_handle_t>) -> Result<()> {
    out.write(device.native());
    Ok(())
}

#[slot(urDeviceCreateWithNativeHandle)]
fn import(
    handle: ur_native_handle_t,
    _adapter: Ref<Adapter>,
    _properties: *const ur_device_native_properties_t,
    out: Out<ur_device_handle_t>,
) -> Result<()> {
    import_device(Platform::all()?, handle, out)
}

#[slot(urDeviceGetGlobalTimestamps)]
fn timers(
    device: Lent<Device>,
    device_time: Option<Out<u64>>,
    host_time: Option<Out<u64>>,
) -> Result<()> {
    read_clocks(&device, device_time, host_time)
}

#[slot(urDeviceWaitExp)]
fn wait(device: Ref<Device>) -> Result<()> {
    Queue::finish_all_of(&device)
}

#[slot(urUsmP2PEnablePeerAccessExp)]
fn enable_peer_access(device: Ref<Device>, peer: Ref<Device>) -> Result<()> {
    Device::set_peer_access(&device, &peer, true)
}

#[slot(urUsmP2PDisablePeerAccessExp)]
fn disable_peer_access(device: Ref<Device>, peer: Ref<Device>) -> Result<()> {
    Device::set_peer_access(&device, &peer, false)
}

#[slot(urUsmP2PPeerAccessGetInfoExp)]
fn peer_info(
    device: Ref<Device>,
    peer: Ref<Device>,
    key: ur_exp_peer_info_t,
    reply: Reply,
) -> Result<Answered> {
    reply.put(i32::from(match key {
        UR_EXP_PEER_INFO_UR_PEER_ACCESS_SUPPORT => device.can_reach(&peer)?,
        UR_EXP_PEER_INFO_UR_PEER_ATOMICS_SUPPORT => device.has_peer_atomics(&peer)?,
        _ => return Err(unanswered(key)),
    }))
}
