//! Runtime 2026.1, the last in which kernel arguments can be set one by one.

use ur_sys::v2026_1 as api;

use crate::launch::{access, is_cooperative};
use crate::prelude::*;
use crate::release::Release;

pub const RELEASE: Release = Release {
    layout: ur_sys::layouts::V2026_1,
    native_assert: true,
    drops_dependencies: false,
    entry_points: entry_points! {
        self {
            urKernelSetArgValue urKernelSetArgLocal urKernelSetArgPointer urKernelSetArgSampler
            urKernelSetArgMemObj urEnqueueKernelLaunch urEnqueueEventsWaitWithBarrierExt
        }
    },
};

/// The output is not an input yet.
#[entry(urEnqueueEventsWaitWithBarrierExt)]
fn barrier(
    queue: Ref<Queue>,
    properties: Option<&ur_exp_enqueue_ext_properties_t>,
    events: EventArgs,
) -> Result<()> {
    crate::queue::check_barrier(properties)?;
    crate::common::barrier(queue, events)
}

#[entry(urKernelSetArgValue)]
fn set_value(
    kernel: Borrowed<Kernel>,
    index: u32,
    _size: usize,
    _properties: *const ur_kernel_arg_value_properties_t,
    #[len(_size)] value: Bytes,
) -> Result<()> {
    kernel.set_argument(index, Argument::Bytes(value.0))
}

#[entry(urKernelSetArgLocal)]
fn set_local(
    kernel: Borrowed<Kernel>,
    index: u32,
    size: usize,
    _properties: *const ur_kernel_arg_local_properties_t,
) -> Result<()> {
    kernel.set_argument(index, Argument::Local(size))
}

#[entry(urKernelSetArgPointer)]
fn set_pointer(
    kernel: Borrowed<Kernel>,
    index: u32,
    _properties: *const ur_kernel_arg_pointer_properties_t,
    value: Option<SrcPtr>,
) -> Result<()> {
    kernel.set_argument(index, Argument::Pointer(value.map(|value| value.0)))
}

#[entry(urKernelSetArgSampler)]
fn set_sampler(
    kernel: Borrowed<Kernel>,
    index: u32,
    _properties: *const ur_kernel_arg_sampler_properties_t,
    value: Borrowed<Sampler>,
) -> Result<()> {
    kernel.set_argument(index, Argument::Sampler(&value))
}

#[entry(urKernelSetArgMemObj)]
fn set_memory(
    kernel: Borrowed<Kernel>,
    index: u32,
    properties: Option<&ur_kernel_arg_mem_obj_properties_t>,
    value: Option<Borrowed<Memory>>,
) -> Result<()> {
    let access = access(properties.map_or(0, |properties| properties.memoryAccess))?;
    kernel.set_argument(index, Argument::memory(value.as_deref(), access))
}

#[entry(urEnqueueKernelLaunch)]
unsafe fn launch(
    queue: Borrowed<Queue>,
    kernel: Borrowed<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    properties: Option<&ur_kernel_launch_ext_properties_t>,
    events: EventArgs,
) -> Result<()> {
    // SAFETY: the caller passes a valid `pNext` chain.
    let cooperative = unsafe { is_cooperative(properties) }?;
    let launch = NdRange::new(dimensions, offset, global, local, cooperative)?;
    events.launch(&queue, &KernelLaunch::new(&kernel, &launch))
}
