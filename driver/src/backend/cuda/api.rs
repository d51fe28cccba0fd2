//! The functions of the CUDA driver API that the `cuda` driver calls, loaded at run time.
//! The structures and enumerations are `cudarc`'s; `dynamic_api!` says why the functions are not.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null;
use std::sync::OnceLock;

use cudarc::driver::sys::*;
use zepi_translator::nvrtc::DRIVER_LIBRARY;

use crate::backend::interface::DeviceError;
use crate::diagnostic::error::Result;

/// A `CUresult`. It is an integer, since a newer driver may return a code that the enum lacks.
pub type Status = c_int;
/// A context, stream, event, module, function or graph. It is an integer so that any thread may use it.
pub type Handle = usize;

/// The errors that a kernel causes by accessing memory that it may not.
const BAD_ACCESSES: [Status; 3] = [
    CUresult::CUDA_ERROR_ILLEGAL_ADDRESS as Status,
    CUresult::CUDA_ERROR_MISALIGNED_ADDRESS as Status,
    CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE as Status,
];

zepi_translator::dynamic_api! {
    cuInit(u32);
    cuDriverGetVersion(*mut u32);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut u32);
    cuDeviceGet(*mut u32, u32);
    cuDeviceGetName(*mut u8, c_int, u32);
    cuDeviceGetAttribute(*mut u32, CUdevice_attribute, u32);
    cuDeviceTotalMem_v2(*mut usize, u32);
    cuDeviceCanAccessPeer(*mut u32, u32, u32);
    cuDevicePrimaryCtxRetain(*mut Handle, u32);
    cuCtxGetCurrent(*mut Handle);
    cuCtxSetCurrent(Handle);
    cuCtxEnablePeerAccess(Handle, u32);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut usize, usize);
    cuMemAllocManaged(*mut usize, usize, u32);
    cuMemHostAlloc(*mut usize, usize, u32);
    cuMemFree_v2(usize);
    cuMemFreeHost(usize);
    cuPointerGetAttributes(u32, *const CUpointer_attribute, *const *mut c_void, usize);
    cuMemcpyAsync(usize, usize, usize, Handle);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, Handle);
    cuMemsetD8Async(usize, u8, usize, Handle);
    cuMemPrefetchAsync(usize, usize, u32, Handle);
    cuMemGetAllocationGranularity(*mut usize, *const CUmemAllocationProp, u32);
    cuMemAddressReserve(*mut usize, usize, usize, usize, u64);
    cuMemAddressFree(usize, usize);
    cuMemCreate(*mut u64, usize, *const CUmemAllocationProp, u64);
    cuMemRelease(u64);
    cuMemMap(usize, usize, usize, u64, u64);
    cuMemUnmap(usize, usize);
    cuMemSetAccess(usize, usize, *const CUmemAccessDesc, usize);
    cuStreamCreate(*mut Handle, u32);
    cuStreamQuery(Handle);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, u32);
    cuStreamWriteValue32_v2(Handle, *mut u32, u32, u32);
    cuEventCreate(*mut Handle, u32);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
    cuModuleLoadData(*mut Handle, *const u8);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut usize, *mut usize, Handle, *const c_char);
    cuFuncGetAttribute(*mut u32, CUfunction_attribute, Handle);
    cuFuncSetAttribute(Handle, CUfunction_attribute, u32);
    cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const u8, usize);
    cuGraphCreate(*mut Handle, u32);
    cuGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const CUDA_KERNEL_NODE_PARAMS_st);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphExecKernelNodeSetParams(Handle, Handle, *const CUDA_KERNEL_NODE_PARAMS_st);
    cuGraphDestroy(Handle);
    cuGraphLaunch(Handle, Handle);
    cuGraphExecDestroy(Handle);
}

static API: OnceLock<Api> = OnceLock::new();

/// Loads NVIDIA's driver. The error names the library or function that is missing.
pub fn load() -> Result<(), String> {
    // SAFETY: NVIDIA's library needs nothing of whoever loads it, and `Api` follows `cuda.h`.
    let api = unsafe { Api::open(DRIVER_LIBRARY.as_ref()) }?;
    API.get_or_init(|| api);
    Ok(())
}

pub fn get() -> &'static Api {
    API.get().expect("`load` has succeeded")
}

/// A call of the CUDA driver API that returned an error.
#[derive(Clone, Copy)]
pub struct Failed {
    pub function: &'static str,
    pub status: Status,
}

impl From<Failed> for String {
    fn from(Failed { function, status }: Failed) -> Self {
        let mut text = null();
        // SAFETY: the call gives null, or a C string that lives as long as the library.
        let text = unsafe {
            (get().cuGetErrorString)(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        };
        let text = text.unwrap_or("an unknown error".into());
        format!("{function} gave CUDA error {status}: {text}")
    }
}

impl From<Failed> for DeviceError {
    fn from(failed: Failed) -> Self {
        if failed.status == CUresult::CUDA_ERROR_ASSERT as Status {
            // CUDA has printed the failed assertion. In SYCL, that ends the program.
            std::process::abort();
        }
        Self {
            is_bad_access: BAD_ACCESSES.contains(&failed.status),
            text: failed.into(),
        }
    }
}

/// Calls a CUDA function, and turns its status into a `Result<(), Failed>`.
macro_rules! cu {
    ($name:ident($($argument:expr),* $(,)?)) => {
        match ($crate::backend::cuda::api::get().$name)($($argument),*) {
            0 => Ok(()),
            status => Err($crate::backend::cuda::api::Failed {
                function: stringify!($name),
                status,
            }),
        }
    };
}

/// Like [`cu`], for a function whose first parameter is an output. The caller leaves that argument
/// out, and gets its value as the result.
macro_rules! cu_get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut value = Default::default();
        $crate::backend::cuda::api::cu!($name(&mut value, $($argument),*)).map(|()| value)
    }};
}

pub(super) use {cu, cu_get};

/// Interprets the result of `cuStreamQuery` or `cuEventQuery`, for which "not ready" is no error.
pub fn is_ready(outcome: Result<(), Failed>) -> Result<bool, Failed> {
    match outcome {
        Err(failed) if failed.status == CUresult::CUDA_ERROR_NOT_READY as Status => Ok(false),
        _ => outcome.map(|()| true),
    }
}
