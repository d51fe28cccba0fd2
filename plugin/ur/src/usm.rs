//! UR's entry points for unified shared memory (USM).

use zepi_core::Operand::Pointer;
use zepi_core::ze::*;

use crate::prelude::*;

/// The advice that Level Zero has. UR's other flags, about which device accesses the memory and
/// about coherence, are ignored.
const ADVICE: [(u32, ze_memory_advice_t); 10] = [
    (
        UR_USM_ADVICE_FLAG_SET_READ_MOSTLY.0,
        ZE_MEMORY_ADVICE_SET_READ_MOSTLY,
    ),
    (
        UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY.0,
        ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY,
    ),
    (
        UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION.0,
        ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION,
    ),
    (
        UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION.0,
        ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION,
    ),
    (
        UR_USM_ADVICE_FLAG_SET_NON_ATOMIC_MOSTLY.0,
        ZE_MEMORY_ADVICE_SET_NON_ATOMIC_MOSTLY,
    ),
    (
        UR_USM_ADVICE_FLAG_CLEAR_NON_ATOMIC_MOSTLY.0,
        ZE_MEMORY_ADVICE_CLEAR_NON_ATOMIC_MOSTLY,
    ),
    (
        UR_USM_ADVICE_FLAG_BIAS_CACHED.0,
        ZE_MEMORY_ADVICE_BIAS_CACHED,
    ),
    (
        UR_USM_ADVICE_FLAG_BIAS_UNCACHED.0,
        ZE_MEMORY_ADVICE_BIAS_UNCACHED,
    ),
    (
        UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST.0,
        ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION,
    ),
    (
        UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST.0,
        ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION,
    ),
];

pub fn advice(flags: ur_usm_advice_flags_t) -> Result<Vec<ze_memory_advice_t>> {
    Ok(translate(check_flags(flags, UR_USM_ADVICE_FLAGS_MASK)?, &ADVICE).collect())
}

/// Level Zero prefetches only to the device. A prefetch to the host is only a marker, since the
/// memory migrates when the host accesses it.
pub fn prefetch(
    SrcPtr(start): SrcPtr,
    size: usize,
    flags: ur_usm_migration_flags_t,
) -> Result<Command<'static>> {
    let to_host =
        check_flags(flags, UR_USM_MIGRATION_FLAGS_MASK)? == UR_USM_MIGRATION_FLAG_DEVICE_TO_HOST.0;
    Ok(if to_host {
        Command::Marker
    } else {
        Command::Prefetch { start, size }
    })
}

