//! PI's entry points for buffers, and the flags and queries that images share with them.

use crate::prelude::*;

/// Write-only access, as OpenCL numbers it; PI has no name for it.
const WRITE_ONLY: pi_mem_flags = 1 << 1;
const ACCESS: pi_mem_flags = PI_MEM_FLAGS_ACCESS_RW | WRITE_ONLY | PI_MEM_ACCESS_READ_ONLY;
const WITH_DATA: pi_mem_flags = PI_MEM_FLAGS_HOST_PTR_USE | PI_MEM_FLAGS_HOST_PTR_COPY;

/// Checks a new memory object's flags, and returns whether it starts with the data at `host`.
pub fn has_data(flags: pi_mem_flags, host: *mut c_void) -> Result<bool> {
    if flags & !(ACCESS | WITH_DATA | PI_MEM_FLAGS_HOST_PTR_ALLOC) != 0 {
        return Err(unknown(flags));
    }
    ensure!(
        flags & WITH_DATA != WITH_DATA,
        InvalidValue,
        "host memory can be used or copied, not both"
    );
    ensure!(
        flags & WITH_DATA == 0 || !host.is_null(),
        InvalidHostPointer,
        "the flags ask for host memory, but there is none"
    );
    Ok(flags & WITH_DATA != 0)
}

#[entry(piMemBufferCreate)]
unsafe fn create(
    context: Ref<Context>,
    flags: pi_mem_flags,
    size: usize,
    host: *mut c_void,
    out: Out<pi_mem>,
    properties: Pairs<*const u64>,
) -> Result<()> {
    // These two properties are for FPGAs, so they are accepted and ignored.
    if let Some((key, _)) = properties.0.iter().find(|(key, _)| {
        !matches!(
            *key,
            PI_MEM_PROPERTIES_CHANNEL | PI_MEM_PROPERTIES_ALLOC_BUFFER_LOCATION
        )
    }) {
        return Err(unknown(key));
    }
    // SAFETY: with these flags, `host` points to `size` bytes. With the flag to use them, they stay
    // valid for the buffer's life.
    let data = has_data(flags, host)?
        .then(|| unsafe { host_data::<Abi>(host, size, flags & PI_MEM_FLAGS_HOST_PTR_USE != 0) });
    out.put_new(Memory::buffer(context, size, data.transpose()?)?)
}

#[entry(piMemBufferPartition)]
unsafe fn partition(
    buffer: Ref<Memory>,
    flags: pi_mem_flags,
    kind: pi_buffer_create_type,
    region: *mut c_void,
    out: Out<pi_mem>,
) -> Result<()> {
    if kind != PI_BUFFER_CREATE_TYPE_REGION || flags & !ACCESS != 0 {
        return Err(unknown((kind, flags)));
    }
    // SAFETY: for this kind the caller passes a region.
    let region: &pi_buffer_region_struct =
        unsafe { Arg::<Abi>::convert(region.cast_const().cast(), "region") }?;
    out.put_new(Memory::sub_buffer(buffer, region.origin, region.size)?)
}

#[entry(piMemGetInfo)]
fn info(memory: Ref<Memory>, key: pi_mem_info, info: InfoWriter) -> Result<Written> {
    match key {
        PI_MEM_CONTEXT => info.put_handle(memory.context()),
        PI_MEM_SIZE => info.put(memory.size()),
        _ => Err(unknown(key)),
    }
}

#[entry(piextMemCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    transferred: bool,
    out: Out<pi_mem>,
) -> Result<()> {
    out.put_new(Memory::import_buffer(context, native(handle, transferred))?)
}

#[entry(piEnqueueMemBufferMap)]
fn map(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    blocking: pi_bool,
    flags: pi_map_flags,
    offset: usize,
    size: usize,
    events: EventArgs,
    out: Out<*mut c_void>,
) -> Result<()> {
    const BOTH: pi_map_flags = PI_MAP_READ | PI_MAP_WRITE;
    let access = match flags {
        PI_MAP_READ => MapAccess::Read,
        PI_MAP_WRITE | BOTH => MapAccess::ReadWrite,
        PI_MAP_WRITE_INVALIDATE_REGION => MapAccess::Overwrite,
        _ => return Err(unknown(flags)),
    };
    events.map(
        &queue,
        &buffer,
        (offset, size),
        access,
        blocking != PI_FALSE,
        out,
    )
}
