//! Platforms.

use crate::prelude::*;

#[entry(piPlatformsGet)]
fn list(out: Listing<pi_platform>) -> Result<()> {
    out.put(Platform::all()?);
    Ok(())
}

#[entry(piPlatformGetInfo)]
fn info(platform: Ref<Platform>, key: pi_platform_info, reply: Reply) -> Result<Answered> {
    match key {
        PI_PLATFORM_INFO_NAME => reply.put_text(platform.name()),
        PI_PLATFORM_INFO_VENDOR => reply.put_text(platform.vendor()),
        PI_PLATFORM_INFO_VERSION => reply.put_text(platform.api_version()),
        PI_PLATFORM_INFO_PROFILE => reply.put_text("FULL_PROFILE"),
        PI_PLATFORM_INFO_EXTENSIONS => reply.put_text(Platform::EXTENSIONS.join(" ")),
        PI_EXT_PLATFORM_INFO_BACKEND => reply.put(PI_EXT_PLATFORM_BACKEND_LEVEL_ZERO),
        _ => Err(unknown(key)),
    }
}

#[entry(piextPlatformGetNativeHandle)]
fn export(platform: Ref<Platform>, out: Out<pi_native_handle>) -> Result<()> {
    out.write(platform.native());
    Ok(())
}

#[entry(piextPlatformCreateWithNativeHandle)]
fn import(handle: pi_native_handle, out: Out<pi_platform>) -> Result<()> {
    out.write(Platform::from_native(handle)?.handle() as _);
    Ok(())
}
