//! Runtime 2025.3, where arguments are set one by one.

use ur_sys::v2025_3 as api;

use super::{Release, Slot};
use crate::launch::{access, unsupported_property};
use crate::prelude::*;
use crate::program::{Devices, compile_for, link_for};

common_tables!();

pub const RELEASE: Release = Release {
    name: "2025.3",
    version: api::UR_API_VERSION_CURRENT,
    native_assert: false,
    tables: &[
        ("Adapter", ADAPTER),
        ("Platform", PLATFORM),
        ("Context", CONTEXT),
        ("Event", EVENT),
        ("Program", PROGRAM),
        ("ProgramExp", PROGRAM_EXP),
        ("Kernel", KERNEL),
        ("Queue", QUEUE),
        ("Sampler", SAMPLER),
        ("Mem", MEM),
        ("PhysicalMem", PHYSICAL_MEM),
        ("Enqueue", ENQUEUE),
        ("EnqueueExp", ENQUEUE_EXP),
        ("USM", USM),
        ("USMExp", USM_EXP),
        ("BindlessImagesExp", BINDLESS_IMAGES_EXP),
        ("CommandBufferExp", COMMAND_BUFFER_EXP),
        ("MemoryExportExp", MEMORY_EXPORT_EXP),
        ("UsmP2PExp", USM_P2P_EXP),
        ("VirtualMem", VIRTUAL_MEM),
        ("Device", DEVICE),
    ],
};

const PROGRAM_EXP: &[Slot] = slots! {
    (self::urProgramBuildExp) (self::urProgramCompileExp) (self::urProgramLinkExp)
};
const KERNEL: &[Slot] = slots! {
    (kernel::urKernelCreate) (kernel::urKernelGetInfo) (kernel::urKernelGetGroupInfo)
    (kernel::urKernelGetSubGroupInfo) (kernel::urKernelRetain) (kernel::urKernelRelease)
    (kernel::urKernelGetNativeHandle) (kernel::urKernelCreateWithNativeHandle)
    (kernel::urKernelGetSuggestedLocalWorkSize) (self::urKernelSetArgValue)
    (self::urKernelSetArgLocal) (self::urKernelSetArgPointer) (kernel::urKernelSetExecInfo)
    (self::urKernelSetArgSampler) (self::urKernelSetArgMemObj) urKernelSetSpecializationConstants
    (kernel::urKernelSuggestMaxCooperativeGroupCount)
};
const ENQUEUE: &[Slot] = slots! {
    (self::urEnqueueKernelLaunch) (queue::urEnqueueEventsWait)
    (queue::urEnqueueEventsWaitWithBarrier) (transfer::urEnqueueMemBufferRead)
    (transfer::urEnqueueMemBufferWrite) (transfer::urEnqueueMemBufferReadRect)
    (transfer::urEnqueueMemBufferWriteRect) (transfer::urEnqueueMemBufferCopy)
    (transfer::urEnqueueMemBufferCopyRect) (transfer::urEnqueueMemBufferFill)
    (image::urEnqueueMemImageRead) (image::urEnqueueMemImageWrite) (image::urEnqueueMemImageCopy)
    (memory::urEnqueueMemBufferMap) (memory::urEnqueueMemUnmap) (usm::urEnqueueUSMFill)
    (usm::urEnqueueUSMMemcpy) (usm::urEnqueueUSMPrefetch) (usm::urEnqueueUSMAdvise)
    (usm::urEnqueueUSMFill2D) (usm::urEnqueueUSMMemcpy2D)
    (transfer::urEnqueueDeviceGlobalVariableWrite) (transfer::urEnqueueDeviceGlobalVariableRead)
    urEnqueueReadHostPipe urEnqueueWriteHostPipe (queue::urEnqueueEventsWaitWithBarrierExt)
};
/// The shipped loader has a slot here that no header shows.
const ENQUEUE_EXP: &[Slot] = slots! {
    (pool::urEnqueueUSMDeviceAllocExp) (pool::urEnqueueUSMSharedAllocExp)
    (pool::urEnqueueUSMHostAllocExp) (pool::urEnqueueUSMFreeExp)
    (command_buffer::urEnqueueCommandBufferExp) (queue::urEnqueueTimestampRecordingExp) _
    urEnqueueNativeCommandExp
};
const USM_EXP: &[Slot] = slots! {
    (pool::urUSMPoolCreateExp) (pool::urUSMPoolDestroyExp) (pool::urUSMPoolGetDefaultDevicePoolExp)
    (pool::urUSMPoolGetInfoExp) (pool::urUSMPoolSetInfoExp) (pool::urUSMPoolSetDevicePoolExp)
    (pool::urUSMPoolGetDevicePoolExp) (pool::urUSMPoolTrimToExp) urUSMPitchedAllocExp
    (usm::urUSMContextMemcpyExp) (usm::urUSMImportExp) (usm::urUSMReleaseExp)
};
const COMMAND_BUFFER_EXP: &[Slot] = slots! {
    (command_buffer::urCommandBufferCreateExp) (command_buffer::urCommandBufferRetainExp)
    (command_buffer::urCommandBufferReleaseExp) (command_buffer::urCommandBufferFinalizeExp)
    (command_buffer::urCommandBufferAppendKernelLaunchExp)
    (command_buffer::urCommandBufferAppendUSMMemcpyExp)
    (command_buffer::urCommandBufferAppendUSMFillExp)
    (command_buffer::urCommandBufferAppendMemBufferCopyExp)
    (command_buffer::urCommandBufferAppendMemBufferWriteExp)
    (command_buffer::urCommandBufferAppendMemBufferReadExp)
    (command_buffer::urCommandBufferAppendMemBufferCopyRectExp)
    (command_buffer::urCommandBufferAppendMemBufferWriteRectExp)
    (command_buffer::urCommandBufferAppendMemBufferReadRectExp)
    (command_buffer::urCommandBufferAppendMemBufferFillExp)
    (command_buffer::urCommandBufferAppendUSMPrefetchExp)
    (command_buffer::urCommandBufferAppendUSMAdviseExp) urCommandBufferAppendNativeCommandExp
    (update::urCommandBufferUpdateKernelLaunchExp) urCommandBufferUpdateSignalEventExp
    urCommandBufferUpdateWaitEventsExp (command_buffer::urCommandBufferGetInfoExp)
    urCommandBufferGetNativeHandleExp
};

