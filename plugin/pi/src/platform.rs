//! PI's entry points that list, query and import platforms.

use crate::prelude::*;

#[entry(piPlatformsGet)]
fn list(out: HandleArrayOut<pi_platform>) -> Result<()> {
    out.put(Platform::all());
    Ok(())
}

#[entry(piPlatformGetInfo)]
fn info(platform: Ref<Platform>, key: pi_platform_info, info: InfoWriter) -> Result<Written> {
    match key {
        PI_PLATFORM_INFO_NAME => info.put_text(platform.name()),
        PI_PLATFORM_INFO_VENDOR => info.put_text(platform.vendor()),
        PI_PLATFORM_INFO_VERSION => info.put_text(platform.api_version()),
        PI_PLATFORM_INFO_PROFILE => info.put_text("FULL_PROFILE"),
        PI_PLATFORM_INFO_EXTENSIONS => info.put_text(Platform::EXTENSIONS.join(" ")),
        PI_EXT_PLATFORM_INFO_BACKEND => info.put(PI_EXT_PLATFORM_BACKEND_LEVEL_ZERO),
        _ => Err(unknown(key)),
    }
}

#[entry(piextPlatformCreateWithNativeHandle)]
fn import(handle: pi_native_handle, out: Out<pi_platform>) -> Result<()> {
    out.put(Platform::from_native(handle)?.handle() as _)
}
