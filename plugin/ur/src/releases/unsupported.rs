//! The entry points, of any release, that return `UR_RESULT_ERROR_UNSUPPORTED_FEATURE`.

use crate::prelude::*;
use crate::release::EntryPoint;

macro_rules! unsupported {
    ($($name:ident)*) => {&[$({
        // On x86-64 a function may ignore the arguments that it is passed.
        extern "C" fn function() -> ur_result_t {
            refuse::<Abi>(stringify!($name))
        }
        EntryPoint { name: stringify!($name), function: function as *const () }
    }),*]};
}

pub const UNSUPPORTED: &[EntryPoint] = unsupported! {
    urBindlessImagesFreeMappedLinearMemoryExp urBindlessImagesGetImageMemoryHandleTypeSupportExp
    urBindlessImagesGetImageSampledHandleSupportExp
    urBindlessImagesGetImageUnsampledHandleSupportExp urBindlessImagesImageAllocateExp
    urBindlessImagesImageCopyExp urBindlessImagesImageFreeExp urBindlessImagesImageGetInfoExp
    urBindlessImagesImportExternalMemoryExp urBindlessImagesImportExternalSemaphoreExp
    urBindlessImagesMapExternalArrayExp urBindlessImagesMapExternalLinearMemoryExp
    urBindlessImagesMipmapFreeExp urBindlessImagesMipmapGetLevelExp
    urBindlessImagesReleaseExternalMemoryExp urBindlessImagesReleaseExternalSemaphoreExp
    urBindlessImagesSampledImageCreateExp urBindlessImagesSampledImageHandleDestroyExp
    urBindlessImagesSignalExternalSemaphoreExp urBindlessImagesSupportsImportingHandleTypeExp
    urBindlessImagesUnsampledImageCreateExp urBindlessImagesUnsampledImageHandleDestroyExp
    urBindlessImagesWaitExternalSemaphoreExp urCommandBufferCommandGetInfoExp
    urCommandBufferUpdateSignalEventExp urCommandBufferUpdateWaitEventsExp urEnqueueGraphExp
    urEnqueueHostTaskExp urEnqueueKernelLaunchCustomExp urEnqueueNativeCommandExp
    urEnqueueReadHostPipe urEnqueueWriteHostPipe urEventCreateExp urGraphCreateExp urGraphDestroyExp
    urGraphDumpContentsExp urGraphExecutableGraphDestroyExp urGraphExecutableGraphGetNativeHandleExp
    urGraphGetIdExp urGraphGetNativeHandleExp urGraphInstantiateGraphExp urGraphIsEmptyExp
    urGraphSetDestructionCallbackExp urIPCClosePhysMemHandleExp urIPCGetEventHandleExp
    urIPCGetPhysMemHandleExp urIPCOpenEventHandleExp urIPCOpenPhysMemHandleExp
    urIPCPutEventHandleExp urIPCPutPhysMemHandleExp urKernelSetSpecializationConstants
    urMemoryExportAllocExportableMemoryExp urMemoryExportExportMemoryHandleExp
    urMemoryExportFreeExportableMemoryExp urProgramDynamicLinkExp urQueueBeginCaptureIntoGraphExp
    urQueueBeginGraphCaptureExp urQueueEndGraphCaptureExp urQueueGetGraphExp
    urTensorMapEncodeIm2ColExp urTensorMapEncodeTiledExp urUSMHostAllocRegisterExp
    urUSMHostAllocUnregisterExp urUSMPitchedAllocExp
};
