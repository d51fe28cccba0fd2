//! Command buffers whose launches can be changed.

use std::ptr::{self, null, null_mut};

use ur_sys::v2026_2::*;

use crate::harness::Ptr;
use crate::harness::abi::*;

/// The handle of a recorded launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recorded(usize);

/// A change to a launch of one dimension. Arguments come with their indices.
#[derive(Clone, Copy, Default)]
pub struct Change {
    pub launch: Recorded,
    pub kernel: Option<Kernel>,
    pub buffer: Option<(u32, Mem)>,
    pub pointer: Option<(u32, Ptr)>,
    pub value: Option<(u32, u32)>,
    pub items: Option<usize>,
}

impl Context {
    pub fn updatable_graph(self, device: Device) -> Result<Graph> {
        let desc = desc!(
            UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC,
            ur_exp_command_buffer_desc_t { isUpdatable: 1 }
        );
        create!(ur! urCommandBufferCreateExp(self.raw(), device.raw(), &desc))
    }
}

impl Graph {
    /// Records what `append` appends to the native list that it is given.
    pub fn record_native(self, after: &[u32], append: &dyn Fn(usize)) -> Result<u32> {
        unsafe extern "C" fn call(data: *mut std::ffi::c_void) {
            // SAFETY: `data` is the pair below, or null in the test of invalid calls.
            let given = unsafe { data.cast::<(&dyn Fn(usize), usize)>().as_ref() };
            given.inspect(|(append, list)| append(*list));
        }
        let (mut data, (n, after), mut point) = ((append, 0), list(after), 0);
        ur!(urCommandBufferGetNativeHandleExp(self.raw(), &mut data.1))?;
        let data = (&raw mut data).cast();
        ur!(urCommandBufferAppendNativeCommandExp(
            self.raw(),
            Some(call),
            data,
            null_mut(),
            n,
            after,
            &mut point
        ))?;
        Ok(point)
    }

    /// Records a launch of `items` work-items. Gives its sync point too.
    #[rustfmt::skip] // In the order of the parameters.
    pub fn record_launch(
        self, after: &[u32], kernel: Kernel, items: usize, alternatives: &[Kernel],
    ) -> Result<(u32, Recorded)> {
        let ((n, after), (others, alternatives)) = (list(after), list::<_, usize>(alternatives));
        let (alternatives, mut point, mut handle) = (alternatives.cast_mut().cast(), 0, 0usize);
        let out = (&raw mut handle).cast();
        kernel.with_kept(|arguments| match list(arguments) {
            (0, _) => ur!(urCommandBufferAppendKernelLaunchExp(
                self.raw(), kernel.raw(), 1, null(), &items, null(), others, alternatives,
                n, after, 0, null(), &mut point, null_mut(), out)),
            (count, arguments) => ur!(urCommandBufferAppendKernelLaunchWithArgsExp(
                self.raw(), kernel.raw(), 1, null(), &items, null(), count, arguments, others,
                alternatives, n, after, 0, null(), &mut point, null_mut(), out)),
        })?;
        Ok((point, Recorded(handle)))
    }

    pub fn update(self, changes: &[Change]) -> Result<()> {
        let arguments: Vec<_> = changes.iter().map(Arguments::of).collect();
        let describe = |(change, arguments): (&Change, &Arguments)| {
            let (buffers, pointers, values) = (
                list(arguments.0.as_slice()),
                list(arguments.1.as_slice()),
                list(arguments.2.as_slice()),
            );
            desc!(
                UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_KERNEL_LAUNCH_DESC,
                ur_exp_command_buffer_update_kernel_launch_desc_t {
                    hCommand: ptr::without_provenance_mut(change.launch.0),
                    hNewKernel: change.kernel.map_or(null_mut(), |kernel| kernel.raw()),
                    numNewMemObjArgs: buffers.0,
                    pNewMemObjArgList: buffers.1,
                    numNewPointerArgs: pointers.0,
                    pNewPointerArgList: pointers.1,
                    numNewValueArgs: values.0,
                    pNewValueArgList: values.1,
                    newWorkDim: 1,
                    pNewGlobalWorkSize: (change.items.as_ref())
                        .map_or(null(), ptr::from_ref)
                        .cast_mut(),
                }
            )
        };
        let descs: Vec<_> = changes.iter().zip(&arguments).map(describe).collect();
        ur!(urCommandBufferUpdateKernelLaunchExp(
            self.raw(),
            descs.len() as u32,
            descs.as_ptr()
        ))
    }
}

/// The argument descriptors of an update. They point into the [`Change`].
struct Arguments(
    Option<ur_exp_command_buffer_update_memobj_arg_desc_t>,
    Option<ur_exp_command_buffer_update_pointer_arg_desc_t>,
    Option<ur_exp_command_buffer_update_value_arg_desc_t>,
);

impl Arguments {
    fn of(change: &Change) -> Self {
        let buffer = change.buffer.map(|(index, buffer)| {
            desc!(
                UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_MEMOBJ_ARG_DESC,
                ur_exp_command_buffer_update_memobj_arg_desc_t {
                    argIndex: index,
                    hNewMemObjArg: buffer.raw(),
                }
            )
        });
        let pointer = change.pointer.as_ref().map(|(index, pointer)| {
            desc!(
                UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_POINTER_ARG_DESC,
                ur_exp_command_buffer_update_pointer_arg_desc_t {
                    argIndex: *index,
                    pNewPointerArg: ptr::from_ref(pointer).cast(),
                }
            )
        });
        let value = change.value.as_ref().map(|(index, value)| {
            desc!(
                UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC,
                ur_exp_command_buffer_update_value_arg_desc_t {
                    argIndex: *index,
                    argSize: size_of::<u32>(),
                    pNewValueArg: ptr::from_ref(value).cast(),
                }
            )
        });
        Self(buffer, pointer, value)
    }
}
