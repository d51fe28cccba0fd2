//! UR's kernel argument lists, and the launch entry point that takes such a list.

use crate::prelude::*;

/// Converts UR's memory flags to an access mode. With no flag set, the access is read-write.
#[inline]
pub fn access(flags: ur_mem_flags_t) -> Result<Access> {
    Ok(
        match ur_mem_flag_t(check_flags(flags, UR_MEM_FLAGS_MASK)?) {
            UR_MEM_FLAG_READ_ONLY => Access::Read,
            _ => Access::Write,
        },
    )
}

/// A list of kernel arguments whose items are not checked yet.
pub struct KernelArgs<'a>(&'a [ur_exp_kernel_arg_properties_t]);

impl Array<Abi> for KernelArgs<'_> {
    type Raw = *const ur_exp_kernel_arg_properties_t;

    #[inline]
    unsafe fn convert(list: Self::Raw, length: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Array::<Abi>::convert(list, length, name) }.map(Self)
    }
}

impl KernelArgs<'_> {
    /// Sets all the arguments, or none if one is invalid.
    #[inline]
    pub fn set(&self, arguments: &mut ArgCache) -> Result<()> {
        self.for_each(
            #[inline(always)]
            |index, argument| arguments.check(index, argument),
        )?;
        self.for_each(
            #[inline(always)]
            |index, argument| arguments.set(index, argument),
        )
    }

    #[inline(always)]
    fn for_each(&self, mut action: impl FnMut(u32, Argument) -> Result<()>) -> Result<()> {
        for given in self.0 {
            let (index, value) = (given.index, &given.value);
            // SAFETY: `type_` says which member of the union is set, and the caller of `convert`
            // promised that it is valid.
            unsafe {
                match given.type_ {
                    UR_EXP_KERNEL_ARG_TYPE_VALUE => {
                        let Bytes(bytes) =
                            Array::<Abi>::convert(value.value, given.size, "a value")?;
                        action(index, Argument::Bytes(bytes))
                    }
                    UR_EXP_KERNEL_ARG_TYPE_POINTER => {
                        let pointer: Option<SrcPtr> = Arg::<Abi>::convert(value.pointer, "")?;
                        action(index, Argument::Pointer(pointer.map(|pointer| pointer.0)))
                    }
                    UR_EXP_KERNEL_ARG_TYPE_LOCAL => action(index, Argument::Local(given.size)),
                    UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ => {
                        let memory: Option<Borrowed<Memory>> =
                            Arg::<Abi>::convert(value.memObjTuple.hMem, "")?;
                        action(
                            index,
                            Argument::memory(memory.as_deref(), access(value.memObjTuple.flags)?),
                        )
                    }
                    UR_EXP_KERNEL_ARG_TYPE_SAMPLER => {
                        let sampler: Borrowed<Sampler> =
                            Arg::<Abi>::convert(value.sampler, "a sampler")?;
                        action(index, Argument::Sampler(&sampler))
                    }
                    other => Err(unknown(other)),
                }
            }?;
        }
        Ok(())
    }
}

#[cold]
pub fn unsupported_property() -> Error {
    error!(
        Unsupported,
        "Level Zero has no clusters, and takes local memory only as an argument"
    )
}

/// Returns whether the properties ask for a cooperative launch. The flag for opportunistic queue
/// serialisation is a hint, and is ignored.
///
/// # Safety
/// The chain is as the interface describes it.
#[inline]
pub unsafe fn is_cooperative(
    properties: Option<&ur_kernel_launch_ext_properties_t>,
) -> Result<bool> {
    let Some(properties) = properties else {
        return Ok(false);
    };
    for stype in [
        UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY,
        UR_STRUCTURE_TYPE_KERNEL_LAUNCH_WORKGROUP_PROPERTY,
    ] {
        // SAFETY: the caller's promise.
        if unsafe { chained::<ur_base_properties_t>(properties.pNext, stype) }?.is_some() {
            return Err(unsupported_property());
        }
    }
    Ok(check_flags(properties.flags, UR_KERNEL_LAUNCH_FLAGS_MASK)?
        & UR_KERNEL_LAUNCH_FLAG_COOPERATIVE.0
        != 0)
}

#[entry(urEnqueueKernelLaunchWithArgsExp)]
unsafe fn launch(
    queue: Borrowed<Queue>,
    kernel: Borrowed<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    _count: u32,
    #[len(_count)] arguments: KernelArgs,
    properties: Option<&ur_kernel_launch_ext_properties_t>,
    events: EventArgs,
) -> Result<()> {
    // SAFETY: the caller passes a valid `pNext` chain.
    let cooperative = unsafe { is_cooperative(properties) }?;
    let launch = NdRange::new(dimensions, offset, global, local, cooperative)?;
    let set = |cache: &mut ArgCache| arguments.set(cache);
    events.launch(
        &queue,
        &KernelLaunch::new(&kernel, &launch).with_arguments(&set),
    )
}

/// Level Zero's suggestion does not depend on the arguments.
#[entry(urKernelGetSuggestedLocalWorkSizeWithArgs)]
unsafe fn suggest_group_size(
    kernel: Ref<Kernel>,
    queue: Ref<Queue>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    _count: u32,
    #[len(_count)] _arguments: KernelArgs,
    out: *mut usize,
) -> Result<()> {
    // SAFETY: `out` has space for one size for each dimension.
    unsafe { crate::kernel::suggest_group_size(kernel, queue, dimensions, offset, global, out) }
}
