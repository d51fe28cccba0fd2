//! Platforms.

use crate::adapter::{ADAPTER, Adapter};
use crate::prelude::*;

#[slot(urPlatformGet)]
fn list(_adapter: Ref<Adapter>, out: Listing<ur_platform_handle_t>) -> Result<()> {
    out.put(Platform::all()?);
    Ok(())
}

#[slot(urPlatformGetInfo)]
fn info(platform: Ref<Platform>, key: ur_platform_info_t, reply: Reply) -> Result<Answered> {
    match key {
        UR_PLATFORM_INFO_NAME => reply.put_text(platform.name()),
        UR_PLATFORM_INFO_VENDOR_NAME => reply.put_text(platform.vendor()),
        UR_PLATFORM_INFO_VERSION => reply.put_text(platform.api_version()),
        UR_PLATFORM_INFO_EXTENSIONS => reply.put_text(Platform::EXTENSIONS.join(" ")),
        UR_PLATFORM_INFO_PROFILE => reply.put_text("FULL_PROFILE"),
        UR_PLATFORM_INFO_BACKEND => reply.put(UR_BACKEND_LEVEL_ZERO),
        UR_PLATFORM_INFO_ADAPTER => reply.put_handle(&*ADAPTER),
        _ => Err(unanswered(key)),
    }
}

#[slot(urPlatformGetApiVersion)]
fn version(_platform: Ref<Platform>, out: Out<ur_api_version_t>) -> Result<()> {
    out.write(UR_API_VERSION_CURRENT);
    Ok(())
}

#[slot(urPlatformGetBackendOption)]
fn backend_option(_platform: Ref<Platform>, option: &CStr, out: Out<*const c_char>) -> Result<()> {
    out.write(Platform::backend_option(&option.to_string_lossy())?.as_ptr());
    Ok(())
}

#[slot(urPlatformGetNativeHandle)]
fn export(platform: Ref<Platform>, out: Out<ur_native_handle_t>) -> Result<()> {
    out.write(platform.native());
    Ok(())
}

#[slot(urPlatformCreateWithNativeHandle)]
fn import(
    handle: ur_native_handle_t,
    _adapter: Ref<Adapter>,
    _properties: *const ur_platform_native_properties_t,
    out: Out<ur_platform_handle_t>,
) -> Result<()> {
    out.write(Platform::from_native(handle)?.handle() as _);
    Ok(())
}
