//! PI's entry points that create, import and query contexts.

use crate::device_info::{MEMORY_ORDERS, MEMORY_SCOPES};
use crate::prelude::*;

#[allow(
    non_camel_case_types,
    reason = "so that `#[entry]` passes it unchanged"
)]
type error_callback =
    Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

/// The error callback is never called, because each error is returned by the call in which it
/// occurs.
#[entry(piContextCreate)]
fn create(
    properties: Pairs<*const isize>,
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    _notify: error_callback,
    _data: *mut c_void,
    out: Out<pi_context>,
) -> Result<()> {
    // As in OpenCL, the properties may include the platform. It is ignored, since the devices imply
    // it.
    if let Some((key, _)) = properties
        .0
        .iter()
        .find(|(key, _)| *key != u64::from(PI_CONTEXT_INFO_PLATFORM.0))
    {
        return Err(unknown(key));
    }
    out.put_new(Context::new(&devices, None)?)
}

#[entry(piContextGetInfo)]
fn info(context: Ref<Context>, key: pi_context_info, info: InfoWriter) -> Result<Written> {
    match key {
        PI_CONTEXT_INFO_DEVICES => info.put_handles(context.devices()),
        PI_CONTEXT_INFO_NUM_DEVICES => info.put(context.devices().len() as u32),
        PI_CONTEXT_INFO_PLATFORM => info.put_handle(context.platform()),
        PI_CONTEXT_INFO_PROPERTIES => info.put_all::<pi_context_properties>(&[]),
        PI_CONTEXT_INFO_REFERENCE_COUNT => info.put(context.external_count()),
        PI_EXT_CONTEXT_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES
        | PI_EXT_CONTEXT_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => info.put(MEMORY_ORDERS),
        PI_EXT_CONTEXT_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES
        | PI_EXT_CONTEXT_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => info.put(MEMORY_SCOPES),
        // libsycl would pass pitch and width in elements, where PI specifies bytes. If this is
        // false, libsycl fills with a kernel instead.
        PI_EXT_ONEAPI_CONTEXT_INFO_USM_FILL2D_SUPPORT => info.put(PI_FALSE),
        PI_EXT_ONEAPI_CONTEXT_INFO_USM_MEMSET2D_SUPPORT
        | PI_EXT_ONEAPI_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT => info.put(PI_TRUE),
        _ => Err(unknown(key)),
    }
}

#[entry(piextContextCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    _count: u32,
    #[len(_count)] devices: Vec<Ref<Device>>,
    transferred: bool,
    out: Out<pi_context>,
) -> Result<()> {
    out.put_new(Context::new(&devices, Some(native(handle, transferred)))?)
}
