//! Drivers and their extensions.

use std::ffi::CStr;
use std::ptr;

use level_zero_sys::*;

use crate::Device;
use crate::api::text;
use crate::error::Result;

/// A driver. Its handle is never destroyed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Driver(usize);

#[derive(Debug)]
pub struct DriverProperties {
    /// The Level Zero version, as major and minor.
    pub api_version: (u32, u32),
    pub driver_version: u32,
    extensions: Vec<String>,
}

impl DriverProperties {
    pub fn has_extension(&self, name: &CStr) -> bool {
        self.extensions
            .iter()
            .any(|known| known.as_bytes() == name.to_bytes())
    }

    pub fn extensions(&self) -> &[String] {
        &self.extensions
    }
}

impl Driver {
    pub(crate) fn new(handle: ze_driver_handle_t) -> Self {
        Self(handle as usize)
    }

    pub(crate) fn raw(self) -> ze_driver_handle_t {
        self.0 as _
    }

    pub fn native(self) -> usize {
        self.0
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: the array is as long as the count says.
        let handles = unsafe { enumerate!(zeDeviceGet(self.raw()), ptr::null_mut()) };
        Ok(handles.into_iter().map(Device::new).collect())
    }

    pub fn properties(self) -> Result<DriverProperties> {
        let mut version = ZE_API_VERSION_1_0;
        let mut properties = tagged!(ze_driver_properties_t, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
        let blank = ze_driver_extension_properties_t::default();
        // SAFETY: the outputs are live and of the right types.
        let extensions = unsafe {
            call!(zeDriverGetApiVersion(self.raw(), &raw mut version))?;
            call!(zeDriverGetProperties(self.raw(), &raw mut properties))?;
            enumerate!(zeDriverGetExtensionProperties(self.raw()), blank)
        };
        Ok(DriverProperties {
            api_version: (version.0 >> 16, version.0 & 0xffff),
            driver_version: properties.driverVersion,
            extensions: extensions
                .iter()
                .map(|extension| text(&extension.name))
                .collect(),
        })
    }
}
