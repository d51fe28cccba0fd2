//! Intel's extension that registers host memory for faster copies.

use std::ffi::{CStr, c_void};
use std::mem;

use level_zero_sys::*;

use crate::api::{Loader, log};
use crate::driver::Driver;
use crate::error::{Result, check};
use crate::memory::Address;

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

impl HostImport {
    /// Looks up the extension's functions. Returns `None` if the driver lacks them.
    pub fn of(driver: Driver) -> Result<Option<Self>> {
        let (Some(import), Some(release)) = (
            driver.extension_function(IMPORT)?,
            driver.extension_function(RELEASE)?,
        ) else {
            return Ok(None);
        };
        // SAFETY: these are the signatures that Intel declares for these functions.
        unsafe {
            Ok(Some(Self {
                import: mem::transmute::<*mut c_void, Import>(import),
                release: mem::transmute::<*mut c_void, Release>(release),
                driver: driver.untranslated()?,
            }))
        }
    }

    pub fn import(&self, start: Address, size: usize) -> Result<()> {
        // SAFETY: the call only registers the range with the driver.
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
