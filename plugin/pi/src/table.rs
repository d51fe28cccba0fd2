//! The table that `piPluginInit` fills. It names every slot, so none can be forgotten.

use crate::Front;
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
                refuse::<Front>(stringify!($missing))
            }
        )*
    };
}

table! {
    command_buffer {
        piextCommandBufferCreate piextCommandBufferRetain piextCommandBufferRelease
        piextCommandBufferFinalize piextCommandBufferNDRangeKernel piextCommandBufferMemcpyUSM
        piextCommandBufferMemBufferCopy piextCommandBufferMemBufferCopyRect
        piextCommandBufferMemBufferWrite piextCommandBufferMemBufferWriteRect
        piextCommandBufferMemBufferRead piextCommandBufferMemBufferReadRect
        piextCommandBufferMemBufferFill piextCommandBufferFillUSM piextCommandBufferPrefetchUSM
        piextCommandBufferAdviseUSM piextEnqueueCommandBuffer
    }
    context {
        piContextCreate piContextGetInfo piContextRetain piContextRelease
        piextContextSetExtendedDeleter piextContextGetNativeHandle
        piextContextCreateWithNativeHandle
    }
    device {
        piDevicesGet piDevicePartition piDeviceRetain piDeviceRelease piextDeviceSelectBinary
        piextDeviceGetNativeHandle piextDeviceCreateWithNativeHandle piGetDeviceAndHostTimer
        piextEnablePeerAccess piextDisablePeerAccess piextPeerAccessGetInfo
    }
    device_info {
        piDeviceGetInfo
    }
    event {
        piEventCreate piEventGetInfo piEventGetProfilingInfo piEventsWait piEventSetCallback
        piEventSetStatus piEventRetain piEventRelease piextEventGetNativeHandle
        piextEventCreateWithNativeHandle
    }
    image {
        piMemImageCreate piMemImageGetInfo piextMemImageCreateWithNativeHandle piEnqueueMemImageRead
        piEnqueueMemImageWrite piEnqueueMemImageCopy piEnqueueMemImageFill
    }
    kernel {
        piKernelCreate piKernelSetArg piKernelGetInfo piKernelGetGroupInfo piKernelGetSubGroupInfo
        piKernelRetain piKernelRelease piextKernelSetArgPointer piKernelSetExecInfo
        piextKernelCreateWithNativeHandle piextKernelGetNativeHandle
        piextKernelSuggestMaxCooperativeGroupCount piEnqueueKernelLaunch
        piextEnqueueCooperativeKernelLaunch piextKernelSetArgMemObj piextKernelSetArgSampler
    }
    memory {
        piMemBufferCreate piMemGetInfo piMemRetain piMemRelease piMemBufferPartition
        piextMemGetNativeHandle piextMemCreateWithNativeHandle piEnqueueMemBufferMap
        piEnqueueMemUnmap
    }
    platform {
        piPlatformsGet piPlatformGetInfo piextPlatformGetNativeHandle
        piextPlatformCreateWithNativeHandle
    }
    plugin {
        piPluginGetLastError piTearDown piPluginGetBackendOption
    }
    program {
        piextGetDeviceFunctionPointer piextGetGlobalVariablePointer piProgramCreate
        piProgramCreateWithBinary piProgramGetInfo piProgramCompile piProgramBuild piProgramLink
        piProgramGetBuildInfo piProgramRetain piProgramRelease piextProgramSetSpecializationConstant
        piextProgramGetNativeHandle piextProgramCreateWithNativeHandle
    }
    queue {
        piQueueCreate piextQueueCreate piQueueGetInfo piQueueFinish piQueueFlush piQueueRetain
        piQueueRelease piextQueueGetNativeHandle piextQueueCreateWithNativeHandle
        piEnqueueEventsWait piEnqueueEventsWaitWithBarrier
    }
    sampler {
        piSamplerCreate piSamplerGetInfo piSamplerRetain piSamplerRelease
    }
    transfer {
        piEnqueueMemBufferRead piEnqueueMemBufferReadRect piEnqueueMemBufferWrite
        piEnqueueMemBufferWriteRect piEnqueueMemBufferCopy piEnqueueMemBufferCopyRect
        piEnqueueMemBufferFill piextEnqueueDeviceGlobalVariableWrite
        piextEnqueueDeviceGlobalVariableRead
    }
    usm {
        piextUSMHostAlloc piextUSMDeviceAlloc piextUSMSharedAlloc piextUSMFree piextUSMEnqueueMemset
        piextUSMEnqueueMemcpy piextUSMEnqueuePrefetch piextUSMEnqueueMemAdvise
        piextUSMGetMemAllocInfo piextUSMEnqueueFill2D piextUSMEnqueueMemset2D
        piextUSMEnqueueMemcpy2D piextUSMImport piextUSMRelease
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
