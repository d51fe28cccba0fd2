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
use crate::pool::ipc_handles::Export;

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
        let mut handles = self.ipc_handles.lock();
        handles.exported_blocks.insert(bytes.addr(), found.base);
        (handles.exports).insert((found.base, bytes.addr()), Export { handle, _raw: raw });
        Ok(bytes)
    }

    /// `handle` is the address of an IPC handle that the context has given out, of any kind.
    pub fn put_ipc_handle(&self, handle: *const u8) -> Result<()> {
        let handles = &mut *self.ipc_handles.lock();
        if let Some(block) = handles.exported_blocks.remove(&handle.addr()) {
            handles.exports.remove(&(block, handle.addr()));
            return Ok(());
        }
        if handles.others.remove(&handle.addr()).is_some() {
            return Ok(());
        }
        let index = handles.expired.iter().position(|it| it.as_ptr() == handle);
        let unknown = || error!(InvalidValue, "{handle:?} is no IPC handle of this context");
        handles.expired.remove(index.ok_or_else(unknown)?);
        Ok(())
    }

    pub(super) fn put_ipc_handles_of(&self, block: Address) {
        let handles = &mut *self.ipc_handles.lock();
        while let Some((&key, _)) = handles
            .exports
            .range((block, 0)..=(block, usize::MAX))
            .next()
        {
            handles.exported_blocks.remove(&key.1);
            handles
                .expired
                .extend(handles.exports.remove(&key).map(|it| it.handle));
        }
        (handles.expired).drain(..handles.expired.len().saturating_sub(MOST_EXPIRED));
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
        let key = (base, self.next_allocation_serial());
        self.ipc_handles.lock().opened.insert(key, (info, import));
        Ok(base)
    }

    /// Returns at once, like a free.
    pub fn close_ipc_handle(&self, address: Address) -> Result<()> {
        let mut ipc_handles = self.ipc_handles.lock();
        let at_address = (address, 0)..=(address, u64::MAX);
        // The oldest has the lowest serial number, so it waits for all that may use the address.
        let key = ipc_handles.opened.range(at_address).next().map(|it| *it.0);
        let opened = key.and_then(|key| ipc_handles.opened.remove_entry(&key));
        drop(ipc_handles);
        let ((_, serial), (_, import)) = opened.ok_or_else(|| {
            error!(
                InvalidValue,
                "{:#x} was not opened from an IPC handle",
                address.get()
            )
        })?;
        self.defer_free(serial, DeferredFree::Other(Box::new(import)));
        Ok(())
    }

    /// Returns the memory that contains `address`, if it was opened from an IPC handle.
    pub(super) fn opened_at(&self, address: Address) -> Option<AllocationInfo> {
        let ipc_handles = self
            .has_ipc_handles
            .load(Relaxed)
            .then(|| self.ipc_handles.lock())?;
        let (_, (info, _)) = ipc_handles
            .opened
            .range(..=(address, u64::MAX))
            .next_back()?;
        info.contains(address).then_some(*info)
    }
}
