//! The table of functions of the OpenCL platform. All that a build does not need fail with
//! `CL_INVALID_OPERATION`.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::platform::{Dispatch, create_context, device_info, devices, platform_info, store};
use super::program;

const SLOTS: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

extern "C" fn refuse() -> cl_int {
    CL_INVALID_OPERATION
}

extern "C" fn count_nothing(_: *mut c_void) -> cl_int {
    CL_SUCCESS
}

/// Sets slots to a function that returns no object. The letters stand for the types of its
/// parameters, up to the status if it has one.
macro_rules! create_nothing {
    ($table:ident: $(($($parameter:ident)*) $($status:ident)? => $($slot:ident)*;)*) => {$({
        unsafe extern "C" fn nothing<$($parameter),*>(
            $(_: $parameter,)* $($status: *mut cl_int)?
        ) -> *mut c_void {
            // SAFETY: OpenCL requires that the status is null or writable.
            $(unsafe { store($status, CL_INVALID_OPERATION) };)?
            null_mut()
        }
        $($table.$slot = Some(nothing);)*
    })*};
}

pub fn get() -> Dispatch {
    static TABLE: LazyLock<cl_icd_dispatch> = LazyLock::new(|| {
        // SAFETY: the table is an array of function pointers. On x86-64 a function that takes no
        // arguments may be called with any.
        let mut table: cl_icd_dispatch =
            unsafe { std::mem::transmute([refuse as extern "C" fn() -> cl_int; SLOTS]) };
        create_nothing! { table:
            (A) => clGetExtensionFunctionAddress;
            (A B) => clGetExtensionFunctionAddressForPlatform;
            (A B C D) => clSVMAlloc;
            (A) status => clCreateUserEvent;
            (A B) status => clCreateKernel clCreateSamplerWithProperties;
            (A B C) status => clCreateCommandQueue clCreateCommandQueueWithProperties
                clCreateProgramWithIL;
            (A B C D) status => clCreateContextFromType clCreateBuffer clCreateSampler
                clCreateProgramWithBuiltInKernels;
            (A B C D E) status => clCreateImage clCreatePipe clCreateBufferWithProperties;
            (A B C D E F) status => clCreateProgramWithBinary clCreateImageWithProperties;
            (A B C D E F G) status => clCreateImage2D;
            (A B C D E F G H) status => clLinkProgram;
            (A B C D E F G H I) status => clCreateImage3D;
        }
        table.clGetPlatformInfo = Some(platform_info);
        table.clGetDeviceIDs = Some(devices);
        table.clGetDeviceInfo = Some(device_info);
        table.clRetainDevice = Some(count_nothing);
        table.clReleaseDevice = Some(count_nothing);
        table.clCreateContext = Some(create_context);
        table.clRetainContext = Some(count_nothing);
        table.clReleaseContext = Some(count_nothing);
        table.clCreateProgramWithSource = Some(program::create);
        table.clRetainProgram = Some(program::retain);
        table.clReleaseProgram = Some(program::release);
        table.clBuildProgram = Some(program::build);
        table.clGetProgramInfo = Some(program::info);
        table.clGetProgramBuildInfo = Some(program::build_info);
        table
    });
    &TABLE
}