/// The allocation options from a `ur_usm_desc_t` and its chain. A null descriptor means the
/// defaults.
pub struct UsmDesc(pub UsmOptions<'static>);

impl Arg<Abi> for UsmDesc {
    type Raw = *const ur_usm_desc_t;

    #[inline]
    unsafe fn convert(desc: Self::Raw, _: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let Some(desc) = (unsafe { desc.as_ref() }) else {
            return Ok(Self(UsmOptions::default()));
        };
        // SAFETY: as above.
        let (host, device) = unsafe {
            (
                chained::<ur_usm_host_desc_t>(desc.pNext, UR_STRUCTURE_TYPE_USM_HOST_DESC)?,
                chained::<ur_usm_device_desc_t>(desc.pNext, UR_STRUCTURE_TYPE_USM_DEVICE_DESC)?,
            )
        };
        check_flags(desc.hints, UR_USM_ADVICE_FLAGS_MASK)?;
        let host = check_flags(
            host.map_or(0, |host| host.flags),
            UR_USM_HOST_MEM_FLAGS_MASK,
        )?;
        let device = check_flags(
            device.map_or(0, |device| device.flags),
            UR_USM_DEVICE_MEM_FLAGS_MASK,
        )?;
        Ok(Self(UsmOptions {
            alignment: desc.align as usize,
            pool: None,
            write_combined: device & UR_USM_DEVICE_MEM_FLAG_WRITE_COMBINED.0 != 0,
            start_on_device: device & UR_USM_DEVICE_MEM_FLAG_INITIAL_PLACEMENT.0 != 0,
            start_on_host: host & UR_USM_HOST_MEM_FLAG_INITIAL_PLACEMENT.0 != 0,
        }))
    }
}

#[inline(always)]
pub fn allocate(
    context: &Ref<Context>,
    kind: MemoryKind,
    device: Option<&Ref<Device>>,
    UsmDesc(options): UsmDesc,
    pool: Option<Ref<UsmPool>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    let options = UsmOptions {
        pool: pool.as_deref(),
        ..options
    };
    let address = Context::allocate(context, kind, device, size, options).map_err(|error| {
        match error.kind() {
            ErrorKind::InvalidBufferSize => error.with_kind(ErrorKind::InvalidUsmSize),
            _ => error,
        }
    })?;
    out.put(address.as_ptr())
}

#[entry(urUSMHostAlloc)]
fn allocate_host(
    context: Borrowed<Context>,
    desc: UsmDesc,
    pool: Option<Ref<UsmPool>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    allocate(&context, MemoryKind::Host, None, desc, pool, size, out)
}

#[entry(urUSMDeviceAlloc)]
fn allocate_device(
    context: Borrowed<Context>,
    device: Borrowed<Device>,
    desc: UsmDesc,
    pool: Option<Ref<UsmPool>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    allocate(
        &context,
        MemoryKind::Device,
        Some(&device),
        desc,
        pool,
        size,
        out,
    )
}

#[entry(urUSMSharedAlloc)]
fn allocate_shared(
    context: Borrowed<Context>,
    device: Borrowed<Device>,
    desc: UsmDesc,
    pool: Option<Ref<UsmPool>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    allocate(
        &context,
        MemoryKind::Shared,
        Some(&device),
        desc,
        pool,
        size,
        out,
    )
}

/// UR specifies this call as blocking. zepi returns at once, and keeps the memory until the work
/// submitted so far has completed.
#[entry(urUSMFree)]
fn free(context: Borrowed<Context>, pointer: DstPtr) -> Result<()> {
    context.free(pointer.0)
}

#[entry(urUSMGetMemAllocInfo)]
fn info(
    context: Ref<Context>,
    pointer: SrcPtr,
    key: ur_usm_alloc_info_t,
    info: InfoWriter,
) -> Result<Written> {
    let found = context.usm_info(pointer.0)?;
    if key == UR_USM_ALLOC_INFO_TYPE {
        return info.put(found.map_or(UR_USM_TYPE_UNKNOWN, |found| match found.kind {
            MemoryKind::Host => UR_USM_TYPE_HOST,
            MemoryKind::Device => UR_USM_TYPE_DEVICE,
            MemoryKind::Shared => UR_USM_TYPE_SHARED,
        }));
    }
    let found = found.ok_or_else(|| {
        error!(
            InvalidValue,
            "the pointer is in no allocation of the context"
        )
    })?;
    match key {
        UR_USM_ALLOC_INFO_BASE_PTR => info.put(found.base.as_ptr()),
        UR_USM_ALLOC_INFO_SIZE => info.put(found.size),
        UR_USM_ALLOC_INFO_DEVICE => info.put_handle(found.device),
        UR_USM_ALLOC_INFO_POOL => info.put_handle(found.pool.as_ref()),
        _ => Err(unknown_query(key)),
    }
}

#[entry(urUSMImportExp)]
fn import(context: Ref<Context>, start: DstPtr, size: usize) -> Result<()> {
    context.import_host_memory(start.0, size)
}

#[entry(urUSMReleaseExp)]
fn end_import(context: Ref<Context>, start: DstPtr) -> Result<()> {
    context.release_host_memory(start.0)
}

#[entry(urUSMContextMemcpyExp)]
fn copy_now(context: Ref<Context>, to: DstPtr, from: SrcPtr, size: usize) -> Result<()> {
    Context::copy_now(&context, to.0, from.0, size)
}

#[entry(urEnqueueUSMFill)]
fn fill(
    queue: Ref<Queue>,
    to: DstPtr,
    _length: usize,
    #[len(_length)] pattern: Bytes,
    size: usize,
    events: EventArgs,
) -> Result<()> {
    let fill = Command::linear_fill(Pointer(to.0), 0, size, pattern.0);
    events.submit(&queue, CommandKind::UsmFill, false, fill)
}

#[entry(urEnqueueUSMPrefetch)]
fn enqueue_prefetch(
    queue: Ref<Queue>,
    start: SrcPtr,
    size: usize,
    flags: ur_usm_migration_flags_t,
    events: EventArgs,
) -> Result<()> {
    events.submit(
        &queue,
        CommandKind::Prefetch,
        false,
        prefetch(start, size, flags)?,
    )
}

#[entry(urEnqueueUSMAdvise)]
fn advise(
    queue: Ref<Queue>,
    start: SrcPtr,
    size: usize,
    flags: ur_usm_advice_flags_t,
    event: Option<Out<ur_event_handle_t>>,
) -> Result<()> {
    let (start, advice) = (start.0, &advice(flags)?);
    EventArgs::advise(
        &queue,
        Command::Advise {
            start,
            size,
            advice,
        },
        event,
    )
}
