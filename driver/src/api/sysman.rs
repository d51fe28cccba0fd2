//! The part of Sysman that reports free memory.
//!
//! Sysman's driver and device handles are the core API's, so both `zesInit` and a cast work.

use level_zero_sys::*;

use super::argument::device_at;
use super::chain::{HEADER, Properties};
use super::device;
use super::output::{Capacity, Out, OutArray, write_text};
use crate::allocator;
use crate::config::Features;
use crate::diagnostic::error::{Result, fail, failure};
use crate::diagnostic::kind::ObjectKind;
use crate::driver::{self, Device, Driver};

pub fn drivers(count: Capacity<u32>, out: OutArray<zes_driver_handle_t>) -> Result {
    driver::need(Features::SYSMAN)?;
    super::driver::get(count, out)
}

pub fn devices(
    driver: &Driver,
    count: Capacity<u32>,
    out: OutArray<zes_device_handle_t>,
) -> Result {
    driver.config.need(Features::SYSMAN)?;
    // Sysman lists whole cards, however the core API shows their tiles.
    count.reply(out, driver.roots().iter().map(Device::handle))
}

/// Finds the card of a device or tile of the core API. Only a profile has this function.
pub fn device_by_uuid(
    driver: &Driver,
    uuid: zes_uuid_t,
    card: Out<zes_device_handle_t>,
    is_tile: Out<ze_bool_t>,
    tile: Out<u32>,
) -> Result {
    driver.config.need(Features::SYSMAN)?;
    if driver.config.profile.is_none() {
        fail!(
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "only a profile finds devices by UUID"
        );
    }
    let found = driver.devices.iter().find(|it| device::uuid(it) == uuid.id);
    let found = found
        .ok_or_else(|| failure!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no device has that UUID"))?;
    card.write(driver.devices[found.root].handle())?;
    is_tile.write(found.subdevice.is_some().into())?;
    tile.write(found.subdevice.unwrap_or(0))
}

/// The core properties come first in it, and have an `stype` and a `pNext` of their own.
type DeviceOutput<'a> = Properties<'a, zes_device_properties_t, { 2 * HEADER }>;

pub fn device_properties(device: &Device, mut out: DeviceOutput) -> Result {
    let driver = driver::get()?;
    driver.config.need(Features::SYSMAN)?;
    device::describe(driver, device, &mut out.core);
    out.numSubdevices = driver.subdevices_of(device).count() as u32;
    write_text(&mut out.serialNumber, "unknown");
    write_text(&mut out.boardNumber, "unknown");
    write_text(&mut out.brandName, "zepi");
    write_text(&mut out.vendorName, "zepi");
    write_text(&mut out.modelName, &device.properties.name);
    write_text(&mut out.driverVersion, env!("CARGO_PKG_VERSION"));
    let core = out.core;
    if let Some(mut more) = out.extension::<zes_device_ext_properties_t>() {
        more.uuid.id = core.uuid.id;
        more.type_ = zes_device_type_t(core.type_.0);
        more.flags = core.flags;
    }
    Ok(())
}

/// One module for each sub-device, or one for a device that has none.
pub fn memory_modules(
    device: &Device,
    count: Capacity<u32>,
    out: OutArray<zes_mem_handle_t>,
) -> Result {
    let driver = driver::get()?;
    driver.config.need(Features::SYSMAN)?;
    let module =
        |device: &Device| ObjectKind::MemoryModule.permanent(device.index) as zes_mem_handle_t;
    let mut modules: Vec<_> = driver.subdevices_of(device).map(module).collect();
    if modules.is_empty() {
        modules.push(module(device));
    }
    count.reply(out, modules)
}

pub fn memory_properties(
    module: zes_mem_handle_t,
    mut out: Properties<zes_mem_properties_t>,
) -> Result {
    let device = device_at(ObjectKind::MemoryModule, module as u64)?;
    out.type_ = ZES_MEM_TYPE_DDR;
    out.onSubdevice = device.subdevice.is_some().into();
    out.subdeviceId = device.subdevice.unwrap_or(0);
    out.location = ZES_MEM_LOC_DEVICE;
    out.physicalSize = driver::get()?.memory_size(device);
    out.busWidth = device.properties.memory.bus_width as i32;
    out.numChannels = -1;
    Ok(())
}

pub fn memory_state(module: zes_mem_handle_t, mut out: Properties<zes_mem_state_t>) -> Result {
    let device = device_at(ObjectKind::MemoryModule, module as u64)?;
    let driver = driver::get()?;
    allocator::free_deferred();
    out.health = ZES_MEM_HEALTH_OK;
    out.free = driver.free_memory(device);
    out.size = driver.memory_size(device);
    Ok(())
}
