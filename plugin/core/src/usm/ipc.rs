//! Device memory that is shared with other processes.
//!
//! An IPC handle is a mark, the loader crate's handle of a whole slab, and then the offset and size
//! of the block in that slab.

use std::sync::atomic::Ordering::Relaxed;

use zepi_handles::Ref;
use zepi_loader::{Address, AllocationInfo, IpcExport, IpcHandle, IpcImport, MemoryKind};

use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::pool::deferred_free::DeferredFree;
use crate::pool::ipc_handles::{Export, IpcHandles};

/// Sets our handles apart from those of other backends and of later forms.
const MARK: &[u8] = b"ZEPIIPC2";
pub const IPC_HANDLE_SIZE: usize = MARK.len() + size_of::<IpcHandle>() + 2 * size_of::<u64>();

/// The most handles of freed memory that are remembered.
const MOST_EXPIRED: usize = 4096;

fn parse(handle: &[u8]) -> Option<(&IpcHandle, usize, usize)> {
    let (raw, numbers) = handle.strip_prefix(MARK)?.split_first_chunk()?;
    let ([offset, size], []) = numbers.as_chunks() else {
        return None;
    };
    Some((
        raw,
        usize::from_le_bytes(*offset),
        usize::from_le_bytes(*size),
    ))
}

impl Context {
    /// Returns the address of a new handle's bytes. The handle is valid until it is put back, or the
    /// memory is freed.
    pub fn get_ipc_handle(&self, address: Address) -> Result<*const u8> {
        let found = (self.usm_info(address)?).filter(|found| found.kind == MemoryKind::Device);
        let (found, slab) = found.zip(self.locate(address)?).ok_or_else(|| {
            error!(
                InvalidValue,
                "{:#x} is in no device allocation of the context",
                address.get()
            )
        })?;
        let raw = IpcExport::new(&self.raw, slab.base)?;
        let offset = address.get() - slab.base.get();
        let size = found.size - (address.get() - found.base.get());
        let handle: Box<[u8]> = [
            MARK,
            raw.handle(),
            &offset.to_le_bytes(),
            &size.to_le_bytes(),
        ]
        .concat()
        .into();
        let bytes = handle.as_ptr();
        self.has_ipc_handles.store(true, Relaxed);
        self.ipc_handles.lock().exports.push(Export {
            handle,
            block: found.base,
            _raw: raw,
        });
        Ok(bytes)
    }

    /// `handle` is a result of [`Self::get_ipc_handle`].
    pub fn put_ipc_handle(&self, handle: *const u8) -> Result<()> {
        let IpcHandles {
            exports, expired, ..
        } = &mut *self.ipc_handles.lock();
        if let Some(index) = expired.iter().position(|other| other.as_ptr() == handle) {
            expired.remove(index);
            return Ok(());
        }
        let index = exports
            .iter()
            .position(|export| export.handle.as_ptr() == handle);
        exports.swap_remove(
            index.ok_or_else(|| {
                error!(InvalidValue, "{handle:?} is no IPC handle of this context")
            })?,
        );
        Ok(())
    }

    pub(super) fn put_ipc_handles_of(&self, block: Address) {
        let IpcHandles {
            exports, expired, ..
        } = &mut *self.ipc_handles.lock();
        expired.extend(
            (exports.extract_if(.., |export| export.block == block)).map(|export| export.handle),
        );
        expired.drain(..expired.len().saturating_sub(MOST_EXPIRED));
    }

    pub fn open_ipc_handle(&self, device: &Ref<Device>, handle: &[u8]) -> Result<Address> {
        self.root_index(device)?;
        let damaged = || error!(InvalidValue, "the IPC handle is damaged, or not of zepi");
        let (raw, offset, size) = parse(handle).ok_or_else(damaged)?;
        let import = IpcImport::open(&self.raw, device.raw, raw)?;
        let slab = self.raw.allocation_at(import.base())?;
        let base = import.base().plus(offset);
        let slab = slab.filter(|slab| {
            let available = slab.size - (import.base().get() - slab.base.get());
            size > 0 && offset < available && size <= available - offset
        });
        let info = AllocationInfo {
            base,
            size,
            ..slab.ok_or_else(damaged)?
        };
        self.has_ipc_handles.store(true, Relaxed);
        self.ipc_handles.lock().opened.push((info, import));
        Ok(base)
    }

    /// Returns at once, like a free.
    pub fn close_ipc_handle(&self, address: Address) -> Result<()> {
        let mut ipc_handles = self.ipc_handles.lock();
        let index = ipc_handles
            .opened
            .iter()
            .position(|(info, _)| info.base == address);
        let index = index.ok_or_else(|| {
            error!(
                InvalidValue,
                "{:#x} was not opened from an IPC handle",
                address.get()
            )
        })?;
        let (_, import) = ipc_handles.opened.swap_remove(index);
        drop(ipc_handles);
        self.defer_free(DeferredFree::Import(import));
        Ok(())
    }

    /// Returns the memory that contains `address`, if it was opened from an IPC handle.
    pub(super) fn opened_at(&self, address: Address) -> Option<AllocationInfo> {
        let ipc_handles = self
            .has_ipc_handles
            .load(Relaxed)
            .then(|| self.ipc_handles.lock())?;
        (ipc_handles.opened.iter().map(|(info, _)| *info)).find(|info| info.contains(address))
    }
}
