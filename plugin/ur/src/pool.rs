//! UR's entry points for USM pools, and for allocations and frees that are enqueued on a queue.

use crate::prelude::*;

/// Returns the pool's options, and `maxPoolableSize` if the descriptor's chain has limits.
///
/// # Safety
/// The descriptor's chain is as the interface describes it.
unsafe fn options(desc: ur_usm_pool_desc_t) -> Result<(PoolOptions, Option<usize>)> {
    // SAFETY: the caller's promise.
    let (limits, buffer) = unsafe {
        (
            chained::<ur_usm_pool_limits_desc_t>(
                desc.pNext,
                UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC,
            )?,
            chained::<ur_usm_pool_buffer_desc_t>(
                desc.pNext,
                UR_STRUCTURE_TYPE_USM_POOL_BUFFER_DESC,
            )?,
        )
    };
    ensure!(
        buffer.is_none(),
        Unsupported,
        "a pool cannot be made over the caller's memory"
    );
    let flags = check_flags(desc.flags, UR_USM_POOL_FLAGS_MASK)?;
    let options = PoolOptions {
        zeroed: flags & UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK.0 != 0,
        ..PoolOptions::default()
    };
    Ok((options, limits.map(|limits| limits.maxPoolableSize)))
}

#[entry(urUSMPoolCreate)]
unsafe fn create(
    context: Ref<Context>,
    desc: In<ur_usm_pool_desc_t>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result<()> {
    // SAFETY: the caller passes a valid `pNext` chain.
    let (options, largest_pooled) = unsafe { options(desc.0) }?;
    out.put_new(UsmPool::new(
        &context,
        PoolOptions {
            largest_pooled,
            ..options
        },
    ))
}

/// libsycl passes a pool's `maximum_size` here as `maxPoolableSize`, with 0 for no limit.
#[entry(urUSMPoolCreateExp)]
unsafe fn create_for_device(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: In<ur_usm_pool_desc_t>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result<()> {
    context.check_device(&device)?;
    // SAFETY: the caller passes a valid `pNext` chain.
    let (options, largest) = unsafe { options(desc.0) }?;
    let capacity = largest.filter(|bytes| *bytes > 0);
    out.put_new(UsmPool::new(
        &context,
        PoolOptions {
            capacity,
            ..options
        },
    ))
}

/// A default pool is destroyed with its context, so this does nothing for one.
#[entry(urUSMPoolDestroyExp)]
fn destroy(context: Ref<Context>, device: Ref<Device>, pool: Handle<UsmPool>) -> Result<()> {
    let found = pool.get()?;
    found.check_context(&context)?;
    match found == UsmPool::default_of(&context, &device)? {
        true => Ok(()),
        false => release(pool),
    }
}

#[entry(urUSMPoolGetInfo)]
fn info(pool: Ref<UsmPool>, key: ur_usm_pool_info_t, info: InfoWriter) -> Result<Written> {
    let stats = pool.stats(|stats| *stats)?;
    match key {
        UR_USM_POOL_INFO_REFERENCE_COUNT => info.put(pool.external_count()),
        UR_USM_POOL_INFO_CONTEXT => info.put_handle(&pool.context()?),
        UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP => info.put(stats.threshold),
        UR_USM_POOL_INFO_MAXIMUM_SIZE_EXP => info.put(pool.options().capacity.unwrap_or(0)),
        UR_USM_POOL_INFO_RESERVED_CURRENT_EXP => info.put(stats.reserved.now),
        UR_USM_POOL_INFO_RESERVED_HIGH_EXP => info.put(stats.reserved.peak),
        UR_USM_POOL_INFO_USED_CURRENT_EXP => info.put(stats.used.now),
        UR_USM_POOL_INFO_USED_HIGH_EXP => info.put(stats.used.peak),
        _ => Err(unknown_query(key)),
    }
}

/// This entry point has no parameter for the buffer's size, so `value` is assumed to have space for
/// a `size_t`.
#[entry(urUSMPoolGetInfoExp)]
unsafe fn unsized_info(
    pool: Ref<UsmPool>,
    key: ur_usm_pool_info_t,
    value: *mut c_void,
    needed: *mut usize,
) -> Result<Written> {
    // SAFETY: `value` has space for the queried value, and none is larger than a `size_t`.
    info(pool, key, unsafe {
        ThreeArgs::<Abi>::convert(size_of::<usize>(), value, needed)
    }?)
}

/// Setting a high watermark resets it to the current usage, regardless of `value`.
#[entry(urUSMPoolSetInfoExp)]
unsafe fn set_info(
    pool: Ref<UsmPool>,
    key: ur_usm_pool_info_t,
    value: *mut c_void,
    size: usize,
) -> Result<()> {
    ensure!(
        size >= size_of::<usize>(),
        InvalidSize,
        "the value has only {size} bytes"
    );
    // SAFETY: the value is null, or as long as the size says.
    let In(value): In<usize> = unsafe { Arg::<Abi>::convert(value.cast(), "value") }?;
    pool.stats(|stats| {
        match key {
            UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP => stats.threshold = value,
            UR_USM_POOL_INFO_RESERVED_HIGH_EXP => stats.reserved.peak = stats.reserved.now,
            UR_USM_POOL_INFO_USED_HIGH_EXP => stats.used.peak = stats.used.now,
            _ => return Err(unknown_query(key)),
        }
        Ok(())
    })?
}

#[entry(urUSMPoolGetDefaultDevicePoolExp)]
fn default_pool(
    context: Ref<Context>,
    device: Ref<Device>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result<()> {
    out.put(UsmPool::default_of(&context, &device)?.handle() as _)
}

#[entry(urUSMPoolGetDevicePoolExp)]
fn current_pool(
    context: Ref<Context>,
    device: Ref<Device>,
    out: Out<ur_usm_pool_handle_t>,
) -> Result<()> {
    out.put(UsmPool::current_of(&context, &device)?.handle() as _)
}

#[entry(urUSMPoolSetDevicePoolExp)]
fn choose_pool(context: Ref<Context>, device: Ref<Device>, pool: Ref<UsmPool>) -> Result<()> {
    UsmPool::choose(&pool, &context, &device)
}

#[entry(urUSMPoolTrimToExp)]
fn trim(context: Ref<Context>, device: Ref<Device>, pool: Ref<UsmPool>, keep: usize) -> Result<()> {
    context.check_device(&device)?;
    pool.check_context(&context)?;
    pool.trim_to(keep)
}

/// Defines the three enqueued allocations, which differ only in the kind of memory. They cannot
/// take `EventArgs`, because the pointer's output lies between the wait list and the event.
macro_rules! allocations {
    ($($slot:ident $function:ident $kind:ident,)*) => {$(
        #[entry($slot)]
        unsafe fn $function(
            queue: Ref<Queue>,
            pool: Option<Ref<UsmPool>>,
            size: usize,
            properties: Option<&ur_exp_async_usm_alloc_properties_t>,
            count: u32,
            waits: *const ur_event_handle_t,
            out: Out<*mut c_void>,
            event: *mut ur_event_handle_t,
        ) -> Result<()> {
            let flags = properties.map_or(0, |properties| properties.flags);
            check_flags(flags, UR_EXP_ASYNC_USM_ALLOC_FLAGS_MASK)?;
            // SAFETY: the caller passes `count` events, and null or a valid output.
            let events: EventArgs = unsafe { ThreeArgs::<Abi>::convert(count, waits, event) }?;
            events.with(CommandKind::Allocate(MemoryKind::$kind), false, |args| {
                let (address, event) = Queue::allocate(&queue, MemoryKind::$kind, pool, size, args)?;
                out.write(address.as_ptr());
                Ok(event)
            })
        }
    )*};
}

allocations! {
    urEnqueueUSMDeviceAllocExp allocate_device Device,
    urEnqueueUSMSharedAllocExp allocate_shared Shared,
    urEnqueueUSMHostAllocExp allocate_host Host,
}

/// `_pool` is ignored, because zepi knows the pool of each allocation.
#[entry(urEnqueueUSMFreeExp)]
fn free(
    queue: Ref<Queue>,
    _pool: Option<Ref<UsmPool>>,
    pointer: DstPtr,
    events: EventArgs,
) -> Result<()> {
    events.with(CommandKind::Free, false, |args| {
        Queue::free(&queue, pointer.0, args)
    })
}

retain_and_release!(UsmPool(urUSMPoolRetain)(urUSMPoolRelease));
