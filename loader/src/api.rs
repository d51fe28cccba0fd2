//! Opens the Level Zero loader library, and defines the macros through which it is called.
//!
//! Invariant: no call reaches the loader after its teardown, or in a forked child of a process that
//! has a context.

use std::ffi::c_void;
use std::fmt::Debug;
use std::sync::OnceLock;

use level_zero_sys::*;
use libloading::Library;

use crate::error::{Error, Result, result_name};
use crate::exit;

/// Calls a Level Zero function, logs it, and turns a failure into an [`Error`].
///
/// Returns `Ok(false)` for "not ready". Arguments are evaluated again for the log, so they must
/// have no side effects.
macro_rules! query {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let logs = tracing::level_enabled!(tracing::Level::TRACE);
        let result = match $crate::api::Loader::usable().map(|loader| loader.api.$function) {
            // This arm is separate so that, with the log off, the arguments need not outlive the
            // call.
            Some(Some(function)) if !logs => function($($argument),*),
            found => {
                let result = match found {
                    Some(Some(function)) => function($($argument),*),
                    Some(None) => level_zero_sys::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                    None => level_zero_sys::ZE_RESULT_ERROR_UNINITIALIZED,
                };
                $crate::api::log(stringify!($function), &[$(&{ $argument }),*], result);
                result
            }
        };
        $crate::error::check(stringify!($function), result)
    }};
}

/// Like [`query!`], but "not ready" is an error. It is for the functions that have done nothing
/// when they return that result.
macro_rules! call {
    ($function:ident($($arguments:tt)*)) => {
        $crate::error::require_ready(stringify!($function), query!($function($($arguments)*)))
    };
}

/// Calls a Level Zero function twice, for the count and then for the items, and returns the items.
macro_rules! enumerate {
    ($function:ident($($argument:expr),*), $blank:expr) => {{
        let (mut count, blank) = (0, $blank);
        let no_items = $crate::api::null_like(&blank);
        call!($function($($argument,)* &raw mut count, no_items))?;
        let mut items = vec![blank; count as usize];
        if !items.is_empty() {
            let first = items.as_mut_ptr();
            call!($function($($argument,)* &raw mut count, first))?;
            items.truncate(count as usize);
        }
        items
    }};
}

/// Creates a Level Zero structure that is zero except for its `stype` and the fields given. The
/// safety comments in this crate call a structure "tagged" if its `stype` is set.
macro_rules! tagged {
    ($name:ident, $stype:expr $(, $field:ident: $value:expr)* $(,)?) => {{
        #[allow(clippy::needless_update)]
        let value = $name { stype: $stype, $($field: $value,)* ..Default::default() };
        value
    }};
}

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        /// The entry points of the loader. A call to one that the loader lacks fails with
        /// "unsupported feature".
        #[allow(non_snake_case)]
        pub(crate) struct Api {
            $(pub $name: $type,)*
        }

        impl Api {
            fn resolve(library: &Library) -> Self {
                Self {
                    // SAFETY: each type is the one that the headers declare for that function.
                    $($name: unsafe { library.get::<$type>(stringify!($name).as_bytes()) }
                        .ok()
                        .and_then(|symbol| *symbol),)*
                }
            }
        }
    };
}

type TranslateHandle =
    Option<unsafe extern "C" fn(zel_handle_type_t, *mut c_void, *mut *mut c_void) -> ze_result_t>;

