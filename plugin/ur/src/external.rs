//! UR's entry points for registered host memory, and for memory and semaphores that are shared with
//! another API through a file descriptor.

use zepi_core::ze::*;

use crate::prelude::*;

fn only_on_windows(kind: impl std::fmt::Debug) -> Error {
    error!(Unsupported, "{kind:?} is not a type of file descriptor")
}

fn handle_type(kind: ur_exp_external_mem_type_t) -> Result<ExternalHandleType> {
    match kind {
        UR_EXP_EXTERNAL_MEM_TYPE_OPAQUE_FD => Ok(ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD),
        UR_EXP_EXTERNAL_MEM_TYPE_DMA_BUF => Ok(ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF),
        _ if kind.0 <= UR_EXP_EXTERNAL_MEM_TYPE_WIN32_NT_DX11_RESOURCE.0 => {
            Err(only_on_windows(kind))
        }
        _ => Err(unknown(kind)),
    }
}

/// # Safety
/// `chain` is null or a valid `pNext` chain.
unsafe fn descriptor_in(chain: *const c_void) -> Result<i32> {
    // SAFETY: the caller's promise.
    let file = unsafe {
        chained::<ur_exp_file_descriptor_t>(chain, UR_STRUCTURE_TYPE_EXP_FILE_DESCRIPTOR)
    }?;
    (file.map(|file| file.fd)).ok_or_else(|| error!(InvalidValue, "no file descriptor is given"))
}

#[entry(urUSMHostAllocRegisterExp)]
fn register(
    context: Ref<Context>,
    start: DstPtr,
    size: usize,
    properties: Option<&ur_exp_usm_host_alloc_register_properties_t>,
) -> Result<()> {
    let flags = properties.map_or(0, |properties| properties.flags);
    check_flags(flags, UR_EXP_USM_HOST_ALLOC_REGISTER_FLAGS_MASK)?;
    let read_only = flags & UR_EXP_USM_HOST_ALLOC_REGISTER_FLAG_READ_ONLY.0 != 0;
    context.register_host_memory(start.0, size, read_only)
}

#[entry(urUSMHostAllocUnregisterExp)]
fn unregister(context: Ref<Context>, start: DstPtr) -> Result<()> {
    context.unregister_host_memory(start.0)
}

#[entry(urMemoryExportAllocExportableMemoryExp)]
fn allocate_exportable(
    context: Ref<Context>,
    device: Ref<Device>,
    alignment: usize,
    size: usize,
    kind: ur_exp_external_mem_type_t,
    out: Out<*mut c_void>,
) -> Result<()> {
    let address = context.allocate_exportable(&device, (size, alignment), handle_type(kind)?)?;
    out.put(address.as_ptr())
}

#[entry(urMemoryExportExportMemoryHandleExp)]
unsafe fn export(
    context: Ref<Context>,
    _device: Ref<Device>,
    kind: ur_exp_external_mem_type_t,
    pointer: DstPtr,
    out: *mut c_void,
) -> Result<()> {
    // SAFETY: for a file descriptor, the output is null or an `int`.
    let out: Out<i32> = unsafe { Arg::<Abi>::convert(out.cast(), "out") }?;
    out.put(context.export_memory(pointer.0, handle_type(kind)?)?)
}

#[entry(urMemoryExportFreeExportableMemoryExp)]
fn free_exportable(context: Ref<Context>, _device: Ref<Device>, pointer: DstPtr) -> Result<()> {
    context.free(pointer.0)
}

#[entry(urBindlessImagesSupportsImportingHandleTypeExp)]
fn can_import(
    device: Ref<Device>,
    kind: ur_exp_external_mem_type_t,
    out: Out<ur_bool_t>,
) -> Result<()> {
    let is_file = match handle_type(kind) {
        Err(error) if error.kind() == ErrorKind::Unsupported => false,
        other => other.map(|_| true)?,
    };
    out.put((is_file && device.imports_memory()).into())
}

