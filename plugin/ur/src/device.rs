//! Lists, partitions and imports devices, and answers queries about peer access.

use crate::adapter::Adapter;
use crate::common::{import_device, partition_device};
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

#[entry(urDeviceGet)]
fn list(
    platform: Ref<Platform>,
    wanted: ur_device_type_t,
    out: HandleArrayOut<ur_device_handle_t>,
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

pub const DOMAINS: u32 =
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA.0 | UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE.0;

#[entry(urDevicePartition)]
unsafe fn partition(
    device: Ref<Device>,
    how: &ur_device_partition_properties_t,
    out: HandleArrayOut<ur_device_handle_t>,
) -> Result<()> {
    // SAFETY: the list is as long as its count says; every member of the union is a `u32`.
    let by_domain = unsafe {
        let list: &[_] = Array::<Abi>::convert(how.pProperties, how.PropCount, "the properties")?;
        matches!(list, [only] if only.type_ == UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN
            && only.value.affinity_domain.is_power_of_two()
            && only.value.affinity_domain & DOMAINS != 0)
    };
    partition_device(&device, by_domain, out)
}

#[entry(urDeviceSelectBinary)]
unsafe fn select_binary(
    device: Ref<Device>,
    #[len(count)] binaries: &[ur_device_binary_t],
    count: u32,
    out: Out<u32>,
) -> Result<()> {
    ensure!(count > 0, InvalidSize, "there are no binaries");
    // SAFETY: each target is null or a C string.
    let target = |binary: &ur_device_binary_t| unsafe {
        Arg::<Abi>::convert(binary.pDeviceTargetSpec, "a target")
    };
    out.put(device.select_binary(&binaries.iter().map(target).collect::<Result<Vec<_>>>()?)?)
}

#[entry(urDeviceCreateWithNativeHandle)]
fn import(
    handle: ur_native_handle_t,
    _adapter: Ref<Adapter>,
    _properties: *const ur_device_native_properties_t,
    out: Out<ur_device_handle_t>,
) -> Result<()> {
    import_device(Platform::all(), handle, out)
}

#[entry(urDeviceWaitExp)]
fn wait(device: Ref<Device>) -> Result<()> {
    Queue::finish_all_of(&device)
}

#[entry(urUsmP2PPeerAccessGetInfoExp)]
fn peer_info(
    device: Ref<Device>,
    peer: Ref<Device>,
    key: ur_exp_peer_info_t,
    info: InfoWriter,
) -> Result<Written> {
    info.put(i32::from(match key {
        UR_EXP_PEER_INFO_UR_PEER_ACCESS_SUPPORT => device.can_access_peer(&peer)?,
        UR_EXP_PEER_INFO_UR_PEER_ATOMICS_SUPPORT => device.has_peer_atomics(&peer)?,
        _ => return Err(unknown_query(key)),
    }))
}
