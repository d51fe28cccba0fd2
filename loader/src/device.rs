//! Devices and what they say of themselves.

use std::ptr;

use level_zero_sys::*;

use crate::api::text;
use crate::error::{Result, optional};
use crate::{DriverProperties, ExtensionProperties};

/// A device or sub-device. Its handle is never destroyed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device(usize);

/// Everything about a device that does not change.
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
// SAFETY: as above.
unsafe impl Sync for DeviceProperties {}

impl Device {
    pub(crate) fn new(handle: ze_device_handle_t) -> Self {
        Self(handle as usize)
    }

    pub(crate) fn raw(self) -> ze_device_handle_t {
        self.0 as _
    }

    pub fn native(self) -> usize {
        self.0
    }

    pub fn sub_devices(self) -> Result<Vec<Device>> {
        // SAFETY: the array is as long as the count says.
        let handles = unsafe { enumerate!(zeDeviceGetSubDevices(self.raw()), ptr::null_mut()) };
        Ok(handles.into_iter().map(Device::new).collect())
    }

    /// The card of a tile that the driver lists as a device under `ZE_FLAT_DEVICE_HIERARCHY=COMBINED`.
    pub fn root(self) -> Result<Option<Device>> {
        let mut root = ptr::null_mut();
        // SAFETY: the output is live.
        optional(unsafe { call!(zeDeviceGetRootDevice(self.raw(), &raw mut root)) })?;
        Ok((!root.is_null()).then(|| Device::new(root)))
    }

    pub(crate) fn is_npu(self) -> bool {
        let mut core = tagged!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
        // SAFETY: the output is live and tagged.
        unsafe { call!(zeDeviceGetProperties(self.raw(), &raw mut core)) }.is_ok()
            && core.type_ == ZE_DEVICE_TYPE_VPU
    }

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

    /// What this device can do with `peer`'s memory, as `ZE_DEVICE_P2P_PROPERTY_FLAG_*`.
    pub fn peer_flags(self, peer: Device) -> Result<u32> {
        let mut reachable = 0;
        let mut p2p = tagged!(
            ze_device_p2p_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES
        );
        // SAFETY: the outputs are live and of the right types.
        unsafe {
            optional(call!(zeDeviceCanAccessPeer(
                self.raw(),
                peer.raw(),
                &raw mut reachable
            )))?;
            if reachable == 0 {
                return Ok(0);
            }
            call!(zeDeviceGetP2PProperties(
                self.raw(),
                peer.raw(),
                &raw mut p2p
            ))?;
        }
        Ok(p2p.flags)
    }

    /// Fails if the device has hung or was lost.
    pub fn check_status(self) -> Result<()> {
        // SAFETY: a device handle is always live.
        optional(unsafe { call!(zeDeviceGetStatus(self.raw())) }).map(drop)
    }

    /// The device's clock in ticks, then the host's in nanoseconds.
    ///
    /// The host's is `CLOCK_MONOTONIC`, as C++'s `steady_clock` is; a driver may use another.
    pub fn timestamps(self) -> Result<(u64, u64)> {
        let (mut host, mut device) = (0, 0);
        // SAFETY: the outputs are live.
        unsafe {
            call!(zeDeviceGetGlobalTimestamps(
                self.raw(),
                &raw mut host,
                &raw mut device
            ))
        }?;
        Ok((device, host_time()))
    }
}

/// Nanoseconds of `CLOCK_MONOTONIC`.
#[inline]
pub fn host_time() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

#[inline]
fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the output is live.
    unsafe { libc::clock_gettime(clock, &raw mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Like [`host_time`], but cheaper, and up to one tick of the system's timer behind.
#[inline]
pub fn coarse_host_time() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC_COARSE)
}