functions! {
    zelCheckIsLoaderInTearDown: exit::TeardownCheck,
    zelLoaderTranslateHandle: TranslateHandle,
    zeInit: ze_pfnInit_t,
    zeInitDrivers: ze_pfnInitDrivers_t,
    zeDriverGet: ze_pfnDriverGet_t,
    zeDriverGetApiVersion: ze_pfnDriverGetApiVersion_t,
    zeDriverGetProperties: ze_pfnDriverGetProperties_t,
    zeDriverGetIpcProperties: ze_pfnDriverGetIpcProperties_t,
    zeDriverGetExtensionProperties: ze_pfnDriverGetExtensionProperties_t,
    zeDriverGetExtensionFunctionAddress: ze_pfnDriverGetExtensionFunctionAddress_t,
    zeDeviceGet: ze_pfnDeviceGet_t,
    zeDeviceGetSubDevices: ze_pfnDeviceGetSubDevices_t,
    zeDeviceGetRootDevice: ze_pfnDeviceGetRootDevice_t,
    zeDeviceGetProperties: ze_pfnDeviceGetProperties_t,
    zeDeviceGetComputeProperties: ze_pfnDeviceGetComputeProperties_t,
    zeDeviceGetModuleProperties: ze_pfnDeviceGetModuleProperties_t,
    zeDeviceGetCommandQueueGroupProperties: ze_pfnDeviceGetCommandQueueGroupProperties_t,
    zeDeviceGetMemoryProperties: ze_pfnDeviceGetMemoryProperties_t,
    zeDeviceGetMemoryAccessProperties: ze_pfnDeviceGetMemoryAccessProperties_t,
    zeDeviceGetCacheProperties: ze_pfnDeviceGetCacheProperties_t,
    zeDeviceGetImageProperties: ze_pfnDeviceGetImageProperties_t,
    zeDeviceGetVectorWidthPropertiesExt: ze_pfnDeviceGetVectorWidthPropertiesExt_t,
    zeDeviceGetP2PProperties: ze_pfnDeviceGetP2PProperties_t,
    zeDeviceCanAccessPeer: ze_pfnDeviceCanAccessPeer_t,
    zeDeviceGetStatus: ze_pfnDeviceGetStatus_t,
    zeDeviceGetGlobalTimestamps: ze_pfnDeviceGetGlobalTimestamps_t,
    zeDevicePciGetPropertiesExt: ze_pfnDevicePciGetPropertiesExt_t,
    zeDeviceGetExternalMemoryProperties: ze_pfnDeviceGetExternalMemoryProperties_t,
    zeDeviceImportExternalSemaphoreExt: ze_pfnDeviceImportExternalSemaphoreExt_t,
    zeDeviceReleaseExternalSemaphoreExt: ze_pfnDeviceReleaseExternalSemaphoreExt_t,
    zeContextCreate: ze_pfnContextCreate_t,
    zeContextDestroy: ze_pfnContextDestroy_t,
    zeContextMakeMemoryResident: ze_pfnContextMakeMemoryResident_t,
    zeContextMakeImageResident: ze_pfnContextMakeImageResident_t,
    zeContextEvictMemory: ze_pfnContextEvictMemory_t,
    zeCommandQueueCreate: ze_pfnCommandQueueCreate_t,
    zeCommandQueueDestroy: ze_pfnCommandQueueDestroy_t,
    zeCommandQueueExecuteCommandLists: ze_pfnCommandQueueExecuteCommandLists_t,
    zeCommandQueueSynchronize: ze_pfnCommandQueueSynchronize_t,
    zeFenceCreate: ze_pfnFenceCreate_t,
    zeFenceDestroy: ze_pfnFenceDestroy_t,
    zeFenceQueryStatus: ze_pfnFenceQueryStatus_t,
    zeFenceReset: ze_pfnFenceReset_t,
    zeFenceHostSynchronize: ze_pfnFenceHostSynchronize_t,
    zeCommandListCreate: ze_pfnCommandListCreate_t,
    zeCommandListCreateImmediate: ze_pfnCommandListCreateImmediate_t,
    zeCommandListDestroy: ze_pfnCommandListDestroy_t,
    zeCommandListImmediateAppendCommandListsExp: ze_pfnCommandListImmediateAppendCommandListsExp_t,
    zeCommandListClose: ze_pfnCommandListClose_t,
    zeCommandListReset: ze_pfnCommandListReset_t,
    zeCommandListHostSynchronize: ze_pfnCommandListHostSynchronize_t,
    zeCommandListAppendBarrier: ze_pfnCommandListAppendBarrier_t,
    zeCommandListAppendMemoryCopy: ze_pfnCommandListAppendMemoryCopy_t,
    zeCommandListAppendMemoryCopyRegion: ze_pfnCommandListAppendMemoryCopyRegion_t,
    zeCommandListAppendMemoryFill: ze_pfnCommandListAppendMemoryFill_t,
    zeCommandListAppendWriteGlobalTimestamp: ze_pfnCommandListAppendWriteGlobalTimestamp_t,
    zeCommandListAppendMemoryPrefetch: ze_pfnCommandListAppendMemoryPrefetch_t,
    zeCommandListAppendMemAdvise: ze_pfnCommandListAppendMemAdvise_t,
    zeCommandListAppendImageCopyRegion: ze_pfnCommandListAppendImageCopyRegion_t,
    zeCommandListAppendImageCopyToMemory: ze_pfnCommandListAppendImageCopyToMemory_t,
    zeCommandListAppendImageCopyFromMemory: ze_pfnCommandListAppendImageCopyFromMemory_t,
    zeCommandListAppendImageCopyToMemoryExt: ze_pfnCommandListAppendImageCopyToMemoryExt_t,
    zeCommandListAppendImageCopyFromMemoryExt: ze_pfnCommandListAppendImageCopyFromMemoryExt_t,
    zeCommandListAppendLaunchKernel: ze_pfnCommandListAppendLaunchKernel_t,
    zeCommandListAppendLaunchCooperativeKernel: ze_pfnCommandListAppendLaunchCooperativeKernel_t,
    zeCommandListAppendSignalEvent: ze_pfnCommandListAppendSignalEvent_t,
    zeCommandListAppendSignalExternalSemaphoreExt: ze_pfnCommandListAppendSignalExternalSemaphoreExt_t,
    zeCommandListAppendWaitExternalSemaphoreExt: ze_pfnCommandListAppendWaitExternalSemaphoreExt_t,
    zeEventCounterBasedCreate: ze_pfnEventCounterBasedCreate_t,
    zeEventCounterBasedGetIpcHandle: ze_pfnEventCounterBasedGetIpcHandle_t,
    zeEventCounterBasedOpenIpcHandle: ze_pfnEventCounterBasedOpenIpcHandle_t,
    zeEventCounterBasedCloseIpcHandle: ze_pfnEventCounterBasedCloseIpcHandle_t,
    zeEventPoolCreate: ze_pfnEventPoolCreate_t,
    zeEventPoolDestroy: ze_pfnEventPoolDestroy_t,
    zeEventCreate: ze_pfnEventCreate_t,
    zeEventDestroy: ze_pfnEventDestroy_t,
    zeEventHostSignal: ze_pfnEventHostSignal_t,
    zeEventHostReset: ze_pfnEventHostReset_t,
    zeEventQueryStatus: ze_pfnEventQueryStatus_t,
    zeEventHostSynchronize: ze_pfnEventHostSynchronize_t,
    zeEventQueryKernelTimestamp: ze_pfnEventQueryKernelTimestamp_t,
    zeMemAllocHost: ze_pfnMemAllocHost_t,
    zeMemAllocDevice: ze_pfnMemAllocDevice_t,
    zeMemAllocShared: ze_pfnMemAllocShared_t,
    zeMemFree: ze_pfnMemFree_t,
    zeMemGetAllocProperties: ze_pfnMemGetAllocProperties_t,
    zeMemGetAddressRange: ze_pfnMemGetAddressRange_t,
    zeMemGetPitchFor2dImage: ze_pfnMemGetPitchFor2dImage_t,
    zeMemGetIpcHandle: ze_pfnMemGetIpcHandle_t,
    zeMemPutIpcHandle: ze_pfnMemPutIpcHandle_t,
    zeMemOpenIpcHandle: ze_pfnMemOpenIpcHandle_t,
    zeMemCloseIpcHandle: ze_pfnMemCloseIpcHandle_t,
    zePhysicalMemCreate: ze_pfnPhysicalMemCreate_t,
    zePhysicalMemGetProperties: ze_pfnPhysicalMemGetProperties_t,
    zePhysicalMemDestroy: ze_pfnPhysicalMemDestroy_t,
    zeVirtualMemQueryPageSize: ze_pfnVirtualMemQueryPageSize_t,
    zeVirtualMemReserve: ze_pfnVirtualMemReserve_t,
    zeVirtualMemFree: ze_pfnVirtualMemFree_t,
    zeVirtualMemMap: ze_pfnVirtualMemMap_t,
    zeVirtualMemUnmap: ze_pfnVirtualMemUnmap_t,
    zeVirtualMemSetAccessAttribute: ze_pfnVirtualMemSetAccessAttribute_t,
    zeVirtualMemGetAccessAttribute: ze_pfnVirtualMemGetAccessAttribute_t,
    zeImageCreate: ze_pfnImageCreate_t,
    zeImageViewCreateExt: ze_pfnImageViewCreateExt_t,
    zeImageGetDeviceOffsetExp: ze_pfnImageGetDeviceOffsetExp_t,
    zeImageDestroy: ze_pfnImageDestroy_t,
    zeSamplerCreate: ze_pfnSamplerCreate_t,
    zeSamplerDestroy: ze_pfnSamplerDestroy_t,
    zeModuleCreate: ze_pfnModuleCreate_t,
    zeModuleDestroy: ze_pfnModuleDestroy_t,
    zeModuleDynamicLink: ze_pfnModuleDynamicLink_t,
    zeModuleBuildLogGetString: ze_pfnModuleBuildLogGetString_t,
    zeModuleBuildLogDestroy: ze_pfnModuleBuildLogDestroy_t,
    zeModuleGetProperties: ze_pfnModuleGetProperties_t,
    zeModuleGetNativeBinary: ze_pfnModuleGetNativeBinary_t,
    zeModuleGetGlobalPointer: ze_pfnModuleGetGlobalPointer_t,
    zeModuleGetFunctionPointer: ze_pfnModuleGetFunctionPointer_t,
    zeModuleGetKernelNames: ze_pfnModuleGetKernelNames_t,
    zeKernelCreate: ze_pfnKernelCreate_t,
    zeKernelDestroy: ze_pfnKernelDestroy_t,
    zeKernelGetName: ze_pfnKernelGetName_t,
    zeKernelGetProperties: ze_pfnKernelGetProperties_t,
    zeKernelGetSourceAttributes: ze_pfnKernelGetSourceAttributes_t,
    zeKernelSetArgumentValue: ze_pfnKernelSetArgumentValue_t,
    zeKernelSetGroupSize: ze_pfnKernelSetGroupSize_t,
    zeKernelSuggestGroupSize: ze_pfnKernelSuggestGroupSize_t,
    zeKernelSetGlobalOffsetExp: ze_pfnKernelSetGlobalOffsetExp_t,
    zeKernelSetIndirectAccess: ze_pfnKernelSetIndirectAccess_t,
    zeKernelSetCacheConfig: ze_pfnKernelSetCacheConfig_t,
    zeKernelSuggestMaxCooperativeGroupCount: ze_pfnKernelSuggestMaxCooperativeGroupCount_t,
    zesInit: zes_pfnInit_t,
    zesDriverGet: zes_pfnDriverGet_t,
    zesDriverGetDeviceByUuidExp: zes_pfnDriverGetDeviceByUuidExp_t,
    zesDeviceGet: zes_pfnDeviceGet_t,
    zesDeviceGetProperties: zes_pfnDeviceGetProperties_t,
    zesDeviceEnumMemoryModules: zes_pfnDeviceEnumMemoryModules_t,
    zesMemoryGetProperties: zes_pfnMemoryGetProperties_t,
    zesMemoryGetState: zes_pfnMemoryGetState_t,
    zesDeviceEnumFans: zes_pfnDeviceEnumFans_t,
    zesFanGetState: zes_pfnFanGetState_t,
    zesDeviceGetCardPowerDomain: zes_pfnDeviceGetCardPowerDomain_t,
    zesPowerGetProperties: zes_pfnPowerGetProperties_t,
    zesDeviceEnumFrequencyDomains: zes_pfnDeviceEnumFrequencyDomains_t,
    zesFrequencyGetProperties: zes_pfnFrequencyGetProperties_t,
    zesFrequencyGetState: zes_pfnFrequencyGetState_t,
    zeCommandListAppendGraphExt: ze_pfnCommandListAppendGraphExt_t,
    zeCommandListBeginCaptureIntoGraphExt: ze_pfnCommandListBeginCaptureIntoGraphExt_t,
    zeCommandListEndGraphCaptureExt: ze_pfnCommandListEndGraphCaptureExt_t,
    zeGraphCreateExt: ze_pfnGraphCreateExt_t,
    zeGraphInstantiateExt: ze_pfnGraphInstantiateExt_t,
    zeGraphIsEmptyExt: ze_pfnGraphIsEmptyExt_t,
    zeGraphDumpContentsExt: ze_pfnGraphDumpContentsExt_t,
    zeGraphDestroyExt: ze_pfnGraphDestroyExt_t,
    zeExecutableGraphDestroyExt: ze_pfnExecutableGraphDestroyExt_t,
}

