//! Drivers and their extensions.

use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr};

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
    /// The version as people see it, such as "1.15.39122".
    pub version_text: String,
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

    /// Leaves out NPUs, which run no SYCL kernel. They show if the program itself initialised their driver.
    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: the array is as long as the count says.
        let handles = unsafe { enumerate!(zeDeviceGet(self.raw()), ptr::null_mut()) };
        Ok(handles
            .into_iter()
            .map(Device::new)
            .filter(|device| !device.is_npu())
            .collect())
    }

    /// The answer of Intel's extension. That driver's `driverVersion` always decodes as 1.3.x.
    fn version_string(self) -> Result<Option<String>> {
        const NAME: &CStr = c"zeIntelGetDriverVersionString";
        type Get = unsafe extern "C" fn(usize, *mut c_char, *mut usize) -> ze_result_t;
        let Some(function) = self.extension_function(NAME)? else {
            return Ok(None);
        };
        // SAFETY: this is the signature that Intel gives that name.
        let get = unsafe { mem::transmute::<*mut c_void, Get>(function) };
        let (driver, mut size) = (self.untranslated()?, 0);
        // SAFETY: with a size of 0, only the size is written.
        if unsafe { get(driver, ptr::null_mut(), &raw mut size) } != ZE_RESULT_SUCCESS || size == 0
        {
            return Ok(None);
        }
        let mut characters = vec![0; size + 1];
        // SAFETY: there is room for `size` characters, and for a terminator.
        let result = unsafe { get(driver, characters.as_mut_ptr(), &raw mut size) };
        Ok((result == ZE_RESULT_SUCCESS).then(|| text(&characters)))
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
        let [major, minor, high, low] = properties.driverVersion.to_be_bytes();
        let decoded = || format!("{major}.{minor}.{}", u16::from_be_bytes([high, low]));
        Ok(DriverProperties {
            version_text: self.version_string()?.unwrap_or_else(decoded),
            api_version: (version.0 >> 16, version.0 & 0xffff),
            driver_version: properties.driverVersion,
            extensions: extensions
                .iter()
                .map(|extension| text(&extension.name))
                .collect(),
        })
    }
}
