//! Functions that a thread of the driver calls between the operations of a list.

use std::ffi::c_void;

use level_zero_sys::*;

use crate::api::log;
use crate::driver::Driver;
use crate::error::{Result, check};
use crate::memory::Address;

/// A function, with its argument.
#[derive(Clone, Copy)]
pub struct HostFunction {
    pub function: unsafe extern "C" fn(*mut c_void),
    pub data: Address,
}

/// A driver's `zeCommandListAppendHostFunction`. Intel's offered it by name before its tables did.
#[derive(Clone, Copy)]
pub struct AppendHostFunction(ze_pfnCommandListAppendHostFunction_t);

impl AppendHostFunction {
    /// The function bypasses the loader, so there is none if that wraps the driver's handles.
    pub fn of(driver: Driver) -> Result<Option<Self>> {
        if driver.untranslated()? != driver.native() {
            return Ok(None);
        }
        let found = driver.extension_function(c"zeCommandListAppendHostFunction")?;
        type Append = ze_pfnCommandListAppendHostFunction_t;
        // SAFETY: that is the type which the headers declare.
        Ok(found.map(|it| Self(unsafe { std::mem::transmute::<*mut c_void, Append>(it) })))
    }

    /// # Safety
    /// As for the Level Zero function.
    pub(crate) unsafe fn call(
        self,
        list: ze_command_list_handle_t,
        HostFunction { function, data }: HostFunction,
        signal: ze_event_handle_t,
        count: u32,
        waits: *mut ze_event_handle_t,
    ) -> Result<()> {
        const NAME: &str = "zeCommandListAppendHostFunction";
        let (append, data) = (self.0.expect("it was found"), data.as_ptr());
        // SAFETY: the caller's promise.
        let result = unsafe {
            append(
                list,
                Some(function),
                data,
                std::ptr::null(),
                signal,
                count,
                waits,
            )
        };
        log(NAME, &[&list, &data, &signal, &count, &waits], result);
        check(NAME, result).map(drop)
    }
}
