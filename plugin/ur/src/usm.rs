//! Unified shared memory.

use zepi_core::Place::Pointer;
use zepi_core::ze::*;

use crate::prelude::*;

/// The other advice, of who accesses memory and of coherence, has no Level Zero form.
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

/// Level Zero prefetches only to the device; memory comes to the host when it is touched.
pub fn prefetch(
    Source(start): Source,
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

/// The wishes of a descriptor and its chain. Null has none.
pub struct Wishes(UsmOptions<'static>);

impl Arg<crate::Front> for Wishes {
    type Abi = *const ur_usm_desc_t;

    #[inline]
    unsafe fn convert(desc: Self::Abi, _: &str) -> Result<Self> {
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
fn allocate(
    context: &Ref<Context>,
    kind: MemoryKind,
    device: Option<&Ref<Device>>,
    Wishes(wishes): Wishes,
    pool: Option<Ref<UsmPool>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    let options = UsmOptions {
        pool: pool.as_deref(),
        ..wishes
    };
    let address = Context::allocate(context, kind, device, size, options).map_err(|error| {
        match error.kind() {
            Kind::InvalidBufferSize => error.with_kind(Kind::InvalidUsmSize),
            _ => error,
        }
    })?;
    out.write(address.as_ptr());
    Ok(())
}

#[slot(urUSMHostAlloc)]
fn allocate_host(
    context: Lent<Context>,
    desc: Wishes,
    pool: Option<Ref<UsmPool>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    allocate(&context, MemoryKind::Host, None, desc, pool, size, out)
}

#[slot(urUSMDeviceAlloc)]
fn allocate_device(
    context: Lent<Context>,
    device: Lent<Device>,
    desc: Wishes,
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

#[slot(urUSMSharedAlloc)]
fn allocate_shared(
    context: Lent<Context>,
    device: Lent<Device>,
    desc: Wishes,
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

/// The interface words this as blocking. Ours returns at once, and keeps the memory for the work so far.
#[slot(urUSMFree)]
fn free(context: Lent<Context>, pointer: Target) -> Result<()> {
    context.free(pointer.0)
}

#[slot(urUSMGetMemAllocInfo)]
fn info(
    context: Ref<Context>,
    pointer: Source,
    key: ur_usm_alloc_info_t,
    reply: Reply,
) -> Result<Answered> {
    let found = context.usm_info(pointer.0)?;
    if key == UR_USM_ALLOC_INFO_TYPE {
        return reply.put(found.map_or(UR_USM_TYPE_UNKNOWN, |found| match found.kind {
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
        UR_USM_ALLOC_INFO_BASE_PTR => reply.put(found.base.as_ptr()),
        UR_USM_ALLOC_INFO_SIZE => reply.put(found.size),
        UR_USM_ALLOC_INFO_DEVICE => reply.put_handle(found.device),
        UR_USM_ALLOC_INFO_POOL => reply.put_handle(found.pool.as_ref()),
        _ => Err(unanswered(key)),
    }
}

#[slot(urUSMImportExp)]
fn import(context: Ref<Context>, start: Target, size: usize) -> Result<()> {
    context.import_host_memory(start.0, size)
}

#[slot(urUSMReleaseExp)]
fn end_import(context: Ref<Context>, start: Target) -> Result<()> {
    context.release_host_memory(start.0)
}

#[slot(urUSMContextMemcpyExp)]
fn copy_now(context: Ref<Context>, to: Target, from: Source, size: usize) -> Result<()> {
    Context::copy_now(&context, to.0, from.0, size)
}

#[slot(urEnqueueUSMMemcpy)]
fn copy(
    queue: Lent<Queue>,
    blocking: bool,
    to: Target,
    from: Source,
    size: usize,
    order: Enqueue,
) -> Result<()> {
    order.copy(&queue, blocking, to, from, size)
}

#[slot(urEnqueueUSMFill)]
fn fill(
    queue: Ref<Queue>,
    to: Target,
    _length: usize,
    #[len(_length)] pattern: Bytes,
    size: usize,
    order: Enqueue,
) -> Result<()> {
    let fill = Command::linear_fill(Pointer(to.0), 0, size, pattern.0);
    order.submit(&queue, CommandKind::UsmFill, false, fill)
}

#[slot(urEnqueueUSMMemcpy2D)]
fn copy_2d(
    queue: Ref<Queue>,
    blocking: bool,
    to: Target,
    to_pitch: usize,
    from: Source,
    from_pitch: usize,
    width: usize,
    height: usize,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::copy_2d((to.0, to_pitch), (from.0, from_pitch), width, height)?;
    order.submit(&queue, CommandKind::UsmCopy2d, blocking, copy)
}

#[slot(urEnqueueUSMFill2D)]
fn fill_2d(
    queue: Ref<Queue>,
    to: Target,
    pitch: usize,
    _length: usize,
    #[len(_length)] pattern: Bytes,
    width: usize,
    height: usize,
    order: Enqueue,
) -> Result<()> {
    let fill = Command::fill_2d((to.0, pitch), pattern.0, width, height)?;
    order.submit(&queue, CommandKind::UsmFill2d, false, fill)
}

#[slot(urEnqueueUSMPrefetch)]
fn enqueue_prefetch(
    queue: Ref<Queue>,
    start: Source,
    size: usize,
    flags: ur_usm_migration_flags_t,
    order: Enqueue,
) -> Result<()> {
    order.submit(
        &queue,
        CommandKind::Prefetch,
        false,
        prefetch(start, size, flags)?,
    )
}

#[slot(urEnqueueUSMAdvise)]
fn advise(
    queue: Ref<Queue>,
    start: Source,
    size: usize,
    flags: ur_usm_advice_flags_t,
    event: Option<Out<ur_event_handle_t>>,
) -> Result<()> {
    let (start, advice) = (start.0, &advice(flags)?);
    Enqueue::unordered(event).submit(
        &queue,
        CommandKind::Advise,
        false,
        Command::Advise {
            start,
            size,
            advice,
        },
    )
}
