//! The part of the CUDA driver API that the engine uses, loaded at run time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null;
use std::sync::OnceLock;

use libloading::Library;
use zepi_nvrtc::DRIVER_LIBRARY;

use crate::engine::Mishap;

pub type Status = c_int;
/// A context, stream, event, module or function. Any thread may use one.
pub type Handle = usize;

pub const NOT_READY: Status = 600;
pub const ASSERTION_FAILED: Status = 710;
/// An illegal address, a misaligned one, and one in the wrong address space.
const BAD_ACCESSES: [Status; 3] = [700, 716, 717];

/// For `cuDeviceGetAttribute`.
pub mod device {
    pub const MAX_BLOCK_DIM_Z: u32 = 4;
    pub const CLOCK_KHZ: u32 = 13;
    pub const MULTIPROCESSORS: u32 = 16;
    pub const PCI_BUS: u32 = 33;
    pub const PCI_DEVICE: u32 = 34;
    pub const MEMORY_CLOCK_KHZ: u32 = 36;
    pub const MEMORY_BUS_WIDTH: u32 = 37;
    pub const L2_CACHE_SIZE: u32 = 38;
    pub const PCI_DOMAIN: u32 = 50;
    pub const CAPABILITY_MAJOR: u32 = 75;
    pub const CAPABILITY_MINOR: u32 = 76;
    pub const HOST_NATIVE_ATOMICS: u32 = 86;
    pub const CONCURRENT_MANAGED_ACCESS: u32 = 89;
    pub const MAX_SHARED_MEMORY_OPT_IN: u32 = 97;
    pub const VIRTUAL_MEMORY: u32 = 102;
}

/// For `cuFuncGetAttribute` and `cuFuncSetAttribute`.
pub mod function {
    pub const MAX_THREADS: u32 = 0;
    pub const SHARED_SIZE: u32 = 1;
    pub const LOCAL_SIZE: u32 = 3;
    pub const MAX_DYNAMIC_SHARED_SIZE: u32 = 8;
}

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Default)]
pub struct CopyEnd {
    pub origin: [usize; 2],
    pub memory_type: u32,
    pub host: usize,
    pub address: usize,
    pub array: usize,
    pub pitch: usize,
}

#[repr(C)]
pub struct Copy2D {
    pub from: CopyEnd,
    pub to: CopyEnd,
    pub width: usize,
    pub height: usize,
}

/// `CUmemAllocationProp`.
#[repr(C)]
#[derive(Default)]
pub struct PhysicalProperties {
    pub kind: u32,
    pub handle_types: u32,
    pub location: [u32; 2],
    pub unused: [u64; 2],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct AccessGrant {
    pub location: [u32; 2],
    pub flags: u32,
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Api {
            fn read(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: each has the type that `cuda.h` declares, and the library stays loaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    cuInit(u32);
    cuDriverGetVersion(*mut u32);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut u32);
    cuDeviceGet(*mut u32, u32);
    cuDeviceGetName(*mut u8, c_int, u32);
    cuDeviceGetAttribute(*mut u32, u32, u32);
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
    cuPointerGetAttributes(u32, *const u32, *const *mut c_void, usize);
    cuMemcpyAsync(usize, usize, usize, Handle);
    cuMemcpy2DAsync_v2(*const Copy2D, Handle);
    cuMemsetD8Async(usize, u8, usize, Handle);
    cuMemPrefetchAsync(usize, usize, u32, Handle);
    cuMemGetAllocationGranularity(*mut usize, *const PhysicalProperties, u32);
    cuMemAddressReserve(*mut usize, usize, usize, usize, u64);
    cuMemAddressFree(usize, usize);
    cuMemCreate(*mut u64, usize, *const PhysicalProperties, u64);
    cuMemRelease(u64);
    cuMemMap(usize, usize, usize, u64, u64);
    cuMemUnmap(usize, usize);
    cuMemSetAccess(usize, usize, *const AccessGrant, usize);
    cuStreamCreate(*mut Handle, u32);
    cuStreamQuery(Handle);
    cuStreamSynchronize(Handle);
    cuEventCreate(*mut Handle, u32);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
    cuModuleLoadData(*mut Handle, *const u8);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut usize, *mut usize, Handle, *const c_char);
    cuFuncGetAttribute(*mut u32, u32, Handle);
    cuFuncSetAttribute(Handle, u32, u32);
    cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const u8, usize);
}

static API: OnceLock<Api> = OnceLock::new();

/// The error says what is missing.
pub fn load() -> Result<(), String> {
    // SAFETY: NVIDIA's library has no requirements of whoever loads it.
    let library = unsafe { Library::new(DRIVER_LIBRARY) }.map_err(|error| error.to_string())?;
    let api = Api::read(&ManuallyDrop::new(library)).map_err(|error| error.to_string())?;
    API.get_or_init(|| api);
    Ok(())
}

#[inline]
pub fn get() -> &'static Api {
    API.get().expect("the engine has started")
}

/// A call that failed.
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

impl From<Failed> for Mishap {
    fn from(failed: Failed) -> Self {
        if failed.status == ASSERTION_FAILED {
            // CUDA has printed the assertion, and SYCL has a failed one end the program.
            std::process::abort();
        }
        Self {
            is_bad_access: BAD_ACCESSES.contains(&failed.status),
            text: failed.into(),
        }
    }
}

/// Calls a function, for a `Result<(), Failed>`.
macro_rules! cu {
    ($name:ident($($argument:expr),* $(,)?)) => {
        match ($crate::engine::cuda::api::get().$name)($($argument),*) {
            0 => Ok(()),
            status => Err($crate::engine::cuda::api::Failed { function: stringify!($name), status }),
        }
    };
}

/// As [`cu`], for a function whose first parameter is its one output, which is left out.
macro_rules! cu_get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut value = Default::default();
        $crate::engine::cuda::api::cu!($name(&mut value, $($argument),*)).map(|()| value)
    }};
}

pub(super) use {cu, cu_get};

/// Reads the result of a query, to which "not ready" is an answer.
pub fn is_ready(outcome: Result<(), Failed>) -> Result<bool, Failed> {
    match outcome {
        Err(failed) if failed.status == NOT_READY => Ok(false),
        _ => outcome.map(|()| true),
    }
}
