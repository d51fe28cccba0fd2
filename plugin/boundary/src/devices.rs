//! Calls on devices that every interface has in the same form.

use zepi_core::*;

use crate::{Handle, Listing, Out, release, retain};

/// Only sub-devices are counted.
pub fn retain_device(device: &Ref<Device>) -> Result<()> {
    device.parent().map_or(Ok(()), |_| retain(device))
}

pub fn release_device(device: Handle<Device>) -> Result<()> {
    device.get()?.parent().map_or(Ok(()), |_| release(device))
}

/// `by_domain` says whether the caller asked for the one way in which Level Zero divides a device.
pub fn partition_device<Opaque>(
    device: &Device,
    by_domain: bool,
    out: Listing<*mut Opaque>,
) -> Result<()> {
    ensure!(
        by_domain,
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

pub fn import_device<Opaque>(
    platforms: &[Ref<Platform>],
    handle: usize,
    out: Out<*mut Opaque>,
) -> Result<()> {
    let device = platforms
        .iter()
        .find_map(|platform| platform.find_device(handle));
    let device = device.ok_or_else(|| {
        error!(
            InvalidValue,
            "{handle:#x} is no Level Zero device of the platform"
        )
    })?;
    retain_device(device)?;
    out.write(device.handle() as _);
    Ok(())
}

#[inline]
pub fn read_clocks(
    device: &Device,
    device_time: Option<Out<u64>>,
    host_time: Option<Out<u64>>,
) -> Result<()> {
    let (on_device, on_host) = match device_time {
        Some(_) => device.time()?,
        None => (0, zepi_core::host_time()),
    };
    for (out, time) in [(device_time, on_device), (host_time, on_host)] {
        out.into_iter().for_each(|out| out.write(time));
    }
    Ok(())
}
