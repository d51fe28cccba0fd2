//! The tables and entry points of runtime 2026.2, which passes kernel arguments with the launch.

use ur_sys::v2026_2 as api;

use super::release::{Release, Slot};
use crate::prelude::*;
use crate::program::{Devices, compile_for, link_for};

common_tables!();

pub const RELEASE: Release = Release {
    name: "2026.2",
    version: api::UR_API_VERSION_CURRENT,
    native_assert: true,
    tables: &[
        ("Adapter", ADAPTER),
        ("Platform", PLATFORM),
        ("Context", CONTEXT),
        ("Event", EVENT),
        ("EventExp", EVENT_EXP),
        ("Program", PROGRAM),
        ("ProgramExp", PROGRAM_EXP),
        ("Kernel", KERNEL),
        ("Queue", QUEUE),
        ("QueueExp", QUEUE_EXP),
        ("Sampler", SAMPLER),
        ("Mem", MEM),
        ("PhysicalMem", PHYSICAL_MEM),
        ("Enqueue", ENQUEUE),
        ("EnqueueExp", ENQUEUE_EXP),
        ("USM", USM),
        ("USMExp", USM_EXP),
        ("BindlessImagesExp", BINDLESS_IMAGES_EXP),
        ("CommandBufferExp", COMMAND_BUFFER_EXP),
        ("GraphExp", GRAPH_EXP),
        ("IPCExp", IPC_EXP),
        ("MemoryExportExp", MEMORY_EXPORT_EXP),
        ("UsmP2PExp", USM_P2P_EXP),
        ("VirtualMem", VIRTUAL_MEM),
        ("Device", DEVICE),
        ("DeviceExp", DEVICE_EXP),
    ],
};

