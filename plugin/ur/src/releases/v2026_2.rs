//! Runtime 2026.2. As the newest release, it lists all the entry points that it has.

use ur_sys::v2026_2 as api;

use crate::prelude::*;
use crate::program::{Devices, compile_for, link_for};
use crate::release::Release;

pub const RELEASE: Release = Release {
    layout: ur_sys::layouts::V2026_2,
    native_assert: true,
    drops_dependencies: false,
    entry_points: entry_points! {
        adapter {
            urAdapterGet urAdapterRelease urAdapterRetain urAdapterGetLastError urAdapterGetInfo
            urAdapterSetLoggerCallback urAdapterSetLoggerCallbackLevel
        }
        bindless {
            urBindlessImagesImageAllocateExp urBindlessImagesMapExternalArrayExp
            urBindlessImagesImageFreeExp urBindlessImagesMipmapFreeExp urUSMPitchedAllocExp
            urBindlessImagesUnsampledImageCreateExp urBindlessImagesSampledImageCreateExp
            urBindlessImagesUnsampledImageHandleDestroyExp
            urBindlessImagesSampledImageHandleDestroyExp urBindlessImagesImageGetInfoExp
            urBindlessImagesGetImageMemoryHandleTypeSupportExp
            urBindlessImagesGetImageSampledHandleSupportExp
            urBindlessImagesGetImageUnsampledHandleSupportExp urBindlessImagesImageCopyExp
        }
        command_buffer {
            urCommandBufferAppendNativeCommandExp urCommandBufferGetNativeHandleExp
            urEnqueueCommandBufferExp urCommandBufferCreateExp urCommandBufferAppendKernelLaunchExp
            urCommandBufferAppendKernelLaunchWithArgsExp urCommandBufferAppendUSMPrefetchExp
            urCommandBufferAppendUSMAdviseExp urCommandBufferGetInfoExp
        }
        common {
            urPlatformGetNativeHandle urPlatformGetBackendOption urContextRetain urContextRelease
            urContextGetNativeHandle urContextSetExtendedDeleter urEventRetain urEventRelease
            urEventGetNativeHandle urProgramRetain urProgramRelease
            urProgramGetGlobalVariablePointer urProgramGetBuildInfo urProgramGetNativeHandle
            urQueueRetain urQueueRelease urQueueFinish urQueueFlush urSamplerRetain urSamplerRelease
            urMemRetain urMemRelease urMemGetNativeHandle urUsmP2PEnablePeerAccessExp
            urUsmP2PDisablePeerAccessExp urDeviceRetain urDeviceRelease urDeviceGetNativeHandle
            urDeviceGetGlobalTimestamps urKernelCreate urKernelRetain urKernelRelease
            urKernelGetNativeHandle urEnqueueEventsWait urEnqueueEventsWaitWithBarrier
            urEnqueueMemBufferRead urEnqueueMemBufferWrite urEnqueueMemBufferReadRect
            urEnqueueMemBufferWriteRect urEnqueueMemBufferCopy urEnqueueMemBufferCopyRect
            urEnqueueMemBufferFill urEnqueueMemImageRead urEnqueueMemImageWrite
            urEnqueueMemImageCopy urEnqueueMemUnmap urEnqueueUSMMemcpy urEnqueueUSMFill2D
            urEnqueueUSMMemcpy2D urEnqueueDeviceGlobalVariableRead urCommandBufferRetainExp
            urCommandBufferReleaseExp urCommandBufferFinalizeExp urCommandBufferAppendUSMMemcpyExp
            urCommandBufferAppendUSMFillExp urCommandBufferAppendMemBufferCopyExp
            urCommandBufferAppendMemBufferWriteExp urCommandBufferAppendMemBufferReadExp
            urCommandBufferAppendMemBufferCopyRectExp urCommandBufferAppendMemBufferWriteRectExp
            urCommandBufferAppendMemBufferReadRectExp urCommandBufferAppendMemBufferFillExp
        }
        context { urContextCreate urContextGetInfo urContextCreateWithNativeHandle }
        device {
            urUsmP2PPeerAccessGetInfoExp urDeviceGet urDevicePartition urDeviceSelectBinary
            urDeviceCreateWithNativeHandle urDeviceWaitExp
        }
        device_info { urDeviceGetInfo }
        event {
            urEventGetInfo urEventGetProfilingInfo urEventWait urEventSetCallback urEventCreateExp
            urEventCreateWithNativeHandle
        }
        external {
            urUSMHostAllocRegisterExp urUSMHostAllocUnregisterExp
            urMemoryExportAllocExportableMemoryExp urMemoryExportExportMemoryHandleExp
            urMemoryExportFreeExportableMemoryExp urBindlessImagesSupportsImportingHandleTypeExp
            urBindlessImagesImportExternalMemoryExp urBindlessImagesReleaseExternalMemoryExp
            urBindlessImagesMapExternalLinearMemoryExp urBindlessImagesFreeMappedLinearMemoryExp
            urBindlessImagesImportExternalSemaphoreExp urBindlessImagesReleaseExternalSemaphoreExp
            urBindlessImagesSignalExternalSemaphoreExp urBindlessImagesWaitExternalSemaphoreExp
        }
        graph {
            urGraphCreateExp urGraphDestroyExp urQueueBeginGraphCaptureExp
            urQueueBeginCaptureIntoGraphExp urQueueEndGraphCaptureExp
            urQueueIsGraphCaptureEnabledExp urQueueGetGraphExp urGraphIsEmptyExp urGraphGetIdExp
            urGraphDumpContentsExp urGraphSetDestructionCallbackExp urGraphGetNativeHandleExp
            urGraphInstantiateGraphExp urGraphExecutableGraphDestroyExp
            urGraphExecutableGraphGetNativeHandleExp urEnqueueGraphExp
        }
        image { urMemImageCreate urMemImageCreateWithNativeHandle urMemImageGetInfo }
        ipc {
            urIPCGetMemHandleExp urIPCPutMemHandleExp urIPCOpenMemHandleExp urIPCCloseMemHandleExp
            urIPCGetEventHandleExp urIPCPutEventHandleExp urIPCOpenEventHandleExp
            urIPCGetPhysMemHandleExp urIPCPutPhysMemHandleExp urIPCOpenPhysMemHandleExp
            urIPCClosePhysMemHandleExp
        }
        kernel {
            urKernelGetInfo urKernelGetGroupInfo urKernelGetSubGroupInfo
            urKernelCreateWithNativeHandle urKernelGetSuggestedLocalWorkSize urKernelSetExecInfo
            urKernelSuggestMaxCooperativeGroupCount
        }
        launch {
            urKernelGetSuggestedLocalWorkSizeWithArgs urEnqueueKernelLaunchWithArgsExp
        }
        memory {
            urMemBufferCreate urMemBufferPartition urMemBufferCreateWithNativeHandle urMemGetInfo
            urEnqueueMemBufferMap
        }
        platform {
            urPlatformGet urPlatformGetInfo urPlatformCreateWithNativeHandle urPlatformGetApiVersion
        }
        pool {
            urUSMPoolCreate urUSMPoolRetain urUSMPoolRelease urUSMPoolGetInfo
            urEnqueueUSMDeviceAllocExp urEnqueueUSMSharedAllocExp urEnqueueUSMHostAllocExp
            urEnqueueUSMFreeExp urUSMPoolCreateExp urUSMPoolDestroyExp
            urUSMPoolGetDefaultDevicePoolExp urUSMPoolGetInfoExp urUSMPoolSetInfoExp
            urUSMPoolSetDevicePoolExp urUSMPoolGetDevicePoolExp urUSMPoolTrimToExp
        }
        program {
            urProgramCreateWithIL urProgramCreateWithBinary urProgramSetSpecializationConstants
            urProgramCompile urProgramBuild urProgramLink urProgramDynamicLinkExp urProgramGetInfo
            urProgramGetFunctionPointer urProgramCreateWithNativeHandle
            urEnqueueDeviceGlobalVariableWrite
        }
        queue {
            urQueueCreate urQueueGetInfo urQueueGetNativeHandle urQueueCreateWithNativeHandle
            urEnqueueEventsWaitWithBarrierExt urEnqueueHostTaskExp urEnqueueNativeCommandExp
            urEnqueueTimestampRecordingExp
        }
        sampler {
            urSamplerCreate urSamplerGetInfo urSamplerGetNativeHandle
            urSamplerCreateWithNativeHandle
        }
        update { urCommandBufferUpdateKernelLaunchExp }
        usm {
            urUSMHostAlloc urUSMDeviceAlloc urUSMSharedAlloc urUSMFree urUSMGetMemAllocInfo
            urEnqueueUSMFill urEnqueueUSMPrefetch urEnqueueUSMAdvise urUSMContextMemcpyExp
            urUSMImportExp urUSMReleaseExp
        }
        virtual_memory {
            urPhysicalMemCreate urPhysicalMemRetain urPhysicalMemRelease urPhysicalMemGetInfo
            urVirtualMemGranularityGetInfo urVirtualMemReserve urVirtualMemFree urVirtualMemMap
            urVirtualMemUnmap urVirtualMemSetAccess urVirtualMemGetInfo
        }
        self { urProgramBuildExp urProgramCompileExp urProgramLinkExp }
    },
};

fn imports(flags: ur_exp_program_flags_t) -> Result<Imports> {
    check_flags(flags, UR_EXP_PROGRAM_FLAGS_MASK)?;
    Ok(
        match flags & UR_EXP_PROGRAM_FLAG_ALLOW_UNRESOLVED_SYMBOLS.0 {
            0 => Imports::Resolve,
            _ => Imports::Leave,
        },
    )
}

#[entry(urProgramBuildExp)]
fn build(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    flags: ur_exp_program_flags_t,
    options: Option<&CStr>,
) -> Result<()> {
    program.build(&devices.0, options.unwrap_or_default(), imports(flags)?)
}

#[entry(urProgramCompileExp)]
fn compile(
    program: Ref<Program>,
    _count: u32,
    #[len(_count)] devices: Devices,
    flags: ur_exp_program_flags_t,
    options: Option<&CStr>,
) -> Result<()> {
    imports(flags)?;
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
    link_for(
        context,
        &devices.0,
        &inputs,
        (options, imports(flags)?),
        out,
    )
}