/// The official Level Zero loader. Once opened it stays for the life of the process.
pub struct Loader {
    pub(crate) api: Api,
    _library: Library,
}

static LOADER: OnceLock<Loader> = OnceLock::new();

impl Loader {
    /// Opens the file that `ZEPI_ZE_LOADER` names, or else `libze_loader.so.1`.
    pub fn open() -> Result<&'static Self> {
        if let Some(loader) = LOADER.get() {
            return Ok(loader);
        }
        let path = zepi_settings::path("ZEPI_ZE_LOADER").unwrap_or("libze_loader.so.1".into());
        // SAFETY: the loader's initialisers have no preconditions, and it is never closed.
        let library =
            unsafe { Library::new(&path) }.map_err(|error| Error::no_loader(error.to_string()))?;
        let api = Api::resolve(&library);
        if api.zeInit.is_none() {
            return Err(Error::no_loader(format!("{path:?} has no zeInit")));
        }
        Ok(LOADER.get_or_init(|| Self {
            api,
            _library: library,
        }))
    }

    /// Registers `handler` to run when the process exits, before any driver that is loaded now
    /// shuts down.
    pub fn at_exit(&self, handler: extern "C" fn()) {
        // SAFETY: `handler` is in a library that is never unloaded.
        unsafe { libc::atexit(handler) };
    }

    /// Returns the loader, or `None` if it is not open, if it or its drivers have been torn down,
    /// or if this is a forked child of a process that has a context.
    #[inline(always)]
    pub(crate) fn usable() -> Option<&'static Self> {
        LOADER
            .get()
            .filter(|loader| !exit::is_unusable(&loader.api.zelCheckIsLoaderInTearDown))
    }
}

#[cold]
pub(crate) fn log(function: &str, arguments: &[&dyn Debug], result: ze_result_t) {
    let arguments = || {
        arguments
            .iter()
            .map(|value| format!("{value:?}"))
            .collect::<Vec<_>>()
    };
    tracing::trace!(target: "zepi::ze", "{function}({}) -> {}", arguments().join(", "), result_name(result));
}

/// The text in a C array of characters, up to its first zero.
pub(crate) fn text(characters: &[std::ffi::c_char]) -> String {
    let bytes: Vec<u8> = characters
        .iter()
        .map(|&c| c as u8)
        .take_while(|&c| c != 0)
        .collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A null pointer to the type of `_example`.
pub(crate) fn null_like<T>(_example: &T) -> *mut T {
    std::ptr::null_mut()
}

/// Converts a timeout to nanoseconds. To Level Zero, the largest number means no limit.
pub(crate) fn timeout(limit: std::time::Duration) -> u64 {
    u64::try_from(limit.as_nanos()).unwrap_or(u64::MAX)
}
