//! Drivers and their extensions.

use std::ffi::{CStr, c_void};
use std::ptr;

use level_zero_sys::*;

use crate::api::text;
use crate::error::{Error, Result, check, optional};
use crate::{Address, Device};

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

    /// Registers host memory for faster copies. Gives `false` if the driver cannot.
    pub fn import_host_memory(self, start: Address, size: usize) -> Result<bool> {
        type Import = unsafe extern "C" fn(*mut c_void, *mut c_void, usize) -> ze_result_t;
        self.call_extension(c"zexDriverImportExternalPointer", |function, driver| {
            // SAFETY: this is the signature that Intel documents under that name.
            unsafe {
                std::mem::transmute::<*mut c_void, Import>(function)(driver, start.as_ptr(), size)
            }
        })
    }

    /// Undoes [`Self::import_host_memory`].
    pub fn release_host_memory(self, start: Address) -> Result<bool> {
        type Release = unsafe extern "C" fn(*mut c_void, *mut c_void) -> ze_result_t;
        self.call_extension(c"zexDriverReleaseImportedPointer", |function, driver| {
            // SAFETY: this is the signature that Intel documents under that name.
            unsafe { std::mem::transmute::<*mut c_void, Release>(function)(driver, start.as_ptr()) }
        })
    }

    /// An extension function bypasses the loader, so it needs the driver's own handle.
    fn call_extension(
        self,
        name: &'static CStr,
        run: impl FnOnce(*mut c_void, *mut c_void) -> ze_result_t,
    ) -> Result<bool, Error> {
        let mut function = ptr::null_mut();
        // SAFETY: the name is a C string and the output is live.
        let found = unsafe {
            call!(zeDriverGetExtensionFunctionAddress(
                self.raw(),
                name.as_ptr(),
                &raw mut function
            ))
        };
        if found.is_err() || function.is_null() {
            return Ok(false);
        }
        let outer: *mut c_void = self.raw().cast();
        let mut inner = outer;
        // SAFETY: a driver handle, and a live output.
        optional(unsafe {
            call!(zelLoaderTranslateHandle(
                ZEL_HANDLE_DRIVER,
                outer,
                &raw mut inner
            ))
        })?;
        let name = name.to_str().unwrap_or_default();
        let result = run(function, inner);
        crate::api::log(name, &[&inner], result);
        check(name, result)
    }
}
