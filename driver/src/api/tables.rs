//! The dispatch tables that the loader asks for, which list every entry point of this driver, and
//! the entry points that need that list.
//!
//! The loader returns `ZE_RESULT_ERROR_UNSUPPORTED_FEATURE` for a slot that is left empty.

use std::ffi::{CStr, c_char, c_void};

use level_zero_sys::*;

use super::argument::check_flags;
use super::chain::Desc;
use super::output::{Capacity, Out, OutArray};
use super::shim::shim;
use super::{
    append, device, driver, event, external, graph, image, ipc, kernel, launch, list, memory,
    module, sysman, virtual_memory,
};
use crate::config::Features;
use crate::diagnostic::error::{Error, Result, failure};
use crate::driver::Driver;

/// Exports one getter for each table.
///
/// `since` is the minor version that added a slot; an older loader's table ends before it.
/// `log` is the argument that the call log shows, if not the first.
macro_rules! tables {
    ($($getter:ident($table:ty) {
        $($slot:ident: $name:ident = $body:path
            $(, since $minor:literal)? $(, log $position:literal)?;)*
    })*) => {
        const ENTRY_POINTS: &[&str] = &[$($(stringify!($name),)*)*];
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
                let shim = shim!($name, $body $(, log $position)?);
                // SAFETY: the loader's table has every slot of the version that it states.
                unsafe { (*table).$slot = shim };
            })*
            ZE_RESULT_SUCCESS
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable(ze_global_dditable_t) {
        pfnInit: zeInit = init;
        pfnInitDrivers: zeInitDrivers = init_drivers, since 10;
    }
    zeGetDriverProcAddrTable(ze_driver_dditable_t) {
        pfnGet: zeDriverGet = driver::get;
        pfnGetApiVersion: zeDriverGetApiVersion = driver::api_version;
        pfnGetProperties: zeDriverGetProperties = driver::properties;
        pfnGetIpcProperties: zeDriverGetIpcProperties = ipc::properties;
        pfnGetExtensionProperties: zeDriverGetExtensionProperties = driver::extensions;
        pfnGetExtensionFunctionAddress:
            zeDriverGetExtensionFunctionAddress = extension_function, since 1;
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
            zeDeviceGetExternalMemoryProperties = external::properties;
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
        pfnAppendHostFunction: zeCommandListAppendHostFunction = append::host_function, since 17;
        pfnBeginGraphCaptureExt: zeCommandListBeginGraphCaptureExt = graph::begin, since 17;
        pfnBeginCaptureIntoGraphExt: zeCommandListBeginCaptureIntoGraphExt = graph::begin_into, since 17;
        pfnIsGraphCaptureEnabledExt: zeCommandListIsGraphCaptureEnabledExt = graph::is_capturing, since 17;
        pfnEndGraphCaptureExt: zeCommandListEndGraphCaptureExt = graph::end, since 17;
        pfnGetGraphExt: zeCommandListGetGraphExt = graph::captured_graph, since 17;
        pfnAppendGraphExt: zeCommandListAppendGraphExt = graph::append, since 17;
    }
    zeGetGraphProcAddrTable(ze_graph_dditable_t) {
        pfnCreateExt: zeGraphCreateExt = graph::create, since 17;
        pfnInstantiateExt: zeGraphInstantiateExt = graph::instantiate, since 17;
        pfnIsEmptyExt: zeGraphIsEmptyExt = graph::is_empty, since 17;
        pfnDumpContentsExt: zeGraphDumpContentsExt = graph::dump, since 17;
        pfnDestroyExt: zeGraphDestroyExt = graph::destroy, since 17;
    }
    zeGetExecutableGraphProcAddrTable(ze_executable_graph_dditable_t) {
        pfnDestroyExt: zeExecutableGraphDestroyExt = graph::destroy_executable, since 17;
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
        pfnFree: zeMemFree = memory::free, log 1;
        pfnGetAllocProperties: zeMemGetAllocProperties = memory::properties;
        pfnGetAddressRange: zeMemGetAddressRange = memory::address_range;
        pfnFreeExt: zeMemFreeExt = memory::free_with_policy, since 3, log 2;
        pfnGetIpcHandle: zeMemGetIpcHandle = ipc::get, log 1;
        pfnOpenIpcHandle: zeMemOpenIpcHandle = ipc::open;
        pfnCloseIpcHandle: zeMemCloseIpcHandle = ipc::close, log 1;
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
        pfnDestroy: zePhysicalMemDestroy = virtual_memory::destroy_physical, log 1;
        pfnGetProperties: zePhysicalMemGetProperties = virtual_memory::physical_properties, since 15;
    }
    zeGetVirtualMemProcAddrTable(ze_virtual_mem_dditable_t) {
        pfnReserve: zeVirtualMemReserve = virtual_memory::reserve;
        pfnFree: zeVirtualMemFree = virtual_memory::free, log 1;
        pfnQueryPageSize: zeVirtualMemQueryPageSize = virtual_memory::page_size;
        pfnMap: zeVirtualMemMap = virtual_memory::map, log 1;
        pfnUnmap: zeVirtualMemUnmap = virtual_memory::unmap, log 1;
        pfnSetAccessAttribute: zeVirtualMemSetAccessAttribute = virtual_memory::set_access;
        pfnGetAccessAttribute: zeVirtualMemGetAccessAttribute = virtual_memory::access;
    }
    zesGetGlobalProcAddrTable(zes_global_dditable_t) {
        pfnInit: zesInit = init_sysman, since 5;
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

fn initialise() -> Result<&'static Driver> {
    crate::init::initialise(&[ENTRY_POINTS, &INTEL_FUNCTIONS].concat())
}

