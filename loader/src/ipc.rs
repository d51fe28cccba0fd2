//! Device memory that is shared with other processes.

use std::ptr;

use level_zero_sys::*;

use crate::error::{Result, optional};
use crate::owned::report;
use crate::{Address, Context, Device, Driver};

/// Names an allocation to another process. The bytes are the driver's own.
pub type IpcHandle = [u8; size_of::<ze_ipc_mem_handle_t>()];

fn raw(handle: &IpcHandle) -> ze_ipc_mem_handle_t {
    ze_ipc_mem_handle_t {
        data: handle.map(|byte| byte as _),
    }
}

impl Driver {
    /// Whether device allocations can be exported and imported.
    pub fn has_ipc_memory(self) -> Result<bool> {
        let mut properties = tagged!(
            ze_driver_ipc_properties_t,
            ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES
        );
        // SAFETY: the output is live.
        optional(unsafe { call!(zeDriverGetIpcProperties(self.raw(), &raw mut properties)) })?;
        Ok(properties.flags & ZE_IPC_PROPERTY_FLAG_MEMORY.0 != 0)
    }
}

/// The offer of an allocation to other processes, taken back on drop. Drop it before the allocation.
pub struct IpcExport {
    handle: IpcHandle,
    context: Context,
}

impl IpcExport {
    /// Offers the whole device allocation that starts at `base`.
    pub fn new(context: &Context, base: Address) -> Result<Self> {
        let mut handle = ze_ipc_mem_handle_t::default();
        // SAFETY: the address is only looked up, and the output is live.
        unsafe {
            call!(zeMemGetIpcHandle(
                context.raw(),
                base.as_ptr(),
                &raw mut handle
            ))
        }?;
        Ok(Self {
            handle: handle.data.map(|byte| byte as u8),
            context: context.clone(),
        })
    }

    pub fn handle(&self) -> &IpcHandle {
        &self.handle
    }
}

impl Drop for IpcExport {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and this is its last use.
        let put = unsafe { call!(zeMemPutIpcHandle(self.context.raw(), raw(&self.handle))) };
        // A driver older than the function takes the offer back when the allocation is freed.
        report(optional(put).map(drop));
    }
}

/// Another process's allocation, at an address of this one. Closed on drop.
///
/// [`Context::allocation_at`] gives its size.
pub struct IpcImport {
    base: Address,
    context: Context,
}

impl IpcImport {
    pub fn open(context: &Context, device: Device, handle: &IpcHandle) -> Result<Self> {
        let mut base = ptr::null_mut();
        // SAFETY: the driver checks the handle, and the output is live.
        unsafe {
            call!(zeMemOpenIpcHandle(
                context.raw(),
                device.raw(),
                raw(handle),
                0,
                &raw mut base
            ))
        }?;
        Ok(Self {
            // SAFETY: the memory stays open while this value lives.
            base: unsafe { Address::new(base) },
            context: context.clone(),
        })
    }

    pub fn base(&self) -> Address {
        self.base
    }
}

impl Drop for IpcImport {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and this is its last use.
        report(unsafe { call!(zeMemCloseIpcHandle(self.context.raw(), self.base.as_ptr())) });
    }
}
