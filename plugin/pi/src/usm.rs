//! PI's entry points for unified shared memory (USM).

use zepi_core::ze::*;

use crate::prelude::*;

#[inline]
fn options(properties: &[(u64, u64)], alignment: u32) -> Result<UsmOptions<'static>> {
    const KNOWN: u64 = PI_MEM_ALLOC_WRTITE_COMBINED
        | PI_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE
        | PI_MEM_ALLOC_INITIAL_PLACEMENT_HOST
        | PI_MEM_ALLOC_DEVICE_READ_ONLY;
    let mut flags = 0;
    for &(key, value) in properties {
        match key {
            PI_MEM_ALLOC_FLAGS if value & !KNOWN == 0 => flags |= value,
            // This property is for FPGAs, so it is accepted and ignored.
            PI_MEM_USM_ALLOC_BUFFER_LOCATION => {}
            _ => return Err(unknown((key, value))),
        }
    }
    Ok(UsmOptions {
        alignment: alignment as usize,
        pool: None,
        write_combined: flags & PI_MEM_ALLOC_WRTITE_COMBINED != 0,
        start_on_device: flags & PI_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE != 0,
        start_on_host: flags & PI_MEM_ALLOC_INITIAL_PLACEMENT_HOST != 0,
    })
}

/// On Level Zero, SYCL programs pass `ze_memory_advice_t` values. Larger values are PI's flags for
/// other backends, which are accepted and ignored.
pub fn advice(value: pi_mem_advice) -> Result<Option<ze_memory_advice_t>> {
    if value.0 >= 2 * PI_MEM_ADVICE_HIP_UNSET_COARSE_GRAINED.0 {
        return Err(unknown(value));
    }
    Ok(
        (value.0 <= ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION.0)
            .then_some(_ze_memory_advice_t(value.0)),
    )
}

pub fn prefetch(
    start: SrcPtr,
    size: usize,
    flags: pi_usm_migration_flags,
) -> Result<Command<'static>> {
    if flags.0 & !PI_USM_MIGRATION_TBD0.0 == 0 {
        Ok(Command::Prefetch {
            start: start.0,
            size,
        })
    } else {
        Err(unknown(flags))
    }
}

#[entry(piextUSMHostAlloc)]
fn allocate_host(
    out: Out<*mut c_void>,
    context: Borrowed<Context>,
    properties: Pairs<*mut u64>,
    size: usize,
    alignment: u32,
) -> Result<()> {
    let options = options(&properties.0, alignment)?;
    out.put(Context::allocate(&context, MemoryKind::Host, None, size, options)?.as_ptr())
}

#[entry(piextUSMDeviceAlloc)]
fn allocate_device(
    out: Out<*mut c_void>,
    context: Borrowed<Context>,
    device: Borrowed<Device>,
    properties: Pairs<*mut u64>,
    size: usize,
    alignment: u32,
) -> Result<()> {
    let (device, options) = (Some(&*device), options(&properties.0, alignment)?);
    out.put(Context::allocate(&context, MemoryKind::Device, device, size, options)?.as_ptr())
}

#[entry(piextUSMSharedAlloc)]
fn allocate_shared(
    out: Out<*mut c_void>,
    context: Borrowed<Context>,
    device: Borrowed<Device>,
    properties: Pairs<*mut u64>,
    size: usize,
    alignment: u32,
) -> Result<()> {
    let (device, options) = (Some(&*device), options(&properties.0, alignment)?);
    out.put(Context::allocate(&context, MemoryKind::Shared, device, size, options)?.as_ptr())
}

#[entry(piextUSMFree)]
fn free(context: Borrowed<Context>, pointer: Option<DstPtr>) -> Result<()> {
    pointer.map_or(Ok(()), |pointer| context.free(pointer.0))
}

#[entry(piextUSMGetMemAllocInfo)]
fn info(
    context: Ref<Context>,
    pointer: Option<SrcPtr>,
    key: pi_mem_alloc_info,
    info: InfoWriter,
) -> Result<Written> {
    let found = pointer
        .map(|pointer| context.usm_info(pointer.0))
        .transpose()?
        .flatten();
    let known = || {
        found.as_ref().ok_or_else(|| {
            error!(
                InvalidValue,
                "the pointer is in no allocation of the context"
            )
        })
    };
    match key {
        PI_MEM_ALLOC_TYPE => info.put(match found.as_ref().map(|found| found.kind) {
            None => PI_MEM_TYPE_UNKNOWN,
            Some(MemoryKind::Host) => PI_MEM_TYPE_HOST,
            Some(MemoryKind::Device) => PI_MEM_TYPE_DEVICE,
            Some(MemoryKind::Shared) => PI_MEM_TYPE_SHARED,
        }),
        PI_MEM_ALLOC_BASE_PTR => info.put(known()?.base.as_ptr()),
        PI_MEM_ALLOC_SIZE => info.put(known()?.size),
        PI_MEM_ALLOC_DEVICE => info.put_handle(known()?.device),
        _ => Err(unknown(key)),
    }
}

#[entry(piextUSMImport)]
fn import(start: SrcPtr, size: usize, context: Ref<Context>) -> Result<()> {
    context.import_host_memory(start.0, size)
}

#[entry(piextUSMRelease)]
fn end_import(start: SrcPtr, context: Ref<Context>) -> Result<()> {
    context.release_host_memory(start.0)
}

#[entry(piextUSMEnqueueMemset)]
fn memset(queue: Ref<Queue>, to: DstPtr, value: i32, size: usize, events: EventArgs) -> Result<()> {
    events.submit(
        &queue,
        CommandKind::UsmFill,
        false,
        Command::linear_fill(Operand::Pointer(to.0), 0, size, &[value as u8]),
    )
}

#[entry(piextUSMEnqueueMemset2D)]
fn memset_2d(
    queue: Ref<Queue>,
    to: DstPtr,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
    events: EventArgs,
) -> Result<()> {
    let pattern = Bytes(&[value as u8]);
    crate::common::fill_2d(queue, to, pitch, 1, pattern, width, height, events)
}

#[entry(piextUSMEnqueuePrefetch)]
fn enqueue_prefetch(
    queue: Ref<Queue>,
    start: SrcPtr,
    size: usize,
    flags: pi_usm_migration_flags,
    events: EventArgs,
) -> Result<()> {
    events.submit(
        &queue,
        CommandKind::Prefetch,
        false,
        prefetch(start, size, flags)?,
    )
}

#[entry(piextUSMEnqueueMemAdvise)]
fn advise(
    queue: Ref<Queue>,
    start: SrcPtr,
    size: usize,
    value: pi_mem_advice,
    event: Option<Out<pi_event>>,
) -> Result<()> {
    EventArgs::advise(
        &queue,
        Command::Advise {
            start: start.0,
            size,
            advice: advice(value)?.as_slice(),
        },
        event,
    )
}
