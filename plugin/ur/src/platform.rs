//! UR's entry points that list, query and import platforms.

use crate::adapter::{ADAPTER, Adapter};
use crate::prelude::*;
use crate::release::served_release;

#[entry(urPlatformGet)]
fn list(_adapter: Ref<Adapter>, out: HandleArrayOut<ur_platform_handle_t>) -> Result<()> {
    out.put(Platform::all());
    Ok(())
}

#[entry(urPlatformGetInfo)]
fn info(platform: Ref<Platform>, key: ur_platform_info_t, info: InfoWriter) -> Result<Written> {
    match key {
        UR_PLATFORM_INFO_NAME => info.put_text(platform.name()),
        UR_PLATFORM_INFO_VENDOR_NAME => info.put_text(platform.vendor()),
        UR_PLATFORM_INFO_VERSION => info.put_text(platform.api_version()),
        UR_PLATFORM_INFO_EXTENSIONS => info.put_text(Platform::EXTENSIONS.join(" ")),
        UR_PLATFORM_INFO_PROFILE => info.put_text("FULL_PROFILE"),
        UR_PLATFORM_INFO_BACKEND => info.put(UR_BACKEND_LEVEL_ZERO),
        UR_PLATFORM_INFO_ADAPTER => info.put_handle(&*ADAPTER),
        _ => Err(unknown_query(key)),
    }
}

#[entry(urPlatformGetApiVersion)]
fn version(_platform: Ref<Platform>, out: Out<ur_api_version_t>) -> Result<()> {
    out.put(served_release().map_or(UR_API_VERSION_CURRENT, |it| it.layout.version))
}

#[entry(urPlatformCreateWithNativeHandle)]
fn import(
    handle: ur_native_handle_t,
    _adapter: Ref<Adapter>,
    _properties: *const ur_platform_native_properties_t,
    out: Out<ur_platform_handle_t>,
) -> Result<()> {
    out.put(Platform::from_native(handle)?.handle() as _)
}
