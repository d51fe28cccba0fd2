//! The platform, its device and its context.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::config::BackendKind;
use crate::driver::{self, Device, VENDOR_ID};

const VERSION: &CStr = c"OpenCL 3.0 zepi";

/// The first field of every object, through which OpenCL's loader finds the functions.
pub type Dispatch = &'static cl_icd_dispatch;

/// The platform, the device and the context have no state, so they are this one object.
pub static OBJECT: OnceLock<Dispatch> = OnceLock::new();

pub fn handle() -> *mut c_void {
    std::ptr::from_ref(OBJECT.wait()).cast_mut().cast()
}

fn device() -> Option<&'static Device> {
    let driver = driver::get().ok();
    let driver = driver.filter(|it| it.config.backend == BackendKind::Cpu)?;
    driver.listed().first().copied()
}

/// Writes an optional output.
///
/// # Safety
/// `out` is null or writable.
pub unsafe fn store<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: as the caller promises.
        unsafe { out.write(value) }
    }
}

/// Answers a query.
///
/// # Safety
/// `out` is null or has `room` bytes, and `needed` is null or writable.
pub unsafe fn reply(answer: &[u8], room: usize, out: *mut c_void, needed: *mut usize) -> cl_int {
    if !out.is_null() && room < answer.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: as the caller promises.
    unsafe {
        if !out.is_null() {
            answer.as_ptr().copy_to(out.cast(), answer.len());
        }
        store(needed, answer.len());
    }
    CL_SUCCESS
}

pub unsafe extern "C" fn list(room: cl_uint, out: *mut *mut c_void, count: *mut cl_uint) -> cl_int {
    // SAFETY: OpenCL requires that each output is null or writable.
    unsafe {
        if room > 0 {
            store(out, handle());
        }
        store(count, 1);
    }
    CL_SUCCESS
}

pub unsafe extern "C" fn platform_info(
    _: cl_platform_id,
    key: cl_platform_info,
    room: usize,
    out: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    let text = match key {
        CL_PLATFORM_PROFILE => c"FULL_PROFILE",
        CL_PLATFORM_VERSION => VERSION,
        CL_PLATFORM_NAME => c"zepi OpenCL C compiler",
        CL_PLATFORM_VENDOR | CL_PLATFORM_ICD_SUFFIX_KHR => c"zepi",
        CL_PLATFORM_EXTENSIONS => c"cl_khr_icd",
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: these are the outputs of an OpenCL query.
    unsafe { reply(text.to_bytes_with_nul(), room, out, needed) }
}

pub unsafe extern "C" fn devices(
    _: cl_platform_id,
    types: cl_device_type,
    room: cl_uint,
    out: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    // SAFETY: OpenCL requires that each output is null or writable.
    unsafe {
        if types == CL_DEVICE_TYPE_GPU && device().is_some() {
            return list(room, out, count);
        }
        store(count, 0);
    }
    CL_DEVICE_NOT_FOUND
}

pub unsafe extern "C" fn device_info(
    _: cl_device_id,
    key: cl_device_info,
    room: usize,
    out: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    let Some(Device { properties, .. }) = device() else {
        return CL_INVALID_DEVICE;
    };
    let answer: &[u8] = match key {
        CL_DEVICE_TYPE => &CL_DEVICE_TYPE_GPU.to_ne_bytes(),
        CL_DEVICE_VENDOR_ID => &VENDOR_ID.to_ne_bytes(),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => &properties.clock_mhz.to_ne_bytes(),
        CL_DEVICE_AVAILABLE => &CL_FALSE.to_ne_bytes(),
        CL_DEVICE_COMPILER_AVAILABLE => &CL_TRUE.to_ne_bytes(),
        CL_DEVICE_PLATFORM => &(handle() as usize).to_ne_bytes(),
        CL_DEVICE_NAME => b"zepi OpenCL C compiler\0",
        CL_DEVICE_VERSION | CL_DRIVER_VERSION => VERSION.to_bytes_with_nul(),
        CL_DEVICE_EXTENSIONS => b"\0",
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: these are the outputs of an OpenCL query.
    unsafe { reply(answer, room, out, needed) }
}

pub unsafe extern "C" fn create_context<Properties, Callback>(
    _: Properties,
    _: cl_uint,
    _: *const cl_device_id,
    _: Callback,
    _: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    // SAFETY: OpenCL requires that the status is null or writable.
    unsafe { store(status, CL_SUCCESS) };
    handle()
}
