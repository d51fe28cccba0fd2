//! Finds a driver's extension functions, which the loader does not export.

use std::ffi::{CStr, c_void};
use std::ptr;

use level_zero_sys::*;

use crate::Driver;
use crate::error::{Result, optional};

impl Driver {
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

    /// The driver's own handle. Extension functions bypass the loader, which may have wrapped it.
    pub(crate) fn untranslated(self) -> Result<usize> {
        let outer: *mut c_void = self.raw().cast();
        let mut inner = outer;
        // SAFETY: a driver handle and a live output.
        optional(unsafe {
            call!(zelLoaderTranslateHandle(
                ZEL_HANDLE_DRIVER,
                outer,
                &raw mut inner
            ))
        })?;
        Ok(inner as usize)
    }
}
