//! Contexts.

use crate::adapter::Adapter;
use crate::front::adopted;
use crate::prelude::*;

#[slot(urContextCreate)]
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
    out.give(Context::new(&devices, None)?);
    Ok(())
}

#[slot(urContextGetInfo)]
fn info(context: Ref<Context>, key: ur_context_info_t, reply: Reply) -> Result<Answered> {
    match key {
        UR_CONTEXT_INFO_NUM_DEVICES => reply.put(context.devices().len() as u32),
        UR_CONTEXT_INFO_DEVICES => reply.put_handles(context.devices()),
        UR_CONTEXT_INFO_REFERENCE_COUNT => reply.put(context.callers()),
        UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT => put_bool(reply, true),
        // libsycl would pass pitch and width in elements, where UR says bytes. Told no, it uses a kernel.
        UR_CONTEXT_INFO_USM_FILL2D_SUPPORT => put_bool(reply, false),
        _ => Err(unanswered(key)),
    }
}

#[slot(urContextRetain)]
fn context_retain(context: Lent<Context>) -> Result<()> {
    retain(&context)
}

#[slot(urContextRelease)]
fn context_release(context: Handle<Context>) -> Result<()> {
    release(context)
}

#[slot(urContextSetExtendedDeleter)]
unsafe fn set_deleter(
    context: Ref<Context>,
    deleter: ur_context_extended_deleter_t,
    data: *mut c_void,
) -> Result<()> {
    let (deleter, data) = (
        deleter.ok_or_else(|| error!(NullPointer, "deleter is null"))?,
        data as usize,
    );
    // SAFETY: the caller gave this function to be called with this data.
    context.on_destroy(move || unsafe { deleter(data as _) });
    Ok(())
}

#[slot(urContextGetNativeHandle)]
fn export(context: Ref<Context>, out: Out<ur_native_handle_t>) -> Result<()> {
    out.write(context.native());
    Ok(())
}

#[slot(urContextCreateWithNativeHandle)]
fn import(
    handle: Foreign,
    _adapter: Ref<Adapter>,
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    properties: Option<&ur_context_native_properties_t>,
    out: Out<ur_context_handle_t>,
) -> Result<()> {
    out.give(Context::new(&devices, Some(adopted!(handle, properties)))?);
    Ok(())
}