fn init(flags: ze_init_flags_t) -> Result {
    check_flags(flags, ZE_INIT_FLAG_GPU_ONLY.0 | ZE_INIT_FLAG_VPU_ONLY.0)?;
    if flags == ZE_INIT_FLAG_VPU_ONLY.0 {
        return Err(Error::plain(ZE_RESULT_ERROR_UNINITIALIZED));
    }
    initialise().map(drop)
}

fn init_drivers(
    count: Capacity<u32>,
    out: OutArray<ze_driver_handle_t>,
    desc: Desc<ze_init_driver_type_desc_t>,
) -> Result {
    if desc.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU.0 == 0 {
        return count.reply(out, []);
    }
    initialise()?;
    driver::get(count, out)
}

fn extension_function(driver: &Driver, name: &CStr, out: Out<*mut c_void>) -> Result {
    /// The address of a shim of the given type, if the name is its own.
    macro_rules! look_up {
        ($($name:ident: $slot:ty = $body:path, if $is_offered:expr;)*) => {
            match name.to_str() {
                $(Ok(stringify!($name)) if $is_offered => {
                    let shim: $slot = shim!($name, $body);
                    shim.map(|function| function as *mut c_void)
                })*
                _ => None,
            }
        };
    }
    let offers = |feature| driver.config.offers(feature);
    let found = look_up! {
        zeIntelGetDriverVersionString:
            VersionString = driver::version_string, if driver.config.profile.is_some();
        zexDriverImportExternalPointer:
            Import = memory::import, if offers(Features::HOST_IMPORT);
        zexDriverReleaseImportedPointer:
            ReleaseImport = memory::release_import, if offers(Features::HOST_IMPORT);
        zexDriverGetHostPointerBaseAddress:
            ImportBase = memory::import_base, if offers(Features::HOST_IMPORT);
        zeCommandListImmediateAppendCommandListsExp:
            ze_pfnCommandListImmediateAppendCommandListsExp_t = list::append_lists,
            if offers(Features::APPEND_LISTS);
        zeCommandListAppendHostFunction:
            ze_pfnCommandListAppendHostFunction_t = append::host_function,
            if offers(Features::HOST_FUNCTIONS);
        zeKernelSetGlobalOffsetExp:
            ze_pfnKernelSetGlobalOffsetExp_t = kernel::set_global_offset,
            if offers(Features::GLOBAL_OFFSET);
    };
    let is_order = name == check::PROGRAM_ORDER_NAME && crate::driver::is_sanitizing();
    let found = found.or(is_order.then_some(&raw const crate::sanitizer::extension::TABLE as _));
    out.write(found.unwrap_or_default())?;
    found.map(drop).ok_or_else(|| {
        failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "there is no function {name:?}"
        )
    })
}

fn init_sysman(flags: zes_init_flags_t) -> Result {
    check_flags(flags, ZES_INIT_FLAG_PLACEHOLDER.0)?;
    initialise()?.config.need(Features::SYSMAN)
}

// Intel's extension functions, which no header of the loader declares.
const INTEL_FUNCTIONS: [&str; 4] = [
    "zeIntelGetDriverVersionString",
    "zexDriverImportExternalPointer",
    "zexDriverReleaseImportedPointer",
    "zexDriverGetHostPointerBaseAddress",
];

type VersionString =
    Option<unsafe extern "C" fn(ze_driver_handle_t, *mut c_char, *mut usize) -> ze_result_t>;

type Import = Option<unsafe extern "C" fn(ze_driver_handle_t, *mut c_void, usize) -> ze_result_t>;

type ReleaseImport = Option<unsafe extern "C" fn(ze_driver_handle_t, *mut c_void) -> ze_result_t>;

type ImportBase =
    Option<unsafe extern "C" fn(ze_driver_handle_t, *mut c_void, *mut *mut c_void) -> ze_result_t>;
