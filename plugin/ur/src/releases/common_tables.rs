//! The tables that are the same in every release.

/// Defines the shared tables. It is a macro, so that the functions' types are checked against each
/// release's own declarations.
macro_rules! common_tables {
    () => {
        const ADAPTER: &[Slot] = slots! {
            (adapter::urAdapterGet) (adapter::urAdapterRelease) (adapter::urAdapterRetain)
            (adapter::urAdapterGetLastError) (adapter::urAdapterGetInfo)
            (adapter::urAdapterSetLoggerCallback) (adapter::urAdapterSetLoggerCallbackLevel)
        };
        const PLATFORM: &[Slot] = slots! {
            (platform::urPlatformGet) (platform::urPlatformGetInfo)
            (common::urPlatformGetNativeHandle) (platform::urPlatformCreateWithNativeHandle)
            (platform::urPlatformGetApiVersion) (common::urPlatformGetBackendOption)
        };
        const CONTEXT: &[Slot] = slots! {
            (context::urContextCreate) (common::urContextRetain) (common::urContextRelease)
            (context::urContextGetInfo) (common::urContextGetNativeHandle)
            (context::urContextCreateWithNativeHandle) (common::urContextSetExtendedDeleter)
        };
        const EVENT: &[Slot] = slots! {
            (event::urEventGetInfo) (event::urEventGetProfilingInfo) (event::urEventWait)
            (common::urEventRetain) (common::urEventRelease) (common::urEventGetNativeHandle)
            (event::urEventCreateWithNativeHandle) (event::urEventSetCallback)
        };
        const PROGRAM: &[Slot] = slots! {
            (program::urProgramCreateWithIL) (program::urProgramCreateWithBinary)
            (program::urProgramBuild) (program::urProgramCompile) (program::urProgramLink)
            (common::urProgramRetain) (common::urProgramRelease)
            (program::urProgramGetFunctionPointer) (common::urProgramGetGlobalVariablePointer)
            (program::urProgramGetInfo) (common::urProgramGetBuildInfo)
            (program::urProgramSetSpecializationConstants) (common::urProgramGetNativeHandle)
            (program::urProgramCreateWithNativeHandle)
        };
        const QUEUE: &[Slot] = slots! {
            (queue::urQueueGetInfo) (queue::urQueueCreate) (common::urQueueRetain)
            (common::urQueueRelease) (queue::urQueueGetNativeHandle)
            (queue::urQueueCreateWithNativeHandle) (common::urQueueFinish) (common::urQueueFlush)
        };
        const SAMPLER: &[Slot] = slots! {
            (sampler::urSamplerCreate) (common::urSamplerRetain) (common::urSamplerRelease)
            (sampler::urSamplerGetInfo) (sampler::urSamplerGetNativeHandle)
            (sampler::urSamplerCreateWithNativeHandle)
        };
        const MEM: &[Slot] = slots! {
            (image::urMemImageCreate) (memory::urMemBufferCreate) (common::urMemRetain)
            (common::urMemRelease) (memory::urMemBufferPartition) (common::urMemGetNativeHandle)
            (memory::urMemBufferCreateWithNativeHandle) (image::urMemImageCreateWithNativeHandle)
            (memory::urMemGetInfo) (image::urMemImageGetInfo)
        };
        const PHYSICAL_MEM: &[Slot] = slots! {
            (virtual_memory::urPhysicalMemCreate) (virtual_memory::urPhysicalMemRetain)
            (virtual_memory::urPhysicalMemRelease) (virtual_memory::urPhysicalMemGetInfo)
        };
        const USM: &[Slot] = slots! {
            (usm::urUSMHostAlloc) (usm::urUSMDeviceAlloc) (usm::urUSMSharedAlloc) (usm::urUSMFree)
            (usm::urUSMGetMemAllocInfo) (pool::urUSMPoolCreate) (pool::urUSMPoolRetain)
            (pool::urUSMPoolRelease) (pool::urUSMPoolGetInfo)
        };
        const MEMORY_EXPORT_EXP: &[Slot] = slots! {
            urMemoryExportAllocExportableMemoryExp urMemoryExportFreeExportableMemoryExp
            urMemoryExportExportMemoryHandleExp
        };
        const USM_P2P_EXP: &[Slot] = slots! {
            (common::urUsmP2PEnablePeerAccessExp) (common::urUsmP2PDisablePeerAccessExp)
            (device::urUsmP2PPeerAccessGetInfoExp)
        };
        const VIRTUAL_MEM: &[Slot] = slots! {
            (virtual_memory::urVirtualMemGranularityGetInfo) (virtual_memory::urVirtualMemReserve)
            (virtual_memory::urVirtualMemFree) (virtual_memory::urVirtualMemMap)
            (virtual_memory::urVirtualMemUnmap) (virtual_memory::urVirtualMemSetAccess)
            (virtual_memory::urVirtualMemGetInfo)
        };
        const DEVICE: &[Slot] = slots! {
            (device::urDeviceGet) (device_info::urDeviceGetInfo) (common::urDeviceRetain)
            (common::urDeviceRelease) (device::urDevicePartition) (device::urDeviceSelectBinary)
            (common::urDeviceGetNativeHandle) (device::urDeviceCreateWithNativeHandle)
            (common::urDeviceGetGlobalTimestamps)
        };
        const BINDLESS_IMAGES_EXP: &[Slot] = slots! {
            urBindlessImagesUnsampledImageHandleDestroyExp
            urBindlessImagesSampledImageHandleDestroyExp urBindlessImagesImageAllocateExp
            urBindlessImagesImageFreeExp urBindlessImagesUnsampledImageCreateExp
            urBindlessImagesSampledImageCreateExp urBindlessImagesImageCopyExp
            urBindlessImagesImageGetInfoExp urBindlessImagesGetImageMemoryHandleTypeSupportExp
            urBindlessImagesGetImageUnsampledHandleSupportExp
            urBindlessImagesGetImageSampledHandleSupportExp urBindlessImagesMipmapGetLevelExp
            urBindlessImagesMipmapFreeExp urBindlessImagesImportExternalMemoryExp
            urBindlessImagesMapExternalArrayExp urBindlessImagesMapExternalLinearMemoryExp
            urBindlessImagesReleaseExternalMemoryExp urBindlessImagesFreeMappedLinearMemoryExp
            urBindlessImagesSupportsImportingHandleTypeExp
            urBindlessImagesImportExternalSemaphoreExp urBindlessImagesReleaseExternalSemaphoreExp
            urBindlessImagesWaitExternalSemaphoreExp urBindlessImagesSignalExternalSemaphoreExp
        };
    };
}
