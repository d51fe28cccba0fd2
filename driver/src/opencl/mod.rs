//! An OpenCL platform whose one device only compiles.
//!
//! Level Zero takes no OpenCL C. So oneMKL, which generates its FFT kernels in that language, has
//! the OpenCL GPU with the same vendor and clock build them, and passes the program's binary to
//! `zeModuleCreate`. This platform stands in for Intel's OpenCL GPU driver there. Its device exists
//! only once the `cpu` driver has started, reports that it is not available, and creates no queue.

mod platform;
mod program;
mod table;

use std::ffi::{CStr, c_char, c_void};

/// The entry point by which OpenCL's loader finds the platform.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    platform::OBJECT.get_or_init(table::get);
    // SAFETY: as the caller promises.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clIcdGetPlatformIDsKHR" => platform::list as *mut c_void,
        b"clGetPlatformInfo" => platform::platform_info as *mut c_void,
        _ => std::ptr::null_mut(),
    }
}
