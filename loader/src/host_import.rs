//! Intel's extension that registers host memory for faster copies.

use std::ffi::{CStr, c_void};
use std::{mem, ptr};

use level_zero_sys::*;

use crate::api::{Loader, log};
use crate::error::{Result, check, optional};
use crate::{Address, Driver};

const IMPORT: &CStr = c"zexDriverImportExternalPointer";
const RELEASE: &CStr = c"zexDriverReleaseImportedPointer";

type Import = unsafe extern "C" fn(usize, *mut c_void, usize) -> ze_result_t;
type Release = unsafe extern "C" fn(usize, *mut c_void) -> ze_result_t;

pub struct HostImport {
    import: Import,
    release: Release,
    /// These functions bypass the loader, so they need the driver's own handle.
    driver: usize,
}

/// Drivers differ in how they say that a name is unknown, so only a lack of memory is an error.
fn find(driver: Driver, name: &CStr) -> Result<Option<*mut c_void>> {
    let mut function = ptr::null_mut();
    // SAFETY: the name is a C string and the output is live.
    match unsafe {
        call!(zeDriverGetExtensionFunctionAddress(
            driver.raw(),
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

impl HostImport {
    /// `None` if the driver lacks it.
    pub fn of(driver: Driver) -> Result<Option<Self>> {
        let (Some(import), Some(release)) = (find(driver, IMPORT)?, find(driver, RELEASE)?) else {
            return Ok(None);
        };
        let outer: *mut c_void = driver.raw().cast();
        let mut inner = outer;
        // SAFETY: a driver handle and a live output; and the signatures that Intel gives these names.
        unsafe {
            optional(call!(zelLoaderTranslateHandle(
                ZEL_HANDLE_DRIVER,
                outer,
                &raw mut inner
            )))?;
            Ok(Some(Self {
                import: mem::transmute::<*mut c_void, Import>(import),
                release: mem::transmute::<*mut c_void, Release>(release),
                driver: inner as usize,
            }))
        }
    }

    pub fn import(&self, start: Address, size: usize) -> Result<()> {
        // SAFETY: an `Address` is memory that the driver may be told of.
        run(IMPORT, start, || unsafe {
            (self.import)(self.driver, start.as_ptr(), size)
        })
    }

    pub fn release(&self, start: Address) -> Result<()> {
        // SAFETY: the address is only looked up.
        run(RELEASE, start, || unsafe {
            (self.release)(self.driver, start.as_ptr())
        })
    }
}

fn run(name: &'static CStr, start: Address, function: impl FnOnce() -> ze_result_t) -> Result<()> {
    let name = name.to_str().unwrap_or_default();
    let result = Loader::usable().map_or(ZE_RESULT_ERROR_UNINITIALIZED, |_| function());
    log(name, &[&start.as_ptr()], result);
    check(name, result).map(drop)
}
