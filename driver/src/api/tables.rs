//! The dispatch tables that the loader asks for: the list of all that this driver implements.
//!
//! The loader answers `ZE_RESULT_ERROR_UNSUPPORTED_FEATURE` for a slot that is left empty.

use level_zero_sys::*;

use super::shim::shim;
use super::{
    append, device, driver, event, image, ipc, kernel, launch, list, memory, module, sysman,
    virtual_memory,
};

/// Exports one getter for each table.
///
/// `since` is the minor version that added a slot; an older loader's table ends before it.
/// `journal` is the argument that the journal shows, if not the first.
macro_rules! tables {
    ($($getter:ident($table:ty) {
        $($slot:ident: $name:ident = $body:path
            $(, since $minor:literal)? $(, journal $position:literal)?;)*
    })*) => {
        /// Whether the driver has an entry point with this C name.
        pub fn has_function(name: &str) -> bool {
            [$($(stringify!($name),)*)*].contains(&name) || driver::INTEL_FUNCTIONS.contains(&name)
        }
    $(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(version: ze_api_version_t, table: *mut $table) -> ze_result_t {
            if table.is_null() {
                return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
            }
            if version.0 >> 16 != 1 {
                return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
            }
            $(if true $(&& version.0 & 0xFFFF >= $minor)? {
                let shim = shim!($name, $body $(, journal $position)?);
                // SAFETY: the loader's table has every slot of the version that it states.
                unsafe { (*table).$slot = shim };
            })*
            ZE_RESULT_SUCCESS
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable(ze_global_dditable_t) {
        pfnInit: zeInit = driver::init;
        pfnInitDrivers: zeInitDrivers = driver::init_drivers, since 10;
    }
    zeGetDriverProcAddrTable(ze_driver_dditable_t) {
        pfnGet: zeDriverGet = driver::get;
        pfnGetApiVersion: zeDriverGetApiVersion = driver::api_version;
        pfnGetProperties: zeDriverGetProperties = driver::properties;
        pfnGetIpcProperties: zeDriverGetIpcProperties = ipc::properties;
        pfnGetExtensionProperties: zeDriverGetExtensionProperties = driver::extensions;
        pfnGetExtensionFunctionAddress:
            zeDriverGetExtensionFunctionAddress = driver::extension_function, since 1;
        pfnGetLastErrorDescription: zeDriverGetLastErrorDescription = driver::last_error, since 6;
    }
    zeGetDeviceProcAddrTable(ze_device_dditable_t) {
        pfnGet: zeDeviceGet = device::get;
        pfnGetSubDevices: zeDeviceGetSubDevices = device::sub_devices;
        pfnGetProperties: zeDeviceGetProperties = device::properties;
        pfnGetComputeProperties: zeDeviceGetComputeProperties = device::compute_properties;
        pfnGetModuleProperties: zeDeviceGetModuleProperties = device::module_properties;
        pfnGetCommandQueueGroupProperties:
            zeDeviceGetCommandQueueGroupProperties = device::queue_groups;
        pfnGetMemoryProperties: zeDeviceGetMemoryProperties = device::memory_properties;
        pfnGetMemoryAccessProperties: zeDeviceGetMemoryAccessProperties = device::access_properties;
        pfnGetCacheProperties: zeDeviceGetCacheProperties = device::cache_properties;
        pfnGetImageProperties: zeDeviceGetImageProperties = device::image_properties;
        pfnGetExternalMemoryProperties:
            zeDeviceGetExternalMemoryProperties = device::external_memory_properties;
        pfnGetP2PProperties: zeDeviceGetP2PProperties = device::peer_properties;
        pfnCanAccessPeer: zeDeviceCanAccessPeer = device::can_access_peer;
        pfnGetStatus: zeDeviceGetStatus = device::status;
        pfnGetGlobalTimestamps: zeDeviceGetGlobalTimestamps = device::global_timestamps, since 1;
        pfnPciGetPropertiesExt: zeDevicePciGetPropertiesExt = device::pci_properties, since 3;
        pfnGetRootDevice: zeDeviceGetRootDevice = device::root, since 7;
        pfnGetVectorWidthPropertiesExt:
            zeDeviceGetVectorWidthPropertiesExt = device::vector_widths, since 13;
        pfnSynchronize: zeDeviceSynchronize = device::synchronize, since 14;
    }
    zeGetContextProcAddrTable(ze_context_dditable_t) {
        pfnCreate: zeContextCreate = driver::create_context;
        pfnDestroy: zeContextDestroy = driver::destroy_context;
        pfnGetStatus: zeContextGetStatus = driver::context_status;
        pfnMakeMemoryResident: zeContextMakeMemoryResident = memory::make_resident;
        pfnEvictMemory: zeContextEvictMemory = memory::evict;
        pfnMakeImageResident: zeContextMakeImageResident = image::change_residency;
        pfnEvictImage: zeContextEvictImage = image::change_residency;
        pfnCreateEx: zeContextCreateEx = driver::create_context_for, since 1;
    }
    zeGetCommandQueueProcAddrTable(ze_command_queue_dditable_t) {
        pfnCreate: zeCommandQueueCreate = list::create_queue;
        pfnDestroy: zeCommandQueueDestroy = list::destroy_queue;
        pfnExecuteCommandLists: zeCommandQueueExecuteCommandLists = list::execute;
        pfnSynchronize: zeCommandQueueSynchronize = list::synchronize_queue;
        pfnGetOrdinal: zeCommandQueueGetOrdinal = list::queue_ordinal, since 9;
        pfnGetIndex: zeCommandQueueGetIndex = list::queue_index, since 9;
    }
    zeGetCommandListProcAddrTable(ze_command_list_dditable_t) {
        pfnCreate: zeCommandListCreate = list::create;
        pfnCreateImmediate: zeCommandListCreateImmediate = list::create_immediate;
        pfnDestroy: zeCommandListDestroy = list::destroy;
        pfnClose: zeCommandListClose = list::close;
        pfnReset: zeCommandListReset = list::reset;
        pfnAppendWriteGlobalTimestamp:
            zeCommandListAppendWriteGlobalTimestamp = append::write_clock;
        pfnAppendBarrier: zeCommandListAppendBarrier = append::barrier;
        pfnAppendMemoryRangesBarrier:
            zeCommandListAppendMemoryRangesBarrier = append::ranges_barrier;
        pfnAppendMemoryCopy: zeCommandListAppendMemoryCopy = append::copy;
        pfnAppendMemoryFill: zeCommandListAppendMemoryFill = append::fill;
        pfnAppendMemoryCopyRegion: zeCommandListAppendMemoryCopyRegion = append::copy_region;
        pfnAppendImageCopy: zeCommandListAppendImageCopy = image::copy;
        pfnAppendImageCopyRegion: zeCommandListAppendImageCopyRegion = image::copy_region;
        pfnAppendImageCopyToMemory: zeCommandListAppendImageCopyToMemory = image::read;
        pfnAppendImageCopyFromMemory: zeCommandListAppendImageCopyFromMemory = image::write;
        pfnAppendMemoryPrefetch: zeCommandListAppendMemoryPrefetch = append::prefetch;
        pfnAppendMemAdvise: zeCommandListAppendMemAdvise = append::advise;
        pfnAppendSignalEvent: zeCommandListAppendSignalEvent = append::signal_event;
        pfnAppendWaitOnEvents: zeCommandListAppendWaitOnEvents = append::wait_on_events;
        pfnAppendEventReset: zeCommandListAppendEventReset = append::reset_event;
        pfnAppendQueryKernelTimestamps:
            zeCommandListAppendQueryKernelTimestamps = append::write_timestamps;
        pfnAppendLaunchKernel: zeCommandListAppendLaunchKernel = launch::launch;
        pfnAppendLaunchCooperativeKernel:
            zeCommandListAppendLaunchCooperativeKernel = launch::cooperative;
        pfnAppendImageCopyToMemoryExt:
            zeCommandListAppendImageCopyToMemoryExt = image::read_pitched, since 3;
        pfnAppendImageCopyFromMemoryExt:
            zeCommandListAppendImageCopyFromMemoryExt = image::write_pitched, since 3;
        pfnHostSynchronize: zeCommandListHostSynchronize = list::synchronize, since 6;
        pfnGetDeviceHandle: zeCommandListGetDeviceHandle = list::device, since 9;
        pfnGetContextHandle: zeCommandListGetContextHandle = list::context, since 9;
        pfnGetOrdinal: zeCommandListGetOrdinal = list::ordinal, since 9;
        pfnImmediateGetIndex: zeCommandListImmediateGetIndex = list::index, since 9;
        pfnIsImmediate: zeCommandListIsImmediate = list::is_immediate, since 9;
        pfnAppendLaunchKernelWithParameters:
            zeCommandListAppendLaunchKernelWithParameters = launch::with_parameters, since 14;
        pfnAppendLaunchKernelWithArguments:
            zeCommandListAppendLaunchKernelWithArguments = launch::with_arguments, since 14;
    }
    zeGetCommandListExpProcAddrTable(ze_command_list_exp_dditable_t) {
        pfnImmediateAppendCommandListsExp:
            zeCommandListImmediateAppendCommandListsExp = list::append_lists, since 9;
    }
    zeGetFenceProcAddrTable(ze_fence_dditable_t) {
        pfnCreate: zeFenceCreate = event::create_fence;
        pfnDestroy: zeFenceDestroy = event::destroy;
        pfnHostSynchronize: zeFenceHostSynchronize = event::synchronize;
        pfnQueryStatus: zeFenceQueryStatus = event::query;
        pfnReset: zeFenceReset = event::reset;
    }
    zeGetEventPoolProcAddrTable(ze_event_pool_dditable_t) {
        pfnCreate: zeEventPoolCreate = event::create_pool;
        pfnDestroy: zeEventPoolDestroy = event::destroy_pool;
        pfnGetContextHandle: zeEventPoolGetContextHandle = event::pool_context, since 9;
        pfnGetFlags: zeEventPoolGetFlags = event::pool_flags, since 9;
    }
    zeGetEventProcAddrTable(ze_event_dditable_t) {
        pfnCreate: zeEventCreate = event::create;
        pfnDestroy: zeEventDestroy = event::destroy;
        pfnHostSignal: zeEventHostSignal = event::signal;
        pfnHostSynchronize: zeEventHostSynchronize = event::synchronize;
        pfnQueryStatus: zeEventQueryStatus = event::query;
        pfnHostReset: zeEventHostReset = event::reset;
        pfnQueryKernelTimestamp: zeEventQueryKernelTimestamp = event::timestamps;
        pfnGetEventPool: zeEventGetEventPool = event::pool, since 9;
        pfnGetSignalScope: zeEventGetSignalScope = event::signal_scope, since 9;
        pfnGetWaitScope: zeEventGetWaitScope = event::wait_scope, since 9;
    }
    zeGetImageProcAddrTable(ze_image_dditable_t) {
        pfnGetProperties: zeImageGetProperties = image::properties;
        pfnCreate: zeImageCreate = image::create;
        pfnDestroy: zeImageDestroy = image::destroy;
    }
    zeGetSamplerProcAddrTable(ze_sampler_dditable_t) {
        pfnCreate: zeSamplerCreate = image::create_sampler;
        pfnDestroy: zeSamplerDestroy = image::destroy_sampler;
    }
    zeGetMemProcAddrTable(ze_mem_dditable_t) {
        pfnAllocShared: zeMemAllocShared = memory::allocate_shared;
        pfnAllocDevice: zeMemAllocDevice = memory::allocate_device;
        pfnAllocHost: zeMemAllocHost = memory::allocate_host;
        pfnFree: zeMemFree = memory::free, journal 1;
        pfnGetAllocProperties: zeMemGetAllocProperties = memory::properties;
        pfnGetAddressRange: zeMemGetAddressRange = memory::address_range;
        pfnFreeExt: zeMemFreeExt = memory::free_with_policy, since 3, journal 2;
        pfnGetIpcHandle: zeMemGetIpcHandle = ipc::get, journal 1;
        pfnOpenIpcHandle: zeMemOpenIpcHandle = ipc::open;
        pfnCloseIpcHandle: zeMemCloseIpcHandle = ipc::close, journal 1;
        pfnPutIpcHandle: zeMemPutIpcHandle = ipc::put, since 6;
    }
    zeGetModuleProcAddrTable(ze_module_dditable_t) {
        pfnCreate: zeModuleCreate = module::create;
        pfnDestroy: zeModuleDestroy = module::destroy;
        pfnDynamicLink: zeModuleDynamicLink = module::link;
        pfnGetNativeBinary: zeModuleGetNativeBinary = module::native_binary;
        pfnGetGlobalPointer: zeModuleGetGlobalPointer = module::global_pointer;
        pfnGetKernelNames: zeModuleGetKernelNames = module::kernel_names;
        pfnGetProperties: zeModuleGetProperties = module::properties;
        pfnGetFunctionPointer: zeModuleGetFunctionPointer = module::function_pointer;
    }
    zeGetModuleBuildLogProcAddrTable(ze_module_build_log_dditable_t) {
        pfnDestroy: zeModuleBuildLogDestroy = module::destroy_log;
        pfnGetString: zeModuleBuildLogGetString = module::log_text;
    }
    zeGetKernelProcAddrTable(ze_kernel_dditable_t) {
        pfnCreate: zeKernelCreate = kernel::create;
        pfnDestroy: zeKernelDestroy = kernel::destroy;
        pfnSetCacheConfig: zeKernelSetCacheConfig = kernel::set_cache_config;
        pfnSetGroupSize: zeKernelSetGroupSize = kernel::set_group_size;
        pfnSuggestGroupSize: zeKernelSuggestGroupSize = kernel::suggest_group_size;
        pfnSuggestMaxCooperativeGroupCount:
            zeKernelSuggestMaxCooperativeGroupCount = kernel::cooperative_groups;
        pfnSetArgumentValue: zeKernelSetArgumentValue = kernel::set_argument;
        pfnSetIndirectAccess: zeKernelSetIndirectAccess = kernel::set_indirect_access;
        pfnGetIndirectAccess: zeKernelGetIndirectAccess = kernel::indirect_access;
        pfnGetSourceAttributes: zeKernelGetSourceAttributes = kernel::source_attributes;
        pfnGetProperties: zeKernelGetProperties = kernel::properties;
        pfnGetName: zeKernelGetName = kernel::name;
    }
    zeGetKernelExpProcAddrTable(ze_kernel_exp_dditable_t) {
        pfnSetGlobalOffsetExp: zeKernelSetGlobalOffsetExp = kernel::set_global_offset, since 1;
    }
    zeGetPhysicalMemProcAddrTable(ze_physical_mem_dditable_t) {
        pfnCreate: zePhysicalMemCreate = virtual_memory::create_physical;
        pfnDestroy: zePhysicalMemDestroy = virtual_memory::destroy_physical, journal 1;
    }
    zeGetVirtualMemProcAddrTable(ze_virtual_mem_dditable_t) {
        pfnReserve: zeVirtualMemReserve = virtual_memory::reserve;
        pfnFree: zeVirtualMemFree = virtual_memory::free, journal 1;
        pfnQueryPageSize: zeVirtualMemQueryPageSize = virtual_memory::page_size;
        pfnMap: zeVirtualMemMap = virtual_memory::map, journal 1;
        pfnUnmap: zeVirtualMemUnmap = virtual_memory::unmap, journal 1;
        pfnSetAccessAttribute: zeVirtualMemSetAccessAttribute = virtual_memory::set_access;
        pfnGetAccessAttribute: zeVirtualMemGetAccessAttribute = virtual_memory::access;
    }
    zesGetGlobalProcAddrTable(zes_global_dditable_t) {
        pfnInit: zesInit = sysman::init, since 5;
    }
    zesGetDriverProcAddrTable(zes_driver_dditable_t) {
        pfnGet: zesDriverGet = sysman::drivers, since 5;
    }
    zesGetDriverExpProcAddrTable(zes_driver_exp_dditable_t) {
        pfnGetDeviceByUuidExp: zesDriverGetDeviceByUuidExp = sysman::device_by_uuid, since 9;
    }
    zesGetDeviceProcAddrTable(zes_device_dditable_t) {
        pfnGetProperties: zesDeviceGetProperties = sysman::device_properties;
        pfnEnumMemoryModules: zesDeviceEnumMemoryModules = sysman::memory_modules;
        pfnGet: zesDeviceGet = sysman::devices, since 5;
    }
    zesGetMemoryProcAddrTable(zes_memory_dditable_t) {
        pfnGetProperties: zesMemoryGetProperties = sysman::memory_properties;
        pfnGetState: zesMemoryGetState = sysman::memory_state;
    }
}
