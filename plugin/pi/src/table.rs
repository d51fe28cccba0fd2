//! The function table that `piPluginInit` fills. It lists every slot, so a missing entry point does
//! not compile.

use crate::prelude::*;

macro_rules! table {
    ($($module:ident { $($built:ident)* })* ; unsupported { $($missing:ident)* }) => {
        #[allow(clippy::missing_transmute_annotations, reason = "each slot has a type of its own")]
        pub fn table() -> _pi_plugin_FunctionPointers {
            _pi_plugin_FunctionPointers {
                $($($built: Some(crate::$module::$built),)*)*
                // SAFETY: on x86-64 a function may ignore the arguments that it is passed.
                $($missing: Some(unsafe { std::mem::transmute($missing as extern "C" fn() -> pi_result) }),)*
            }
        }

        $(
            #[unsafe(no_mangle)]
            extern "C" fn $missing() -> pi_result {
                refuse::<Abi>(stringify!($missing))
            }
        )*
    };
}

table! {
    command_buffer {
        piextCommandBufferCreate piextCommandBufferNDRangeKernel piextCommandBufferPrefetchUSM
        piextCommandBufferAdviseUSM piextEnqueueCommandBuffer
    }
    context {
        piContextCreate piContextGetInfo piextContextCreateWithNativeHandle
    }
    device {
        piDevicesGet piDevicePartition piextDeviceSelectBinary piextDeviceCreateWithNativeHandle
        piextPeerAccessGetInfo
    }
    device_info {
        piDeviceGetInfo
    }
    event {
        piEventCreate piEventGetInfo piEventGetProfilingInfo piEventsWait piEventSetCallback
        piEventSetStatus piextEventCreateWithNativeHandle
    }
    image {
        piMemImageCreate piMemImageGetInfo piextMemImageCreateWithNativeHandle piEnqueueMemImageFill
    }
    kernel {
        piKernelSetArg piKernelGetInfo piKernelGetGroupInfo piKernelGetSubGroupInfo
        piextKernelSetArgPointer piKernelSetExecInfo piextKernelCreateWithNativeHandle
        piextKernelSuggestMaxCooperativeGroupCount piEnqueueKernelLaunch
        piextEnqueueCooperativeKernelLaunch piextKernelSetArgMemObj piextKernelSetArgSampler
    }
    memory {
        piMemBufferCreate piMemGetInfo piMemBufferPartition piextMemCreateWithNativeHandle
        piEnqueueMemBufferMap
    }
    platform {
        piPlatformsGet piPlatformGetInfo piextPlatformCreateWithNativeHandle
    }
    plugin {
        piPluginGetLastError piTearDown
    }
    program {
        piextGetDeviceFunctionPointer piProgramCreate piProgramCreateWithBinary piProgramGetInfo
        piProgramCompile piProgramBuild piProgramLink piextProgramSetSpecializationConstant
        piextProgramCreateWithNativeHandle
    }
    queue {
        piQueueCreate piextQueueCreate piQueueGetInfo piextQueueGetNativeHandle
        piextQueueCreateWithNativeHandle
    }
    sampler {
        piSamplerCreate piSamplerGetInfo
    }
    global {
        piextEnqueueDeviceGlobalVariableWrite
    }
    usm {
        piextUSMHostAlloc piextUSMDeviceAlloc piextUSMSharedAlloc piextUSMFree piextUSMEnqueueMemset
        piextUSMEnqueuePrefetch piextUSMEnqueueMemAdvise piextUSMGetMemAllocInfo
        piextUSMEnqueueMemset2D piextUSMImport piextUSMRelease
    }
    common {
        piContextRelease piContextRetain piDeviceRelease piDeviceRetain piEnqueueEventsWait
        piEnqueueEventsWaitWithBarrier piEnqueueMemBufferCopy piEnqueueMemBufferCopyRect
        piEnqueueMemBufferFill piEnqueueMemBufferRead piEnqueueMemBufferReadRect
        piEnqueueMemBufferWrite piEnqueueMemBufferWriteRect piEnqueueMemImageCopy
        piEnqueueMemImageRead piEnqueueMemImageWrite piEnqueueMemUnmap piEventRelease piEventRetain
        piGetDeviceAndHostTimer piKernelCreate piKernelRelease piKernelRetain piMemRelease
        piMemRetain piPluginGetBackendOption piProgramGetBuildInfo piProgramRelease piProgramRetain
        piQueueFinish piQueueFlush piQueueRelease piQueueRetain piSamplerRelease piSamplerRetain
        piextCommandBufferFillUSM piextCommandBufferFinalize piextCommandBufferMemBufferCopy
        piextCommandBufferMemBufferCopyRect piextCommandBufferMemBufferFill
        piextCommandBufferMemBufferRead piextCommandBufferMemBufferReadRect
        piextCommandBufferMemBufferWrite piextCommandBufferMemBufferWriteRect
        piextCommandBufferMemcpyUSM piextCommandBufferRelease piextCommandBufferRetain
        piextContextGetNativeHandle piextContextSetExtendedDeleter piextDeviceGetNativeHandle
        piextDisablePeerAccess piextEnablePeerAccess piextEnqueueDeviceGlobalVariableRead
        piextEventGetNativeHandle piextGetGlobalVariablePointer piextKernelGetNativeHandle
        piextMemGetNativeHandle piextPlatformGetNativeHandle piextProgramGetNativeHandle
        piextUSMEnqueueFill2D piextUSMEnqueueMemcpy piextUSMEnqueueMemcpy2D
    };
    unsupported {
        piextEnqueueReadHostPipe piextEnqueueWriteHostPipe piextPluginGetOpaqueData
        piextUSMPitchedAlloc piextMemUnsampledImageHandleDestroy piextMemSampledImageHandleDestroy
        piextBindlessImageSamplerCreate piextMemImageAllocate piextMemImageFree
        piextMemUnsampledImageCreate piextMemSampledImageCreate piextMemImageCopy
        piextMemImageGetInfo piextMemMipmapGetLevel piextMemMipmapFree piextMemImportOpaqueFD
        piextMemReleaseInterop piextMemMapExternalArray piextImportExternalSemaphoreOpaqueFD
        piextDestroyExternalSemaphore piextWaitExternalSemaphore piextSignalExternalSemaphore
    }
}
