//! Initialisation, the driver's properties and extensions, and contexts.

use std::ffi::{CStr, c_char, c_void};

use level_zero_sys::*;

use super::argument::{Array, Capacity, Count, Desc, Properties, check_flags, write_text};
use super::shim::{self, shim};
use super::{kernel, list, memory};
use crate::config::Feature;
use crate::error::{Error, Result, failure, misuse};
use crate::handle::{Kind, Ref};
use crate::object::context::{CONTEXTS, Context};
use crate::object::driver::{self, Device, Driver};
use crate::{check, object, schedule};

/// It is at version 1.0, and is offered unless its feature is withheld.
type Extension = (&'static CStr, Option<Feature>);

const EXTENSIONS: [Extension; 11] = [
    (ZE_DEVICE_IP_VERSION_EXT_NAME, None),
    (ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME, None),
    (
        ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME,
        Some(Feature::CounterEvents),
    ),
    (ZE_GLOBAL_OFFSET_EXP_NAME, Some(Feature::GlobalOffset)),
    (ZE_IMAGE_COPY_EXT_NAME, Some(Feature::Images)),
    (
        ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME,
        Some(Feature::AppendLists),
    ),
    (ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME, None),
    (ZE_MEMORY_FREE_POLICIES_EXT_NAME, None),
    (ZE_MODULE_PROGRAM_EXP_NAME, Some(Feature::ModuleProgram)),
    (ZE_PCI_PROPERTIES_EXT_NAME, None),
    (
        ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME,
        Some(Feature::RelaxedLimits),
    ),
];
/// Those that Intel's driver does not list.
const WITH_NO_PROFILE: [Extension; 3] = [
    (ZE_LINKONCE_ODR_EXT_NAME, None),
    (
        ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME,
        Some(Feature::RelaxedLimits),
    ),
    (ZE_SUBGROUPS_EXT_NAME, None),
];

const WITH_PROFILE: [Extension; 1] = [(c"ZE_intel_get_driver_version_string", None)];
/// Those that the long-term-support driver lacks.
const WITH_RECENT_PROFILE: [Extension; 5] = [
    (ZE_CACHELINE_SIZE_EXT_NAME, None),
    (ZE_DEVICE_VECTOR_SIZES_EXT_NAME, None),
    (ZE_EU_COUNT_EXT_NAME, None),
    (c"ZEX_driver_import_host_pointer", Some(Feature::HostImport)),
    (
        c"ZEX_intel_experimental_queue_copy_operations_offload_hint",
        None,
    ),
];

/// Intel's `driverVersion` is this plus the build number, whatever the real version is.
const INTEL_VERSION_BASE: u32 = 0x0103_0000;

// Intel's extension functions, which no header of the loader declares.
pub const INTEL_FUNCTIONS: [&str; 4] = [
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

pub fn init(flags: ze_init_flags_t) -> Result {
    check_flags(flags, ZE_INIT_FLAG_GPU_ONLY.0 | ZE_INIT_FLAG_VPU_ONLY.0)?;
    if flags == ZE_INIT_FLAG_VPU_ONLY.0 {
        return Err(Error::plain(ZE_RESULT_ERROR_UNINITIALIZED));
    }
    driver::initialise().map(drop)
}

pub fn init_drivers(
    count: Capacity<u32>,
    out: Array<ze_driver_handle_t>,
    desc: Properties<ze_init_driver_type_desc_t>,
) -> Result {
    if desc.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU.0 == 0 {
        return count.reply(out, &[]);
    }
    driver::initialise()?;
    get(count, out)
}

pub fn get(count: Capacity<u32>, out: Array<ze_driver_handle_t>) -> Result {
    driver::get()?;
    count.reply(out, &[Kind::Driver.permanent(0) as _])
}

pub fn api_version(driver: &Driver, version: &mut ze_api_version_t) -> Result {
    let config = &driver.config;
    let newest = config
        .profile
        .map_or(ZE_API_VERSION_1_14, |it| it.api_version);
    *version = match config {
        _ if config.offers(Feature::LaunchWithArguments) => newest,
        _ if config.offers(Feature::InOrderLists) => {
            ze_api_version_t(newest.0.min(ZE_API_VERSION_1_10.0))
        }
        _ => ZE_API_VERSION_1_5,
    };
    Ok(())
}

pub fn properties(driver: &Driver, mut out: Properties<ze_driver_properties_t>) -> Result {
    out.uuid.id = *b"zepi level zero.";
    out.driverVersion = match (driver.config.profile, driver.config.driver_version) {
        (Some(_), version) => INTEL_VERSION_BASE | version & 0xFFFF,
        (None, version) => version,
    };
    if let Some(free) = out.extension::<ze_driver_memory_free_ext_properties_t>() {
        free.freePolicies = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE.0;
        if driver.config.offers(Feature::DeferredFree) {
            free.freePolicies |= ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE.0;
        }
    }
    Ok(())
}

pub fn extensions(
    driver: &Driver,
    count: Capacity<u32>,
    out: Array<ze_driver_extension_properties_t>,
) -> Result {
    let more: &[&[Extension]] = match driver.config.profile {
        Some(profile) if profile.has_size_extensions() => &[&WITH_PROFILE, &WITH_RECENT_PROFILE],
        Some(_) => &[&WITH_PROFILE],
        None => &[&WITH_NO_PROFILE],
    };
    let offered = (EXTENSIONS.iter().chain(more.iter().copied().flatten()))
        .filter(|(_, feature)| feature.is_none_or(|it| driver.config.offers(it)));
    let described = offered.map(|(name, _)| {
        let mut extension = ze_driver_extension_properties_t {
            version: ZE_API_VERSION_1_0.0,
            ..Default::default()
        };
        write_text(&mut extension.name, &name.to_string_lossy());
        extension
    });
    count.reply(out, &described.collect::<Vec<_>>())
}

/// As in Intel's driver, the size does not count a terminator, and none is written.
fn version_string(driver: &Driver, out: Array<c_char>, size: Capacity<usize>) -> Result {
    let [major, minor, high, low] = driver.config.driver_version.to_be_bytes();
    let text = format!("{major}.{minor}.{}", u16::from_be_bytes([high, low]));
    size.reply(out, &Vec::from_iter(text.bytes().map(|it| it as c_char)))
}

pub fn extension_function(driver: &Driver, name: &CStr, out: &mut *mut c_void) -> Result {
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
            VersionString = version_string, if driver.config.profile.is_some();
        zexDriverImportExternalPointer:
            Import = memory::import, if offers(Feature::HostImport);
        zexDriverReleaseImportedPointer:
            ReleaseImport = memory::release_import, if offers(Feature::HostImport);
        zexDriverGetHostPointerBaseAddress:
            ImportBase = memory::import_base, if offers(Feature::HostImport);
        zeCommandListImmediateAppendCommandListsExp:
            ze_pfnCommandListImmediateAppendCommandListsExp_t = list::append_lists,
            if offers(Feature::AppendLists);
        zeKernelSetGlobalOffsetExp:
            ze_pfnKernelSetGlobalOffsetExp_t = kernel::set_global_offset,
            if offers(Feature::GlobalOffset);
    };
    *out = found.unwrap_or_default();
    found.map(drop).ok_or_else(|| {
        failure!(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "there is no function {name:?}"
        )
    })
}

pub fn last_error(_: &Driver, out: &mut *const c_char) -> Result {
    *out = shim::last_error();
    Ok(())
}

pub fn create_context(
    _: &Driver,
    desc: Desc<ze_context_desc_t>,
    out: &mut ze_context_handle_t,
) -> Result {
    check_flags(desc.flags, ZE_CONTEXT_FLAG_TBD.0)?;
    *out = CONTEXTS.insert(|_| {})?.id.raw();
    Ok(())
}

pub fn create_context_for(
    driver: &Driver,
    desc: Desc<ze_context_desc_t>,
    count: Count,
    devices: Array<ze_device_handle_t>,
    out: &mut ze_context_handle_t,
) -> Result {
    devices
        .objects::<&Device>(count)?
        .try_for_each(|device| device.map(drop))?;
    create_context(driver, desc, out)
}

pub fn destroy_context(context: Ref<Context>) -> Result {
    let id = context.id;
    CONTEXTS.remove(id, &id, |_| {})?;
    // Not refused, since the stock plugin of DPC++ 2024.2 does this at every exit.
    if check::enabled()
        && let children @ [first, ..] = &object::children_of(id)[..]
    {
        let error = misuse!(
            LiveChildren,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "{id} still has {} live object(s), such as {first}",
            children.len()
        );
        check::warn("zeContextDestroy", error);
    }
    Ok(())
}

pub fn context_status(_: Ref<Context>) -> Result {
    schedule::check_not_lost()
}
