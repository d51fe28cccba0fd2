//! The loader's functions and the driver's controls.

use std::env;
use std::ffi::{CStr, c_char, c_void};
use std::path::PathBuf;
use std::ptr::from_mut;
use std::sync::LazyLock;

use level_zero_sys::*;
use libloading::Library;

fn path_in(name: &str) -> PathBuf {
    env::var_os(name)
        .unwrap_or_else(|| panic!("{name} is unset; run `cargo xtask test`"))
        .into()
}

pub fn driver_path() -> PathBuf {
    path_in("ZEPI_TEST_LIBS").join("libze_zepi.so")
}

/// Declares a table of a library's functions, which is loaded on first use.
macro_rules! library {
    ($table:ident: $kind:ident = $path:expr; $($name:ident: $signature:ty,)*) => {
        #[allow(non_snake_case)]
        pub struct $kind {
            $(pub $name: $signature,)*
        }

        // SAFETY: each function has the type given for it, and the library is never closed.
        pub static $table: LazyLock<$kind> = LazyLock::new(|| unsafe {
            let library = Box::leak(Box::new(Library::new($path).unwrap()));
            $kind { $($name: *library.get(stringify!($name).as_bytes()).unwrap(),)* }
        });
    };
}

library! {
    LOADER: Loader = path_in("ZEPI_ZE_LOADER");
    zeCommandListAppendBarrier: ze_pfnCommandListAppendBarrier_t,
    zeCommandListAppendEventReset: ze_pfnCommandListAppendEventReset_t,
    zeCommandListAppendImageCopy: ze_pfnCommandListAppendImageCopy_t,
    zeCommandListAppendImageCopyFromMemory: ze_pfnCommandListAppendImageCopyFromMemory_t,
    zeCommandListAppendImageCopyToMemory: ze_pfnCommandListAppendImageCopyToMemory_t,
    zeCommandListAppendLaunchCooperativeKernel: ze_pfnCommandListAppendLaunchCooperativeKernel_t,
    zeCommandListAppendLaunchKernel: ze_pfnCommandListAppendLaunchKernel_t,
    zeCommandListAppendLaunchKernelWithArguments:
        ze_pfnCommandListAppendLaunchKernelWithArguments_t,
    zeCommandListAppendLaunchKernelWithParameters:
        ze_pfnCommandListAppendLaunchKernelWithParameters_t,
    zeCommandListAppendMemoryCopy: ze_pfnCommandListAppendMemoryCopy_t,
    zeCommandListAppendMemoryCopyRegion: ze_pfnCommandListAppendMemoryCopyRegion_t,
    zeCommandListAppendMemoryFill: ze_pfnCommandListAppendMemoryFill_t,
    zeCommandListAppendMemoryPrefetch: ze_pfnCommandListAppendMemoryPrefetch_t,
    zeCommandListAppendQueryKernelTimestamps: ze_pfnCommandListAppendQueryKernelTimestamps_t,
    zeCommandListAppendSignalEvent: ze_pfnCommandListAppendSignalEvent_t,
    zeCommandListAppendWaitOnEvents: ze_pfnCommandListAppendWaitOnEvents_t,
    zeCommandListAppendWriteGlobalTimestamp: ze_pfnCommandListAppendWriteGlobalTimestamp_t,
    zeCommandListClose: ze_pfnCommandListClose_t,
    zeCommandListCreate: ze_pfnCommandListCreate_t,
    zeCommandListCreateImmediate: ze_pfnCommandListCreateImmediate_t,
    zeCommandListDestroy: ze_pfnCommandListDestroy_t,
    zeCommandListHostSynchronize: ze_pfnCommandListHostSynchronize_t,
    zeCommandListImmediateAppendCommandListsExp: ze_pfnCommandListImmediateAppendCommandListsExp_t,
    zeCommandListReset: ze_pfnCommandListReset_t,
    zeCommandQueueCreate: ze_pfnCommandQueueCreate_t,
    zeCommandQueueDestroy: ze_pfnCommandQueueDestroy_t,
    zeCommandQueueExecuteCommandLists: ze_pfnCommandQueueExecuteCommandLists_t,
    zeCommandQueueSynchronize: ze_pfnCommandQueueSynchronize_t,
    zeContextCreate: ze_pfnContextCreate_t,
    zeContextDestroy: ze_pfnContextDestroy_t,
    zeContextEvictMemory: ze_pfnContextEvictMemory_t,
    zeContextMakeMemoryResident: ze_pfnContextMakeMemoryResident_t,
    zeDeviceCanAccessPeer: ze_pfnDeviceCanAccessPeer_t,
    zeDeviceGet: ze_pfnDeviceGet_t,
    zeDeviceGetCommandQueueGroupProperties: ze_pfnDeviceGetCommandQueueGroupProperties_t,
    zeDeviceGetComputeProperties: ze_pfnDeviceGetComputeProperties_t,
    zeDeviceGetGlobalTimestamps: ze_pfnDeviceGetGlobalTimestamps_t,
    zeDeviceGetImageProperties: ze_pfnDeviceGetImageProperties_t,
    zeDeviceGetMemoryAccessProperties: ze_pfnDeviceGetMemoryAccessProperties_t,
    zeDeviceGetModuleProperties: ze_pfnDeviceGetModuleProperties_t,
    zeDeviceGetProperties: ze_pfnDeviceGetProperties_t,
    zeDeviceGetRootDevice: ze_pfnDeviceGetRootDevice_t,
    zeDeviceGetSubDevices: ze_pfnDeviceGetSubDevices_t,
    zeDeviceSynchronize: ze_pfnDeviceSynchronize_t,
    zeDriverGet: ze_pfnDriverGet_t,
    zeDriverGetApiVersion: ze_pfnDriverGetApiVersion_t,
    zeDriverGetExtensionFunctionAddress: ze_pfnDriverGetExtensionFunctionAddress_t,
    zeDriverGetExtensionProperties: ze_pfnDriverGetExtensionProperties_t,
    zeDriverGetIpcProperties: ze_pfnDriverGetIpcProperties_t,
    zeDriverGetProperties: ze_pfnDriverGetProperties_t,
    zeEventCreate: ze_pfnEventCreate_t,
    zeEventDestroy: ze_pfnEventDestroy_t,
    zeEventHostReset: ze_pfnEventHostReset_t,
    zeEventHostSignal: ze_pfnEventHostSignal_t,
    zeEventHostSynchronize: ze_pfnEventHostSynchronize_t,
    zeEventPoolCreate: ze_pfnEventPoolCreate_t,
    zeEventPoolDestroy: ze_pfnEventPoolDestroy_t,
    zeEventQueryKernelTimestamp: ze_pfnEventQueryKernelTimestamp_t,
    zeEventQueryStatus: ze_pfnEventQueryStatus_t,
    zeFenceCreate: ze_pfnFenceCreate_t,
    zeFenceDestroy: ze_pfnFenceDestroy_t,
    zeFenceHostSynchronize: ze_pfnFenceHostSynchronize_t,
    zeFenceQueryStatus: ze_pfnFenceQueryStatus_t,
    zeFenceReset: ze_pfnFenceReset_t,
    zeImageCreate: ze_pfnImageCreate_t,
    zeImageDestroy: ze_pfnImageDestroy_t,
    zeInit: ze_pfnInit_t,
    zeKernelCreate: ze_pfnKernelCreate_t,
    zeKernelDestroy: ze_pfnKernelDestroy_t,
    zeKernelGetProperties: ze_pfnKernelGetProperties_t,
    zeKernelGetSourceAttributes: ze_pfnKernelGetSourceAttributes_t,
    zeKernelSetArgumentValue: ze_pfnKernelSetArgumentValue_t,
    zeKernelSetGlobalOffsetExp: ze_pfnKernelSetGlobalOffsetExp_t,
    zeKernelSetGroupSize: ze_pfnKernelSetGroupSize_t,
    zeKernelSetIndirectAccess: ze_pfnKernelSetIndirectAccess_t,
    zeKernelSuggestGroupSize: ze_pfnKernelSuggestGroupSize_t,
    zeKernelSuggestMaxCooperativeGroupCount: ze_pfnKernelSuggestMaxCooperativeGroupCount_t,
    zeMemAllocDevice: ze_pfnMemAllocDevice_t,
    zeMemAllocHost: ze_pfnMemAllocHost_t,
    zeMemAllocShared: ze_pfnMemAllocShared_t,
    zeMemCloseIpcHandle: ze_pfnMemCloseIpcHandle_t,
    zeMemFree: ze_pfnMemFree_t,
    zeMemFreeExt: ze_pfnMemFreeExt_t,
    zeMemGetAddressRange: ze_pfnMemGetAddressRange_t,
    zeMemGetAllocProperties: ze_pfnMemGetAllocProperties_t,
    zeMemGetIpcHandle: ze_pfnMemGetIpcHandle_t,
    zeMemOpenIpcHandle: ze_pfnMemOpenIpcHandle_t,
    zeMemPutIpcHandle: ze_pfnMemPutIpcHandle_t,
    zeModuleBuildLogDestroy: ze_pfnModuleBuildLogDestroy_t,
    zeModuleBuildLogGetString: ze_pfnModuleBuildLogGetString_t,
    zeModuleCreate: ze_pfnModuleCreate_t,
    zeModuleDestroy: ze_pfnModuleDestroy_t,
    zeModuleDynamicLink: ze_pfnModuleDynamicLink_t,
    zeModuleGetFunctionPointer: ze_pfnModuleGetFunctionPointer_t,
    zeModuleGetGlobalPointer: ze_pfnModuleGetGlobalPointer_t,
    zeModuleGetNativeBinary: ze_pfnModuleGetNativeBinary_t,
    zeModuleGetProperties: ze_pfnModuleGetProperties_t,
    zePhysicalMemCreate: ze_pfnPhysicalMemCreate_t,
    zePhysicalMemDestroy: ze_pfnPhysicalMemDestroy_t,
    zeSamplerCreate: ze_pfnSamplerCreate_t,
    zeSamplerDestroy: ze_pfnSamplerDestroy_t,
    zeVirtualMemFree: ze_pfnVirtualMemFree_t,
    zeVirtualMemGetAccessAttribute: ze_pfnVirtualMemGetAccessAttribute_t,
    zeVirtualMemMap: ze_pfnVirtualMemMap_t,
    zeVirtualMemQueryPageSize: ze_pfnVirtualMemQueryPageSize_t,
    zeVirtualMemReserve: ze_pfnVirtualMemReserve_t,
    zeVirtualMemSetAccessAttribute: ze_pfnVirtualMemSetAccessAttribute_t,
    zeVirtualMemUnmap: ze_pfnVirtualMemUnmap_t,
    zesDeviceEnumMemoryModules: zes_pfnDeviceEnumMemoryModules_t,
    zesDeviceGet: zes_pfnDeviceGet_t,
    zesDeviceGetProperties: zes_pfnDeviceGetProperties_t,
    zesDriverGet: zes_pfnDriverGet_t,
    zesDriverGetDeviceByUuidExp: zes_pfnDriverGetDeviceByUuidExp_t,
    zesInit: zes_pfnInit_t,
    zesMemoryGetState: zes_pfnMemoryGetState_t,
}

