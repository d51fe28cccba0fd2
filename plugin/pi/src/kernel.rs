//! PI's entry points for kernel arguments, kernel queries and launches.

use crate::prelude::*;

/// If `value` is null, the argument is `size` bytes of local memory.
#[entry(piKernelSetArg)]
fn set_bytes(
    kernel: Borrowed<Kernel>,
    index: u32,
    size: usize,
    #[len(size)] value: Option<Bytes>,
) -> Result<()> {
    kernel.set_argument(
        index,
        value.map_or(Argument::Local(size), |value| Argument::Bytes(value.0)),
    )
}

/// `value` points to the pointer. As in OpenCL, the size is ignored.
#[entry(piextKernelSetArgPointer)]
unsafe fn set_pointer(
    kernel: Borrowed<Kernel>,
    index: u32,
    _size: usize,
    value: *const c_void,
) -> Result<()> {
    // SAFETY: `value` is null or the address of a pointer. The caller keeps the memory behind that
    // pointer alive.
    let address = unsafe {
        let pointer = if value.is_null() {
            value
        } else {
            value.cast::<*const c_void>().read_unaligned()
        };
        (!pointer.is_null()).then(|| Address::new(pointer))
    };
    kernel.set_argument(index, Argument::Pointer(address))
}

#[entry(piextKernelSetArgMemObj)]
fn set_memory(
    kernel: Borrowed<Kernel>,
    index: u32,
    properties: Option<&pi_mem_obj_property>,
    value: Option<&pi_mem>,
) -> Result<()> {
    let Some(handle) = value.filter(|handle| !handle.is_null()) else {
        return kernel.set_argument(index, Argument::Pointer(None));
    };
    let access = match properties
        .map(|properties| (properties.type_, _pi_mem_obj_access(properties.mem_access)))
    {
        Some((PI_KERNEL_ARG_MEM_OBJ_ACCESS, PI_ACCESS_READ_ONLY)) => Access::Read,
        Some((PI_KERNEL_ARG_MEM_OBJ_ACCESS, PI_ACCESS_WRITE_ONLY | PI_ACCESS_READ_WRITE))
        | None => Access::Write,
        Some(other) => return Err(unknown(other)),
    };
    // SAFETY: the caller keeps its reference to the memory object during the call.
    let memory: Borrowed<Memory> = unsafe { Arg::<Abi>::convert(*handle, "value") }?;
    kernel.set_argument(index, Argument::Memory(&memory, access))
}

#[entry(piextKernelSetArgSampler)]
fn set_sampler(kernel: Borrowed<Kernel>, index: u32, value: &pi_sampler) -> Result<()> {
    kernel.set_argument(
        index,
        Argument::Sampler(&Handle::new(*value as usize).get()?),
    )
}

#[entry(piKernelSetExecInfo)]
fn set_exec_info(
    kernel: Ref<Kernel>,
    key: pi_kernel_exec_info,
    _size: usize,
    #[len(_size)] value: Bytes,
) -> Result<()> {
    let word = || {
        value
            .0
            .first_chunk()
            .map(|bytes| u32::from_ne_bytes(*bytes))
            .ok_or_else(|| error!(InvalidValue, "the value is too short"))
    };
    match key {
        PI_USM_INDIRECT_ACCESS if word()? == PI_FALSE => {}
        // Level Zero takes no list of pointers, so the kernel is allowed to access every
        // allocation.
        PI_USM_INDIRECT_ACCESS | PI_USM_PTRS => kernel.allow_indirect_access(),
        PI_EXT_KERNEL_EXEC_INFO_CACHE_CONFIG => {
            kernel.set_cache_config(match _pi_kernel_cache_config(word()?) {
                PI_EXT_KERNEL_EXEC_INFO_CACHE_DEFAULT => CacheConfig::Default,
                PI_EXT_KERNEL_EXEC_INFO_CACHE_LARGE_SLM => CacheConfig::LargeLocalMemory,
                PI_EXT_KERNEL_EXEC_INFO_CACHE_LARGE_DATA => CacheConfig::LargeData,
                other => return Err(unknown(other)),
            })
        }
        _ => return Err(unknown(key)),
    }
    Ok(())
}

