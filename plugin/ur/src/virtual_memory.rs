//! UR's entry points for virtual and physical memory.

use crate::prelude::*;

const ACCESS: [(ur_virtual_mem_access_flag_t, PageAccess); 3] = [
    (UR_VIRTUAL_MEM_ACCESS_FLAG_NONE, PageAccess::None),
    (UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY, PageAccess::ReadOnly),
    (UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE, PageAccess::ReadWrite),
];

/// Returns the most permissive access mode among `flags`.
fn access(flags: ur_virtual_mem_access_flags_t) -> Result<PageAccess> {
    check_flags(flags, UR_VIRTUAL_MEM_ACCESS_FLAGS_MASK)?;
    let named = ACCESS.iter().rfind(|(flag, _)| flags & flag.0 != 0);
    Ok(named.map_or(PageAccess::None, |(_, access)| *access))
}

/// Level Zero has one page size for each size of allocation, so the minimum and the recommended
/// granularity are equal.
#[entry(urVirtualMemGranularityGetInfo)]
pub fn granularity(
    context: Ref<Context>,
    device: Option<Ref<Device>>,
    size: usize,
    key: ur_virtual_mem_granularity_info_t,
    info: InfoWriter,
) -> Result<Written> {
    match key {
        UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM | UR_VIRTUAL_MEM_GRANULARITY_INFO_RECOMMENDED => {
            info.put(context.page_size(device.as_ref(), size)?)
        }
        _ => Err(unknown_query(key)),
    }
}

#[entry(urVirtualMemReserve)]
fn reserve(
    context: Ref<Context>,
    hint: *const c_void,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    out.put(context.reserve_addresses(hint as usize, size)?.as_ptr())
}

#[entry(urVirtualMemFree)]
fn free(context: Ref<Context>, start: SrcPtr, size: usize) -> Result<()> {
    context.free_addresses(start.0, size)
}

#[entry(urVirtualMemMap)]
fn map(
    context: Ref<Context>,
    start: SrcPtr,
    size: usize,
    memory: Ref<PhysicalMemory>,
    offset: usize,
    flags: ur_virtual_mem_access_flags_t,
) -> Result<()> {
    context.map(start.0, size, &memory, offset, access(flags)?)
}

#[entry(urVirtualMemUnmap)]
fn unmap(context: Ref<Context>, start: SrcPtr, size: usize) -> Result<()> {
    context.unmap(start.0, size)
}

#[entry(urVirtualMemSetAccess)]
fn set_access(
    context: Ref<Context>,
    start: SrcPtr,
    size: usize,
    flags: ur_virtual_mem_access_flags_t,
) -> Result<()> {
    context.set_page_access(start.0, size, access(flags)?)
}

#[entry(urVirtualMemGetInfo)]
fn info(
    context: Ref<Context>,
    start: SrcPtr,
    size: usize,
    key: ur_virtual_mem_info_t,
    info: InfoWriter,
) -> Result<Written> {
    match key {
        UR_VIRTUAL_MEM_INFO_ACCESS_MODE => info.put(reverse_lookup(
            &ACCESS,
            context.page_access(start.0, size)?,
        )?),
        _ => Err(unknown_query(key)),
    }
}

#[entry(urPhysicalMemCreate)]
fn create(
    context: Ref<Context>,
    device: Ref<Device>,
    size: usize,
    properties: Option<&ur_physical_mem_properties_t>,
    out: Out<ur_physical_mem_handle_t>,
) -> Result<()> {
    // Runtime 2025.3 defines only a placeholder flag, and 2026.2 only the flag for IPC. A flag of
    // either is valid.
    let forbidden = UR_PHYSICAL_MEM_FLAGS_MASK & ur_sys::v2025_3::UR_PHYSICAL_MEM_FLAGS_MASK;
    let flags = check_flags(
        properties.map_or(0, |properties| properties.flags),
        forbidden,
    )?;
    let is_for_ipc = flags & UR_PHYSICAL_MEM_FLAG_ENABLE_IPC.0 != 0;
    out.put_new(PhysicalMemory::new(
        context, device, size, flags, is_for_ipc,
    )?)
}

#[entry(urPhysicalMemGetInfo)]
fn physical_info(
    memory: Ref<PhysicalMemory>,
    key: ur_physical_mem_info_t,
    info: InfoWriter,
) -> Result<Written> {
    match key {
        UR_PHYSICAL_MEM_INFO_CONTEXT => info.put_handle(memory.context()),
        UR_PHYSICAL_MEM_INFO_DEVICE => info.put_handle(memory.device()),
        UR_PHYSICAL_MEM_INFO_SIZE => info.put(memory.size()),
        UR_PHYSICAL_MEM_INFO_PROPERTIES => info.put(ur_physical_mem_properties_t {
            stype: UR_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES,
            pNext: std::ptr::null_mut(),
            flags: memory.flags,
        }),
        UR_PHYSICAL_MEM_INFO_REFERENCE_COUNT => info.put(memory.external_count()),
        _ => Err(unknown_query(key)),
    }
}

retain_and_release!(PhysicalMemory(urPhysicalMemRetain)(urPhysicalMemRelease));
