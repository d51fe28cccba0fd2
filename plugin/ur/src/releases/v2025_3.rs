//! The tables and entry points of runtime 2025.3, which sets kernel arguments one by one.

use ur_sys::v2025_3 as api;

use super::release::{Release, Slot};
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
    (common::urKernelCreate) (kernel::urKernelGetInfo) (kernel::urKernelGetGroupInfo)
    (kernel::urKernelGetSubGroupInfo) (common::urKernelRetain) (common::urKernelRelease)
    (common::urKernelGetNativeHandle) (kernel::urKernelCreateWithNativeHandle)
    (kernel::urKernelGetSuggestedLocalWorkSize) (self::urKernelSetArgValue)
    (self::urKernelSetArgLocal) (self::urKernelSetArgPointer) (kernel::urKernelSetExecInfo)
    (self::urKernelSetArgSampler) (self::urKernelSetArgMemObj) urKernelSetSpecializationConstants
    (kernel::urKernelSuggestMaxCooperativeGroupCount)
};
const ENQUEUE: &[Slot] = slots! {
    (self::urEnqueueKernelLaunch) (common::urEnqueueEventsWait)
    (common::urEnqueueEventsWaitWithBarrier) (common::urEnqueueMemBufferRead)
    (common::urEnqueueMemBufferWrite) (common::urEnqueueMemBufferReadRect)
    (common::urEnqueueMemBufferWriteRect) (common::urEnqueueMemBufferCopy)
    (common::urEnqueueMemBufferCopyRect) (common::urEnqueueMemBufferFill)
    (common::urEnqueueMemImageRead) (common::urEnqueueMemImageWrite) (common::urEnqueueMemImageCopy)
    (memory::urEnqueueMemBufferMap) (common::urEnqueueMemUnmap) (usm::urEnqueueUSMFill)
    (common::urEnqueueUSMMemcpy) (usm::urEnqueueUSMPrefetch) (usm::urEnqueueUSMAdvise)
    (common::urEnqueueUSMFill2D) (common::urEnqueueUSMMemcpy2D)
    (program::urEnqueueDeviceGlobalVariableWrite) (common::urEnqueueDeviceGlobalVariableRead)
    urEnqueueReadHostPipe urEnqueueWriteHostPipe (queue::urEnqueueEventsWaitWithBarrierExt)
};
/// The UR loader of this release has a slot in this table (`_`) that no header declares.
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
    (command_buffer::urCommandBufferCreateExp) (common::urCommandBufferRetainExp)
    (common::urCommandBufferReleaseExp) (common::urCommandBufferFinalizeExp)
    (command_buffer::urCommandBufferAppendKernelLaunchExp)
    (common::urCommandBufferAppendUSMMemcpyExp)
    (common::urCommandBufferAppendUSMFillExp)
    (common::urCommandBufferAppendMemBufferCopyExp)
    (common::urCommandBufferAppendMemBufferWriteExp)
    (common::urCommandBufferAppendMemBufferReadExp)
    (common::urCommandBufferAppendMemBufferCopyRectExp)
    (common::urCommandBufferAppendMemBufferWriteRectExp)
    (common::urCommandBufferAppendMemBufferReadRectExp)
    (common::urCommandBufferAppendMemBufferFillExp)
    (command_buffer::urCommandBufferAppendUSMPrefetchExp)
    (command_buffer::urCommandBufferAppendUSMAdviseExp) urCommandBufferAppendNativeCommandExp
    (update::urCommandBufferUpdateKernelLaunchExp) urCommandBufferUpdateSignalEventExp
    urCommandBufferUpdateWaitEventsExp (command_buffer::urCommandBufferGetInfoExp)
    urCommandBufferGetNativeHandleExp
};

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
fn launch(
    queue: Borrowed<Queue>,
    kernel: Borrowed<Kernel>,
    dimensions: u32,
    #[len(dimensions.min(3))] offset: Option<&[usize]>,
    #[len(dimensions.min(3))] global: &[usize],
    #[len(dimensions.min(3))] local: Option<&[usize]>,
    _count: u32,
    #[len(_count)] properties: &[api::ur_kernel_launch_property_t],
    events: EventArgs,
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
    let launch = NdRange::new(dimensions, offset, global, local, cooperative)?;
    events.launch(&queue, &KernelLaunch::new(&kernel, launch))
}

#[entry(urProgramBuildExp)]
fn build(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    options: Option<&CStr>,
) -> Result<()> {
    program.build(&devices.0, options.unwrap_or_default())
}

#[entry(urProgramCompileExp)]
fn compile(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    options: Option<&CStr>,
) -> Result<()> {
    compile_for(&program, &devices.0, options)
}

#[entry(urProgramLinkExp)]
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