library! {
    CONTROLS: Controls = driver_path();
    zepiControlPause: extern "C" fn(),
    zepiControlResume: extern "C" fn(),
    zepiControlLoseDevice: extern "C" fn(),
    zepiControlRecord: extern "C" fn(bool),
    zepiControlTakeCalls: extern "C" fn(EachCall, *mut c_void),
    zepiControlTakeFindings: extern "C" fn(EachFinding, *mut c_void),
    zepiControlLive: extern "C" fn(*const c_char) -> u64,
    zepiControlLimitMemory: extern "C" fn(u64),
    zepiControlFail: extern "C" fn(*const c_char, u64, u32),
}

type EachCall = unsafe extern "C" fn(*mut c_void, *const c_char, u64, u32);
type EachFinding = unsafe extern "C" fn(*mut c_void, *const c_char);

/// Calls a Level Zero function, and gives its result.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: tests pass pointers that are null, or live for as long as the driver needs them.
        unsafe { $crate::ze::LOADER.$name.unwrap()($($argument),*) }
    };
}

/// Calls a function that must succeed.
macro_rules! ok {
    ($name:ident $arguments:tt) => {
        assert_eq!($crate::ze::call!($name $arguments), ZE_RESULT_SUCCESS, stringify!($name))
    };
}

/// Calls a function that must succeed, and gives what it stores through its last argument.
macro_rules! make {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::ze::try_make!($name($($argument),*)).expect(stringify!($name))
    };
}