#[slot(urKernelSetArgValue)]
fn set_value(
    kernel: Lent<Kernel>,
    index: u32,
    _size: usize,
    _properties: *const ur_kernel_arg_value_properties_t,
    #[len(_size)] value: Bytes,
) -> Result<()> {
    kernel.set_argument(index, Argument::Bytes(value.0))
}

#[slot(urKernelSetArgLocal)]
fn set_local(
    kernel: Lent<Kernel>,
    index: u32,
    size: usize,
    _properties: *const ur_kernel_arg_local_properties_t,
) -> Result<()> {
    kernel.set_argument(index, Argument::Local(size))
}

#[slot(urKernelSetArgPointer)]
fn set_pointer(
    kernel: Lent<Kernel>,
    index: u32,
    _properties: *const ur_kernel_arg_pointer_properties_t,
    value: Option<Source>,
) -> Result<()> {
    kernel.set_argument(index, Argument::Pointer(value.map(|value| value.0)))
}

#[slot(urKernelSetArgSampler)]
fn set_sampler(
    kernel: Lent<Kernel>,
    index: u32,
    _properties: *const ur_kernel_arg_sampler_properties_t,
    value: Lent<Sampler>,
) -> Result<()> {
    kernel.set_argument(index, Argument::Sampler(&value))
}

#[slot(urKernelSetArgMemObj)]
fn set_memory(
    kernel: Lent<Kernel>,
    index: u32,
    properties: Option<&ur_kernel_arg_mem_obj_properties_t>,
    value: Option<Lent<Memory>>,
) -> Result<()> {
    let access = access(properties.map_or(0, |properties| properties.memoryAccess))?;
    kernel.set_argument(index, Argument::memory(value.as_deref(), access))
}

#[slot(urEnqueueKernelLaunch)]
fn launch(
    queue: Lent<Queue>,
    kernel: Lent<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    _count: u32,
    #[len(_count)] properties: &[api::ur_kernel_launch_property_t],
    order: Enqueue,
) -> Result<()> {
    let mut cooperative = false;
    for property in properties {
        match property.id {
            api::UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE
            | api::UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE => {}
            api::UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE => {
                // SAFETY: the id says that this member is set.
                cooperative = unsafe { property.value.cooperative } != 0
            }
            api::UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION
            | api::UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY => {
                return Err(unsupported_property());
            }
            other => return Err(unknown(other)),
        }
    }
    let launch = Launch::new(dimensions, offset, global, local, cooperative)?;
    order.launch(&queue, &KernelLaunch::new(&kernel, launch))
}

#[slot(urProgramBuildExp)]
fn build(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    options: Option<&CStr>,
) -> Result<()> {
    program.build(&devices.0, options.unwrap_or_default())
}

#[slot(urProgramCompileExp)]
fn compile(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    options: Option<&CStr>,
) -> Result<()> {
    compile_for(&program, &devices.0, options)
}

#[slot(urProgramLinkExp)]
fn link(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] devices: Devices,
    _input_count: u32,
    #[len(_input_count)] inputs: Vec<Ref<Program>>,
    options: Option<&CStr>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    link_for(context, &devices.0, &inputs, options, out)
}