#[entry(piKernelGetInfo)]
fn info(kernel: Ref<Kernel>, key: pi_kernel_info, info: InfoWriter) -> Result<Written> {
    match key {
        PI_KERNEL_INFO_FUNCTION_NAME => info.put_text(kernel.name().to_bytes()),
        PI_KERNEL_INFO_NUM_ARGS => info.put(kernel.argument_count()),
        PI_KERNEL_INFO_REFERENCE_COUNT => info.put(kernel.external_count()),
        PI_KERNEL_INFO_CONTEXT => info.put_handle(kernel.program().context()),
        PI_KERNEL_INFO_PROGRAM => info.put_handle(kernel.program()),
        PI_KERNEL_INFO_ATTRIBUTES => info.put_text(kernel.attributes()?),
        _ => Err(unknown(key)),
    }
}

#[entry(piKernelGetGroupInfo)]
fn group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    key: pi_kernel_group_info,
    info: InfoWriter,
) -> Result<Written> {
    // libsycl makes this query before every launch.
    if key == PI_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE
        && let Some(kernel) = kernel.borrow()
        && let Some(properties) = kernel.known_properties(device.address())
    {
        return info.put(properties.required_group_size.map(|n| n as usize));
    }
    rare_group_info(kernel, device, key, info)
}

#[cold]
fn rare_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    key: pi_kernel_group_info,
    info: InfoWriter,
) -> Result<Written> {
    let (kernel, device) = (kernel.get()?, device.get()?);
    let (properties, limits) = (kernel.properties(&device)?, &device.properties().compute);
    match key {
        PI_KERNEL_GROUP_INFO_GLOBAL_WORK_SIZE => info.put(device.max_global_sizes()),
        PI_KERNEL_GROUP_INFO_WORK_GROUP_SIZE => info.put(
            properties
                .max_group_size
                .unwrap_or(limits.maxTotalGroupSize) as usize,
        ),
        PI_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE => {
            info.put(properties.required_group_size.map(|n| n as usize))
        }
        PI_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE => info.put::<u64>(properties.local_memory.into()),
        PI_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE => info.put::<u64>(properties.private_memory.into()),
        PI_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            info.put(device.preferred_group_size_multiple() as usize)
        }
        PI_KERNEL_GROUP_INFO_NUM_REGS => Err(error!(
            Unsupported,
            "Level Zero does not report a kernel's registers"
        )),
        _ => Err(unknown(key)),
    }
}

#[entry(piKernelGetSubGroupInfo)]
fn sub_group_info(
    kernel: Ref<Kernel>,
    device: Ref<Device>,
    key: pi_kernel_sub_group_info,
    _input_size: usize,
    _input: *const c_void,
    info: InfoWriter,
) -> Result<Written> {
    let properties = kernel.properties(&device)?;
    info.put::<u32>(match key {
        PI_KERNEL_MAX_SUB_GROUP_SIZE => properties.max_sub_group_size,
        PI_KERNEL_MAX_NUM_SUB_GROUPS => properties.max_sub_groups,
        PI_KERNEL_COMPILE_NUM_SUB_GROUPS => properties.required_sub_groups,
        PI_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => properties.required_sub_group_size,
        _ => return Err(unknown(key)),
    })
}

#[entry(piextKernelSuggestMaxCooperativeGroupCount)]
fn cooperative_groups(
    kernel: Ref<Kernel>,
    group_size: usize,
    _local_memory: usize,
    out: Out<u32>,
) -> Result<()> {
    out.put(kernel.max_cooperative_groups(None, [group_size, 1, 1])?)
}

#[entry(piextKernelCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    program: Ref<Program>,
    transferred: bool,
    out: Out<pi_kernel>,
) -> Result<()> {
    out.put_new(Kernel::import(
        &context,
        program,
        native(handle, transferred),
    )?)
}

#[entry(piEnqueueKernelLaunch)]
fn launch(
    queue: Borrowed<Queue>,
    kernel: Borrowed<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    events: EventArgs,
) -> Result<()> {
    let range = NdRange::new(dimensions, offset, global, local, false)?;
    events.launch(&queue, &KernelLaunch::new(&kernel, &range))
}

#[entry(piextEnqueueCooperativeKernelLaunch)]
fn launch_cooperatively(
    queue: Borrowed<Queue>,
    kernel: Borrowed<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    events: EventArgs,
) -> Result<()> {
    let range = NdRange::new(dimensions, offset, global, local, true)?;
    events.launch(&queue, &KernelLaunch::new(&kernel, &range))
}
