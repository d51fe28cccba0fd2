//! The properties of a device that do not change.

use std::ptr;

use level_zero_sys::*;

use crate::api::text;
use crate::device::Device;
use crate::device_extensions::ExtensionProperties;
use crate::driver::DriverProperties;
use crate::error::{Result, optional};

pub struct DeviceProperties {
    pub name: String,
    /// `timerResolution` is in cycles per second.
    pub core: ze_device_properties_t,
    pub compute: ze_device_compute_properties_t,
    pub module: ze_device_module_properties_t,
    pub access: ze_device_memory_access_properties_t,
    /// All zero if the device has no images.
    pub image: ze_device_image_properties_t,
    pub memories: Vec<ze_device_memory_properties_t>,
    pub caches: Vec<ze_device_cache_properties_t>,
    pub queue_groups: Vec<ze_command_queue_group_properties_t>,
    pub pci: Option<ze_pci_address_ext_t>,
    pub ip_version: Option<u32>,
    pub extensions: ExtensionProperties,
}

// SAFETY: the only pointers are the structures' `pNext`, which are null.
unsafe impl Send for DeviceProperties {}
// SAFETY: the only pointers are the structures' `pNext`, which are null.
unsafe impl Sync for DeviceProperties {}

impl Device {
    pub fn properties(self, driver: &DriverProperties) -> Result<DeviceProperties> {
        macro_rules! ask {
            ($function:ident, $name:ident, $stype:expr) => {{
                let mut value = tagged!($name, $stype);
                // SAFETY: the output is live, and tagged as the function expects.
                unsafe { call!($function(self.raw(), &raw mut value)) }.map(|()| value)
            }};
        }
        macro_rules! list {
            ($function:ident, $name:ident, $stype:expr) => {
                // SAFETY: the array is as long as the count says, and tagged.
                unsafe { enumerate!($function(self.raw()), tagged!($name, $stype)) }
            };
        }

        let mut ip = tagged!(
            ze_device_ip_version_ext_t,
            ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT
        );
        let mut core = tagged!(
            ze_device_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2
        );
        if driver.has_extension(ZE_DEVICE_IP_VERSION_EXT_NAME) {
            core.pNext = (&raw mut ip).cast();
        }
        // SAFETY: the output and its chain are live and tagged.
        unsafe { call!(zeDeviceGetProperties(self.raw(), &raw mut core)) }?;
        core.pNext = ptr::null_mut();

        Ok(DeviceProperties {
            name: text(&core.name),
            core,
            compute: ask!(
                zeDeviceGetComputeProperties,
                ze_device_compute_properties_t,
                ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES
            )?,
            module: ask!(
                zeDeviceGetModuleProperties,
                ze_device_module_properties_t,
                ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES
            )?,
            access: ask!(
                zeDeviceGetMemoryAccessProperties,
                ze_device_memory_access_properties_t,
                ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES
            )?,
            image: optional(ask!(
                zeDeviceGetImageProperties,
                ze_device_image_properties_t,
                ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES
            ))?
            .unwrap_or_default(),
            memories: list!(
                zeDeviceGetMemoryProperties,
                ze_device_memory_properties_t,
                ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES
            ),
            caches: list!(
                zeDeviceGetCacheProperties,
                ze_device_cache_properties_t,
                ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES
            ),
            queue_groups: list!(
                zeDeviceGetCommandQueueGroupProperties,
                ze_command_queue_group_properties_t,
                ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES
            ),
            // A device that is on no PCI bus may fail this in any way.
            pci: ask!(
                zeDevicePciGetPropertiesExt,
                ze_pci_ext_properties_t,
                ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES
            )
            .ok()
            .map(|pci| pci.address),
            ip_version: (ip.ipVersion != 0).then_some(ip.ipVersion),
            extensions: self.extension_properties(driver),
        })
    }
}
