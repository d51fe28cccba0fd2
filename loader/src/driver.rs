//! Finds the drivers, and their properties and extension functions.

use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr};

use level_zero_sys::*;

use crate::api::{Loader, text};
use crate::error::{Result, optional};
use crate::exit;

/// A driver. Its handle is never destroyed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Driver(usize);

#[derive(Debug)]
pub struct DriverProperties {
    /// The Level Zero version, as major and minor.
    pub api_version: (u32, u32),
    pub driver_version: u32,
    /// The driver's version as it is shown to users, such as "1.15.39122".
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

impl Loader {
    /// Initialises the GPU drivers and returns them. Finding no driver is not an error.
    ///
    /// This calls both `zeInit` and `zeInitDrivers`, because each can miss a driver. An older
    /// driver supports only `zeInit`. But the loader obeys only a process's first `zeInit`, in
    /// which the program may have asked for NPUs alone.
    pub fn drivers(&self) -> Result<Vec<Driver>> {
        let listings = [init_and_get(), init_drivers()];
        let mut drivers = Vec::new();
        for &handle in listings.iter().flatten().flatten() {
            if !drivers.contains(&Driver::new(handle)) {
                drivers.push(Driver::new(handle));
            }
        }
        if !drivers.is_empty() {
            exit::watch();
            return Ok(drivers);
        }
        let mut errors = listings.into_iter().filter_map(Result::err);
        errors
            .find(|error| !error.is_unsupported())
            .map_or(Ok(drivers), Err)
    }
}

fn init_and_get() -> Result<Vec<ze_driver_handle_t>> {
    // SAFETY: the array is as long as the count says.
    unsafe {
        call!(zeInit(ZE_INIT_FLAG_GPU_ONLY.0))?;
        Ok(enumerate!(zeDriverGet(), std::ptr::null_mut()))
    }
}

fn init_drivers() -> Result<Vec<ze_driver_handle_t>> {
    let mut gpus = tagged!(
        ze_init_driver_type_desc_t,
        ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC,
        flags: ZE_INIT_DRIVER_TYPE_FLAG_GPU.0,
    );
    let (mut count, none) = (0, std::ptr::null_mut::<ze_driver_handle_t>());
    // SAFETY: the count and the descriptor are live.
    unsafe { call!(zeInitDrivers(&raw mut count, none, &raw mut gpus)) }?;
    let mut handles = vec![std::ptr::null_mut(); count as usize];
    if count > 0 {
        let first = handles.as_mut_ptr();
        // SAFETY: as above, and the array is as long as the count says.
        unsafe { call!(zeInitDrivers(&raw mut count, first, &raw mut gpus)) }?;
        handles.truncate(count as usize);
    }
    Ok(handles)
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

    /// Finds an extension function, which the loader does not export.
    ///
    /// Drivers differ in how they say that a name is unknown, so only a lack of memory is an error.
    pub(crate) fn extension_function(self, name: &CStr) -> Result<Option<*mut c_void>> {
        let mut function = ptr::null_mut();
        // SAFETY: the name is a C string and the output is live.
        match unsafe {
            call!(zeDriverGetExtensionFunctionAddress(
                self.raw(),
                name.as_ptr(),
                &raw mut function
            ))
        } {
            Err(error)
                if matches!(
                    error.result(),
                    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY | ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
                ) =>
            {
                Err(error)
            }
            found => Ok((found.is_ok() && !function.is_null()).then_some(function)),
        }
    }

    /// Returns the driver's own handle, without the wrapper that the loader may have put around it.
    /// Extension functions need this handle, because they bypass the loader.
    pub(crate) fn untranslated(self) -> Result<usize> {
        let outer: *mut c_void = self.raw().cast();
        let mut inner = outer;
        // SAFETY: `outer` is a driver handle, and the output is live.
        optional(unsafe {
            call!(zelLoaderTranslateHandle(
                ZEL_HANDLE_DRIVER,
                outer,
                &raw mut inner
            ))
        })?;
        Ok(inner as usize)
    }

    /// Queries the version with Intel's extension, because `driverVersion` of Intel's driver always
    /// decodes as 1.3.x.
    fn version_string(self) -> Result<Option<String>> {
        const NAME: &CStr = c"zeIntelGetDriverVersionString";
        type Get = unsafe extern "C" fn(usize, *mut c_char, *mut usize) -> ze_result_t;
        let Some(function) = self.extension_function(NAME)? else {
            return Ok(None);
        };
        // SAFETY: this is the signature that Intel declares for that function.
        let get = unsafe { mem::transmute::<*mut c_void, Get>(function) };
        let (driver, mut size) = (self.untranslated()?, 0);
        // SAFETY: with a size of 0, only the size is written.
        if unsafe { get(driver, ptr::null_mut(), &raw mut size) } != ZE_RESULT_SUCCESS || size == 0
        {
            return Ok(None);
        }
        let mut characters = vec![0; size + 1];
        // SAFETY: the buffer has space for `size` characters and a terminator.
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
