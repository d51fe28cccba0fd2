//! UR's entry point that updates the launches of a finalised command buffer.

use crate::launch::access;
use crate::prelude::*;

/// The kernels with which an update may replace a launch's original kernel.
pub struct Alternatives(Vec<Ref<Kernel>>);

impl Array<Abi> for Alternatives {
    type Raw = *mut ur_kernel_handle_t;

    unsafe fn convert(list: Self::Raw, length: usize, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Array::<Abi>::convert(list.cast_const(), length, name) }.map(Self)
    }
}

impl Alternatives {
    pub fn update_options(self, first: &Ref<Kernel>, dimensions: u32) -> Result<UpdateOptions> {
        ensure!(
            !self.0.contains(first),
            InvalidValue,
            "a kernel is no alternative to itself"
        );
        Ok(UpdateOptions {
            dimensions,
            alternatives: self.0,
        })
    }
}

pub type Description = ur_exp_command_buffer_update_kernel_launch_desc_t;

/// # Safety
/// The description's lists are as long as their counts say, and so are their values.
unsafe fn set_arguments(desc: &Description, arguments: &mut ArgCache) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        let memories: &[_] = Array::<Abi>::convert(
            desc.pNewMemObjArgList,
            desc.numNewMemObjArgs as usize,
            "the memory objects",
        )?;
        for new in memories {
            let memory: Option<Ref<Memory>> =
                Arg::<Abi>::convert(new.hNewMemObjArg, "a memory object")?;
            let access = access(
                new.pProperties
                    .as_ref()
                    .map_or(0, |properties| properties.memoryAccess),
            )?;
            arguments.set(new.argIndex, Argument::memory(memory.as_ref(), access))?;
        }
        let pointers: &[_] = Array::<Abi>::convert(
            desc.pNewPointerArgList,
            desc.numNewPointerArgs as usize,
            "the pointers",
        )?;
        for new in pointers {
            // Unlike in a launch, this is the address of the pointer and not the pointer itself.
            let address = new.pNewPointerArg.cast::<*const c_void>();
            let pointer = if address.is_null() {
                std::ptr::null()
            } else {
                address.read_unaligned()
            };
            let pointer: Option<SrcPtr> = Arg::<Abi>::convert(pointer, "a pointer")?;
            arguments.set(
                new.argIndex,
                Argument::Pointer(pointer.map(|pointer| pointer.0)),
            )?;
        }
        let values: &[_] = Array::<Abi>::convert(
            desc.pNewValueArgList,
            desc.numNewValueArgs as usize,
            "the values",
        )?;
        for new in values {
            let value: Option<Bytes> =
                Array::<Abi>::convert(new.pNewValueArg, new.argSize, "a value")?;
            arguments.set(
                new.argIndex,
                value.map_or(Argument::Local(new.argSize), |value| {
                    Argument::Bytes(value.0)
                }),
            )?;
        }
    }
    Ok(())
}

/// # Safety
/// Each list of sizes is null, or has a number for each dimension.
unsafe fn convert<'a>(desc: &'a Description, arguments: SetArguments<'a>) -> Result<Update<'a>> {
    let length = desc.newWorkDim.min(3) as usize;
    // SAFETY: the caller's promise. Handles are checked before they are used.
    unsafe {
        let sizes = |list: *mut usize| Array::<Abi>::convert(list.cast_const(), length, "sizes");
        Ok(Update {
            command: Arg::<Abi>::convert(desc.hCommand, "the command")?,
            kernel: Arg::<Abi>::convert(desc.hNewKernel, "the kernel")?,
            arguments,
            dimensions: desc.newWorkDim,
            offset: sizes(desc.pNewGlobalWorkOffset)?,
            global: sizes(desc.pNewGlobalWorkSize)?,
            local: sizes(desc.pNewLocalWorkSize)?,
        })
    }
}

#[entry(urCommandBufferUpdateKernelLaunchExp)]
pub unsafe fn update(
    graph: Ref<CommandBuffer>,
    count: u32,
    #[len(count)] descs: &[Description],
) -> Result<()> {
    ensure!(count > 0, InvalidSize, "there are no updates");
    let setters: Vec<_> = (descs.iter())
        // SAFETY: the interface requires each description's lists and values to be valid.
        .map(|desc| move |arguments: &mut ArgCache| unsafe { set_arguments(desc, arguments) })
        .collect();
    // SAFETY: as above.
    let updates = (descs.iter().zip(&setters)).map(|(desc, set)| unsafe { convert(desc, set) });
    graph.update(&updates.collect::<Result<Vec<_>>>()?)
}
