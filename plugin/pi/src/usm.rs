//! Unified shared memory.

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
            // It places memory on an FPGA, and means nothing here.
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

/// On Level Zero, SYCL programs pass `ze_memory_advice_t` values. Above those lie only PI's bits
/// for other backends, which are accepted and ignored.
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
    start: Source,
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
    context: Lent<Context>,
    properties: Pairs<*mut u64>,
    size: usize,
    alignment: u32,
) -> Result<()> {
    out.write(
        Context::allocate(
            &context,
            MemoryKind::Host,
            None,
            size,
            options(&properties.0, alignment)?,
        )?
        .as_ptr(),
    );
    Ok(())
}

#[entry(piextUSMDeviceAlloc)]
fn allocate_device(
    out: Out<*mut c_void>,
    context: Lent<Context>,
    device: Lent<Device>,
    properties: Pairs<*mut u64>,
    size: usize,
    alignment: u32,
) -> Result<()> {
    out.write(
        Context::allocate(
            &context,
            MemoryKind::Device,
            Some(&device),
            size,
            options(&properties.0, alignment)?,
        )?
        .as_ptr(),
    );
    Ok(())
}

#[entry(piextUSMSharedAlloc)]
fn allocate_shared(
    out: Out<*mut c_void>,
    context: Lent<Context>,
    device: Lent<Device>,
    properties: Pairs<*mut u64>,
    size: usize,
    alignment: u32,
) -> Result<()> {
    out.write(
        Context::allocate(
            &context,
            MemoryKind::Shared,
            Some(&device),
            size,
            options(&properties.0, alignment)?,
        )?
        .as_ptr(),
    );
    Ok(())
}

#[entry(piextUSMFree)]
fn free(context: Lent<Context>, pointer: Option<Target>) -> Result<()> {
    pointer.map_or(Ok(()), |pointer| context.free(pointer.0))
}

#[entry(piextUSMGetMemAllocInfo)]
fn info(
    context: Ref<Context>,
    pointer: Option<Source>,
    key: pi_mem_alloc_info,
    reply: Reply,
) -> Result<Answered> {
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
        PI_MEM_ALLOC_TYPE => reply.put(match found.as_ref().map(|found| found.kind) {
            None => PI_MEM_TYPE_UNKNOWN,
            Some(MemoryKind::Host) => PI_MEM_TYPE_HOST,
            Some(MemoryKind::Device) => PI_MEM_TYPE_DEVICE,
            Some(MemoryKind::Shared) => PI_MEM_TYPE_SHARED,
        }),
        PI_MEM_ALLOC_BASE_PTR => reply.put(known()?.base.as_ptr()),
        PI_MEM_ALLOC_SIZE => reply.put(known()?.size),
        PI_MEM_ALLOC_DEVICE => reply.put_handle(known()?.device),
        _ => Err(unknown(key)),
    }
}

#[entry(piextUSMImport)]
fn import(start: Source, size: usize, context: Ref<Context>) -> Result<()> {
    context.import_host_memory(start.0, size)
}

#[entry(piextUSMRelease)]
fn end_import(start: Source, context: Ref<Context>) -> Result<()> {
    context.release_host_memory(start.0)
}

#[entry(piextUSMEnqueueMemcpy)]
fn copy(
    queue: Lent<Queue>,
    blocking: pi_bool,
    to: Target,
    from: Source,
    size: usize,
    order: Enqueue,
) -> Result<()> {
    order.copy(&queue, blocking != PI_FALSE, to, from, size)
}

#[entry(piextUSMEnqueueMemset)]
fn memset(queue: Ref<Queue>, to: Target, value: i32, size: usize, order: Enqueue) -> Result<()> {
    order.submit(
        &queue,
        CommandKind::UsmFill,
        false,
        Command::linear_fill(Place::Pointer(to.0), 0, size, &[value as u8]),
    )
}

#[entry(piextUSMEnqueueMemcpy2D)]
fn copy_2d(
    queue: Ref<Queue>,
    blocking: pi_bool,
    to: Target,
    to_pitch: usize,
    from: Source,
    from_pitch: usize,
    width: usize,
    height: usize,
    order: Enqueue,
) -> Result<()> {
    let copy = Command::copy_2d((to.0, to_pitch), (from.0, from_pitch), width, height)?;
    order.submit(&queue, CommandKind::UsmCopy, blocking != PI_FALSE, copy)
}

#[entry(piextUSMEnqueueFill2D)]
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
    order.submit(&queue, CommandKind::UsmFill, false, fill)
}

#[entry(piextUSMEnqueueMemset2D)]
fn memset_2d(
    queue: Ref<Queue>,
    to: Target,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
    order: Enqueue,
) -> Result<()> {
    fill_2d(
        queue,
        to,
        pitch,
        1,
        Bytes(&[value as u8]),
        width,
        height,
        order,
    )
}

#[entry(piextUSMEnqueuePrefetch)]
fn enqueue_prefetch(
    queue: Ref<Queue>,
    start: Source,
    size: usize,
    flags: pi_usm_migration_flags,
    order: Enqueue,
) -> Result<()> {
    order.submit(
        &queue,
        CommandKind::Prefetch,
        false,
        prefetch(start, size, flags)?,
    )
}

#[entry(piextUSMEnqueueMemAdvise)]
fn advise(
    queue: Ref<Queue>,
    start: Source,
    size: usize,
    value: pi_mem_advice,
    event: Option<Out<pi_event>>,
) -> Result<()> {
    Enqueue::unordered(event).submit(
        &queue,
        CommandKind::Advise,
        false,
        Command::Advise {
            start: start.0,
            size,
            advice: advice(value)?.as_slice(),
        },
    )
}
