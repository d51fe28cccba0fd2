//! UR's entry points that configure, query and import kernels.

use crate::prelude::*;

#[entry(urKernelSetExecInfo)]
fn set_exec_info(
    kernel: Borrowed<Kernel>,
    key: ur_kernel_exec_info_t,
    _size: usize,
    _properties: *const ur_kernel_exec_info_properties_t,
    #[len(_size)] value: Bytes,
) -> Result<()> {
    let short = || error!(InvalidSize, "the value is too short");
    match key {
        UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS if *value.0.first().ok_or_else(short)? == 0 => {}
        // Level Zero takes no list of pointers, so the kernel is allowed to access every
        // allocation.
        UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS | UR_KERNEL_EXEC_INFO_USM_PTRS => {
            kernel.allow_indirect_access()
        }
        UR_KERNEL_EXEC_INFO_CACHE_CONFIG => {
            let word = u32::from_ne_bytes(*value.0.first_chunk().ok_or_else(short)?);
            kernel.set_cache_config(match ur_kernel_cache_config_t(word) {
                UR_KERNEL_CACHE_CONFIG_DEFAULT => CacheConfig::Default,
                UR_KERNEL_CACHE_CONFIG_LARGE_SLM => CacheConfig::LargeLocalMemory,
                UR_KERNEL_CACHE_CONFIG_LARGE_DATA => CacheConfig::LargeData,
                other => return Err(unknown(other)),
            })
        }
        _ => return Err(unknown(key)),
    }
    Ok(())
}

#[entry(urKernelGetInfo)]
fn info(kernel: Ref<Kernel>, key: ur_kernel_info_t, info: InfoWriter) -> Result<Written> {
    let program = kernel.program();
    match key {
        UR_KERNEL_INFO_FUNCTION_NAME => info.put_text(kernel.name().to_bytes()),
        UR_KERNEL_INFO_NUM_ARGS => info.put(kernel.argument_count()),
        UR_KERNEL_INFO_REFERENCE_COUNT => info.put(kernel.external_count()),
        UR_KERNEL_INFO_CONTEXT => info.put_handle(program.context()),
        UR_KERNEL_INFO_PROGRAM => info.put_handle(program),
        UR_KERNEL_INFO_ATTRIBUTES => info.put_text(kernel.attributes()?),
        UR_KERNEL_INFO_SPILL_MEM_SIZE => {
            let spill = |device| Ok(kernel.properties(device)?.spill_memory);
            info.put_all(
                &program
                    .possible_devices()
                    .iter()
                    .map(spill)
                    .collect::<Result<Vec<u32>>>()?,
            )
        }
        _ => Err(unknown_query(key)),
    }
}

#[entry(urKernelGetGroupInfo)]
fn group_info(
    kernel: Ref<Kernel>,
    device: Ref<Device>,
    key: ur_kernel_group_info_t,
    info: InfoWriter,
) -> Result<Written> {
    let properties = kernel.properties(&device)?;
    let most = device.properties().compute.maxTotalGroupSize;
    let size = match key {
        UR_KERNEL_GROUP_INFO_GLOBAL_WORK_SIZE => return info.put(device.max_global_sizes()),
        UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE => {
            return info.put(properties.required_group_size.map(|n| n as usize));
        }
        UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE => properties.max_group_size.unwrap_or(most),
        UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE => properties.local_memory,
        UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE => properties.private_memory,
        UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            device.preferred_group_size_multiple()
        }
        _ => return Err(unknown_query(key)),
    };
    info.put(size as usize)
}

#[entry(urKernelGetSubGroupInfo)]
fn sub_group_info(
    kernel: Ref<Kernel>,
    device: Ref<Device>,
    key: ur_kernel_sub_group_info_t,
    info: InfoWriter,
) -> Result<Written> {
    let properties = kernel.properties(&device)?;
    info.put::<u32>(match key {
        UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE => properties.max_sub_group_size,
        UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS => properties.max_sub_groups,
        UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS => properties.required_sub_groups,
        UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL => properties.required_sub_group_size,
        _ => return Err(unknown_query(key)),
    })
}

#[entry(urKernelGetSuggestedLocalWorkSize)]
pub unsafe fn suggest_group_size(
    kernel: Ref<Kernel>,
    queue: Ref<Queue>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    out: *mut usize,
) -> Result<()> {
    let launch = NdRange::new(dimensions, offset, global, None, false)?;
    ensure!(!out.is_null(), NullPointer, "out is null");
    let size = kernel
        .group_size(queue.device(), &launch)?
        .map(|n| n as usize);
    // SAFETY: `out` has space for one size for each dimension, and there are at most three.
    unsafe { out.copy_from_nonoverlapping(size.as_ptr(), dimensions as usize) };
    Ok(())
}

pub fn max_cooperative_groups(
    kernel: &Kernel,
    device: Option<&Ref<Device>>,
    dimensions: u32,
    local: &[usize],
) -> Result<u32> {
    let one_group = NdRange::new(dimensions, None, local, None, true)?;
    kernel.max_cooperative_groups(device, one_group.global)
}

#[entry(urKernelSuggestMaxCooperativeGroupCount)]
fn cooperative_groups(
    kernel: Ref<Kernel>,
    device: Ref<Device>,
    dimensions: u32,
    #[len(dimensions.min(3))] local: &[usize],
    _local_memory: usize,
    out: Out<u32>,
) -> Result<()> {
    out.put(max_cooperative_groups(
        &kernel,
        Some(&device),
        dimensions,
        local,
    )?)
}

#[entry(urKernelCreateWithNativeHandle)]
fn import(
    handle: NativeHandle,
    context: Ref<Context>,
    program: Option<Ref<Program>>,
    properties: Option<&ur_kernel_native_properties_t>,
    out: Out<ur_kernel_handle_t>,
) -> Result<()> {
    let native: Native<_> = adopted!(handle, properties);
    let program = program.map_or_else(|| Kernel::program_of(native.handle()), Ok)?;
    out.put_new(Kernel::import(&context, program, native)?)
}