/// Like [`make`], for a call that may fail.
macro_rules! try_make {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::ze::output(|out| $crate::ze::call!($name($($argument,)* out)))
    };
}

/// Calls a function whose last two arguments are a count and an array, and returns all the items.
macro_rules! all {
    ($name:ident($($argument:expr),*)) => {{
        let mut count = 0;
        ok!($name($($argument,)* &mut count, std::ptr::null_mut()));
        let mut items = vec![Default::default(); count as usize];
        ok!($name($($argument,)* &mut count, items.as_mut_ptr()));
        items
    }};
}

/// Calls a function whose last three arguments are a signal event and a wait list. Both are
/// optional here.
macro_rules! try_append {
    ($name:ident $arguments:tt) => {
        $crate::ze::try_append!($name $arguments, std::ptr::null_mut(), [])
    };
    ($name:ident($($argument:expr),*), $signal:expr, $waits:expr) => {{
        let waits: &[ze_event_handle_t] = &$waits;
        let (count, waits) = (waits.len() as u32, waits.as_ptr().cast_mut());
        $crate::ze::call!($name($($argument,)* $signal, count, waits))
    }};
}

/// Like [`try_append`], for a call that must succeed.
macro_rules! append {
    ($($call:tt)+) => {
        assert_eq!($crate::ze::try_append!($($call)+), ZE_RESULT_SUCCESS)
    };
}

