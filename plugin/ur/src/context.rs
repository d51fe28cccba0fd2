//! UR's entry points that create, import and query contexts.

use crate::adapter::Adapter;
use crate::prelude::*;

#[entry(urContextCreate)]
fn create(
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    properties: Option<&ur_context_properties_t>,
    out: Out<ur_context_handle_t>,
) -> Result<()> {
    check_flags(
        properties.map_or(0, |properties| properties.flags),
        UR_CONTEXT_FLAGS_MASK,
    )?;
    out.put_new(Context::new(&devices, None)?)
}

#[entry(urContextGetInfo)]
fn info(context: Ref<Context>, key: ur_context_info_t, info: InfoWriter) -> Result<Written> {
    match key {
        UR_CONTEXT_INFO_NUM_DEVICES => info.put(context.devices().len() as u32),
        UR_CONTEXT_INFO_DEVICES => info.put_handles(context.devices()),
        UR_CONTEXT_INFO_REFERENCE_COUNT => info.put(context.external_count()),
        UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT => put_bool(info, true),
        // libsycl would pass pitch and width in elements, where UR specifies bytes. If this is
        // false, libsycl fills with a kernel instead.
        UR_CONTEXT_INFO_USM_FILL2D_SUPPORT => put_bool(info, false),
        _ => Err(unknown_query(key)),
    }
}

#[entry(urContextCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    _adapter: Ref<Adapter>,
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    properties: Option<&ur_context_native_properties_t>,
    out: Out<ur_context_handle_t>,
) -> Result<()> {
    out.put_new(Context::new(&devices, Some(adopted!(handle, properties)))?)
}
