//! Lists devices and sub-devices, and queries their peer access, status and clock.

use std::ptr;

use level_zero_sys::*;

use crate::clock::host_time;
use crate::driver::Driver;
use crate::error::{Result, optional};

/// A device or sub-device. Its handle is never destroyed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device(usize);

impl Driver {
    /// Returns the driver's devices, except NPUs, which run no SYCL kernel. NPUs can appear if the
    /// program itself has initialised their driver.
    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: the array is as long as the count says.
        let handles = unsafe { enumerate!(zeDeviceGet(self.raw()), ptr::null_mut()) };
        Ok(handles
            .into_iter()
            .map(Device::new)
            .filter(|device| !device.is_npu())
            .collect())
    }
}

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

    /// Returns the card of this device, if it is a tile that the driver lists as a device under
    /// `ZE_FLAT_DEVICE_HIERARCHY=COMBINED`.
    pub fn root(self) -> Result<Option<Device>> {
        let mut root = ptr::null_mut();
        // SAFETY: the output is live.
        optional(unsafe { call!(zeDeviceGetRootDevice(self.raw(), &raw mut root)) })?;
        Ok((!root.is_null()).then(|| Device::new(root)))
    }

    fn is_npu(self) -> bool {
        let mut core = tagged!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
        // SAFETY: the output is live and tagged.
        unsafe { call!(zeDeviceGetProperties(self.raw(), &raw mut core)) }.is_ok()
            && core.type_ == ZE_DEVICE_TYPE_VPU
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

    /// Returns the device's clock in ticks, and the host's clock in nanoseconds.
    ///
    /// The host time is that of `CLOCK_MONOTONIC`, like C++'s `steady_clock`. The driver's host
    /// time is ignored, since it may come from another clock.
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
