//! UR's entry points for buffers, and the flags and queries that images share with them.

use crate::prelude::*;

const USE: u32 = UR_MEM_FLAG_USE_HOST_POINTER.0;
const WITH_DATA: u32 = USE | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER.0;
const RESTRICTED: u32 = UR_MEM_FLAG_READ_ONLY.0 | UR_MEM_FLAG_WRITE_ONLY.0;

/// Checks a new memory object's flags, and returns whether it starts with the data at `host`.
pub fn has_data(flags: ur_mem_flags_t, host: *mut c_void) -> Result<bool> {
    let wanted = check_flags(flags, UR_MEM_FLAGS_MASK)? & WITH_DATA;
    ensure!(
        wanted == 0 || !host.is_null(),
        InvalidHostPointer,
        "the flags ask for host memory, but there is none"
    );
    ensure!(
        wanted != WITH_DATA,
        InvalidValue,
        "host memory can be used or copied, not both"
    );
    Ok(wanted != 0)
}

/// The structures in the `pNext` chain of `properties` are for FPGAs, so they are ignored.
#[entry(urMemBufferCreate)]
unsafe fn create(
    context: Ref<Context>,
    flags: ur_mem_flags_t,
    size: usize,
    properties: Option<&ur_buffer_properties_t>,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    let host = properties.copied().unwrap_or_default().pHost;
    // SAFETY: with these flags, `host` points to `size` bytes. With the flag to use them, they stay
    // valid for the buffer's life.
    let data =
        has_data(flags, host)?.then(|| unsafe { host_data::<Abi>(host, size, flags & USE != 0) });
    let buffer = Memory::buffer(context, size, data.transpose()?)?;
    buffer.flags.get_or_init(|| flags);
    out.put_new(buffer)
}

#[entry(urMemBufferPartition)]
fn partition(
    buffer: Ref<Memory>,
    flags: ur_mem_flags_t,
    kind: ur_buffer_create_type_t,
    region: &ur_buffer_region_t,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    let access = check_flags(flags, UR_MEM_FLAGS_MASK)? & (RESTRICTED | UR_MEM_FLAG_READ_WRITE.0);
    if kind != UR_BUFFER_CREATE_TYPE_REGION {
        return Err(unknown(kind));
    }
    let restriction = buffer.flags.get().map_or(0, |flags| flags & RESTRICTED);
    ensure!(
        restriction == 0 || access & !restriction == 0,
        InvalidValue,
        "a sub-buffer cannot have access that its buffer lacks"
    );
    let part = Memory::sub_buffer(buffer, region.origin, region.size);
    out.put_new(part.map_err(|error| match error.kind() {
        ErrorKind::InvalidSize => error.with_kind(ErrorKind::InvalidBufferSize),
        _ => error,
    })?)
}

#[entry(urMemGetInfo)]
fn info(memory: Ref<Memory>, key: ur_mem_info_t, info: InfoWriter) -> Result<Written> {
    match key {
        UR_MEM_INFO_SIZE => info.put(memory.size()),
        UR_MEM_INFO_CONTEXT => info.put_handle(memory.context()),
        UR_MEM_INFO_REFERENCE_COUNT => info.put(memory.external_count()),
        _ => Err(unknown_query(key)),
    }
}

#[entry(urMemBufferCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    properties: Option<&ur_mem_native_properties_t>,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    out.put_new(Memory::import_buffer(
        context,
        adopted!(handle, properties),
    )?)
}

#[entry(urEnqueueMemBufferMap)]
fn map(
    queue: Ref<Queue>,
    buffer: Ref<Memory>,
    blocking: bool,
    flags: ur_map_flags_t,
    offset: usize,
    size: usize,
    events: EventArgs,
    out: Out<*mut c_void>,
) -> Result<()> {
    let access = match ur_map_flag_t(check_flags(flags, UR_MAP_FLAGS_MASK)?) {
        UR_MAP_FLAG_READ => MapAccess::Read,
        UR_MAP_FLAG_WRITE_INVALIDATE_REGION => MapAccess::Overwrite,
        _ => MapAccess::ReadWrite,
    };
    events.map(&queue, &buffer, (offset, size), access, blocking, out)
}
