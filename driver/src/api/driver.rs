//! The driver's properties and extensions, and contexts.

use std::ffi::{CStr, c_char};

use level_zero_sys::*;

use super::argument::{Array, check_flags};
use super::chain::{Desc, Properties};
use super::output::{Capacity, Out, OutArray, write_text};
use super::shim;
use crate::config::Features;
use crate::diagnostic::error::Result;
use crate::diagnostic::kind::ObjectKind;
use crate::diagnostic::report::warning;
use crate::driver::{self, Device, Driver};
use crate::handle::table::Ref;
use crate::object;
use crate::object::context::{CONTEXTS, Context};
use crate::scheduler::flags::check_not_lost;
use crate::scheduler::lifetime;

/// An extension's name, and the feature that it depends on. All are at version 1.0.
type Extension = (&'static CStr, Option<Features>);

const EXTENSIONS: [Extension; 13] = [
    (ZE_RECORD_REPLAY_GRAPH_EXT_NAME, Some(Features::GRAPHS)),
    (
        ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME,
        Some(Features::REGISTERED_MEMORY),
    ),
    (ZE_DEVICE_IP_VERSION_EXT_NAME, None),
    (ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME, None),
    (
        ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME,
        Some(Features::COUNTER_EVENTS),
    ),
    (ZE_GLOBAL_OFFSET_EXP_NAME, Some(Features::GLOBAL_OFFSET)),
    (ZE_IMAGE_COPY_EXT_NAME, Some(Features::IMAGES)),
    (
        ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME,
        Some(Features::APPEND_LISTS),
    ),
    (ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME, None),
    (ZE_MEMORY_FREE_POLICIES_EXT_NAME, None),
    (ZE_MODULE_PROGRAM_EXP_NAME, Some(Features::MODULE_PROGRAM)),
    (ZE_PCI_PROPERTIES_EXT_NAME, None),
    (
        ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME,
        Some(Features::RELAXED_LIMITS),
    ),
];
/// Extensions that Intel's driver does not list.
const WITH_NO_PROFILE: [Extension; 3] = [
    (ZE_LINKONCE_ODR_EXT_NAME, None),
    (
        ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME,
        Some(Features::RELAXED_LIMITS),
    ),
    (ZE_SUBGROUPS_EXT_NAME, None),
];

const WITH_PROFILE: [Extension; 1] = [(c"ZE_intel_get_driver_version_string", None)];
/// Extensions that Intel's long-term-support driver lacks.
const WITH_RECENT_PROFILE: [Extension; 5] = [
    (ZE_CACHELINE_SIZE_EXT_NAME, None),
    (ZE_DEVICE_VECTOR_SIZES_EXT_NAME, None),
    (ZE_EU_COUNT_EXT_NAME, None),
    (
        c"ZEX_driver_import_host_pointer",
        Some(Features::HOST_IMPORT),
    ),
    (
        c"ZEX_intel_experimental_queue_copy_operations_offload_hint",
        None,
    ),
];

/// Intel's `driverVersion` is this plus the build number, whatever the real version is.
const INTEL_VERSION_BASE: u32 = 0x0103_0000;

pub fn get(count: Capacity<u32>, out: OutArray<ze_driver_handle_t>) -> Result {
    driver::get()?;
    count.reply(out, [ObjectKind::Driver.permanent(0) as _])
}

pub fn api_version(driver: &Driver, out: Out<ze_api_version_t>) -> Result {
    let config = &driver.config;
    let newest = (config.profile).map_or(ZE_API_VERSION_1_15, |it| it.api_version);
    out.write(match config {
        _ if config.offers(Features::LAUNCH_WITH_ARGUMENTS) => newest,
        _ if config.offers(Features::IN_ORDER_LISTS) => {
            ze_api_version_t(newest.0.min(ZE_API_VERSION_1_10.0))
        }
        _ => ZE_API_VERSION_1_5,
    })
}

pub fn properties(driver: &Driver, mut out: Properties<ze_driver_properties_t>) -> Result {
    out.uuid.id = *b"zepi level zero.";
    out.driverVersion = match (driver.config.profile, driver.config.driver_version) {
        (Some(_), version) => INTEL_VERSION_BASE | version & 0xFFFF,
        (None, version) => version,
    };
    if let Some(mut free) = out.extension::<ze_driver_memory_free_ext_properties_t>() {
        free.freePolicies = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE.0;
        if driver.config.offers(Features::DEFERRED_FREE) {
            free.freePolicies |= ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE.0;
        }
    }
    Ok(())
}

pub fn extensions(
    driver: &Driver,
    count: Capacity<u32>,
    out: OutArray<ze_driver_extension_properties_t>,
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
    count.reply(out, described)
}

/// As in Intel's driver, the size does not count a terminator, and none is written.
pub fn version_string(driver: &Driver, out: OutArray<c_char>, size: Capacity<usize>) -> Result {
    let [major, minor, high, low] = driver.config.driver_version.to_be_bytes();
    let text = format!("{major}.{minor}.{}", u16::from_be_bytes([high, low]));
    size.reply(out, text.bytes().map(|it| it as c_char))
}

pub fn last_error(_: &Driver, out: Out<*const c_char>) -> Result {
    out.write(shim::last_error())
}

pub fn create_context(
    _: &Driver,
    desc: Desc<ze_context_desc_t>,
    out: Out<ze_context_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_CONTEXT_FLAG_TBD.0)?;
    out.write(CONTEXTS.insert(|_| {})?.id.raw())
}

pub fn create_context_for(
    driver: &Driver,
    desc: Desc<ze_context_desc_t>,
    count: u32,
    devices: Array<ze_device_handle_t>,
    out: Out<ze_context_handle_t>,
) -> Result {
    // SAFETY: `count` is the array's length.
    unsafe { devices.objects::<&Device>(count) }?;
    create_context(driver, desc, out)
}

pub fn destroy_context(context: Ref<Context>) -> Result {
    let id = context.id;
    lifetime::destroy(&CONTEXTS, id, &id, |_| {})?;
    // This is only a warning, since Intel's plugin in DPC++ 2024.2 does it at every exit.
    if zepi_findings::enabled()
        && let children @ [first, ..] = &object::children_of(id)[..]
    {
        let count = children.len();
        warning!(
            "zeContextDestroy",
            LiveChildren,
            "{id} still has {count} live object(s), such as {first}"
        );
    }
    Ok(())
}

pub fn context_status(_: Ref<Context>) -> Result {
    check_not_lost()
}