pub(crate) use {all, append, call, make, ok, try_append, try_make};

pub fn output<T: Default>(call: impl FnOnce(*mut T) -> ze_result_t) -> Result<T, ze_result_t> {
    let mut value = T::default();
    match call(&mut value) {
        ZE_RESULT_SUCCESS => Ok(value),
        error => Err(error),
    }
}

pub fn pause() {
    (CONTROLS.zepiControlPause)();
}

pub fn resume() {
    (CONTROLS.zepiControlResume)();
}

pub fn lose_device() {
    (CONTROLS.zepiControlLoseDevice)();
}

pub fn record(on: bool) {
    (CONTROLS.zepiControlRecord)(on);
}

pub fn live(kind: &CStr) -> u64 {
    (CONTROLS.zepiControlLive)(kind.as_ptr())
}

pub fn fail(function: &CStr, nth: u64, result: ze_result_t) {
    (CONTROLS.zepiControlFail)(function.as_ptr(), nth, result.0);
}

pub fn limit_memory(bytes: u64) {
    (CONTROLS.zepiControlLimitMemory)(bytes);
}

pub type Call = (String, u64, ze_result_t);

pub fn calls() -> Vec<Call> {
    unsafe extern "C" fn each(calls: *mut c_void, name: *const c_char, handle: u64, result: u32) {
        // SAFETY: the driver passes back the vector below, and a C string.
        let (calls, name) = unsafe { (&mut *calls.cast::<Vec<Call>>(), CStr::from_ptr(name)) };
        let name = name.to_string_lossy().into();
        calls.push((name, handle, ze_result_t(result)));
    }
    let mut calls = Vec::<Call>::new();
    (CONTROLS.zepiControlTakeCalls)(each, from_mut(&mut calls).cast());
    calls
}

pub fn findings() -> Vec<String> {
    unsafe extern "C" fn each(findings: *mut c_void, text: *const c_char) {
        // SAFETY: the driver passes back the vector below, and a C string.
        let (findings, text) =
            unsafe { (&mut *findings.cast::<Vec<String>>(), CStr::from_ptr(text)) };
        findings.push(text.to_string_lossy().into_owned());
    }
    let mut findings = Vec::<String>::new();
    (CONTROLS.zepiControlTakeFindings)(each, from_mut(&mut findings).cast());
    findings
}
