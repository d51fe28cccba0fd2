//! Free device memory, which only Sysman reports.

use std::ptr;
use std::sync::OnceLock;

use level_zero_sys::*;

use crate::error::Result;
use crate::{Device, DeviceProperties};

/// Sysman's devices with their UUIDs: the only link to the core API's devices.
fn devices() -> Result<Vec<([u8; 16], usize)>> {
    let mut found = Vec::new();
    // SAFETY: arrays are as long as their counts say, and outputs are live and tagged.
    unsafe {
        call!(zesInit(0))?;
        for driver in enumerate!(zesDriverGet(), ptr::null_mut()) {
            for device in enumerate!(zesDeviceGet(driver), ptr::null_mut()) {
                let mut properties = tagged!(
                    zes_device_properties_t,
                    ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES
                );
                call!(zesDeviceGetProperties(device, &raw mut properties))?;
                found.push((properties.core.uuid.id, device as usize));
            }
        }
    }
    Ok(found)
}

impl Device {
    /// Free bytes on this root device, or on one of its sub-devices; `None` if Sysman cannot say.
    pub fn free_memory(
        self,
        properties: &DeviceProperties,
        sub_device: Option<u32>,
    ) -> Result<Option<u64>> {
        static DEVICES: OnceLock<Vec<([u8; 16], usize)>> = OnceLock::new();
        let known = DEVICES.get_or_init(|| devices().unwrap_or_default());
        let device: zes_device_handle_t = match known
            .iter()
            .find(|(uuid, _)| *uuid == properties.core.uuid.id)
        {
            Some((_, device)) => *device as _,
            // In this older mode a core handle is a Sysman handle too, and `zesInit` is refused.
            None if std::env::var_os("ZES_ENABLE_SYSMAN").is_some_and(|value| value == "1") => {
                self.raw()
            }
            None => return Ok(None),
        };

        let mut free = None;
        // SAFETY: the array is as long as its count says, and outputs are live and tagged.
        unsafe {
            for memory in enumerate!(zesDeviceEnumMemoryModules(device), ptr::null_mut()) {
                let mut place = tagged!(zes_mem_properties_t, ZES_STRUCTURE_TYPE_MEM_PROPERTIES);
                call!(zesMemoryGetProperties(memory, &raw mut place))?;
                if place.onSubdevice != 0 && sub_device.is_some_and(|id| id != place.subdeviceId) {
                    continue;
                }
                let mut state = tagged!(zes_mem_state_t, ZES_STRUCTURE_TYPE_MEM_STATE);
                call!(zesMemoryGetState(memory, &raw mut state))?;
                *free.get_or_insert(0) += state.free;
            }
        }
        Ok(free)
    }
}
