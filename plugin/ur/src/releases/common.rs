//! The tables that are the same in every release.

/// A macro, so that each release has the functions' types checked against its own declarations.
macro_rules! common_tables {
    () => {
        const ADAPTER: &[Slot] = slots! {
            (adapter::urAdapterGet) (adapter::urAdapterRelease) (adapter::urAdapterRetain)
            (adapter::urAdapterGetLastError) (adapter::urAdapterGetInfo)
            (adapter::urAdapterSetLoggerCallback) (adapter::urAdapterSetLoggerCallbackLevel)
        };
        const PLATFORM: &[Slot] = slots! {
            (platform::urPlatformGet) (platform::urPlatformGetInfo)
            (platform::urPlatformGetNativeHandle) (platform::urPlatformCreateWithNativeHandle)
            (platform::urPlatformGetApiVersion) (platform::urPlatformGetBackendOption)
        };
        const CONTEXT: &[Slot] = slots! {
            (context::urContextCreate) (context::urContextRetain) (context::urContextRelease)
            (context::urContextGetInfo) (context::urContextGetNativeHandle)
            (context::urContextCreateWithNativeHandle) (context::urContextSetExtendedDeleter)
        };
        const EVENT: &[Slot] = slots! {
            (event::urEventGetInfo) (event::urEventGetProfilingInfo) (event::urEventWait)
            (event::urEventRetain) (event::urEventRelease) (event::urEventGetNativeHandle)
            (event::urEventCreateWithNativeHandle) (event::urEventSetCallback)
        };
        const PROGRAM: &[Slot] = slots! {
            (program::urProgramCreateWithIL) (program::urProgramCreateWithBinary)
            (program::urProgramBuild) (program::urProgramCompile) (program::urProgramLink)
            (program::urProgramRetain) (program::urProgramRelease)
            (program::urProgramGetFunctionPointer) (program::urProgramGetGlobalVariablePointer)
            (program::urProgramGetInfo) (program::urProgramGetBuildInfo)
            (program::urProgramSetSpecializationConstants) (program::urProgramGetNativeHandle)
            (program::urProgramCreateWithNativeHandle)
        };
        const QUEUE: &[Slot] = slots! {
            (queue::urQueueGetInfo) (queue::urQueueCreate) (queue::urQueueRetain)
            (queue::urQueueRelease) (queue::urQueueGetNativeHandle)
            (queue::urQueueCreateWithNativeHandle) (queue::urQueueFinish) (queue::urQueueFlush)
        };
        const SAMPLER: &[Slot] = slots! {
            (sampler::urSamplerCreate) (sampler::urSamplerRetain) (sampler::urSamplerRelease)
            (sampler::urSamplerGetInfo) (sampler::urSamplerGetNativeHandle)
            (sampler::urSamplerCreateWithNativeHandle)
        };
        const MEM: &[Slot] = slots! {
            (image::urMemImageCreate) (memory::urMemBufferCreate) (memory::urMemRetain)
            (memory::urMemRelease) (memory::urMemBufferPartition) (memory::urMemGetNativeHandle)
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
            (device::urUsmP2PEnablePeerAccessExp) (device::urUsmP2PDisablePeerAccessExp)
            (device::urUsmP2PPeerAccessGetInfoExp)
        };
        const VIRTUAL_MEM: &[Slot] = slots! {
            (virtual_memory::urVirtualMemGranularityGetInfo) (virtual_memory::urVirtualMemReserve)
            (virtual_memory::urVirtualMemFree) (virtual_memory::urVirtualMemMap)
            (virtual_memory::urVirtualMemUnmap) (virtual_memory::urVirtualMemSetAccess)
            (virtual_memory::urVirtualMemGetInfo)
        };
        const DEVICE: &[Slot] = slots! {
            (device::urDeviceGet) (device_info::urDeviceGetInfo) (device::urDeviceRetain)
            (device::urDeviceRelease) (device::urDevicePartition) (device::urDeviceSelectBinary)
            (device::urDeviceGetNativeHandle) (device::urDeviceCreateWithNativeHandle)
            (device::urDeviceGetGlobalTimestamps)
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
