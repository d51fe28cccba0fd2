//! Memory, semaphores and events that are shared with another API or process.

use std::os::fd::RawFd;
use std::ptr::{null, null_mut};

use ur_sys::v2026_2::*;

use crate::harness::abi::handles::{Owned, owned};
use crate::harness::abi::{Event, Handle, Object, Physical, Queue, Result, list};
use crate::harness::{Fixture, Ptr};

const OPAQUE: ur_exp_external_mem_type_t = UR_EXP_EXTERNAL_MEM_TYPE_OPAQUE_FD;

fn file(fd: RawFd) -> ur_exp_file_descriptor_t {
    desc!(
        UR_STRUCTURE_TYPE_EXP_FILE_DESCRIPTOR,
        ur_exp_file_descriptor_t { fd }
    )
}

#[rustfmt::skip] // One call a line or two, in the order of UR's parameters.
impl Fixture {
    pub fn register(self, pages: Ptr, bytes: usize) -> Result<Owned> {
        ur!(urUSMHostAllocRegisterExp(self.context.raw(), pages.raw(), bytes, null()))?;
        Ok(owned(pages.raw(), move |it| {
            ur!(urUSMHostAllocUnregisterExp(self.context.raw(), it.raw()))
        }))
    }

    pub fn exportable(self, bytes: usize) -> Result<Owned> {
        let (Self { context, device, .. }, mut out) = (self, null_mut());
        ur!(urMemoryExportAllocExportableMemoryExp(
            context.raw(), device.raw(), 0, bytes, OPAQUE, &mut out))?;
        Ok(owned(out, move |it| {
            ur!(urMemoryExportFreeExportableMemoryExp(context.raw(), device.raw(), it.raw()))
        }))
    }

    pub fn export(self, memory: Ptr) -> Result<RawFd> {
        let mut out = -1;
        ur!(urMemoryExportExportMemoryHandleExp(
            self.context.raw(), self.device.raw(), OPAQUE, memory.raw(), (&raw mut out).cast()))?;
        Ok(out)
    }

    pub fn can_import(self, kind: ur_exp_external_mem_type_t) -> Result<bool> {
        let mut out = 0;
        ur!(urBindlessImagesSupportsImportingHandleTypeExp(self.device.raw(), kind, &mut out))?;
        Ok(out != 0)
    }

    pub fn import_memory(self, descriptor: RawFd, bytes: usize) -> Result<Owned> {
        let (Self { context, device, .. }, file, mut out) = (self, file(descriptor), null_mut());
        let mut desc = desc!(UR_STRUCTURE_TYPE_EXP_EXTERNAL_MEM_DESC,
            ur_exp_external_mem_desc_t { pNext: (&raw const file).cast() });
        ur!(urBindlessImagesImportExternalMemoryExp(
            context.raw(), device.raw(), bytes, OPAQUE, &mut desc, &mut out))?;
        Ok(owned(out.cast(), move |it| {
            ur!(urBindlessImagesReleaseExternalMemoryExp(context.raw(), device.raw(), it.raw().cast()))
        }))
    }

    pub fn map_external(self, memory: Owned, offset: u64, bytes: u64) -> Result<Owned> {
        let (Self { context, device, .. }, mut out) = (self, null_mut());
        ur!(urBindlessImagesMapExternalLinearMemoryExp(
            context.raw(), device.raw(), offset, bytes, memory.ptr.raw().cast(), &mut out))?;
        Ok(owned(out, move |it| {
            ur!(urBindlessImagesFreeMappedLinearMemoryExp(context.raw(), device.raw(), it.raw()))
        }))
    }

    pub fn import_semaphore(
        self, kind: ur_exp_external_semaphore_type_t, descriptor: RawFd,
    ) -> Result<Owned> {
        let (Self { context, device, .. }, file, mut out) = (self, file(descriptor), null_mut());
        let mut desc = desc!(UR_STRUCTURE_TYPE_EXP_EXTERNAL_SEMAPHORE_DESC,
            ur_exp_external_semaphore_desc_t { pNext: (&raw const file).cast() });
        ur!(urBindlessImagesImportExternalSemaphoreExp(
            context.raw(), device.raw(), kind, &mut desc, &mut out))?;
        Ok(owned(out.cast(), move |it| {
            ur!(urBindlessImagesReleaseExternalSemaphoreExp(context.raw(), device.raw(), it.raw().cast()))
        }))
    }

    /// Returns the bytes of the event's IPC handle, which is put back at once.
    pub fn share_event(self, event: Event) -> Result<Vec<u8>> {
        let (mut data, mut size) = (null_mut(), 0);
        ur!(urIPCGetEventHandleExp(event.raw(), &mut data, &mut size))?;
        let bytes = Ptr::from_raw(data).read(size);
        ur!(urIPCPutEventHandleExp(self.context.raw(), data)).map(|()| bytes)
    }

    pub fn open_event(self, handle: &[u8]) -> Result<Event> {
        create!(ur! urIPCOpenEventHandleExp(self.context.raw(), handle.as_ptr().cast(), handle.len()))
    }

    pub fn physical_for_ipc(self, bytes: usize) -> Result<Physical> {
        let properties = desc!(UR_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES,
            ur_physical_mem_properties_t { flags: UR_PHYSICAL_MEM_FLAG_ENABLE_IPC.0 });
        create!(ur! urPhysicalMemCreate(self.context.raw(), self.device.raw(), bytes, &properties))
    }

    /// Returns the IPC handle and its bytes.
    pub fn share_physical(self, memory: Physical) -> Result<(Owned, Vec<u8>)> {
        let (context, mut data, mut size) = (self.context, null_mut(), 0);
        ur!(urIPCGetPhysMemHandleExp(context.raw(), memory.raw(), &mut data, &mut size))?;
        let handle = owned(data, move |it| ur!(urIPCPutPhysMemHandleExp(context.raw(), it.raw())));
        Ok((handle, handle.ptr.read(size)))
    }

    pub fn open_physical(self, handle: &[u8]) -> Result<Physical> {
        create!(ur! urIPCOpenPhysMemHandleExp(
            self.context.raw(), self.device.raw(), handle.as_ptr().cast(), handle.len()))
    }

    pub fn close_physical(self, memory: Physical) -> Result<()> {
        ur!(urIPCClosePhysMemHandleExp(self.context.raw(), memory.raw())).map(|()| memory.abandon())
    }
}

#[rustfmt::skip] // As above.
impl Queue {
    pub fn signal_semaphore(self, waits: &[Event], it: Owned, value: Option<u64>) -> Result<Event> {
        let (n, waits) = list(waits);
        create!(ur! urBindlessImagesSignalExternalSemaphoreExp(
            self.raw(), it.ptr.raw().cast(), value.is_some(), value.unwrap_or(0), n, waits))
    }

    pub fn wait_for_semaphore(self, waits: &[Event], it: Owned, value: Option<u64>) -> Result<Event> {
        let (n, waits) = list(waits);
        create!(ur! urBindlessImagesWaitExternalSemaphoreExp(
            self.raw(), it.ptr.raw().cast(), value.is_some(), value.unwrap_or(0), n, waits))
    }
}