#[entry(urBindlessImagesImportExternalMemoryExp)]
unsafe fn import_memory(
    context: Ref<Context>,
    device: Ref<Device>,
    size: usize,
    kind: ur_exp_external_mem_type_t,
    desc: In<ur_exp_external_mem_desc_t>,
    out: Out<ur_exp_external_mem_handle_t>,
) -> Result<()> {
    context.check_device(&device)?;
    // SAFETY: the caller passes a valid `pNext` chain.
    let (kind, file) = (handle_type(kind)?, unsafe { descriptor_in(desc.0.pNext) }?);
    out.put_new(ExternalMemory::import(&device, kind, file, size)?)
}

/// What was mapped from the memory stays valid.
#[entry(urBindlessImagesReleaseExternalMemoryExp)]
fn release_memory(
    _context: Ref<Context>,
    _device: Ref<Device>,
    memory: Handle<ExternalMemory>,
) -> Result<()> {
    release(memory)
}

#[entry(urBindlessImagesMapExternalLinearMemoryExp)]
fn map(
    context: Ref<Context>,
    device: Ref<Device>,
    offset: u64,
    size: u64,
    memory: Ref<ExternalMemory>,
    out: Out<*mut c_void>,
) -> Result<()> {
    let address = context.map_external(&device, &memory, offset as usize, size as usize)?;
    out.put(address.as_ptr())
}

#[entry(urBindlessImagesFreeMappedLinearMemoryExp)]
fn unmap(context: Ref<Context>, _device: Ref<Device>, pointer: DstPtr) -> Result<()> {
    context.free(pointer.0)
}

#[entry(urBindlessImagesImportExternalSemaphoreExp)]
unsafe fn import_semaphore(
    context: Ref<Context>,
    device: Ref<Device>,
    kind: ur_exp_external_semaphore_type_t,
    desc: In<ur_exp_external_semaphore_desc_t>,
    out: Out<ur_exp_external_semaphore_handle_t>,
) -> Result<()> {
    let kind = match kind {
        UR_EXP_EXTERNAL_SEMAPHORE_TYPE_OPAQUE_FD => ZE_EXTERNAL_SEMAPHORE_EXT_FLAG_OPAQUE_FD,
        UR_EXP_EXTERNAL_SEMAPHORE_TYPE_TIMELINE_FD => {
            ZE_EXTERNAL_SEMAPHORE_EXT_FLAG_VK_TIMELINE_SEMAPHORE_FD
        }
        _ if kind.0 <= UR_EXP_EXTERNAL_SEMAPHORE_TYPE_WIN32_NT_DX11_FENCE.0 => {
            return Err(only_on_windows(kind));
        }
        _ => return Err(unknown(kind)),
    };
    // SAFETY: the caller passes a valid `pNext` chain.
    let file = unsafe { descriptor_in(desc.0.pNext) }?;
    out.put_new(ExternalSemaphore::import(context, &device, kind, file)?)
}

#[entry(urBindlessImagesReleaseExternalSemaphoreExp)]
fn release_semaphore(
    _context: Ref<Context>,
    _device: Ref<Device>,
    semaphore: Handle<ExternalSemaphore>,
) -> Result<()> {
    release(semaphore)
}

#[entry(urBindlessImagesSignalExternalSemaphoreExp)]
fn signal(
    queue: Ref<Queue>,
    semaphore: Ref<ExternalSemaphore>,
    has_value: bool,
    value: u64,
    events: EventArgs,
) -> Result<()> {
    let signal = Command::SignalSemaphore(&semaphore, u64::from(has_value) * value);
    events.submit(&queue, CommandKind::SignalSemaphore, false, signal)
}

#[entry(urBindlessImagesWaitExternalSemaphoreExp)]
fn wait(
    queue: Ref<Queue>,
    semaphore: Ref<ExternalSemaphore>,
    has_value: bool,
    value: u64,
    events: EventArgs,
) -> Result<()> {
    let wait = Command::WaitForSemaphore(&semaphore, u64::from(has_value) * value);
    events.submit(&queue, CommandKind::WaitForSemaphore, false, wait)
}
