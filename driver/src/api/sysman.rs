//! The part of Sysman that reports free memory.
//!
//! Sysman's driver and device handles are the core API's, so both `zesInit` and a cast work.

use level_zero_sys::*;

use super::argument::{Array, Capacity, Properties, check_flags, device_at, write_text};
use super::device;
use crate::config::Feature;
use crate::error::{Result, failure};
use crate::handle::Kind;
use crate::object::driver::{self, Device, Driver};

pub fn init(flags: zes_init_flags_t) -> Result {
    check_flags(flags, ZES_INIT_FLAG_PLACEHOLDER.0)?;
    driver::initialise()?.config.need(Feature::Sysman)
}

pub fn drivers(count: Capacity<u32>, out: Array<zes_driver_handle_t>) -> Result {
    driver::need(Feature::Sysman)?;
    super::driver::get(count, out)
}

pub fn devices(driver: &Driver, count: Capacity<u32>, out: Array<zes_device_handle_t>) -> Result {
    driver.config.need(Feature::Sysman)?;
    // Sysman lists whole cards, however the core API shows their tiles.
    device::reply_devices(count, out, driver.roots().iter())
}

/// Finds the card of a device or tile of the core API. Only a profile has this function.
pub fn device_by_uuid(
    driver: &Driver,
    uuid: zes_uuid_t,
    card: &mut zes_device_handle_t,
    is_tile: &mut ze_bool_t,
    tile: &mut u32,
) -> Result {
    driver.config.need(Feature::Sysman)?;
    if driver.config.profile.is_none() {
        return Err(failure!(
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "only a profile finds devices by UUID"
        ));
    }
    let found = driver.devices.iter().find(|it| device::uuid(it) == uuid.id);
    let found = found
        .ok_or_else(|| failure!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no device has that UUID"))?;
    *card = driver.devices[found.root].handle();
    (*is_tile, *tile) = (found.part.is_some().into(), found.part.unwrap_or(0));
    Ok(())
}

pub fn device_properties(device: &Device, mut out: Properties<zes_device_properties_t>) -> Result {
    let driver = driver::get()?;
    driver.config.need(Feature::Sysman)?;
    device::describe(driver, device, &mut out.core);
    out.numSubdevices = driver.parts_of(device).count() as u32;
    write_text(&mut out.serialNumber, "unknown");
    write_text(&mut out.boardNumber, "unknown");
    write_text(&mut out.brandName, "zepi");
    write_text(&mut out.vendorName, "zepi");
    write_text(&mut out.modelName, &device.traits.name);
    write_text(&mut out.driverVersion, env!("CARGO_PKG_VERSION"));
    let core = out.core;
    if let Some(more) = out.extension::<zes_device_ext_properties_t>() {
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
    out: Array<zes_mem_handle_t>,
) -> Result {
    let driver = driver::get()?;
    driver.config.need(Feature::Sysman)?;
    let module = |device: &Device| Kind::MemoryModule.permanent(device.index) as zes_mem_handle_t;
    let mut modules: Vec<_> = driver.parts_of(device).map(module).collect();
    if modules.is_empty() {
        modules.push(module(device));
    }
    count.reply(out, &modules)
}

pub fn memory_properties(
    module: zes_mem_handle_t,
    mut out: Properties<zes_mem_properties_t>,
) -> Result {
    let device = device_at(Kind::MemoryModule, module as u64)?;
    out.type_ = ZES_MEM_TYPE_DDR;
    out.onSubdevice = device.part.is_some().into();
    out.subdeviceId = device.part.unwrap_or(0);
    out.location = ZES_MEM_LOC_DEVICE;
    out.physicalSize = driver::get()?.memory_size(device);
    out.busWidth = device.traits.memory.bus_width as i32;
    out.numChannels = -1;
    Ok(())
}

pub fn memory_state(module: zes_mem_handle_t, mut out: Properties<zes_mem_state_t>) -> Result {
    let (driver, device) = (
        driver::get()?,
        device_at(Kind::MemoryModule, module as u64)?,
    );
    out.health = ZES_MEM_HEALTH_OK;
    out.free = driver.free_memory(device);
    out.size = driver.memory_size(device);
    Ok(())
}