const EVENT_EXP: &[Slot] = slots! {
    urEventCreateExp
};
const PROGRAM_EXP: &[Slot] = slots! {
    urProgramDynamicLinkExp (self::urProgramBuildExp) (self::urProgramCompileExp)
    (self::urProgramLinkExp)
};
const KERNEL: &[Slot] = slots! {
    (common::urKernelCreate) (kernel::urKernelGetInfo) (kernel::urKernelGetGroupInfo)
    (kernel::urKernelGetSubGroupInfo) (common::urKernelRetain) (common::urKernelRelease)
    (common::urKernelGetNativeHandle) (kernel::urKernelCreateWithNativeHandle)
    (kernel::urKernelGetSuggestedLocalWorkSize) (launch::urKernelGetSuggestedLocalWorkSizeWithArgs)
    (kernel::urKernelSetExecInfo) urKernelSetSpecializationConstants
    (kernel::urKernelSuggestMaxCooperativeGroupCount)
};
const QUEUE_EXP: &[Slot] = slots! {
    urQueueBeginGraphCaptureExp urQueueBeginCaptureIntoGraphExp urQueueEndGraphCaptureExp
    (queue::urQueueIsGraphCaptureEnabledExp) urQueueGetGraphExp
};
const ENQUEUE: &[Slot] = slots! {
    (common::urEnqueueEventsWait) (common::urEnqueueEventsWaitWithBarrier)
    (common::urEnqueueMemBufferRead) (common::urEnqueueMemBufferWrite)
    (common::urEnqueueMemBufferReadRect) (common::urEnqueueMemBufferWriteRect)
    (common::urEnqueueMemBufferCopy) (common::urEnqueueMemBufferCopyRect)
    (common::urEnqueueMemBufferFill) (common::urEnqueueMemImageRead)
    (common::urEnqueueMemImageWrite) (common::urEnqueueMemImageCopy) (memory::urEnqueueMemBufferMap)
    (common::urEnqueueMemUnmap) (usm::urEnqueueUSMFill) (common::urEnqueueUSMMemcpy)
    (usm::urEnqueueUSMPrefetch) (usm::urEnqueueUSMAdvise) (common::urEnqueueUSMFill2D)
    (common::urEnqueueUSMMemcpy2D) (program::urEnqueueDeviceGlobalVariableWrite)
    (common::urEnqueueDeviceGlobalVariableRead) urEnqueueReadHostPipe urEnqueueWriteHostPipe
    (queue::urEnqueueEventsWaitWithBarrierExt)
};
const ENQUEUE_EXP: &[Slot] = slots! {
    (launch::urEnqueueKernelLaunchWithArgsExp) (pool::urEnqueueUSMDeviceAllocExp)
    (pool::urEnqueueUSMSharedAllocExp) (pool::urEnqueueUSMHostAllocExp) (pool::urEnqueueUSMFreeExp)
    (queue::urEnqueueTimestampRecordingExp) (command_buffer::urEnqueueCommandBufferExp)
    urEnqueueHostTaskExp urEnqueueNativeCommandExp urEnqueueGraphExp
};
const USM_EXP: &[Slot] = slots! {
    (pool::urUSMPoolCreateExp) (pool::urUSMPoolDestroyExp) (pool::urUSMPoolGetDefaultDevicePoolExp)
    (pool::urUSMPoolGetInfoExp) (pool::urUSMPoolSetInfoExp) (pool::urUSMPoolSetDevicePoolExp)
    (pool::urUSMPoolGetDevicePoolExp) (pool::urUSMPoolTrimToExp) urUSMPitchedAllocExp
    (usm::urUSMContextMemcpyExp) urUSMHostAllocUnregisterExp urUSMHostAllocRegisterExp
    (usm::urUSMImportExp) (usm::urUSMReleaseExp)
};
const COMMAND_BUFFER_EXP: &[Slot] = slots! {
    (command_buffer::urCommandBufferCreateExp) (common::urCommandBufferRetainExp)
    (common::urCommandBufferReleaseExp) (common::urCommandBufferFinalizeExp)
    (command_buffer::urCommandBufferAppendKernelLaunchExp)
    (command_buffer::urCommandBufferAppendKernelLaunchWithArgsExp)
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
const GRAPH_EXP: &[Slot] = slots! {
    urGraphCreateExp urGraphInstantiateGraphExp urGraphDestroyExp urGraphExecutableGraphDestroyExp
    urGraphIsEmptyExp urGraphGetIdExp urGraphSetDestructionCallbackExp urGraphDumpContentsExp
    urGraphGetNativeHandleExp urGraphExecutableGraphGetNativeHandleExp
};
const IPC_EXP: &[Slot] = slots! {
    (ipc::urIPCGetMemHandleExp) (ipc::urIPCPutMemHandleExp) (ipc::urIPCOpenMemHandleExp)
    (ipc::urIPCCloseMemHandleExp) urIPCGetPhysMemHandleExp urIPCPutPhysMemHandleExp
    urIPCOpenPhysMemHandleExp urIPCClosePhysMemHandleExp urIPCGetEventHandleExp
    urIPCPutEventHandleExp urIPCOpenEventHandleExp
};
const DEVICE_EXP: &[Slot] = slots! {
    (device::urDeviceWaitExp)
};

fn check_program_flags(flags: ur_exp_program_flags_t) -> Result<()> {
    let flags = check_flags(flags, UR_EXP_PROGRAM_FLAGS_MASK)?;
    ensure!(
        flags == 0,
        Unsupported,
        "a program cannot be left with unresolved symbols"
    );
    Ok(())
}

#[entry(urProgramBuildExp)]
fn build(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    flags: ur_exp_program_flags_t,
    options: Option<&CStr>,
) -> Result<()> {
    check_program_flags(flags)?;
    program.build(&devices.0, options.unwrap_or_default())
}

#[entry(urProgramCompileExp)]
fn compile(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    flags: ur_exp_program_flags_t,
    options: Option<&CStr>,
) -> Result<()> {
    check_program_flags(flags)?;
    compile_for(&program, &devices.0, options)
}

#[entry(urProgramLinkExp)]
fn link(
    context: Ref<Context>,
    _count: u32,
    #[len(_count)] devices: Devices,
    flags: ur_exp_program_flags_t,
    _input_count: u32,
    #[len(_input_count)] inputs: Vec<Ref<Program>>,
    options: Option<&CStr>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    check_program_flags(flags)?;
    link_for(context, &devices.0, &inputs, options, out)
}
